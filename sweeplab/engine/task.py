"""One task: compute a block, and write it if this process may."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sweeplab.contract import one_blas_thread
from sweeplab.engine.calls import Caller
from sweeplab.engine.evaluate import Evaluation, Outcome, done_and_failed
from sweeplab.engine.files_read import Start, Watch, record_files
from sweeplab.engine.grid import Grid
from sweeplab.engine.pace import LONGEST_BLOCK_SECONDS, Pace
from sweeplab.engine.schema import Schema
from sweeplab.errors import StoreError
from sweeplab.store.cells import CellWriter, Rows
from sweeplab.store.kinds import Array
from sweeplab.store.location import Location


@dataclass
class Job:
    """What every block of a sweep shares. Each worker receives it once."""

    analysis: Callable[..., Any]
    grid: Grid
    positions: dict[str, Array]
    token: str
    start: Start
    is_watched: bool = False  # for the files that it reads

    def stored_positions(self, cells: Array) -> Array:
        rows = [places[self.grid.index(cells, axis)] for axis, places in self.positions.items()]
        return np.array(rows, np.int64).reshape(len(rows), len(cells))


@dataclass
class Task:
    cells: Array
    schema: Schema | None
    pace: Pace
    ready: list[Outcome] = field(default_factory=list)  # computed earlier, for the same chunks
    writes: bool = False


@dataclass
class Report:
    unwritten: list[Outcome]
    left: Array
    done: int
    failed: int
    schema: Schema | None
    pace: Pace
    traceback: str


class Runner:
    """Does a job's tasks in one process."""

    def __init__(self, job: Job, location: Location | None) -> None:
        self.job, self.location = job, location
        self.caller = Caller(job.analysis, job.grid)
        self._writer: CellWriter | None = None
        self._may_write = location is not None

    def run(self, task: Task) -> Report:
        watch = Watch(self.job.start)
        evaluation = Evaluation(self.caller, task.schema, task.pace, LONGEST_BLOCK_SECONDS, watch)
        with one_blas_thread(), watch if self.job.is_watched else contextlib.nullcontext():
            outcomes, left = evaluation.run(task.cells)
        if outcomes:
            outcomes[0].files = watch.hashes()
        outcomes += task.ready
        done, failed = done_and_failed(outcomes)
        if task.writes and self._may_write:
            try:
                self.write(outcomes)
                outcomes = []
            except StoreError:
                self._may_write = False  # the driver writes from now on, or says why it cannot
        return Report(
            outcomes, left, done, failed, evaluation.schema, task.pace, evaluation.traceback
        )

    def write(self, outcomes: list[Outcome]) -> None:
        assert self.location is not None
        # This also stops a task that outlived its driver, and one that sees another disk.
        if not self.location.is_held_by(self.job.token):
            raise self.location.busy()
        record_files(self.location, {p: h for o in outcomes for p, h in o.files.items()})
        self._writer = self._writer or CellWriter(self.location)
        name = self.job.grid.stored_name
        self._writer.write(
            Rows(
                self.job.stored_positions(outcome.cells),
                {name(result): column for result, column in outcome.values.items()},
                outcome.messages,
            )
            for outcome in outcomes
        )
