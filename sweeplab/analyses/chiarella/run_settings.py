"""What `simulate` and `trajectory` share: their checks, and the way into the numerics."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sweeplab.analyses.flags import FLAGS
from sweeplab.analyses.requirements import require
from sweeplab.contract import Result
from sweeplab.errors import InputError, unknown_name
from sweeplab.numerics.chiarella.scales import Cells, Floats

MOST_STEPS = 1e11  # in one cell; about two hours

PARAMETERS = "kappa", "kappa3", "beta", "gamma", "alpha", "sigma_n", "noise_ratio"
STEP_RESULTS = {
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


def require_duration(name: str, months: object) -> None:
    if np.ndim(months):  # type: ignore[arg-type]
        raise InputError(f"{name} must be one number for all cells. Use sweep() to vary it.")
    require(name, months, lambda m: np.isfinite(m) & (m > 0), "a positive number of months")


def check_months(months: object) -> None:
    require_duration("months", months)
    require("months", months, lambda m: (m >= 1) & (m <= 1e10), "between 1 and 1e10")


def check_scheme(scheme: object) -> None:
    if not isinstance(scheme, str) or scheme not in ("heun", "euler"):
        raise unknown_name("scheme", scheme, ["heun", "euler"])


def check_dt(dt: Any, lag: object) -> None:
    if dt is not None:
        require_duration("dt", dt)
        if lag is not None and dt != 1:
            raise InputError(
                f"dt={dt} cannot go with lag={lag}, since the monthly map steps by one month. "
                "Leave dt out, or set lag=None for continuous time."
            )


def require_few_steps(cells: Cells, months: Floats, steps: Floats) -> None:
    worst = int(np.argmax(months / steps))
    if (count := months[worst] / steps[worst]) > MOST_STEPS:
        cell = zip(cells._fields, cells, strict=True)
        named = ", ".join(f"{name}={values[worst]:g}" for name, values in cell)
        raise InputError(
            f"The cell with {named} would take {count:.2g} steps of {steps[worst]:.2g} months, "
            f"and the limit is {MOST_STEPS:.0g}. Check that its rates are per month, "
            "or choose fewer months or a longer dt."
        )
