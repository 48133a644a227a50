"""Where the orbits of a noiseless model end up.

Each orbit runs in windows of growing length until one of them settles what it is.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from sweeplab.numerics.arrays import Bools, Floats, Indices
from sweeplab.numerics.compile.calculus import evaluate
from sweeplab.numerics.compile.equations import Equations
from sweeplab.numerics.dynamics.attractor_names import Attractor
from sweeplab.numerics.dynamics.fixed_points import exponent_at, fixed_points
from sweeplab.numerics.dynamics.orbit_steps import (
    noiseless,
    orbit_program,
    probe_names,
    steps_at_once,
)
from sweeplab.numerics.dynamics.orbit_windows import BLOCKS, EVENTS, ORBIT_POINTS, follow
from sweeplab.numerics.dynamics.pilot import ESCAPED, directions
from sweeplab.numerics.dynamics.rates import mean_over_points

FIRST_WINDOW = 256
_NUDGE = 1e-6  # moves a start off an unstable fixed point, or a line of symmetry
_AT_REST = 1e-9  # of the distance that a series has covered
_CHAOTIC_GROWTH = 20  # in logarithms; on a torus a tangent grows by a few units at most
_PRECISION = 0.005  # of a positive exponent, at which an orbit stops early
_LEAST_IRREGULAR = 2**14  # steps, since chaos can be a transient


class Orbits(NamedTuple):
    """One value an orbit, in the last dimension."""

    kind: Indices
    settled: Bools
    exponent: Floats
    exponent_se: Floats
    period: Floats
    low: Floats  # [series, orbit]: the range in the last window
    high: Floats
    extent: Floats  # [series, orbit]: the range since the start
    states: Floats  # [state, orbit], at the end
    points: Floats  # [series, point, orbit]


def nudges(starts: Floats) -> Floats:
    others = np.maximum(abs(starts).max(axis=0), 1e-3)
    return _NUDGE * np.where(starts == 0, others, abs(starts))


def follow_orbits(
    equations: Equations,
    parameters: Mapping[str, Floats],
    starts: Floats,
    most_steps: int,
    *,
    is_rough: bool,
) -> Orbits:
    """`is_rough` settles for the kind and the range of an irregular orbit, without its exponent."""
    program, (count, total), series = orbit_program(equations), starts.shape, len(equations.series)
    is_flow, at_once = equations.is_continuous, steps_at_once(equations)
    weights = 1 + directions(count + 1, 1)[1:] / 2
    nudged = starts + weights * nudges(starts)
    values = dict(
        zip([*equations.states, *probe_names(equations)], [*nudged, *weights], strict=True)
    )
    table = program.fill({**parameters, **values, "=step": 1e-6}, total)

    def rows(kind: str, length: int = series) -> list[int]:
        return [program.rows[f"{kind} {i}"] for i in range(length)]

    state_rows = [program.rows[name] for name in equations.states]
    found = Orbits(
        np.zeros(total, np.intp),
        np.zeros(total, bool),
        *np.full((3, total), np.nan),  # type: ignore[call-arg]
        *np.full((2, series, total), np.nan),
        np.zeros((series, total)),
        nudged,
        np.empty((total, series, ORBIT_POINTS)).transpose(1, 2, 0),
    )
    room = np.zeros((series, 3, EVENTS, program.lanes)), np.zeros((program.lanes, series), np.intp)
    active, window, used = np.arange(total), FIRST_WINDOW, 0
    elapsed = np.zeros(total)
    while active.size:
        used += window
        is_last = used + window > most_steps
        table[rows("low")], table[rows("high")] = np.inf, -np.inf
        table[[program.rows["=growth"], program.rows["clock "]]] = 0
        tiles, size = program.tiles(table), len(active)
        out = np.empty((size, 2, BLOCKS)), np.empty(size), np.empty((size, series, ORBIT_POINTS))
        follow(program, tiles, size, window, at_once, is_flow, program.rows["=growth"], room, out)
        table = program.read(tiles, program.rows, size)
        if not is_flow:
            out[0][:, 1] = window // BLOCKS * np.arange(1, BLOCKS + 1)
        low, high, states = table[rows("low")], table[rows("high")], table[state_rows]
        with np.errstate(all="ignore"):
            extent = np.fmax(found.extent[:, active], high - low)
            swings = np.isfinite(out[2][:, :, 2]).sum(axis=1) > 0
            if not is_flow:  # an orbit that ends at the edge of its range has gone one way
                swings = ((low[:count] < states) & (states < high[:count])).any(axis=0)
            seen = _Window(
                *_exponents(out[0]), out[1], low, high, extent, states, out[0][:, 1, -1], swings
            )
            before = found.low[:, active], found.high[:, active], found.exponent[active]
            kind, settled = _judge(
                seen, *before, is_flow=is_flow, is_long=window >= _LEAST_IRREGULAR / 4**is_rough
            )
            # Steps that shrink to nothing, at a pole or a jump, only look like rest.
            elapsed[active] += seen.time
            settled &= (kind != Attractor.FIXED_POINT) | (seen.time > elapsed[active] / 20)
            # A jitter sets the rhythm of an orbit that keeps coming back to where it is repelled.
            settled &= (kind >= Attractor.CHAOS) | (table[rows("jitter", 1)[0]] == 0)
            is_done = settled & (
                is_rough | (kind != Attractor.CHAOS) | (seen.error < _PRECISION * seen.exponent)
            )
        for whole, part in zip(
            found,
            (kind, settled, seen.exponent, seen.error, seen.period, low, high, extent, states),
            strict=False,
        ):
            whole[..., active] = part
        is_done |= is_last
        found.points.transpose(2, 0, 1)[active[is_done]] = out[2][is_done]
        table[rows("extent")] = np.nan_to_num(high - low)
        # Rounding can trap an orbit where it is repelled, as it does the tent map's at zero.
        is_trapped = (seen.period >= 0) & (seen.exponent * seen.time > _CHAOTIC_GROWTH)
        jitter = 3e-15 * weights * np.maximum(extent[:count], nudges(starts[:, active]))
        table[rows("jitter", count)] = np.where(is_trapped, jitter, table[rows("jitter", count)])
        active, table = active[~is_done], table[:, ~is_done]
        # The last window takes all that is left, since it alone gives the exponent.
        left = (most_steps - used) // FIRST_WINDOW * FIRST_WINDOW
        window = left if left < 8 * window else 3 * window
    return _tidied(equations, parameters, found)


class _Window(NamedTuple):
    exponent: Floats
    error: Floats
    period: Floats
    low: Floats
    high: Floats
    extent: Floats
    states: Floats
    time: Floats
    swings: Bools  # the orbit goes to and fro


def _exponents(progress: Floats) -> tuple[Floats, Floats]:
    """The mean growth rate, and its error from the blocks of the window."""
    growth, time = np.diff(progress, axis=2, prepend=0).swapaxes(0, 1)
    rate = progress[:, 0, -1] / progress[:, 1, -1]
    scatter = mean_over_points((growth - rate[:, None] * time) ** 2)
    return rate, np.sqrt(scatter * BLOCKS**2 / (BLOCKS - 1)) / progress[:, 1, -1]


def _judge(
    now: _Window, low: Floats, high: Floats, exponent: Floats, *, is_flow: bool, is_long: bool
) -> tuple[Indices, Bools]:
    """Each orbit's likeliest kind, and whether it is sure. The arrays are of the window before."""
    count = len(now.states)
    span, last_span = (now.high - now.low)[:count], (high - low)[:count]
    is_still = span <= _AT_REST * now.extent[:count] + 1e-13 * abs(now.states)
    change = np.where(is_still, 0, (abs(now.low - low) + abs(now.high - high))[:count] / span).max(
        axis=0
    )
    ratio = np.where(is_still, 0, span / last_span).max(axis=0)
    growth = now.exponent * now.time

    escaped = ~(abs(now.states) < ESCAPED).all(axis=0) | ~(now.time > 0)
    repels = (growth > _CHAOTIC_GROWTH) & (exponent > now.exponent / 2)
    is_periodic = (now.period > 0) & (is_flow | (growth < _CHAOTIC_GROWTH))
    is_planar = is_flow and count <= 2  # where Poincaré and Bendixson leave only points and cycles
    cases: list[tuple[Attractor, Any, Any]] = [
        (Attractor.DIVERGED, escaped, escaped),
        (Attractor.FIXED_POINT, is_still.all(axis=0), growth < _CHAOTIC_GROWTH),
        (
            Attractor.FIXED_POINT,
            (ratio < 0.9) & (growth < 0) & (growth > -3 * _CHAOTIC_GROWTH),
            False,
        ),
        (Attractor.CYCLE, is_periodic, change < 3e-3 if is_flow else change < 1e-5),
        (Attractor.DIVERGED, (ratio > 1.5) & (abs(now.states).max(axis=0) > 1e3), False),
        (Attractor.FIXED_POINT, ~now.swings, False),
        (Attractor.CYCLE, np.full(len(ratio), is_planar), False),
        (Attractor.CHAOS, repels & (now.exponent > 3 * now.error), is_long & (change < 0.25)),
        # A period that is too long to be seen, or an orbit that is still on its way.
        (Attractor.CYCLE, growth < -_CHAOTIC_GROWTH, is_long & (change < 1e-5) & (not is_flow)),
        (Attractor.QUASI_PERIODIC, ~escaped, is_long & (change < 3e-3) & (abs(growth) < 5)),
    ]
    conditions = [condition for _, condition, _ in cases]
    kind = np.select(conditions, [kind for kind, *_ in cases])
    return kind, np.select(conditions, [is_sure for *_, is_sure in cases], False)


