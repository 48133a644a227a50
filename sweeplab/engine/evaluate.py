"""Computing cells. An exception fails its own cell and no other."""

import dataclasses
import math
import time
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import pandas as pd

from sweeplab.engine.calls import Caller
from sweeplab.engine.files_read import Watch
from sweeplab.engine.marker import CELLS, YIELD, Marker
from sweeplab.engine.pace import Pace, Timing
from sweeplab.engine.results import Piece, split_group, unpack
from sweeplab.engine.schema import Schema, other_kind
from sweeplab.engine.tracebacks import failure_text
from sweeplab.store import kinds
from sweeplab.store.kinds import Array

_PLAIN_NUMBERS = frozenset({float, np.float64, bool, np.bool_})
_FLOAT, _EXACT = np.dtype(float), kinds.LARGEST_EXACT_INTEGER


@dataclasses.dataclass
class Outcome:
    """Computed cells, one a row. Either all succeeded, or all failed and there are no values."""

    cells: Array
    values: dict[str, Array]
    messages: Array
    files: dict[str, str] = dataclasses.field(default_factory=dict)  # a hash of each that was read

    @classmethod
    def failure(cls, cells: Array, messages: Any) -> "Outcome":
        return cls(cells, {}, np.array(np.broadcast_to(np.array(messages, object), len(cells))))

    def take(self, rows: Array | slice) -> "Outcome":
        values = {name: column[rows] for name, column in self.values.items()}
        return Outcome(self.cells[rows], values, self.messages[rows], self.files)

    def recast(self, schema: Schema) -> list["Outcome"]:
        """In the kinds of a schema that has changed since. Cells that cannot follow it fail."""
        for name, column in self.values.items():
            kind, shape = schema.fields[name].kind, schema.shape(name)
            if (column.dtype, column.shape[1:]) == (kinds.DTYPES[kind], shape):
                continue
            is_blank = (column == "" if column.dtype == object else pd.isna(column)).reshape(
                len(column), -1
            )
            fits = np.asarray(
                is_blank.all(axis=1)
                | (kind == "complex" and column.dtype == _FLOAT and column.shape[1:] == shape)
            )
            message = f"InputError: {other_kind(name, kinds.kind_of(column), kind)}"
            if column.shape[1:] != shape:
                message = f"InputError: {name!r} has other dimensions here than in other cells."
            kept = self.take(fits)
            kept.values[name] = kinds.recast(kept.values[name], kind, shape)
            failed = [] if fits.all() else [Outcome.failure(self.cells[~fits], message)]
            return (kept.recast(schema) if fits.any() else []) + failed
        return [self]


def done_and_failed(outcomes: list[Outcome]) -> tuple[int, int]:
    done = sum(len(outcome.cells) for outcome in outcomes if outcome.values)
    return done, sum(len(outcome.cells) for outcome in outcomes) - done


