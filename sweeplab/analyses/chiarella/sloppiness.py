"""Which combinations of parameters move the mispricing, and which hardly do."""

from collections.abc import Mapping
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
)
from sweeplab.analyses.dynamics.sloppiness import RESULTS as OF_ANY_MODEL
from sweeplab.analyses.dynamics.sloppiness import (
    SPECTRUM,
    check_keep_unsettled,
    check_nudge,
    describe_spectrum,
    labels_of,
    report,
)
from sweeplab.analyses.requirements import require, require_choice
from sweeplab.contract import Result, analysis
from sweeplab.contract.flags import join_flags
from sweeplab.errors import InputError
from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.chiarella.scales import Cells, estimate_scales
from sweeplab.numerics.chiarella.steps import choose_steps, is_coarse
from sweeplab.numerics.dynamics.hessians import AMPLIFIED, hessians, spectra
from sweeplab.numerics.dynamics.tangents import METHODS, Sensitivities

THETA = "kappa", "beta", "gamma", "alpha", "sigma_n", "sigma_v", "kappa3"
BURN_IN = 1000.0  # months
_ORIENTATION = np.array([0.3, -0.3, 0.7, 1.0, 1.5, 1.0, 0.5])  # steady for the paper's six modes

RESULTS = OF_ANY_MODEL | RUN_RESULTS
AVERAGE_RESULTS = SPECTRUM | {
    "members": Result("Number of Hessians in the average"),
    "incomplete": Result("Some members have no Hessian, and are left out"),
    "unsettled": Result("The average includes a Hessian that did not settle"),
}


def _check_method(method: object) -> None:
    require_choice("method", method, METHODS)


def _check_months(months: object) -> None:
    check_months(months)
    require("months", months, lambda m: m >= 100, "at least 100 (the paper uses 10,000)")


def _check_step(dt: float | None, months: float) -> None:
    if dt is not None and dt > months / 100:
        raise InputError(f"dt={dt} leaves under 100 steps in {months} months. Choose a shorter dt.")


def _steps(cells: Cells, lag: int | None, dt: float | None) -> tuple[Floats, Any]:
    """Each cell's step in months, and whether it is too long."""
    if lag is not None:  # which spares the map the cost of the scales
        return np.ones_like(cells.kappa), np.zeros(cells.kappa.size, dtype=bool)
    scales = estimate_scales(cells)
    steps = choose_steps(scales, "euler", dt)
    return steps, is_coarse(cells, scales, "euler", steps)


def _plan(cells: Cells, months: float, lag: int | None, dt: float | None) -> tuple[Floats, Floats]:
    return np.where(cells.is_stationary, months + BURN_IN, 0.0), _steps(cells, lag, dt)[0]


@analysis(
    RESULTS,
    checks=[
        *RUN_CHECKS,
        *NOISE_CHECKS,
        _check_method,
        _check_months,
        check_nudge,
        check_keep_unsettled,
        _check_step,
        limit_work(_plan),
    ],
    over=[*PARAMETERS, "seed"],
    smallest_batch=64,
)
def sloppiness(
    *,
    kappa: ArrayLike,
    kappa3: ArrayLike = 0.0,
    beta: ArrayLike,
    gamma: ArrayLike,
    alpha: ArrayLike,
    sigma_n: ArrayLike,
    noise_ratio: ArrayLike,
    method: str = "tangent",
    nudge: float = 0.01,
    months: float = 10_000,
    lag: int | None = 0,
    dt: float | None = None,
    seed: ArrayLike = 0,
    keep_unsettled: bool = False,
) -> dict[str, Any]:
    """Find which combinations of parameters move the mispricing, and which hardly do.

    The loss is the mispricing's mean squared change when the parameters change and the noise does
    not. The eigenvectors of its Hessian, in log parameters, are those combinations. Continuous
    time (`lag=None`) takes Euler steps.

    Parameters
    ----------
    method : {"tangent", "forward", "central"}
        "tangent" differentiates each step exactly. The others take finite differences, and
        "forward" is the paper's.
    nudge : float
        The relative size of a finite difference. The paper uses 0.01.
    months : float
        The length of the run, in months, after a burn-in of 1,000. It must be at least 100.
    keep_unsettled : bool
        Report the numbers of an `unsettled` cell, which describe this one path only.

    Returns
    -------
    xarray.Dataset
        Start with ``decades`` and ``eigenvector``. A parameter without influence has no mode, so
        the linear model's seventh eigenvalue is NaN. On cycles and in deep wells the Hessian does
        not settle, and such a cell has no numbers.

    Examples
    --------
    >>> us = sl.sloppiness(kappa=0.027, beta=0.076, gamma=4.168, alpha=0.2, sigma_n=0.043,
    ...                    noise_ratio=3.9)
    >>> round(float(us.decades))
    6

    References
    ----------
    Kurth, Majewski and Bouchaud, arXiv:2505.07820, Sec. VI.
    """
    cells = as_cells(kappa, kappa3, beta, gamma, alpha, sigma_n, noise_ratio)
    steps, coarse = _steps(cells, lag, dt)
    found = hessians(
        Sensitivities(equations_at(lag), "euler", "mispricing", THETA, method),
        cells._asdict() | {"dt": steps, "nudge": np.full_like(steps, nudge)},
        np.asarray(seed).astype(np.uint64),
        cells.is_stationary,
        burn_in=np.full_like(steps, BURN_IN),
        duration=np.full_like(steps, months),
    )
    spectrum = spectra(found.mean, _ORIENTATION)
    # A large eigenvalue must come from a run that is long beside it. A path that stays in one well
    # looks steady, but its mean gives it away.
    is_mixed = (spectrum.values[:, 0] < max(months / 10, AMPLIFIED)) & (found.offset < 0.5)
    diverged = np.isnan(found.mean[:, 0, 0])
    results = report(found, spectrum, diverged, is_mixed, coarse, keep_unsettled=keep_unsettled)
    return results | labels_of(THETA) | {"time_step": steps}


