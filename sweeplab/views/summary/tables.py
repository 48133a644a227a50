"""A cube's numbers and provenance as tables of text."""

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from sweeplab.store.failure import message_of
from sweeplab.store.layout import DONE, FAILED, PENDING
from sweeplab.store.selection import stored_name
from sweeplab.views.reading import cubes
from sweeplab.views.reading.studies import Table
from sweeplab.views.reading.wording import (
    count,
    labels,
    listed,
    long_name,
    number,
    shortened,
    shown,
    symbol,
    units_of,
)
from sweeplab.views.subjects import entries_for
from sweeplab.views.subjects.entries import Headline, Listing
from sweeplab.views.subjects.groups import is_average, one_a_group
from sweeplab.views.subjects.walks import misleading_alone

_MOST_ROWS = 2000
_MOST_CELLS, _MOST_SEEDS = 300, 12
_MOST_RESULTS = 40
_MOST_NAMED = 25
# The apostrophe that keeps a spreadsheet from running or converting a text.
_GUARD = re.compile(r"^'(?=[^']*\d|\s*[=+\-@#]|(true|false)$)", re.IGNORECASE)
_EXPLORED = ("explored", "inputs", "method", "samples", "resolution", "evaluations", "seed")


def headline_results(cube: xr.Dataset) -> list[str]:
    scalars = cubes.scalars_of(cube)
    for headline in entries_for(cube, Headline):
        names = [stored_name(cube, name) for name in headline.needs]
        if set(names) <= set(scalars):
            return names
    plain = [name for name in scalars if name not in ("flags", *misleading_alone(cube))]
    return sorted(plain, key=lambda name: cubes.kind(cube[name]) == "boolean")


def main_results(cube: xr.Dataset) -> list[str]:
    """The headlines that can be mapped or ranked alone."""
    inflated = misleading_alone(cube)
    return [n for n in headline_results(cube) if not _is_error(cube, n) and n not in inflated]


def _is_error(cube: xr.Dataset, name: str) -> bool:
    return name.endswith("_se") and name.removesuffix("_se") in cube.variables


def cube_tables(cube: xr.Dataset, sample: xr.Dataset) -> Iterator[Table]:
    """A subject's own; or a row a cell if there are few, and otherwise a row a result.

    Ranges are those of the cells of `sample`.
    """
    listings = entries_for(cube, Listing)
    for entry in listings:
        rows = entry.rows(cube)
        yield _limited(Table(entry.title, rows, entry.caption), _written)
    if listings or "status" not in cube or not (names := headline_results(cube)[:_MOST_RESULTS]):
        return
    if cubes.cell_count(cube) <= _MOST_CELLS and cube.sizes.get("seed", 1) <= _MOST_SEEDS:
        yield _condensed(_by_cell(cube, names))
    elif numeric := [name for name in names if cubes.is_numeric(cube[name])]:
        yield _ranges(sample, numeric)


def _others(cube: xr.Dataset, names: list[str]) -> str:
    """Name the results that a table lacks."""
    rest = [name for name in cubes.results_of(cube) if name not in (*names, "flags")]
    if len(rest) > _MOST_NAMED:
        return f"The cube holds {len(rest):,} further results, which sweeplab export writes."
    return f"The cube also holds {listed(rest, _MOST_NAMED)}." if rest else ""


def _ranges(sample: xr.Dataset, names: list[str]) -> Table:
    data = cubes.loaded(sample, *names)
    done, rows = data["status"].to_numpy() == DONE, []
    for name in names:
        values = data[name].to_numpy()[done]
        values = values[~np.isnan(values)]
        points = np.quantile(values, [0, 0.5, 1], method="lower") if values.size else [np.nan] * 3
        meaning = [name, long_name(data, name), units_of(data, name)]
        rows.append([*meaning, *map(number, [*points, values.size])])
    columns = ["result", "meaning", "units", "least", "median", "greatest", "cells"]
    frame = pd.DataFrame(rows, columns=columns)
    return Table("Range of the results", frame, _others(sample, names))


def _by_cell(cube: xr.Dataset, names: list[str]) -> Table:
    data = cubes.loaded(one_a_group(cube) if is_average(cube) else cube, *names, "failure")
    status, axes = data["status"].to_numpy(), cubes.axes_of(cube)
    places = np.indices(status.shape).reshape(status.ndim, status.size)
    if is_average(cube):
        axes = [cube.attrs["group_by"] if a == cubes.case_axis(cube) else a for a in axes]
    columns = {
        a: np.array(labels(data[a]))[at].tolist() for a, at in zip(axes, places, strict=True)
    }
    for name in names:
        value_kind = cubes.kind(data[name])
        digits = 6 if name == "log_likelihood" else 3
        columns[name] = [shown(v, value_kind, digits) for v in data[name].to_numpy().ravel()]
    rows = pd.DataFrame(columns).set_axis([_heading(cube, name) for name in columns], axis=1)
    if any(remarks := _remarks(data)):
        rows.insert(len(columns), "flags", remarks, allow_duplicates=True)
    title = "Averages, group by group" if is_average(cube) else "Results, cell by cell"
    return Table(title, rows, _others(cube, names))


def _remarks(data: xr.Dataset) -> NDArray[Any]:
    status = data["status"].to_numpy()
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
    return np.where(status == PENDING, "pending", remarks).ravel()


def _heading(cube: xr.Dataset, name: str) -> str:
    if _is_error(cube, name):
        return f"s.e. {symbol(cube, name.removesuffix('_se'))}"
    is_assumed = "assumed" in long_name(cube, name)
    is_used = name.endswith("_used") and symbol(cube, name) != name
    is_shared = (
        bool(cube.attrs.get("group_by")) and f"own_{name}" in cube and name in cube.data_vars
    )
    text = symbol(cube, name) + " used" * is_used + " (assumed)" * is_assumed
    return text + " (its group's)" * is_shared


def readable(table: Table) -> Table:
    """Round a saved table's long decimals, and leave its labels as they are."""

    def rounded(text: str) -> str:
        with contextlib.suppress(ValueError):
            if ("." in text or "inf" in text) and text == repr(float(text)):
                return number(float(text), 4 if abs(float(text)) < 100 else 6)
        return shortened(_GUARD.sub("", text), 500)

    names = [_GUARD.sub("", re.sub(r"^Unnamed: \d+$", "", name)) for name in table.rows.columns]
    return _limited(table._replace(rows=table.rows.set_axis(names, axis=1)), rounded)


def _written(value: Any) -> str:
    return "–" if pd.isna(value) else shortened(shown(value), 500)


def _limited(table: Table, write: Callable[[Any], str]) -> Table:
    cut = f" The first {_MOST_ROWS:,} of {len(table.rows):,} rows." * (len(table.rows) > _MOST_ROWS)
    rows = table.rows.head(_MOST_ROWS).astype(object).map(write)
    return _condensed(table._replace(rows=rows, note=(table.note + cut).strip()))


def _condensed(table: Table) -> Table:
    """A caveat that every row has is given once, beneath them."""
    kept, notes = [], []
    for place, (name, texts) in enumerate(table.rows.items()):
        if name in ("flags", "input_flags") and len(texts) > 2 and texts.nunique() == 1:
            notes.append(f"Every row's {name}: {texts.iloc[0] or 'none'}.")
        else:
            kept.append(place)
    return Table(table.title, table.rows.iloc[:, kept], " ".join([*notes, table.note]).strip())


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
