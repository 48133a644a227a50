"""What the model does without noise."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sweeplab.analyses.chiarella.checks import DRIFT_CHECKS, LAG_CHECKS
from sweeplab.analyses.chiarella.definition import equations_at
from sweeplab.contract import Result, analysis
from sweeplab.contract.flags import FLAGS, join_flags
from sweeplab.numerics.chiarella.phase_names import PHASES
from sweeplab.numerics.chiarella.phases import portraits
from sweeplab.numerics.chiarella.stability import Models

RESULTS = {
    "phase": Result("deterministic phase"),
    "fixed_point": Result("mispricing at the positive well, or 0", "log price"),
    "eigenvalue_real": Result("real part of the fixed point's eigenvalue", "1/month", ("root",)),
    "eigenvalue_imag": Result("imaginary part of that eigenvalue", "1/month", ("root",)),
    "root": Result("eigenvalue's rank, least stable first", dims=("root",)),
    "hopf_margin": Result("Hopf margin, positive on the stable side", "1/month"),
    "cycle_amplitude": Result("half the range of the outermost cycle", "log price"),
    "cycle_period": Result("period of the outermost cycle", "months"),
    "on_boundary": Result("the fixed point is marginally stable"),
    "unsettled": Result("the search for cycles did not settle"),
    "flags": FLAGS,
}


@analysis(RESULTS, checks=[*DRIFT_CHECKS, *LAG_CHECKS], over=Models._fields, smallest_batch=256)
def phase(
    *,
    kappa: ArrayLike,
    kappa3: ArrayLike = 0.0,
    beta: ArrayLike,
    gamma: ArrayLike,
    alpha: ArrayLike,
    lag: int | None = None,
) -> dict[str, Any]:
    """Say what the Chiarella model does in the long run without noise: rest, cycle or run away.

    Returns
    -------
    xarray.Dataset
        ``phase`` is "stable node", "stable spiral", "limit cycle", "two wells", "wells and cycle",
        "small cycles", "small and large cycles", "flip oscillation", "neutral" or "runaway". The
        eigenvalues and the Hopf margin belong to the origin, or to a well where there are wells.
        For the monthly map, the eigenvalues are multipliers.

    Examples
    --------
    >>> found = sl.phase(kappa=0.05, beta=[0.05, 0.65], gamma=10, alpha=1 / 7)
    >>> found.phase.values.tolist()
    ['stable spiral', 'limit cycle']

    References
    ----------
    Kurth, Majewski and Bouchaud, arXiv:2505.07820, Sec. II.3.
    """
    models = Models(*np.array([kappa, kappa3, beta, gamma, alpha], dtype=float))
    found = portraits(equations_at(lag), models, None if lag is None else int(lag))
    return {
        "phase": np.array(PHASES)[found.phase],
        "fixed_point": found.points.position,
        "eigenvalue_real": found.points.eigenvalues.real,
        "eigenvalue_imag": found.points.eigenvalues.imag,
        "root": np.arange(1, 4),
        "hopf_margin": found.points.hopf_margin,
        "cycle_amplitude": found.amplitude,
        "cycle_period": found.period,
        "on_boundary": found.on_boundary,
        "unsettled": found.unsettled,
        "flags": join_flags(
            {"slow transient": found.unsettled, "on a boundary": found.on_boundary}
        ),
    }
