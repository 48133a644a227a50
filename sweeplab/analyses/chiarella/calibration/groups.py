"""Arguments that are either one value, or one value for each asset of a group."""

import functools
import inspect
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, TypeAlias, TypeGuard, TypeVar, cast

import numpy as np
import pandas as pd
import xarray as xr

from sweeplab.contract import Check, Result
from sweeplab.errors import InputError

T = TypeVar("T")
PerCase: TypeAlias = T | Mapping[Any, T]

CASE = Result("Asset", "", ("case",))
TRIAL_RATIO = Result("Σ at which the profile is taken", "1", ("trial_ratio",))


def _is_per_case(value: object) -> TypeGuard[Mapping[Any, Any]]:
    return isinstance(value, Mapping) and not isinstance(value, xr.Dataset)


def _of_case(value: PerCase[T], label: Hashable) -> T:
    """One asset's value of an argument."""
    if not _is_per_case(value):
        return cast(T, value)
    if label not in value:
        raise InputError(f"An argument has values for {list(value)}; give {label!r} one too.")
    chosen: T = value[label]
    return chosen


def each_case(
    function: Callable[..., T], labels: Iterable[Hashable], **arguments: Any
) -> dict[Any, T]:
    """Call `function` with each asset's own arguments. An error names the asset."""
    found = {}
    for label in labels:
        own = {name: _of_case(value, label) for name, value in arguments.items()}
        try:
            found[label] = function(**own)
        except InputError as error:
            raise InputError(f"{label}: {error}") from None
    return found


def for_each_case(check: Check) -> Check:
    """Run a check of one asset's arguments on every asset of a group."""

    @functools.wraps(check)
    def checked(*args: Any, **kwargs: Any) -> None:
        arguments = inspect.signature(check).bind(*args, **kwargs).arguments
        group = next(filter(_is_per_case, arguments.values()), None)
        if group is None:
            check(**arguments)
        else:
            each_case(check, group, **arguments)

    return checked


def check_group(prices: object) -> None:
    assets = prices.values() if isinstance(prices, Mapping) else ()
    if not assets or not all(isinstance(series, pd.Series) for series in assets):
        raise InputError(
            "prices must be a dict from each asset's name to its Series of prices. "
            "In a sweep, pass group_by='asset_class'."
        )


def along_case(results: Mapping[str, Result]) -> dict[str, Result]:
    """The same results, with one value for each asset."""
    return {name: each._replace(dims=("case", *each.dims)) for name, each in results.items()}


def stack_cases(rows: list[dict[str, Any]]) -> dict[str, Any]:
    """One array along `case` for each of the assets' scalar results."""
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}
