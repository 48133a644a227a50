"""Refusing small files that would unpack to more than memory holds, before they are read."""

import contextlib
import io
import re
import subprocess
import sys
import zipfile
from pathlib import Path
from typing import Any

import psutil
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from sweeplab.errors import InputError
from sweeplab.prices.reading.grid import MAX_CELLS, check_size

MAX_WORKBOOK_BYTES = 200 * 10**6
MAX_WORKBOOK_CELLS = 20_000_000
_SCOUT_BYTES = 10**9

_CELL = re.compile(
    rb'<c r="([A-Z]{1,7})(\d{1,10})"((?: [\w:]+="[^"<>&]*")* ?/?)>(?:<v>(\d{1,9})</v>)?'
)
_ANY_CELL = re.compile(rb"<(?:\w+:)?c[\s/>]")
_SHEET = re.compile(rb"<(?:\w+:)?sheet\s")
_SHARED = re.compile(rb"<(?:\w+:)?si[\s/>]")


def check_bytes(size: int, limit: int) -> None:
    if size > limit:
        raise InputError(
            f"The contents exceed the limit of {limit // 10**6} MB for this kind of file. "
            "Save the rows and columns that you need as a CSV file."
        )


def check_workbook(data: bytes, is_all_read: bool) -> None:
    """Calamine fills the rectangle around a sheet's cells, and copies a shared text into each."""
    size, sheets = len(data), None
    if zipfile.is_zipfile(io.BytesIO(data)) and data.startswith(b"PK"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        check_bytes(size := sum(m.file_size for m in archive.infolist()), MAX_WORKBOOK_BYTES)
        sheets = _measured(archive)
    check_bytes(size, MAX_WORKBOOK_BYTES)
    sheets = _scouted(data, size, is_all_read) if sheets is None else sheets
    for height, width, text in sheets:
        check_size(height, width, MAX_WORKBOOK_CELLS)
        check_bytes(text, MAX_WORKBOOK_BYTES)
    if is_all_read:
        check_bytes(sum(text for _, _, text in sheets), MAX_WORKBOOK_BYTES)
        if sum(height * width for height, width, _ in sheets) > MAX_WORKBOOK_CELLS:
            raise InputError(
                f"Together its sheets span more than the limit of {MAX_WORKBOOK_CELLS:,} cells, "
                "empty ones included. Set sheet to the one that you need."
            )


def _measured(archive: zipfile.ZipFile) -> list[tuple[int, int, int]] | None:
    """The height, width and text of each sheet of an xlsx file, if it is written as usual."""
    names = archive.namelist()
    shared = b"".join(archive.read(n) for n in names if n.lower().endswith("sharedstrings.xml"))
    lengths = [len(text) for text in _SHARED.split(shared)[1:]]
    sheets = []
    for name in (name for name in names if "worksheets/" in name and name.endswith(".xml")):
        height, letters, text, count = 0, b"", 0, 0
        for count, cell in enumerate(_CELL.finditer(xml := archive.read(name)), 1):  # noqa: B007
            if cell[3].endswith(b"/"):  # it has only a format
                continue
            height = max(height, int(cell[2]))
            if (len(cell[1]), cell[1]) > (len(letters), letters):
                letters = cell[1]
            if b't="s"' in cell[3]:
                if not cell[4] or int(cell[4]) >= len(lengths):
                    return None
                text += lengths[int(cell[4])]
        if count != len(_ANY_CELL.findall(xml)) or b"<!" in shared:
            return None
        width = sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1]))
        sheets.append((height, width, text))
    listed = sum(len(_SHEET.findall(archive.read(n))) for n in names if n.endswith("workbook.xml"))
    return sheets if 0 < listed <= len(sheets) else None


def _scouted(data: bytes, size: int, is_all_read: bool) -> list[tuple[int, int, int]]:
    """The same for any other workbook, from a process that is ended if it grows too large."""
    limits = (MAX_WORKBOOK_CELLS, MAX_WORKBOOK_BYTES, int(is_all_read))
    command = [sys.executable, "-P", str(Path(__file__).with_name("scout.py")), *map(str, limits)]
    pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, **pipes) as scout:
        assert scout.stdin is not None
        with contextlib.suppress(OSError), scout.stdin:
            scout.stdin.write(data)
        scout.stdin, output = None, None
        while output is None:
            with contextlib.suppress(psutil.Error):
                if psutil.Process(scout.pid).memory_info().rss > _SCOUT_BYTES + 4 * size:
                    scout.kill()
            with contextlib.suppress(subprocess.TimeoutExpired):
                output = scout.communicate(timeout=0.02)[0]
    if scout.returncode:
        raise InputError(
            f"The workbook unpacks to more than the limits of {MAX_WORKBOOK_CELLS:,} cells and "
            f"{MAX_WORKBOOK_BYTES // 10**6} MB. Save the part that you need as a CSV file."
        )
    numbers = list(map(int, output.split()))
    return list(zip(numbers[::3], numbers[1::3], numbers[2::3], strict=True))


def check_parquet(data: bytes, limit: int) -> None:
    """A text is stored once, and copied into each of its rows when it is read."""
    about = pyarrow.parquet.ParquetFile(pa.BufferReader(data)).metadata
    check_size(about.num_rows, about.num_columns)
    groups = map(about.row_group, range(about.num_row_groups))
    parts = [(i, group.column(i)) for group in groups for i in range(about.num_columns)]
    check_size(sum(part.num_values for _, part in parts), 1, MAX_CELLS)  # lists hold several a row
    check_bytes(sum(part.total_uncompressed_size for _, part in parts), limit)
    size = sum(max(about.schema.column(i).length, 0) * part.num_values for i, part in parts)
    texts = [part for _, part in parts if part.physical_type == "BYTE_ARRAY"]
    if size + sum(part.total_uncompressed_size * part.num_values for part in texts) <= limit:
        return
    paths = {part.path_in_schema for part in texts}
    # Texts that are stored as changes to the one before can only be read out, a few at a time.
    changes = {part.path_in_schema for part in texts if "DELTA_BYTE_ARRAY" in part.encodings}
    file = pyarrow.parquet.ParquetFile(pa.BufferReader(data), read_dictionary=[*paths - changes])
    check_bytes(size, limit)
    for batch in file.iter_batches(64 if changes else 2**16, columns=sorted(paths)):
        check_bytes(size := size + sum(map(_unpacked_bytes, batch.columns)), limit)


def _unpacked_bytes(column: Any) -> int:
    if pa.types.is_dictionary(column.type):
        return int(pc.sum(pc.binary_length(column.dictionary).take(column.indices)).as_py() or 0)
    if pa.types.is_struct(column.type):
        return sum(map(_unpacked_bytes, column.flatten()))
    return _unpacked_bytes(column.values) if pa.types.is_nested(column.type) else int(column.nbytes)
