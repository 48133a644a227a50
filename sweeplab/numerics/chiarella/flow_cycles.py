"""Limit cycles in continuous time, as fixed points of a return map.

An orbit that starts outside the positive well with no trend comes back to that state, or to its
mirror image, at another radius from the well. This map is increasing, so its attracting fixed
points are the stable cycles. Solving for them needs no transient to die out.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.chiarella.stability import (
    Cycles,
    FixedPoints,
    Models,
    largest_swing,
    linear_range,
)
from sweeplab.numerics.compile.calculus import jacobian
from sweeplab.numerics.compile.equations import Equations
from sweeplab.numerics.compile.jit import kernel
from sweeplab.numerics.compile.program import Formula, call
from sweeplab.numerics.dynamics.orbit_steps import TABLEAU

_TOLERANCE = 2e-8
_MOST_STEPS = 50_000  # of one passage; a half period of about 150,000 trend memories
_NONE, _FOUND, _DOUBTFUL, _UNKNOWN = range(4)


class Passage(NamedTuple):
    radius: float  # on return; NaN if the orbit took too many steps
    stretch: float  # d log(radius on return) / d log(starting radius)
    crossed: bool  # it came back on the other side
    amplitude: float
    period: float


Model = tuple[float, float, float, float, float]  # one cell of `Models`


@functools.cache
def _flow(equations: Equations) -> Formula:
    """The rates of mispricing, trend and log area, and then the first one's slope in itself."""
    slopes = jacobian(equations.drift, equations.states)
    rates = [*equations.drift, slopes[0][0] + slopes[1][1], slopes[0][0]]
    return Formula([*equations.states, *Models._fields], rates)


@kernel
def _passage(flow: Formula, model: Model, well: float, radius: float, rates: Floats) -> Passage:
    """Follow one orbit. `rates` is room for the stages of mispricing, trend and log area."""
    _, _, beta, gamma, alpha = model
    x, m, log_area, time = well + radius, 0.0, 0.0, 0.0
    lowest = highest = x
    first_pull, _, _, first_slope = call(flow, (x, 0.0, *model))
    h = 0.05 / (alpha * (1 + abs(beta * gamma)) + abs(first_slope))
    first_stage, landing = 0, False
    for _ in range(_MOST_STEPS):
        x1 = m1 = area1 = 0.0
        for stage in range(first_stage, 7):
            x1, m1, area1 = x, m, log_area
            for j in range(stage):
                weight = h * TABLEAU[stage, j]
                x1 += weight * rates[j, 0]
                m1 += weight * rates[j, 1]
                area1 += weight * rates[j, 2]
            rates[stage, 0], rates[stage, 1], rates[stage, 2], _ = call(flow, (x1, m1, *model))
        first_stage = 1
        x_error = m_error = 0.0
        for j in range(7):
            x_error += TABLEAU[7, j] * rates[j, 0]
            m_error += TABLEAU[7, j] * rates[j, 1]
        distance = abs(abs(x1) - well) + abs(m1) / alpha
        error = h * (abs(x_error) + abs(m_error) / alpha) / (_TOLERANCE * distance)
        if not landing and not error <= 1:
            h *= 0.9 * error**-0.2 if error < 1e4 else 0.1
            continue
        landing = landing or (m * m1 < 0 and m * (x + (x1 - x) * m / (m - m1)) > 0)
        if landing and abs(m1 / rates[6, 1]) > 1e-6 * h:
            h -= m1 / rates[6, 1]  # Newton's method ends the step where the trend is zero
            continue
        v, v1 = h * rates[0, 0], h * rates[6, 0]
        if v * v1 < 0:
            t, rise = v / (v - v1), x1 - x
            turn = x + t * (v + t * (3 * rise - 2 * v - v1 + t * (v + v1 - 2 * rise)))
            lowest, highest = min(lowest, turn), max(highest, turn)
        x, m, log_area, time = x1, m1, area1, time + h
        if landing:
            x -= rates[6, 0] * m / rates[6, 1]
            back = max(abs(x) - well, 1e-12 * radius)
            pulls = first_pull / call(flow, (x, 0.0, *model))[0]
            stretch = abs(pulls) * math.exp(log_area) * radius / back
            if x < 0:
                return Passage(back, stretch, True, -lowest, 2 * time)
            return Passage(back, stretch, False, (highest - lowest) / 2, time)
        if distance < 1e-4 * min(radius, well) and rates[6, 2] < 0:  # swallowed by a well
            return Passage(1e-12 * radius, 0.0, x < 0, math.nan, math.nan)
        for j in range(3):
            rates[0, j] = rates[6, j]
        h *= 0.9 * error**-0.2 if error > 1e-3 else 3.5
    return Passage(math.nan, math.nan, False, math.nan, math.nan)


