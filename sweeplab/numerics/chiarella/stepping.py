"""Step a tile of cells through time, side by side in lanes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweeplab.numerics.chiarella.model import trend_demand, value_demand
from sweeplab.numerics.compile.elementary import to_bits
from sweeplab.numerics.compile.jit import inlined, lane_kernel
from sweeplab.numerics.compile.lanes import WIDTH, any_lane, load, store, where
from sweeplab.numerics.random.brownian import Brownian, deal, draw_chunk

State = NDArray[np.float64]  # [row, lane]

# A step is one long chain of operations, so the processor needs several vectors to work on.
_VECTORS = 4
TILE = _VECTORS * WIDTH

# A scheme is one of these, or the lag of the monthly map.
EULER, HEUN = 2, 3

# Rows of a tile's state. They are NumPy integers, or numba would compile a helper for each one.
KAPPA, KAPPA3, BETA, GAMMA, ALPHA = np.arange(5)
PRICE_NOISE, VALUE_NOISE = np.arange(5, 7)  # standard deviations over one step
MISPRICING, TREND, LAST_RETURN, VALUE = np.arange(7, 11)
PEAK, BIN_SCALE = np.arange(11, 13)  # the largest |mispricing| seen; bins per unit of mispricing
SQUARES, FOURTH_POWERS, TREND_SQUARES = np.arange(13, 16)  # sums over samples
_FOLLOWING, _FIRST_DRIFT, _FIRST_TREND, _SIZE, _PUSH_SCALE = np.arange(16, 21)  # scratch
ROWS = 21

BINS = 128  # of |mispricing|, since the law is symmetric


# Scattering samples into bins cannot use lanes, so each is made one integer addition. The high
# bits count, and the low ones sum 1 + the trend followers' outward demand over β, in fixed point.
_COUNT, _UNIT = 2**47, 2**30
MOST_SAMPLES = 2**15  # in one call of `advance`, before the low bits would overflow
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest whole number in the low bits
_BIN_ROW, _WORD_ROW = BINS, BINS + 1
PACKED_ROWS = BINS + 2


class Stepping(NamedTuple):
    scheme: int
    dt: float
    stride: int  # steps between samples


class Histograms(NamedTuple):
    """Where samples are counted."""

    tallies: NDArray[np.float64]  # [batch, (count, outward trend demand), bin, lane]
    batch: int
    cells: int  # the lanes that count
    packed: NDArray[np.uint64]  # scratch, left at zero


@inlined
def _get(state: State, row: np.intp, vector: int) -> float:
    lanes: float = load(state, row * _VECTORS + vector)
    return lanes


@inlined
def _put(state: State, row: np.intp, vector: int, lanes: float) -> None:
    store(state, row * _VECTORS + vector, lanes)


@inlined
def _follow(state: State, vectors: int) -> None:
    """Find the trend followers' demand. A short loop of its own keeps several tanhs under way."""
    for v in range(vectors):
        demand = trend_demand(_get(state, TREND, v), _get(state, BETA, v), _get(state, GAMMA, v))
        _put(state, _FOLLOWING, v, demand)


@inlined
def _drift(state: State, v: int) -> float:
    """The price's drift, once `_follow` has seen the present trend."""
    kappa, kappa3 = _get(state, KAPPA, v), _get(state, KAPPA3, v)
    return value_demand(_get(state, MISPRICING, v), kappa, kappa3) + _get(state, _FOLLOWING, v)


@inlined
def _euler_step(
    state: State, noise: Brownian, dealt: tuple[int, int], dt: float, scheme: np.intp
) -> None:
    for v in range(noise.vectors):
        row = dealt[0] + v * dealt[1]
        drift, trend = _drift(state, v), _get(state, TREND, v)
        seen = change = drift * dt + _get(state, PRICE_NOISE, v) * load(noise.first, row)
        if scheme == 1:
            seen = _get(state, LAST_RETURN, v)
            _put(state, LAST_RETURN, v, change)
        elif scheme == HEUN:
            _put(state, _FIRST_DRIFT, v, drift)
            _put(state, _FIRST_TREND, v, trend)
        _put(state, TREND, v, trend + _get(state, ALPHA, v) * (seen - trend * dt))
        value_shock = _get(state, VALUE_NOISE, v) * load(noise.second, row)
        _put(state, MISPRICING, v, _get(state, MISPRICING, v) - value_shock + change)


@inlined
def _step(state: State, noise: Brownian, dealt: tuple[int, int], stepping: Stepping) -> None:
    """Take one step, after `_follow`. At lag 0 the monthly map is Euler's step of one month.

    Each scheme is passed as a constant, since a loop without branches keeps to its registers.
    """
    dt = stepping.dt
    if stepping.scheme == 1:
        _euler_step(state, noise, dealt, dt, np.intp(1))
    elif stepping.scheme != HEUN:
        _euler_step(state, noise, dealt, dt, np.intp(EULER))
    else:  # add half of what the drifts changed by over Euler's step
        _euler_step(state, noise, dealt, dt, np.intp(HEUN))
        _follow(state, noise.vectors)
        for v in range(noise.vectors):
            trend = _get(state, TREND, v)
            gained = _drift(state, v) - _get(state, _FIRST_DRIFT, v)
            lead = gained - (trend - _get(state, _FIRST_TREND, v))
            _put(state, MISPRICING, v, _get(state, MISPRICING, v) + gained * (dt / 2))
            _put(state, TREND, v, trend + _get(state, ALPHA, v) * (dt / 2) * lead)


