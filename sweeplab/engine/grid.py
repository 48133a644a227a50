"""A grid as the engine sees it: axes, arguments that vary along them, and fixed arguments."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sweeplab.engine.labels import dates_of
from sweeplab.store.kinds import Array, kind_of_value


@dataclass
class Axis:
    labels: Array  # sorted
    kind: str
    of_cases: bool = False  # its labels name cases, and are no argument
    attrs: dict[str, Any] = field(default_factory=dict)
    order: Array | slice = field(default_factory=lambda: slice(None))  # in which cases were given
    is_numbered: bool = False  # its cases are a table's rows, such as a design's points


class Upstream(NamedTuple):
    """The cube that `inputs` came from."""

    fingerprint: str  # of its code and shared arguments, and of those of its own inputs
    identity: str | None  # None in memory
    axes: tuple[str, ...]
    fixed: dict[str, Any]


@dataclass
class Column:
    """The values of one argument, along the axes on which it varies."""

    dims: tuple[str, ...]
    values: Array
    passed: bool = True  # otherwise the cube only records it
    from_inputs: bool = False
    attrs: dict[str, Any] = field(default_factory=dict)
    computed: bool = False  # an earlier sweep's result, so its series stand in that cube

    @functools.cached_property
    def codes(self) -> Array:
        """Numbers that are equal where the values are."""
        seen: dict[object, int] = {}
        keys = (
            (type(value), value) if value is None or kind_of_value(value) else id(value)
            for value in self.values.ravel().tolist()
        )
        codes = [seen.setdefault(key, len(seen)) for key in keys]
        return np.reshape(codes, self.values.shape)


@dataclass
class Grid:
    """Cells are numbered with the first axis running fastest, as chunks are filled."""

    axes: dict[str, Axis] = field(default_factory=dict)
    columns: dict[str, Column] = field(default_factory=dict)
    fixed: dict[str, Any] = field(default_factory=dict)
    blocked: Column | None = None  # why a cell's input cannot be used, or ""
    group_by: str | None = None
    upstream: Upstream | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis.labels) for axis in self.axes.values())

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def strides(self) -> dict[str, int]:
        return {name: math.prod(self.shape[:i]) for i, name in enumerate(self.axes)}

    def stored_name(self, result: str) -> str:
        return f"{result}_used" if result in self.axes else result

    def index(self, cells: Array, axis: str) -> Array:
        return np.asarray(cells // self.strides[axis] % len(self.axes[axis].labels))

    def pick(self, values: Array, dims: tuple[str, ...], cells: Array) -> Array:
        """One of `values`, which lie along `dims`, for each cell."""
        if not dims:
            return np.repeat(values.reshape(1), len(cells))
        return np.asarray(values[tuple(self.index(cells, dim) for dim in dims)])

    def cells_at(self, indices: dict[str, Array]) -> Array:
        """The cells at all combinations of `indices`, in order. Other axes stay at their first."""
        cells = np.zeros(1, np.int64)
        for name, stride in self.strides.items():
            if name in indices:
                cells = (stride * indices[name][:, None] + cells).ravel()
        return cells

    def block(self, more: Column) -> None:
        """Add reasons along a new axis. A cell keeps the first that it was given."""
        if (old := self.blocked) is not None:
            first = old.values[..., None]
            more = Column((*old.dims, *more.dims), np.where(first == "", more.values, first))
        self.blocked = more

    def reasons(self, cells: Array) -> Array:
        if self.blocked is None:
            return np.full(len(cells), "", object)
        return self.pick(self.blocked.values, self.blocked.dims, cells)

    def describe(self, cell: int, dims: tuple[str, ...] | None = None) -> str:
        at = np.array([cell])
        labels = {
            name: pd.Index(axis.labels[self.index(at, name)]).tolist()[0]
            for name, axis in self.axes.items()
            if dims is None or name in dims
        }
        return ", ".join(f"{name}={label!r}" for name, label in labels.items())

    def members(self, cell: int) -> Array:
        """The cells that one call computes together with `cell`."""
        if self.group_by is None:
            return np.array([cell])
        group = self.columns[self.group_by]
        here = self.index(np.array(cell), group.dims[0])
        steps = np.flatnonzero(group.codes == group.codes[here]) - here
        return np.asarray(cell + steps * self.strides[group.dims[0]])

    def leaders(self, cells: Array) -> Array:
        """One cell for each call that `cells` need."""
        if self.group_by is None:
            return cells
        return pd.unique(np.array([self.members(cell)[0] for cell in cells], np.int64))

    def dates(self) -> Iterator[Array]:
        """The dates of each series that the analysis receives."""
        varying: list[Any] = [
            c.values.flat for c in self.columns.values() if c.passed and c.values.dtype == object
        ]
        for values in (self.fixed.values(), *varying):
            for value in values:
                if (dates := dates_of(value)) is not None:
                    yield dates[~np.isnat(dates)]
