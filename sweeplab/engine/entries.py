"""From the entries that a user writes to a checked grid."""

import inspect
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sized
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sweeplab.contract import Cases, Fixed, spec_of
from sweeplab.engine.grid import Axis, Column, Grid
from sweeplab.engine.inputs import NEVER_PASSED, axes_of, grid_from_inputs
from sweeplab.engine.labels import integer_type, label_attrs, make_labels
from sweeplab.errors import InputError, unknown_name
from sweeplab.store.kinds import (
    LARGEST_EXACT_INTEGER,
    REAL,
    Array,
    as_arguments,
    is_missing,
    kind_of,
    objects,
)
from sweeplab.store.layout import INPUT_DATE, RESERVED

MAX_CELLS = 10**9
MAX_AXIS = 10**7
_REQUIRED = inspect.Parameter.empty


def defaults_of(analysis: Callable[..., Any]) -> dict[str, Any]:
    """The arguments that can be given by name, each with its default or `Parameter.empty`."""
    parameters = inspect.signature(analysis).parameters.values()
    return {
        p.name: p.default for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)
    }


def check_entries(
    analysis: Callable[..., Any], entries: Mapping[str, Any], inherited: int = 1
) -> tuple[dict[str, Any], list[str]]:
    """Refuse names that the analysis does not take. Return the entries, and every name they set."""
    if not callable(analysis) or not isinstance(entries, Mapping):
        raise InputError("sweep() takes a function, and then a dict from its arguments to values.")
    defaults = defaults_of(analysis)
    parameters = inspect.signature(analysis).parameters.values()
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters)
    entries = {name: _normalised(name, entry) for name, entry in entries.items()}
    _refuse_too_many(entries, inherited)
    given = list(entries)
    for name, entry in entries.items():
        arguments = [name]
        if isinstance(entry, Cases):
            given += entry.fields
            arguments = [field for field in entry.fields if field not in entry.optional]
        for argument in arguments:
            if argument not in defaults and not takes_any:
                error = unknown_name("argument", argument, defaults)
                if isinstance(entry, Cases):
                    raise InputError(
                        f"{error} It is a field of the cases in {name!r}. To keep it as a label, "
                        f"use Cases(..., optional={argument!r}). To pick assets, use .select()."
                    )
                raise error
    _check_names(given)
    return entries, given


def build_grid(
    analysis: Callable[..., Any],
    entries: Mapping[str, Any],
    inputs: xr.Dataset | None = None,
    group_by: str | None = None,
) -> Grid:
    """Sort the entries into axes and fixed values, and refuse what the analysis cannot take."""
    if inputs is not None and not isinstance(inputs, xr.Dataset):
        raise InputError(
            "inputs= takes a cube from sweep() or open(). To pass on one result, write "
            'cube[["y"]] or cube[["y"]].mean("seed"), which keep the fixed arguments.'
        )
    inherited = 1 if inputs is None else math.prod(map(inputs.sizes.__getitem__, axes_of(inputs)))
    written, (entries, given) = entries, check_entries(analysis, entries, inherited)
    defaults = defaults_of(analysis)
    spec = spec_of(analysis)
    outdated = [name for name, of in spec.describes.items() if of in given]
    wanted = {n: v for n, v in defaults.items() if n not in spec.never_inherited}
    ignored = NEVER_PASSED if spec.is_built_in else ()
    grid = (
        Grid() if inputs is None else grid_from_inputs(inputs, wanted, [*given, *outdated], ignored)
    )
    for name, entry in entries.items():
        if isinstance(entry, Fixed):
            grid.fixed[name] = entry.value
        elif isinstance(entry, Cases):
            _add_cases(grid, name, entry, defaults)
            is_table = isinstance(written[name], pd.DataFrame)
            grid.axes[name].is_numbered = is_table and grid.axes[name].kind == "integer"
        else:
            add_axis(grid, name, _items(entry))

    passed = {*grid.fixed, *(name for name, column in grid.columns.items() if column.passed)}
    if missing := [
        n for n, default in defaults.items() if default is _REQUIRED and n not in passed
    ]:
        raise InputError(f"The analysis needs {', '.join(missing)}. Add each to the grid.")
    if group_by is not None:
        _group(grid, group_by, analysis)
    return grid


