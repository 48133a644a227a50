"""Oscillations of the noiseless monthly map, found by iterating it in vector lanes.

One orbit starts next to an unstable fixed point, and one far outside the wells. Each runs in
windows of doubling length until its range stops changing.
"""

import functools
from typing import NamedTuple

import numpy as np

from sweeplab.numerics.arrays import Bools, Floats
from sweeplab.numerics.chiarella.stability import (
    Cycles,
    FixedPoints,
    Models,
    largest_swing,
    linear_range,
)
from sweeplab.numerics.compile.equations import Equations
from sweeplab.numerics.compile.expression import symbol, where
from sweeplab.numerics.compile.jit import lane_kernel
from sweeplab.numerics.compile.program import Program, run
from sweeplab.numerics.dynamics.orbit_steps import noiseless

_LANES = 32
_WINDOWS = 2 ** np.arange(8, 18)  # months
_STEADY = 1e-4  # the amplitude's relative change from one window to the next
_ACCURACY = 1e-3  # and the change that a slow transient may still have to make
_STATES = "mispricing", "trend", "last_return"
_NOTES = "low", "high", "turns", "first", "last"


@functools.cache
def _program(equations: Equations) -> Program:
    """A month, which also notes the range and when the trend turns positive."""
    step = dict(zip(equations.states, noiseless(equations)[0], strict=True))
    x, m, before = step["mispricing"], step["trend"], symbol("trend")
    low, high, turns, first, last, month = map(symbol, (*_NOTES, "month"))
    turned, when = (before < 0) & (m >= 0), month + before / (before - m)
    notes = {
        "low": where(x < low, x, low),
        "high": where(x > high, x, high),
        "turns": turns + turned,
        "first": where(turns == 0, when, first),
        "last": where(turned, when, last),
        "month": month + 1,
    }
    return Program({"step": step | notes}, leading=_STATES, lanes=_LANES, width=_LANES)


@lane_kernel
def _iterate(program: Program, tiles: Floats, months: int) -> None:
    for tile in range(len(tiles)):
        rows = tiles[tile]
        for _ in range(months):
            run(program, "step", rows, 0, rows, 0)


def _run_window(equations: Equations, state: Floats, months: int) -> Floats:
    """The eight rows of parameters and state after a window, and then its notes."""
    program, cells = _program(equations), state.shape[1]
    values = dict(zip((*Models._fields, *_STATES), state, strict=True))
    tiles = program.tiles(program.fill({**values, "low": np.inf, "high": -np.inf}, cells))
    _iterate(program, tiles, months)
    return np.vstack([state[:5], program.read(tiles, (*_STATES, *_NOTES), cells)])


class _Orbits(NamedTuple):
    crosses: Bools  # it ends by swinging through zero
    amplitude: Floats
    period: Floats
    escaped: Bools
    unsettled: Bools


def _follow(
    equations: Equations, models: Models, well: Floats, start: Floats, rate: Floats, is_outer: bool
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
        rows = _run_window(equations, state[:, active], int(months))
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


def map_cycles(
    equations: Equations, models: Models, points: FixedPoints, guess: Floats, lag: int
) -> Cycles:
    """Find the oscillations of cells that have a restoring force. `guess` may be NaN."""
    well, repels, outermost = points.position, ~points.is_stable, largest_swing(models)
    nearby = linear_range(models)
    # A start too far out would escape, though the orbits from the fixed point never do.
    is_guessed = guess < 10 * nearby
    start = np.outer([1, 0, 0], np.where(repels, well + nearby, np.nan))
    start[:, is_guessed] = (guess * _crest(models, points, lag))[:, is_guessed]
    rate = np.abs(np.minimum(points.hopf_margin, points.flip_margin))
    inner = _follow(equations, models, well, start, rate, False)
    small = repels & ~inner.crosses & ~inner.escaped & (well > 0)
    may_coexist = models.may_circle_wells & (small | ~repels)
    start = np.outer([1, 0, 0], np.where(may_coexist, outermost, np.nan))
    outer = _follow(equations, models, well, start, np.full_like(well, 1e-3), True)
    large = outer.crosses | (repels & ~small & ~inner.escaped)
    amplitude, period = np.where(
        outer.crosses, [outer.amplitude, outer.period], [inner.amplitude, inner.period]
    )
    return Cycles(small, large, amplitude, period, inner.escaped, inner.unsettled | outer.unsettled)
