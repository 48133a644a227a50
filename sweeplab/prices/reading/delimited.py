"""Delimited text to a grid."""

import codecs
import csv
import re
from statistics import mode
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from sweeplab.errors import InputError
from sweeplab.prices.reading.grid import Grid, check_size, columns_of, mask, matches, trimmed
from sweeplab.prices.reading.numbers import NUMBER
from sweeplab.prices.reading.shapes import ANY_PERIOD

SEPARATORS = ("\t", ";", "|", ",", " ")  # the earlier wins a tie
SAMPLE_CHARACTERS = 60_000
SAMPLE_LINES = 100
_BLOCK_BYTES = 2**23


def decoded(data: bytes, encoding: str | None) -> str:
    is_utf_16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    name = str(encoding or ("utf-16" if is_utf_16 else "utf-8"))
    try:
        text = data.decode(name).removeprefix("\ufeff")
    except (UnicodeError, LookupError):
        if not encoding:
            return decoded(data, "cp1252")  # as Excel saves CSV on Windows
        raise InputError(
            f"This is not a workbook, a Parquet file, or text in {name}. "
            "If it is text, name its encoding with encoding=."
        ) from None
    if re.match(r"\s*(<(!doctype|html|table|\?xml)|[{\[]\s*[\"{\[])", text[:1000], re.IGNORECASE):
        raise InputError("This is a web page, XML or JSON. Download or save the table as CSV.")
    return text


def text_grid(text: str) -> Grid:
    sample = _sample_lines(text)
    separator = _separator(sample)
    if separator == " ":
        text = re.sub(r"(?m)^[ \t]+|[ \t]+(?=\r?$)", "", re.sub(r"[ \t]+", " ", text))
    elif separator != "\t" and f'{separator} "' in sample[len(sample) // 2]:
        text = text.replace(f'{separator} "', f'{separator}"')
    grid = _split(text, separator, mode(len(_fields(line, separator)) for line in sample) or 1)
    quoted = (line for line in sample if '"' in line)
    is_quoted = any(re.search(r'(^|,)"\W?\d+\.\d{3}\W*"', line) for line in quoted)
    return grid._replace(is_plain_csv=separator == "," and not is_quoted)


def _sample_lines(text: str) -> list[str]:
    """Lines from the top and the middle, which a long preamble or footer cannot both fill."""
    size = max(SAMPLE_CHARACTERS, 20 * text.find("\n", len(text) // 2) - 10 * len(text))
    middle = len(text) // 2
    parts = [text] if len(text) <= 2 * size else [text[:size], text[middle : middle + size]]
    lines = [line for part in parts for line in part.splitlines()]
    lines = list(filter(re.compile(r"\d").search, lines)) or lines or [""]
    return lines[:: 1 + len(lines) // SAMPLE_LINES]


def _separator(lines: list[str]) -> str:
    """The one that gives dated rows. A sniffer's even field counts fail under titles and notes."""
    sample = "".join(lines)
    present = [separator for separator in SEPARATORS if separator in sample] or ["\t"]
    if len(present) == 1:
        return present[0]
    return max(present, key=lambda separator: _dated_rows(lines, separator))


def _fields(line: str, separator: str) -> list[str]:
    if line and '"' not in line and " " not in line:
        return line.split(separator)
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return [line]


def _dated_rows(lines: list[str], separator: str) -> float:
    """Count the lines that a separator splits into a date and a number."""
    rows = [_fields(line, separator) for line in lines]
    cells = trimmed(pa.array([cell for row in rows for cell in row], pa.string()))
    owner = np.repeat(np.arange(len(rows)), [len(row) for row in rows])
    is_date, is_number = matches(cells, ANY_PERIOD), matches(cells, NUMBER)
    dates = np.bincount(owner[is_date], minlength=len(rows))
    either = np.bincount(owner[is_date | is_number], minlength=len(rows))
    # A date beside an empty field counts a little, so that a file without values says so.
    split = (dates > 0) & (np.bincount(owner, minlength=len(rows)) > 1)
    count = float(np.sum(split & (either > 1)) + split.mean() / 10)
    # Commas and spaces also stand inside dates and numbers, so the other separators come first.
    return {",": count / 2, " ": 0.3 * (count >= 1)}.get(separator, count)


def _split(text: str, separator: str, width: int) -> Grid:
    """Let Arrow split the rows of the usual width, and slot the others in."""
    odd: dict[int, list[str]] = {}

    def keep(row: Any) -> str:
        odd[row.number - 1] = _fields(row.text, separator)
        return "skip"

    lines = max(text.count("\n"), text.count("\r"))
    check_size(lines, width)
    names = [str(j) for j in range(width)]
    data = (text if text.endswith(("\n", "\r")) else text + "\n").encode()
    # Small blocks save memory, but an unclosed quotation mark needs the whole text in one.
    block = len(data) + 1 if len(data) < _BLOCK_BYTES or data.count(b'"') % 2 else _BLOCK_BYTES
    columns = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=block),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=keep,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    ).columns
    del data
    for j, column in enumerate(columns):  # in place, so that a large table is never held twice
        columns[j] = trimmed(column.combine_chunks())
    height = len(columns[0])
    widths = np.full(height + len(odd), width)
    if odd:
        places = np.fromiter(odd, np.intp)
        widths[places] = [len(row) for row in odd.values()]
        width = max(width, int(widths.max()))
        check_size(widths.size, width)
        columns += [pa.repeat("", height)] * (width - len(columns))
        order = np.append(np.delete(np.arange(widths.size), places), places).argsort(kind="stable")
        pairs = zip(columns, columns_of(list(odd.values()), width), strict=True)
        columns = [pa.concat_arrays(pair).take(order) for pair in pairs]
    if widths.size < lines:
        _refuse_swallowed_rows(columns, separator)
    return Grid(columns, separator, widths)


def _refuse_swallowed_rows(columns: list[Any], separator: str) -> None:
    mark = f"\\x{ord(separator):02x}"
    row_of_data = rf'(?i)[\r\n]([^\r\n]*{mark})?"?(?:{ANY_PERIOD})"?{mark}\W*\d'
    for column in columns:
        swallowed = np.flatnonzero(mask(pc.match_substring_regex(column, row_of_data)))
        if swallowed.size:
            raise InputError(
                f"A quotation mark in row {swallowed[0] + 1} is never closed, and hides the rows "
                "after it. Remove it."
            )
