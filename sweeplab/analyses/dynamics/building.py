"""What a model's analyses share: their arguments, their checks, and the way to the numerics."""

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from sweeplab.analyses.requirements import check_seed, require, require_choice, require_number
from sweeplab.contract import Check, Result, analysis
from sweeplab.contract.flags import FLAGS
from sweeplab.numerics.compile.equations import Equations
from sweeplab.numerics.dynamics.pilot import Job
from sweeplab.numerics.dynamics.schemes import SCHEMES

Analysis = Callable[..., xr.Dataset]

RUN_RESULTS = {
    "diverged": Result("The path escaped, or became undefined"),
    "time_step": Result("The step that was taken", ""),
    "coarse_step": Result("The step may bias a spread by more than 1%"),
    "flags": FLAGS,
}


def model_analysis(
    equations: Equations,
    name: str,
    compute: Callable[..., Mapping[str, Any]],
    results: Mapping[str, Result],
    *,
    checks: Iterable[Check] = (),
    smallest_batch: int,
) -> Analysis:
    """Make an analysis of the model's parameters, its starts, and the settings of `compute`.

    `compute` takes a `Job`, and then its settings by keyword. If `seed` or `scheme` is one of them,
    the job holds it too. Its docstring becomes the analysis's.
    """
    settings = {p.name: p.default for p in list(inspect.signature(compute).parameters.values())[1:]}
    starts = {f"start_{state}": start for state, start in equations.starts.items()}
    defaults = {
        n: inspect.Parameter.empty if v is None else v for n, v in equations.parameters.items()
    }
    labels = {name for name, result in results.items() if result.dims == (name,)}

    def bare(**arguments: Any) -> dict[str, Any]:
        table = np.array([arguments[start] for start in starts], dtype=float)
        job = Job(
            equations,
            arguments.get("scheme", "euler") if equations.is_continuous else "euler",
            {name: np.asarray(arguments[name], dtype=float) for name in defaults},
            table,
            np.asarray(arguments.get("seed", np.zeros(table.shape[1]))).astype(np.uint64),
        )
        given = {setting: arguments[setting] for setting in settings}
        pieces = np.split(
            np.arange(table.shape[1]), range(4 * smallest_batch, table.shape[1], 4 * smallest_batch)
        )
        parts = [compute(job.take(piece), **given) for piece in pieces]
        return {
            name: values if name in labels else np.concatenate([part[name] for part in parts])
            for name, values in parts[0].items()
        }

    kind = inspect.Parameter.KEYWORD_ONLY
    arguments = [
        inspect.Parameter(n, kind, default=v) for n, v in (defaults | settings | starts).items()
    ]
    vars(bare)["__signature__"] = inspect.Signature(arguments)
    bare.__name__, bare.__qualname__, bare.__doc__ = (
        name,
        f"{equations.name}.{name}",
        compute.__doc__,
    )
    usual = {"seed": check_seed, "scheme": check_scheme, "dt": _check_dt(equations.is_continuous)}
    return analysis(
        results,
        checks=[
            *(_check_number(name, may_be_infinite=name in defaults) for name in defaults | starts),
            *(check for setting, check in usual.items() if setting in settings),
            *checks,
        ],
        over=[*defaults, *starts, *({"seed"} & {*settings})],
        smallest_batch=smallest_batch,
        attrs={"model": equations.text},
    )(bare)


@functools.cache
def _check_number(name: str, *, may_be_infinite: bool) -> Check:
    def check(values: Any) -> None:
        if may_be_infinite:
            require(name, values, lambda x: ~np.isnan(x), "a number")
        else:
            require(name, values, np.isfinite, "a finite number")

    argument = inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY)
    vars(check)["__signature__"] = inspect.Signature([argument])
    return check


def require_time(name: str, value: object, *, may_be_zero: bool = False) -> None:
    """None, or a length of time in the model's own unit."""
    if value is not None:
        requirement = f"a {'' if may_be_zero else 'positive '}length of time"
        require_number(
            name, value, lambda t: np.isfinite(t) & ((t > 0) | (t == 0) & may_be_zero), requirement
        )


def check_duration(duration: object) -> None:
    require_time("duration", duration)


def check_burn_in(burn_in: object) -> None:
    require_time("burn_in", burn_in, may_be_zero=True)


def check_scheme(scheme: object) -> None:
    require_choice("scheme", scheme, SCHEMES)


def _check_dt(is_continuous: bool) -> Check:
    def check(dt: object) -> None:
        require_time("dt", dt)
        if dt is not None and not is_continuous:
            require("dt", dt, lambda step: step == 1, "left out for a discrete model")

    return check


def of_each(names: Iterable[str], templates: Mapping[str, Result]) -> dict[str, Result]:
    """A result for each name and suffix. `{}` in a description stands for the name."""
    return {
        name + suffix: result._replace(long_name=result.long_name.format(name))
        for name in names
        for suffix, result in templates.items()
    }


def by_name(names: Iterable[str], tables: Mapping[str, Any]) -> dict[str, Any]:
    """The values for `of_each`, from one table a suffix, with one row a name."""
    return {
        name + suffix: table[i] for i, name in enumerate(names) for suffix, table in tables.items()
    }
