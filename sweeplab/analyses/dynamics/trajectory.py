"""`Model.trajectory`: one path."""

import math
from typing import Any

import numpy as np

from sweeplab.analyses.dynamics.building import (
    RUN_RESULTS,
    Analysis,
    by_name,
    check_duration,
    model_analysis,
    of_each,
    require_time,
)
from sweeplab.contract import Result
from sweeplab.contract.flags import join_flags
from sweeplab.errors import InputError
from sweeplab.numerics.compile.equations import Equations
from sweeplab.numerics.dynamics.pilot import Job
from sweeplab.numerics.dynamics.schedule import TILE
from sweeplab.numerics.dynamics.trajectories import trajectories

MOST_POINTS = 10**8  # of one cell, over all its series
_DURATION = 1000.0
_USUAL_POINTS = 4000


def _interval(
    equations: Equations, duration: float, every: float | None, dt: float | None
) -> float:
    """The time between records, which is a whole number of any given step."""
    if not equations.is_continuous:
        return float(max(round(every or 1), 1))
    every = every or 2.0 ** round(math.log2(duration / _USUAL_POINTS))
    return float(every if dt is None else max(round(every / dt), 1) * dt)


def trajectory_of(equations: Equations) -> Analysis:
    def check_points(duration: float | None, every: float | None, dt: float | None) -> None:
        require_time("every", every)
        duration = duration or _DURATION
        points = duration / _interval(equations, duration, every, dt)
        if points < 1 - 1e-9:
            raise InputError(f"duration={duration:g} is shorter than one step, or than every.")
        if points * len(equations.series) > MOST_POINTS:
            raise InputError(
                f"duration={duration:g} would record over {MOST_POINTS:.0g} numbers. Raise every, "
                "or use simulate(), which keeps statistics only."
            )

    time = {"time": Result("Time since the start", "", ("time",))}
    results = time | of_each(equations.series, {"": Result("{}", "", ("time",))}) | RUN_RESULTS
    checks = check_duration, check_points
    return model_analysis(
        equations, "trajectory", _trajectory, results, checks=checks, smallest_batch=TILE
    )


def _trajectory(
    job: Job,
    *,
    duration: float = _DURATION,
    every: float | None = None,
    dt: float | None = None,
    scheme: str = "heun",
    seed: Any = 0,
) -> dict[str, Any]:
    """Follow the model from its start, without a burn-in.

    Parameters
    ----------
    **parameters : float or array_like
        The model's own. Arrays of equal length hold one value a cell.
    duration : float
        The length of the path, in the model's unit of time.
    every : float, optional
        The time between records. By default a discrete model records each step, and a continuous
        one about 4,000 points.
    dt, scheme, seed, start_NAME
        As in `simulate`.

    Returns
    -------
    xarray.Dataset
        Each state and output along ``time``. A path is missing from where it escapes, and is then
        ``diverged``.

    Examples
    --------
    >>> @sl.continuous_model(states={"x": 0.0}, shocks=["dw"])
    ... def reverting(x, dt, dw, *, kappa, sigma=1.0):
    ...     return {"x": -kappa * x * dt + sigma * dw}
    >>> path = reverting.trajectory(kappa=0.1, sigma=0, start_x=1, duration=10, every=1)
    >>> round(float(path.x.sel(time=10)), 3)
    0.368
    """
    duration = duration or _DURATION
    interval = _interval(job.equations, duration, every, dt)
    time = interval * np.arange(math.floor(duration / interval + 1e-9) + 1.0)
    found = trajectories(job, dt, interval, len(time))
    return {
        "time": time,
        **by_name(job.equations.series, {"": found.series}),
        "diverged": found.diverged,
        "time_step": found.time_step,
        "coarse_step": found.coarse_step,
        "flags": join_flags({"diverged": found.diverged, "dt too long": found.coarse_step}),
    }
