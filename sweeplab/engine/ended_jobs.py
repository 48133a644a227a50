"""An adaptive cluster goes on counting a job that was cancelled or ran out of time."""

import math
import time
from typing import Any

GRACE_SECONDS = 10.0  # in which a nanny may restart its worker


class EndedJobs:
    """Has the cluster forget them, so that it asks for others."""

    def __init__(self, cluster: Any) -> None:
        self._cluster, self._last_seen = cluster, dict[object, float]()

    def forget(self) -> None:
        if hasattr(self._cluster, "worker_spec"):
            self._cluster.sync(self._forget)

    async def _forget(self) -> None:
        cluster, now = self._cluster, time.monotonic()
        present = {str(name) for name in cluster.observed}
        for job, spec in list(cluster.worker_spec.items()):
            if any(f"{job}{suffix}" in present for suffix in spec.get("group", [""])):
                self._last_seen[job] = now
            # One that never started may be waiting in the queue.
            elif now - self._last_seen.get(job, math.inf) > GRACE_SECONDS:
                del cluster.worker_spec[job], self._last_seen[job]
