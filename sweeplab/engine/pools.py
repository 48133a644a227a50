"""Where tasks run: in this process, or on a Dask cluster (see `dask_pool`)."""

from typing import Any, Protocol

from sweeplab.engine.task import Report, Runner, Task


class Pool(Protocol):
    def slots(self) -> int:
        """How many tasks can run at once."""

    def submit(self, ticket: Any, task: Task) -> None: ...

    def collect(self) -> list[tuple[Any, Report | None]]:
        """Wait briefly, and return the tasks that ended. None means that one lost its worker."""


class InProcess:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._waiting: list[tuple[Any, Task]] = []

    def slots(self) -> int:
        return 1

    def submit(self, ticket: Any, task: Task) -> None:
        self._waiting.append((ticket, task))

    def collect(self) -> list[tuple[Any, Report | None]]:
        ticket, task = self._waiting.pop(0)
        return [(ticket, self._runner.run(task))]
