"""Sums of products of the mispricing's sensitivities, along a noisy path of the monthly map.

A sensitivity is θ ∂δ/∂θ under fixed noise. Differentiating each step gives all seven in one pass.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweeplab.numerics.chiarella.model import (
    trend_demand,
    trend_demand_slope,
    value_demand,
    value_demand_slope,
)
from sweeplab.numerics.chiarella.scales import Floats
from sweeplab.numerics.jit import inlined, lane_kernel
from sweeplab.numerics.lanes import aligned_zeros

PARAMETERS = "kappa", "beta", "gamma", "alpha", "sigma_n", "sigma_v", "kappa3"

# Four lanes cost no more than one, which spends its time waiting for tanh.
_LANES = 4
# Rows of a flat tile, at constant offsets so that the compiler knows they do not overlap.
_X, _M, _RETURN = 7, 8, 9  # after the parameters
_DX, _DM, _DRETURN = 10, 17, 24  # seven rows each
_NOISE = 31  # two rows
_SUMS = 33  # of δ, of δ², and of the 28 products
_ROWS = _SUMS + 30
_DRAWS_AT_ONCE = 2**17
_DRAWS_HELD = 2**21  # pairs; a longer run draws its price noise twice instead

Seeds = NDArray[np.uint64]


class Sums(NamedTuple):
    """Sums over each block of steps, with shape (cells, blocks, ...)."""

    mispricing: Floats
    squares: Floats
    products: Floats  # of the sensitivities to each two parameters


def chunk_lengths(edges: list[int], longest: int) -> list[list[int]]:
    """For each block, the lengths of pieces that are short enough to hold in memory."""
    blocks = itertools.pairwise(edges)
    return [[min(longest, end - at) for at in range(start, end, longest)] for start, end in blocks]


def shocks(seeds: list[int], blocks: list[list[int]]) -> Iterator[Floats]:
    """Each seed's `default_rng(seed).standard_normal((2, steps))`, piece by piece.

    Anyone can draw the same noise, and so check a Hessian digit by digit with code of their own.
    A piece has shape (seeds, 2, length), and may be overwritten by the next.
    """
    lengths = list(itertools.chain(*blocks))
    if len(seeds) * sum(lengths) <= _DRAWS_HELD:
        whole = np.empty((len(seeds), 2, sum(lengths)))
        for seed, rows in zip(seeds, whole, strict=True):
            np.random.default_rng(seed).standard_normal(out=rows)
        yield from np.split(whole, np.cumsum(lengths[:-1]), axis=2)
        return
    # The spare column keeps every piece a strided view, and so the kernel at one signature.
    room = np.empty((2 * len(seeds), max(lengths) + 1))
    generators = [np.random.default_rng(seed) for seed in seeds for _ in range(2)]
    for generator, length in itertools.product(generators[1::2], lengths):
        generator.standard_normal(
            out=room[0, :length]
        )  # the second row starts where the first ends
    for length in lengths:
        for generator, row in zip(generators, room, strict=True):
            generator.standard_normal(out=row[:length])
        yield room.reshape(len(seeds), 2, -1)[..., :length]


@inlined
def _at(row: int, lane: int) -> np.uintp:
    return np.uintp(row * _LANES + lane)  # a signed index might wrap round, which bars vectors


@inlined
def _carry(
    w: Floats,
    i: int,
    p: int,
    slopes: tuple[float, float, float, int],
    to_return: float,
    to_trend: float,
    to_value: float,
) -> None:
    """Advance parameter `p`'s sensitivities, given what it does directly in this step."""
    by_x, by_m, alpha, lag = slopes
    dx, dm, last = w[_at(_DX + p, i)], w[_at(_DM + p, i)], w[_at(_DRETURN + p, i)]
    dr = to_return + by_x * dx + by_m * dm
    w[_at(_DX + p, i)] = dx - to_value + dr
    w[_at(_DM + p, i)] = dm + to_trend + alpha * ((last if lag else dr) - dm)
    w[_at(_DRETURN + p, i)] = dr


