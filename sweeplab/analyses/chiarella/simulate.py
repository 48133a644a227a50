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
    """Simulate the Chiarella model for a long time, and describe the law of its mispricing.

    The run follows a burn-in, and only sums and histograms are kept, so memory does not grow with
    its length. Cells with the same `seed` see the same noise.

    Parameters
    ----------
    months : float, optional
        The length of the run, in months. By default it is 100,000, and a cell that is then
        `unsettled` or has `modes_uncertain` is run again for 400,000 and, if need be, 1,600,000.
        A length that you give is never changed.

    Returns
    -------
    xarray.Dataset
        Start with ``mispricing_std``, ``modes`` and ``flags``. A cell whose path escapes, or that
        has no stationary law, is ``diverged`` and has no statistics.

    Examples
    --------
    >>> us = dict(kappa=-0.002, kappa3=0.222, beta=0.099, gamma=4.17, alpha=0.2, sigma_n=0.042,
    ...           noise_ratio=3.8)
    >>> run = sl.simulate(**us)
    >>> round(float(run.mispricing_std), 2), int(run.modes)
    (0.24, 2)

    References
    ----------
    Kurth, Majewski and Bouchaud, arXiv:2505.07820.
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
