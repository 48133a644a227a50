"""Tables whose dates are spread over several cells, brought to one date a row."""

import itertools
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweeplab.errors import InputError
from sweeplab.prices.reading import vocabulary
from sweeplab.prices.reading.grid import TOP_ROWS, Grid, Text, mask, matches
from sweeplab.prices.reading.shapes import ANY_DATE, TIME_OF_DAY, YEAR
from sweeplab.prices.reading.vocabulary import folded, month_number

LEADING_COLUMNS = 12  # among which the parts of a date are sought
MOST_SERIES_ACROSS = 5000
_LETTER = re.compile(r"[^\W\d]")
MONTH_NAMES = pa.array([names.split()[0].title() for names in vocabulary.MONTHS])


def with_whole_dates(grid: Grid) -> Grid:
    """Join what the header shows to be the parts of a date."""
    for position, row in enumerate(grid.top_rows(4 * LEADING_COLUMNS)):
        if _LETTER.search("".join(row)) or "12" in row:
            names = [folded(cell) for cell in row]
            joined = _unstacked(grid, position, names) or _joined_parts(grid, position, names)
            if joined := joined or _joined_times(grid, position, names):
                return with_whole_dates(joined)
    return grid


def rearranged(grid: Grid) -> Grid | None:
    """Find dates that no header names: months beside or below their years, or dates across."""
    top = grid.top_rows(LEADING_COLUMNS)
    for position, row in enumerate(top):
        for j, (year, month) in enumerate(itertools.pairwise(row)):
            if re.fullmatch(YEAR, year) and month_number(month):
                return _joined(grid, [j, j + 1], position - 1)
    if grid.height > MOST_SERIES_ACROSS:
        return None
    for column in zip(*top, strict=True):
        if months := _month_columns([folded(cell) for cell in column]):
            grid.refuse_shifted(np.array(months), grid.header_width(min(months)))
            return with_whole_dates(grid.transposed())
    if len(grid.columns) > 3 and any(
        matches(pa.array(row), ANY_DATE).mean() > 0.5 for row in grid.top_rows()
    ):
        return grid.transposed()
    return None


def _joined_parts(grid: Grid, position: int, names: list[str]) -> Grid | None:
    """Join columns headed year, month and perhaps day, where no column has whole dates."""
    year, month, day = (
        [j for j, name in enumerate(names[:LEADING_COLUMNS]) if name in words]
        for words in (vocabulary.YEAR, vocabulary.MONTH, vocabulary.DAY)
    )
    if not year or not month or {"date", "datum"} & set(names):
        return None
    return _joined(grid, [year[0], month[0], *day[:1]], position)


def _joined(grid: Grid, parts: list[int], header: int) -> Grid:
    dates = pc.binary_join_element_wise(*(_whole(grid.columns[j]) for j in parts), "-")
    dates = pc.replace_substring_regex(dates, r"^-+|-+$|-M13$", "")  # M13 is the whole year
    dates = pc.if_else(np.arange(grid.height) == header, "Date", dates)
    columns = [pa.repeat("", grid.height) if j in parts else c for j, c in enumerate(grid.columns)]
    columns[parts[0]] = dates
    return grid._replace(columns=columns)


def _joined_times(grid: Grid, position: int, names: list[str]) -> Grid | None:
    """Join a column headed time to the one before it, if that is headed date."""
    for j, (before, name) in enumerate(itertools.pairwise(names), 1):
        if before in vocabulary.DATE and name in vocabulary.TIME:
            dates, times = grid.columns[j - 1 : j + 1]
            is_time = matches(times, TIME_OF_DAY)
            if is_time[position + 1 :].sum() > (grid.height - position) / 2:
                columns = list(grid.columns)
                joined = pc.binary_join_element_wise(dates, times, " ")
                columns[j - 1] = pc.if_else(is_time, joined, dates)
                columns[j] = pc.if_else(is_time, "", times)
                return grid._replace(columns=columns)
    return None


def _month_columns(names: Sequence[str]) -> list[int]:
    """Where January to December stand, if each does so once."""
    if len(names) < 12:
        return []
    months = [int(n) if re.fullmatch(r"[01]?[0-9]", n) else month_number(n) for n in names]
    if sorted(filter(None, months)) != list(range(1, 13)):
        return []
    return [months.index(month) for month in range(1, 13)]


def _unstacked(grid: Grid, header: int, names: list[str]) -> Grid | None:
    """Give each cell of a table with a year a row and a month a column its own row."""
    months = _month_columns(names)
    if not months:
        return None
    body = np.arange(header + 1, grid.height)
    beside = [j for j, name in enumerate(names) if j < min(months) or name in vocabulary.YEAR]
    labels = {j: _whole(grid.columns[j].take(body)) for j in beside}
    year = next((j for j, cells in labels.items() if _are_years(cells)), None)
    # Beside dates, the months are those of futures contracts, or maturities.
    if year is None or any(name in vocabulary.DATE for j, name in enumerate(names) if j != year):
        return None
    if set(np.diff(np.argsort(months)).tolist()) in ({1, -11}, {-1, 11}):
        raise InputError(
            "The months run across a year's end, as in a fiscal or crop year, so their calendar "
            "years are unknown. Give one dated price a row."
        )
    grid.refuse_shifted(body[matches(labels[year], YEAR)], grid.header_width(header + 1))

    row, month = np.divmod(np.arange(12 * body.size), 12)
    years = labels.pop(year).take(row)
    dates = pc.binary_join_element_wise(years, MONTH_NAMES.take(month), " ")
    values = pa.concat_arrays([grid.columns[j].take(body) for j in months])
    heading = grid.row(header)
    named = [
        ("Date", pc.if_else(mask(pc.equal(years, "")), "", dates)),
        *((heading[j], cells.take(row)) for j, cells in labels.items()),
        ("Price", values.take(month * body.size + row)),
    ]
    columns = [pa.concat_arrays([pa.array([name]), cells]) for name, cells in named]
    return grid._replace(columns=columns, widths=None, origins=np.append(header, body[row]))


def _whole(cells: Text) -> Text:
    """Pandas writes 2020 as 2020.0 in a column that has a gap."""
    return pc.replace_substring_regex(cells, r"^(\d+)\.0$", r"\1")


def _are_years(cells: Text) -> bool:
    top = cells[:TOP_ROWS]
    return bool(matches(top, YEAR).sum() > matches(top, r"[\d.,]+").sum() / 2)
