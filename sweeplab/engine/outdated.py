"""`extend=True`: the cells of a cube whose series have gained rows since they were computed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from sweeplab.contract.growth import first_revision
from sweeplab.engine.grid import Column, Grid
from sweeplab.engine.labels import dates_of, is_dated_series
from sweeplab.errors import some
from sweeplab.store.kinds import Array, objects
from sweeplab.store.layout import INPUT_DATE, Layout, Record


@dataclass
class Outdated:
    """Masks over some of a cube's axes. A cell is outdated if any of them covers it."""

    axes: tuple[str, ...]
    masks: dict[tuple[str, ...], Array] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.masks)

    def covers(self, *positions: Array) -> Array:
        """`positions` broadcast together. Along the axes that they omit, cells come first."""
        at: dict[str, Any] = dict.fromkeys(self.axes, 0) | dict(
            zip(self.axes, positions, strict=False)
        )
        found = np.zeros(np.broadcast_shapes(*(p.shape for p in positions)), bool)
        for dims, mask in self.masks.items():
            found |= mask[tuple(at[dim] for dim in dims)]
        return found


def shared_series(grid: Grid, stored: Layout) -> list[str]:
    """The dated series that every cell receives, in this grid as in the cube."""
    return [
        name
        for (name, is_series), record in stored.arguments.items()
        if is_series and record.dims == (INPUT_DATE,) and is_dated_series(grid.fixed.get(name))
    ]


@dataclass
class Histories:
    """Compares the series of a grid with those that a cube was given."""

    grid: Grid
    stored: Layout
    sizes: dict[str, int]
    positions: dict[str, Array]
    claimed: Callable[[tuple[str, ...]], Array]  # where along some axes the cube has a done cell
    digest: Callable[[object], str]

    def compare(self) -> tuple[Outdated, list[str]]:
        """Return the cells whose series have changed, and each change that is not growth."""
        outdated, revisions = Outdated(tuple(self.grid.axes)), []
        for name, column, is_changed in self._changed():
            place = np.ix_(*(self.positions[dim] for dim in column.dims))
            is_claimed = self.claimed(column.dims)[place]
            table = self.stored.arguments[name, True]
            revised = [
                revision
                for index in np.argwhere(is_changed & is_claimed)
                if (revision := self._revision(table, column, tuple(index)))
            ]
            if revised:
                revisions.append(f"the history of {name} was revised {some(revised)}")
            shape = [self.sizes[dim] for dim in column.dims]
            mask = outdated.masks.setdefault(column.dims, np.zeros(shape, bool))
            mask[place] |= self._with_groups(is_changed, column.dims)
        return outdated, revisions

    def _changed(self) -> Iterator[tuple[str, Column, Array]]:
        """Each argument that has other series than in the cube, and where in the grid it does."""
        records = self.stored.arguments
        for name in shared_series(self.grid, self.stored):
            series = self.grid.fixed[name]
            if self.digest(series) != self.stored.attrs["argument_fingerprints"].get(name):
                yield name, Column((), objects([series]).reshape(())), np.array(True)
        for name, column in self.grid.columns.items():
            table, hashes = records.get((name, True)), records.get((name, False))
            if not (column.passed and table and hashes and {*hashes.dims} == {*column.dims}):
                continue
            is_changed = np.zeros(column.values.shape, bool)
            for index, series in np.ndenumerate(column.values):
                at = self._stored_index(hashes, column, index)
                if at is not None and hashes.values[at]:
                    is_changed[index] = hashes.values[at] != self.digest(series)
            if is_changed.any():
                yield name, column, is_changed

    def _stored_index(
        self, record: Record, column: Column, index: tuple[int, ...]
    ) -> tuple[int, ...] | None:
        """None for a case that is new."""
        at = {dim: self.positions[dim][i] for dim, i in zip(column.dims, index, strict=True)}
        is_stored = all(at[dim] < self.stored.sizes[dim] for dim in at)
        return tuple(at[dim] for dim in record.dims if dim in at) if is_stored else None

    def _revision(self, table: Record, column: Column, index: tuple[int, ...]) -> str:
        """Where and how a series differs from the cube's, or "" if it has only grown."""
        grid, series = self.grid, column.values[index]
        cell = sum(i * grid.strides[dim] for i, dim in zip(index, column.dims, strict=True))
        where = f"for {grid.describe(cell, column.dims) or 'every cell'}"
        row = table.values[self._stored_index(table, column, index) or ()]
        old = _rows(row, self.stored.records[INPUT_DATE].values)
        if old.empty or not is_dated_series(series):
            reason = grid.reasons(np.array([cell]))[0]
            return f"{where} ({reason or 'only a series with dates can be extended'})"
        date = first_revision(old, _rows(series.to_numpy(float), dates_of(series)), series.attrs)
        return "" if date is None else f"{where} (first at {date:%Y-%m-%d})"

    def _with_groups(self, is_changed: Array, dims: tuple[str, ...]) -> Array:
        """The members of a group are computed together, so each depends on all their series."""
        group = self.grid.columns.get(self.grid.group_by or "")
        if group is None or group.dims[0] not in dims:
            return is_changed
        axis = dims.index(group.dims[0])
        by_member = np.moveaxis(is_changed, axis, 0)
        by_group = np.zeros_like(by_member)
        np.logical_or.at(by_group, group.codes, by_member)
        return np.moveaxis(by_group[group.codes], 0, axis)


def _rows(values: Array, dates: Any) -> "pd.Series[float]":
    return pd.Series(values, dates).dropna().sort_index()