def _tidied(equations: Equations, parameters: Mapping[str, Floats], found: Orbits) -> Orbits:
    """Put exact values where there are any, and none where there is no attractor."""
    is_fixed, is_cycle = found.kind == Attractor.FIXED_POINT, found.kind == Attractor.CYCLE
    fixed = np.flatnonzero(is_fixed)
    own, ends = {name: column[fixed] for name, column in parameters.items()}, found.states[:, fixed]
    exact = fixed_points(equations, own, ends)
    # An orbit that is closing in on a stable point nearby need not be followed to the end.
    reach = 30 * (found.high - found.low)[: len(ends), fixed] + nudges(ends)
    is_near = (
        exact.converged & (exact.exponent < 1e-12) & (abs(exact.states - ends) <= reach).all(axis=0)
    )
    ends = found.states[:, fixed] = np.where(is_near, exact.states, ends)
    found.settled[fixed] |= is_near
    found.exponent[fixed] = exact.exponent
    found.exponent[fixed[~is_near]] = exponent_at(
        equations, {n: v[~is_near] for n, v in own.items()}, ends[:, ~is_near]
    )
    found.settled[fixed] &= found.exponent[fixed] < 1e-9
    at = own | dict(zip(equations.states, ends, strict=True))
    for series, value in enumerate(evaluate(noiseless(equations)[1], at)):
        found.points[series][:, fixed] = value
        found.low[series, fixed[is_near]] = found.high[series, fixed[is_near]] = found.points[
            series, 0, fixed[is_near]
        ]
    found.exponent_se[is_fixed | is_cycle & equations.is_continuous] = 0
    found.period[~is_cycle] = np.nan
    if equations.is_continuous:  # along a cycle, a nudge neither grows nor dies
        found.exponent[is_cycle] = 0
    else:
        found.period[is_fixed] = 1
    for values in found[2:]:
        values[..., found.kind == Attractor.DIVERGED] = np.nan
    return found
