"""Long-run statistics of the Chiarella model, by simulation."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sweeplab.analyses.chiarella.checks import NOISE_CHECKS
from sweeplab.analyses.chiarella.definition import equations_at
from sweeplab.analyses.chiarella.run_settings import (
    PARAMETERS,
    RUN_CHECKS,
    RUN_RESULTS,
    as_cells,
    check_months,
    limit_work,
    scheme_at,
)
from sweeplab.analyses.dynamics.building import check_scheme
from sweeplab.analyses.requirements import require
from sweeplab.contract import Result, analysis
from sweeplab.contract.flags import join_flags
from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.chiarella.long_runs import choose_burn_in
from sweeplab.numerics.chiarella.scales import LEAST_NOISE, Cells, estimate_scales
from sweeplab.numerics.chiarella.simulation import stationary_statistics
from sweeplab.numerics.chiarella.steps import choose_steps
from sweeplab.numerics.dynamics.schedule import DURATION, TILE

RESULTS = {
    "mispricing_std": Result("Standard deviation of the mispricing", "log price"),
    "mispricing_std_se": Result("Sampling error of mispricing_std", "log price"),
    "kurtosis": Result("Kurtosis of the mispricing (3 for a Gaussian)"),
    "trend_std": Result("Standard deviation of the trend", "log price per month"),
    "modes": Result("Number of modes of the mispricing's density"),
    "dip": Result("1 − the density at zero over its maximum"),
    "dip_se": Result("Sampling error of dip"),
    "density": Result("Stationary density of the mispricing", "per log price", ("bin",)),
    "mispricing": Result("Mispricing at the bin's centre", "log price", ("bin",), coordinate=True),
    "unsettled": Result("The run is too short for the model's relaxation"),
    "start_matters": Result("Another start settles on another attractor"),
    "modes_uncertain": Result("The run is too noisy to be sure of the number of modes"),
    "unresolved": Result("The peaks are narrower than a bin, so dip is too small"),
    "burn_in": Result("Time discarded before the run", "months"),
    "duration": Result("Length of the run", "months"),
    **RUN_RESULTS,
}

_FLAGS = {
    "diverged": "diverged",
    "unsettled": "run too short",
    "start_matters": "depends on the start",
    "modes_uncertain": "modes uncertain",
    "unresolved": "peaks narrower than a bin",
    "coarse_step": "dt too long",
}


def _check_least_noise(sigma_n: ArrayLike) -> None:
    requirement = f"at least {LEAST_NOISE:g} (phase() describes the model without noise)"
    require("sigma_n", sigma_n, lambda s: s >= LEAST_NOISE, requirement)


def _check_months(months: object) -> None:
    if months is not None:
        check_months(months)


def _plan(
    cells: Cells, months: float | None, dt: float | None, scheme: str, lag: int | None
) -> tuple[Floats, Floats]:
    scales, months = estimate_scales(cells), months or DURATION
    span = np.where(cells.is_stationary, months + choose_burn_in(scales, months), 0.0)
    return span, choose_steps(scales, scheme_at(scheme, lag), dt)


@analysis(
    RESULTS,
    checks=[
        *RUN_CHECKS,
        _check_months,
        *NOISE_CHECKS,
        _check_least_noise,
        check_scheme,
        limit_work(_plan),
    ],
    over=[*PARAMETERS, "seed"],
    smallest_batch=4 * TILE,  # tiles must be full at each of several steps
)
def simulate(
    *,
    kappa: ArrayLike,
    kappa3: ArrayLike = 0.0,
    beta: ArrayLike,
    gamma: ArrayLike,
    alpha: ArrayLike,
    sigma_n: ArrayLike,
    noise_ratio: ArrayLike,
    months: float | None = None,
    dt: float | None = None,
    scheme: str = "heun",
    lag: int | None = None,
    seed: ArrayLike = 0,
) -> dict[str, Any]:
    """Simulate the model for `months` after a burn-in, and describe its mispricing.

    `lag=None` is continuous time, stepped by `scheme` ("heun" or "euler"). Each cell chooses its
    own step unless `dt` is given. `lag=0` or `1` is the monthly map. Cells with the same `seed` see
    the same noise. Memory does not grow with `months`.

    A cell whose path escapes, or that has no stationary law, is `diverged` and has no statistics.
    """
    results = stationary_statistics(
        equations_at(lag),
        as_cells(kappa, kappa3, beta, gamma, alpha, sigma_n, noise_ratio),
        np.asarray(seed).astype(np.uint64),
        scheme=scheme_at(scheme, lag),
        lag=None if lag is None else int(lag),
        dt=None if dt is None else float(dt),
        months=None if months is None else float(months),
    )
    results["flags"] = join_flags({phrase: results[name] for name, phrase in _FLAGS.items()})
    return {name: results[name] for name in RESULTS}
