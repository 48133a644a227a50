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
    """Solve the stationary Fokker–Planck equation, and describe the mispricing as `simulate` does.

    This is always the continuous-time model. A `lag`, which a calibration passes on, only raises
    the flag `lag_ignored`; for the monthly map's law, use `simulate`.

    The grid is refined and widened until two grids agree. A cell where they never do is not
    `converged`, and has no statistics.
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
