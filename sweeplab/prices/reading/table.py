"""A file's table, from which any of its series can be taken."""

import contextlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sweeplab.errors import InputError, unknown_name
from sweeplab.prices.months import Days, Values, some
from sweeplab.prices.oddities import spike_notes
from sweeplab.prices.reading import vocabulary
from sweeplab.prices.reading.containers import grids
from sweeplab.prices.reading.dates import ANY_DATE, parse_dates
from sweeplab.prices.reading.grid import RowError, Rows, Text, mask, matches, spread
from sweeplab.prices.reading.header import Column
from sweeplab.prices.reading.layout import Layout, NoTableError, find_layout
from sweeplab.prices.reading.numbers import NUMBER, decimal_mark, is_missing, parse_numbers


@contextlib.contextmanager
def _located(source: str, rows: Rows | None = None) -> Iterator[None]:
    """Put the file, and the row where there is one, in front of a message."""
    try:
        yield
    except InputError as error:
        if str(error).startswith((f"{source}:", f"{source},")):
            raise
        row = ""
        if isinstance(error, RowError):
            row = f", row {(error.position if rows is None else rows[error.position]) + 1}"
        raise InputError(f"{source}{row}: {error}") from None


@dataclass(frozen=True)
class Table:
    path: Path
    source: str  # the file and the sheet, for messages
    layout: Layout
    date_order: str | None
    decimal: str | None
    missing: Collection[object]

    @classmethod
    def read(
        cls,
        path: Path,
        *,
        sheet: str | int | None = None,
        date_column: Column | None = None,
        date_order: str | None = None,
        decimal: str | None = None,
        missing: Any = (),
        encoding: str | None = None,
    ) -> "Table":
        with _located(str(path)):
            sheets = grids(path, sheet, encoding)
            layouts: dict[str, Layout | InputError] = {}
            for name, grid in sheets.items():
                try:
                    layouts[name] = find_layout(grid, date_column)
                except InputError as error:
                    if len(sheets) == 1 or not isinstance(error, NoTableError):
                        layouts[name] = error
            if len(layouts) != 1:
                holds = "Several sheets hold" if layouts else "No sheet holds"
                choices = some(map(repr, layouts or sheets), 40)
                raise InputError(f"{holds} dated numbers. Set sheet to one of {choices}.")
            ((name, layout),) = layouts.items()
            if isinstance(layout, InputError):
                raise layout
        markers = [missing] if np.isscalar(missing) else list(missing or ())
        source = f"{path}, sheet {name!r}" if name else str(path)
        return cls(path, source, layout, date_order, decimal, markers)

    def cells(self, column: int, rows: Rows) -> Text:
        cells = self.layout.grid.columns[column]
        is_run = rows.size and rows[-1] - rows[0] == rows.size - 1
        return cells[rows[0] : rows[-1] + 1] if is_run else cells.take(rows)

    def find(self, name: Column, argument: str) -> int:
        with _located(self.source):
            among = self.layout.numeric if argument in ("column", "columns") else ()
            return self.layout.header.find(name, argument, among)

    def rows(self, where: Mapping[Column, object] | None) -> Rows:
        """The rows of the table whose cells have the values in `where`."""
        if where is not None and not isinstance(where, Mapping):
            raise InputError(
                f"where maps columns to values, as in {{'Country': 'Japan'}}, not {where!r}."
            )
        rows = np.arange(self.layout.first, self.layout.stop)
        for name, value in (where or {}).items():
            cells = self.cells(self.find(name, "column in where"), rows)
            kept = mask(pc.equal(cells, str(value).strip()))
            if not kept.any():
                with _located(self.source):
                    raise unknown_name(f"value of {name}", value, cells.unique()[:5000].to_pylist())
            rows = rows[kept]
        return rows

    def filters(self, where: Mapping[Column, object] | None) -> list[int]:
        return [self.find(name, "column in where") for name in where or ()]

    def name_column(self, rows: Rows) -> int | None:
        """The first column that is headed like a ticker and holds several."""
        header = self.layout.header
        others = (j for j in range(len(header.labels)) if j != self.layout.date)
        return next(iter(self._varying(rows, header.called(vocabulary.SERIES_NAME, others))), None)

    def groups(self, column: int, rows: Rows) -> dict[str, Rows]:
        """Split rows by their value in a column."""
        names = self.cells(column, rows)
        unnamed = mask(pc.equal(names, "")) | mask(
            pc.equal(names, self.layout.header.labels[column])
        )
        lost = rows[
            unnamed
            & (self.layout.dated[rows] | matches(self.cells(self.layout.date, rows), r".*\d.*"))
        ]
        if lost.size:
            with _located(self.source):
                raise RowError(lost[0], "The row names no asset. Fill in its name, or delete it.")
        encoded = names.filter(~unnamed).dictionary_encode()
        codes = encoded.indices.to_numpy()
        members = np.split(
            rows[~unnamed][codes.argsort(kind="stable")], np.bincount(codes).cumsum()
        )
        return dict(zip(encoded.dictionary.to_pylist(), members[:-1], strict=True))

    def candidates(self, besides: Collection[int] = ()) -> list[int]:
        """The columns of numbers that could be prices."""
        header, numeric = self.layout.header, self.layout.numeric
        left_out = {*besides, *header.called(vocabulary.NEVER_THE_PRICE, numeric)}
        return [j for j in numeric if j not in left_out and not self._numbers_the_rows(j)]

    def plain_columns(self, besides: Collection[int] = ()) -> list[int]:
        """The columns headed adjusted close, or else close, or else price; or all candidates."""
        header, rows = self.layout.header, spread(self.layout.first, self.layout.stop, 2000)
        others = [
            j for j in range(len(header.labels)) if j != self.layout.date and j not in besides
        ]
        for words in () if header.wraps else vocabulary.PRICE:
            named = header.called(words, others)
            if named := [j for j in named if not is_missing(self.cells(j, rows)).all()]:
                return named
        return self.candidates(besides)

    def price_column(self, column: Column | None, besides: Collection[int] = ()) -> int:
        if column is not None:
            return self.find(column, "column")
        plain = self.plain_columns(besides)
        if len(plain) != 1:
            choices = self.layout.header.listed(self.layout.numeric)
            raise InputError(
                f"{self.source}: No column is plainly the price. Set column to one of {choices}."
            )
        return plain[0]

    def series(self, column: int, rows: Rows) -> "pd.Series[float]":
        """One column's valid observations in these rows, oldest first."""
        layout, label = self.layout, self.layout.header.labels[column]
        with _located(self.source):
            if column == layout.date:
                raise InputError(f"{label!r} holds the dates. Set column to the one with prices.")
            rows = self._dated_rows(column, rows)
            self._refuse_shifted(rows)
            notes = self._footer_notes(column)
        cells = self.cells(column, rows)
        valued = ~is_missing(cells, self.missing)
        with _located(self.source, rows):
            if not valued.any():
                raise InputError(f"The column {label!r} has no values. Choose another with column.")
            dates = self.cells(layout.date, rows)
            stamps, how = parse_dates(dates, layout.shape, self.date_order, valued)
        total = rows.size
        if not valued.all():
            rows, cells, stamps = rows[valued], cells.filter(valued), stamps[valued]
        with _located(self.source, rows):
            values = parse_numbers(
                cells, self.decimal, layout.grid.separator, lambda: self._other_mark(column, rows)
            )
        if cells[0].as_py().endswith("%"):
            notes.append("The values are percentages, and are kept as written.")
        kept = ~np.isin(values, [m for m in self.missing if isinstance(m, int | float)])
        if kept.sum() < total:
            notes.append(f"Skipped {total - kept.sum():,} dated rows without a value.")
        with _located(self.source):
            rows, stamps, values = self._in_order(rows[kept], stamps[kept], values[kept])
        index = pd.DatetimeIndex(stamps.astype("datetime64[us]"), name="time")
        series = pd.Series(values, index, name=label, copy=True)
        impossible = np.flatnonzero(values <= 0)[:200]
        months = np.datetime_as_string(stamps[impossible], "M").tolist()
        series.attrs = {
            "source": self.source,
            "notes": [note for note in (how, *notes, *spike_notes(index, values, "D")) if note],
            "non_positive_rows": dict(zip(months, (rows[impossible] + 1).tolist(), strict=True)),
        }
        return series

    def _numbers_the_rows(self, column: int) -> bool:
        first = self.layout.first
        cells = self.layout.grid.columns[column][first : min(first + 50, self.layout.stop)]
        counts = [int(cell) for cell in cells.to_pylist() if cell.isdecimal() and len(cell) < 12]
        steps = set(np.diff(counts).tolist())
        return column < self.layout.date and len(counts) == len(cells) and steps in ({1}, {-1})

    def _dated_rows(self, column: int, rows: Rows) -> Rows:
        """Pass over blank rows and repeats of the header, and refuse any other undated row."""
        layout = self.layout
        undated = rows[~layout.dated[rows]]
        dates, cells = self.cells(layout.date, undated), self.cells(column, undated)
        skipped = is_missing(dates) & is_missing(cells, self.missing)
        names = [pa.array(layout.header.stacks[j], pa.string()) for j in (layout.date, column)]
        skipped |= (mask(pc.is_in(dates, names[0])) | mask(pc.equal(dates, ""))) & mask(
            pc.is_in(cells, names[1])
        )
        if not skipped.all():
            row = undated[skipped.argmin()]
            cell = dates[skipped.argmin()].as_py()[:60]
            example = layout.grid.columns[layout.date][layout.dated.argmax()].as_py()
            fault = f"{cell!r} is not a date like {example!r}" if cell else "The date is empty"
            raise RowError(
                row, f"{fault}. {self._choice_of_rows(rows) or 'Correct or delete the row.'}"
            )
        return rows[layout.dated[rows]] if undated.size else rows

    def _refuse_shifted(self, rows: Rows) -> None:
        """An unquoted 1,234.5 makes a row wider than its header, and moves its later fields."""
        grid, first = self.layout.grid, self.layout.first
        if grid.widths is None or not rows.size:
            return
        named = [j for j, stack in enumerate(self.layout.header.stacks) if stack]
        usual = int(np.bincount(grid.widths[rows]).argmax())
        has_header = len(named) > 1 or (named and grid.widths[first - 1] > 1)
        width = named[-1] + 1 if has_header else min(usual, int(grid.widths[rows].min()))
        shifted = grid.widths[rows] > max(usual, width)
        if grid.separator == " ":
            shifted |= grid.widths[rows] != usual
        elif shifted.any():
            shifted &= matches(self.cells(min(width, usual) - 1, rows), NUMBER) & (
                grid.separator == ","
            )
            shifted &= matches(self.cells(max(usual, width), rows), "") & (
                usual > self.layout.numeric[-1] + 1
            )
        if has_header:
            width = max(width, int(grid.widths[max(first - 3, 0) : first].max()))
        if width < len(grid.columns):
            shifted |= matches(self.cells(width, rows), NUMBER)
        if shifted.any():
            row = rows[shifted.argmax()]
            raise RowError(
                row,
                f"The row has {grid.widths[row]} fields where the table has {width}. Put numbers "
                f"that contain {grid.separator!r} in quotes, and give every column a header.",
            )

    def _footer_notes(self, column: int) -> list[str]:
        layout = self.layout
        below = np.arange(layout.stop, layout.grid.height)
        numbers = below[matches(self.cells(column, below), NUMBER)]
        dated = numbers[matches(self.cells(layout.date, numbers), ANY_DATE)]
        if dated.size:
            raise RowError(dated[0], "A second table of dates begins. Keep one table a file.")
        if not numbers.size:
            return []
        return [
            f"The table ends at row {layout.stop}; {numbers.size} later rows of numbers are left out."
        ]

    def _other_mark(self, column: int, rows: Rows) -> str | None:
        rows = rows[spread(0, rows.size, 2000)]
        others = (self.cells(j, rows) for j in self.layout.numeric if j != column)
        marks = {decimal_mark(cells) for cells in others} - {None}
        return marks.pop() if len(marks) == 1 else None

    def _varying(self, rows: Rows, columns: Collection[int]) -> dict[int, list[str]]:
        """The columns that split these rows into groups, with their values."""
        values = {j: self.cells(j, rows).unique() for j in columns}
        labels = {j: found.filter(pc.not_equal(found, "")) for j, found in values.items()}
        return {j: v[:1000].to_pylist() for j, v in labels.items() if 1 < len(v) <= rows.size / 2}

    def _choice_of_rows(self, rows: Rows) -> str:
        header, numeric = self.layout.header, self.layout.numeric
        columns = range(len(header.labels))
        texts = {j for j in columns if j not in numeric and j != self.layout.date}
        varying = self._varying(
            rows, sorted({*texts, *header.called(vocabulary.SERIES_NAME, columns)})
        )
        if not varying:
            return ""
        example = {header.labels[j]: values[0] for j, values in varying.items()}
        held = "; ".join(f"{header.labels[j]} has {some(v, 12)}" for j, v in varying.items())
        return f"If the file holds several series, choose one, as in where={example!r}: {held}."

    def _in_order(self, rows: Rows, stamps: Days, values: Values) -> tuple[Rows, Days, Values]:
        """Sort by date, counting the same date and price once. Times stay only if they matter."""
        if not rows.size:
            raise InputError("Every value is one of those in missing.")
        in_file = rows
        if not (stamps[1:] > stamps[:-1]).all():
            order = stamps.argsort(kind="stable")
            rows, stamps, values = rows[order], stamps[order], values[order]
        days = stamps.astype("datetime64[D]")
        if not ((days[1:] == days[:-1]) & (stamps[1:] != stamps[:-1])).any():
            stamps = days
        repeated = stamps[1:] == stamps[:-1]
        conflicts = np.flatnonzero(repeated & (values[1:] != values[:-1]))
        if conflicts.size:
            at = conflicts[0]
            raise RowError(
                rows[at + 1],
                f"{stamps[at]} has the value {values[at + 1]}, but {values[at]} in row "
                f"{rows[at] + 1}. {self._choice_of_rows(in_file) or 'Delete the wrong row.'}",
            )
        if self.name_column(in_file) is not None:
            raise InputError(f"The rows belong to different names. {self._choice_of_rows(in_file)}")
        kept = np.append(True, ~repeated)
        return rows[kept], stamps[kept], values[kept]
