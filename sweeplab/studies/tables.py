"""A study's tables as CSV files, and `study.json`, which tells the report what to show."""

import contextlib
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import xarray as xr

from sweeplab.store.export import write_table
from sweeplab.store.layout import FAILED
from sweeplab.store.selection import as_table, select
from sweeplab.studies.entries import in_words, plain
from sweeplab.studies.loading import Study, located

_STALE = "From an earlier run: "


class Titled(NamedTuple):
    name: str  # of its file
    title: str
    rows: pd.DataFrame


def study_tables(study: Study, results: dict[str, xr.Dataset]) -> Iterator[Titled]:
    for name, table in study.file.tables.items():
        with located(f"tables.{name}"):
            result = results[table.sweep]
            if name in study.summaries:
                result = study.summaries[name](result)
            chosen = select(result, plain(table.select))
            rows = as_table(chosen, [*table.columns, *_caveats(chosen, table.columns)])
        labels, group = table.select, chosen.attrs.get("group_by")
        if group in chosen.coords and not chosen[group].ndim:  # one member stands for its group
            labels = {str(group): chosen[group].item(), **labels}
        yield Titled(name, (table.title or name) + in_words(labels), rows)


def _caveats(cube: xr.Dataset, columns: list[str]) -> Iterator[str]:
    """The columns without which the chosen ones would mislead."""
    if "flags" in columns and "input_flags" in cube.coords:
        yield "input_flags"  # an estimate's caveats bear on whatever was computed from it
    if columns and "failure" in cube and (cube["status"] == FAILED).any():
        yield "failure"


def write_tables(study: Study, tables: Iterable[Titled], folder: Path) -> Iterator[Titled]:
    """Save each table and yield it. `study.json` lists those that were saved."""
    folder.mkdir(parents=True, exist_ok=True)
    listed: list[dict[str, str]] = []
    try:
        for table in tables:
            write_table([table.rows], folder / f"{table.name}.csv")
            listed.append({"name": table.name, "title": table.title, "file": f"{table.name}.csv"})
            yield table
    finally:
        title, steps = study.file.title or study.name, [*study.sweeps, *study.explorations]
        write_contents(folder, title, study.file.description, steps, listed)


def write_contents(
    folder: Path, title: str, description: str, steps: list[str], tables: list[dict[str, str]]
) -> None:
    contents = {"title": title, "description": description, "sweeps": steps, "tables": tables}
    (folder / "study.json").write_text(json.dumps(contents, indent=1), encoding="utf-8")


def withdraw_report(folder: Path) -> None:
    """Before a study runs again, so that nothing old passes for new if the run ends early."""
    if not (file := folder / "study.json").is_file():
        return  # then a report.html there is none of ours
    (folder / "report.html").unlink(missing_ok=True)
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):  # damaged
        contents = json.loads(file.read_bytes())
        for table in contents["tables"]:
            table["title"] = _STALE + table["title"].removeprefix(_STALE)
        file.write_text(json.dumps(contents, indent=1), encoding="utf-8")
