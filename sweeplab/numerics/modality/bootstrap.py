"""What the bootstrap tests share."""

from typing import NamedTuple

_BLOCK = 2**17  # numbers drawn at a time, so that a block stays in the processor's cache


class Modality(NamedTuple):
    """The outcome of a test of "at most so many modes"."""

    critical_bandwidth: float
    p_value: float


def blocks(resamples: int, size: int) -> list[int]:
    """How many resamples of `size` numbers to draw at a time."""
    rows = max(1, _BLOCK // size)
    return [min(rows, resamples - done) for done in range(0, resamples, rows)]
