"""Sums of products of the mispricing's sensitivities, along a noisy path of the monthly map.

A sensitivity is θ ∂δ/∂θ under fixed noise. Differentiating each step gives all seven in one pass.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweeplab.numerics.arrays import Floats, Seeds
from sweeplab.numerics.chiarella.model import (
    trend_demand_and_slope,
    value_demand,
    value_demand_slope,
)
from sweeplab.numerics.compile.jit import inlined, lane_kernel
from sweeplab.numerics.compile.lanes import aligned_zeros, as_lanes, in_lane, loader, store
from sweeplab.numerics.random.numpy_normals import fill_normal, first_state

THETA = "kappa", "beta", "gamma", "alpha", "sigma_n", "sigma_v", "kappa3"

# The path has a cell in each lane. Each cell's sensitivities have a parameter in each lane, so that
# even a lone cell fills its vectors.
_LANES = 8
_load = loader(_LANES)
# Rows of a tile of cells, after the parameters.
_X, _M, _RETURN, _SUM, _SQUARES = range(7, 12)
_BY_X, _BY_M, _DIRECT = range(12, 15)  # the return's slopes, and then each parameter's own effect
_NOISE = _DIRECT + 7  # two rows for each step of a stretch
_STRETCH = 64
_TILE_ROWS = _NOISE + 2 * _STRETCH
# Rows of a cell's sensitivities.
_DX, _DM, _DRETURN, _PRODUCTS = range(4)
_CELL_ROWS = _PRODUCTS + 4  # of each sensitivity with itself and the next three: each pair once
_DRAWS_AT_ONCE = 2**16
_DRAWS_HELD = 2**21  # a longer run draws its price noise twice instead


class Sums(NamedTuple):
    """Sums over each block of steps, with shape (cells, blocks, ...)."""

    mispricing: Floats
    squares: Floats
    products: Floats  # of the sensitivities to each two parameters

    @classmethod
    def zeros(cls, cells: int, blocks: int) -> "Sums":
        shape = cells, blocks
        return cls(np.zeros(shape), np.zeros(shape), np.zeros((*shape, 7, 7)))


def chunk_lengths(edges: list[int], longest: int) -> list[list[int]]:
    """For each block, the lengths of pieces that are short enough to hold in memory."""
    blocks = itertools.pairwise(edges)
    return [[min(longest, end - at) for at in range(start, end, longest)] for start, end in blocks]


def shocks(seeds: list[int], blocks: list[list[int]]) -> Iterator[Floats]:
    """Each seed's `default_rng(seed).standard_normal((2, steps))`, piece by piece.

    Anyone can draw the same noise, and so check a Hessian digit by digit with code of their own.
    A piece has shape (2, seeds, length or more), and is overwritten by the next.
    """
    lengths = list(itertools.chain(*blocks))
    room = np.empty((2, len(seeds), max(lengths)))
    ahead = np.array([first_state(seed) for seed in seeds])
    behind = ahead.copy()
    # The second row starts where the first ends, which only drawing it can tell.
    fits = len(seeds) * sum(lengths) <= _DRAWS_HELD
    held = np.empty((len(seeds), sum(lengths))) if fits else room[0]
    for length in [sum(lengths)] if fits else lengths:
        fill_normal(ahead, held, length)
    for length, end in zip(lengths, itertools.accumulate(lengths), strict=True):
        if fits:
            room[0, :, :length] = held[:, end - length : end]
        else:
            fill_normal(behind, room[0], length)
        fill_normal(ahead, room[1], length)
        yield room


@inlined
def _at(row: int, lane: int) -> np.uintp:
    """A place in a flat tile. Unlike a signed index, it needs no test for wrapping round."""
    return np.uintp(row * _LANES + lane)


@inlined
def _turned(dx: float) -> float:
    """Each parameter's sensitivity, in the lane of the one before."""
    later = in_lane(dx, 1), in_lane(dx, 2), in_lane(dx, 3), in_lane(dx, 4), in_lane(dx, 5)
    turned: float = as_lanes((*later, in_lane(dx, 6), in_lane(dx, 0), in_lane(dx, 7)))
    return turned


@inlined
def _carry(tile: Floats, i: int, cell: Floats, lag: int) -> None:
    """Advance the sensitivities of the cell in lane `i` by the step that it has just taken."""
    kappa, beta, gamma = tile[_at(_DIRECT, i)], tile[_at(_DIRECT + 1, i)], tile[_at(_DIRECT + 2, i)]
    sigma_n, kappa3 = tile[_at(_DIRECT + 4, i)], tile[_at(_DIRECT + 6, i)]
    to_return = as_lanes((kappa, beta, gamma, 0.0, sigma_n, 0.0, kappa3, 0.0))
    to_trend = tile[_at(_DIRECT + 3, i)] * as_lanes((0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0))
    to_value = tile[_at(_DIRECT + 5, i)] * as_lanes((0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0))
    dx, dm = _load(cell, _DX), _load(cell, _DM)
    seen = dr = to_return + tile[_at(_BY_X, i)] * dx + tile[_at(_BY_M, i)] * dm
    other = dx = dx - to_value + dr
    if lag:
        seen = _load(cell, _DRETURN)
        store(cell, _DRETURN, dr)
    store(cell, _DX, dx)
    store(cell, _DM, dm + to_trend + tile[_at(3, i)] * (seen - dm))
    for row in range(_PRODUCTS, _CELL_ROWS):
        store(cell, row, _load(cell, row) + dx * other)
        other = _turned(other)


