"""Choosing where a sweep's tasks run, and starting a cluster no sooner than it is needed."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from sweeplab.engine.pace import Pace
from sweeplab.engine.parcel import pack
from sweeplab.engine.plan import Plan
from sweeplab.engine.pools import Beside, Event, InProcess, Pool
from sweeplab.engine.task import Runner, Task
from sweeplab.errors import InputError

START_SECONDS = 2.5  # of a local cluster, with its workers' imports
PATIENCE_SECONDS = 10.0  # with one task; above the time to compile, which workers would repeat


class Policy(NamedTuple):
    """Options of `sweep` that hold for every sweep of a study, those of its explorations too."""

    keep: bool = False
    unchecked: tuple[str, ...] = ()
    timeout: float | None = None


class Workers(contextlib.ExitStack):
    """`sweep`'s `workers` and `client`. Sweeps that get this as `client` share one cluster."""

    def __init__(self, count: int | None, client: Any, policy: Policy | None = None) -> None:
        super().__init__()
        self.policy = policy or Policy()
        if count is not None and client is not None:
            raise InputError("Give either a number of workers or a cluster, not both.")
        if count is not None and (not isinstance(count, int | np.integer) or count < 1):
            raise InputError(f"workers must be a whole number from 1 up, not {count!r}.")
        self._count, self._client, self._is_connected = count, client, False
        self.is_local, self.seconds_in_process = client is None, 0.0
        self.checked: set[tuple[str, str]] = set()  # the cubes and code that agreed a moment ago

    @contextlib.contextmanager
    def pool(self, plan: Plan, runner: Runner, has_timeout: bool) -> Iterator[Pool]:
        # A user's own function may crash its process, so it gets workers from the start.
        is_gradual = self._count is None and self._client is None and runner.caller.spec.is_built_in
        with contextlib.ExitStack() as stack:

            def on_cluster() -> Pool:
                from sweeplab.engine.dask_pool import DaskPool

                parcel = pack(runner.job, plan.code, plan.location)
                return stack.enter_context(DaskPool(self._connected(), parcel))

            if not plan.left and not runner.job.witnesses:
                yield InProcess(runner)
            elif self._count == 1 and has_timeout:
                beside = Beside(runner, pack(runner.job, plan.code, plan.location))
                yield stack.enter_context(contextlib.closing(beside))
            elif self._count == 1:
                yield InProcess(runner)
            elif is_gradual and not has_timeout:
                yield _Gradual(self, runner, on_cluster, plan.left)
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
    """Begins in this process, and moves to a cluster once that would have paid for its start.

    It takes as many tasks as the cluster would, so that they need not wait for a slow first one.
    """

    is_uniform = True

    def __init__(
        self, workers: Workers, runner: Runner, on_cluster: Callable[[], Pool], cells: int
    ) -> None:
        from dask.system import CPU_COUNT

        self._workers, self._runner, self._on_cluster = workers, runner, on_cluster
        self._left, self._cores = cells, int(CPU_COUNT)
        self._waiting: list[tuple[Any, Task]] = []
        self._cluster: Pool | None = None

    def slots(self) -> int:
        return self._cluster.slots() if self._cluster else self._cores

    def depth(self, is_probing: bool) -> int:
        return self._cluster.depth(is_probing) if self._cluster else self._cores

    def waiting_for(self) -> tuple[list[int], str]:
        return self._runner.marker.cells(), ""

    def submit(self, ticket: Any, task: Task) -> None:
        if self._cluster:
            self._cluster.submit(ticket, task)
        else:
            self._waiting.append((ticket, task))

    def collect(self) -> list[tuple[Any, Event]]:
        if self._cluster:
            return self._cluster.collect()
        (ticket, task), start = self._waiting.pop(0), time.monotonic()
        with self._moving_if_slow():
            report = self._runner.run(task)
        self._workers.seconds_in_process += time.monotonic() - start
        self._left -= len(task.cells) - len(report.left)
        if not self._cluster and self._is_worth_moving(task.pace):
            self._move()
        return [(ticket, report)]

    @contextlib.contextmanager
    def _moving_if_slow(self) -> Iterator[None]:
        ended = threading.Event()

        def stand_by() -> None:
            if self._waiting and not ended.wait(PATIENCE_SECONDS):
                self._move()

        with ThreadPoolExecutor(1) as thread:
            try:
                standing_by = thread.submit(stand_by)
                yield
            finally:
                ended.set()
        standing_by.result()

    def _is_worth_moving(self, pace: Pace) -> bool:
        ahead = self._left * pace.seconds_per_cell if pace.settled else 0.0
        saving = (self._workers.seconds_in_process + ahead) * (1 - 1 / self._cores)
        return self._left > 1 and saving > START_SECONDS

    def _move(self) -> None:
        self._cluster = self._on_cluster()
        for ticket, task in self._waiting:
            self._cluster.submit(ticket, task)
        self._waiting.clear()
