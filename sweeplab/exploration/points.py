"""Running an analysis at scattered points, as one cube with one axis of cases."""

import contextlib
import json
import os
from collections.abc import Callable, Collection, Iterable, Mapping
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
from sweeplab.exploration.factors import (
    Factor,
    factor_table,
    read_factors,
    read_groups,
    read_ranges,
)
from sweeplab.exploration.seeds import SeedArgument, read_seeding
from sweeplab.store.addresses import locate
from sweeplab.store.layout import DONE, read_attrs

Store = str | os.PathLike[str] | None


class Column(NamedTuple):
    """One result at each point. Any dimensions of its own follow."""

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
        varied: Collection[str],
        fixed: Mapping[str, Any] | None,
        options: SweepOptions,
        seed_argument: SeedArgument = None,
    ) -> None:
        super().__init__()
        shared = self.enter_context(sharing(options.workers, options.client))
        self._options = options._replace(workers=None, client=shared)
        self.analysis, self.fixed = analysis, read_fixed(fixed)
        self.arguments = arguments_of(analysis)
        for name in self.fixed.keys() & set(varied):
            raise InputError(f"{name} has a range and is also fixed. Keep one of the two.")
        self.seeding = read_seeding(analysis, seed_argument, varied, self.fixed)
        self.axis = "sample"
        while self.axis in {*self.arguments, *varied, *self.fixed}:
            self.axis += "_"
        self._succeeded: pd.DataFrame | None = None
        self._provenance: dict[str, Any] = {}

    def _grid(self, table: pd.DataFrame) -> dict[str, Any]:
        return {self.axis: table, **self.fixed}

    def _sweep(self, table: pd.DataFrame, options: SweepOptions) -> xr.Dataset:
        return sweep(self.analysis, self._grid(table), **options._asdict(), chunks=None)

    def check(self, table: pd.DataFrame, results: Iterable[str], scalar: bool = False) -> None:
        """Refuse unknown arguments and results. `table` holds a few of the points to come."""
        if (seed := self.seeding.argument) and seed not in table:
            table = table.assign(**{seed: 0})
        checked_grid(self.analysis, self._grid(table))
        if wanted := list(results):
            known = self._result_names(table, scalar)
            for name in wanted:
                if known is not None and name not in known:
                    raise unknown_name("scalar result" if scalar else "result", name, known)

    def _result_names(self, table: pd.DataFrame, scalar: bool) -> list[str] | None:
        if declared := spec_of(self.analysis).results:
            return [name for name, result in declared.items() if not (scalar and result.dims)]
        stored = None if self._options.overwrite else read_attrs(locate(self._options.store))
        if stored and stored["results"]:
            return list(stored["results"])
        # A plain function shows its results only when it is called.
        shared = self._options.client
        trial = SweepOptions(workers=1) if shared.is_local else SweepOptions(client=shared)
        for row in range(min(len(table), 8)):
            with contextlib.suppress(SweepError):
                return usable_results(self._sweep(table.iloc[[row]], trial), scalar)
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
    """Refuse the ranges, arguments and results of a later exploration of `analysis`.

    `options` are that call's keyword arguments. The analysis is not called.
    """
    key, asked = ("bounds", "outputs") if "bounds" in options else ("ranges", "result")
    is_search = "target" in options or key == "ranges"
    factors: Mapping[str, Factor] = (read_ranges if is_search else read_factors)(options[key], key)
    read_groups(options.get("groups"), factors)
    table = factor_table(factors, np.tile([[0.01], [0.5], [0.99]], len(factors)))
    target = options.get("target")
    names = [*target] if isinstance(target, Mapping) else read_names(asked, options.get(asked))
    fixed, seed_argument = options.get("fixed"), options.get("seed_argument")
    points = Points(analysis, factors, fixed, SweepOptions(), seed_argument)
    points.check(table, names if spec_of(analysis).results else (), scalar=key == "ranges")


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


def usable_results(cube: xr.Dataset, scalar: bool = False) -> list[str]:
    """The results that are real numbers or text. If `scalar`, those with one value a cell."""
    variables = {name: cube.variables[name] for name in cube.attrs["results"]}
    return [
        name
        for name, variable in variables.items()
        if variable.dtype.kind in "fOT" and variable.size and (variable.ndim == 1 or not scalar)
    ]


def read_columns(cube: xr.Dataset, names: Iterable[str], scalar: bool = False) -> dict[str, Column]:
    known, wanted = usable_results(cube, scalar), list(names)
    for name in wanted:
        if name not in known:
            raise unknown_name("scalar result" if scalar else "result", name, known)
    return {
        name: Column(*values_and_missing(cube, cube.variables[name], [name]), cube[name].attrs)
        for name in wanted
    }


def values_and_missing(
    cube: xr.Dataset, result: xr.Variable, names: Collection[str]
) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """Read a result. It is missing where it is NaN or "", or its cell is not done or diverged."""
    # A cell's state is written last, so it is read first.
    lost = [cube.variables["status"].compute() != DONE] if "status" in cube else []
    if "diverged" in cube and "diverged" not in names:
        lost.append(cube.variables["diverged"].compute() == 1)
    values = result.to_numpy()
    values = values.astype(object) if values.dtype.kind in "TU" else values  # text from a store
    missing = np.asarray(pd.isna(values) | (values == "" if values.dtype == object else False))
    for reason in lost:
        if set(reason.dims) <= set(result.dims):
            missing |= reason.set_dims(result.sizes).to_numpy()
    return values, missing
