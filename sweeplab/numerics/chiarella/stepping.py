"""Step a tile of cells through time, side by side in lanes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweeplab.numerics.brownian import Brownian, draw_chunk, increments
from sweeplab.numerics.chiarella.model import Model, monthly_step, price_drift, trend_demand
from sweeplab.numerics.elementary import to_bits
from sweeplab.numerics.jit import inlined
from sweeplab.numerics.lanes import WIDTH, any_lane, lane_kernel, load, store, where

# A scheme is one of these, or the lag of the monthly map.
EULER, HEUN = 2, 3

# Rows of a tile's state. The model's parameters come first, in `Model`'s order.
PRICE_NOISE, VALUE_NOISE = 5, 6  # standard deviations over one step
MISPRICING, TREND, LAST_RETURN, VALUE = 7, 8, 9, 10
PEAK, BIN_SCALE = 11, 12  # the largest |mispricing| seen; bins per unit of mispricing
SQUARES, FOURTH_POWERS, TREND_SQUARES = 13, 14, 15  # sums over samples
_BIN, _PUSH = 16, 17
ROWS = 18

BINS = 128  # of |mispricing|, since the law is symmetric


class Stepping(NamedTuple):
    scheme: int
    dt: float
    stride: int  # steps between samples


@inlined
def _model(state: NDArray[np.float64]) -> Model:
    return Model(load(state, 0), load(state, 1), load(state, 2), load(state, 3), load(state, 4))


@inlined
def _step(
    model: Model,
    stepping: Stepping,
    now: tuple[float, float, float],
    price_shock: float,
    value_shock: float,
) -> tuple[float, float, float]:
    """Advance mispricing, trend and the last return by one step."""
    mispricing, trend, last_return = now
    if stepping.scheme < EULER:
        lag = stepping.scheme
        return monthly_step(model, lag, mispricing, trend, last_return, price_shock, value_shock)
    dt = stepping.dt
    shifted, faded = mispricing - value_shock, trend * (1.0 - model.alpha * dt)
    change = price_drift(model, mispricing, trend) * dt + price_shock
    next_mispricing, next_trend = shifted + change, faded + model.alpha * change
    if stepping.scheme == HEUN:
        # Add half of what the drift changes by over the Euler step.
        extra = price_drift(model, next_mispricing, next_trend) * (dt / 2) + (
            0.5 * (price_shock - change)
        )
        next_trend += model.alpha * (dt / 2) * (trend - next_trend)
        next_mispricing, next_trend = next_mispricing + extra, next_trend + model.alpha * extra
    return next_mispricing, next_trend, last_return


@lane_kernel
def _widen(state: NDArray[np.float64], tallies: NDArray[np.float64]) -> None:
    """Double the bins' width in each lane whose sample lies beyond the last bin."""
    for lane in range(WIDTH):
        while BINS <= state[_BIN, lane] < np.inf:
            state[_BIN, lane] /= 2
            state[BIN_SCALE, lane] /= 2
            for batch in range(len(tallies)):
                for index in range(BINS):
                    for kind in range(2):
                        amount = tallies[batch, index, lane, kind]
                        tallies[batch, index, lane, kind] = 0.0
                        tallies[batch, index // 2, lane, kind] += amount


@lane_kernel
def advance(
    state: NDArray[np.float64],
    noise: Brownian,
    stepping: Stepping,
    start: int,
    stop: int,
    tallies: NDArray[np.float64],
    batch: int,
    cells: int,
) -> None:
    """Take the steps from `start` to `stop`, sampling before the first and then at each stride.

    Samples update the state's sums and, for the first `cells` lanes, `tallies[batch, bin, lane]`:
    a count, and a sum of the trend followers' outward demand. The monthly map bins the next
    month's expected mispricing instead of the present one.
    """
    mispricing, trend = load(state, MISPRICING), load(state, TREND)
    last_return = load(state, LAST_RETURN)
    counts, offsets = tallies[batch].reshape(-1), state[_BIN].view(np.uint64)
    pushes = state[_PUSH]
    next_sample = start
    for origin in range(start & -noise.chunk, stop, noise.chunk):
        draw_chunk(noise, origin)
        for step in range(max(origin, start), min(origin + noise.chunk, stop)):
            model = _model(state)
            rate = price_drift(model, mispricing, trend)
            sampling = step == next_sample
            if sampling:
                next_sample += stepping.stride
                square = mispricing * mispricing
                store(state, SQUARES, load(state, SQUARES) + square)
                store(state, FOURTH_POWERS, load(state, FOURTH_POWERS) + square * square)
                store(state, TREND_SQUARES, load(state, TREND_SQUARES) + trend * trend)
                size, peak = abs(mispricing), load(state, PEAK)
                store(state, PEAK, where(size > peak, size, peak))
                push = trend_demand(trend, model.beta, model.gamma)
                store(state, _PUSH, where(mispricing < 0.0, -push, push))
                if stepping.scheme < EULER:
                    size = abs(mispricing + rate)
                position = size * load(state, BIN_SCALE)
                if any_lane(position >= BINS):
                    store(state, _BIN, position)
                    _widen(state, tallies)
                    position = load(state, _BIN)
                # The sum's low bits hold the whole part; the mask keeps even NaN within the bins.
                index = to_bits(position - 0.5 + 1.5 * 2.0**52) & np.uint64(BINS - 1)
                store(offsets, 0, index * np.uint64(2 * WIDTH))
            first, second = increments(noise, step - origin)
            mispricing, trend, last_return = _step(
                model,
                stepping,
                (mispricing, trend, last_return),
                load(state, PRICE_NOISE) * first,
                load(state, VALUE_NOISE) * second,
            )
            if sampling:
                for lane in range(cells):
                    entry = offsets[lane] + np.uint64(2 * lane)
                    count, total = counts[entry], counts[entry + np.uint64(1)]
                    count, total = count + 1.0, total + pushes[lane]
                    counts[entry], counts[entry + np.uint64(1)] = count, total
    store(state, MISPRICING, mispricing)
    store(state, TREND, trend)
    store(state, LAST_RETURN, last_return)


@lane_kernel
def record(
    state: NDArray[np.float64], noise: Brownian, stepping: Stepping, path: NDArray[np.float64]
) -> None:
    """Fill `path[sample, :, cell]` with mispricing, trend and value, from the state at step 0."""
    now = load(state, MISPRICING), load(state, TREND), load(state, LAST_RETURN)
    value = load(state, VALUE)
    step = 0
    for sample in range(len(path)):
        store(state, MISPRICING, now[0])
        store(state, TREND, now[1])
        store(state, VALUE, value)
        for lane in range(path.shape[2]):
            path[sample, 0, lane] = state[MISPRICING, lane]
            path[sample, 1, lane] = state[TREND, lane]
            path[sample, 2, lane] = state[VALUE, lane]
        for _ in range(stepping.stride):
            if step & (noise.chunk - 1) == 0:
                draw_chunk(noise, step)
            first, second = increments(noise, step & (noise.chunk - 1))
            value_shock = load(state, VALUE_NOISE) * second
            now = _step(_model(state), stepping, now, load(state, PRICE_NOISE) * first, value_shock)
            value += value_shock
            step += 1
