"""Increments of several Brownian motions for a tile of lanes, each lane following its own seed.

Level 0 has one draw a base step. Each further level halves the steps with a Brownian bridge, so
that the levels of one seed describe the same path. Increments are scaled to unit variance.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweeplab.numerics.arrays import Floats, Seeds
from sweeplab.numerics.compile.elementary import from_bits, to_bits
from sweeplab.numerics.compile.jit import inlined, lane_kernel
from sweeplab.numerics.compile.lanes import WIDTH, aligned_zeros, in_every_lane, load, store, where
from sweeplab.numerics.random.noise import angle_and_radius, philox, squared_radius

_CAPACITY = 1024  # draws at a time: few enough to stay in the first-level cache
_ROOT_HALF = math.sqrt(0.5)


class Brownian(NamedTuple):
    """Holds one chunk of steps. The entry for a step and a path is at `step * paths + path`."""

    level: int
    paths: int  # lanes with the same seed share one
    chunk: int  # steps; a power of two
    lanes: int
    path_of_lane: Floats
    path_range: NDArray[np.intp]  # [vector, (lowest, highest)]
    seeds: Seeds  # of each entry
    steps: Seeds  # of each entry, within the chunk
    draws: Floats  # [motion, entry], and then room to lay out one step by lane
    bridges: Floats


def brownian(seeds: Seeds, level: int, motions: int) -> Brownian:
    """Prepare the noise of one lane a seed. The lanes fill whole vectors."""
    distinct, path_of_lane = np.unique(seeds, return_inverse=True)
    if 4 * len(distinct) > 3 * len(seeds):  # dealing paths out would cost more than it saves
        distinct, path_of_lane = seeds, np.arange(len(seeds))
    paths = len(distinct)
    chunk = 1 << ((_CAPACITY // paths).bit_length() - 1)
    steps, path = np.divmod(np.arange(_CAPACITY), paths)
    entries = distinct[path], steps.astype(np.uint64)
    buffers = aligned_zeros(motions + 2, _CAPACITY + len(seeds))
    by_vector = path_of_lane.reshape(-1, WIDTH)
    lanes = path_of_lane.astype(float), np.stack([by_vector.min(1), by_vector.max(1)], axis=1)
    room = buffers[:motions], buffers[motions:]
    return Brownian(level, paths, chunk, len(seeds), *lanes, *entries, *room)


@lane_kernel
def draw_chunk(noise: Brownian, start: int) -> None:
    """Fill the buffers from step `start`, which is a multiple of the chunk and may be negative."""
    motions = len(noise.draws)
    for motion in range(0, motions, 2):
        # Draws come in pairs. A last motion without a partner gives a pair to two of its steps.
        is_lone = motion + 1 == motions
        for level in range(noise.level + 1):
            # Level 0 draws its own steps. The others draw a bridge for each step of the one before.
            finer = noise.level - max(level - 1, 0)
            first = noise.bridges[0] if level else noise.draws[motion]
            second = noise.bridges[1] if level or is_lone else noise.draws[motion + 1]
            _draw_pairs(noise, start, finer + is_lone, (motion << 32) + level, first, second)
            if is_lone:
                _split(noise, start, finer + 1, first, second)
            if level:
                _split(noise, start, finer, noise.draws[motion], first)
            if level and not is_lone:
                _split(noise, start, finer, noise.draws[motion + 1], second)


@inlined
def _draw_pairs(
    noise: Brownian, start: int, finer: int, stream: int, first: Floats, second: Floats
) -> None:
    """Draw for steps that are 2**finer times as long as the chunk's."""
    rows = (max(noise.chunk >> finer, 1) * noise.paths + WIDTH - 1) // WIDTH
    # In one loop the chain of operations would be too long for a processor to overlap two rows.
    for row in range(rows):
        index = load(noise.steps, row) + np.uint64(start >> finer)
        one, other = philox(load(noise.seeds, row), index, np.uint64(stream))
        store(first, row, from_bits(one))
        store(second, row, from_bits(other))
    for row in range(rows):
        store(first, row, squared_radius(to_bits(load(first, row))))
    for row in range(rows):
        draws = angle_and_radius(to_bits(load(second, row)), load(first, row))
        store(first, row, draws[0])
        store(second, row, draws[1])


@lane_kernel
def _split(noise: Brownian, start: int, finer: int, increments: Floats, bridges: Floats) -> None:
    """Replace each step, 2**finer times as long as the chunk's, by its two halves."""
    paths, count = noise.paths, max(noise.chunk >> finer, 1)
    # A chunk that is shorter than the step to be split lies in one half of it.
    halves, side = min(max(noise.chunk >> (finer - 1), 1), 2), (start >> (finer - 1)) & 1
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
            increments[halves * step * paths + path] = late if side and halves == 1 else early
            if halves == 2:
                increments[(2 * step + 1) * paths + path] = late


@inlined
def deal(noise: Brownian, step: int, motions: int, width: int) -> tuple[int, int]:
    """Lay out a step's increments by lane, for a program of that `width`.

    Return the first lane's column in `draws`, and the columns from one `width` to the next.
    """
    if noise.paths == noise.lanes:
        return step * noise.lanes, width
    if noise.paths == 1:
        for motion in range(motions):
            shared = in_every_lane(noise.draws[motion, np.uint64(step)])
            for vector in range(width // WIDTH):
                store(noise.draws[motion], _CAPACITY // WIDTH + vector, shared)
        return _CAPACITY, 0
    for motion in range(motions):
        draws = noise.draws[motion]
        for vector in range(noise.lanes // WIDTH):
            path, highest = noise.path_range[vector, 0], noise.path_range[vector, 1]
            entry = np.uint64(step * noise.paths + path)
            dealt = in_every_lane(draws[entry])
            while path < highest:
                path += 1
                entry += np.uint64(1)
                dealt = where(load(noise.path_of_lane, vector) == path, draws[entry], dealt)
            store(draws, _CAPACITY // WIDTH + vector, dealt)
    return _CAPACITY, width
