"""The first cells of a new cube, which show what the analysis returns and what it costs."""

import itertools
import re
import time
from collections.abc import Iterator

import numpy as np
import pandas as pd

from sweeplab.engine.dispatch import Block, Dispatcher
from sweeplab.engine.evaluate import Outcome
from sweeplab.engine.grid import Grid
from sweeplab.engine.schema import Schema
from sweeplab.errors import SweepError
from sweeplab.store.kinds import Array

_SPREAD, _FEWEST_SPREAD, _PATIENCE_SECONDS = 64, 8, 10.0
_GOLDEN = (5**0.5 - 1) / 2


class Probe:
    """Runs cells until the schema and the pace are known. What it computes is kept."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self.dispatcher, self.grid = dispatcher, dispatcher.grid
        self.outcomes: list[Outcome] = []
        self._spread = _spread(self.grid)
        self._order = self._cells()
        self._traceback = ""

    def run(self) -> Schema:
        dispatcher, start, size = self.dispatcher, time.monotonic(), 1
        while dispatcher.schema is None and self._round(size):
            tried = sum(len(outcome.cells) for outcome in self.outcomes)
            is_slow = tried >= _FEWEST_SPREAD and time.monotonic() - start > _PATIENCE_SECONDS
            if dispatcher.schema is None and (tried >= len(self._spread) or is_slow):
                self._stop_if_hopeless()
                size = min(4 * size, 4096)
        if dispatcher.schema is None:
            return Schema({}, {}, {})
        dispatcher.pace.largest = dispatcher.schema.most_cells
        while not dispatcher.pace.settled and self._round(
            min(dispatcher.pace.batch, dispatcher.pace.largest)
        ):
            pass
        return dispatcher.schema

    def _cells(self) -> Iterator[int]:
        """A few from all over the grid, more of those while none succeeds, and then the rest."""
        given: set[int] = set()
        for cell in self._spread.tolist():
            if self.dispatcher.schema is not None and len(given) >= _FEWEST_SPREAD:
                break
            given.add(cell)
            yield cell
        for cell in range(self.grid.size):
            if cell not in given and (not self.grid.group_by or self.grid.members(cell)[0] == cell):
                yield cell

    def _round(self, size: int) -> bool:
        """Give each worker `size` cells, and return whether there were any."""
        dispatcher = self.dispatcher
        cells = np.fromiter(itertools.islice(self._order, size * dispatcher.pool.slots()), np.int64)
        blocks = [Block([cells[i : i + size]]) for i in range(0, len(cells), size)]
        reports = list(dispatcher.run(blocks, writes=False))
        if dispatcher.schema is None:
            # The earliest success sets the schema, so that the number of workers does not.
            rank = {cell: i for i, cell in enumerate(cells.tolist())}
            reports.sort(
                key=lambda r: min((rank.get(o.cells[0], 0) for o in r.unwritten), default=0)
            )
            dispatcher.schema = next((r.schema for r in reports if r.schema is not None), None)
            schema = dispatcher.schema
            reports = [r for r in reports if not (r.schema and schema) or r.schema.same_as(schema)]
        for report in reports:
            self.outcomes += report.unwritten
            self._traceback = self._traceback or report.traceback
        return bool(blocks)

    def _stop_if_hopeless(self) -> None:
        messages = [
            (cell, message)
            for outcome in self.outcomes
            for cell, message in zip(outcome.cells, outcome.messages, strict=True)
            if not max(self.grid.reasons(self.grid.members(cell)))
        ]
        # Messages that differ only in their numbers tell of one fault.
        if len({re.sub(r"-?\d[\d.,e+-]*", "", message) for _, message in messages}) == 1:
            cell, message = messages[0]
            where = f" At {self.grid.describe(cell)}:" if self.grid.axes else ""
            error = SweepError(
                f"All {len(messages)} cells tried across the grid failed in the same way, "
                f"so nothing was stored.{where} {message}"
            )
            error.add_note(self._traceback)
            raise error


def _spread(grid: Grid) -> Array:
    """Cells from all over the grid whose inputs are usable, the first and the last among them."""
    if grid.size <= _SPREAD:
        cells = np.array([0, grid.size - 1, *range(grid.size)])
    else:
        steps = np.arange(1, 16 * _SPREAD) * _GOLDEN % 1
        cells = np.array([0, grid.size - 1, *(steps * grid.size).astype(np.int64)])
    cells = pd.unique(cells)
    return grid.leaders(cells[grid.reasons(cells) == ""][:_SPREAD])
