"""Sums of products of the mispricing's sensitivities, along a noisy path of the monthly map.

A sensitivity is θ ∂δ/∂θ under fixed noise. Differentiating each step gives all seven in one pass.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweeplab.numerics.chiarella.model import (
    Model,
    monthly_step,
    trend_demand,
    trend_demand_slope,
    value_demand,
    value_demand_slope,
)
from sweeplab.numerics.chiarella.scales import Floats
from sweeplab.numerics.jit import inlined
from sweeplab.numerics.lanes import aligned_zeros, lane_kernel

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


def shocks(seed: int, blocks: list[list[int]], most_held: int = _DRAWS_HELD) -> Iterator[Floats]:
    """NumPy's `default_rng(seed).standard_normal((2, steps))`, piece by piece.

    Anyone can draw the same noise, and so check a Hessian digit by digit with code of their own.
    """
    lengths = list(itertools.chain(*blocks))
    price = np.random.default_rng(seed)
    if sum(lengths) <= most_held:
        whole = price.standard_normal((2, sum(lengths)))
        for start, end in itertools.pairwise([0, *itertools.accumulate(lengths)]):
            yield whole[:, start:end]
        return
    value = np.random.default_rng(seed)
    for length in lengths:  # the second row starts where the first ends
        value.standard_normal(length)
    for length in lengths:
        yield np.stack([price.standard_normal(length), value.standard_normal(length)])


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
    model = Model(kappa, kappa3, beta, gamma, alpha)
    x1, m1, r = monthly_step(model, lag, x, m, w[_at(_RETURN, i)], price_shock, value_shock)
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
    streams = [shocks(seed, blocks, _DRAWS_HELD // len(distinct)) for seed in distinct.tolist()]
    first, shift = np.divmod(np.arange(28), 4)
    second = (first + shift) % 7
    totals = np.empty((cells, len(blocks), 30))
    for block, lengths in enumerate(blocks):
        # The kernel's products lag by a step: it adds one too early, and leaves out the last.
        tiles[:, _SUMS:] = 0
        tiles[:, _SUMS + 2 :] -= tiles[:, _DX + first] * tiles[:, _DX + second]
        for _ in lengths:
            draws = np.stack([next(stream) for stream in streams])
            _advance(tiles.reshape(len(tiles), -1), draws, source[lanes], lag)
        tiles[:, _SUMS + 2 :] += tiles[:, _DX + first] * tiles[:, _DX + second]
        totals[:, block] = tiles[:, _SUMS:].swapaxes(1, 2).reshape(-1, 30)[:cells]
    place = np.empty((7, 7), dtype=int)
    place[first, second] = place[second, first] = 2 + np.arange(28)
    return Sums(totals[..., 0], totals[..., 1], totals[..., place])
