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
TOP_ROWS = 60  # in which headers are sought before the table is found
HAS_DIGIT = r".*\d.*"


class Grid(NamedTuple):
    columns: list[Text]  # trimmed
    separator: str = ""  # of a text file
    widths: Rows | None = None  # the fields in each row of a text file
    is_plain_csv: bool = False  # unquoted numbers between commas, so that a point is decimal
    origins: Rows | None = None  # the row of the file that each row came from, if another
    is_transposed: bool = False

    @property
    def height(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def row(self, position: int | np.intp) -> list[str]:
        return [column[int(position)].as_py() for column in self.columns]

    def top_rows(self, width: int | None = None) -> list[tuple[str, ...]]:
        return list(zip(*(c[:TOP_ROWS].to_pylist() for c in self.columns[:width]), strict=True))

    def place(self, position: int | np.intp) -> str:
        """Where a row stands in the file."""
        number = 1 + (position if self.origins is None else self.origins[position])
        return f"{'column' if self.is_transposed else 'row'} {number}"

    def transposed(self) -> "Grid":
        columns = columns_of([column.to_pylist() for column in self.columns], self.height)
        return self._replace(columns=columns, widths=None, is_transposed=True)

    def header_width(self, first: int) -> int:
        """The fields of a text file's header above the row `first`, or 0."""
        above = [i for i in range(max(first - 4, 0), first) if any(self.row(i))]
        if self.widths is None or not above:
            return 0
        # Spaces split a title too, so there only the last row counts.
        return int(self.widths[above[-1:] if self.separator == " " else above].max())

    def refuse_shifted(self, rows: Rows, header_width: int) -> None:
        """An unquoted 1,234.5 makes a row wider than its header, and moves its later fields."""
        if self.widths is None or not rows.size:
            return
        widths = self.widths[rows]
        width = header_width if header_width > 1 else int(np.bincount(widths).argmax())
        if self.separator == " ":
            shifted = widths != width
            remedy = "Spaces cannot tell its columns apart; save the table as CSV."
        else:
            shifted = widths > width
            if shifted.any():  # but a stray separator at the end of a row moves nothing
                sound = (rows if shifted.all() else rows[~shifted])[:2000]
                used = matches_each(self.columns[:width], sound, HAS_DIGIT).any(axis=1)
                beyond = np.flatnonzero(used).max(initial=0) + 1
                shifted &= matches(self.columns[beyond].take(rows), HAS_DIGIT)
            remedy = (
                f"Quote numbers that contain {self.separator!r}, and give every column a header."
            )
        if shifted.any():
            at = shifted.argmax()
            raise RowError(rows[at], f"The row has {widths[at]} fields, not {width}. {remedy}")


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


def matches_each(columns: Sequence[Text], rows: Rows, pattern: str) -> Mask:
    """`matches` in these rows of several columns, by column and row."""
    found = np.zeros((len(columns), rows.size), bool)
    taken = pa.array(rows)
    for j in range(0, len(columns) if rows.size else 0, 100):  # which bounds the copy
        cells = pa.concat_arrays([column.take(taken) for column in columns[j : j + 100]])
        found[j : j + 100] = matches(cells, pattern).reshape(-1, rows.size)
    return found


def spread(first: int, stop: int, count: int) -> Rows:
    """About `count` rows of a range: both of its ends, and evenly between."""
    if stop - first <= count:
        return np.arange(first, stop)
    edge = np.arange(count // 4)
    between = np.linspace(first, stop - 1, count // 2).astype(np.intp)
    return np.unique(np.concatenate([first + edge, between, stop - 1 - edge]))
