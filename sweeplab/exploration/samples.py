"""Telling a sample of points in a space of parameters from a grid of them."""

from collections.abc import Collection

import pandas as pd
import xarray as xr

from sweeplab.exploration.seeds import OTHER_NAMES
from sweeplab.store.attributes import decoded

SEEDS = ("seed", *OTHER_NAMES)
_MANY_CASES = 64


def varies(array: xr.DataArray) -> bool:
    values = array.to_numpy().ravel()
    return len(pd.unique(values[:_MANY_CASES])) > 1 or len(pd.unique(values)) > 1


def holds_one_draw(cube: xr.Dataset, axes: Collection[str], seeds: Collection[str] = SEEDS) -> bool:
    """Whether the analysis takes a seed, and the cells along `axes` cannot measure its noise."""
    attrs = decoded(cube.attrs)
    given = {*cube.variables, *attrs.get("defaults", ()), *attrs.get("fixed", ())} & {*seeds}
    return bool(given) and not any(
        set(cube[name].dims) <= set(axes) and varies(cube[name])
        for name in given & {*cube.variables}
    )


def case_fields(cube: xr.Dataset, axis: str) -> list[str]:
    """The arguments that differ between the cases along `axis`, without their seeds."""
    varying = cube.attrs.get("varying")
    return [
        str(name)
        for name, field in cube.coords.items()
        if axis in field.dims
        and name not in (*cube.dims, *SEEDS)
        and (not isinstance(varying, dict) or field.attrs.get("argument") in varying)
        and varies(field)
    ]


def sample_axis(cube: xr.Dataset) -> str | None:
    """The axis whose cases are points in a space of parameters, such as a design's or draws.

    A few named cases, or cases that bring their own data, are choices instead.
    """
    for axis in map(str, cube["status"].dims if "status" in cube else cube.dims):
        labels = cube[axis]
        is_cases = labels.attrs.get("cases") or axis == "draw" or "status" not in cube
        if is_cases and (labels.dtype.kind in "iu" or labels.size > _MANY_CASES):
            kinds = [cube[name].attrs.get("kind") for name in case_fields(cube, axis)]
            if kinds and "fingerprint" not in kinds:
                return axis
    return None
