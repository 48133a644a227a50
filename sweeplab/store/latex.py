"""A table for a paper: symbols, aligned digits, and each estimate with its error in one cell."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sweeplab.contract.flags import flag_phrases
from sweeplab.errors import InputError
from sweeplab.store import latex_numbers as numbers
from sweeplab.store.latex_text import escaped, heading
from sweeplab.store.selection import table_parts

MOST_ROWS = 10_000
_INTERVAL, _ERROR = ("_low", "_high"), ("_se",)
_PROBABILITY = re.compile("probability_|p_")
_CAVEATS = "failure", "input_flags", "flags", "possible_splits"
# These have more results than a page has room for.
_CALIBRATION = (
    *("kappa", "kappa3", "beta_gamma", "sigma_n"),
    *("latest_mispricing", "probability_reversion"),
)
_MAIN = {
    "sweeplab.calibrate": _CALIBRATION,
    "sweeplab.calibrate_class": ("kappa", "kappa3", "beta_gamma", "sigma_n", "noise_ratio"),
    "sweeplab.null_test": ("kappa", "p_kappa", "beta_gamma", "p_trend", "p_cubic"),
}
_INFLATED = r"De-drifting inflates $\kappa$ and $\beta\gamma$, even in random walks."


def paper_table(cube: xr.Dataset, results: Sequence[str] = ()) -> str:
    """A `tabular` with a row a cell. Caveats and failures become its footnotes."""
    names = list(dict.fromkeys(results)) or _main_results(cube)
    spreads = {name: _spread(cube, name, names) for name in names}
    inside = [part for spread in spreads.values() for part in spread]
    shown = [name for name in names if name not in inside]
    dims = {dim for name in names if name in cube.variables for dim in cube[name].dims}
    caveats = [n for n in _CAVEATS if n in cube and n not in names and {*cube[n].dims} <= dims]
    caveats = [name for name in caveats if cube[name].dtype.kind in "OTU"]
    table = next(table_parts(cube, [*shown, *inside, *caveats]))
    if len(table) > MOST_ROWS:
        raise InputError(f"A LaTeX table takes up to {MOST_ROWS:,} rows. Select fewer (--where).")

    columns: list[tuple[str, str, list[str]]] = []
    for name in map(str, table.columns.drop([*inside, *caveats])):
        title = heading(name, str(cube[name].attrs.get("long_name", "")))
        if table[name].dtype.kind == "c":
            for part, values in (("Re", np.real(table[name])), ("Im", np.imag(table[name]))):
                columns.append((f"{part} {title}", "r", numbers.plain(values)))
        elif spreads.get(name):
            parts = (_floats(table[part]) for part in (name, *spreads[name]))
            columns.append((title, "c", numbers.estimates(*parts)))
        else:
            columns.append((title, *_column(table[name], is_label=name in cube.dims)))
    marks, notes = _footnotes(table[caveats])
    if any(marks):
        columns.append(("Notes", "l", marks))
    is_two_step = {"gamma_unidentified", "drift_order"} <= {*cube.variables}
    if is_two_step and {"kappa", "beta_gamma"} & {*shown}:
        notes.append(_INFLATED)
    return _tabular(columns, notes)


def _main_results(cube: xr.Dataset) -> list[str]:
    """Of a built-in analysis that estimates, its estimates and probabilities. Otherwise all."""
    cell = {dim: slice(1) for dim in cube["status"].dims} if "status" in cube else {}
    if "status" not in cube and (single := [n for n, v in cube.items() if not v.ndim]):
        cube = cube[single]  # the result of one call
    names = [str(name) for name in next(table_parts(cube.isel(cell))) if name in cube.data_vars]
    names = [name for name in names if name not in ("status", *_CAVEATS)]
    unswept = _CALIBRATION if {*_CALIBRATION} <= {*names} else ()
    if main := [n for n in _MAIN.get(str(cube.attrs.get("analysis")), unswept) if n in names]:
        return [name for name in main if _is_used(cube[name])]
    is_built_in = str(cube.attrs.get("analysis")).startswith("sweeplab.")
    if is_built_in and sum(bool(_spread(cube, name, ())) for name in names) > 1:
        return [n for n in names if _spread(cube, n, ()) or _PROBABILITY.match(n)]
    return names


def _is_used(result: xr.DataArray) -> bool:
    return result.name not in ("kappa3", "p_cubic") or bool(result.fillna(0).any())


def _spread(cube: xr.Dataset, name: str, asked: Sequence[str]) -> tuple[str, ...]:
    """The results that hold an estimate's interval, or its error if only that is asked for."""
    stem = name.removesuffix("_used")
    found = [
        parts
        for parts in (tuple(stem + end for end in ends) for ends in (_INTERVAL, _ERROR))
        if all(n in cube.data_vars and cube[n].dtype.kind in "fiu" for n in (name, *parts))
        and all(cube[part].dims == cube[name].dims for part in parts)
    ]
    return min(found, key=lambda parts: parts[0] not in asked, default=())


def _floats(column: "pd.Series[Any]") -> numbers.Floats:
    return column.to_numpy(np.float64, na_value=np.nan)


def _column(column: "pd.Series[Any]", is_label: bool) -> tuple[str, list[str]]:
    if column.dtype.kind in "iu":
        return "r", numbers.whole(column.tolist())
    if column.dtype.kind != "f":
        return "l", [_text(value) for value in column.tolist()]
    values = _floats(column)
    if is_label:
        return "r", numbers.labels(values)
    if _PROBABILITY.match(str(column.name)) and not ((values < 0) | (values > 1)).any():
        return "r", numbers.probabilities(values)
    return "r", numbers.plain(values)


def _text(value: Any) -> str:
    if pd.isna(value):
        return numbers.MISSING
    if isinstance(value, bool):
        return "yes" if value else "no"
    is_day = isinstance(value, pd.Timestamp) and value == value.normalize()
    return escaped(str(value.date() if is_day else value))


def _footnotes(caveats: pd.DataFrame) -> tuple[list[str], list[str]]:
    """The numbers of each row's notes, and the notes."""
    notes: dict[str, int] = {}
    marks = []
    for _, row in caveats.fillna("").iterrows():
        phrases = [p for name in ("input_flags", "flags") for p in flag_phrases(row.get(name))]
        if (splits := row.get("possible_splits")) and not any(splits in p for p in phrases):
            phrases.append(f"a possible split in {splits}")
        phrases = ["failed"] if row.get("failure") else phrases
        own = {notes.setdefault(phrase, len(notes) + 1) for phrase in phrases}
        marks.append(", ".join(map(str, sorted(own))))
    return marks, [f"$^{{{number}}}$\\,{escaped(phrase)}" for phrase, number in notes.items()]


def _tabular(columns: list[tuple[str, str, list[str]]], notes: list[str]) -> str:
    titles, aligns, cells = zip(*columns, strict=True)
    head, *rows = (" & ".join(row) + r" \\" for row in [titles, *zip(*cells, strict=True)])
    below = [rf"\multicolumn{{{len(titles)}}}{{l}}{{\footnotesize {note}}} \\" for note in notes]
    lines = [rf"\begin{{tabular}}{{{''.join(aligns)}}}", r"\hline", head, r"\hline", *rows]
    return "\n".join([*lines, r"\hline", *below, r"\end{tabular}", ""])
