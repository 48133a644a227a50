"""Whole paths of Chiarella cells, with the value beside the mispricing."""

import dataclasses
import functools
import math
from typing import NamedTuple

import numpy as np

from sweeplab.numerics.arrays import Bools, Floats, Seeds
from sweeplab.numerics.chiarella.scales import Cells, Scales, estimate_scales
from sweeplab.numerics.chiarella.steps import MAP, choose_steps, is_coarse, is_unstable
from sweeplab.numerics.compile.equations import Equations
from sweeplab.numerics.compile.expression import increment, symbol
from sweeplab.numerics.dynamics.paths import record_paths
from sweeplab.numerics.dynamics.schedule import BASE_STEP, noise_levels


class Paths(NamedTuple):
    time: Floats
    mispricing: Floats  # [cell, time], as are the next two
    trend: Floats
    value: Floats  # its change since the start
    diverged: Bools
    coarse_step: Bools
    time_step: Floats


def recording_interval(every: float, scheme: str, dt: float | None) -> float:
    """The interval nearest to `every` that is a whole number of steps in every cell."""
    if scheme != MAP and dt is None and every < BASE_STEP:
        return float(2.0 ** round(math.log2(every)))
    step = 1.0 if scheme == MAP else dt or BASE_STEP
    return max(round(every / step), 1) * step


def path_scales(cells: Cells, start_mispricing: Floats) -> Scales:
    """The stationary scales, hastened where the cubic is steeper at the start."""
    scales = estimate_scales(cells)
    with np.errstate(over="ignore"):
        slope = 3 * cells.kappa3 * start_mispricing * start_mispricing
    return scales._replace(fastest_rate=np.maximum(scales.fastest_rate, slope))


@functools.cache
def _with_value(equations: Equations) -> Equations:
    """Add the value as a last state. It gains what its shock takes from the mispricing."""
    loss, shock = equations.diffusion[0][1], equations.shocks[1]
    if equations.is_continuous:
        change = -loss * increment(shock)
    else:
        change = symbol("value") - loss * symbol(shock)
    starts, changes = {**equations.starts, "value": 0.0}, {**equations.changes, "value": change}
    return dataclasses.replace(equations, starts=starts, changes=changes)


def paths(
    equations: Equations,
    cells: Cells,
    seeds: Seeds,
    start_mispricing: Floats,
    start_trend: Floats,
    *,
    scheme: str,
    dt: float | None,
    months: float,
    every: float,
) -> Paths:
    interval = recording_interval(every, scheme, dt)
    time = interval * np.arange(math.floor(months / interval + 1e-9) + 1.0)
    scales = path_scales(cells, start_mispricing)
    steps = np.minimum(choose_steps(scales, scheme, dt), interval)
    series = record_paths(
        _with_value(equations),
        scheme,
        cells._asdict() | {"mispricing": start_mispricing, "trend": start_trend, "dt": steps},
        seeds,
        points=len(time),
        strides=np.rint(interval / steps).astype(np.intp),
        levels=noise_levels(steps),
        in_pairs=True,
    )

    # A path is missing from where its escape began: after the last point that the step could hold.
    columns = Cells(*(values[:, None] for values in cells))
    is_lost = is_unstable(columns, series[0], steps[:, None]) | ~np.isfinite(series[1])
    is_lost = np.logical_and.accumulate(is_lost[:, ::-1], axis=1)[:, ::-1]
    is_lost[:, 0] = False
    series[:, is_lost] = np.nan
    diverged = is_lost[:, -1] | ~cells.is_stationary
    coarse = is_coarse(cells, scales, scheme, steps)
    return Paths(time, series[0], series[1], series[-1], diverged, coarse, steps)
