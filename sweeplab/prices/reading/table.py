"""A file's table, and the choice of its rows and columns."""

import contextlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweeplab.errors import InputError, some, unknown_name
from sweeplab.prices.reading import vocabulary
from sweeplab.prices.reading.containers import grids
from sweeplab.prices.reading.grid import (
    HAS_DIGIT,
    Grid,
    Mask,
    RowError,
    Rows,
    Text,
    mask,
    matches,
    spread,
)
from sweeplab.prices.reading.header import Column
from sweeplab.prices.reading.layout import Layout, NoTableError, find_layout
from sweeplab.prices.reading.numbers import is_missing
from sweeplab.prices.reading.stacked import chosen_table


@contextlib.contextmanager
def _located(source: str, place: Callable[[int], str]) -> Iterator[None]:
    try:
        yield
    except RowError as error:
        raise InputError(f"{source}, {place(error.position)}: {error}") from None
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def _unified(names: Text) -> Text:
    """An accent may be stored with its letter or after it, and looks the same."""
    return pc.utf8_normalize(names, "NFD")


def _respelt(names: Text) -> Text:
    """Names without their letter case, letter width, spaces and final point."""
    lower = pc.utf8_lower(pc.utf8_normalize(names, "NFKD"))
    return pc.replace_substring_regex(lower, r"\s|\.$", "")


def _equal(cells: Text, wanted: Text, fold: Callable[[Text], Text]) -> Mask:
    distinct = cells.unique()
    return mask(pc.is_in(cells, distinct.filter(pc.is_in(fold(distinct), fold(wanted)))))


def _only_table(sheets: dict[str, Grid], date_column: Column | None) -> tuple[str, Layout]:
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
    return name, layout


