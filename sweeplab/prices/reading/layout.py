"""Where in a grid the table lies: its dates, its header, its first and last rows."""

import functools
import itertools
import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sweeplab.errors import InputError, some
from sweeplab.prices.reading import vocabulary
from sweeplab.prices.reading.counts import are_counts
from sweeplab.prices.reading.dates import parse_dates
from sweeplab.prices.reading.grid import (
    HAS_DIGIT,
    TOP_ROWS,
    Grid,
    Mask,
    Rows,
    Text,
    matches,
    matches_each,
    spread,
)
from sweeplab.prices.reading.header import Column, Header
from sweeplab.prices.reading.numbers import MISSING, NUMBER, plain_numbers
from sweeplab.prices.reading.reshaping import rearranged, with_whole_dates
from sweeplab.prices.reading.shapes import ANY_DATE, COUNTS, QUARTER, SHAPES, YEAR, Shape
from sweeplab.prices.reading.vocabulary import folded

SAMPLE_ROWS = 2000


class NoTableError(InputError):
    """The grid has no column of dates with numbers beside it."""


class Layout(NamedTuple):
    grid: Grid
    header: Header
    date: int
    shape: Shape
    dated: Mask  # for every row of the grid
    first: int
    stop: int
    numeric: list[int]
    header_width: int  # the fields of a text file's header, or 0


def find_layout(grid: Grid, date_column: Column | None) -> Layout:
    """Find the table, however its dates are arranged."""
    try:
        whole = with_whole_dates(grid)
        return (date_column is None and _regular(whole)) or _upright(whole, date_column)
    except NoTableError:
        other = rearranged(grid)
        if other is None:
            raise
    return _upright(other, date_column)


def _regular(grid: Grid) -> Layout | None:
    """The commonest layout: one header row, then ISO dates with plain numbers beside them.

    `_upright` finds the same, but compiles patterns that take longer than reading a small file.
    """
    if grid.height < 3 or len(grid.columns) < 2:
        return None
    names, (dates, *others) = grid.row(0), (column[1:] for column in grid.columns)
    if re.search(r"[\d#]", names[0]) or any(folded(n) in vocabulary.DATE for n in names[1:]):
        return None
    try:
        dates.cast(pa.date32())
    except pa.ArrowInvalid:
        return None
    if dates[0] == dates[-1] or any(plain_numbers(c) is None for c in others):
        return None
    numeric, dated = list(range(1, len(names))), np.arange(grid.height) > 0
    header = Header(_header_rows(grid, 1, numeric), len(names), numeric, 0)
    return Layout(grid, header, 0, SHAPES[0], dated, 1, grid.height, numeric, grid.header_width(1))


def _upright(grid: Grid, date_column: Column | None) -> Layout:
    date, shape = _date_column(grid, spread(0, grid.height, SAMPLE_ROWS), date_column)
    dated = matches(grid.columns[date], shape.pattern)
    rows = np.flatnonzero(dated)
    rows = rows[spread(0, rows.size, 10 * SAMPLE_ROWS if len(grid.columns) > 10 else SAMPLE_ROWS)]
    numbers = matches_each(grid.columns, rows, NUMBER)
    present = np.sum(~matches_each(grid.columns, rows, MISSING), axis=1)
    is_numeric = numbers.any(axis=1) & (2 * numbers.sum(axis=1) >= present)
    numeric = [j for j in np.flatnonzero(is_numeric).tolist() if j != date]
    if not numeric:
        raise NoTableError(
            f"No column beside the dates holds numbers, as in {grid.place(rows[0])}."
        )

    valued = rows[numbers[numeric].any(axis=0)]
    later = rows[rows >= valued[-1]]
    filled = later[np.sum(~matches_each(grid.columns, later, ""), axis=0) > 1]
    edge = functools.partial(_edge, grid, date=date, dated=dated, numeric=numeric)
    first, stop = edge(int(valued[0]), step=-1), edge(int(filled[-1]), step=1) + 1
    header = Header(_header_rows(grid, first, numeric), len(grid.columns), numeric, date)
    return Layout(grid, header, date, shape, dated, first, stop, numeric, grid.header_width(first))


