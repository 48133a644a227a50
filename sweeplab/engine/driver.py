"""One run of a sweep: check, probe, lay out the cube, then compute what is pending or failed."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from sweeplab.engine.chunking import (
    FEW_CHUNKS,
    chunk_blocks,
    chunk_shape,
    chunks_touched,
    group_blocks,
    is_worth_rechunking,
)
from sweeplab.engine.dispatch import Block, Dispatcher
from sweeplab.engine.ledger import Ledger
from sweeplab.engine.pace import BLOCK_SECONDS, Pace
from sweeplab.engine.plan import Plan
from sweeplab.engine.pools import Pool
from sweeplab.engine.probe import Probe
from sweeplab.engine.repeats import Repeats
from sweeplab.engine.task import Runner
from sweeplab.store.layout import FAILED, PENDING

_FEW_WORKERS = 16  # whose last chunks the driver can write by itself


class Driver:
    def __init__(
        self,
        plan: Plan,
        runner: Runner,
        pool: Pool,
        advance: Callable[[int, int], None] = lambda done, failed: None,
        say: Callable[[str], None] = lambda message: None,
        timeout: float = math.inf,
    ) -> None:
        self.plan, self.job, self.grid = plan, runner.job, plan.grid
        spec = runner.caller.spec
        self.pace = Pace(runner.caller.is_batched, spec.smallest_batch)
        self.ledger = ledger = Ledger(plan, runner, advance)
        is_own = not spec.is_built_in
        self.dispatcher = Dispatcher(pool, self.grid, self.pace, ledger, timeout, is_own)
        self.status = plan.status.ravel(order="F")  # a cell counts as done once it is handed out
        self.probe = Probe(self.dispatcher, ledger, self.status)
        self.repeats = Repeats(self.dispatcher, ledger, say)

    def run(self) -> None:
        plan, ledger, job = self.plan, self.ledger, self.job
        if plan.stored is None:
            ledger.before_layout = self._publish_early
            self.probe.find_schema()
            ledger.refuse_if_too_large()
            self.repeats.check_batches()
            self.probe.find_pace()
            self.repeats.check_cell()
            chunks = chunk_shape(self.grid.shape, self._cells_per_chunk())
            if not ledger.layout or chunks != ledger.chunks:
                ledger.publish(chunks, spare_readers=False)
        else:
            chunks, written = plan.stored.cell_chunks, plan.chunks_written
            self.probe.find_schema()
            self.repeats.check_batches()
            ledger.publish(chunks)
            plan.accept_files(job.start)
            if self.repeats.needs_example or chunks_touched(job, chunks) > max(
                FEW_CHUNKS, 1.5 * written
            ):
                self.probe.find_pace()
                suited = chunk_shape(self.grid.shape, self._cells_per_chunk())
                if is_worth_rechunking(job, chunks, suited, written):
                    ledger.publish(suited)
            self.repeats.check_cell()
        self.dispatcher.run(self._blocks())
        if self.pace.typical:
            plan.notes["seconds"] = self.pace.typical
        ledger.save(set(), is_final=True)
        ledger.note()

    def _publish_early(self) -> None:
        """Slow first cells are saved at once, in chunks that can still be changed."""
        # A batched function may yet be refused, which must not cost the old cube.
        if self.ledger.schema and not (
            self.plan.replaces_results and self.repeats.has_unchecked_batches
        ):
            self.ledger.publish(chunk_shape(self.grid.shape, self._cells_per_chunk()))

    def _blocks(self) -> Iterator[Block]:
        for state in (PENDING, FAILED):
            if state not in self.status:
                continue
            if self.grid.group_by:
                wanted = np.flatnonzero(self.status == state)
                yield from group_blocks(self.job, wanted, self._block_size)
            else:
                chunks, left = self.ledger.chunks, np.count_nonzero(self.status == state)
                for block in chunk_blocks(self.job, chunks, self.status, state, self._block_size):
                    yield from self._evened(block, int(left))
                    left -= len(block.parts[0])

    def _evened(self, block: Block, left: int) -> list[Block]:
        """The last chunks are shared out in pieces, which the driver joins, so no worker idles."""
        (cells,), slots = block.parts, self.dispatcher.pool.slots()
        pieces = min(len(cells) // self.pace.cells_in(BLOCK_SECONDS / 6), 6)
        if not 1 < slots <= _FEW_WORKERS or left > 1.5 * slots * len(cells) or pieces < 2:
            return [block]
        return [Block([piece]) for piece in np.array_split(cells, pieces)]

    def _shared_out(self, cells: int, shares: int, per_cell: float = 0.0) -> int:
        """At most `cells`, and few enough that every worker gets its `shares` of what is left."""
        slots = self.dispatcher.pool.slots()
        share = math.ceil(self.ledger.left / (shares * slots)) if slots > 1 else cells
        return min(cells, max(share, self.pace.cells_in(BLOCK_SECONDS / 10, per_cell)))

    def _cells_per_chunk(self) -> int:
        typical = self.pace.typical
        return self._shared_out(self.pace.cells_in(BLOCK_SECONDS, typical), 4, typical)

    def _block_size(self) -> int:
        cells = self.pace.cells_in(self.dispatcher.block_seconds)
        return self._shared_out(max(self.pace.batch, cells), 4)
