"""Paths of any model, each at a step that is short enough for all that it meets."""

from typing import NamedTuple

import numpy as np

from sweeplab.numerics.arrays import Bools, Floats
from sweeplab.numerics.dynamics.paths import record_paths
from sweeplab.numerics.dynamics.pilot import ESCAPED, Job
from sweeplab.numerics.dynamics.rates import rates_along
from sweeplab.numerics.dynamics.schedule import (
    BASE_STEP,
    halved_to,
    is_coarse,
    limit_steps,
    noise_levels,
)

_ATTEMPTS = 4
_POINTS_SEEN = 128


class Trajectories(NamedTuple):
    series: Floats  # [series, cell, time]; NaN from where a path escapes
    diverged: Bools
    coarse_step: Bools
    time_step: Floats


def trajectories(job: Job, dt: float | None, interval: float, points: int) -> Trajectories:
    """Record each cell at `points` times. A given `dt` must divide the `interval` between them."""
    equations, cells, count = job.equations, len(job.seeds), len(job.starts)
    is_adaptive = job.chooses_steps(dt)
    base, duration = BASE_STEP, interval * (points - 1)
    if is_adaptive:  # a step that is the interval, halved or doubled
        base = float(np.ldexp(interval, -int(np.ceil(np.log2(interval / BASE_STEP)))))
        steps = np.minimum(job.first_steps(base), interval)
    else:
        steps = np.full(cells, float(dt or 1))
    series = np.empty((len(equations.series), cells, points))
    diverged, coarse = np.zeros((2, cells), bool)
    active = np.arange(cells)
    for attempt in range(_ATTEMPTS):
        part, used = job.take(active), steps[active]
        limit_steps(part.parameters, duration, used)
        path = record_paths(
            equations,
            job.scheme,
            part.values(used),
            part.seeds,
            points=points,
            strides=np.rint(interval / used).astype(np.intp),
            levels=noise_levels(used, base),
            with_drift_changes=True,
        )
        path, drift_changes = path[: len(series)], path[len(series) :, :, -1] * used / duration
        is_lost = np.logical_or.accumulate(~(abs(path[:count]) < ESCAPED).all(axis=0), axis=1)
        path[:, is_lost] = np.nan
        series[:, active], diverged[active] = path, is_lost[:, -1]
        if not equations.is_continuous:
            break
        seen = path[:count, :, :: -(-points // _POINTS_SEEN)]
        at = part.parameters, seen, used, np.nan_to_num(np.ptp(seen, axis=2))
        accurate = rates_along(
            equations, job.scheme, *at, horizon=duration, drift_changes=drift_changes
        ).accurate_step
        coarse[active] = ~diverged[active] & is_coarse(used, accurate, job.scheme)
        # An escape may be the step's fault, and a finer one follows the same Brownian path.
        wanted = np.where(diverged[active], used / 8, np.maximum(accurate, used / 8))
        is_redone = (wanted < 0.7 * used) & (is_adaptive and attempt + 1 < _ATTEMPTS)
        active = active[is_redone]
        steps[active] = halved_to(wanted[is_redone], base)
        if not active.size:
            break
    return Trajectories(series, diverged, coarse, steps)
