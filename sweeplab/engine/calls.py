"""The arguments of each call: for one cell, for a batch of cells, or for a group of cases."""

import functools
import inspect
import itertools
import types
from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np
import pandas as pd

from sweeplab.contract import Check, check_arguments, spec_of
from sweeplab.engine.copies import DATA, GENERATORS, copier, copy_once, is_constant
from sweeplab.engine.entries import defaults_of
from sweeplab.engine.grid import Column, Grid
from sweeplab.errors import InputError
from sweeplab.store.kinds import Array

_CHECKED_AT_ONCE = 2**18


class Caller:
    def __init__(self, analysis: Callable[..., Any], grid: Grid) -> None:
        self.spec, self.grid = spec_of(analysis), grid
        self.columns = {name: column for name, column in grid.columns.items() if column.passed}
        # A declared analysis is called without its wrapper, which is what fills in defaults.
        defaults = {
            name: default
            for name, default in defaults_of(analysis).items()
            if self.spec.results or _is_own_object(default, self.spec.bare)
        }
        self.fixed = {n: v for n, v in (defaults | grid.fixed).items() if n not in self.columns}
        self.as_arrays = {
            name
            for name, column in self.columns.items()
            if self.spec.is_batched
            and column.values.dtype.kind in "iuf"
            and (name in self.spec.over or not self.spec.over)
        }
        self.is_batched = bool(self.as_arrays or self.spec.over)
        self.mutable = [name for name, value in self.fixed.items() if self._can_change(value)]
        self.mutable += [name for name, c in self.columns.items() if c.values.dtype == object]
        self._copiers: dict[str, tuple[object, Callable[[], Any]]] = {}
        self._has_state = self._can_change(self.spec.bare)  # as a method or a partial has
        self.late_checks = [c for c in self.spec.checks if self._is_late(c) or self._is_of_data(c)]

    def _is_late(self, check: Check) -> bool:
        """A check on an earlier sweep's results fails its own cells, and not the whole sweep."""
        columns = [self.columns[name] for name in check_arguments(check) if name in self.columns]
        return any(column.from_inputs or self.grid.group_by for column in columns)

    def _is_of_data(self, check: Check) -> bool:
        """A check on each case's own series fails that case, unless it fails them all."""
        columns = [self.columns[name] for name in check_arguments(check) if name in self.columns]
        held = (column.values.flat for column in columns if column.values.dtype == object)
        return any(isinstance(value, pd.Series) for values in held for value in values)

    def _can_change(self, value: object) -> bool:
        if isinstance(value, (*DATA, functools.partial, types.MethodType)):
            return True
        return not self.spec.is_built_in and not is_constant(value)

    def _copy(self, name: str, value: Any) -> Any:
        if not self._can_change(value):
            return value
        if self._copiers.get(name, (None,))[0] is not value:
            if name in self.columns:  # it may serve only this cell
                return copy_once(value)
            self._copiers[name] = value, copier(value)
        return self._copiers[name][1]()

    def quickest_call(self) -> Callable[..., Any]:
        """Takes the arguments by keyword. Most functions need nothing done around them."""
        is_plain = not (self.mutable or self.late_checks or self._has_state)
        return self.spec.bare if is_plain else lambda **arguments: self.call(arguments)

    def call(self, arguments: dict[str, Any]) -> Any:
        for name in self.mutable:
            arguments[name] = self._copy(name, arguments[name])
        for check in self.late_checks:
            check(*(arguments[name] for name in check_arguments(check)))
        return (self._copy("", self.spec.bare) if self._has_state else self.spec.bare)(**arguments)

    def _values(self, column: Column, cells: Array) -> Array:
        return self.grid.pick(column.values, column.dims, cells)

    def singles(self, cells: Array) -> Iterator[dict[str, Any]]:
        names, fixed = list(self.columns), self.fixed
        lists = [self._values(column, cells).tolist() for column in self.columns.values()]
        for row in zip(*lists, strict=True) if names else itertools.repeat((), len(cells)):
            arguments = dict(zip(names, row, strict=False))
            yield arguments | fixed if fixed else arguments

    def batches(self, cells: Array, names: Collection[str] | None = None) -> list[Array]:
        """Split cells into those that agree on every argument that is not an array."""
        keys = [
            self.grid.pick(column.codes, column.dims, cells)
            for name, column in self.columns.items()
            if name not in self.as_arrays and (names is None or name in names)
        ]
        if not keys or not len(cells):
            return [cells] if len(cells) else []
        order = np.lexsort(keys)
        breaks = np.diff(np.array(keys)[:, order]).any(axis=0)
        return np.split(cells[order], np.flatnonzero(breaks) + 1)

    def batch(self, cells: Array, names: Collection[str] | None = None) -> dict[str, Any]:
        arguments = {n: v for n, v in self.fixed.items() if names is None or n in names}
        for name, column in self.columns.items():
            if names is None or name in names:
                is_array = name in self.as_arrays
                values = self._values(column, cells if is_array else cells[:1])
                arguments[name] = values if is_array else values.tolist()[0]
        for name in self.spec.over:
            if name in arguments and name not in self.as_arrays:
                if np.ndim(arguments[name]):
                    raise InputError(f"{name} takes one number a cell. Sweep it as an axis.")
                arguments[name] = np.repeat(
                    self.spec.as_arrays({name: arguments[name]})[name], len(cells)
                )
        return arguments

    def group(self, members: Array) -> tuple[dict[str, Any], str, list[Any]]:
        """The arguments for a group of cases, the name of their axis, and their labels."""
        axis = self.grid.columns[self.grid.group_by or ""].dims[0]
        labels = self.grid.axes[axis].labels[self.grid.index(members, axis)].tolist()
        arguments = next(self.singles(members[:1]))
        for name, column in self.columns.items():
            if axis in column.dims and name != self.grid.group_by:
                values = self._values(column, members).tolist()
                arguments[name] = dict(zip(labels, values, strict=True))
        return arguments, axis, labels

    def check_beforehand(self) -> None:
        """Run each check once for every combination of the arguments that it reads."""
        for check in self.spec.checks:
            if self._is_late(check):
                continue
            cells, dims = self._combinations(check)
            if self._is_of_data(check):
                self._require_one(check, cells, dims)
                continue
            for start in range(0, len(cells), _CHECKED_AT_ONCE):
                self._check(check, cells[start : start + _CHECKED_AT_ONCE], dims)
        if (variant := self.spec.variant) is not None:
            cells, names = self._combinations(variant)[0], check_arguments(variant)
            kinds = {variant(*(each[name] for name in names)) for each in self.singles(cells)}
            if len(kinds) > 1:
                raise InputError(
                    f"One cube cannot mix {' with '.join(sorted(kinds))}. Sweep each by itself."
                )

    def _combinations(self, check: Check) -> tuple[Array, tuple[str, ...]]:
        """A cell for each combination of the arguments that a check reads, and their axes."""
        names = check_arguments(check)
        dims = tuple({dim for n in names if n in self.columns for dim in self.columns[n].dims})
        cells = self.grid.cells_at({d: np.arange(len(self.grid.axes[d].labels)) for d in dims})
        if self.grid.blocked is not None and set(self.grid.blocked.dims) <= set(dims):
            cells = cells[self.grid.reasons(cells) == ""]
        return cells, dims

    def _require_one(self, check: Check, cells: Array, dims: tuple[str, ...]) -> None:
        first = None
        for cell in cells[:, None]:
            try:
                self._check(check, cell, dims)
                return
            except InputError as error:
                first = first or error
        if first:
            raise first

    def _check(self, check: Check, cells: Array, dims: tuple[str, ...]) -> None:
        names = check_arguments(check)
        calls: Iterator[tuple[Array, dict[str, Any]]]
        if self.is_batched:
            calls = ((batch, self.batch(batch, names)) for batch in self.batches(cells, names))
        else:
            calls = zip(cells[:, None], self.singles(cells), strict=True)
        for batch, arguments in calls:
            try:
                check(*(arguments[name] for name in names))
            except InputError as error:
                if len(batch) > 1:  # narrow it down, to name the cell
                    for half in np.array_split(batch, 2):
                        self._check(check, half, dims)
                where = f"At {self.grid.describe(batch[0], dims)}: " if dims else ""
                raise InputError(f"{where}{error}") from None


def _is_own_object(default: object, function: Any) -> bool:
    """A default that the function also knows by name may be a sentinel, which `is` must find."""
    if is_constant(default):
        return False
    inner = inspect.unwrap(function)
    if isinstance(default, (*DATA, *GENERATORS)) or not inspect.isfunction(inner):
        return isinstance(default, (*DATA, *GENERATORS))
    named = [*inner.__globals__.values(), *inspect.getclosurevars(inner).nonlocals.values()]
    return not any(default is value for value in named)
