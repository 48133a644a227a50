"""A cube's numbers and provenance as tables of text."""

import contextlib

import numpy as np
import pandas as pd
import xarray as xr

from sweeplab.store.failure import message_of
from sweeplab.store.layout import DONE, FAILED, PENDING
from sweeplab.store.selection import stored_name
from sweeplab.views.reading import cubes
from sweeplab.views.reading.studies import Table
from sweeplab.views.reading.wording import (
    count,
    labels,
    long_name,
    number,
    shortened,
    shown,
    symbol,
    units_of,
)
from sweeplab.views.subjects import entries_for
from sweeplab.views.subjects.entries import Headline

_MOST_ROWS = 300
_MOST_COLUMNS = 10
_EXPLORED = ("explored", "method", "samples", "resolution", "evaluations", "seed")


def headline_results(cube: xr.Dataset) -> list[str]:
    scalars = cubes.scalars_of(cube)
    for headline in entries_for(cube, Headline):
        names = [stored_name(cube, name) for name in headline.needs]
        if set(names) <= set(scalars):
            return names
    plain = [name for name in scalars if name != "flags"]
    return sorted(plain, key=lambda name: cubes.kind(cube[name]) == "boolean")


def main_results(cube: xr.Dataset) -> list[str]:
    """The headlines, without the standard errors that are drawn with their estimates."""
    return [name for name in headline_results(cube) if not _is_error(cube, name)]


def _is_error(cube: xr.Dataset, name: str) -> bool:
    return name.endswith("_se") and name.removesuffix("_se") in cube.variables


def cube_table(cube: xr.Dataset, sample: xr.Dataset) -> Table | None:
    """A row a cell if there are few, and otherwise a row a result, over the cells of `sample`."""
    names = headline_results(cube)
    if not names or "status" not in cube:
        return None
    if cubes.cell_count(cube) <= _MOST_ROWS:
        return _by_cell(cube, names)
    data = cubes.loaded(sample, *names[:40])
    done, rows = data["status"].to_numpy() == DONE, []
    for name in filter(lambda name: cubes.is_numeric(data[name]), names[:40]):
        values = data[name].to_numpy()[done]
        values = values[~np.isnan(values)]
        points = np.quantile(values, [0, 0.5, 1], method="lower") if values.size else [np.nan] * 3
        meaning = [name, long_name(data, name), units_of(data, name)]
        rows.append([*meaning, *map(number, [*points, values.size])])
    columns = ["result", "meaning", "units", "least", "median", "greatest", "cells"]
    return Table("Range of the results", pd.DataFrame(rows, columns=columns)) if rows else None


def _by_cell(cube: xr.Dataset, names: list[str]) -> Table:
    left_out = len(cubes.scalars_of(cube)) - len(names := names[:_MOST_COLUMNS])
    data, axes = cubes.loaded(cube, *names, "failure"), cubes.axes_of(cube)
    status = data["status"].to_numpy()
    places = np.indices(status.shape).reshape(status.ndim, status.size)
    columns = {
        a: np.array(labels(data[a]))[at].tolist() for a, at in zip(axes, places, strict=True)
    }
    for name in names:
        value_kind = cubes.kind(data[name])
        digits = 6 if name == "log_likelihood" else 3
        columns[name] = [shown(v, value_kind, digits) for v in data[name].to_numpy().ravel()]
    remarks = data["flags"].to_numpy() if "flags" in cubes.scalars_of(data) else ""
    if "input_flags" in data.coords:
        inherited = data["input_flags"].broadcast_like(data["status"]).to_numpy().astype(object)
        own = np.where(remarks == "", "", np.asarray(remarks, object) + "; ")
        remarks = np.where(inherited == "", remarks, own + "input: " + inherited)
    remarks = np.where(
        status == FAILED,
        "failed: " + np.vectorize(message_of, [object])(data["failure"].to_numpy()),
        remarks,
    )
    remarks = np.where(status == PENDING, "pending", remarks).ravel()
    rows = pd.DataFrame(columns).set_axis([_heading(cube, name) for name in columns], axis=1)
    if any(remarks):
        rows.insert(len(columns), "flags", remarks, allow_duplicates=True)
    note = "The cube holds further results." if left_out > 1 else ""
    return Table("Results, cell by cell", rows, note)


def _heading(cube: xr.Dataset, name: str) -> str:
    if _is_error(cube, name):
        return f"s.e. {symbol(cube, name.removesuffix('_se'))}"
    is_assumed = "assumed" in long_name(cube, name)
    is_used = name.endswith("_used") and symbol(cube, name) != name
    return symbol(cube, name) + " used" * is_used + " (assumed)" * is_assumed


def readable(table: Table) -> Table:
    """Round a saved table's long decimals, and leave its labels as they are."""

    def rounded(text: str) -> str:
        with contextlib.suppress(ValueError):
            if "." in text and text == repr(float(text)):
                return number(float(text), 4 if abs(float(text)) < 100 else 6)
        return shortened(text, 500)

    note = f"The first {_MOST_ROWS} of {len(table.rows):,} rows." * (len(table.rows) > _MOST_ROWS)
    return Table(table.title, table.rows.head(_MOST_ROWS).map(rounded), note)


def provenance(cube: xr.Dataset) -> list[tuple[str, str]]:
    def settings(key: str) -> str:
        values = cubes.recorded(cube, key)
        return ", ".join(f"{name} = {value!r}" for name, value in values.items())

    def extent(axis: str) -> str:
        size = cube.sizes[axis]
        names = labels(cube[axis] if size <= 12 else cube[axis][[0, -1]])
        return ", ".join(names) if size <= 12 else f"{count(size, 'value')}, {' to '.join(names)}"

    rows = [
        ("Analysis", str(cube.attrs.get("analysis", ""))),
        *((name.capitalize(), str(cube.attrs.get(name, ""))) for name in _EXPLORED),
        *((f"Axis {axis}", extent(axis)) for axis in cubes.axes_of(cube)),
        ("Fixed", settings("fixed")),
        ("Defaults", settings("defaults")),
        ("Grouped by", str(cube.attrs.get("group_by", ""))),
    ]
    if "time" in cube.coords and cube["time"].dtype.kind == "M" and cube["time"].size:
        ends = cube["time"].to_numpy().take([0, -1])
        rows.append(("Months", " to ".join(np.datetime_as_string(ends, unit="M"))))
    for name in ("source", "licence"):
        if name in cube.coords:
            distinct = dict.fromkeys(map(str, cube[name].to_numpy().ravel()))
            rows.append((f"Data {name}", "; ".join(filter(None, distinct))))
    rows += [
        ("Code fingerprint", str(cube.attrs.get("code_fingerprint", ""))),
        ("Data fingerprint", str(cube.attrs.get("data_fingerprint", ""))),
        ("Versions", settings("versions").replace(" = ", " ").replace("'", "")),
    ]
    return [(name, shortened(text, 3000)) for name, text in rows if text]
