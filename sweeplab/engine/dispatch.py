"""Keeping a bounded number of blocks in flight, and going on when a task is lost or stuck."""

import copy
import math
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from sweeplab.engine.evaluate import Outcome
from sweeplab.engine.grid import Grid
from sweeplab.engine.pace import BLOCK_SECONDS, LONGEST_BLOCK_SECONDS, Pace
from sweeplab.engine.pools import Pool, Straggler
from sweeplab.engine.schema import Schema
from sweeplab.engine.supervisor import Limits, Lost
from sweeplab.engine.task import Report, Task
from sweeplab.store.cells import Chunk
from sweeplab.store.kinds import Array

_VERDICTS = {
    "crash": "Crash: this cell ended its worker process twice. It may have run out of memory.",
    "worker": "Crash: this cell lost its worker three times. It may need more memory or time "
    "than a job has.",
    "timeout": "Timeout: this cell ran for more than {timeout:g} s.",
}
_SPLIT = 16  # each loss costs a restart, so a batch is cut finer than in half
# A task costs the driver about 5 ms, so blocks grow with the cluster to keep it under half busy.
_WORKERS_A_SECOND = 80


@dataclass(eq=False)
class Block:
    """Its parts run one after another."""

    parts: list[Array]
    chunks: frozenset[Chunk] = frozenset()  # which it writes, and no other task meanwhile
    then: Callable[[Report], None] | None = None  # makes the parts trials, for a single task
    is_of_witnesses: bool = False
    clones: int = 0
    patience: float = math.inf  # after which a trial of a batch is given up
    is_suspect: bool = False  # it has been lost, so it runs in a process of its own
    is_retry: bool = False  # of a task that was lost for no known cause
    ready: list[Outcome] = field(default_factory=list)
    straggler: int | None = None  # the only cell that is still expected of it
    since: float = 0.0


class Receiver(Protocol):
    schema: Schema | None
    layout: int
    canary: Array | None

    @property
    def needs_quiet(self) -> bool:
        """Whether it waits for a moment at which no task writes."""

    def take(self, chunks: Iterable[Chunk]) -> list[Outcome]: ...

    def hold(self, outcomes: list[Outcome]) -> None: ...

    def receive(self, report: Report, is_urgent: bool) -> Array:
        """Return any cells that must be computed again."""

    def save(self, owned: set[Chunk]) -> None: ...


