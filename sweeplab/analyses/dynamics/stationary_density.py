"""`Model.stationary_density`: the long-run law in continuous time, free of sampling noise."""

from typing import Any

import numpy as np

from sweeplab.analyses.dynamics.building import Analysis, by_name, model_analysis, of_each
from sweeplab.analyses.dynamics.simulate import LAW
from sweeplab.contract import Result
from sweeplab.contract.flags import FLAGS, join_flags
from sweeplab.errors import InputError
from sweeplab.numerics.compile.equations import Equations
from sweeplab.numerics.dynamics.density_estimates import DENSITY_BINS
from sweeplab.numerics.dynamics.pilot import Job
from sweeplab.numerics.dynamics.stationary_laws import stationary_laws

SOLVED = {
    "resolution_error": Result("Largest relative change between the last two grids"),
    "converged": Result("Two grids of different box and spacing agree"),
    "diverged": Result("There is no stationary law"),
    "flags": FLAGS,
}
_MASS_LEFT_OUT = 1e-4  # of the reported bins


def stationary_density_of(equations: Equations) -> Analysis:
    def check_model() -> None:
        if not (equations.is_continuous and equations.shocks and len(equations.states) <= 2):
            raise InputError(
                "stationary_density needs a continuous model with noise and one or two states, "
                f"which {equations.name} is not. simulate gives the densities of any model."
            )

    results = of_each(equations.states, LAW) | SOLVED
    return model_analysis(
        equations, "stationary_density", _solve, results, checks=[check_model], smallest_batch=1
    )


def _solve(job: Job) -> dict[str, Any]:
    """Solve the stationary Fokker–Planck equation of a model with one or two continuous states.

    The grid is refined and widened until two grids agree. Shallow dips that a simulation would need
    a very long run to see are found at once.

    Parameters
    ----------
    **parameters : float or array_like
        The model's own. Arrays of equal length hold one value a cell.
    start_NAME : float or array_like
        A state's start. It matters only where the noise vanishes, so that a state keeps to one
        side.

    Returns
    -------
    xarray.Dataset
        For each state, ``NAME_mean``, ``NAME_std``, ``NAME_skewness``, ``NAME_kurtosis``,
        ``NAME_modes``, and ``NAME_density`` at the bin centres ``NAME``. ``resolution_error``
        estimates their relative error. A cell that is not ``converged`` has no statistics.

    Examples
    --------
    >>> @sl.continuous_model(states={"x": 0.0}, shocks=["dw"])
    ... def reverting(x, dt, dw, *, kappa, sigma=1.0):
    ...     return {"x": -kappa * x * dt + sigma * dw}
    >>> round(float(reverting.stationary_density(kappa=2).x_std), 3)
    0.5
    """
    solutions = list(stationary_laws(job))
    shape = len(job.starts), len(solutions)
    moments, modes = np.full((4, *shape), np.nan), np.full(shape, np.nan)
    bins, errors = np.full((2, *shape, DENSITY_BINS), np.nan), np.full(shape[1], np.nan)
    for cell, (law, _) in enumerate(solutions):
        for state, marginal in enumerate(law.marginals) if law else ():
            errors[cell] = law.error  # type: ignore[union-attr]
            moments[:, state, cell], modes[state, cell] = (
                marginal.moments,
                len(marginal.peaks(errors[cell])),
            )
            bins[:, state, cell] = marginal.binned(_MASS_LEFT_OUT)
    diverged, converged = np.array([solution.diverged for solution in solutions]), ~np.isnan(errors)
    tables = dict(zip(LAW, [*moments, modes, bins[1], bins[0]], strict=True))
    caveats = {
        "diverged": diverged,
        "not converged": ~converged & ~diverged,
        "some moments are infinite or unresolved": converged & np.isnan(moments).any(axis=(0, 1)),
    }
    return by_name(job.equations.states, tables) | {
        "resolution_error": errors,
        "converged": converged,
        "diverged": diverged,
        "flags": join_flags(caveats),
    }
