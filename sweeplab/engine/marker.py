"""Which cells a process is computing, in memory that another thread or process can watch."""

import time
from typing import Any

SERIAL, COUNT, YIELD, CELLS = range(4)
BYTES = 8 * (CELLS + 2**21)  # more than the largest batch; untouched pages cost nothing


class Marker:
    def __init__(self, memory: Any) -> None:
        self.slots = memoryview(memory).cast("q")
        self._call, self._since = (0, 0, 0), time.monotonic()

    def begin(self, cells: Any) -> None:
        """A loop over single cells calls this once, and then only sets `slots[CELLS]`."""
        self.slots[COUNT] = 0
        self.slots[CELLS : CELLS + len(cells)] = memoryview(cells.astype("q"))
        self.slots[SERIAL] += 1
        self.slots[COUNT] = len(cells)

    def end(self) -> None:
        self.slots[COUNT] = 0

    def cells(self) -> list[int]:
        return self.slots[CELLS : CELLS + self.slots[COUNT]].tolist()

    def seconds(self) -> float:
        """How long the watcher has been seeing the present call."""
        call = self.slots[SERIAL], self.slots[COUNT], self.slots[CELLS]
        if call != self._call or not call[COUNT]:
            self._call, self._since = call, time.monotonic()
            return 0.0
        return time.monotonic() - self._since
