"""Increments of several Brownian motions for a tile of lanes, each lane following its own seed.

Level 0 has one draw a base step. Each further level halves the steps with a Brownian bridge, so
that the levels of one seed describe the same path. Increments are scaled to unit variance.
"""

import math
from typing import NamedTuple

import numpy as np

from sweeplab.numerics.arrays import Floats, Indices, Seeds
from sweeplab.numerics.compile.jit import inlined, lane_kernel
from sweeplab.numerics.compile.lanes import (
    WIDTH,
    aligned_zeros,
    in_every_lane,
    load,
    loader,
    store,
    where,
)
from sweeplab.numerics.random.noise import box_muller, philox
from sweeplab.numerics.random.quads import normal_quad

_CAPACITY = 1024  # draws at a time: few enough to stay in the first-level cache
_WIDE = 2 * WIDTH  # a quad is a long chain of operations, so more lanes go through it together
_load_wide = loader(_WIDE)
_ROOT_HALF = math.sqrt(0.5)


class Brownian(NamedTuple):
    """Holds one chunk of steps. The entry for a step and a path is at `step * paths + path`."""

    level: int
    paths: int  # lanes with the same seed share one
    chunk_bits: int  # the chunk has 2**chunk_bits steps
    lanes: int
    in_pairs: bool  # two motions from `noise.normal_pairs`, in place of the quicker quads
    path_of_lane: Floats
    path_range: Indices  # [vector, (lowest, highest)]
    seeds: Seeds  # of each entry
    steps: Seeds  # of each entry, within the chunk
    leads: Seeds  # of each entry: the steps of level 0 by which its path is ahead
    draws: Floats  # [motion, entry], and then room to lay out one step by lane
    coarse: Floats  # the same, for steps that are each a whole chunk long
    coarse_start: Indices  # the first of those, in an array so that a kernel can change it
    bridges: Floats
    scratch: Floats


