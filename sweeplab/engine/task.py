"""One task: compute a block, and write it if this process may."""

import contextlib
import copy
import math
import mmap
import os
import pickle
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sweeplab.contract import one_blas_thread
from sweeplab.engine import marker
from sweeplab.engine.calls import Caller
from sweeplab.engine.evaluate import Evaluation, Outcome, done_and_failed
from sweeplab.engine.files_read import Start, Watch, record_files
from sweeplab.engine.fingerprint import Fingerprint
from sweeplab.engine.grid import Grid
from sweeplab.engine.pace import LONGEST_BLOCK_SECONDS, Pace, Timing
from sweeplab.engine.pickling import pickled
from sweeplab.engine.schema import Schema
from sweeplab.engine.supervisor import ONE_THREAD, Limits
from sweeplab.engine.versions import processor
from sweeplab.errors import StoreError
from sweeplab.store.cells import Cells, Rows
from sweeplab.store.kinds import Array
from sweeplab.store.location import Location

_CLOCKS = (time.time, time.monotonic, time.perf_counter)


@dataclass
class Job:
    """What every block of a sweep shares. Each worker receives it once."""

    analysis: Callable[..., Any]
    grid: Grid
    positions: dict[str, Array]
    token: str
    start: Start
    is_watched: bool = False  # for the files that it reads
    witnesses: Grid | None = None  # holds the finished cells that are computed again

    def stored_positions(self, cells: Array) -> Array:
        rows = [places[self.grid.index(cells, axis)] for axis, places in self.positions.items()]
        return np.array(rows, np.int64).reshape(len(rows), len(cells))


@dataclass
class Task:
    cells: Array
    schema: Schema | None
    pace: Pace
    ready: list[Outcome] = field(default_factory=list)  # computed earlier, for the same chunks
    layout: int = 0  # counts the layouts that this run has published; 0 if the task may not write
    seconds: float = LONGEST_BLOCK_SECONDS
    limits: Limits | None = None  # of a task that runs in a process of its own
    trials: list[Array] = field(default_factory=list)  # computed only to be compared
    is_of_witnesses: bool = False
    clones: int = 0  # the last so many trials each get their own copy of the analysis
    canary: Array | None = None  # a trial for each process that has not done it yet


@dataclass
class Report:
    schema: Schema | None
    left: Array
    unwritten: list[Outcome] = field(default_factory=list)
    done: int = 0  # of those that it wrote
    failed: int = 0
    timings: list[Timing] = field(default_factory=list)
    trials: list[list[Outcome]] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    trial_seconds: float = 0.0  # of the quickest trial
    whereabouts: tuple[object, ...] = field(
        default_factory=lambda: (os.getpid(), os.getppid(), socket.gethostname())
    )
    clocks: list[tuple[float, float]] = field(default_factory=list)  # before and after the trials
    processor: str = field(default_factory=processor)


class Runner:
    """Does a job's tasks in one process."""

    def __init__(
        self, job: Job, location: Location | None, seen: marker.Marker | None = None
    ) -> None:
        self.job, self.location = job, location
        self.marker = seen or marker.Marker(mmap.mmap(-1, marker.BYTES))
        self.caller = Caller(job.analysis, job.grid)
        self._start = job.start._replace(folder=Start.now().folder)
        # A cell process that was started with one BLAS thread is spared the import of SciPy.
        is_single = seen is not None and ONE_THREAD.items() <= os.environ.items()
        self._one_thread: Callable[[], Any] = (
            contextlib.nullcontext if is_single else one_blas_thread
        )
        self._cells: tuple[int, Cells] | None = None
        self._may_write, self._is_warm, self._has_run_canary = location is not None, False, False

    def run(self, task: Task) -> Report:
        report = Report(task.schema, task.cells)
        caller, may_write = self.caller, bool(task.layout)
        if task.is_of_witnesses and self.job.witnesses:
            caller = Caller(self.job.analysis, self.job.witnesses)
        trials, began = task.trials, [clock() for clock in _CLOCKS]
        if task.canary is not None and not self._has_run_canary:
            # Nothing that this process computes is stored before the driver has seen the canary.
            self._has_run_canary, may_write, trials = True, False, [task.canary]
        for number, cells in enumerate(trials):
            if number >= len(trials) - task.clones and (caller := self._clone()) is None:
                report.trials.append([])
                continue
            whole = copy.copy(task.pace)
            whole.batch = whole.smallest = whole.largest = len(cells)
            report.trials.append(self._evaluate(caller, cells, whole, math.inf, report)[0])
        report.trial_seconds = min((timing.seconds for timing in report.timings), default=0.0)
        report.timings.clear()
        report.clocks = [(first, clock()) for first, clock in zip(began, _CLOCKS, strict=True)]
        ready, end = task.ready, time.monotonic() + task.seconds - LONGEST_BLOCK_SECONDS / 2
        while len(report.left):
            outcomes, report.left = self._evaluate(
                caller, report.left, task.pace, LONGEST_BLOCK_SECONDS, report
            )
            may_write &= report.schema is task.schema and not self.marker.slots[marker.YIELD]
            if not (may_write and self._has_written(outcomes + ready, task.layout)):
                report.unwritten = outcomes + ready
                break
            done, failed = done_and_failed(outcomes + ready)
            report.done, report.failed, ready = report.done + done, report.failed + failed, []
            if time.monotonic() > end:
                break
        return report

    def _clone(self) -> Any:
        with contextlib.suppress(Exception):  # it may hold what cannot be pickled
            analysis = self.job.analysis
            return Caller(
                pickle.loads(pickled(analysis, Fingerprint(analysis).user_modules)), self.job.grid
            )
        return None

    def _evaluate(
        self, caller: Caller, cells: Array, pace: Pace, seconds: float, report: Report
    ) -> tuple[list[Outcome], Array]:
        watch = Watch(self._start)
        evaluation = Evaluation(caller, report.schema, pace, seconds, watch, self.marker)
        evaluation.is_warm, self._is_warm = self._is_warm, True
        try:
            with self._one_thread(), watch if self.job.is_watched else contextlib.nullcontext():
                outcomes, left = evaluation.run(cells)
        finally:
            self.marker.end()
        if outcomes:
            outcomes[0].files = watch.hashes()
            report.files |= outcomes[0].files
        report.schema = evaluation.schema
        report.timings += evaluation.timings
        return outcomes, left

    def _has_written(self, outcomes: list[Outcome], layout: int) -> bool:
        if self._may_write:
            try:
                self.write(outcomes, layout)
            except StoreError:
                self._may_write = False  # the driver writes from now on, or says why it cannot
        return self._may_write

    def write(self, outcomes: list[Outcome], layout: int) -> None:
        assert self.location is not None
        self.location.require_lock()
        record_files(self.location, {p: h for o in outcomes for p, h in o.files.items()})
        if self._cells is None or self._cells[0] != layout:
            self._cells = layout, Cells(self.location)
        name = self.job.grid.stored_name
        self._cells[1].write(
            Rows(
                self.job.stored_positions(outcome.cells),
                {name(result): column for result, column in outcome.values.items()},
                outcome.messages,
            )
            for outcome in outcomes
        )
