"""The driver's side of the cube: its layout, and the results that no worker has written."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NoReturn

import numpy as np
import pandas as pd

from sweeplab.engine.evaluate import Outcome, done_and_failed
from sweeplab.engine.files_read import OWN
from sweeplab.engine.pace import BLOCK_SECONDS
from sweeplab.engine.plan import DISPUTED, Plan
from sweeplab.engine.schema import Schema
from sweeplab.engine.task import Report, Runner
from sweeplab.errors import ClusterError, StoreError, some
from sweeplab.store.cells import Cells, Chunk, split_by_chunk
from sweeplab.store.kinds import Array
from sweeplab.store.layout import write_notes
from sweeplab.store.publishing import clear, publish

_SAVED_AT_ONCE = 32


class Ledger:
    def __init__(self, plan: Plan, runner: Runner, advance: Callable[[int, int], None]) -> None:
        self.plan, self.runner, self._advance = plan, runner, advance
        self.schema, self.left, self.failed = plan.stored_schema(), plan.left, 0
        self.layout, self.chunks = 0, tuple[int, ...]()
        self.canary: Array | None = None
        self.on_canary: Callable[[Report], None] = lambda report: None
        self.before_layout: Callable[[], None] = lambda: None  # may publish one, to save work
        self.example: Outcome | None = None  # a cell that this run has computed
        self.unplaced: list[Report] = []  # until the schema is known
        self._held: dict[Chunk, list[Outcome]] = defaultdict(list)
        self._due, self._wider, self._files = np.inf, list[Report](), dict[str, str]()

    @property
    def needs_quiet(self) -> bool:
        return bool(self._wider)

    @property
    def held(self) -> list[Outcome]:
        return [outcome for outcomes in self._held.values() for outcome in outcomes]

    def receive(self, report: Report, is_urgent: bool = False) -> Array:
        self._compare_files(report.files)
        if report.trials:
            self.on_canary(report)
        rejected = np.empty(0, np.int64)
        if self.schema is None and report.schema is not None:
            self.unplaced.append(report)
            return rejected
        if self.schema is not None and report.schema is not None and report.unwritten:
            if not self.schema.has_shapes_of(report.schema):  # it began before any was known
                return np.concatenate([outcome.cells for outcome in report.unwritten])
            if self.schema.joined(report.schema) is not self.schema:
                self._wider.append(report)
                return rejected
        self._accept(report, is_urgent)
        return rejected

    def _accept(self, report: Report, is_urgent: bool) -> None:
        processors = self.plan.notes.setdefault("processors", [])
        if report.processor not in processors:
            processors.append(report.processor)
        outcomes = self._fitted(report.unwritten)
        for outcome in outcomes:
            if outcome.values:
                self.example = outcome.take(np.array([len(outcome.cells) - 1]))
        self._count(report.done, report.failed)
        self.hold(outcomes)
        if outcomes:
            # A quick outcome can wait to travel with the rest of its chunk, and save a write.
            work = sum(timing.seconds for timing in report.timings)
            self._due = min(self._due, 0 if is_urgent else time.monotonic() + BLOCK_SECONDS - work)

    def _fitted(self, outcomes: list[Outcome]) -> list[Outcome]:
        schema = self.schema
        return [part for o in outcomes for part in o.recast(schema)] if schema else outcomes

    def _count(self, done: int, failed: int) -> None:
        self.left, self.failed = self.left - done - failed, self.failed + failed
        self._advance(done, failed)

    def _compare_files(self, files: dict[str, str]) -> None:
        known = self._files
        differing = [
            n for n, h in files.items() if OWN not in (h, known.get(n)) and known.get(n, h) != h
        ]
        if differing:
            self.dispute(
                f"Workers hold different copies of {some(differing)}. Give them all the same one."
            )
        known |= {name: digest for name, digest in files.items() if known.get(name) != OWN}

    def dispute(self, message: str) -> NoReturn:
        """Nobody knows which worker is right, so no later run may trust the cube unchecked."""
        if self.layout and self.plan.is_stored:
            self.plan.notes[DISPUTED] = True
            self.note()
            message += (
                f" The cube at {self.plan.location.address} may mix their results. Replace it "
                "with overwrite=True (--overwrite), or check it with keep=True (--keep)."
            )
        raise ClusterError(message)

    def hold(self, outcomes: list[Outcome]) -> None:
        for outcome in outcomes:
            groups: dict[Chunk, Array | slice] = {(): slice(None)}
            if self.layout:
                positions = self.runner.job.stored_positions(outcome.cells)
                groups = split_by_chunk(positions, self.chunks)
            for chunk, rows in groups.items():
                self._held[chunk].append(outcome.take(rows))
            self._due = min(self._due, time.monotonic() + BLOCK_SECONDS)

    def take(self, chunks: Iterable[Chunk]) -> list[Outcome]:
        return [outcome for chunk in chunks for outcome in self._held.pop(chunk, ())]

    def save(self, owned: set[Chunk], is_final: bool = False) -> None:
        """Write what has waited long enough, except into chunks that a task owns."""
        if self._wider and not owned:
            self._widen()
        if not self._held or (time.monotonic() < self._due and not is_final):
            return
        if not self.layout:
            self.before_layout()
        free = [chunk for chunk in self._held if chunk not in owned]
        if self._due and not is_final:  # the first cells of a large cluster must not hold it up
            free = free[:_SAVED_AT_ONCE]
        if self.layout and (outcomes := self.take(free)):
            self.runner.write(outcomes, self.layout)
            self._count(*done_and_failed(outcomes))
            self._due = self._due if self._held else np.inf

    def _widen(self) -> None:
        """A result that was real becomes complex; one that was always missing, text or dates."""
        schema, reports, self._wider = self.schema, self._wider, []
        assert schema is not None
        for report in reports:
            assert report.schema is not None
            for name, field in schema.joined(report.schema).fields.items():
                if schema.loses_values(name, field) and self._has_values(name):
                    schema = schema.settling(name)
            schema = schema.joined(report.schema)
        self.schema, held = schema, self.take(list(self._held))
        self.hold(self._fitted(held))
        if self.layout:
            self.publish(self.chunks)
        for report in reports:
            self._accept(report, is_urgent=bool(self.layout))

    def _has_values(self, name: str) -> bool:
        if any(not pd.isna(o.values[name]).all() for o in self.held if o.values):
            return True
        if not self.layout:
            return False
        cells, stored = Cells(self.plan.location), self.plan.grid.stored_name(name)
        return any(not pd.isna(cells.read(stored, cells.region(c))).all() for c in cells.written)

    def publish(self, chunks: tuple[int, ...], spare_readers: bool = True) -> None:
        plan, schema = self.plan, self.schema or Schema({}, {}, {})
        self.refuse_if_too_large()
        layout = plan.layout(schema, chunks)
        plan.location.require_lock()
        is_new = plan.stored is None and not self.layout
        if is_new:  # only now, so that a broken analysis never costs the old cube
            clear(plan.location, layout)
            write_notes(plan.location, plan.notes)
        plan.clear_outdated()
        publish(plan.location, layout, spare_readers)
        held = self.take(list(self._held))
        self.layout, self.chunks = self.layout + 1, chunks
        self.hold(held)
        self.note()

    def note(self) -> None:
        if self.layout:
            write_notes(self.plan.location, self.plan.notes)

    def refuse_if_too_large(self) -> None:
        needed = self.left * (self.schema.bytes_per_cell if self.schema else 1)
        if needed > (free := self.plan.location.free_bytes()):
            raise StoreError(
                f"{self.left:,} cells need up to {needed / 1e9:,.1f} GB, and "
                f"{self.plan.location.address} has room for {free / 1e9:,.1f} GB. "
                "Thin the grid, return fewer results, or give a store on a larger disk."
            )
