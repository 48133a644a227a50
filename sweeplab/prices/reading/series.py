"""One column of a table to a series. Every row is either read, counted in a note, or refused."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sweeplab.errors import InputError
from sweeplab.prices.months import Days, Values, some
from sweeplab.prices.oddities import spike_notes
from sweeplab.prices.reading.dates import parse_dates
from sweeplab.prices.reading.grid import RowError, Rows, mask, matches, spread
from sweeplab.prices.reading.numbers import NUMBER, decimal_mark, is_missing, parse_numbers
from sweeplab.prices.reading.shapes import ANY_DATE, QUARTER, YEAR
from sweeplab.prices.reading.table import Table, located


def series_of(table: Table, column: int, rows: Rows) -> "pd.Series[float]":
    """A column's valid observations in these rows, oldest first."""
    layout, label = table.layout, table.layout.header.labels[column]
    with located(table.source):
        if column == layout.date:
            raise InputError(f"{label!r} holds the dates. Set column to the one with prices.")
        _refuse_foreign_dates(table, column, rows)
        rows, notes = _dated_rows(table, column, rows)
        _refuse_shifted(table, rows)
        notes += _outside_notes(table, column)

    dated_rows, cells = rows.size, table.cells(column, rows)
    valued = ~is_missing(cells, table.missing)
    with located(table.source, rows):
        if not valued.any():
            raise InputError(f"The column {label!r} has no values. Choose another with column.")
        dates = table.cells(layout.date, rows)
        stamps, how = parse_dates(dates, layout.shape, table.date_order, valued)
    if not valued.all():
        rows, cells, stamps = rows[valued], cells.filter(valued), stamps[valued]
    with located(table.source, rows):
        values = parse_numbers(
            cells, table.decimal, layout.grid.is_plain_csv, lambda: _other_mark(table, column, rows)
        )
    if table.missing:
        codes = pd.to_numeric(pd.Series(list(table.missing), dtype=str), errors="coerce")
        kept = ~np.isin(values, codes)
        rows, stamps, values = rows[kept], stamps[kept], values[kept]
    if cells[0].as_py().endswith("%"):
        notes.append("The values are percentages, and are kept as written.")
    if rows.size < dated_rows:
        notes.append(
            f"Skipped {dated_rows - rows.size:,} of {dated_rows:,} rows, which have no value."
        )

    with located(table.source):
        rows, stamps, values = _in_order(table, rows, stamps, values)
    index = pd.DatetimeIndex(stamps.astype("datetime64[us]"), name="time")
    series = pd.Series(values, index, name=label, copy=True)
    impossible = np.flatnonzero(values <= 0)[:200]
    months = np.datetime_as_string(stamps[impossible], "M").tolist()
    series.attrs = {
        "source": table.source,
        "notes": [note for note in (how, *notes, *spike_notes(index, values, "D")) if note],
        "non_positive_rows": dict(zip(months, (rows[impossible] + 1).tolist(), strict=True)),
    }
    return series


def _refuse_foreign_dates(table: Table, column: int, rows: Rows) -> None:
    """Terminals put series side by side, each after a column of its own dates."""
    header, date = table.layout.header, table.layout.date
    twins = [j for j in range(column) if header.stacks[j][-1:] == header.stacks[date][-1:] != []]
    dates_lead = twins and twins[0] <= table.layout.numeric[0]
    if dates_lead and not table.cells(twins[-1], rows).equals(table.cells(date, rows)):
        raise InputError(
            f"The column {header.listed([column])} has dates of its own. Read it by itself, with "
            f"column={column} and date_column={twins[-1]}."
        )


def _dated_rows(table: Table, column: int, rows: Rows) -> tuple[Rows, list[str]]:
    """Pass over blank rows, repeated headers and coarser series, and refuse other undated rows."""
    layout = table.layout
    undated = rows[~layout.dated[rows]]
    if not undated.size:
        return rows, []
    dates, cells = table.cells(layout.date, undated), table.cells(column, undated)
    date_names, names = (pa.array(["", *layout.header.stacks[j]]) for j in (layout.date, column))
    skipped = is_missing(dates) & is_missing(cells, table.missing)
    skipped |= mask(pc.is_in(dates, date_names)) & mask(pc.is_in(cells, names))
    coarse, notes = matches(dates, f"{YEAR}|{QUARTER}"), []
    if coarse.sum() > 1 and undated.size < rows.size:  # a lone year is more likely a typo
        skipped |= coarse
        notes.append(f"Left out {coarse.sum():,} rows that are dated by year or by quarter.")
    if not skipped.all():
        cell = dates[skipped.argmin()].as_py()[:60]
        example = layout.grid.columns[layout.date][layout.dated.argmax()].as_py()
        fault = f"{cell!r} is not a date like {example!r}" if cell else "The date is empty"
        remedy = f"Correct or delete the row. {table.choice_of_rows(rows)}".strip()
        raise RowError(undated[skipped.argmin()], f"{fault}. {remedy}")
    return rows[layout.dated[rows]], notes


def _refuse_shifted(table: Table, rows: Rows) -> None:
    """An unquoted 1,234.5 makes a row wider than its header, and moves its later fields."""
    grid, layout = table.layout.grid, table.layout
    if grid.widths is None or not rows.size:
        return
    widths = grid.widths[rows]
    width = layout.header_width if layout.header_width > 1 else int(np.bincount(widths).argmax())
    if grid.separator == " ":
        shifted = widths != width
        remedy = "Spaces cannot tell its columns apart; save the table as CSV."
    else:
        shifted = widths > width
        if shifted.any():  # but a stray separator at the end of a row moves nothing
            sound = rows[~shifted][:2000] if not shifted.all() else rows[:2000]
            used = (j for j in range(width) if matches(table.cells(j, sound), r".*\d.*").any())
            beyond = max(used, default=0) + 1
            shifted &= matches(table.cells(beyond, rows), r".*\d.*")
        remedy = f"Quote numbers that contain {grid.separator!r}, and give every column a header."
    if shifted.any():
        fields = widths[shifted.argmax()]
        raise RowError(
            rows[shifted.argmax()], f"The row has {fields} fields, not {width}. {remedy}"
        )


def _outside_notes(table: Table, column: int) -> list[str]:
    layout = table.layout
    outside = np.append(np.arange(layout.first), np.arange(layout.stop, layout.grid.height))
    numbers = outside[matches(table.cells(column, outside), NUMBER)]
    if not numbers.size:
        return []
    dated = numbers[matches(table.cells(layout.date, numbers), ANY_DATE)]
    if dated.size:
        raise RowError(dated[0], "This dated row lies outside the table. Keep one table a file.")
    return [
        f"The table spans rows {layout.first + 1} to {layout.stop}. Left out the numbers outside "
        f"it, in row {some(numbers + 1, 3)}."
    ]


def _other_mark(table: Table, column: int, rows: Rows) -> str | None:
    rows = rows[spread(0, rows.size, 2000)]
    others = [j for j in table.layout.numeric if j != column][:20]
    marks = {decimal_mark(table.cells(j, rows)) for j in others} - {None}
    return marks.pop() if len(marks) == 1 else None


def _in_order(table: Table, rows: Rows, stamps: Days, values: Values) -> tuple[Rows, Days, Values]:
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
            f"{rows[at] + 1}. {table.choice_of_rows(in_file) or 'Delete the wrong row.'}",
        )
    if table.name_column(in_file) is not None:
        raise InputError(f"The rows belong to different names. {table.choice_of_rows(in_file)}")
    kept = np.append(True, ~repeated)
    return rows[kept], stamps[kept], values[kept]
