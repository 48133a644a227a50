"""Where in a grid the table lies: its dates, its header, its first and last rows."""

import itertools
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweeplab.errors import InputError
from sweeplab.prices.months import some
from sweeplab.prices.reading import vocabulary
from sweeplab.prices.reading.counts import are_counts
from sweeplab.prices.reading.dates import parse_dates
from sweeplab.prices.reading.grid import Grid, Mask, Rows, Text, columns_of, mask, matches, spread
from sweeplab.prices.reading.header import Column, Header
from sweeplab.prices.reading.numbers import NUMBER, is_missing
from sweeplab.prices.reading.shapes import (
    ANY_DATE,
    COUNTS,
    QUARTER,
    SHAPES,
    TIME_OF_DAY,
    YEAR,
    Shape,
)
from sweeplab.prices.reading.vocabulary import folded

TOP_ROWS = 60  # in which headers are sought before the table is found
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
    """Find the table, also where its dates run across the page instead of down."""
    try:
        return _upright(_with_joined_times(_with_joined_dates(grid)), date_column)
    except NoTableError:
        top = [grid.row(i) for i in range(min(grid.height, TOP_ROWS))]
        if grid.height > 5000 or not any(
            matches(pa.array(row), ANY_DATE).mean() > 0.5 and len(row) > 3 for row in top
        ):
            raise
    rows = [column.to_pylist() for column in grid.columns]
    return _upright(grid._replace(columns=columns_of(rows, grid.height), widths=None), date_column)


def _top(grid: Grid) -> list[list[str]]:
    return [column[:TOP_ROWS].to_pylist() for column in grid.columns]


def _with_joined_dates(grid: Grid) -> Grid:
    """Join columns headed year, month and perhaps day, where no column has whole dates."""
    for position, row in enumerate(
        zip(*_top(grid._replace(columns=grid.columns[:12])), strict=True)
    ):
        names = [folded(cell) for cell in row]
        year, month, day = (
            [j for j, name in enumerate(names) if name in words]
            for words in (vocabulary.YEAR, vocabulary.MONTH, vocabulary.DAY)
        )
        if not year or not month or {"date", "datum"} & set(names):
            continue
        parts = [year[0], month[0], *day[:1]]
        joined = pc.binary_join_element_wise(*(grid.columns[j] for j in parts), "-")
        joined = pc.utf8_trim(joined, "-")
        columns = [
            pa.repeat("", grid.height) if j in parts else c for j, c in enumerate(grid.columns)
        ]
        columns[year[0]] = pa.concat_arrays(
            [joined[:position], pa.array(["Date"]), joined[position + 1 :]]
        )
        return grid._replace(columns=columns)
    return grid


def _with_joined_times(grid: Grid) -> Grid:
    """Join a column headed time to the one before it, if that is headed date."""
    for position, row in enumerate(zip(*_top(grid)[:12], strict=True)):
        for j, (before, name) in enumerate(itertools.pairwise(map(folded, row)), 1):
            if before not in vocabulary.DATE or name not in vocabulary.TIME:
                continue
            dates, times = grid.columns[j - 1 : j + 1]
            is_time = matches(times, TIME_OF_DAY)
            if is_time[position + 1 :].sum() > (grid.height - position) / 2:
                columns = list(grid.columns)
                joined = pc.binary_join_element_wise(dates, times, " ")
                columns[j - 1] = pc.if_else(is_time, joined, dates)
                columns[j] = pc.if_else(is_time, "", times)
                return grid._replace(columns=columns)
    return grid


def _upright(grid: Grid, date_column: Column | None) -> Layout:
    sample = spread(0, grid.height, SAMPLE_ROWS)
    date, shape = _date_column(grid, sample, date_column)
    dated = matches(grid.columns[date], shape.pattern)
    rows = np.flatnonzero(dated)
    rows = rows[spread(0, rows.size, 10 * SAMPLE_ROWS if len(grid.columns) > 10 else SAMPLE_ROWS)]
    numeric, has_number, filled = [], np.zeros(rows.size, bool), np.zeros(rows.size, int)
    for j, column in enumerate(grid.columns):
        cells = column.take(rows)
        numbers = matches(cells, NUMBER)
        filled += mask(pc.not_equal(cells, ""))
        if j != date and numbers.any() and 2 * numbers.sum() >= np.sum(~is_missing(cells)):
            numeric.append(j)
            has_number |= numbers
    if not numeric:
        raise NoTableError(f"No column beside the dates holds numbers, as in row {rows[0] + 1}.")

    first = _edge(grid, date, dated, numeric, int(rows[has_number][0]), -1)
    stop = _edge(grid, date, dated, numeric, int(rows[filled > 1][-1]), 1) + 1
    header = Header(_header_rows(grid, first, numeric), len(grid.columns), numeric, date)
    return Layout(
        grid, header, date, shape, dated, first, stop, numeric, _header_width(grid, first)
    )


