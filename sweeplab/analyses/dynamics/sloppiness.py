"""`Model.sloppiness`: which combinations of parameters move a series, and which hardly do."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sweeplab.analyses.dynamics.building import (
    RUN_RESULTS,
    Analysis,
    check_burn_in,
    check_duration,
    model_analysis,
)
from sweeplab.analyses.requirements import require_bool, require_choice, require_number
from sweeplab.contract import Result
from sweeplab.contract.flags import FLAGS, join_flags
from sweeplab.errors import InputError
from sweeplab.numerics.arrays import Bools, Floats
from sweeplab.numerics.compile.equations import Equations
from sweeplab.numerics.dynamics.hessians import (
    Hessians,
    Spectra,
    eigenvalue_errors,
    is_precise,
    spectra,
)
from sweeplab.numerics.dynamics.pilot import Job
from sweeplab.numerics.dynamics.sensitive_runs import has_jumps, sensitive_runs
from sweeplab.numerics.dynamics.tangents import METHODS

SPECTRUM = {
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
RESULTS = SPECTRUM | {
    "eigenvalue_se": Result("Sampling error of the eigenvalue", dims=("mode",)),
    "unsettled": Result("The Hessian depends on the seed or the length of the run"),
    **RUN_RESULTS,
}


def check_nudge(nudge: object) -> None:
    requirement = "one number from 1e-8 to 0.5 (the paper uses 0.01)"
    require_number("nudge", nudge, lambda d: (d >= 1e-8) & (d <= 0.5), requirement)


def check_keep_unsettled(keep_unsettled: object) -> None:
    require_bool("keep_unsettled", keep_unsettled)


def labels_of(parameters: Sequence[str]) -> dict[str, Any]:
    return {
        "parameter": [*parameters],
        "other": [*parameters],
        "mode": [*range(1, len(parameters) + 1)],
    }


def describe_spectrum(hessian: Floats, spectrum: Spectra) -> dict[str, Any]:
    return {
        "hessian": hessian,
        "eigenvalue": spectrum.values,
        "relative_eigenvalue": spectrum.values / spectrum.values[:, :1],
        "eigenvector": spectrum.vectors,
        "decades": spectrum.decades,
    }


def report(
    found: Hessians,
    spectrum: Spectra,
    diverged: Bools,
    is_mixed: Bools,
    coarse: Bools,
    *,
    keep_unsettled: bool,
    caveats: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """The numbers and the flags. A cell that has not settled keeps its numbers only on request."""
    errors = eigenvalue_errors(found, spectrum.vectors)
    unsettled = ~diverged & ~(is_mixed & is_precise(spectrum.values[:, 0], errors[:, 0]))
    below_rounding = spectrum.below_rounding & ~unsettled
    numbers = describe_spectrum(found.mean, spectrum) | {"eigenvalue_se": errors}
    if not keep_unsettled:
        for values in numbers.values():
            values[unsettled] = np.nan
    raised = {
        "diverged": diverged,
        "does not settle": unsettled,
        "below rounding": below_rounding,
        "dt too long": coarse,
    }
    return numbers | {
        "diverged": diverged,
        "unsettled": unsettled,
        "below_rounding": below_rounding,
        "coarse_step": coarse,
        "flags": join_flags({**raised, **(caveats or {})}),
    }


def sloppiness_of(equations: Equations) -> Analysis:
    def check_choices(of: str | None, method: str | None) -> None:
        if not equations.parameters:
            raise InputError(f"{equations.name} has no parameters, and so no sloppiness.")
        require_choice("of", equations.states[0] if of is None else of, equations.series)
        require_choice("method", "tangent" if method is None else method, METHODS)

    checks = check_choices, check_duration, check_burn_in, check_nudge, check_keep_unsettled
    return model_analysis(
        equations, "sloppiness", _sloppiness, RESULTS, checks=checks, smallest_batch=64
    )


def _sloppiness(
    job: Job,
    *,
    of: str | None = None,
    duration: float | None = None,
    burn_in: float | None = None,
    dt: float | None = None,
    scheme: str = "heun",
    method: str | None = None,
    nudge: float = 0.01,
    keep_unsettled: bool = False,
    seed: Any = 0,
) -> dict[str, Any]:
    """The Hessian of a series' mean squared change under fixed noise, and its modes.

    With J[t, i] = θᵢ ∂x[t]/∂θᵢ over N steps, the Hessian is 2 JᵀJ / (N Var x).

    Parameters
    ----------
    **parameters : float or array_like
        The model's own. One that is zero, or has no influence, has no mode.
    of : str, optional
        The state or output x. The default is the first state.
    duration : float, optional
        The length of the run, in the model's unit of time. The default is 10,000, or 2**20 steps
        if that is shorter.
    method : {"tangent", "forward", "central"}, optional
        The default differentiates each step exactly. Derivatives cannot see a jump, so a model that
        switches on its states or shocks gets central differences.
    nudge : float
        The relative size of a finite difference, usually 0.01.
    keep_unsettled : bool
        Report the numbers of a cell that does not settle, which describe this one path only.
    burn_in, dt, scheme, seed, start_NAME
        As in `simulate`.

    Returns
    -------
    xarray.Dataset
        ``hessian``, its ``eigenvalue`` (with ``eigenvalue_se``) and ``eigenvector`` along ``mode``,
        and the ``decades`` that they span. On a cycle or in chaos a nudge is never forgotten, so
        the Hessian grows with the run: such a cell is ``unsettled``, and has no numbers.

    Examples
    --------
    >>> @sl.continuous_model(states={"x": 0.0}, shocks=["dw"])
    ... def reverting(x, dt, dw, *, kappa, sigma=1.0):
    ...     return {"x": -kappa * x * dt + sigma * dw}
    >>> found = reverting.sloppiness(kappa=0.5)
    >>> abs(found.eigenvector.sel(mode=1)).idxmax("parameter").item()
    'sigma'
    """
    of = of or job.equations.states[0]
    jumps = has_jumps(job.equations.needed_for(of))
    method = method or ("central" if jumps else "tangent")
    runs = sensitive_runs(job, of, method, nudge=nudge, duration=duration, burn_in=burn_in, dt=dt)
    names = list(job.equations.parameters)
    spectrum = spectra(runs.hessians.mean, 1 / np.sqrt(np.arange(len(names), dtype=float) + 1))
    caveat = "ignores the model's jumps" if method == "tangent" else "may depend on nudge"
    results = report(
        runs.hessians,
        spectrum,
        runs.diverged,
        runs.forgets,
        runs.coarse_step,
        keep_unsettled=keep_unsettled,
        caveats={caveat: jumps},
    )
    return results | labels_of(names) | {"time_step": runs.time_step}
