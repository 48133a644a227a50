"""Oscillations of the noiseless monthly map, found by iterating it in vector lanes.

One orbit starts next to an unstable fixed point, and one far outside the wells. Each runs in
windows of doubling length until its range stops changing.
"""

from typing import NamedTuple

import numpy as np

from sweeplab.numerics.arrays import Bools, Floats
from sweeplab.numerics.chiarella.model import Model, monthly_step
from sweeplab.numerics.chiarella.stability import (
    Cycles,
    FixedPoints,
    Models,
    largest_swing,
    linear_range,
)
from sweeplab.numerics.compile.jit import kernel

_LANES = 32
_WINDOWS = 2 ** np.arange(8, 18)  # months
_STEADY = 1e-4  # the amplitude's relative change from one window to the next
_ACCURACY = 1e-3  # and the change that a slow transient may still have to make
# Rows of one flat tile, at constant offsets so that the compiler knows they do not overlap.
_ROWS = 13
(_KAPPA, _KAPPA3, _BETA, _GAMMA, _ALPHA, _X, _M, _RETURN, _LOW, _HIGH, _TURNS, _FIRST, _LAST) = (
    range(0, _ROWS * _LANES, _LANES)
)


@kernel
def _iterate(tiles: Floats, lag: int, months: int) -> None:
    """Advance each lane, noting its range and when its trend turns positive."""
    for tile in range(tiles.shape[0]):
        w = tiles[tile]
        for month in range(months):
            for i in range(_LANES):
                model = Model(
                    w[_KAPPA + i], w[_KAPPA3 + i], w[_BETA + i], w[_GAMMA + i], w[_ALPHA + i]
                )
                before = w[_M + i]
                x, m, r = monthly_step(model, lag, w[_X + i], before, w[_RETURN + i], 0.0, 0.0)
                w[_X + i], w[_M + i], w[_RETURN + i] = x, m, r
                w[_LOW + i], w[_HIGH + i] = min(w[_LOW + i], x), max(w[_HIGH + i], x)
                turned, when = (before < 0) & (m >= 0), month + before / (before - m)
                first, last, turns = w[_FIRST + i], w[_LAST + i], w[_TURNS + i]
                w[_FIRST + i] = when if turns == 0 else first
                w[_LAST + i] = when if turned else last
                w[_TURNS + i] = turns + 1.0 if turned else turns


def _run_window(state: Floats, lag: int, months: int) -> Floats:
    """Take the eight rows of parameters and state, and return all the rows after a window."""
    cells = state.shape[1]
    rows = np.zeros((_ROWS, -(-cells // _LANES) * _LANES))
    rows[:8, :cells], rows[8], rows[9] = state, np.inf, -np.inf
    tiles = rows.reshape(_ROWS, -1, _LANES).swapaxes(0, 1).copy()
    _iterate(tiles.reshape(len(tiles), -1), lag, months)
    return tiles.swapaxes(0, 1).reshape(_ROWS, -1)[:, :cells]


class _Orbits(NamedTuple):
    crosses: Bools  # it ends by swinging through zero
    amplitude: Floats
    period: Floats
    escaped: Bools
    unsettled: Bools


def _follow(
    models: Models, well: Floats, start: Floats, rate: Floats, lag: int, is_outer: bool
) -> _Orbits:
    """Follow each cell from a `start` of mispricing, trend and last return, unless that is NaN.

    Transients may decay as slowly as `rate`.
    """
    state = np.stack([*models, *start])
    amplitude, period = np.full((2, well.size), np.nan)
    crosses, escaped = np.zeros((2, well.size), dtype=bool)
    active = np.flatnonzero(~np.isnan(start[0]))
    for months in _WINDOWS:
        if not active.size:
            break
        rows = _run_window(state[:, active], lag, int(months))
        state[:, active] = rows[:8]
        low, high, turns, first, last = rows[8:]
        with np.errstate(all="ignore"):  # escaped orbits are infinite or NaN
            swing, previous = (high - low) / 2, amplitude[active]
            amplitude[active] = swing
            period[active] = np.where(turns > 1, (last - first) / (turns - 1), np.nan)
            crosses[active] = (low < 0) & (high > 0)
            escaped[active] = ~(np.abs(rows[5]) < 1e100)
            allowed = swing * np.minimum(_STEADY, _ACCURACY * rate[active] * months)
            done = escaped[active] | ((turns > 3) & (np.abs(swing - previous) < allowed))
            if is_outer:  # it has only to show that it no longer crosses
                resting = np.abs(np.abs(low) - well[active]) + swing < 1e-3 * well[active]
                done |= ~crosses[active] & ((turns > 3) | resting)
        active = active[~done]
    unsettled = np.isin(np.arange(well.size), active)
    return _Orbits(crosses & ~escaped, amplitude, period, escaped, unsettled)


def _crest(models: Models, points: FixedPoints, lag: int) -> Floats:
    """Mispricing, trend and last return at the top of the linear oscillation of amplitude one."""
    turn = np.exp(1j * np.angle(points.eigenvalues[:, 0]))
    with np.errstate(all="ignore"):  # cells that do not oscillate are not used
        trend = models.alpha * (turn - 1) / (turn - 1 + models.alpha) / turn**lag
    return np.stack([np.ones(turn.size), trend.real, 1 - turn.real])


def map_cycles(models: Models, points: FixedPoints, guess: Floats, lag: int) -> Cycles:
    """Find the oscillations of cells that have a restoring force. `guess` may be NaN."""
    well, repels, outermost = points.position, ~points.is_stable, largest_swing(models)
    nearby = linear_range(models)
    # A start too far out would escape, though the orbits from the fixed point never do.
    is_guessed = guess < 10 * nearby
    start = np.outer([1, 0, 0], np.where(repels, well + nearby, np.nan))
    start[:, is_guessed] = (guess * _crest(models, points, lag))[:, is_guessed]
    rate = np.abs(np.minimum(points.hopf_margin, points.flip_margin))
    inner = _follow(models, well, start, rate, lag, False)
    small = repels & ~inner.crosses & ~inner.escaped & (well > 0)
    may_coexist = models.may_circle_wells & (small | ~repels)
    start = np.outer([1, 0, 0], np.where(may_coexist, outermost, np.nan))
    outer = _follow(models, well, start, np.full_like(well, 1e-3), lag, True)
    large = outer.crosses | (repels & ~small & ~inner.escaped)
    amplitude, period = np.where(
        outer.crosses, [outer.amplitude, outer.period], [inner.amplitude, inner.period]
    )
    return Cycles(small, large, amplitude, period, inner.escaped, inner.unsettled | outer.unsettled)
