"""One path of the Chiarella model."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sweeplab.analyses.chiarella.checks import check_noise_ratio
from sweeplab.analyses.chiarella.definition import equations_at
from sweeplab.analyses.chiarella.run_settings import (
    PARAMETERS,
    RUN_CHECKS,
    RUN_RESULTS,
    as_cells,
    check_months,
    limit_work,
    require_duration,
    scheme_at,
)
from sweeplab.analyses.dynamics.building import check_scheme
from sweeplab.analyses.requirements import require
from sweeplab.contract import Result, analysis
from sweeplab.contract.flags import join_flags
from sweeplab.errors import InputError
from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.chiarella.paths import path_scales, paths, recording_interval
from sweeplab.numerics.chiarella.scales import Cells
from sweeplab.numerics.chiarella.steps import choose_steps
from sweeplab.numerics.dynamics.schedule import TILE

MOST_POINTS = 10**8  # in one path

RESULTS = {
    "time": Result("Time since the start", "months", ("time",)),
    "price": Result("Log price", "log price", ("time",)),
    "value": Result("Log value", "log price", ("time",)),
    "mispricing": Result("Log price minus log value", "log price", ("time",)),
    "trend": Result("Moving average of returns, less the drift", "log price per month", ("time",)),
    **RUN_RESULTS,
}


def _check_sigma_n(sigma_n: ArrayLike) -> None:
    require("sigma_n", sigma_n, lambda s: np.isfinite(s) & (s >= 0), "finite and at least 0")


def _check_start(start_log_price: ArrayLike, start_log_value: ArrayLike) -> None:
    for name, value in (("start_log_price", start_log_price), ("start_log_value", start_log_value)):
        require(name, value, np.isfinite, "a finite logarithm")


def _check_rates(start_trend: ArrayLike, value_drift: ArrayLike) -> None:
    for name, value in (("start_trend", start_trend), ("value_drift", value_drift)):
        require(name, value, np.isfinite, "a finite rate per month")


def _check_points(months: float, every: float, dt: float | None, lag: int | None) -> None:
    require_duration("every", every)
    require("every", every, lambda e: e <= months, f"at most months ({months:g})")
    if months > MOST_POINTS * recording_interval(every, scheme_at("heun", lag), dt):
        raise InputError(
            f"months={months:g} with every={every:g} would record over {MOST_POINTS:.0g} points. "
            "Raise every, or use simulate(), which keeps statistics only."
        )


def _plan(
    cells: Cells,
    start_log_price: ArrayLike,
    start_log_value: ArrayLike,
    months: float,
    dt: float | None,
    scheme: str,
    lag: int | None,
) -> tuple[float, Floats]:
    scales = path_scales(cells, np.subtract(start_log_price, start_log_value, dtype=float))
    return months, choose_steps(scales, scheme_at(scheme, lag), dt)


def _column(values: ArrayLike) -> Floats:
    return np.asarray(values, dtype=float).reshape(-1, 1)


@analysis(
    RESULTS,
    checks=[
        *RUN_CHECKS,
        check_months,
        _check_sigma_n,
        check_noise_ratio,
        check_scheme,
        _check_start,
        _check_rates,
        _check_points,
        limit_work(_plan),
    ],
    over=[*PARAMETERS, "seed", "start_log_price", "start_log_value", "start_trend", "value_drift"],
    smallest_batch=TILE,
)
def trajectory(
    *,
    kappa: ArrayLike,
    kappa3: ArrayLike = 0.0,
    beta: ArrayLike,
    gamma: ArrayLike,
    alpha: ArrayLike,
    sigma_n: ArrayLike,
    noise_ratio: ArrayLike,
    months: float = 1200,
    dt: float | None = None,
    scheme: str = "heun",
    lag: int | None = None,
    seed: ArrayLike = 0,
    start_log_price: ArrayLike = 0.0,
    start_log_value: ArrayLike = 0.0,
    start_trend: ArrayLike = 0.0,
    value_drift: ArrayLike = 0.0,
    every: float = 1.0,
) -> dict[str, Any]:
    """Simulate one path of the Chiarella model from a given start, without a burn-in.

    `sigma_n=0` gives a path without noise.

    Parameters
    ----------
    start_log_price, start_log_value : float or array_like
        The natural logarithms of the price and the value at time 0, such as ``np.log(100)``. Their
        difference is the first mispricing.
    start_trend : float or array_like
        The trend at time 0, in log price per month. A strong one is about 0.02.
    value_drift : float or array_like
        The growth of the log value per month, such as 0.002. The price shares it, and trend
        followers discount it.
    every : float
        The months between records. It is rounded to a whole number of steps.

    Returns
    -------
    xarray.Dataset
        ``price`` and ``value`` are natural logarithms. A path is missing from where it escapes.

    Examples
    --------
    Without noise or trend followers, a mispricing decays at the rate κ:

    >>> path = sl.trajectory(kappa=0.1, beta=0, gamma=4, alpha=0.2, sigma_n=0, noise_ratio=4,
    ...                      months=10, start_log_price=1)
    >>> round(float(path.mispricing.sel(time=10)), 3)
    0.368

    References
    ----------
    Kurth, Majewski and Bouchaud, arXiv:2505.07820.
    """
    path = paths(
        equations_at(lag),
        as_cells(kappa, kappa3, beta, gamma, alpha, sigma_n, noise_ratio),
        np.asarray(seed).astype(np.uint64),
        np.subtract(start_log_price, start_log_value, dtype=float),
        np.asarray(start_trend, dtype=float),
        scheme=scheme_at(scheme, lag),
        dt=None if dt is None else float(dt),
        months=float(months),
        every=float(every),
    )
    value = path.value + _column(start_log_value) + _column(value_drift) * path.time
    return {
        "time": path.time,
        "price": value + path.mispricing,
        "value": value,
        "mispricing": path.mispricing,
        "trend": path.trend,
        "diverged": path.diverged,
        "time_step": path.time_step,
        "coarse_step": path.coarse_step,
        "flags": join_flags({"diverged": path.diverged, "dt too long": path.coarse_step}),
    }
