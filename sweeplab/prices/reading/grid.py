"""A sheet as columns of text, whichever kind of file it came from."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sweeplab.errors import InputError

Text: TypeAlias = Any  # a pyarrow array of strings, without nulls
Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]

MAX_CELLS = 50_000_000
MAX_COLUMNS = 20_000


class Grid(NamedTuple):
    columns: list[Text]  # trimmed; a row's number in the file is its position plus one
    separator: str = ""  # of a text file
    widths: Rows | None = None  # the fields in each row of a text file
    is_plain_csv: bool = False  # unquoted numbers between commas, so that a point is decimal

    @property
    def height(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def row(self, position: int | np.intp) -> list[str]:
        return [column[int(position)].as_py() for column in self.columns]


class RowError(InputError):
    """A fault at one position of a column. The caller knows which row of the file that is."""

    def __init__(self, position: int | np.intp, message: str) -> None:
        super().__init__(message)
        self.position = int(position)


def check_size(height: int, width: int, cells: int = MAX_CELLS) -> None:
    if height * width > cells or width > MAX_COLUMNS:
        raise InputError(
            f"The table spans {height:,} rows and {width:,} columns; the limits are {cells:,} "
            f"cells and {MAX_COLUMNS:,} columns. Save the part that you need as a CSV file."
        )


def columns_of(rows: Sequence[Sequence[str]], width: int) -> list[Text]:
    """Turn rows of any length into trimmed columns."""
    check_size(len(rows), width)
    return [
        trimmed(pa.array([row[j] if j < len(row) else "" for row in rows], pa.string()))
        for j in range(width)
    ]


def trimmed(cells: Text) -> Text:
    return pc.utf8_trim(cells, " \t\r\n\xa0\u202f\u200b\u200e\u200f\ufeff\x1a\0")


def mask(flags: Any) -> Mask:
    return np.asarray(flags.to_numpy(zero_copy_only=False), dtype=bool)


def matches(cells: Text, pattern: str) -> Mask:
    """Which cells fit a pattern from end to end, in any letter case."""
    if not len(cells):  # Arrow compiles the pattern at every call, which is most of a small one
        return np.zeros(0, bool)
    return mask(pc.match_substring_regex(cells, f"(?i)^(?:{pattern})$"))


def spread(first: int, stop: int, count: int) -> Rows:
    """About `count` rows of a range: both of its ends, and evenly between."""
    if stop - first <= count:
        return np.arange(first, stop)
    edge = np.arange(count // 4)
    between = np.linspace(first, stop - 1, count // 2).astype(np.intp)
    return np.unique(np.concatenate([first + edge, between, stop - 1 - edge]))