@inlined
def _walk(tile: Floats, cells: Floats, steps: int, lag: int) -> None:
    kappa, beta, gamma, alpha = _load(tile, 0), _load(tile, 1), _load(tile, 2), _load(tile, 3)
    kappa3, x, m, r = _load(tile, 6), _load(tile, _X), _load(tile, _M), _load(tile, _RETURN)
    following, by_m = trend_demand_and_slope(m, beta, gamma)
    for row in range(_NOISE, _NOISE + 2 * steps, 2):
        price_shock = _load(tile, 4) * _load(tile, row)
        value_shock = _load(tile, 5) * _load(tile, row + 1)
        # `monthly_step`, with the trend's demand added last, since all else waits for its tanh.
        others = value_demand(x, kappa, kappa3) + price_shock
        m1 = m + alpha * (r - m) if lag else m + alpha * (others - m) + alpha * following
        r = others + following
        store(tile, _BY_X, value_demand_slope(x, kappa, kappa3))
        store(tile, _BY_M, by_m)
        store(tile, _DIRECT, value_demand(x, kappa, 0.0))
        store(tile, _DIRECT + 1, following)
        store(tile, _DIRECT + 2, by_m * m)
        store(tile, _DIRECT + 3, m1 - m)
        store(tile, _DIRECT + 4, price_shock)
        store(tile, _DIRECT + 5, value_shock)
        store(tile, _DIRECT + 6, value_demand(x, 0.0, kappa3))
        x, m = x - value_shock + r, m1
        # The next tanh begins first, so that the processor does the rest while it waits.
        following, by_m = trend_demand_and_slope(m, beta, gamma)
        store(tile, _SUM, _load(tile, _SUM) + x)
        store(tile, _SQUARES, _load(tile, _SQUARES) + x * x)
        for lane in range(len(cells)):
            _carry(tile, lane, cells[lane], lag)
    store(tile, _X, x)
    store(tile, _M, m)
    store(tile, _RETURN, r)


@lane_kernel
def _advance(
    tiles: Floats, cells: Floats, draws: Floats, source: NDArray[np.intp], steps: int, lag: int
) -> None:
    """Each cell takes its noise from `draws[:, source[cell]]`."""
    for first in range(0, len(cells), _LANES):
        tile, members = tiles[first // _LANES], cells[first : first + _LANES]
        for start in range(0, steps, _STRETCH):
            count = min(_STRETCH, steps - start)
            for lane in range(len(members)):
                price = draws[0, source[first + lane], start:]
                value = draws[1, source[first + lane], start:]
                for t in range(count):
                    tile[_at(_NOISE + 2 * t, lane)] = price[t]
                    tile[_at(_NOISE + 2 * t + 1, lane)] = value[t]
            _walk(tile, members, count, lag)


def tangent_sums(theta: Floats, seeds: Seeds, lag: int, edges: list[int]) -> Sums:
    """Sum over the steps between successive `edges`. `theta` has shape (7, cells)."""
    tile, lane = np.divmod(np.arange(len(seeds)), _LANES)
    tiles = aligned_zeros(tile[-1] + 1, _TILE_ROWS, _LANES)
    tiles[tile, :7, lane] = theta.T
    cells = aligned_zeros(len(seeds), _CELL_ROWS, _LANES)
    flat = tiles.reshape(len(tiles), -1), cells.reshape(len(cells), -1)
    first, turn = np.divmod(np.arange(28), 4)
    second = (first + turn) % 7
    distinct, source = np.unique(seeds, return_inverse=True)
    blocks = chunk_lengths(edges, _DRAWS_AT_ONCE // len(distinct))
    stream = shocks(distinct.tolist(), blocks)
    sums = Sums.zeros(len(seeds), len(blocks))
    for block, lengths in enumerate(blocks):
        tiles[:, _SUM] = tiles[:, _SQUARES] = cells[:, _PRODUCTS:] = 0
        for length in lengths:
            _advance(*flat, next(stream), source, length, lag)
        sums.mispricing[:, block] = tiles[tile, _SUM, lane]
        sums.squares[:, block] = tiles[tile, _SQUARES, lane]
        products = cells[:, _PRODUCTS + turn, first]
        sums.products[:, block, first, second] = sums.products[:, block, second, first] = products
    return sums
