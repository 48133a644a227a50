"""`Model.phase`: what the model does in the long run without noise."""

from typing import Any

import numpy as np

from sweeplab.analyses.dynamics.building import Analysis, by_name, model_analysis, of_each
from sweeplab.analyses.requirements import require_count
from sweeplab.contract import Result
from sweeplab.contract.flags import FLAGS, join_flags
from sweeplab.numerics.compile.equations import Equations
from sweeplab.numerics.dynamics.attractor_names import ATTRACTORS, Attractor
from sweeplab.numerics.dynamics.attractors import follow_orbits
from sweeplab.numerics.dynamics.coexistence import count_attractors
from sweeplab.numerics.dynamics.pilot import Job

_RESULTS = {
    "phase": Result("Attractor without noise"),
    "lyapunov": Result("Largest Lyapunov exponent", "per unit of time"),
    "lyapunov_se": Result("Error of lyapunov from the orbit's finite length", "per unit of time"),
    "period": Result("Period of the cycle", ""),
    "attractors": Result("Number of attractors reached from several starts"),
    "diverged": Result("The orbit escaped, or became undefined"),
    "unsettled": Result("The orbit was still changing, so phase is the best guess"),
    "flags": FLAGS,
}
_OF_SERIES = {
    "_min": Result("Least {} on the attractor", ""),
    "_max": Result("Greatest {} on the attractor", ""),
    "_orbit": Result("{} on the attractor", "", ("point",)),
}


def _check_counts(starts: int, steps: int) -> None:
    require_count("starts", starts, 1, 256)
    require_count("steps", steps, 2048, 10**9)


def phase_of(equations: Equations) -> Analysis:
    results = _RESULTS | of_each(equations.series, _OF_SERIES)
    return model_analysis(
        equations, "phase", _phase, results, checks=[_check_counts], smallest_batch=1024
    )


def _phase(job: Job, *, starts: int = 8, steps: int = 2**17) -> dict[str, Any]:
    """Find the attractor that the model reaches from its start when every shock is zero.

    Parameters
    ----------
    **parameters : float or array_like
        The model's own. Arrays of equal length hold one value a cell.
    starts : int
        The number of starts from which attractors are counted. One is about eight times as fast.
    steps : int
        The most steps of an orbit. A continuous model's steps adapt to it. Raise this for slow
        transients, or for a more precise exponent.
    start_NAME : float or array_like
        The start of a state, in place of the one that the model declares.

    Returns
    -------
    xarray.Dataset
        ``phase`` is "fixed point", "cycle", "quasi-periodic", "chaos" or "diverged". With it come
        the largest exponent ``lyapunov``, the ``period``, each series' range, and ``NAME_orbit``
        for an orbit diagram: 64 successive values of a map, or local maxima of a flow.
        ``attractors`` above one means that the outcome depends on the start.

    Examples
    --------
    >>> @sl.discrete_model(states={"x": 0.2})
    ... def logistic(x, *, r):
    ...     return {"x": r * x * (1 - x)}
    >>> logistic.phase(r=[2.5, 3.5, 4.0]).phase.values.tolist()
    ['fixed point', 'cycle', 'chaos']
    """
    found = follow_orbits(job.equations, job.parameters, job.starts, int(steps), is_rough=False)
    attractors = count_attractors(job, found, int(starts), int(steps))
    diverged = found.kind == Attractor.DIVERGED
    tables = {"_min": found.low, "_max": found.high, "_orbit": found.points.swapaxes(1, 2)}
    caveats = {"slow transient": ~found.settled, "depends on the start": attractors + diverged > 1}
    return {
        "phase": np.array(ATTRACTORS)[found.kind],
        "lyapunov": found.exponent,
        "lyapunov_se": found.exponent_se,
        "period": found.period,
        "attractors": attractors,
        **by_name(job.equations.series, tables),
        "diverged": diverged,
        "unsettled": ~found.settled,
        "flags": join_flags(caveats),
    }
