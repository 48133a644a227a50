"""Writing a cube as CSV, Parquet, NetCDF or a LaTeX table."""

import json
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from sweeplab.errors import InputError, unknown_name
from sweeplab.store import reading
from sweeplab.store.attributes import decoded, encoded
from sweeplab.store.latex import paper_table
from sweeplab.store.selection import select, table_parts

_Tables = Iterable[pd.DataFrame]
# What a spreadsheet would run as a formula, or read as a number, a date or a truth value.
_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_NOT_TEXT = re.compile(
    rf"\s*[=+\-@#]|[\t\r]|[\s$€£¥(]*[\d.][\d\s.,/:%€)e+-]*([ap]m)?$|(true|false)$"
    rf"|(\d+\W?)?({_MONTH})[a-z]*\W?\d+(,? \d+)?$|\d+\W?({_MONTH})[a-z]*$",
    re.IGNORECASE,
)


def export(
    cube: xr.Dataset | str | os.PathLike[str],
    path: str | os.PathLike[str],
    *,
    results: Sequence[str] = (),
    where: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> Path:
    """Write a cube, or a part of it, as a table or a NetCDF file.

    Parameters
    ----------
    cube : xarray.Dataset, str or path
        A cube, or its folder or s3:// address.
    path : str or path
        The file to write, whose suffix chooses the format: ".csv" or ".parquet" for a table of
        data, ".tex" for a table in a paper, or ".nc" for NetCDF.
    results : list of str
        The results to write. By default a table of data holds those with one value a cell, and
        NetCDF holds all. LaTeX holds the main estimates, each with its interval or standard error.
    where : dict, optional
        The labels to keep along some axes, as in ``{"asset": "US", "kappa": [0.01, 0.02]}``.
    overwrite : bool
        Replace the file if it exists.

    Returns
    -------
    pathlib.Path
        The file. It appears only once it is whole.

    Examples
    --------
    >>> cube = sl.sweep(lambda x: {"y": x / 2}, {"x": [1, 2]}, workers=1, progress=False)
    >>> pd.read_csv(export(cube, "table.csv")).y.tolist()
    [0.5, 1.0]
    """
    path = Path(path).expanduser()
    if (suffix := path.suffix.lower()) not in (*_TABLE_WRITERS, ".tex", ".nc"):
        raise unknown_name("file type", suffix, [*_TABLE_WRITERS, ".tex", ".nc"])
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists. Choose another name, or overwrite it (--overwrite).")
    cube = select(cube if isinstance(cube, xr.Dataset) else reading.open(cube), where or {})
    if suffix == ".nc":
        write_whole(path, lambda partial: _netcdf(cube, results, partial))
    elif suffix == ".tex":
        write_whole(path, lambda partial: partial.write_text(paper_table(cube, results), "utf-8"))
    else:
        write_table(table_parts(cube, results), path)
    return path


def write_table(parts: _Tables, path: Path) -> None:
    write_whole(
        path, lambda partial: _TABLE_WRITERS[path.suffix.lower()](map(_real, parts), partial)
    )


def write_whole(path: Path, write: Callable[[Path], object]) -> None:
    """An export that fails leaves neither half a file, nor a hole where the old one was."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        write(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _spreadsheet_text(text: str) -> str:
    return f"'{text}" if _NOT_TEXT.match(text) else text


def _csv(parts: _Tables, path: Path) -> None:
    # The byte-order mark is how Excel knows that Greek letters are UTF-8.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        for number, part in enumerate(parts):
            for name in map(str, part.select_dtypes("string").columns):
                texts = part[name].dropna().unique()
                part = part.assign(
                    **{name: part[name].map({t: _spreadsheet_text(t) for t in texts})}
                )
            part.to_csv(file, header=number == 0, index=False, lineterminator="\r\n")


def _parquet(parts: _Tables, path: Path) -> None:
    import pyarrow
    import pyarrow.parquet

    tables = (pyarrow.Table.from_pandas(part, preserve_index=False) for part in parts)
    first = next(tables)
    with pyarrow.parquet.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def _real(part: pd.DataFrame) -> pd.DataFrame:
    """Spreadsheets and Parquet have no complex numbers."""
    part = part.copy(deep=False)
    for name in list(part.select_dtypes("complex").columns):
        values = part.pop(name).to_numpy()
        part[f"{name}_real"], part[f"{name}_imag"] = values.real, values.imag
    return part


def _netcdf(cube: xr.Dataset, results: Sequence[str], path: Path) -> None:
    for name in set(results) - set(cube.variables):
        raise unknown_name("result", name, cube.variables)
    cube = (cube[list(dict.fromkeys([*results, "status"]))] if results else cube).drop_encoding()
    attrs = decoded(cube.attrs)
    cube.attrs = {k: v if isinstance(v, str | int) else json.dumps(v) for k, v in attrs.items()}
    for variable in cube.variables.values():
        variable.attrs = encoded(variable.attrs)
        if variable.dtype == object:
            variable.load().encoding = {"dtype": str}  # xarray cannot stream text
    cube.to_netcdf(path, engine="h5netcdf")


_TABLE_WRITERS: dict[str, Callable[[_Tables, Path], None]] = {
    ".csv": _csv,
    ".parquet": _parquet,
}