def _date_column(grid: Grid, sample: Rows, chosen: Column | None) -> tuple[int, Shape]:
    top = grid.top_rows()
    candidates = list(range(len(grid.columns)))
    if chosen is not None:
        header = Header(top, len(candidates), [], 0)
        header.labels = [next(iter(stack), f"#{j}") for j, stack in enumerate(header.stacks)]
        candidates = [header.find(chosen, "date_column")]
    samples = {j: grid.columns[j].take(sample) for j in candidates}
    any_date = matches_each([grid.columns[j] for j in candidates], sample, ANY_DATE)
    found = {
        j: fit
        for j, is_date in zip(candidates, any_date, strict=True)
        if is_date.any() and (fit := _best_shape(samples[j], is_date))
    }

    def is_named(j: int) -> bool:
        return chosen is not None or any(
            folded(row[j]) in vocabulary.DATE for row in top if len(row[j]) < 20
        )

    most = max((count for count, _ in found.values()), default=0)
    found = {j: fit for j, fit in found.items() if fit[0] > 0.1 * most}
    worded = [j for j, (_, shape) in found.items() if not shape.numeric or is_named(j)]
    if worded:
        best = min(worded, key=lambda j: (-found[j][0], SHAPES.index(found[j][1])))
        dates = {j: (samples[j], found[j][1]) for j in worded}
        if not all(_agree(dates[best], dates[j], abs(j - best) == 1) for j in worded if j != best):
            choices = (f"'#{j}' ({next((row[j] for row in top if row[j]), '')})" for j in worded)
            raise InputError(
                "Several columns hold dates. Set date_column to the one that belongs to the "
                f"prices: {some(choices, 20)}."
            )
        return best, found[best][1]
    # Prices near 2000 can look like 1871.01, so such a column must lead or be named.
    leading = (j for j, cells in samples.items() if matches(cells, HAS_DIGIT).mean() > 0.2)
    for j in [*filter(is_named, candidates), *itertools.islice(leading, 1)]:
        if j in found:
            return j, found[j][1]
        _refuse_coarse(samples[j])
        for shape in COUNTS:
            if are_counts(samples[j], shape, is_named(j)):
                return j, shape
    for cells in samples.values():
        _refuse_coarse(cells, years=False)
    raise NoTableError(
        "No column holds two or more dates in a known form, such as 2020-01-31, 31/01/2020, "
        "Jan 2020 or 202001. Check the file, or name the column with date_column."
    )


def _agree(one: tuple[Text, Shape], other: tuple[Text, Shape], adjacent: bool) -> bool:
    """Whether two columns of dates never disagree in a row. Neighbours may be day and month."""
    both = matches(one[0], one[1].pattern) & matches(other[0], other[1].pattern)
    if one[0].filter(both).equals(other[0].filter(both)):
        return True
    try:
        first, second = (
            parse_dates(cells.filter(both), shape, None, both[both])[0]
            for cells, shape in (one, other)
        )
    except InputError:
        return False
    unit = "datetime64[M]" if adjacent and len(other[1].orders[0]) == 2 else "datetime64[D]"
    return np.array_equal(first.astype(unit), second.astype(unit))


def _best_shape(cells: Text, is_date: Mask) -> tuple[int, Shape] | None:
    """The shape that most cells have, if they vary and make up much of the column."""
    dates = cells.filter(is_date)
    if len(dates.unique()) < 2:
        return None
    counts = []
    for shape in SHAPES:
        counts.append(int(matches(dates, shape.pattern).sum()))
        if counts[-1] == len(dates):  # no later shape can beat it
            break
    # A typo in 200101 must not hand the column to a later, looser shape.
    count, shape = next(
        fit for fit in zip(counts, SHAPES, strict=False) if fit[0] > 0.9 * max(counts)
    )
    rivals = matches(cells, NUMBER).sum() if shape.numeric else 0
    return (count, shape) if count >= 2 and count > 0.6 * rivals else None


def _refuse_coarse(cells: Text, years: bool = True) -> None:
    with_digits = max(matches(cells, HAS_DIGIT).sum(), 3)
    for spacing, pattern in (("quarterly", QUARTER), ("yearly", YEAR))[: 1 + years]:
        if matches(cells, pattern).sum() > with_digits / 2:
            raise NoTableError(
                f"The data are {spacing}, but the models need monthly or daily prices: one a row, "
                "or a calendar year a row under all twelve months."
            )


def _edge(grid: Grid, row: int, *, step: int, date: int, dated: Mask, numeric: list[int]) -> int:
    """Extend the table over neighbours that look like data, so that a typo is refused, not lost."""
    size = 64
    while True:
        rows = np.arange(row + step, min(max(row + step * size, -1), grid.height), step)
        blank = matches_each(grid.columns, rows, "").all(axis=0)
        is_data = dated[rows]
        has_number = matches_each([grid.columns[j] for j in numeric], rows, NUMBER).any(axis=0)
        if has_number.any():
            cells = grid.columns[date].take(rows)
            # Numbers beside an empty date are a header in the top row, and data anywhere else.
            undated = matches(cells, MISSING) & (rows > 0) | matches(cells, f"{HAS_DIGIT}|#+")
            if date:
                undated &= ~matches(grid.columns[0].take(rows), vocabulary.SUMMARY)
            is_data |= has_number & undated
        goes_on = np.logical_and.accumulate(is_data | blank)
        if not goes_on.all() or rows.size < size - 1:
            return int(np.append(row, rows[goes_on & is_data])[-1])
        size *= 8


def _header_rows(grid: Grid, first: int, numeric: list[int]) -> list[list[str]]:
    """The rows above the table, back to a blank one that has names below it."""
    rows: list[list[str]] = []
    for position in range(first - 1, max(first - TOP_ROWS, 0) - 1, -1):
        row = grid.row(position)
        if any(row):
            rows.insert(0, row)
        elif any(all(named[j] for j in numeric) for named in rows):
            break
    return rows
