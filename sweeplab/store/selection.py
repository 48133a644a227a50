"""Choosing part of a cube, and laying it out as rows."""

import contextlib
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sweeplab.errors import InputError, unknown_name
from sweeplab.store.failure import message_of
from sweeplab.store.kinds import as_arguments, objects

_ROWS_AT_ONCE = 2**18


def stored_name(cube: xr.Dataset, result: str) -> str:
    """A result that shares its name with an axis is stored with a suffix."""
    return f"{result}_used" if f"{result}_used" in cube.variables else result


def select(cube: xr.Dataset, labels: Mapping[str, Any]) -> xr.Dataset:
    """Like `cube.sel`, with each label found by `position_of`."""
    for name, wanted in labels.items():
        several = isinstance(wanted, list)
        found = [position_of(cube, name, label) for label in (wanted if several else [wanted])]
        cube = cube.isel({name: found if several else found[0]})
    return cube


def position_of(cube: xr.Dataset, dim: str, label: Any) -> int:
    """Find a label, which may be None, or typed as text, or a rounded number, or a month."""
    if dim not in cube.dims:
        raise unknown_name("axis", dim, cube.indexes)
    index = cube.get_index(dim)
    for matches in _readings(index, label):
        if np.count_nonzero(matches) == 1:
            return int(np.argmax(matches))
    raise unknown_name(f"value of {dim}", label, index.astype(str))


def _readings(index: "pd.Index[Any]", label: Any) -> Iterator[Any]:
    """Which labels match, under ever looser readings."""
    with contextlib.suppress(ValueError, TypeError, OverflowError):
        if index.dtype.kind == "M":
            yield np.datetime_as_string(index.to_numpy(), "M") == str(label)
            yield index == pd.Timestamp(label)
        elif index.dtype.kind in "fiu":
            number = np.nan if str(label).lower() == "none" else float(label)
            yield index == (int(label) if str(label).isdigit() else number)  # seeds exceed 2**53
            if index.dtype.kind == "f":
                yield np.isclose(index, number, rtol=1e-6, atol=1e-15, equal_nan=True)
        else:
            yield index.astype(str) == str(label)


def as_table(cube: xr.Dataset, columns: Sequence[str] = ()) -> pd.DataFrame:
    return pd.concat(table_parts(cube, columns), ignore_index=True)


def table_parts(cube: xr.Dataset, columns: Sequence[str] = ()) -> Iterator[pd.DataFrame]:
    """Yield a cube's rows a slab at a time: first its labels, then `columns`.

    By default those are the results that have one value a cell, with what describes the cases.
    """
    names = [_known(cube, name) for name in columns] or _scalars(cube)
    used = {dim for name in names for dim in cube[name].dims}
    first = cube["status"].dims if "status" in cube else ()
    dims = [
        str(d)
        for d in dict.fromkeys([*first, *(d for n in names for d in cube[n].dims)])
        if d in used
    ]
    names = list(dict.fromkeys([*dims, *names]))
    steps, room = {}, _ROWS_AT_ONCE
    for dim in reversed(dims):
        steps[dim] = max(min(cube.sizes[dim], room), 1)
        room //= max(cube.sizes[dim], 1)
    for corner in itertools.product(*(range(0, max(cube.sizes[d], 1), steps[d]) for d in dims)):
        slab = {
            dim: slice(start, start + steps[dim]) for dim, start in zip(dims, corner, strict=True)
        }
        sizes = {dim: len(range(cube.sizes[dim])[part]) for dim, part in slab.items()}
        table = {}
        for name in names:
            variable = cube[name].variable.isel(slab, missing_dims="ignore").load()
            values = variable.set_dims(sizes).to_numpy().reshape(math.prod(sizes.values()))
            if name == "failure":
                values = objects([message_of(text) for text in values])
            table[name] = _typed(values, cube[name].attrs.get("kind"), name in cube.coords)
        yield pd.DataFrame(table)


def _known(cube: xr.Dataset, name: str) -> str:
    if name not in cube.variables and name not in cube.dims:
        raise unknown_name("result", name, cube.variables)
    return name


def _scalars(cube: xr.Dataset) -> list[str]:
    if "status" not in cube:
        return [str(name) for name in cube.data_vars]
    names = [
        str(name)
        for name in (*cube.coords, *cube.data_vars)
        if set(cube[name].dims) <= set(cube["status"].dims)
        and cube[name].attrs.get("kind") != "fingerprint"
        and name not in ("status", "failure")
    ]
    if cube.attrs.get("results") and not set(names) & set(cube.attrs["results"]):
        raise InputError(f"No result has one value a cell. Choose among {cube.attrs['results']}.")
    return [*names, "status", "failure"]


def _typed(values: Any, kind: str | None, is_label: bool) -> Any:
    """Truth values are stored as floats so that they can be missing; tables have a type for it."""
    if (
        kind == "boolean"
        and values.dtype.kind == "f"
        and np.isin(values[~np.isnan(values)], (0, 1)).all()
    ):
        return pd.array(as_arguments(values, kind, None), dtype="boolean")
    if kind == "integer" and is_label and values.dtype.kind == "f":
        return pd.array(values, dtype="Int64")
    return pd.array(values.astype(object), dtype="string") if values.dtype.kind in "OTU" else values
