"""Running an analysis at scattered points, as one cube with one axis of cases."""

import contextlib
import json
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from sweeplab.contract import Fixed, spec_of
from sweeplab.engine.entries import defaults_of
from sweeplab.engine.sweep import checked_grid, sweep
from sweeplab.engine.workers import sharing
from sweeplab.errors import InputError, SweepError, unknown_name
from sweeplab.exploration.ranges import read_ranges
from sweeplab.store.layout import DONE, read_attrs
from sweeplab.store.location import locate

Store = str | os.PathLike[str] | None


class Column(NamedTuple):
    """One scalar result at each point."""

    values: NDArray[Any]  # floats or text
    missing: NDArray[np.bool_]  # the cell failed or diverged, or the result is NaN or ""
    attrs: dict[str, Any]


class SweepOptions(NamedTuple):
    store: Store = None
    workers: int | None = None
    client: Any = None
    overwrite: bool = False
    progress: bool = False


class Points(contextlib.ExitStack):
    """Each `run` is one sweep. They share a store, and a cluster that starts when first needed."""

    def __init__(
        self,
        analysis: Callable[..., Any],
        varied: Iterable[str],
        fixed: Mapping[str, Any] | None,
        options: SweepOptions,
    ) -> None:
        super().__init__()
        shared = self.enter_context(sharing(options.workers, options.client))
        self._options = options._replace(workers=None, client=shared)
        self.analysis, self.fixed = analysis, read_fixed(fixed)
        self.arguments = arguments_of(analysis)
        for name in self.fixed.keys() & set(varied):
            raise InputError(f"{name} has a range and is also fixed. Keep one of the two.")
        self.axis = "sample"
        while self.axis in {*self.arguments, *varied, *self.fixed}:
            self.axis += "_"
        self._succeeded: pd.DataFrame | None = None
        self._provenance: dict[str, Any] = {}

    def _grid(self, table: pd.DataFrame) -> dict[str, Any]:
        return {self.axis: table, **self.fixed}

    def _sweep(self, table: pd.DataFrame, options: SweepOptions) -> xr.Dataset:
        return sweep(self.analysis, self._grid(table), **options._asdict(), chunks=None)

    def check(self, table: pd.DataFrame, results: Iterable[str]) -> None:
        """Refuse unknown arguments and results. `table` holds a few of the points to come."""
        checked_grid(self.analysis, self._grid(table))
        if wanted := list(results):
            known = self._scalar_names(table)
            for name in wanted:
                if known is not None and name not in known:
                    raise unknown_name("scalar result", name, known)

    def _scalar_names(self, table: pd.DataFrame) -> list[str] | None:
        if declared := spec_of(self.analysis).results:
            return [name for name, result in declared.items() if not result.dims]
        stored = None if self._options.overwrite else read_attrs(locate(self._options.store))
        if stored and stored["results"]:
            return list(stored["results"])
        # A plain function shows its results only when it is called.
        shared = self._options.client
        trial = SweepOptions(workers=1) if shared.is_local else SweepOptions(client=shared)
        for row in range(min(len(table), 8)):
            with contextlib.suppress(SweepError):
                return scalar_results(self._sweep(table.iloc[[row]], trial))
        return None

    def run(self, table: pd.DataFrame) -> xr.Dataset:
        """Return the cube's cells for the rows of `table`, whose index labels them."""
        try:
            cube = self._sweep(table, self._options)
        except SweepError:
            if self._succeeded is None or self._options.store is not None:
                raise
            # In memory each round is a new cube, which gives up if its first cells all fail.
            cube = self._sweep(pd.concat([self._succeeded, table]), self._options)
        self._options, self._provenance = self._options._replace(overwrite=False), cube.attrs
        cube = cube.sel({self.axis: table.index.to_numpy()})
        if self._succeeded is None and (done := cube["status"].to_numpy() == DONE).any():
            self._succeeded = table[done].iloc[:1].set_axis([-1])
        return cube

    def attrs(self) -> dict[str, str]:
        """What was run, as text that netCDF can hold."""
        known = self._provenance
        return {
            "explored": known["analysis"],
            "fixed": json.dumps(known["fixed"]),
            "defaults": json.dumps(known["defaults"]),
            "code_fingerprint": known["code_fingerprint"],
            "versions": json.dumps(known["versions"]),
        }


def check_exploration(analysis: Callable[..., Any], options: Mapping[str, Any]) -> None:
    """Refuse the ranges, arguments and results of a later `sensitivity` or `refine`.

    `options` are that call's keyword arguments. The analysis is not called.
    """
    key, asked = ("bounds", "outputs") if "bounds" in options else ("ranges", "result")
    ranges, shares = read_ranges(options.get(key), key), np.array([0.01, 0.5, 0.99])
    table = pd.DataFrame({name: span.at(shares) for name, span in ranges.items()})
    names = read_names(asked, options.get(asked))
    points = Points(analysis, ranges, options.get("fixed"), SweepOptions())
    points.check(table, names if spec_of(analysis).results else ())


def read_names(argument: str, given: object) -> list[str]:
    names = [] if given is None else [given] if isinstance(given, str) else given
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise InputError(f"{argument} must name the analysis's results, and is {given!r}.")
    return list(dict.fromkeys(names))


def arguments_of(analysis: Callable[..., Any]) -> dict[str, Any]:
    if not callable(analysis):
        raise InputError(f"The analysis must be a function such as simulate, not {analysis!r}.")
    return defaults_of(analysis)


def read_fixed(fixed: object) -> dict[str, Fixed]:
    if fixed is not None and not isinstance(fixed, Mapping):
        raise InputError(f"fixed must be a dict from arguments to values, not {fixed!r}.")
    return {name: v if isinstance(v, Fixed) else Fixed(v) for name, v in (fixed or {}).items()}


def scalar_results(cube: xr.Dataset) -> list[str]:
    """The results that are one real number or one text a cell."""
    variables = {name: cube.variables[name] for name in cube.attrs["results"]}
    return [name for name, v in variables.items() if v.ndim == 1 and v.dtype.kind in "fOT"]


def read_columns(cube: xr.Dataset, names: Iterable[str]) -> dict[str, Column]:
    known, wanted = scalar_results(cube), list(names)
    for name in wanted:
        if name not in known:
            raise unknown_name("scalar result", name, known)
    failed = cube["status"].to_numpy() != DONE
    diverged = cube["diverged"].to_numpy() == 1 if "diverged" in known else False
    columns = {}
    for name in wanted:
        values = cube[name].to_numpy()
        values = values.astype(object) if values.dtype.kind == "T" else values  # text from a store
        absent = values == "" if values.dtype == object else np.isnan(values)
        missing = failed | absent | (diverged if name != "diverged" else False)
        columns[name] = Column(values, missing, cube[name].attrs)
    return columns
