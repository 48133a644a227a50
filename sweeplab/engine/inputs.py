"""`inputs=`: an earlier cube's axes, results and arguments, as the start of a grid."""

import inspect
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sweeplab.engine.grid import Axis, Column, Grid
from sweeplab.engine.labels import make_labels
from sweeplab.errors import InputError
from sweeplab.store.kinds import Array, as_arguments, objects
from sweeplab.store.layout import DONE, FAILED

# Each analysis means something else by it.
NEVER_PASSED = {"method"}


def grid_from_inputs(cube: xr.Dataset, defaults: Mapping[str, Any], given: Collection[str]) -> Grid:
    """Route what `cube` holds to the arguments in `defaults` that are not among `given`."""
    dims = tuple(map(str, cube["status"].dims))
    if clash := [dim for dim in dims if dim in given]:
        raise InputError(
            f"{clash[0]!r} is an axis of the inputs, so the grid cannot set it. "
            f"Choose one of its values first, with inputs.sel({clash[0]}=...)."
        )
    cube = cube.sortby(list(dims))
    grid = Grid(axes={dim: _axis(cube[dim]) for dim in dims}, blocked=_blocked(cube, dims))
    wanted = [name for name in defaults if name not in given and name not in NEVER_PASSED]
    for name in wanted:
        source = next((n for n in (f"{name}_used", name) if n in cube.variables), None)
        if source is not None and not cube[source].attrs.get("cases"):
            grid.columns[name] = _column(cube[source], dims, defaults[name])
        elif name in cube.attrs.get("fixed", {}):
            grid.fixed[name] = cube.attrs["fixed"][name]
        elif name in cube.attrs.get("unrecorded", ()) or f"{name}_fingerprint" in cube.variables:
            raise InputError(
                f"The inputs were computed with a {name} that a cube cannot hold. "
                f"Give {name} in this grid too."
            )
    # What describes the cases, such as their class, stays with them.
    for name in map(str, cube.coords):
        coordinate = cube[name]
        is_free = name not in {*dims, *given, *grid.columns, *NEVER_PASSED}
        if is_free and coordinate.attrs.get("argument") == name and {*coordinate.dims} <= {*dims}:
            grid.columns[name] = _column(coordinate, dims, None)
            grid.columns[name].passed = False
    # So does the value behind an axis's label, for a later link of the chain.
    for name in dims:
        if f"{name}_used" in cube.variables and name not in grid.columns:
            grid.columns[name] = _column(cube[f"{name}_used"], dims, None)
            grid.columns[name].passed = False
    return grid


def _axis(coordinate: xr.DataArray) -> Axis:
    kind = coordinate.attrs.get("kind")
    values = as_arguments(coordinate.to_numpy(), kind, missing=None)
    labels, kind = make_labels(str(coordinate.name), values.tolist())
    return Axis(labels, kind, bool(coordinate.attrs.get("cases")), _description(coordinate))


def _description(source: xr.DataArray) -> dict[str, Any]:
    return {key: source.attrs[key] for key in ("long_name", "units") if key in source.attrs}


def _blocked(cube: xr.Dataset, dims: tuple[str, ...]) -> Column | None:
    status = cube["status"].to_numpy()
    if (status == DONE).all():
        return None
    messages = "Its input failed: " + cube["failure"].transpose(*dims).to_numpy().astype(object)
    unfinished = np.where(status == DONE, "", "Its input is not computed yet.").astype(object)
    return Column(dims, np.where(status == FAILED, np.asarray(messages, object), unfinished))


def _column(source: xr.DataArray, axes: tuple[str, ...], default: object) -> Column:
    dims = tuple(dim for dim in axes if dim in source.dims)
    inner = [dim for dim in source.dims if dim not in axes]
    source = source.transpose(*dims, *inner)
    values = source.to_numpy()
    if not inner:
        # An argument that was None is stored as missing. A missing result stays NaN.
        was_none = "argument" in source.attrs and default is not inspect.Parameter.empty
        missing = None if was_none or source.name in axes else np.nan
        values = as_arguments(values, source.attrs.get("kind"), missing)
        return Column(dims, values, from_inputs=source.name not in axes, attrs=_description(source))
    shape = values.shape[: len(dims)]
    index = source.indexes.get(inner[0]) if len(inner) == 1 else None
    cells: list[Any] = [values[position] for position in np.ndindex(shape)]
    if isinstance(index, pd.DatetimeIndex):
        cells = [_unpadded(cell, index, "argument" in source.attrs) for cell in cells]
    return Column(dims, objects(cells).reshape(shape), from_inputs=True)


def _unpadded(values: Array, dates: pd.DatetimeIndex, is_argument: bool) -> Any:
    """The series that one cell held, without the dates of longer-lived ones."""
    present = ~pd.isna(values)
    if is_argument and not present.any():
        return None
    return pd.Series(values[present], dates[present].rename(None))
