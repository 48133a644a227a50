"""`inputs=`: an earlier cube's axes, results and arguments, as the start of a grid."""

import inspect
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sweeplab.engine.fingerprint import short_hash
from sweeplab.engine.grid import Axis, Column, Grid, Upstream
from sweeplab.engine.labels import label_attrs, make_labels
from sweeplab.errors import InputError, StoreError, some
from sweeplab.store.attributes import decoded
from sweeplab.store.failure import message_of
from sweeplab.store.kinds import Array, as_arguments, objects
from sweeplab.store.layout import DONE, FAILED, RESERVED
from sweeplab.store.reading import IDENTITY
from sweeplab.store.root import VERSION

# Each built-in analysis means something else by it.
NEVER_PASSED = {"method"}


def axes_of(cube: xr.Dataset) -> tuple[str, ...]:
    if "status" in cube.variables:
        return tuple(map(str, cube["status"].dims))
    if "axes" in cube.attrs:
        return tuple(axis for axis in cube.attrs["axes"] if axis in cube.dims)
    return tuple(str(d) for d in cube.dims if all(d in v.dims for v in cube.data_vars.values()))


def grid_from_inputs(
    cube: xr.Dataset, defaults: Mapping[str, Any], given: Collection[str], ignored: Collection[str]
) -> Grid:
    """Route what `cube` holds to the arguments in `defaults` that are not among `given`."""
    dims, attrs = axes_of(cube), decoded(cube.attrs)
    if clash := [dim for dim in dims if dim in given]:
        raise InputError(
            f"{clash[0]!r} is an axis of the inputs, so the grid cannot set it. "
            f"Choose one of its values first, with inputs.sel({clash[0]}=...)."
        )
    dated = [name for name, index in cube.indexes.items() if isinstance(index, pd.DatetimeIndex)]
    grid = Grid(axes={dim: _axis(cube[dim]) for dim in dims}, upstream=_upstream(cube, dims))
    cube = cube.assign_coords({dim: cube[dim] for dim in dims if dim not in cube.coords})
    cube = cube.sortby(list(dict.fromkeys([*dims, *dated])))
    wanted = [name for name in defaults if name not in {*given, *ignored}]
    for name in wanted:
        if (source := _source(cube, name)) is not None:
            grid.columns[name] = _column(source, dims, defaults[name])
        elif name in attrs.get("fixed", {}):
            grid.fixed[name] = attrs["fixed"][name]
        elif name in cube.attrs.get("unrecorded", ()) or f"{name}_fingerprint" in cube.variables:
            raise InputError(
                f"The inputs were computed with a {name} that a cube cannot hold. "
                f"Give {name} in this grid too, or add it with inputs.assign({name}=...)."
            )
    is_stripped = "fixed" not in attrs and any("kind" in v.attrs for v in cube.data_vars.values())
    if is_stripped and (unset := [name for name in wanted if name not in grid.columns]):
        raise InputError(
            f"The inputs have lost their cube's fixed arguments, which may include {some(unset)}. "
            'Select results with cube[["y"]], which keeps them, or restore them with '
            "inputs.assign_attrs(cube.attrs). To use the defaults, pass inputs.drop_attrs()."
        )
    # A mean over seeds averages `status` too, and then only the values tell what is missing.
    is_whole = {*RESERVED, *attrs.get("axes", ())} <= {*cube.variables}
    is_whole = is_whole and cube["status"].dtype.kind in "iu"
    grid.blocked = _blocked(cube, dims) if is_whole else _absent(cube, dims, grid.columns)
    if is_whole and len(attrs.get("code_versions", ())) > 1 and VERSION in cube.variables:
        _block_gained(grid, cube, dims, [{*v["results"]} for v in attrs["code_versions"]])
    # A later link may need what describes the cases, a selected label, or the value behind one.
    described = [n for n, c in cube.coords.items() if c.attrs.get("argument") == n]
    for name in map(str, dict.fromkeys([*described, *dims, *cube.attrs.get("axes", ())])):
        source = None if name in {*given, *grid.columns, *ignored} else _source(cube, name)
        if source is not None and source.name not in dims and {*source.dims} <= {*dims}:
            grid.columns[name] = replace(_column(source, dims, None), passed=False)
    if (caveats := _caveats(cube, dims)) is not None and "input_flags" not in given:
        grid.columns["input_flags"] = caveats
    return grid


