"""Which rows of a table are observations. One that might be is refused, never dropped."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweeplab.errors import InputError, some
from sweeplab.prices.months import Values
from sweeplab.prices.reading import vocabulary
from sweeplab.prices.reading.grid import RowError, Rows, mask, matches
from sweeplab.prices.reading.numbers import NUMBER, is_missing, possible_values
from sweeplab.prices.reading.shapes import ANY_DATE, QUARTER, YEAR
from sweeplab.prices.reading.table import Table

NEAR_ROWS = 20  # rows of numbers next to the table, which may be observations


def dated_rows(table: Table, column: int, rows: Rows) -> tuple[Rows, list[str]]:
    """Pass over blank rows, repeated headers and coarser series, and refuse other undated rows."""
    layout = table.layout
    _refuse_foreign_dates(table, column, rows)
    undated, dated = rows[~layout.dated[rows]], rows[layout.dated[rows]]
    notes = []
    if undated.size:
        dates, cells = table.cells(layout.date, undated), table.cells(column, undated)
        date_names, names = (
            pa.array(["", *layout.header.stacks[j]]) for j in (layout.date, column)
        )
        skipped = is_missing(dates) & is_missing(cells, table.missing)
        skipped |= mask(pc.is_in(dates, date_names)) & mask(pc.is_in(cells, names))
        coarse = matches(dates, f"{YEAR}|{QUARTER}")
        if coarse.sum() > 1 and dated.size:  # a lone year is more likely a typo
            skipped |= coarse
            notes.append(f"Left out {coarse.sum():,} rows that are dated by year or by quarter.")
        if not skipped.all():
            raise _undated(table, undated[skipped.argmin()], table.choice_of_rows(rows))
    layout.grid.refuse_shifted(dated, layout.header_width)
    return dated, notes


def _undated(table: Table, row: np.intp, advice: str = "") -> RowError:
    dates = table.layout.grid.columns[table.layout.date]
    cell, example = dates[row].as_py()[:60], dates[table.layout.dated.argmax()].as_py()
    fault = f"{cell!r} is not a date like {example!r}" if cell else "The date is empty"
    return RowError(row, f"{fault}. Correct or delete the row. {advice}".strip())


def _refuse_foreign_dates(table: Table, column: int, rows: Rows) -> None:
    """Terminals put series side by side, each after a column of its own dates."""
    header, date = table.layout.header, table.layout.date
    if column == date:
        raise InputError(
            f"{header.labels[date]!r} holds the dates. Set column to the one with prices."
        )
    twins = [j for j in range(column) if header.stacks[j][-1:] == header.stacks[date][-1:] != []]
    dates_lead = twins and twins[0] <= table.layout.numeric[0]
    if dates_lead and not table.cells(twins[-1], rows).equals(table.cells(date, rows)):
        raise InputError(
            f"The column {header.listed([column])} has dates of its own. Read it by itself, with "
            f"column={column} and date_column={twins[-1]}."
        )


def outside_notes(table: Table, column: int, values: Values) -> list[str]:
    """Account for the column's numbers above and below the table."""
    layout, grid = table.layout, table.layout.grid
    above, below = np.arange(layout.first), np.arange(layout.stop, grid.height)
    outside = np.append(above, below)
    numbers = outside[matches(table.cells(column, outside), NUMBER)]
    if not numbers.size:
        return []
    dated = numbers[matches(table.cells(layout.date, numbers), ANY_DATE)]
    if dated.size:
        raise RowError(dated[0], "This dated row lies outside the table. Keep one table a file.")

    worded = outside[~is_missing(table.cells(column, outside)) & ~np.isin(outside, numbers)]
    header, next_header = worded[worded < layout.first], worded[worded >= layout.stop]
    before = numbers[(numbers < layout.first) & (numbers > header.max(initial=-1))]
    after = numbers[(numbers >= layout.stop) & (numbers < next_header.min(initial=grid.height))]
    if before.size and not header.size and _is_a_name(table, column, before[0], values):
        before = before[1:]
    for row in (*before[-NEAR_ROWS:], *after[:NEAR_ROWS]):
        if _is_observation(table, column, row, values):
            raise _undated(table, row)
    places = some(dict.fromkeys(map(grid.place, numbers[:1000])), 3)
    return [f"Left out the numbers above or below the table, in {places}."]


def _is_a_name(table: Table, column: int, row: np.intp, values: Values) -> bool:
    """A share's code or a maturity can head a column."""
    cells = table.layout.grid.row(row)
    is_dates_name = vocabulary.folded(cells[table.layout.date]) in vocabulary.DATE
    return is_dates_name or (cells[column].isdigit() and bool(np.any(values % 1)))


def _is_observation(table: Table, column: int, row: np.intp, values: Values) -> bool:
    """Whether the row holds a number of the prices' size, and does not say what else it is."""
    cells = table.layout.grid.row(row)
    labels = pa.array([cells[0], cells[table.layout.date]])
    if matches(labels, f"{vocabulary.SUMMARY}|{vocabulary.METADATA}|{YEAR}|{QUARTER}").any():
        return False
    low, high = values.min(), values.max()
    return any(low - abs(low) / 2 <= v <= high + abs(high) for v in possible_values(cells[column]))