@kernel
def _search(
    flow: Formula,
    model: Model,
    well: float,
    large: bool,
    start: float,
    outermost: float,
    rates: Floats,
) -> tuple[int, float, float]:
    """Find the stable large cycle, or the stable small one, with its amplitude and period.

    The ratio of radii has one peak among orbits that cross, and one trough among those that do
    not. So its value and slope say on which side a cycle must lie, and Newton's method is kept
    within those bounds. Small cycles are first approached from the well, in bounded strides.
    """
    low, high, radius = (1e-4 * well if large else 0.0), outermost, start
    bracketed, falling, striding = False, False, not large
    for _ in range(200):
        back, stretch, crossed, amplitude, period = _passage(flow, model, well, radius, rates)
        if math.isnan(back):
            break
        growth, slope, on_branch = back / radius - 1, stretch - 1, crossed == large
        if on_branch and slope < 0 and abs(growth) < 1e-8 - 1e-6 * slope:
            return (_FOUND if slope < -1e-5 else _DOUBTFUL), amplitude, period
        bracketed = bracketed or (on_branch and (growth > 0) == large)
        falling = falling or (on_branch and slope < 0)
        if not on_branch:
            is_inside = large
        elif large:
            is_inside = growth > 0 or (slope > 0 and not bracketed)
        else:
            is_inside = growth > 0 and (slope < 0 or bracketed or not falling)
        # No fixed point lies between a radius and its image.
        if is_inside:
            low = max(radius, back)
        else:
            high, striding = min(radius, back), False
        if not bracketed and (low > high * (1 - 1e-7) or (crossed and not (large or falling))):
            return _NONE, math.nan, math.nan
        # Newton's step in 1 / radius², which is exact both for a newborn cycle and a stiff one.
        ratio = (radius / back) ** 2
        newton = radius * math.sqrt(abs((1 - stretch * ratio) / (ratio * (1 - stretch))))
        usable = on_branch and slope < 0 and stretch * ratio < 1
        if usable and low * (1 - 1e-7) <= newton <= high * (1 + 1e-7):
            radius = newton
        else:
            radius = (low + high) / 2
        if striding:
            radius = min(radius, 1.5 * low)
    return _UNKNOWN, math.nan, math.nan


@kernel
def _search_cells(flow: Formula, cells: Floats, found: Floats) -> None:
    rates = np.empty((7, 3))
    for i in range(cells.shape[0]):
        kappa, kappa3, beta, gamma, alpha, well, large, start, outermost = cells[i]
        model = kappa, kappa3, beta, gamma, alpha
        found[i, 0], found[i, 1], found[i, 2] = _search(
            flow, model, well, large > 0, start, outermost, rates
        )


def flow_cycles(equations: Equations, models: Models, points: FixedPoints, guess: Floats) -> Cycles:
    """Find the cycles of cells that have a restoring force. `guess` is an amplitude, or NaN."""
    outermost = largest_swing(models) - points.position

    def search(cells: NDArray[np.intp], large: bool, start: Floats) -> Floats:
        columns = [*models, points.position, np.full_like(start, large), start, outermost]
        found = np.full((start.size, 3), [_NONE, np.nan, np.nan])
        part = found[cells]
        _search_cells(_flow(equations), np.stack(columns, axis=1)[cells], part)
        found[cells] = part
        return found.T

    outer = search(np.arange(guess.size), True, np.fmin(guess, outermost))
    repelling_wells = np.flatnonzero((points.position > 0) & ~points.is_stable)
    inner = search(repelling_wells, False, np.minimum(linear_range(models), 0.02 * outermost))
    small, large = (np.isin(found[0], (_FOUND, _DOUBTFUL)) for found in (inner, outer))
    # Where nothing else attracts, the Poincaré–Bendixson theorem demands a large cycle.
    demanded = ~points.is_stable & ~small
    unsettled = (np.maximum(inner[0], outer[0]) >= _DOUBTFUL) | (demanded & ~large)
    _, amplitude, period = np.where(large, outer, inner)
    return Cycles(small, large | demanded, amplitude, period, np.zeros_like(small), unsettled)
