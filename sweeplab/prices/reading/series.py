"""One column of a table to a series. Every row is either read, counted in a note, or refused."""

import numpy as np
import pandas as pd

from sweeplab.errors import InputError
from sweeplab.prices.months import Days, Values
from sweeplab.prices.oddities import spike_notes
from sweeplab.prices.reading import vocabulary
from sweeplab.prices.reading.dates import parse_dates
from sweeplab.prices.reading.grid import Mask, RowError, Rows, spread
from sweeplab.prices.reading.numbers import decimal_mark, is_missing, parse_numbers
from sweeplab.prices.reading.rows import dated_rows, outside_notes
from sweeplab.prices.reading.table import Table

MAIN_SESSION = 0.9  # the least share of a day's volume


def series_of(table: Table, column: int, rows: Rows) -> "pd.Series[float]":
    """A column's valid observations in these rows, oldest first."""
    layout, label = table.layout, table.layout.header.labels[column]
    with table.located():
        rows, notes = dated_rows(table, column, rows)

    count, cells = rows.size, table.cells(column, rows)
    valued = ~is_missing(cells, table.missing)
    with table.located(rows):
        if not valued.any():
            raise InputError(f"The column {label!r} has no values. Choose another with column.")
        dates = table.cells(layout.date, rows)
        stamps, dates_note = parse_dates(dates, layout.shape, table.date_order, valued)
    if not valued.all():
        rows, cells, stamps = rows[valued], cells.filter(valued), stamps[valued]
    with table.located(rows):
        values, values_note = parse_numbers(
            cells, table.decimal, layout.grid.is_plain_csv, lambda: _other_mark(table, column, rows)
        )
    if table.missing:
        codes = pd.to_numeric(pd.Series(list(table.missing), dtype=str), errors="coerce")
        kept = ~np.isin(values, codes)
        rows, stamps, values = rows[kept], stamps[kept], values[kept]
    if column in layout.header.called(vocabulary.SIGNED_PRICE):
        if midpoints := np.count_nonzero(values < 0):
            notes.append(f"Dropped the minus of {midpoints:,} prices: it marks a bid-ask midpoint.")
        kept = values != 0  # neither a trade nor a quote
        rows, stamps, values = rows[kept], stamps[kept], abs(values[kept])
    if rows.size < count:
        notes.append(f"Skipped {count - rows.size:,} of {count:,} rows, which have no value.")

    if (minor := _minor_sessions(table, rows, stamps)).any():
        notes.append(
            f"Left out {minor.sum():,} rows whose date has another with nearly all the volume, "
            f"from {layout.grid.place(rows[minor][0])}."
        )
        rows, stamps, values = rows[~minor], stamps[~minor], values[~minor]

    with table.located():
        rows, stamps, values = _in_order(table, rows, stamps, values)
        notes += outside_notes(table, column, values)
    index = pd.DatetimeIndex(stamps.astype("datetime64[us]"), name="time")
    series = pd.Series(values, index, name=label, copy=True)
    notes = [*table.notes, dates_note, values_note, *notes, *spike_notes(index, values, "D")]
    impossible = np.flatnonzero(values <= 0)[:200]
    months = np.datetime_as_string(stamps[impossible], "M").tolist()
    series.attrs = {
        "source": table.source,
        "notes": [note for note in notes if note],
        "non_positive_rows": dict(
            zip(months, map(layout.grid.place, rows[impossible]), strict=True)
        ),
    }
    return series


def _other_mark(table: Table, column: int, rows: Rows) -> str | None:
    rows = rows[spread(0, rows.size, 2000)]
    others = [j for j in table.layout.numeric if j != column][:20]
    marks = {decimal_mark(table.cells(j, rows)) for j in others} - {None}
    return marks.pop() if len(marks) == 1 else None


def _minor_sessions(table: Table, rows: Rows, stamps: Days) -> Mask:
    """The rows that share their date with one that has nearly all its volume."""
    minor, volumes = np.zeros(rows.size, bool), table.layout.header.called(vocabulary.VOLUME)
    if not volumes or (stamps[1:] > stamps[:-1]).all():
        return minor
    _, day, counts = np.unique(stamps, return_inverse=True, return_counts=True)
    shared = np.flatnonzero(counts[day] > 1)
    # Where most dates recur, the rows are those of several series.
    if (
        not shared.size
        or 2 * np.sum(counts > 1) > counts.size
        or table.name_column(rows) is not None
    ):
        return minor
    try:
        cells = table.cells(volumes[0], rows[shared])
        volume, _ = parse_numbers(
            cells,
            table.decimal,
            table.layout.grid.is_plain_csv,
            lambda: _other_mark(table, volumes[0], rows),
        )
    except InputError:  # then nothing tells the sessions apart, and a conflict is refused
        return minor
    is_main = volume > MAIN_SESSION * np.bincount(day[shared], volume)[day[shared]]
    minor[shared] = ~is_main & np.isin(day[shared], day[shared][is_main])
    return minor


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
        remedy = (
            "Delete the wrong row."
            if conflicts.size == 1
            else f"{conflicts.size:,} rows conflict in this way. Delete the wrong ones or, if the "
            "file holds several series, add a column that names them."
        )
        raise RowError(
            rows[at + 1],
            f"{stamps[at]} has the value {values[at + 1]}, but {values[at]} in "
            f"{table.layout.grid.place(rows[at])}. "
            f"{table.choice_of_rows(in_file) or remedy}",
        )
    if table.name_column(in_file) is not None:
        raise InputError(f"The rows belong to different names. {table.choice_of_rows(in_file)}")
    kept = np.append(True, ~repeated)
    return rows[kept], stamps[kept], values[kept]
