"""Which combinations of parameters move the mispricing, and which hardly do."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sweeplab.analyses.chiarella.checks import NOISE_CHECKS
from sweeplab.analyses.chiarella.run_settings import (
    PARAMETERS,
    RUN_CHECKS,
    RUN_RESULTS,
    as_cells,
    limit_work,
)
from sweeplab.analyses.requirements import require, require_bool, require_choice, require_number
from sweeplab.contract import Result, analysis
from sweeplab.contract.flags import FLAGS, join_flags
from sweeplab.errors import InputError
from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.chiarella.differences import difference_sums
from sweeplab.numerics.chiarella.hessians import (
    BURN_IN,
    Method,
    Spectra,
    eigenvalue_errors,
    has_settled,
    hessians,
    spectra,
)
from sweeplab.numerics.chiarella.scales import Cells, estimate_scales
from sweeplab.numerics.chiarella.schedule import choose_steps, is_coarse, scheme_code
from sweeplab.numerics.chiarella.tangents import THETA, tangent_sums

_SPECTRUM = {
    "hessian": Result("Hessian of the loss in log parameters", dims=("parameter", "other")),
    "eigenvalue": Result("Eigenvalue of the Hessian", dims=("mode",)),
    "relative_eigenvalue": Result("Eigenvalue over the largest", dims=("mode",)),
    "eigenvector": Result("Eigenvector of the Hessian", dims=("mode", "parameter")),
    "decades": Result("Decades from the smallest eigenvalue to the largest"),
    "parameter": Result("Parameter", dims=("parameter",)),
    "other": Result("Parameter, as the Hessian's second index", dims=("other",)),
    "mode": Result("Rank of the mode, stiffest first", dims=("mode",)),
    "below_rounding": Result("The smallest eigenvalue is lost in rounding"),
    "flags": FLAGS,
}
RESULTS = _SPECTRUM | {
    "eigenvalue_se": Result("Sampling error of the eigenvalue", dims=("mode",)),
    "unsettled": Result("The Hessian depends on the seed or the length of the run"),
    **RUN_RESULTS,
}
AVERAGE_RESULTS = _SPECTRUM | {
    "members": Result("Number of Hessians in the average"),
    "incomplete": Result("Some members have no Hessian, and are left out"),
    "unsettled": Result("The average includes a Hessian that did not settle"),
}


def _check_method(method: object) -> None:
    require_choice("method", method, ("tangent", "forward", "central"))


def _check_months(months: object) -> None:
    require("months", months, lambda m: m >= 100, "at least 100 (the paper uses 10,000)")


def _check_nudge(nudge: object) -> None:
    requirement = "one number from 1e-8 to 0.5 (the paper uses 0.01)"
    require_number("nudge", nudge, lambda d: (d >= 1e-8) & (d <= 0.5), requirement)


def _check_keep_unsettled(keep_unsettled: object) -> None:
    require_bool("keep_unsettled", keep_unsettled)


def _check_step(dt: float | None, months: float) -> None:
    if dt is not None and dt > months / 100:
        raise InputError(f"dt={dt} leaves under 100 steps in {months} months. Choose a shorter dt.")


def _steps(cells: Cells, lag: int | None, dt: float | None) -> tuple[Floats, Any]:
    """Each cell's step in months, and whether it is too long."""
    if lag is not None:  # which spares the map the cost of the scales
        return np.ones_like(cells.kappa), np.zeros(cells.kappa.size, dtype=bool)
    scales, euler = estimate_scales(cells), scheme_code("euler", None)
    steps = choose_steps(scales, euler, dt)
    return steps, is_coarse(cells, scales, euler, steps)


def _plan(cells: Cells, months: float, lag: int | None, dt: float | None) -> tuple[Floats, Floats]:
    return np.where(cells.is_stationary, months + BURN_IN, 0.0), _steps(cells, lag, dt)[0]


def _describe(hessian: Floats, spectrum: Spectra) -> dict[str, Any]:
    return {
        "hessian": hessian,
        "eigenvalue": spectrum.values,
        "relative_eigenvalue": spectrum.values / spectrum.values[:, :1],
        "eigenvector": spectrum.vectors,
        "decades": spectrum.decades,
    }


_LABELS = {"parameter": list(THETA), "other": list(THETA), "mode": list(range(1, 8))}


@analysis(
    RESULTS,
    checks=[
        *RUN_CHECKS,
        *NOISE_CHECKS,
        _check_method,
        _check_months,
        _check_nudge,
        _check_keep_unsettled,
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
    """The Hessian of the mispricing's mean squared change under fixed noise, and its modes.

    `method="tangent"` differentiates each step exactly. "forward" (the paper's) and "central" take
    finite differences of relative size `nudge`. `lag=None` is continuous time, by Euler steps.

    A parameter without influence has no mode, so the linear model's seventh eigenvalue is NaN. On
    cycles and in deep wells the Hessian does not settle: such a cell is `unsettled`, and has no
    numbers unless `keep_unsettled` asks for those of this one path.
    """
    cells = as_cells(kappa, kappa3, beta, gamma, alpha, sigma_n, noise_ratio)
    steps, coarse = _steps(cells, lag, dt)
    sums: Method = tangent_sums
    if method != "tangent":
        sums = functools.partial(difference_sums, nudge=nudge, central=method == "central")
    seeds = np.asarray(seed).astype(np.uint64)
    found = hessians(cells, seeds, steps, lag=int(lag or 0), months=months, method=sums)
    spectrum = spectra(found.mean)
    errors = eigenvalue_errors(found, spectrum.vectors)
    diverged = np.isnan(found.mean[:, 0, 0])
    unsettled = ~diverged & ~has_settled(spectrum.values[:, 0], errors[:, 0], found.offset, months)
    below_rounding = spectrum.below_rounding & ~unsettled
    numbers = _describe(found.mean, spectrum) | {"eigenvalue_se": errors}
    if not keep_unsettled:
        for values in numbers.values():
            values[unsettled] = np.nan
    caveats = {
        "diverged": diverged,
        "does not settle": unsettled,
        "below rounding": below_rounding,
        "dt too long": coarse,
    }
    return {
        **numbers,
        **_LABELS,
        "diverged": diverged,
        "unsettled": unsettled,
        "below_rounding": below_rounding,
        "time_step": steps,
        "coarse_step": coarse,
        "flags": join_flags(caveats),
    }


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
    """The modes of a group's mean Hessian. Members without one are left out, and counted."""
    known = {k: np.asarray(h, dtype=float) for k, h in hessian.items() if np.isfinite(h).all()}
    mean = np.mean([*known.values()] or [np.full((7, 7), np.nan)], axis=0)[None]
    spectrum = spectra(mean)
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
        **{name: values[0] for name, values in _describe(mean, spectrum).items()},
        **_LABELS,
        "members": len(known),
        "incomplete": missing > 0,
        "unsettled": is_unsettled,
        "below_rounding": bool(spectrum.below_rounding[0]),
        "flags": join_flags(caveats),
    }