def _caveats(cube: xr.Dataset, dims: tuple[str, ...]) -> Column | None:
    """The `flags` of every earlier link, since what is computed from an estimate shares them."""
    whole = xr.Dataset(coords={dim: cube[dim].variable for dim in dims})
    texts = [
        _read(cube[name].broadcast_like(whole).transpose(*dims)).astype(object)
        for name in ("input_flags", "flags")
        if name in cube.variables
        and cube[name].dtype.kind in "OTU"
        and {*cube[name].dims} <= {*dims}
    ]
    if not texts:
        return None
    joined = ["; ".join(filter(None, cell)) for cell in zip(*(t.flat for t in texts), strict=True)]
    values = objects(joined).reshape(texts[0].shape)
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
    missing, of_cases = "" if kind == "text" else None, bool(coordinate.attrs.get("cases"))
    items = as_arguments(coordinate.to_numpy(), kind, missing, coordinate.attrs).tolist()
    labels, found = make_labels(str(coordinate.name), items)
    if kind == "mixed" and found != kind:  # a selection may hold only some types
        labels, found = coordinate.to_numpy().astype(object), kind
    order, attrs = np.argsort(labels), _description(coordinate) | label_attrs(items, found)
    given = np.argsort(order) if of_cases else slice(None)
    is_numbered = of_cases and np.array_equal(labels[order], np.arange(len(labels)))
    return Axis(labels[order], found, of_cases, attrs, given, is_numbered)


def _upstream(cube: xr.Dataset, dims: tuple[str, ...]) -> Upstream | None:
    attrs = decoded(cube.attrs)
    if "code_fingerprint" not in attrs:
        return None
    arguments = sorted(attrs.get("argument_fingerprints", {}).items())
    fingerprint = short_hash(attrs["code_fingerprint"], arguments, attrs.get("inputs_fingerprint"))
    identity = cube["status"].encoding.get(IDENTITY) if "status" in cube.variables else None
    return Upstream(fingerprint, identity, dims, attrs.get("defaults", {}) | attrs.get("fixed", {}))


def _description(source: xr.DataArray) -> dict[str, Any]:
    return {key: source.attrs[key] for key in ("long_name", "units") if key in source.attrs}


def _blocked(cube: xr.Dataset, dims: tuple[str, ...]) -> Column | None:
    status = _read(cube["status"])
    if (status == DONE).all():
        return None
    failures = _read(cube["failure"].transpose(*dims))
    messages = objects([f"Its input failed: {message_of(text)}" for text in failures.flat])
    unfinished = np.where(status == DONE, "", "Its input is not computed yet.").astype(object)
    return Column(dims, np.where(status == FAILED, messages.reshape(status.shape), unfinished))


def _absent(
    cube: xr.Dataset, dims: tuple[str, ...], columns: Mapping[str, Column]
) -> Column | None:
    """The cells in which every result that passes on is missing."""
    sources = [source for name in columns if (source := _source(cube, name)) is not None]
    results = [source.variable for source in sources if source.name in cube.data_vars]
    is_absent = xr.Variable(dims, np.full([cube.sizes[dim] for dim in dims], bool(results)))
    for result in results:
        is_absent = is_absent & _is_missing(result, dims)
    reasons = np.where(is_absent.to_numpy(), "Its input is missing.", "").astype(object)
    return Column(dims, reasons) if is_absent.any() else None


def _is_missing(result: xr.Variable, dims: tuple[str, ...]) -> xr.Variable:
    is_missing = result == "" if result.dtype.kind in "OTU" else result.isnull()
    return is_missing.all([dim for dim in result.dims if dim not in dims])


def _block_gained(
    grid: Grid, cube: xr.Dataset, dims: tuple[str, ...], returned: list[set[str]]
) -> None:
    """Block the cells that were computed before the function gained a result that passes on."""
    every, versions = set[str]().union(*returned), cube[VERSION].variable.compute()
    shape = [cube.sizes[dim] for dim in dims]
    reasons = grid.blocked.values if grid.blocked else np.full(shape, "", object)
    for name in grid.columns:
        if (source := _source(cube, name)) is None or source.name not in cube.data_vars:
            continue
        needed = {source.attrs.get("result", source.name)} & every or every  # if renamed, any
        older = [number for number, names in enumerate(returned) if not needed <= names]
        lacks = versions.copy(data=np.isin(versions, older)) & _is_missing(source.variable, dims)
        reason = f"Its input is missing: that cell was computed before the code returned {name}."
        reasons = np.where(lacks.transpose(*dims).to_numpy(), reason, reasons).astype(object)
    grid.blocked = Column(dims, reasons) if (reasons != "").any() else None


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
        values = as_arguments(values, kind, None if was_none else np.nan, source.attrs)
        return Column(dims, values, from_inputs=source.name not in axes, attrs=_description(source))
    shape = values.shape[: len(dims)]
    cells: list[Any] = [values[position] for position in np.ndindex(shape)]
    if source.attrs.get("form") == "table" and len(inner) == 2:
        rows, columns = (source.get_index(dim).rename(None) for dim in inner)
        cells = [pd.DataFrame(cell, rows, columns) for cell in cells]
        is_dated, inner = isinstance(rows, pd.DatetimeIndex), []
        cells = [cell.dropna(how="all") if is_dated else cell for cell in cells]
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
