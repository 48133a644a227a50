"""What runs on a Dask worker. It imports no heavy library unless it computes the cells itself."""

import os
import pickle
import threading
from typing import Any

import psutil
from distributed import get_worker, secede

from sweeplab.engine import supervisor
from sweeplab.engine.supervisor import Limits, Lost, Watcher

_STRAGGLERS_A_THREAD = 3
_stragglers: set[str] = set()
_unpacking = threading.Lock()


def run_block(job: str, task: bytes, limits: Limits | None) -> bytes | Lost:
    """Without `limits`, the task runs in this very thread."""
    worker: Any = get_worker()
    carrier, key, threads = worker.plugins[job], worker.get_current_task(), worker.state.nthreads
    if limits is None:
        from sweeplab.engine.parcel import unpack

        with _unpacking:
            carrier.runner = carrier.runner or unpack(carrier.parcel)
        return pickle.dumps(carrier.runner.run(pickle.loads(task)), protocol=5)

    def is_cancelled() -> bool:
        state = getattr(worker.state.tasks.get(key), "state", "cancelled")
        return state == "cancelled" or job not in worker.plugins or worker.status.name == "closed"

    def on_straggler(cell: int, memory: int) -> None:
        worker.log_event(job, [key, cell])
        # Give the thread to other cells, unless sharing a core would run them into their timeout.
        has_room = psutil.virtual_memory().available > 2 * memory
        is_few = len(_stragglers) < _STRAGGLERS_A_THREAD * threads
        if has_room and is_few and limits.timeout == float("inf"):
            _stragglers.add(key)
            secede()

    share = psutil.virtual_memory().total / (os.cpu_count() or 1)
    watcher = Watcher(
        (worker.memory_manager.memory_limit or 0) / threads or share, is_cancelled, on_straggler
    )
    try:
        return supervisor.supervise(job, carrier.parcel, task, limits, watcher)
    finally:
        _stragglers.discard(key)
        supervisor.keep_idle(threads)
