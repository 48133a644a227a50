"""Keeping a bounded number of blocks in flight, and finding the cell that crashes a worker."""

import copy
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from sweeplab.engine.evaluate import Outcome
from sweeplab.engine.grid import Grid
from sweeplab.engine.pace import Pace
from sweeplab.engine.pools import Pool
from sweeplab.engine.schema import Schema
from sweeplab.engine.task import Report, Task
from sweeplab.store.kinds import Array

CRASHED = "Crash: this cell ended its worker process twice. It may have run out of memory."
_SPLIT = 16  # each crash costs a restart, so a block is cut finer than in half


@dataclass
class Block:
    """Cells of whole chunks. Its parts run one after another, so a chunk has one writer."""

    parts: list[Array]
    ready: list[Outcome] = field(default_factory=list)
    suspect: bool = False  # its first part is one cell, which has lost a worker before


class Dispatcher:
    def __init__(self, pool: Pool, grid: Grid, schema: Schema | None, pace: Pace) -> None:
        self.pool, self.grid, self.schema, self.pace = pool, grid, schema, pace

    def run(self, blocks: Iterable[Block], writes: bool) -> Iterator[Report]:
        """Yield each task's report. Its block goes on only once the caller has dealt with it."""
        fresh, again = iter(blocks), deque[Block]()
        in_flight, alone = 0, False
        while True:
            slots = self.pool.slots()
            while in_flight < slots + slots // 4 and not alone:
                # A suspect runs by itself, so that no other cell can be the cause of its crash.
                if again and again[0].suspect and in_flight:
                    break
                if (block := again.popleft() if again else next(fresh, None)) is None:
                    break
                task = Task(block.parts[0], self.schema, copy.copy(self.pace), block.ready, writes)
                self.pool.submit(block, task)
                in_flight, alone = in_flight + 1, block.suspect
            if not in_flight:
                return
            for block, report in self.pool.collect():
                in_flight, alone = in_flight - 1, False
                if report is None:
                    again.append(self._after_crash(block))
                    continue
                if report.pace.settled or not self.pace.settled:
                    self.pace = report.pace
                yield report
                if parts := [part for part in (report.left, *block.parts[1:]) if len(part)]:
                    again.append(Block(parts))

    def _after_crash(self, block: Block) -> Block:
        cells, *rest = block.parts
        if block.suspect and len(cells):
            verdict = Outcome.failure(self.grid.members(cells[0]), CRASHED)
            return Block([cells[:0], *rest], [*block.ready, verdict])
        parts = np.array_split(cells, min(_SPLIT, max(len(cells), 1)))
        return Block([*parts, *rest], block.ready, suspect=len(cells) == 1)