def _date_column(grid: Grid, sample: Rows, chosen: Column | None) -> tuple[int, Shape]:
    top = _top(grid)
    candidates = list(range(len(top)))
    if chosen is not None:
        header = Header([list(row) for row in zip(*top, strict=True)], len(top), [], 0)
        header.labels = [next(iter(stack), f"#{j}") for j, stack in enumerate(header.stacks)]
        candidates = [header.find(chosen, "date_column")]
    samples = {j: grid.columns[j].take(sample) for j in candidates}
    found = {j: fit for j, cells in samples.items() if (fit := _best_shape(cells))}

    def is_named(j: int) -> bool:
        return chosen is not None or any(
            folded(c) in vocabulary.DATE for c in top[j] if len(c) < 20
        )

    most = max((count for count, _ in found.values()), default=0)
    found = {j: fit for j, fit in found.items() if fit[0] > 0.1 * most}
    worded = [j for j, (_, shape) in found.items() if not shape.numeric or is_named(j)]
    if worded:
        best = min(worded, key=lambda j: (-found[j][0], SHAPES.index(found[j][1])))
        dates = {j: (samples[j], found[j][1]) for j in worded}
        if not all(_agree(dates[best], dates[j], abs(j - best) == 1) for j in worded if j != best):
            choices = (f"'#{j}' ({next((c for c in top[j] if c), '')})" for j in worded)
            raise InputError(
                "Several columns hold dates. Set date_column to the one that belongs to the "
                f"prices: {some(choices, 20)}."
            )
        return best, found[best][1]
    # Prices near 2000 can look like 1871.01, so such a column must lead or be named.
    leading = [j for j, cells in samples.items() if matches(cells, r".*\d.*").mean() > 0.2][:1]
    for j in [*filter(is_named, candidates), *leading]:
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


def _best_shape(cells: Text) -> tuple[int, Shape] | None:
    """The shape that most cells have, if they vary and make up much of the column."""
    dates = cells.filter(matches(cells, ANY_DATE))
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
    with_digits = max(matches(cells, r".*\d.*").sum(), 3)
    for spacing, pattern in (("quarterly", QUARTER), ("yearly", YEAR))[: 1 + years]:
        if matches(cells, pattern).sum() > with_digits / 2:
            raise NoTableError(
                f"The data are {spacing}, but the models need monthly or daily prices, one a row."
            )


def _edge(grid: Grid, date: int, dated: Mask, numeric: list[int], row: int, step: int) -> int:
    """Extend the table over neighbours that look like data, so that a typo is refused, not lost."""
    size = 64
    while True:
        rows = np.arange(row + step, min(max(row + step * size, -1), grid.height), step)
        cells = grid.columns[date].take(rows)
        has_number = np.zeros(rows.size, bool)
        for j in numeric:
            has_number |= matches(grid.columns[j].take(rows), NUMBER)
        blank = np.all([mask(pc.equal(c.take(rows), "")) for c in grid.columns], axis=0)
        # Numbers beside an empty date are a header in the top row, and data anywhere else.
        undated = is_missing(cells) & (rows > 0) | matches(cells, r".*\d.*|#+")
        if date:
            undated &= ~matches(grid.columns[0].take(rows), vocabulary.SUMMARY)
        is_data = dated[rows] | (has_number & undated)
        ends = np.flatnonzero(~(is_data | blank))
        if ends.size or rows.size < size - 1:
            inside = rows[: ends[0] if ends.size else None][
                is_data[: ends[0] if ends.size else None]
            ]
            return int(inside[-1]) if inside.size else row
        size *= 8


def _header_width(grid: Grid, first: int) -> int:
    above = [i for i in range(max(first - 4, 0), first) if any(grid.row(i))]
    if grid.widths is None or not above:
        return 0
    # Spaces split a title too, so there only the last row counts.
    return int(grid.widths[above[-1:] if grid.separator == " " else above].max())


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
