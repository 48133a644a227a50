"""`inputs=`: an earlier cube's axes, results and arguments, as the start of a grid."""

import inspect
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sweeplab.engine.grid import Axis, Column, Grid
from sweeplab.engine.labels import make_labels
from sweeplab.errors import InputError, StoreError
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
    dated = [name for name, index in cube.indexes.items() if isinstance(index, pd.DatetimeIndex)]
    cube = cube.sortby(list(dict.fromkeys([*dims, *dated])))
    grid = Grid(axes={dim: _axis(cube[dim]) for dim in dims}, blocked=_blocked(cube, dims))
    wanted = [name for name in defaults if name not in given and name not in NEVER_PASSED]
    for name in wanted:
        if (source := _source(cube, name)) is not None:
            grid.columns[name] = _column(source, dims, defaults[name])
        elif name in cube.attrs.get("fixed", {}):
            grid.fixed[name] = cube.attrs["fixed"][name]
        elif name in cube.attrs.get("unrecorded", ()) or f"{name}_fingerprint" in cube.variables:
            raise InputError(
                f"The inputs were computed with a {name} that a cube cannot hold. "
                f"Give {name} in this grid too, or add it with inputs.assign({name}=...)."
            )
    # A later link may need what describes the cases, a selected label, or the value behind one.
    described = [n for n, c in cube.coords.items() if c.attrs.get("argument") == n]
    for name in map(str, dict.fromkeys([*described, *dims, *cube.attrs.get("axes", ())])):
        source = None if name in {*given, *grid.columns, *NEVER_PASSED} else _source(cube, name)
        if source is not None and source.name not in dims and {*source.dims} <= {*dims}:
            grid.columns[name] = replace(_column(source, dims, None), passed=False)
    if (caveats := _caveats(cube, dims)) is not None and "input_flags" not in given:
        grid.columns["input_flags"] = caveats
    return grid


def _caveats(cube: xr.Dataset, dims: tuple[str, ...]) -> Column | None:
    """The `flags` of every earlier link, since what is computed from an estimate shares them."""
    texts = [
        _read(cube[name].broadcast_like(cube["status"]).transpose(*dims)).astype(object)
        for name in ("input_flags", "flags")
        if name in cube.variables
        and cube[name].dtype.kind in "OTU"
        and {*cube[name].dims} <= {*dims}
    ]
    if not texts:
        return None
    joined = ["; ".join(filter(None, cell)) for cell in zip(*(t.flat for t in texts), strict=True)]
    values = objects(joined).reshape(cube["status"].shape)
    return Column(dims, values, False, True, {"long_name": "Caveats of the inputs"})


def _source(cube: xr.Dataset, name: str) -> xr.DataArray | None:
    """What goes to an argument. A result that was merely named `lag_used` is no `lag`."""
    used = cube.get(f"{name}_used")
    if used is not None and (name in cube.coords or {"result", "argument"} & used.attrs.keys()):
        return used
    return cube[name] if name in cube.variables and not cube[name].attrs.get("cases") else None


def _read(source: xr.DataArray) -> Array:
    try:
        return source.to_numpy()
    except (ValueError, RuntimeError) as error:
        raise StoreError(
            f"Cannot read {source.name!r} of the inputs: {error} If that cube is damaged, run "
            "`sweeplab repair` on it, and then its sweep again."
        ) from error


def _axis(coordinate: xr.DataArray) -> Axis:
    kind = coordinate.attrs.get("kind")
    values = as_arguments(coordinate.to_numpy(), kind, "" if kind == "text" else None)
    labels, kind = make_labels(str(coordinate.name), values.tolist())
    return Axis(labels, kind, bool(coordinate.attrs.get("cases")), _description(coordinate))


def _description(source: xr.DataArray) -> dict[str, Any]:
    return {key: source.attrs[key] for key in ("long_name", "units") if key in source.attrs}


def _blocked(cube: xr.Dataset, dims: tuple[str, ...]) -> Column | None:
    status = _read(cube["status"])
    if (status == DONE).all():
        return None
    messages = "Its input failed: " + _read(cube["failure"].transpose(*dims)).astype(object)
    unfinished = np.where(status == DONE, "", "Its input is not computed yet.").astype(object)
    return Column(dims, np.where(status == FAILED, np.asarray(messages, object), unfinished))


def _column(source: xr.DataArray, axes: tuple[str, ...], default: object) -> Column:
    dims = tuple(dim for dim in axes if dim in source.dims)
    inner = [dim for dim in source.dims if dim not in axes]
    source = source.transpose(*dims, *inner)
    values = _read(source)
    is_argument, kind = "argument" in source.attrs, source.attrs.get("kind")
    if not inner:
        # A label or an argument that was None is stored as missing. A missing result stays NaN.
        was_none = is_argument and default is not inspect.Parameter.empty
        was_none |= not is_argument and source.name in source.coords and kind != "text"
        values = as_arguments(values, kind, None if was_none else np.nan)
        return Column(dims, values, from_inputs=source.name not in axes, attrs=_description(source))
    shape = values.shape[: len(dims)]
    cells: list[Any] = [values[position] for position in np.ndindex(shape)]
    for axis, dim in enumerate(inner):
        if isinstance(index := source.indexes.get(dim), pd.DatetimeIndex):
            cells = [_unpadded(cell, axis, index) for cell in cells]
    if is_argument:
        cells = [cell if len(cell) else None for cell in cells]
    return Column(dims, objects(cells).reshape(shape), from_inputs=True, computed=not is_argument)


def _unpadded(values: Array, axis: int, dates: pd.DatetimeIndex) -> Any:
    """What one cell held, without the dates of longer-lived ones."""
    missing = values == "" if values.dtype.kind in "OT" else pd.isna(values)
    present: Any = ~missing.all(axis=tuple(i for i in range(values.ndim) if i != axis))
    values = values.compress(present, axis)
    return pd.Series(values, dates[present].rename(None)) if values.ndim == 1 else values