def brownian(
    seeds: Seeds, level: int, motions: int, *, in_pairs: bool = False, leads: Indices | None = None
) -> Brownian:
    """Prepare the noise of one lane a seed. The lanes fill whole vectors.

    With `in_pairs`, a lane may follow a later part of its path, so many steps of level 0 ahead.
    """
    leads = np.zeros(len(seeds), np.intp) if leads is None else leads
    keys = leads * len(seeds) + np.searchsorted(np.sort(seeds), seeds)
    _, lane_of_path, path_of_lane = np.unique(keys, return_index=True, return_inverse=True)
    if 4 * len(lane_of_path) > 3 * len(seeds):  # dealing paths out would cost more than it saves
        lane_of_path = path_of_lane = np.arange(len(seeds))
    paths = len(lane_of_path)
    steps, path = np.divmod(np.arange(_CAPACITY), paths)
    by_vector = path_of_lane.reshape(-1, WIDTH)
    draws, coarse, bridges = aligned_zeros(3, motions, _CAPACITY + len(seeds))
    return Brownian(
        level=level,
        paths=paths,
        chunk_bits=(_CAPACITY // paths).bit_length() - 1,
        lanes=len(seeds),
        in_pairs=in_pairs,
        path_of_lane=path_of_lane.astype(float),
        path_range=np.stack([by_vector.min(1), by_vector.max(1)], axis=1),
        seeds=seeds[lane_of_path][path],
        steps=steps.astype(np.uint64),
        leads=leads[lane_of_path][path].astype(np.uint64),
        draws=draws,
        coarse=coarse,
        coarse_start=np.ones(1, np.intp),  # which no chunk starts at
        bridges=bridges,
        scratch=aligned_zeros(4, _CAPACITY // 4 + _WIDE),
    )


@lane_kernel
def draw_chunk(noise: Brownian, start: int) -> None:
    """Fill `draws` from step `start`, which is a multiple of the chunk and may be negative."""
    bits, paths = noise.chunk_bits, noise.paths
    if noise.level <= bits:
        _descend(noise, start, 0, noise.level, noise.draws)
        return
    # The levels above the chunk's own are shared by many chunks, and are kept.
    within = (start >> bits) & ((1 << bits) - 1)
    if noise.coarse_start[0] != (start >> bits) - within:
        noise.coarse_start[0] = (start >> bits) - within
        _descend(noise, noise.coarse_start[0], 0, noise.level - bits, noise.coarse)
    for motion in range(len(noise.draws)):
        for path in range(paths):
            noise.draws[motion, path] = noise.coarse[motion, within * paths + path]
    _descend(noise, start, noise.level - bits + 1, noise.level, noise.draws)


@lane_kernel
def _descend(noise: Brownian, start: int, first: int, last: int, out: Floats) -> None:
    """Go through these levels, to a chunk from step `start` of the last."""
    for level in range(first, last + 1):
        # Level 0 draws its own steps. The others draw one bridge for each step of the level before.
        finer = last - max(level - 1, 0)
        count, target = max((1 << noise.chunk_bits) >> finer, 1), noise.bridges if level else out
        if noise.in_pairs:
            _draw_pairs(noise, start >> finer, count, level, target)
        for motion in range(len(out)):
            if not noise.in_pairs:
                _draw_quads(
                    noise, start >> finer, count, ((motion + 1) << 32) + level, target[motion]
                )
            if level:
                _split(noise, start, finer, out[motion], target[motion])


@inlined
def _draw_pairs(noise: Brownian, start: int, count: int, level: int, out: Floats) -> None:
    for row in range((count * noise.paths + WIDTH - 1) // WIDTH):
        lead = load(noise.leads, row) << np.uint64(max(level - 1, 0))
        index = load(noise.steps, row) + lead + np.uint64(start)
        one, other = philox(load(noise.seeds, row), index, np.uint64(level))
        draws = box_muller(one, other)
        store(out[0], row, draws[0])
        store(out[1], row, draws[1])


@inlined
def _draw_quads(noise: Brownian, start: int, count: int, stream: int, out: Floats) -> None:
    """A quad serves four steps in a row."""
    paths, vectors = noise.paths, noise.paths // _WIDE
    is_aligned = paths % _WIDE == 0 and count >= 4
    first = column = 0  # the row of a quad's first step, and the vector within that step
    for row in range((max(count // 4, 1) * paths + _WIDE - 1) // _WIDE):
        index = _load_wide(noise.steps, row) + np.uint64(start >> 2)
        quad = normal_quad(_load_wide(noise.seeds, row), index, np.uint64(stream))
        for step in range(4):
            if is_aligned:
                store(out, first + step * vectors + column, quad[step])
            else:
                store(noise.scratch[step], row, quad[step])
        column += 1
        if column == vectors:
            first, column = first + 4 * vectors, 0
    for step in range(0 if is_aligned else count):
        drawn = noise.scratch[(start + step) & 3]
        for path in range(paths):
            out[np.uintp(step * paths + path)] = drawn[np.uintp((step >> 2) * paths + path)]


@inlined
def _split(noise: Brownian, start: int, finer: int, increments: Floats, bridges: Floats) -> None:
    """Replace each step, 2**finer times as long as the chunk's, by its two halves."""
    paths, count = noise.paths, max((1 << noise.chunk_bits) >> finer, 1)
    if finer > noise.chunk_bits:  # the chunk lies in one half of the step
        side = -1.0 if (start >> (finer - 1)) & 1 else 1.0
        for path in range(paths):
            increments[path] = (increments[path] + side * bridges[path]) * _ROOT_HALF
    elif paths % WIDTH == 0:
        vectors = paths // WIDTH
        for step in range(count - 1, -1, -1):
            for row in range(step * vectors, (step + 1) * vectors):
                wholes, offsets = load(increments, row), load(bridges, row)
                store(increments, row + step * vectors, (wholes + offsets) * _ROOT_HALF)
                store(increments, row + (step + 1) * vectors, (wholes - offsets) * _ROOT_HALF)
    else:
        for path in range(paths):
            for step in range(count - 1, -1, -1):
                entry, early = np.uintp(step * paths + path), np.uintp(2 * step * paths + path)
                whole, offset = increments[entry], bridges[entry]
                increments[early] = (whole + offset) * _ROOT_HALF
                increments[early + np.uintp(paths)] = (whole - offset) * _ROOT_HALF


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
