"""How many cells to compute at once, learnt from how long the last ones took."""

from dataclasses import dataclass

BLOCK_SECONDS = 1.0
# A block that has run this long saves what it has, so a kill loses little.
LONGEST_BLOCK_SECONDS = 1.7
_TOO_QUICK_TO_TIME = 0.04
_GROWTH = 4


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

    def __post_init__(self) -> None:
        self.batch = self.smallest

    def observe(self, cells: int, seconds: float) -> None:
        if not cells or (
            self.seconds_per_cell and cells < self.batch / 2 and seconds < BLOCK_SECONDS
        ):
            return  # the tail of a block
        is_first, self.seconds_per_cell = not self.seconds_per_cell, max(seconds / cells, 1e-9)
        if self.settled:
            self.batch = min(self.cells_in(BLOCK_SECONDS), 16 * self.batch)
        elif is_first:  # it paid for imports and compilation, unless it dwarfs them
            self.settled = seconds > 60 and not self.is_batched
        elif self._is_worth_growing(seconds):
            self.batch, self._previous = min(self.batch * _GROWTH, self.largest), seconds
        else:
            self.settled = True
            self.batch = self.cells_in(BLOCK_SECONDS)

    def expect_imports(self) -> None:
        """The next cells run in fresh processes, so their time says as little as the first's."""
        if not self.settled:
            self.seconds_per_cell = 0.0

    def _is_worth_growing(self, seconds: float) -> bool:
        if self.batch >= self.largest:
            return False
        if seconds < _TOO_QUICK_TO_TIME:
            return True
        if self.is_batched and self._previous is not None and seconds < 2 * self._previous:
            self.smallest = self.batch
            return True
        # One measurement cannot tell a cost per cell from a cost per call.
        return self.is_batched and self._previous is None

    def cells_in(self, seconds: float) -> int:
        cells = int(seconds / self.seconds_per_cell) if self.seconds_per_cell else 0
        return min(max(cells, self.smallest), self.largest)