@dataclass(frozen=True)
class Table:
    path: Path
    source: str  # the file and the sheet, for messages
    layout: Layout
    date_order: str | None
    decimal: str | None
    missing: Collection[object]
    notes: list[str]

    @classmethod
    def read(
        cls,
        path: Path,
        *,
        sheet: str | int | None = None,
        table: str | int | None = None,
        date_column: Column | None = None,
        date_order: str | None = None,
        decimal: str | None = None,
        missing: Any = (),
        encoding: str | None = None,
    ) -> "Table":
        with _located(str(path), lambda row: f"row {row + 1}"):
            name, layout = _only_table(grids(path, sheet, encoding), date_column)
            part, notes = chosen_table(layout, table)
            layout = layout if part is None else find_layout(part, date_column)
        markers = [missing] if np.isscalar(missing) else list(missing or ())
        source = f"{path}, sheet {name!r}" if name else str(path)
        return cls(path, source, layout, date_order, decimal, markers, notes)

    def located(self, rows: Rows | None = None) -> contextlib.AbstractContextManager[None]:
        """Put the file in front of a message, and the row if the fault is at one of `rows`."""
        place = self.layout.grid.place
        return _located(self.source, place if rows is None else lambda at: place(rows[at]))

    def cells(self, column: int, rows: Rows) -> Text:
        cells = self.layout.grid.columns[column]
        is_run = rows.size and rows[-1] - rows[0] == rows.size - 1
        return cells[rows[0] : rows[-1] + 1] if is_run else cells.take(rows)

    def find(self, name: Column, argument: str = "column") -> int:
        among = self.layout.numeric if argument in ("column", "columns") else ()
        with self.located():
            return self.layout.header.find(name, argument, among)

    def filters(self, where: Mapping[Column, object] | None) -> list[int]:
        """The columns that `where` names."""
        if where is not None and not isinstance(where, Mapping):
            raise InputError(
                f"where maps columns to values, as in {{'Country': 'Japan'}}, not {where!r}."
            )
        return [self.find(name, "column in where") for name in where or ()]

    def rows(self, where: Mapping[Column, object] | None = None) -> Rows:
        """The rows of the table whose cells have the values in `where`."""
        rows = alike = np.arange(self.layout.first, self.layout.stop)
        columns = self.filters(where)
        for column, (name, value) in zip(columns, (where or {}).items(), strict=True):
            cells, wanted = self.cells(column, rows), pa.array([str(value).strip()])
            kept = _equal(cells, wanted, _unified)
            if not kept.any():
                with self.located():
                    raise unknown_name(f"value of {name}", value, cells.unique()[:5000].to_pylist())
            rows, alike = rows[kept], alike[_equal(self.cells(column, alike), wanted, _respelt)]
        if alike.size > rows.size:
            self._refuse_split(columns, rows, np.setdiff1d(alike, rows))
        return rows

    def groups(self, column: int, rows: Rows) -> dict[str, Rows]:
        """Split rows by their value in a column."""
        names = self.cells(column, rows)
        headings = (mask(pc.equal(names, name)) for name in self.layout.header.stacks[column])
        unnamed = np.any([mask(pc.equal(names, "")), *headings], axis=0)
        lost = rows[unnamed][matches(self.cells(self.layout.date, rows[unnamed]), HAS_DIGIT)]
        if lost.size:
            with self.located():
                raise RowError(lost[0], "The row names no asset. Fill in its name, or delete it.")
        encoded = _unified(names.filter(~unnamed)).dictionary_encode()
        codes = encoded.indices.to_numpy()
        by_code = rows[~unnamed][codes.argsort(kind="stable")]
        members = np.split(by_code, np.bincount(codes).cumsum()[:-1])
        first_spelt: dict[str, Rows] = {}
        for name, own in zip(_respelt(encoded.dictionary).to_pylist(), members, strict=True):
            if first_spelt.setdefault(name, own) is not own:
                self._refuse_split([column], first_spelt[name], own)
        written = self.layout.grid.columns[column]
        return {written[own[0]].as_py(): own for own in members}

    def _refuse_split(self, columns: list[int], rows: Rows, others: Rows) -> None:
        """Names that are spelt alike and share no date are likely one series, typed two ways."""
        date = self.layout.date
        if mask(pc.is_in(self.cells(date, others), self.cells(date, rows))).any():
            return
        one, other = (
            ", ".join(repr(self.layout.grid.row(part[0])[j]) for j in columns)
            for part in (rows, others)
        )
        with self.located():
            raise RowError(
                others[0],
                f"{other} looks like {one} in {self.layout.grid.place(rows[0])}, and they share no "
                "date. Spell them alike if they are one series, or else rename one.",
            )

    def name_column(self, rows: Rows) -> int | None:
        """The first column that is headed like a ticker and holds several."""
        header, date = self.layout.header, [self.layout.date]
        named = header.called(vocabulary.LASTING_NAME, date)
        named = named or header.called(vocabulary.SERIES_NAME, date)
        return next(iter(self._varying(rows, named)), None)

    def choice_of_rows(self, rows: Rows) -> str:
        """Advice on `where`, if some column splits these rows into groups."""
        header = self.layout.header
        texts = set(range(len(header.labels))) - set(self.layout.numeric)
        columns = {*texts, *header.called(vocabulary.SERIES_NAME)} - {self.layout.date}
        varying = self._varying(rows, sorted(columns))
        if not varying:
            return ""
        example = {header.labels[j]: values[0] for j, values in varying.items()}
        held = "; ".join(f"{header.labels[j]} has {some(v, 12)}" for j, v in varying.items())
        return (
            f"If the file holds several series ({held}), choose one, as in where={example!r}, or "
            f"read them all as assets with by={next(iter(example))!r}."
        )

    def plain_columns(self, besides: Collection[int] = ()) -> list[int]:
        """The columns headed adjusted close, or else close, or else price; or all with numbers."""
        header, rows = self.layout.header, spread(self.layout.first, self.layout.stop, 2000)
        skipped = [*besides, self.layout.date]
        tiers = [] if header.wraps else [header.called(w, skipped) for w in vocabulary.PRICE]
        for named in tiers:
            if filled := [j for j in named if not is_missing(self.cells(j, rows)).all()]:
                return filled
        if any(tiers):  # the price is absent, and dividends or the like must not stand in for it
            return []
        words = vocabulary.NEVER_THE_PRICE | vocabulary.SERIES_NAME
        left_out = {*besides, *header.called(words)}
        return [j for j in self._figures() if j not in left_out and not self._numbers_the_rows(j)]

    def price_column(self, column: Column | None, besides: Collection[int] = ()) -> int:
        if column is not None:
            return self.find(column)
        plain = self.plain_columns(besides)
        if len(plain) != 1:
            choices = self.layout.header.listed(self._figures())
            raise InputError(
                f"{self.source}: No column is plainly the price. Set column to one of {choices}."
            )
        return plain[0]

    def _figures(self) -> list[int]:
        """The columns of numbers, with those too garbled to read, lest another be taken instead."""
        layout, rows = self.layout, spread(self.layout.first, self.layout.stop, 200)
        others = set(range(len(layout.grid.columns))) - {layout.date, *layout.numeric}
        garbled = [
            j
            for j in others
            if matches(self.cells(j, rows).unique(), r".*\d[.,]\d.*").sum() > rows.size / 2
        ]
        return sorted([*layout.numeric, *garbled])

    def _numbers_the_rows(self, column: int) -> bool:
        rows = np.arange(self.layout.first, min(self.layout.first + 50, self.layout.stop))
        if column > self.layout.date or not matches(self.cells(column, rows), r"\d{1,9}").all():
            return False
        return set(np.diff(self.cells(column, rows).cast("int64").to_numpy())) in ({1}, {-1})

    def _varying(self, rows: Rows, columns: Iterable[int]) -> dict[int, list[str]]:
        """The columns that split these rows into groups, with their values."""
        varying: dict[int, list[str]] = {}
        for j in columns:
            values = self.cells(j, rows).unique()
            if len(values) <= rows.size / 2 + 1:
                headings = {"", *self.layout.header.stacks[j]}
                names = [name for name in values[:1000].to_pylist() if name not in headings]
                if len(_unified(pa.array(names, pa.string())).unique()) > 1:
                    varying[j] = names
        return varying