def _normalised(name: str, entry: Any) -> Fixed | Cases | Sized:
    if isinstance(entry, Mapping | pd.DataFrame):
        return entry if isinstance(entry, Cases) else Cases(entry)
    if isinstance(entry, np.ndarray | xr.DataArray):
        if entry.ndim > 1:
            raise InputError(f"{name} has {entry.ndim} dimensions. To pass it whole, use fixed().")
        return np.asarray(entry) if entry.ndim else Fixed(np.asarray(entry).item())
    if isinstance(entry, Iterator):
        raise InputError(f"{name} is an iterator. Make it a list.")
    if isinstance(entry, Collection) and not isinstance(
        entry, str | bytes | pd.Series | xr.Dataset
    ):
        return entry
    return entry if isinstance(entry, Fixed) else Fixed(entry)


def _items(entry: Any) -> list[Any]:
    is_plain = isinstance(entry, np.ndarray) and entry.dtype in (np.float64, np.int64)
    return list(entry.tolist() if is_plain else entry)


def _refuse_too_many(entries: Mapping[str, Any], inherited: int) -> None:
    lengths = {name: len(entry) for name, entry in entries.items() if isinstance(entry, Sized)}
    cells = inherited * math.prod(lengths.values())
    if cells > MAX_CELLS or max(lengths.values(), default=0) > MAX_AXIS:
        raise InputError(
            f"The grid has {cells:,} cells, with axes of {lengths}. A sweep takes up to "
            f"{MAX_CELLS:,} cells and {MAX_AXIS:,} values an axis. Thin the axes, or split it."
        )


def _check_names(names: list[str]) -> None:
    for name in names:
        if not (isinstance(name, str) and name.isidentifier()) or name in (*RESERVED, INPUT_DATE):
            raise InputError(
                f"{name!r} cannot name an axis or a field. Use a Python name other than "
                f"{', '.join(RESERVED)} and {INPUT_DATE}."
            )
        if names.count(name) > 1:
            raise InputError(f"The grid sets {name!r} twice. Keep one of the two.")


def add_axis(grid: Grid, name: str, items: list[Any]) -> None:
    labels, kind = make_labels(name, items)
    order = np.argsort(labels)
    grid.axes[name] = Axis(labels[order], kind, attrs=label_attrs(items, kind))
    if kind in REAL:
        values = as_arguments(labels, kind, missing=None)
    elif kind == "date":  # not from the labels, which have no time zone
        values = objects([None if item is None else pd.Timestamp(item) for item in items])
    else:  # not from the labels, which cannot tell "7" from 7
        values = objects([str(item) if isinstance(item, np.str_) else item for item in items])
    grid.columns[name] = Column((name,), values[order])


def _add_cases(grid: Grid, name: str, cases: Cases, defaults: Mapping[str, Any]) -> None:
    given = list(cases)
    labels, kind = make_labels(name, given)
    order = np.argsort(labels)
    grid.axes[name] = Axis(labels[order], kind, True, label_attrs(given, kind), np.argsort(order))
    rows = [cases[given[i]] for i in order]
    failures = cases.failures
    reasons = [failures.get(given[i], "") for i in order]
    if failures:
        grid.block(Column((name,), objects([text and f"InputError: {text}" for text in reasons])))
    for field in cases.fields:
        passed = field in defaults or field not in cases.optional
        default = defaults.get(field, _REQUIRED) if passed else None
        values = [row.get(field, default) for row in rows]
        for i, value in enumerate(values):
            if value is _REQUIRED and reasons[i]:
                values[i] = None
            elif value is _REQUIRED:
                raise InputError(f"Case {given[order[i]]!r} lacks {field!r}, which others set.")
            if default is None and is_missing(value):  # a DataFrame turns None into NaN
                values[i] = None
        grid.columns[field] = Column((name,), narrowed(values), passed)


def narrowed(items: list[Any]) -> Array:
    """A numeric array where the items are all numbers, so that batches can take them."""
    values = objects(items)
    if kind_of(values) in ("float", "integer") and not any(x is None or x is pd.NA for x in items):
        whole = [int(item) for item in items if isinstance(item, int | np.integer)]
        if len(whole) == len(items):
            return np.array(whole, integer_type(whole) or object)
        if max(map(abs, whole), default=0) <= LARGEST_EXACT_INTEGER:
            return np.array(items)
    return values


def _group(grid: Grid, name: str, analysis: Callable[..., Any]) -> None:
    fields = [
        n for n, column in grid.columns.items() if len(column.dims) == 1 and n not in grid.axes
    ]
    if name not in fields:
        raise unknown_name("field to group by", name, fields)
    if spec_of(analysis).is_batched:
        raise InputError("A batched analysis takes cells one by one, so it cannot take groups.")
    group = grid.columns[name]
    labels = grid.axes[group.dims[0]].labels
    for label, value in zip(labels.tolist(), group.values, strict=True):
        if is_missing(value):
            raise InputError(f"Case {label!r} has no {name}, so it belongs to no group.")
    grid.group_by = name
