"""What the analyses that run the noisy model share: checks, results, and a way to the numerics."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sweeplab.analyses.chiarella.checks import DRIFT_CHECKS, LAG_CHECKS
from sweeplab.analyses.requirements import check_seed, require, require_number
from sweeplab.contract import Check, Result, check_arguments
from sweeplab.contract.flags import FLAGS
from sweeplab.errors import InputError
from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.chiarella.scales import Cells
from sweeplab.numerics.chiarella.steps import MAP
from sweeplab.numerics.dynamics.schedule import limit_steps

PARAMETERS = "kappa", "kappa3", "beta", "gamma", "alpha", "sigma_n", "noise_ratio"
RUN_RESULTS = {
    "diverged": Result("The path escaped, or there is no stationary law"),
    "time_step": Result("The step that was taken", "months"),
    "coarse_step": Result("The given dt may bias the spread by more than 1%"),
    "flags": FLAGS,
}


def as_cells(*parameters: ArrayLike) -> Cells:
    """Take the arguments in `PARAMETERS`, in that order."""
    table = np.array(np.broadcast_arrays(*map(np.atleast_1d, parameters)), dtype=float)
    with np.errstate(over="ignore"):
        table[-1] = table[-2] / table[-1]
    return Cells(*table)


def scheme_at(scheme: str, lag: int | None) -> str:
    return scheme if lag is None else MAP


def require_duration(name: str, months: object) -> None:
    require_number(name, months, lambda m: np.isfinite(m) & (m > 0), "a positive number of months")


def check_months(months: object) -> None:
    require_duration("months", months)
    require("months", months, lambda m: (m >= 1) & (m <= 1e10), "between 1 and 1e10")


def check_dt(dt: Any, lag: object) -> None:
    if dt is not None:
        require_duration("dt", dt)
        if lag is not None and dt != 1:
            raise InputError(
                f"dt={dt} cannot go with lag={lag}, since the monthly map steps by one month. "
                "Leave dt out, or set lag=None for continuous time."
            )


RUN_CHECKS = *DRIFT_CHECKS, *LAG_CHECKS, check_seed, check_dt


def limit_work(plan: Callable[..., tuple[ArrayLike, Floats]]) -> Check:
    """The check that no cell takes too many steps.

    `plan` takes the cells and then any arguments by name, and returns their months and their steps.
    """
    names = *PARAMETERS, *check_arguments(plan)[1:]

    def check(*arguments: Any) -> None:
        cells = as_cells(*arguments[: len(PARAMETERS)])
        months, steps = plan(cells, *arguments[len(PARAMETERS) :])
        limit_steps(cells._asdict(), months, steps)

    kind = inspect.Parameter.POSITIONAL_ONLY
    vars(check)["__signature__"] = inspect.Signature([inspect.Parameter(n, kind) for n in names])
    return check
