"""Choosing where a sweep's tasks run, and starting a cluster no sooner than it is needed."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from sweeplab.engine.plan import Plan
from sweeplab.engine.pools import InProcess, Pool
from sweeplab.engine.task import Report, Runner, Task
from sweeplab.errors import InputError

START_SECONDS = 2.5  # of a local cluster, with its workers' imports


class Workers(contextlib.ExitStack):
    """`sweep`'s `workers` and `client`. Sweeps that get this as `client` share one cluster."""

    def __init__(self, count: int | None, client: Any) -> None:
        super().__init__()
        if count is not None and client is not None:
            raise InputError("Give either a number of workers or a cluster, not both.")
        if count is not None and (not isinstance(count, int | np.integer) or count < 1):
            raise InputError(f"workers must be a whole number from 1 up, not {count!r}.")
        self._count, self._client, self._is_connected = count, client, False
        self.is_local, self.seconds_in_process = client is None, 0.0

    @contextlib.contextmanager
    def pool(self, plan: Plan, runner: Runner) -> Iterator[Pool]:
        # A user's own function may crash its process, so it gets workers from the start.
        is_gradual = self._count is None and self._client is None and runner.caller.spec.is_built_in
        with contextlib.ExitStack() as stack:

            def on_cluster() -> Pool:
                from sweeplab.engine.dask_pool import DaskPool, pack

                parcel = pack(runner.job, plan.code, plan.location)
                return stack.enter_context(DaskPool(self._connected(), parcel))

            if self._count == 1 or not plan.left:
                yield InProcess(runner)
            elif is_gradual:
                yield _Gradual(self, InProcess(runner), on_cluster, plan.left)
            else:
                yield on_cluster()

    def _connected(self) -> Any:
        from sweeplab.engine.cluster import connect

        if not self._is_connected:
            self._client = self.enter_context(connect(self._client, self._count))
            self._is_connected = True
        return self._client


def sharing(count: int | None, client: Any) -> contextlib.AbstractContextManager[Workers]:
    """Whoever made `Workers` closes them."""
    return contextlib.nullcontext(client) if isinstance(client, Workers) else Workers(count, client)


class _Gradual:
    """Begins in this process, and moves to a cluster once that would have paid for its start."""

    def __init__(
        self, workers: Workers, here: InProcess, on_cluster: Callable[[], Pool], cells: int
    ) -> None:
        self._workers, self._on_cluster, self._left = workers, on_cluster, cells
        self._pool: Pool = here

    def slots(self) -> int:
        return self._pool.slots()

    def submit(self, ticket: Any, task: Task) -> None:
        self._pool.submit(ticket, task)

    def collect(self) -> list[tuple[Any, Report | None]]:
        start, ended = time.monotonic(), self._pool.collect()
        if isinstance(self._pool, InProcess) and (report := ended[0][1]):
            self._workers.seconds_in_process += time.monotonic() - start
            self._left -= report.done + report.failed
            if self._left > 1 and self._is_worth_moving(report):
                self._pool = self._on_cluster()
                report.pace.expect_imports()
        return ended

    def _is_worth_moving(self, report: Report) -> bool:
        from dask.system import CPU_COUNT

        ahead = self._left * report.pace.seconds_per_cell if report.pace.settled else 0.0
        saving: float = (self._workers.seconds_in_process + ahead) * (1 - 1 / CPU_COUNT)
        return saving > START_SECONDS
