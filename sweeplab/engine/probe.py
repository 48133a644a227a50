"""The first cells of a run, which show what the analysis returns and what it costs."""

import re
import time
from collections.abc import Iterator

import numpy as np
import pandas as pd

from sweeplab.engine.dispatch import Block, Dispatcher
from sweeplab.engine.grid import Grid
from sweeplab.engine.ledger import Ledger
from sweeplab.errors import SweepError
from sweeplab.store.failure import message_of, traceback_of
from sweeplab.store.kinds import Array
from sweeplab.store.layout import DONE, PENDING

_SPREAD, _FEWEST_SPREAD, _PATIENCE_SECONDS = 64, 8, 10.0
_RIVAL_SECONDS = 1.5
GOLDEN = (5**0.5 - 1) / 2


class Probe:
    """Takes cells from `status` as it hands them out. It never waits for a slow one."""

    def __init__(self, dispatcher: Dispatcher, ledger: Ledger, status: Array) -> None:
        self.dispatcher, self.ledger, self.grid = dispatcher, ledger, dispatcher.grid
        self._status, self._next = status, 0
        self._spread, self._given = _spread(self.grid, status), 0
        self._order: dict[int, int] = {}
        self._first_failure = self._first_success = np.inf
        self._is_judged = False

    def find_schema(self) -> None:
        """Try cells from all over the grid until one succeeds, and then the rest."""
        self.dispatcher.run(self._searching(), self._has_schema, is_probing=True)
        if not self._has_schema():
            self._stop_if_hopeless()
            if self.ledger.plan.replaces_results:
                self._stop("Every cell failed, so the old cube is left as it is.", self._failures())

    def find_pace(self) -> None:
        dispatcher, schema = self.dispatcher, self.ledger.schema
        if schema is not None:
            dispatcher.run(self._timing(), lambda: dispatcher.pace.settled, is_probing=True)

    def _searching(self) -> Iterator[Block | None]:
        dispatcher, size = self.dispatcher, 1
        while True:
            tried = sum(len(outcome.cells) for outcome in self.ledger.held)
            if tried:
                self._first_failure = min(self._first_failure, time.monotonic())
            is_slow = time.monotonic() - self._first_failure > _PATIENCE_SECONDS
            is_spent = self._given >= max(len(self._spread), dispatcher.pool.slots())
            if not self._is_judged and (is_spent or (is_slow and tried >= _FEWEST_SPREAD)):
                if dispatcher.flying or dispatcher.again or self.ledger.unplaced:
                    yield None
                    continue
                self._stop_if_hopeless()
            size = min(2 * size, 4096) if self._is_judged and not self.ledger.unplaced else 1
            if not len(cells := self._take(size, _SPREAD)):
                return
            self._order.setdefault(int(cells[0]), len(self._order))
            yield Block([cells])

    def _timing(self) -> Iterator[Block]:
        pace = self.dispatcher.pace
        while len(cells := self._take(min(pace.batch, pace.largest), _FEWEST_SPREAD)):
            yield Block([cells])

    def _take(self, size: int, spread: int) -> Array:
        status, grid = self._status, self.grid
        cells = self._spread[self._given : min(self._given + size, spread)]
        cells = cells[status[cells] == PENDING]
        self._take_out(cells)
        while len(cells) < size and self._next < len(status):
            ahead = np.flatnonzero(status[self._next : self._next + size + 2**12] == PENDING)
            ahead = self._next + ahead[: size - len(cells)]
            self._next = int(ahead[-1]) + 1 if len(ahead) else self._next + size + 2**12
            self._take_out(ahead := grid.leaders(ahead))
            cells = np.concatenate([cells, ahead])
        self._given += len(cells)
        return cells

    def _take_out(self, cells: Array) -> None:
        for taken in map(self.grid.members, cells) if self.grid.group_by else [cells]:
            self._status[taken] = DONE

    def _has_schema(self) -> bool:
        """The earliest success sets it, so that the number of workers does not."""
        ledger, dispatcher = self.ledger, self.dispatcher
        if ledger.schema is None and ledger.unplaced:
            self._first_success = min(self._first_success, time.monotonic())
            ledger.unplaced.sort(key=lambda r: min(self._rank(o.cells) for o in r.unwritten))
            best = min(self._rank(o.cells) for o in ledger.unplaced[0].unwritten)
            has_rival = any(self._rank(block.parts[0]) < best for block in dispatcher.flying)
            if not has_rival or time.monotonic() - self._first_success > _RIVAL_SECONDS:
                reports, ledger.unplaced = ledger.unplaced, []
                ledger.schema = reports[0].schema
                for report in reports:
                    if len(rejected := self.grid.leaders(ledger.receive(report))):
                        dispatcher.again.append(Block([rejected]))
        if ledger.schema is not None:
            dispatcher.pace.largest = ledger.schema.most_cells
        return ledger.schema is not None

    def _rank(self, cells: Array) -> int:
        return self._order.get(int(cells[0]), len(self._order))

    def _failures(self) -> list[tuple[int, str]]:
        outcomes = sorted(self.ledger.held, key=lambda outcome: self._rank(outcome.cells))
        return [pair for o in outcomes for pair in zip(o.cells.tolist(), o.messages, strict=True)]

    def _stop_if_hopeless(self) -> None:
        if self._is_judged:
            return
        self._is_judged, grid = True, self.grid
        own = [(c, text) for c, text in self._failures() if not max(grid.reasons(grid.members(c)))]
        # Messages that differ only in their numbers tell of one fault.
        if len({re.sub(r"-?\d[\d.,e+-]*", "", message_of(text)) for _, text in own}) == 1:
            tried = f"All {len(own)} cells tried across the grid failed in the same way"
            self._stop(f"{tried}, so nothing was stored.", own)

    def _stop(self, reason: str, failures: list[tuple[int, str]]) -> None:
        cell, text = failures[0]
        where = f" At {self.grid.describe(cell)}:" if self.grid.axes else ""
        error = SweepError(f"{reason}{where} {message_of(text)}")
        error.add_note(traceback_of(text))
        raise error


def thinned(count: int, most: int) -> Array:
    """At most so many indices, in order, that follow no axis's period."""
    if count <= most:
        return np.arange(count)
    spread = np.unique([0, count - 1, *(np.arange(1, 2 * most) * GOLDEN % 1 * count).astype(int)])
    return np.asarray(spread[np.linspace(0, len(spread) - 1, min(most, len(spread))).astype(int)])


def _spread(grid: Grid, status: Array) -> Array:
    """Pending cells from all over the grid whose inputs are usable, the first and last too."""
    if grid.size <= _SPREAD:
        cells = np.array([0, grid.size - 1, *range(grid.size)])
    else:
        steps = np.arange(1, 16 * _SPREAD) * GOLDEN % 1
        cells = np.array([0, grid.size - 1, *(steps * grid.size).astype(np.int64)])
    cells = pd.unique(cells)
    return grid.leaders(cells[(grid.reasons(cells) == "") & (status[cells] == PENDING)][:_SPREAD])