def _check_group(hessian: object) -> None:
    if not isinstance(hessian, Mapping) or not hessian:
        raise InputError(
            "hessian must map each case's label to its Hessian. In a sweep, pass a sloppiness "
            'cube as inputs=, with group_by="asset_class".'
        )
    for label, matrix in hessian.items():
        values = np.asarray(matrix)
        if values.shape != (7, 7) or values.dtype.kind not in "iuf":
            raise InputError(f"The Hessian of {label!r} must be sloppiness()'s 7×7 `hessian`.")


@analysis(AVERAGE_RESULTS, checks=[_check_group])
def average_sloppiness(
    *, hessian: Mapping[Any, ArrayLike], unsettled: Mapping[Any, bool] | bool = False
) -> dict[str, Any]:
    """Average the Hessians of a group of assets, and find the modes of that mean.

    In a sweep, pass a cube of `sloppiness` as ``inputs``, with ``group_by="asset_class"``.

    Parameters
    ----------
    hessian : dict
        Maps each member's label to the 7×7 ``hessian`` that `sloppiness` gave it. A member whose
        Hessian is missing is left out.
    unsettled : dict or bool
        Whether each member's Hessian is unsettled, by the same labels, or one answer for all.

    Returns
    -------
    xarray.Dataset
        The spectrum, under the names that `sloppiness` uses.

    Examples
    --------
    >>> common = dict(beta=0.076, gamma=4.168, alpha=0.2, sigma_n=0.043, noise_ratio=3.9)
    >>> each = {kappa: sl.sloppiness(kappa=kappa, **common).hessian for kappa in (0.03, 0.05)}
    >>> int(sl.average_sloppiness(hessian=each).members)
    2

    References
    ----------
    Kurth, Majewski and Bouchaud, arXiv:2505.07820, Sec. VI.
    """
    known = {k: np.asarray(h, dtype=float) for k, h in hessian.items() if np.isfinite(h).all()}
    mean = np.mean([*known.values()] or [np.full((7, 7), np.nan)], axis=0)[None]
    spectrum = spectra(mean, _ORIENTATION)
    is_unsettled = any(
        unsettled.get(label) if isinstance(unsettled, Mapping) else unsettled for label in known
    )
    missing = len(hessian) - len(known)
    caveats = {
        f"leaves out {missing} of {len(hessian)}": missing > 0,
        "does not settle": is_unsettled,
        "below rounding": spectrum.below_rounding[0],
    }
    return {
        **{name: values[0] for name, values in describe_spectrum(mean, spectrum).items()},
        **labels_of(THETA),
        "members": len(known),
        "incomplete": missing > 0,
        "unsettled": is_unsettled,
        "below_rounding": bool(spectrum.below_rounding[0]),
        "flags": join_flags(caveats),
    }
