"""Increments of two Brownian motions for a tile of lanes, each lane following its own seed.

Level 0 has one draw a base step. Each further level halves the steps with a Brownian bridge, so
that the levels of one seed describe the same path. Increments are scaled to unit variance.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweeplab.numerics.compile.jit import inlined, lane_kernel
from sweeplab.numerics.compile.lanes import WIDTH, aligned_zeros, in_every_lane, load, store, where
from sweeplab.numerics.random.noise import box_muller, philox

_CAPACITY = 1024  # draws at a time: few enough to stay in the first-level cache
_DEALT = _CAPACITY // WIDTH  # the first row past the draws
_ROOT_HALF = math.sqrt(0.5)


class Brownian(NamedTuple):
    """Holds one chunk of steps. The entry for a step and a path is at `step * paths + path`."""

    level: int
    paths: int  # lanes with the same seed share one
    chunk: int  # steps; a power of two
    vectors: int  # in the tile
    path_of_lane: NDArray[np.float64]
    path_range: NDArray[np.intp]  # [vector, (lowest, highest)]
    seeds: NDArray[np.uint64]  # of each entry
    steps: NDArray[np.uint64]  # of each entry, within the chunk
    first: NDArray[np.float64]
    second: NDArray[np.float64]
    first_bridge: NDArray[np.float64]
    second_bridge: NDArray[np.float64]


def brownian(seeds: NDArray[np.uint64], level: int) -> Brownian:
    """Prepare the noise of one lane a seed. The lanes fill whole vectors."""
    distinct, path_of_lane = np.unique(seeds, return_inverse=True)
    if 4 * len(distinct) > 3 * len(seeds):  # dealing paths out would cost more than it saves
        distinct, path_of_lane = seeds, np.arange(len(seeds))
    paths = len(distinct)
    chunk = 1 << ((_CAPACITY // paths).bit_length() - 1)
    steps, path = np.divmod(np.arange(_CAPACITY), paths)
    entries = distinct[path], steps.astype(np.uint64)
    buffers = aligned_zeros(4, _CAPACITY + len(seeds))
    by_vector = path_of_lane.reshape(-1, WIDTH)
    lanes = path_of_lane.astype(float), np.stack([by_vector.min(1), by_vector.max(1)], axis=1)
    return Brownian(level, paths, chunk, len(by_vector), *lanes, *entries, *buffers)


@lane_kernel
def draw_chunk(noise: Brownian, start: int) -> None:
    """Fill the buffers from step `start`, which is a multiple of the chunk and may be negative."""
    for level in range(noise.level + 1):
        # Level 0 draws its own steps. The others draw one bridge for each step of the level before.
        finer = noise.level - max(level - 1, 0)
        count = max(noise.chunk >> finer, 1)
        first = noise.first_bridge if level else noise.first
        second = noise.second_bridge if level else noise.second
        rows = (count * noise.paths + WIDTH - 1) // WIDTH
        for row in range(rows):
            index = load(noise.steps, row) + np.uint64(start >> finer)
            one, other = philox(load(noise.seeds, row), index, np.uint64(level))
            draws = box_muller(one, other)
            store(first, row, draws[0])
            store(second, row, draws[1])
        if level:
            # A chunk that is shorter than the step to be split lies in one half of it.
            halves = min(max(noise.chunk >> (finer - 1), 1), 2)
            side = (start >> (finer - 1)) & 1
            _split(noise.first, first, noise.paths, count, halves, side)
            _split(noise.second, second, noise.paths, count, halves, side)


@lane_kernel
def _split(
    increments: NDArray[np.float64],
    bridges: NDArray[np.float64],
    paths: int,
    count: int,
    halves: int,
    side: int,
) -> None:
    """Replace each of `count` steps by its two halves, or by the half on one `side`."""
    if paths % WIDTH == 0 and halves == 2:
        vectors = paths // WIDTH
        for step in range(count - 1, -1, -1):
            for row in range(step * vectors, (step + 1) * vectors):
                wholes, offsets = load(increments, row), load(bridges, row)
                store(increments, row + step * vectors, (wholes + offsets) * _ROOT_HALF)
                store(increments, row + (step + 1) * vectors, (wholes - offsets) * _ROOT_HALF)
        return
    for path in range(paths):
        for step in range(count - 1, -1, -1):
            whole, offset = increments[step * paths + path], bridges[step * paths + path]
            early, late = (whole + offset) * _ROOT_HALF, (whole - offset) * _ROOT_HALF
            increments[halves * step * paths + path] = late if side else early
            if halves == 2:
                increments[(2 * step + 1) * paths + path] = late


@inlined
def deal(noise: Brownian, step: int) -> tuple[int, int]:
    """Lay out a step's increments by lane. Return the first vector's row, and the rows' spacing."""
    if noise.paths == noise.vectors * WIDTH:
        return step * noise.vectors, 1
    spacing = int(noise.paths > 1)
    for vector in range(noise.vectors if spacing else 1):
        path, highest = noise.path_range[vector, 0], noise.path_range[vector, 1]
        entry = np.uint64(step * noise.paths + path)
        first, second = in_every_lane(noise.first[entry]), in_every_lane(noise.second[entry])
        while path < highest:
            path += 1
            entry += np.uint64(1)
            follows = load(noise.path_of_lane, vector) == path
            first = where(follows, noise.first[entry], first)
            second = where(follows, noise.second[entry], second)
        store(noise.first, _DEALT + vector, first)
        store(noise.second, _DEALT + vector, second)
    return _DEALT, spacing
