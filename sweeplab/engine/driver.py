"""One run of a sweep: probe, lay out the cube, then compute what is pending and what failed."""

import functools
import math
import time
from collections.abc import Callable

import numpy as np

from sweeplab.engine.blocks import chunk_blocks, group_blocks
from sweeplab.engine.dispatch import Dispatcher
from sweeplab.engine.evaluate import Outcome, done_and_failed
from sweeplab.engine.pace import BLOCK_SECONDS, LONGEST_BLOCK_SECONDS, Pace
from sweeplab.engine.plan import Plan
from sweeplab.engine.pools import Pool
from sweeplab.engine.probe import Probe
from sweeplab.engine.schema import Schema
from sweeplab.engine.task import Runner
from sweeplab.errors import StoreError
from sweeplab.store.kinds import Array
from sweeplab.store.layout import DONE, FAILED, PENDING, clear, publish


class Driver:
    def __init__(self, plan: Plan, runner: Runner, pool: Pool) -> None:
        self.plan, self.runner, self.grid = plan, runner, plan.grid
        self.left, self.failed = plan.left, 0
        pace = Pace(runner.caller.is_batched, runner.caller.spec.smallest_batch)
        self.dispatcher = Dispatcher(pool, self.grid, plan.stored_schema(), pace)

    def run(self, advance: Callable[[int, int], None]) -> None:
        plan, dispatcher, start = self.plan, self.dispatcher, time.monotonic()
        ready: list[Outcome] = []
        if (schema := dispatcher.schema) is None:
            probe = Probe(dispatcher)
            schema, ready = probe.run(), probe.outcomes
        dispatcher.pace.largest = schema.most_cells
        self.refuse_if_too_large(schema)
        layout = plan.layout(schema, self._cells_per_chunk())
        if not plan.location.is_held_by(self.runner.job.token):
            raise plan.location.busy()
        if plan.stored is None:  # only now, so that a broken analysis never costs the old cube
            clear(plan.location, layout)
        publish(plan.location, layout)

        status = plan.status.ravel(order="F") if plan.stored else np.zeros(self.grid.size, np.uint8)
        for outcome in ready:
            status[outcome.cells] = DONE
        if ready and (self.grid.group_by or time.monotonic() - start > LONGEST_BLOCK_SECONDS):
            self.runner.write(ready)
            self._count(*done_and_failed(ready), advance)
            ready = []
        for state in (PENDING, FAILED):
            if self.grid.group_by:
                blocks = group_blocks(
                    self.runner.job, np.flatnonzero(status == state), self._block_size
                )
            else:
                wanted = functools.partial(_in_state, status, state)
                blocks = chunk_blocks(
                    self.runner.job, layout.cell_chunks, wanted, self._block_size, ready
                )
            if ready or state in status:
                for report in dispatcher.run(blocks, writes=not self.grid.group_by):
                    if report.unwritten:
                        self.runner.write(report.unwritten)
                    self._count(report.done, report.failed, advance)
            ready = []

    def _count(self, done: int, failed: int, advance: Callable[[int, int], None]) -> None:
        self.left, self.failed = self.left - done - failed, self.failed + failed
        advance(done, failed)

    def _shared_out(self, cells: int, shares: int) -> int:
        """At most `cells`, and few enough that every worker gets its `shares` of what is left."""
        slots, pace = self.dispatcher.pool.slots(), self.dispatcher.pace
        share = math.ceil(self.left / (shares * slots)) if slots > 1 else cells
        return min(cells, max(share, pace.cells_in(BLOCK_SECONDS / 10)))

    def _cells_per_chunk(self) -> int:
        return self._shared_out(self.dispatcher.pace.cells_in(BLOCK_SECONDS), 4)

    def _block_size(self) -> int:
        pace = self.dispatcher.pace
        return self._shared_out(max(pace.batch, pace.cells_in(BLOCK_SECONDS)), 2)

    def refuse_if_too_large(self, schema: Schema) -> None:
        needed, free = self.left * schema.bytes_per_cell, self.plan.location.free_bytes()
        if needed > free:
            raise StoreError(
                f"{self.left:,} cells need up to {needed / 1e9:,.1f} GB, and "
                f"{self.plan.location.address} has room for {free / 1e9:,.1f} GB. "
                "Thin the grid, return fewer results, or give a store on a larger disk."
            )


def _in_state(status: Array, state: int, cells: Array) -> Array:
    return np.asarray(cells[status[cells] == state])