@inlined
def _sample(state: State, vectors: int, is_map: bool, packed: NDArray[np.uint64]) -> bool:
    """Add to the sums, prepare each lane's bin and word, and say if the bins are too narrow."""
    overflows = False
    for v in range(vectors):
        mispricing, trend = _get(state, MISPRICING, v), _get(state, TREND, v)
        square = mispricing * mispricing
        _put(state, SQUARES, v, _get(state, SQUARES, v) + square)
        _put(state, FOURTH_POWERS, v, _get(state, FOURTH_POWERS, v) + square * square)
        _put(state, TREND_SQUARES, v, _get(state, TREND_SQUARES, v) + trend * trend)
        size, peak = abs(mispricing), _get(state, PEAK, v)
        _put(state, PEAK, v, where(size > peak, size, peak))
        push = _get(state, _FOLLOWING, v) * _get(state, _PUSH_SCALE, v)
        word = to_bits(where(mispricing < 0.0, -push, push) + (_ROUNDER + _COUNT + _UNIT))
        store(packed, _WORD_ROW * _VECTORS + v, word - to_bits(_ROUNDER))
        if is_map:
            size = abs(mispricing + _drift(state, v))
        position = size * _get(state, BIN_SCALE, v)
        if any_lane(position > BINS):
            overflows = True
        _put(state, _SIZE, v, size)
        # The mask keeps even NaN within the bins.
        index = to_bits(position - 0.5 + _ROUNDER) & np.uint64(BINS - 1)
        store(packed, _BIN_ROW * _VECTORS + v, index * np.uint64(TILE))
    return overflows


@lane_kernel
def _widen(state: State, packed: NDArray[np.uint64], tallies: NDArray[np.float64]) -> None:
    """Double each lane's bins until they hold its latest sample."""
    for lane in range(TILE):
        while BINS < state[_SIZE, lane] * state[BIN_SCALE, lane] < np.inf:
            state[BIN_SCALE, lane] /= 2
            index = np.uint64(state[_SIZE, lane] * state[BIN_SCALE, lane]) & np.uint64(BINS - 1)
            packed[_BIN_ROW, lane] = index * np.uint64(TILE)
            for old in range(1, BINS):
                packed[old // 2, lane] += packed[old, lane]
                packed[old, lane] = 0
                for batch in range(len(tallies)):
                    for kind in range(2):
                        tallies[batch, kind, old // 2, lane] += tallies[batch, kind, old, lane]
                        tallies[batch, kind, old, lane] = 0.0


@lane_kernel
def advance(
    state: State, noise: Brownian, stepping: Stepping, steps: tuple[int, int], into: Histograms
) -> None:
    """Take a range of steps, sampling before the first and then at each stride.

    Samples update the state's sums and the histograms. The monthly map bins the next month's
    expected mispricing instead of the present one.
    """
    (start, stop), (tallies, batch, cells, packed) = steps, into
    words = packed.reshape(-1)
    for lane in range(TILE):
        size = abs(state[BETA, lane])
        state[_PUSH_SCALE, lane] = _UNIT / size if size > 1e-290 else 0.0
    next_sample = start
    for origin in range(start & -noise.chunk, stop, noise.chunk):
        draw_chunk(noise, origin)
        for step in range(max(origin, start), min(origin + noise.chunk, stop)):
            dealt = deal(noise, step - origin)
            _follow(state, noise.vectors)
            sampling = step == next_sample
            if sampling and _sample(state, noise.vectors, stepping.scheme < EULER, packed):
                _widen(state, packed, tallies)
            _step(state, noise, dealt, stepping)
            if sampling:
                next_sample += stepping.stride
                for lane in range(cells):
                    words[packed[_BIN_ROW, lane] + np.uint64(lane)] += packed[_WORD_ROW, lane]
    for index in range(BINS):
        for lane in range(cells):
            word = np.int64(packed[index, lane])
            count = word // _COUNT
            push = (word % _COUNT - count * _UNIT) / _UNIT * abs(state[BETA, lane])
            tallies[batch, 0, index, lane] += count
            tallies[batch, 1, index, lane] += push
            packed[index, lane] = 0


@lane_kernel
def record(state: State, noise: Brownian, stepping: Stepping, path: NDArray[np.float64]) -> None:
    """Fill `path[sample, :, cell]` with mispricing, trend and value, from the state at step 0."""
    step = 0
    for sample in range(len(path)):
        for lane in range(path.shape[2]):
            path[sample, 0, lane] = state[MISPRICING, lane]
            path[sample, 1, lane] = state[TREND, lane]
            path[sample, 2, lane] = state[VALUE, lane]
        for _ in range(stepping.stride if sample + 1 < len(path) else 0):
            within = step & (noise.chunk - 1)
            if within == 0:
                draw_chunk(noise, step)
            row, spacing = dealt = deal(noise, within)
            _follow(state, noise.vectors)
            _step(state, noise, dealt, stepping)
            for v in range(noise.vectors):
                shock = _get(state, VALUE_NOISE, v) * load(noise.second, row + v * spacing)
                _put(state, VALUE, v, _get(state, VALUE, v) + shock)
            step += 1