class Evaluation:
    """Computes cells until they or the time run out."""

    def __init__(
        self,
        caller: Caller,
        schema: Schema | None,
        pace: Pace,
        seconds: float,
        watch: Watch,
        marker: Marker,
    ) -> None:
        self.caller, self.grid, self.schema, self.pace = caller, caller.grid, schema, pace
        self.deadline = time.perf_counter() + seconds
        self._failed: list[Outcome] = []
        self._values: dict[str, Array] = {}
        self._cells = np.empty(0, np.int64)
        self._count = 0
        self.watch, self.marker = watch, marker
        self.timings: list[Timing] = []
        self.is_warm = True
        self._quick: Callable[[Any, int], bool] | None = None
        # A trial is never cut short.
        self._flags = marker.slots if seconds < math.inf else [0] * CELLS

    def _observe(self, cells: int, seconds: float) -> None:
        self.timings.append(Timing(cells, seconds, not self.is_warm))
        self.pace.observe(*self.timings[-1])
        self.is_warm = True

    def run(self, cells: Array) -> tuple[list[Outcome], Array]:
        """Return what was computed, and the cells that are left."""
        if self.grid.group_by:
            self._cells = np.concatenate([self._cells, *map(self.grid.members, cells)])
            left = self._run_groups(cells)
        else:
            self._cells = np.empty_like(cells)
            if self.grid.blocked is not None:
                reasons = self.grid.reasons(cells)
                self._failed.append(Outcome.failure(cells[reasons != ""], reasons[reasons != ""]))
                cells = cells[reasons == ""]
            left = self._run_batches(cells) if self.caller.is_batched else self._run_singles(cells)
        done = Outcome(self._cells, self._values, np.full(len(self._cells), "", object))
        outcomes = [done.take(slice(self._count))]
        if self._failed:
            failed = np.concatenate([outcome.cells for outcome in self._failed])
            outcomes.append(Outcome(failed, {}, np.concatenate([o.messages for o in self._failed])))
        return [outcome for outcome in outcomes if len(outcome.cells)], left

    def _run_singles(self, cells: Array) -> Array:
        start, clock, call = time.perf_counter(), time.perf_counter, self.caller.quickest_call()
        count, numbers, marks, flags = 0, cells.tolist(), self.marker.slots, self._flags
        self.marker.begin(cells[:1])
        for count, arguments in enumerate(self.caller.singles(cells), 1):
            marks[CELLS] = cell = numbers[count - 1]
            try:
                returned = call(**arguments)
                if self._quick and self._quick(returned, self._count):
                    self._cells[self._count] = cell
                    self._count += 1
                    if self.watch.recent:
                        self.watch.end_call(succeeded=True)
                else:
                    self._keep(cells[count - 1 : count], unpack(returned, self.caller.spec, None))
                    self._quick = self._quick or self._quick_keeper(returned)
            except (Exception, SystemExit) as error:
                self._fail(cells[count - 1 : count], error)
            if clock() > self.deadline or flags[YIELD]:
                break
        self._observe(count, clock() - start)
        return cells[count:]

    def _run_batches(self, cells: Array) -> Array:
        batches = self.caller.batches(cells)[::-1]
        count, start = 0, time.perf_counter()
        while batches:
            batch = batches.pop()
            # A small remainder would cost nearly as much alone as the whole batch does.
            if len(batch) > 1.5 * self.pace.batch:
                batches.append(batch[self.pace.batch :])
                batch = batch[: self.pace.batch]
            self._run_batch(batch)
            count, now = count + len(batch), time.perf_counter()
            is_over = now > self.deadline or self._flags[YIELD]
            if count >= self.pace.batch or not batches or is_over:
                self._observe(count, now - start)
                if is_over or now + (now - start) / 2 > self.deadline:
                    break
                count, start = 0, now
        return np.concatenate([cells[:0], *batches[::-1]])

    def _run_batch(self, cells: Array) -> None:
        self.marker.begin(cells)
        try:
            returned = self.caller.call(self.caller.batch(cells))
            self._keep(cells, unpack(returned, self.caller.spec, len(cells)))
        except (Exception, SystemExit) as error:
            if len(cells) == 1:
                self._fail(cells, error)
            else:
                self.watch.end_call(succeeded=False)
                for half in np.array_split(cells, 2):
                    self._run_batch(half)

    def _run_groups(self, leaders: Array) -> Array:
        start, count = time.perf_counter(), 0
        for count, leader in enumerate(leaders, 1):
            members = self.grid.members(leader)
            if reason := max(self.grid.reasons(members)):
                self._failed.append(Outcome.failure(members, f"In this cell's group: {reason}"))
                continue
            self.marker.begin(leaders[count - 1 : count])
            try:
                arguments, axis, labels = self.caller.group(members)
                pieces = unpack(self.caller.call(arguments), self.caller.spec, None)
                self._keep(members, split_group(pieces, axis, labels))
            except (Exception, SystemExit) as error:
                self._fail(members, error)
            if time.perf_counter() > self.deadline or self._flags[YIELD]:
                break
        self._observe(count, time.perf_counter() - start)
        return leaders[count:]

    def _keep(self, cells: Array, pieces: dict[str, Piece]) -> None:
        """Copy results at once, since an analysis may return the same buffer again."""
        schema = self._fitting(pieces) if self.schema else Schema.of(pieces, self.grid)
        values = schema.conform(pieces)
        if schema is not self.schema or not self._values:
            self._make_room(schema)
        rows = slice(self._count, self._count + len(cells))
        for name, column in values.items():
            self._values[name][rows] = column
        self._cells[rows], self._count = cells, rows.stop
        self.watch.end_call(succeeded=True)

    def _fitting(self, pieces: dict[str, Piece]) -> Schema:
        assert self.schema is not None
        wider = self.schema.fitting(pieces, self.grid)
        for name, column in self._values.items() if wider is not self.schema else ():
            is_other = self.schema.loses_values(name, wider.fields[name])
            if is_other and not pd.isna(column[: self._count]).all():
                return self.schema
        return wider

    def _make_room(self, schema: Schema) -> None:
        self.schema, self._quick, earlier = schema, None, self._values
        self._values = {}
        for name, field in schema.fields.items():
            shape = (len(self._cells), *schema.shape(name))
            self._values[name] = np.empty(shape, kinds.DTYPES[field.kind])
            kept = earlier.get(name, np.full(self._count, np.nan))[: self._count]
            self._values[name][: self._count] = kinds.recast(kept, field.kind, shape[1:])

    def _quick_keeper(self, example: Any) -> Callable[[Any, int], bool] | None:
        """A shortcut for dicts like `example`, since checking a plain number outweighs its cell."""
        schema, spec = self.schema, self.caller.spec
        if schema is None or type(example) is not dict:
            return None
        targets: list[tuple[str, Array, Collection[type], tuple[int, ...] | None]] = []
        for name in example:
            field = schema.fields.get(name)
            is_real = field is not None and field.kind in kinds.REAL
            if field and not field.dims:
                types = _PLAIN_NUMBERS if is_real else {str} if field.kind == "text" else ()
                targets.append((name, self._values[name], types, None))
            elif field and is_real and not schema.labels.keys() & field.dims:
                targets.append((name, self._values[name], (), schema.shape(name)))
            else:
                targets.append((name, self._cells, (), None))
        names = set(example)

        def keep(returned: Any, row: int) -> bool:
            if type(returned) is not dict or returned.keys() != names:
                return False
            rest = {}
            for name, column, types, shape in targets:
                value = returned[name]
                kind = type(value)
                if (
                    kind in types
                    or (kind is np.ndarray and value.shape == shape and value.dtype == _FLOAT)
                    or (kind is int and types is _PLAIN_NUMBERS and abs(value) < _EXACT)
                ):
                    column[row] = value
                else:
                    rest[name] = value
            if rest:
                pieces = unpack(rest, spec, None)
                if schema.fitting(pieces, self.grid) is not schema:
                    return False
                for name, values in schema.conform_some(pieces).items():
                    self._values[name][row] = values[0]
            return True

        return keep

    def _fail(self, cells: Array, error: BaseException) -> None:
        self.watch.end_call(succeeded=False)
        self._failed.append(Outcome.failure(cells, failure_text(error)))
