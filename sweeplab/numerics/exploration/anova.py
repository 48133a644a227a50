"""The variance decomposition of a full grid, read one block at a time.

A block is [*parameters, channel, replicate]. Each part of the variance is kept as the products of
every two replicates, [channel, replicate, replicate], since those of two different replicates have
no bias from the noise.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sweeplab.numerics.arrays import Floats

Block = tuple[slice, ...]
Axes = tuple[int, ...]


class Parts(NamedTuple):
    whole: Floats  # the variance over the grid
    mean: Floats  # its squared mean
    closed: dict[Axes, Floats]  # the variance of the mean that is given these axes
    total: dict[int, Floats]  # the mean variance along an axis


def noise_size(one: Floats, other: Floats) -> Floats:
    """The noise's standard deviation from two runs, without bias if the noise is normal."""
    return np.abs(one - other) * (math.sqrt(math.pi) / 2)


def blocks(shape: Sequence[int], extent: Sequence[int], fastest: int = 0) -> Iterator[Block]:
    """Tile a grid. Blocks that differ only along the axis `fastest` follow each other."""
    tiles = [
        [slice(start, min(start + step, size)) for start in range(0, size, step)]
        for size, step in zip(shape, extent, strict=True)
    ]
    for others in itertools.product(*tiles[:fastest], *tiles[fastest + 1 :]):
        for tile in tiles[fastest]:
            yield (*others[:fastest], tile, *others[fastest:])


def decompose(
    read: Callable[[Block], Floats],
    shape: Sequence[int],
    extent: Sequence[int],
    subsets: Sequence[Axes],
    totals: bool = True,
) -> Parts:
    """One pass for each axis that the blocks split, so that memory holds only a few blocks."""
    axes, cells = range(len(shape)), math.prod(shape)
    split = [axis for axis in axes if extent[axis] < shape[axis] and totals]
    squares, sums = np.zeros(()), dict[Axes, Floats]()
    given = dict.fromkeys(axes if totals else (), squares)
    for turn, fastest in enumerate(split or [0]):
        running = np.zeros(())
        for block in blocks(shape, extent, fastest):
            values = read(block)
            for axis in given:
                if axis == fastest and split:
                    running = running + values.sum(axis)
                    if block[axis].stop == shape[axis]:
                        given[axis] = given[axis] + _products(running) / shape[axis]
                        running = np.zeros(())
                elif turn == 0 and axis not in split:
                    given[axis] = given[axis] + _products(values.sum(axis)) / shape[axis]
            if turn == 0:
                squares = squares + _products(values)
                for kept in ((), *subsets):
                    if kept not in sums:
                        sums[kept] = np.zeros([*(shape[a] for a in kept), *values.shape[-2:]])
                    sums[kept][tuple(block[a] for a in kept)] += _summed(values, kept)
    mean = _products(sums[()] / cells)
    sizes = {kept: math.prod(shape[axis] for axis in kept) for kept in subsets}
    return Parts(
        squares / cells - mean,
        mean,
        {kept: _products(sums[kept]) * size / cells**2 - mean for kept, size in sizes.items()},
        {axis: (squares - part) / cells for axis, part in given.items()},
    )


def _summed(values: Floats, kept: Axes) -> Floats:
    """Leading axes go first, since NumPy is slow to sum along a short last one."""
    for gone, axis in enumerate(a for a in range(values.ndim - 2) if a not in kept):
        values = values.sum(axis - gone)
    return values


def _products(values: Floats) -> Floats:
    rows = values.reshape(-1, *values.shape[-2:]).swapaxes(0, 1)
    return np.asarray(rows.mT @ rows)


def across_replicates(products: Floats) -> Floats:
    """The mean product of two different replicates: of all, and then without each in turn."""
    count = products.shape[-1]
    if count == 1:
        return products[None, :, 0, 0]
    rows = (products.sum(axis=-1) - products.diagonal(0, 1, 2)).T
    whole = rows.sum(axis=0, keepdims=True) / (count * (count - 1))
    if count == 2:
        return np.asarray(whole)
    return np.concatenate([whole, (rows.sum(axis=0) - 2 * rows) / ((count - 1) * (count - 2))])
