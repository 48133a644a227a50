"""`Model.simulate`: long-run statistics, by simulation."""

from typing import Any

import numpy as np

from sweeplab.analyses.dynamics.building import (
    RUN_RESULTS,
    Analysis,
    by_name,
    check_burn_in,
    check_duration,
    model_analysis,
    of_each,
)
from sweeplab.contract import Result
from sweeplab.contract.flags import join_flags
from sweeplab.numerics.arrays import Bools
from sweeplab.numerics.compile.equations import Equations
from sweeplab.numerics.dynamics.pilot import Job
from sweeplab.numerics.dynamics.schedule import TILE
from sweeplab.numerics.dynamics.simulation import simulate_cells

LAW = {
    "_mean": Result("Mean of {}", ""),
    "_std": Result("Standard deviation of {}", ""),
    "_skewness": Result("Skewness of {}"),
    "_kurtosis": Result("Kurtosis of {} (3 for a Gaussian)"),
    "_modes": Result("Number of modes of {}"),
    "_density": Result("Stationary density of {}", "", ("bin",)),
    "": Result("{} at the bin's centre", "", ("bin",), coordinate=True),
}
_ERRORS = {
    "_mean_se": Result("Sampling error of {}_mean", ""),
    "_std_se": Result("Sampling error of {}_std", ""),
}
_RUN = {
    "unsettled": Result("The run is too short for the model"),
    "start_matters": Result("Another start settles where this run never went"),
    "modes_uncertain": Result("The run is too noisy to be sure of a number of modes"),
    "symmetric": Result("The law is proved symmetric, and the statistics use that"),
    "burn_in": Result("Time discarded before the run", ""),
    "duration": Result("Length of the run", ""),
    **RUN_RESULTS,
}


def simulate_of(equations: Equations) -> Analysis:
    results = of_each(equations.series, LAW | _ERRORS) | _RUN
    checks = check_duration, check_burn_in
    # Tiles must be full at each of several steps.
    return model_analysis(
        equations, "simulate", _simulate, results, checks=checks, smallest_batch=4 * TILE
    )


def _naming_series(phrase: str, names: list[str], raised: Bools) -> dict[str, Bools]:
    """A caveat names the series that it is about, unless it is about all of them."""
    of_all = np.asarray(raised.all(axis=0))
    return {phrase: of_all} | {
        f"{phrase} for {n}": row & ~of_all for n, row in zip(names, raised, strict=True)
    }


def _simulate(
    job: Job,
    *,
    duration: float | None = None,
    burn_in: float | None = None,
    dt: float | None = None,
    scheme: str = "heun",
    seed: Any = 0,
) -> dict[str, Any]:
    """Run the model for a long time, and describe the law of each state and output.

    Parameters
    ----------
    **parameters : float or array_like
        The model's own. Arrays of equal length hold one value a cell.
    duration : float, optional
        The length of the run, in the model's unit of time. The default is 100,000, or 2**24 steps
        if that is shorter, and up to 16 times as long for a cell whose modes are then uncertain.
        Memory does not grow with it.
    burn_in : float, optional
        The time to discard first, in the same unit. By default each cell runs until it has
        forgotten its start.
    dt : float, optional
        The step of a continuous model, in its unit of time, such as 0.01. By default each cell
        chooses its own.
    scheme : {"heun", "euler"}
        How a continuous model is stepped. Both give Itô's solution.
    seed : int or array_like
        Cells with the same seed see the same noise.
    start_NAME : float or array_like
        The start of a state, in place of the one that the model declares.

    Returns
    -------
    xarray.Dataset
        For each state and output, ``NAME_mean`` and ``NAME_std`` with their sampling errors,
        ``NAME_skewness``, ``NAME_kurtosis``, ``NAME_modes``, and ``NAME_density`` at the bin
        centres ``NAME``. A cell whose path escapes is ``diverged``, and has no statistics.
        ``flags`` puts every caveat in words.

    Examples
    --------
    >>> @sl.continuous_model(states={"x": 0.0}, shocks=["dw"])
    ... def reverting(x, dt, dw, *, kappa, sigma=1.0):
    ...     return {"x": -kappa * x * dt + sigma * dw}
    >>> round(float(reverting.simulate(kappa=0.5).x_std), 1)
    1.0
    """
    found = simulate_cells(job, duration=duration, burn_in=burn_in, dt=dt)
    names, laws = list(job.equations.series), found.laws
    tables = {suffix: getattr(laws, suffix[1:] or "centres") for suffix in LAW | _ERRORS}
    uncertain = laws.modes_uncertain == 1
    caveats = {
        "diverged": found.diverged,
        **_naming_series("run too short", names, found.too_short),
        "depends on the start": found.start_matters,
        **_naming_series("modes uncertain", names, uncertain),
        "dt too long": found.coarse_step,
        **{
            f"{n} is undefined": ~np.isfinite(std) & ~found.diverged
            for n, std in zip(names, laws.std, strict=True)
        },
    }
    return {
        **by_name(names, tables),
        **{name: getattr(found, name) for name in _RUN if name in found._fields},
        "unsettled": found.too_short.any(axis=0),
        "modes_uncertain": uncertain.any(axis=0),
        "flags": join_flags(caveats),
    }