class Dispatcher:
    def __init__(
        self, pool: Pool, grid: Grid, pace: Pace, receiver: Receiver, timeout: float, is_own: bool
    ) -> None:
        self.pool, self.grid, self.pace, self.receiver = pool, grid, pace, receiver
        self.flying: dict[Block, None] = {}  # in order of submission
        self.stragglers: dict[Block, None] = {}
        self.again: deque[Block] = deque()
        self.last_news = time.monotonic()
        self._timeout, self._is_own = timeout, is_own
        self._owned: set[Chunk] = set()
        self._strikes: Counter[int] = Counter()

    @property
    def block_seconds(self) -> float:
        return max(BLOCK_SECONDS, self.pool.slots() / _WORKERS_A_SECOND)

    def run(
        self,
        blocks: Iterable[Block | None] = (),
        until: Callable[[], bool] = lambda: False,
        is_probing: bool = False,
    ) -> None:
        """Work `until` it holds, or all is done. A None among `blocks` means not yet."""
        fresh = iter(blocks)
        while not until():
            self.receiver.save(self._owned)
            if not self.receiver.needs_quiet:
                self._feed(fresh, self.pool.depth(is_probing))
            if not self.flying and not self.stragglers:
                return
            for block, event in self.pool.collect():
                self._handle(block, event)

    def _feed(self, fresh: Iterator[Block | None], depth: int) -> None:
        deferred: list[Block] = []
        while len(self.flying) < depth and len(deferred) < 2 * depth:
            if (block := self.again.popleft() if self.again else next(fresh, None)) is None:
                break
            if self._owned.isdisjoint(block.chunks):
                self._submit(block)
            else:
                deferred.append(block)
        self.again.extend(deferred)

    def _submit(self, block: Block) -> None:
        receiver, pace = self.receiver, self.pace
        task = Task(block.parts[0], receiver.schema, copy.copy(pace), canary=receiver.canary)
        task.seconds = LONGEST_BLOCK_SECONDS * self.block_seconds
        if block.then:
            task.cells, task.trials, task.canary = task.cells[:0], block.parts, None
            task.is_of_witnesses, task.clones = block.is_of_witnesses, block.clones
        if block.chunks:
            block.ready = task.ready = receiver.take(block.chunks)
            task.layout = receiver.layout
        if self._is_own or block.is_suspect or self._timeout < math.inf:
            is_known = pace.seconds_per_cell and not block.then
            task.limits = Limits(pace.patience if is_known else block.patience, self._timeout)
        self._owned |= block.chunks
        self.flying[block], block.since = None, time.monotonic()
        self.pool.submit(block, task)

    def _handle(self, block: Block, event: Report | Lost | Straggler) -> None:
        self.last_news = time.monotonic()
        if isinstance(event, Straggler) and (block not in self.flying or block.then):
            return
        if block in self.flying:
            del self.flying[block]
            self._owned -= block.chunks
        self.stragglers.pop(block, None)
        if isinstance(event, Report):
            self._finish(block, event)
            return
        self.receiver.hold(block.ready)
        block.ready = []
        if isinstance(event, Straggler):
            self._continue(block, [_without(block.parts[0], [event.cell]), *block.parts[1:]])
            block.parts, block.straggler = [np.array([event.cell])], event.cell
            self.stragglers[block] = None
        else:
            self._recover(block, event)

    def _continue(self, block: Block, parts: list[Array], is_retry: bool = False) -> None:
        if parts := [part for part in parts if len(part)]:
            self.again.append(
                replace(block, parts=parts, is_retry=is_retry, ready=[], straggler=None)
            )

    def _finish(self, block: Block, report: Report) -> None:
        if block.then:
            block.then(report)
            return
        if block.straggler is not None:
            own = self.grid.members(block.straggler)
            kept = [o.take(np.isin(o.cells, own)) for o in report.unwritten]
            kept = [outcome for outcome in kept if len(outcome.cells)]
            left = own[:0] if kept or report.done or report.failed else block.parts[0]
            report = replace(report, unwritten=kept, left=left, done=0, failed=0)
        for timing in report.timings:
            self.pace.observe(*timing)
        rejected = self.receiver.receive(report, is_urgent=bool(block.chunks))
        self._continue(block, [report.left, self.grid.leaders(rejected), *block.parts[1:]])

    def _recover(self, block: Block, lost: Lost) -> None:
        cells, *rest = block.parts
        block.is_suspect = True
        if (
            not block.is_retry
            and (block.then or not lost.cells)
            and lost.cause in ("crash", "worker")
        ):
            self._continue(block, block.parts, is_retry=True)  # most likely no cell is to blame
            return
        verdict = _VERDICTS.get(lost.cause, "").format(timeout=self._timeout)
        if block.then:
            trials = [[Outcome.failure(part, verdict)] for part in block.parts]
            block.then(Report(self.receiver.schema, cells[:0], trials=trials))
            return
        culprits = cells[blamed] if (blamed := np.isin(cells, lost.cells)).any() else cells
        parts = np.array_split(culprits, min(_SPLIT, len(culprits)))
        if len(culprits) == 1 and verdict:
            cell = int(culprits[0])
            self._strikes[cell] += 1
            if self._strikes[cell] > 1 or lost.cause == "timeout":
                failure = Outcome.failure(self.grid.members(cell), verdict)
                self.receiver.receive(Report(None, cells[:0], [failure]), is_urgent=True)
                parts = []
        self._continue(block, [_without(cells, culprits), *parts, *rest], is_retry=not lost.cells)


def is_timeout(failure: object) -> bool:
    return isinstance(failure, str) and failure.startswith(_VERDICTS["timeout"].partition("{")[0])


def _without(cells: Array, others: Array | list[int]) -> Array:
    return np.asarray(cells[~np.isin(cells, others)])