@inlined
def _step(w: Floats, i: int, lag: int) -> None:
    kappa, beta, gamma, alpha = w[_at(0, i)], w[_at(1, i)], w[_at(2, i)], w[_at(3, i)]
    kappa3, x, m = w[_at(6, i)], w[_at(_X, i)], w[_at(_M, i)]
    price_shock = w[_at(4, i)] * w[_at(_NOISE, i)]
    value_shock = w[_at(5, i)] * w[_at(_NOISE + 1, i)]
    # `monthly_step`, with the trend's demand added last: each step waits for the last one's tanh.
    others = value_demand(x, kappa, kappa3) + price_shock
    r = others + trend_demand(m, beta, gamma)
    x1, m1 = x - value_shock + r, m + alpha * ((w[_at(_RETURN, i)] if lag else others) - m)
    m1 += trend_demand(m, 0.0 if lag else alpha * beta, gamma)
    w[_at(_X, i)], w[_at(_M, i)], w[_at(_RETURN, i)] = x1, m1, r
    # The last step's products are ready, so the processor adds them while it waits for tanh.
    for p in range(7):
        for shift in range(4):  # each pair once, in loops that the compiler can unroll
            product = w[_at(_DX + p, i)] * w[_at(_DX + (p + shift) % 7, i)]
            w[_at(_SUMS + 2 + 4 * p + shift, i)] += product
    by_m = trend_demand_slope(m, beta, gamma)
    slopes = value_demand_slope(x, kappa, kappa3), by_m, alpha, lag
    # Adding −0.0 changes nothing, so unlike adding 0.0 it compiles to nothing.
    _carry(w, i, 0, slopes, value_demand(x, kappa, 0.0), -0.0, 0.0)
    _carry(w, i, 1, slopes, trend_demand(m, beta, gamma), -0.0, 0.0)
    _carry(w, i, 2, slopes, by_m * m, -0.0, 0.0)
    _carry(w, i, 3, slopes, -0.0, m1 - m, 0.0)
    _carry(w, i, 4, slopes, price_shock, -0.0, 0.0)
    _carry(w, i, 5, slopes, -0.0, -0.0, value_shock)
    _carry(w, i, 6, slopes, value_demand(x, 0.0, kappa3), -0.0, 0.0)
    w[_at(_SUMS, i)] += x1
    w[_at(_SUMS + 1, i)] += x1 * x1


@lane_kernel
def _advance(tiles: Floats, draws: Floats, source: NDArray[np.intp], lag: int) -> None:
    """Each lane takes its noise from `draws[source[tile, lane]]`."""
    for tile in range(len(tiles)):
        w = tiles[tile]
        for t in range(draws.shape[2]):
            # With a second array in the loop over lanes, LLVM may fall back on scalar code.
            for i in range(_LANES):
                w[_at(_NOISE, i)] = draws[np.uintp(source[tile, i]), 0, t]
                w[_at(_NOISE + 1, i)] = draws[np.uintp(source[tile, i]), 1, t]
            for i in range(source.shape[1]):  # given a constant, it unrolls instead of vectorising
                _step(w, i, lag)


def tangent_sums(theta: Floats, seeds: Seeds, lag: int, edges: list[int]) -> Sums:
    """Sum over the steps between successive `edges`. `theta` has shape (7, cells)."""
    cells = len(seeds)
    lanes = np.resize(np.arange(cells), (-(-cells // _LANES), _LANES))  # spare ones repeat a cell
    tiles = aligned_zeros(len(lanes), _ROWS, _LANES)
    tiles[:, :7] = theta[:, lanes].swapaxes(0, 1)
    distinct, source = np.unique(seeds, return_inverse=True)
    blocks = chunk_lengths(edges, _DRAWS_AT_ONCE // len(distinct))
    stream = shocks(distinct.tolist(), blocks)
    first, shift = np.divmod(np.arange(28), 4)
    second = (first + shift) % 7
    totals = np.empty((cells, len(blocks), 30))
    for block, lengths in enumerate(blocks):
        # The kernel's products lag by a step: it adds one too early, and leaves out the last.
        tiles[:, _SUMS:] = 0
        tiles[:, _SUMS + 2 :] -= tiles[:, _DX + first] * tiles[:, _DX + second]
        for _ in lengths:
            _advance(tiles.reshape(len(tiles), -1), next(stream), source[lanes], lag)
        tiles[:, _SUMS + 2 :] += tiles[:, _DX + first] * tiles[:, _DX + second]
        totals[:, block] = tiles[:, _SUMS:].swapaxes(1, 2).reshape(-1, 30)[:cells]
    place = np.empty((7, 7), dtype=int)
    place[first, second] = place[second, first] = 2 + np.arange(28)
    return Sums(totals[..., 0], totals[..., 1], totals[..., place])
