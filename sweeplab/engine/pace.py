"""How many cells to compute at once, learnt from how long the last ones took."""

from dataclasses import dataclass
from typing import NamedTuple

BLOCK_SECONDS = 1.0
# A block that has run this long saves what it has, so a kill loses little.
LONGEST_BLOCK_SECONDS = 1.7
PATIENCE_SECONDS = 10.0  # the least time after which a call counts as a straggler
_TOO_QUICK_TO_TIME = 0.04
_GROWTH, _REMEMBERED = 4, 16


class Timing(NamedTuple):
    cells: int
    seconds: float
    is_first: bool = False  # of its process, so it paid for imports and compilation


@dataclass
class Pace:
    """Batches grow until their cost does.

    A batched function may take as long for one cell as for a thousand, so the cost of a single
    cell says little. The size at which that ends is the smallest batch worth a call.
    """

    is_batched: bool
    smallest: int
    largest: int = 2**20
    batch: int = 0
    settled: bool = False
    seconds_per_cell: float = 0.0
    _previous: float | None = None
    _recent: tuple[Timing, ...] = ()
    _warming: float = 0.0

    def __post_init__(self) -> None:
        self.batch = self.smallest

    def observe(self, cells: int, seconds: float, is_first: bool = False) -> None:
        if not cells:
            return
        per_cell = max(seconds / cells, 1e-9)
        if is_first or not self.seconds_per_cell:
            self._warming = max(self._warming, seconds)
            self.seconds_per_cell = self.seconds_per_cell or per_cell
            return
        if cells < self.batch / 2 and seconds < BLOCK_SECONDS:
            return  # the tail of a block
        self.seconds_per_cell = per_cell
        self._recent = (*self._recent[1 - _REMEMBERED :], Timing(cells, seconds))
        if self.settled:
            self.batch = min(self.cells_in(BLOCK_SECONDS), 16 * self.batch)
        elif self._is_worth_growing(seconds):
            self.batch, self._previous = min(self.batch * _GROWTH, self.largest), seconds
        elif self.is_batched or (self._previous or 0) >= _TOO_QUICK_TO_TIME or self.batch > 16:
            self.settled = True
            self.batch = self.cells_in(BLOCK_SECONDS)
        else:  # one slow cell may be an exception
            self._previous = seconds

    def _is_worth_growing(self, seconds: float) -> bool:
        if self.batch >= self.largest:
            self._previous = _TOO_QUICK_TO_TIME
            return False
        if seconds < _TOO_QUICK_TO_TIME:
            return True
        if self.is_batched and self._previous is not None and seconds < 2 * self._previous:
            self.smallest = self.batch
            return True
        # One measurement cannot tell a cost per cell from a cost per call.
        return self.is_batched and self._previous is None

    def cells_in(self, seconds: float, per_cell: float = 0.0) -> int:
        per_cell = per_cell or self.seconds_per_cell
        cells = int(seconds / per_cell) if per_cell else 0
        return min(max(cells, self.smallest), self.largest)

    @property
    def typical(self) -> float:
        """The seconds of the median cell among the recent ones."""
        below = sum(timing.cells for timing in self._recent) / 2
        for timing in sorted(self._recent, key=lambda timing: timing.seconds / timing.cells):
            if (below := below - timing.cells) <= 0:
                return max(timing.seconds / timing.cells, 1e-9)
        return self.seconds_per_cell

    @property
    def patience(self) -> float:
        """How long a call may take before it is an exception."""
        call = self.typical * (self.batch if self.is_batched else 1)
        return max(PATIENCE_SECONDS, 10 * call, 2 * self._warming)
