"""Whole paths of many cells, from a given start."""

import math
from typing import NamedTuple

import numpy as np

from sweeplab.numerics.arrays import Bools, Floats, Seeds
from sweeplab.numerics.chiarella import stepping as rows
from sweeplab.numerics.chiarella.scales import Cells, Scales, estimate_scales
from sweeplab.numerics.chiarella.schedule import (
    BASE_STEP,
    choose_steps,
    is_coarse,
    is_unstable,
    tiles,
)
from sweeplab.numerics.chiarella.stepping import EULER, Stepping, record


class Paths(NamedTuple):
    time: Floats
    mispricing: Floats  # [cell, time], as are the next two
    trend: Floats
    value: Floats  # its change since the start
    diverged: Bools
    coarse_step: Bools
    time_step: Floats


def recording_interval(every: float, scheme: int, dt: float | None) -> float:
    """The interval nearest to `every` that is a whole number of steps in every cell."""
    if scheme >= EULER and dt is None and every < BASE_STEP:
        return float(2.0 ** round(math.log2(every)))
    step = 1.0 if scheme < EULER else dt or BASE_STEP
    return max(round(every / step), 1) * step


def path_scales(cells: Cells, start_mispricing: Floats) -> Scales:
    """The stationary scales, hastened where the cubic is steeper at the start."""
    scales = estimate_scales(cells)
    with np.errstate(over="ignore"):
        slope = 3 * cells.kappa3 * start_mispricing * start_mispricing
    return scales._replace(fastest_rate=np.maximum(scales.fastest_rate, slope))


def paths(
    cells: Cells,
    seeds: Seeds,
    start_mispricing: Floats,
    start_trend: Floats,
    *,
    scheme: int,
    dt: float | None,
    months: float,
    every: float,
) -> Paths:
    interval = recording_interval(every, scheme, dt)
    time = interval * np.arange(math.floor(months / interval + 1e-9) + 1.0)
    scales = path_scales(cells, start_mispricing)
    steps = np.minimum(choose_steps(scales, scheme, dt), interval)
    series = np.empty((3, len(seeds), len(time)))
    everyone = np.ones(len(seeds), bool)
    for tile in tiles(cells, seeds, steps, everyone, lingers=everyone):
        tile.state[rows.MISPRICING] = start_mispricing[tile.lanes]
        tile.state[rows.TREND] = start_trend[tile.lanes]
        path = np.empty((len(time), 3, len(tile.members)))
        record(tile.state, tile.noise, Stepping(scheme, tile.dt, round(interval / tile.dt)), path)
        series[:, tile.members] = path.transpose(1, 2, 0)

    # A path is missing from where its escape began: after the last point that the step could hold.
    columns = Cells(*(values[:, None] for values in cells))
    is_lost = is_unstable(columns, series[0], steps[:, None]) | ~np.isfinite(series[1])
    is_lost = np.logical_and.accumulate(is_lost[:, ::-1], axis=1)[:, ::-1]
    is_lost[:, 0] = False
    series[:, is_lost] = np.nan
    diverged = is_lost[:, -1] | ~cells.is_stationary
    coarse = is_coarse(cells, scales, scheme, steps)
    return Paths(time, series[0], series[1], series[2], diverged, coarse, steps)
