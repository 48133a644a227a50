"""Files to grids. A file's kind is read from its first bytes, since names often lie."""

import datetime
import gzip
import io
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from sweeplab.errors import InputError, some, unknown_name
from sweeplab.prices.reading.delimited import decoded, text_grid
from sweeplab.prices.reading.grid import Grid, Text, columns_of, trimmed
from sweeplab.prices.reading.limits import check_bytes, check_parquet, check_workbook

MAX_BYTES = 500 * 10**6

_DAMAGE = (
    UnicodeError,
    CalamineError,
    pa.ArrowException,
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
)


def grids(path: Path, sheet: str | int | None, encoding: str | None) -> dict[str, Grid]:
    """Return the file's grid, or a workbook's chosen or visible sheets, by name."""
    try:
        check_bytes(path.stat().st_size, MAX_BYTES)
        data = _bounded(path.open("rb"))
        if data.startswith(b"\x1f\x8b"):
            data = _bounded(gzip.GzipFile(fileobj=io.BytesIO(data)))
        if data.startswith(b"PK\x03\x04"):
            archive = zipfile.ZipFile(io.BytesIO(data))
            if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
                return _sheets(data, sheet)
            data = _only_member(archive)
        if data.startswith(b"\xd0\xcf\x11\xe0"):
            return _sheets(data, sheet)
        if sheet is not None:
            raise InputError("This file has no sheets; leave sheet out.")
        if not data or data.isspace():
            raise InputError("The file is empty. Download or save it again.")
        if data.startswith(b"PAR1"):
            return {"": _parquet_grid(data)}
        text = decoded(data, encoding)
        del data  # a wide file of daily prices has hundreds of megabytes
        return {"": _unpacked(text_grid(text))}
    except (FileNotFoundError, NotADirectoryError):
        raise InputError("There is no such file; check the path.") from None
    except IsADirectoryError:
        raise InputError(
            "This is a folder. Name one file, or read the folder with read_assets()."
        ) from None
    except (*_DAMAGE, OSError) as error:
        raise InputError(f"The file cannot be read ({error}). Save it again.") from None


def _bounded(file: IO[bytes] | gzip.GzipFile) -> bytes:
    with file:
        data = file.read(MAX_BYTES + 1)
    check_bytes(len(data), MAX_BYTES)
    return data


def _unpacked(grid: Grid) -> Grid:
    """A spreadsheet that expects another separator keeps each line in one cell."""
    return text_grid("\n".join(grid.columns[0].to_pylist())) if len(grid.columns) == 1 else grid


def _only_member(archive: zipfile.ZipFile) -> bytes:
    members = [m for m in archive.infolist() if not m.is_dir() and "__MACOSX" not in m.filename]
    if len(members) != 1:
        names = some(member.filename for member in members)
        raise InputError(f"The archive holds {len(members)} files ({names}). Unpack it first.")
    check_bytes(members[0].file_size, MAX_BYTES)
    return archive.read(members[0])


def _sheets(data: bytes, sheet: str | int | None) -> dict[str, Grid]:
    check_workbook(data, is_all_read=sheet is None)
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    if sheet is None:
        shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
        names = [s.name for s in book.sheets_metadata if (s.typ, s.visible) == shown]
    else:
        names = [n for n in book.sheet_names if n.strip().lower() == str(sheet).strip().lower()]
        at_position = [n for i, n in enumerate(book.sheet_names) if str(i) == str(sheet)]
        names = (at_position or names) if isinstance(sheet, int) else (names or at_position)
        if not names:
            raise unknown_name("sheet", sheet, book.sheet_names)
    sheets = {}
    for name in names:
        cells = book.get_sheet_by_name(name, load_merged_cells=False).to_python(
            skip_empty_area=False
        )
        rows = [[_written(cell) for cell in row] for row in cells]
        sheets[name] = _unpacked(Grid(columns_of(rows, len(rows[0]) if rows else 0)))
    return sheets


def _written(cell: Any) -> str:
    if isinstance(cell, datetime.datetime):
        return cell.isoformat(" ", "seconds")
    if not isinstance(cell, float):
        return str(cell)
    text = repr(cell).removesuffix(".0")
    return text + "0" if text[-4:-3] == "." else text  # 1.2340 cannot be taken for 1,234


def _parquet_grid(data: bytes) -> Grid:
    check_parquet(data, MAX_BYTES)
    frame = pyarrow.parquet.ParquetFile(pa.BufferReader(data)).read().to_pandas()
    if frame.index.dtype.kind not in "iu" or frame.index.name is not None:
        frame = frame.reset_index(allow_duplicates=True)
    columns = []
    for name, values in frame.items():
        header = pa.array(map(str, name if isinstance(name, tuple) else [name]), pa.string())
        columns.append(trimmed(pa.concat_arrays([header, _written_column(values)])))
    return Grid(columns)


def _written_column(values: "pd.Series[Any]") -> Text:
    if values.dtype.kind == "M":
        values = values.dt.tz_localize(None).dt.floor("s").dt.as_unit("s")
    elif values.dtype.kind not in "iuf":
        is_text = pd.api.types.infer_dtype(values) != "decimal"
        values = values.astype("string") if is_text else values.astype(float)
    cells = pa.table({"cells": values})["cells"].combine_chunks().cast(pa.string())
    if values.dtype.kind == "f":
        cells = pc.replace_substring_regex(cells, r"(\.\d{3})$", r"\10")
    return cells.fill_null("")
