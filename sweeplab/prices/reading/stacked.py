"""Several tables under one another, each with its own title or header."""

from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from sweeplab.errors import InputError, some
from sweeplab.prices.reading.grid import HAS_DIGIT, Grid, mask, matches, matches_each
from sweeplab.prices.reading.layout import Layout
from sweeplab.prices.reading.numbers import MISSING, NUMBER

_TITLE_ROWS = 6


class _Part(NamedTuple):
    start: int
    title: str
    header: list[str]


def chosen_table(layout: Layout, table: str | int | None) -> tuple[Grid | None, list[str]]:
    """The rows of one table, and a note of the others. None stands for the whole grid."""
    if table is None and layout.dated[layout.dated.argmax() : layout.stop].all():
        return None, []
    grid, parts = layout.grid, _parts(layout)
    names = [
        f"{i} ({part.title or some(filter(None, part.header), 3)})" for i, part in enumerate(parts)
    ]
    if len(parts) < 2:
        if table not in (None, 0) and not (parts and _matching(parts, table)):
            raise InputError(f"There is one table of these dates, so leave out table={table!r}.")
        return None, []
    found = [0] if table is None else _matching(parts, table)
    if len(found) != 1:
        fault = "Several tables match" if found else "No table matches"
        raise InputError(f"{fault} {table!r}. Set table to one of {some(names, 40)}.")
    starts = [0, *(part.start for part in parts[1:]), grid.height]
    rows = slice(starts[found[0]], starts[found[0] + 1])
    own = grid._replace(
        columns=[column[rows] for column in grid.columns],
        widths=None if grid.widths is None else grid.widths[rows],
        origins=np.arange(grid.height)[rows],
    )
    note = f"Read table {names.pop(found[0])}. Set table to read another: {some(names, 12)}."
    return own, [note]


def _matching(parts: list[_Part], table: object) -> list[int]:
    if isinstance(table, int):
        return [table] if 0 <= table < len(parts) else []
    titles, wanted = [part.title.casefold() for part in parts], str(table).casefold().strip()
    exact = [i for i, title in enumerate(titles) if title == wanted]
    return exact or [i for i, title in enumerate(titles) if wanted in title]


def _parts(layout: Layout) -> list[_Part]:
    """A table starts at a new heading under which the dates start again.

    Pages and joined downloads repeat their heading, or go on with other dates, and stay one table.
    """
    grid = layout.grid
    if grid.origins is not None or grid.is_transposed:
        return []
    rows = np.flatnonzero(~layout.dated[: layout.stop])
    is_filled = ~matches_each(grid.columns, rows, "").all(axis=0)
    is_used = layout.dated[: layout.stop].copy()
    is_used[rows[is_filled]] = True
    used = np.flatnonzero(is_used)
    above = used[:-1][~layout.dated[used[:-1]] & layout.dated[used[1:]]]
    figures = [grid.columns[j] for j in layout.numeric]
    is_header = ~matches_each(figures, above, f"{NUMBER}|{MISSING}").all(axis=0)
    headers = above[is_header & ~matches(grid.columns[layout.date].take(above), HAS_DIGIT)]

    parts: list[_Part] = []
    if not headers.size or headers[0] > layout.first:
        parts.append(_Part(0, "", []))
    dates = grid.columns[layout.date]
    for header, stop in zip(headers.tolist(), [*headers[1:].tolist(), layout.stop], strict=False):
        part = _headed(layout, header)
        if not parts:
            parts.append(part)
        elif part[1:] != parts[-1][1:]:
            own, earlier = (
                dates[first:last].filter(layout.dated[first:last])
                for first, last in ((header, stop), (parts[-1].start, header))
            )
            if 2 * mask(pc.is_in(own, earlier)).sum() > min(len(own), len(earlier)):
                parts.append(part)
    return parts


def _headed(layout: Layout, header: int) -> _Part:
    """The title is the nearest paragraph above the header."""
    start, lines = header, list[str]()
    for row in range(header - 1, max(header - _TITLE_ROWS, 0) - 1, -1):
        cells = layout.grid.row(row)
        has_numbers = matches_each(layout.grid.columns, np.array([row]), NUMBER).sum() > 1
        if layout.dated[row] or has_numbers or (lines and not any(cells)):
            break
        if any(cells):
            start, lines = row, [", ".join(filter(None, cells)), *lines]
    return _Part(start, " ".join(lines)[:200], layout.grid.row(header))
