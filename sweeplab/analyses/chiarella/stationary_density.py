"""The mispricing's stationary law in continuous time, free of sampling noise."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sweeplab.analyses.chiarella.checks import DRIFT_CHECKS, NOISE_CHECKS, check_lag
from sweeplab.analyses.chiarella.definition import equations_at
from sweeplab.analyses.chiarella.run_settings import PARAMETERS, as_cells
from sweeplab.analyses.chiarella.simulate import RESULTS as SIMULATED
from sweeplab.analyses.dynamics.stationary_density import SOLVED
from sweeplab.contract import Result, analysis
from sweeplab.contract.flags import join_flags
from sweeplab.numerics.chiarella.stationary_law import Law, stationary_law
from sweeplab.numerics.dynamics.density_estimates import DENSITY_BINS

_AS_SIMULATED = "mispricing_std", "kurtosis", "trend_std", "modes", "dip", "density"
RESULTS = {
    **{
        name: SIMULATED[name]._replace(long_name=f"{SIMULATED[name].long_name}, continuous time")
        for name in _AS_SIMULATED
    },
    "mispricing": SIMULATED["mispricing"],
    "mode_position": Result("Distance of the highest mode from zero, continuous time", "log price"),
    "dynamics": Result("The model whose law this is"),
    "lag_ignored": Result("The parameters are the monthly map's, whose law differs"),
    **SOLVED,
}


@analysis(RESULTS, checks=[*DRIFT_CHECKS, *NOISE_CHECKS, check_lag], over=PARAMETERS)
def stationary_density(
    *,
    kappa: ArrayLike,
    kappa3: ArrayLike = 0.0,
    beta: ArrayLike,
    gamma: ArrayLike,
    alpha: ArrayLike,
    sigma_n: ArrayLike,
    noise_ratio: ArrayLike,
    lag: int | None = None,
) -> dict[str, Any]:
    """Find the long-run law of the Chiarella model's mispricing, free of sampling noise.

    It solves the stationary Fokker–Planck equation, on a grid that is refined and widened until
    two grids agree.

    Parameters
    ----------
    lag : {1, 0}, optional
        Accepted so that a calibration can be passed on, and it only raises `lag_ignored`. The law
        is always that of continuous time. For the monthly map's, use `simulate`.

    Returns
    -------
    xarray.Dataset
        The statistics of `simulate`, under the same names. A cell where no two grids agree is not
        ``converged``, and has none.

    Examples
    --------
    >>> us = dict(kappa=-0.002, kappa3=0.222, beta=0.099, gamma=4.17, alpha=0.2, sigma_n=0.042,
    ...           noise_ratio=3.8)
    >>> law = sl.stationary_density(**us)
    >>> round(float(law.mispricing_std), 2), int(law.modes)
    (0.24, 2)
    """
    cells = as_cells(kappa, kappa3, beta, gamma, alpha, sigma_n, noise_ratio)
    diverged = ~cells.is_stationary
    laws = [
        None if diverged[cell] else stationary_law(equations_at(None), cells.take(np.array([cell])))
        for cell in range(diverged.size)
    ]
    converged = np.array([law is not None for law in laws])
    no_bins = np.full(DENSITY_BINS, np.nan)
    missing = [no_bins if RESULTS[name].dims else np.nan for name in Law._fields]
    columns = zip(*(law or missing for law in laws), strict=True)
    lag_ignored = np.full(diverged.size, lag is not None)
    caveats = {
        "diverged": diverged,
        "not converged": ~converged & ~diverged,
        "continuous time, not the monthly map": lag_ignored,
    }
    return {
        **{
            name: np.array(column, float) for name, column in zip(Law._fields, columns, strict=True)
        },
        "dynamics": np.full(diverged.size, "continuous time"),
        "converged": converged,
        "diverged": diverged,
        "lag_ignored": lag_ignored,
        "flags": join_flags(caveats),
    }
