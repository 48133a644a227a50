"""Where tasks run: in this process, beside it, or on a Dask cluster (see `dask_pool`)."""

import pickle
import uuid
from typing import Any, NamedTuple, Protocol

import psutil

from sweeplab.engine import supervisor
from sweeplab.engine.supervisor import Lost, Watcher
from sweeplab.engine.task import Report, Runner, Task


class Straggler(NamedTuple):
    """A task is still on this one cell. It will write nothing, and go no further."""

    cell: int


Event = Report | Lost | Straggler


class Pool(Protocol):
    is_uniform: bool  # all its processes see this machine's files and environment

    def slots(self) -> int:
        """How many tasks can run at once."""

    def depth(self, is_probing: bool) -> int:
        """How many tasks it should be given at once."""

    def submit(self, ticket: Any, task: Task) -> None: ...

    def collect(self) -> list[tuple[Any, Event]]:
        """Wait briefly, and return what has become of any tasks."""

    def waiting_for(self) -> tuple[list[int], str]:
        """The cells being computed, or else what is amiss, as far as known. For another thread."""


class InProcess:
    is_uniform = True

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._waiting: list[tuple[Any, Task]] = []

    def slots(self) -> int:
        return 1

    def depth(self, is_probing: bool) -> int:
        return self.slots()

    def submit(self, ticket: Any, task: Task) -> None:
        self._waiting.append((ticket, task))

    def collect(self) -> list[tuple[Any, Event]]:
        ticket, task = self._waiting.pop(0)
        return [(ticket, self._run(task))]

    def _run(self, task: Task) -> Event:
        return self._runner.run(task)

    def waiting_for(self) -> tuple[list[int], str]:
        return self._runner.marker.cells(), ""


class Beside(InProcess):
    """One process beside this one, since a timeout must be able to end it."""

    def __init__(self, runner: Runner, parcel: bytes) -> None:
        super().__init__(runner)
        self._name, self._parcel = uuid.uuid4().hex, parcel

    def _run(self, task: Task) -> Event:
        assert task.limits is not None
        watcher = Watcher(psutil.virtual_memory().total, lambda: False, lambda *_: None)
        result = supervisor.supervise(
            self._name, self._parcel, pickle.dumps(task), task.limits, watcher
        )
        report: Event = result if isinstance(result, Lost) else pickle.loads(result)
        return report

    def close(self) -> None:
        supervisor.keep_idle(0)
