"""Filling a fine map from a coarse one, by computing only near the boundaries.

When it ends, every cell whose corners lie in different regions has had all four computed.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweeplab.numerics.arrays import Bools, Floats

Codes = NDArray[np.int8]

_FURTHEST_LOOK = 8  # cells


class Map(NamedTuple):
    values: Floats  # interpolated where they are not computed
    computed: Bools
    rounds: int


def subdivide(
    compute: Callable[[Floats, Floats], Floats],
    regions_of: Callable[[Floats], Codes],
    start: int,
    resolution: int,
) -> Map:
    """`compute` takes points of the unit square, and `regions_of` classifies its values.

    The mean of two values of one region must lie in that region too.
    """
    values = np.zeros((start + 1, start + 1))
    codes, computed = regions_of(values), np.zeros(values.shape, bool)
    wanted, rounds = ~computed, 0
    while True:
        cells, follow_ups = len(values) - 1, 0
        while wanted.any():
            rows, columns = np.nonzero(wanted)
            found = compute(rows / cells, columns / cells)
            values[rows, columns], codes[rows, columns] = found, regions_of(found)
            computed |= wanted
            # A new point may show a boundary entering a cell that looked uniform. Follow it, and
            # look further ahead the longer that goes on, since each round has a fixed cost.
            wanted = corners(crossed(codes)) & ~computed
            wanted = _widened(wanted, min(2**follow_ups - 1, _FURTHEST_LOOK)) & ~computed
            rounds, follow_ups = rounds + 1, follow_ups + 1
        if cells == resolution:
            return Map(values, computed, rounds)
        wanted = corners(crossed(codes).repeat(2, axis=0).repeat(2, axis=1))
        values, coarse = halved(halved(values).T).T, computed
        codes, computed = regions_of(values), np.zeros(values.shape, bool)
        computed[::2, ::2] = coarse
        wanted &= ~computed


def crossed(codes: NDArray[Any]) -> Bools:
    """The cells whose corners are not all alike."""
    first = codes[:-1, :-1]
    differ: Bools = (first != codes[1:, :-1]) | (first != codes[:-1, 1:]) | (first != codes[1:, 1:])
    return differ


def corners(cells: Bools) -> Bools:
    padded = np.pad(cells, 1)
    return padded[:-1, :-1] | padded[1:, :-1] | padded[:-1, 1:] | padded[1:, 1:]


def _widened(points: Bools, reach: int) -> Bools:
    for _ in range(reach):
        points = corners(corners(points))[1:-1, 1:-1]
    return points


def halved(values: Floats) -> Floats:
    """Put a mean between each two values along the last axis."""
    finer = np.empty((*values.shape[:-1], 2 * values.shape[-1] - 1), values.dtype)
    finer[..., ::2] = values
    with np.errstate(invalid="ignore"):  # opposite infinities, in a cell that is computed anyway
        finer[..., 1::2] = values[..., :-1] / 2 + values[..., 1:] / 2
    return finer
