"""Any cube as parameters and one result: which vary, and how to read it in bounded memory."""

import math
import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from sweeplab.errors import InputError, some, unknown_name
from sweeplab.exploration.boxes import is_ordered, labelled_choices
from sweeplab.exploration.points import read_names, values_and_missing
from sweeplab.exploration.samples import SEEDS, case_fields, sample_axis, varies
from sweeplab.exploration.seeds import SeedArgument
from sweeplab.numerics.arrays import Bools
from sweeplab.numerics.exploration.anova import Block, blocks
from sweeplab.store import reading
from sweeplab.store.kinds import as_arguments
from sweeplab.store.layout import DONE
from sweeplab.store.selection import stored_name

Cube = xr.Dataset | pd.DataFrame | str | os.PathLike[str]

ONE_DRAW = "noise not measured: each point holds one draw of it"
BLOCK_VALUES = 2**22
_FEW = 64  # values of a parameter


class Table(NamedTuple):
    """Some of a cube's cells, or all of them, in the order in which they were drawn."""

    parameters: pd.DataFrame
    values: NDArray[Any]  # [cell, place along the result's own dimensions]
    missing: Bools
    rows: NDArray[np.intp]  # cells that share a row of a design are not independent
    places: NDArray[np.intp]  # [cell, axis]

    def take(self, cells: Bools) -> "Table":
        return Table._make(part[cells] for part in self)

    def refuse_labels(self) -> None:
        """A parameter that only names the cells would explain everything."""
        for name, values in self.parameters.items():
            if not is_ordered(values) and (count := values.nunique()) > max(_FEW, len(values) / 8):
                raise InputError(
                    f"{name} takes {count:,} values that are not all numbers, too many for "
                    f"{len(values):,} cells. Leave it out of parameters, or drop the rows in which "
                    "it is missing."
                )


class Cells:
    def __init__(
        self,
        cube: Cube,
        result: str | xr.DataArray,
        parameters: str | Sequence[str] | None,
        seed_argument: SeedArgument,
        reads: Sequence[str] = (),
    ) -> None:
        """`result` is missing wherever one of the results that it `reads` is."""
        named = read_names("parameters", parameters)
        self.cube = data = as_cube(cube)
        is_computed = not isinstance(result, str)
        self.result = result = _result(data, result)
        self.name, self.reads = str(result.name or "result"), list(reads)
        self.is_untraced = is_computed and not reads and self.name not in data.data_vars
        if is_computed and self.name in data.data_vars:
            self.reads.append(self.name)  # a comparison keeps the name of what it compares
        if not isinstance(seed_argument, str | None) and seed_argument is not False:
            raise InputError(f"seed_argument must be a name or False, not {seed_argument!r}.")
        self.is_guessed = isinstance(cube, pd.DataFrame) and not named
        if isinstance(cube, pd.DataFrame):
            named = named or [
                str(name) for name in data.data_vars if name not in (self.name, *SEEDS)
            ]
        for name in named:
            if name not in data.variables:
                raise unknown_name("parameter", name, data.variables)
        seeds = {False: (), None: SEEDS}.get(seed_argument, (seed_argument,))  # type: ignore[arg-type]
        if isinstance(seed_argument, str) and seed_argument not in data.variables:
            raise unknown_name("seed_argument", seed_argument, data.coords)

        cells = {*(data["status"].dims if "status" in data else result.dims)}
        cells = cells if "status" in data or not named else {d for n in named for d in data[n].dims}
        self.axes = [str(dim) for dim in result.dims if dim in cells or dim in seeds]
        self.own = [str(dim) for dim in result.dims if dim not in self.axes]
        self.result = result.transpose(*self.axes, *self.own)
        self.seed_axis = next((a for a in self.axes if a in seeds and a not in named), None)
        self.has_seeds = any(name in data.variables and data[name].size > 1 for name in seeds)
        given = {*data.variables, *data.attrs.get("defaults", ()), *data.attrs.get("fixed", ())}
        is_varied = any(
            data[name].size > 1 and set(data[name].dims) <= set(self.axes)
            for name in seeds
            if name in data.variables
        )
        self.has_one_draw = bool(given & {*seeds}) and not is_varied
        found = sample_axis(data)
        self.sample_axis: str | None = found if found in self.axes else None
        if not named:
            fields = case_fields(data, self.sample_axis) if self.sample_axis else []
            others = [a for a in self.axes if a != self.sample_axis and a in data.coords]
            named = [n for n in (*fields, *others) if n not in seeds and data[n].size > 1]
        self.parameters = named
        self._check()
        lone = [axis for axis in self.axes if result.sizes[axis] == 1]
        self.is_grid = {*named, *lone, self.seed_axis} - {None} == {*self.axes}
        if not self.is_grid and len(self.axes) == 1:
            self.sample_axis = self.axes[0]

    def _check(self) -> None:
        if not self.parameters:
            raise InputError(
                f"No parameter of {self.name} varies in this cube. Sweep some, or name the "
                "variables that hold them in parameters."
            )
        for name in self.parameters:
            variable = self.cube[name]
            if not set(variable.dims) <= set(self.axes) or not varies(variable):
                raise InputError(
                    f"{name} must vary between the cells of {self.name}, along some of "
                    f"{self.axes}. Leave it out of parameters."
                )

    def caveats(self, table: "Table | None" = None) -> dict[str, bool]:
        """What any answer from these cells must say. With a `table`, they were read as a sample."""
        seeds = self.result.sizes[self.seed_axis] if table and self.seed_axis else 1
        results = self.cube.attrs.get("results", self.cube.data_vars) if self.is_untraced else ()
        holed = [
            str(name)
            for name in results
            if name in self.cube
            and set(self.cube[name].dims) == set(self.axes)
            and self.cube[name].dtype.kind == "f"
            and (self.cube[name].isnull() & (self.cube.get("status", DONE) == DONE)).any()
        ]
        return {
            ONE_DRAW: self.has_one_draw,
            f"all points share {seeds} seeds, whose luck can pass for an effect": 1 < seeds < _FEW,
            f"a comparison is false where {some(holed)} is NaN: write it as text, or select "
            "the other cells": bool(holed),
        }

    def seeds_of(self, table: "Table") -> NDArray[np.intp] | None:
        """Each cell's place along the axis of seeds, which all points share."""
        if self.seed_axis is None or self.result.sizes[self.seed_axis] < 2:
            return None
        return table.places[:, self.axes.index(self.seed_axis)]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.result.shape[: len(self.axes)]

    @property
    def places(self) -> int:
        return math.prod(self.result.shape[len(self.axes) :])

    def extent(self, values_a_cell: int, whole: str | None = None) -> list[int]:
        """The shape of a block: whole stored chunks, and then as many as fit."""
        result, room = self.result, max(BLOCK_VALUES // values_a_cell, 1)
        stored = result.encoding.get("preferred_chunks", {})
        chunks = {dim: max(sizes) for dim, sizes in result.chunksizes.items()} or stored
        sizes = dict(zip(self.axes, self.shape, strict=True))
        extent = {a: n if a == whole else min(chunks.get(a, 1), n) for a, n in sizes.items()}
        free = [axis for axis in self.axes if axis != whole]
        while math.prod(extent.values()) > room and max(extent[a] for a in free) > 1:
            longest = max(free, key=extent.__getitem__)
            extent[longest] = math.ceil(extent[longest] / 2)
        for axis in free if chunks else free[::-1]:  # in memory, the last axis is contiguous
            factor = max(room // math.prod(extent.values()), 1)
            extent[axis] = min(extent[axis] * factor, sizes[axis])
        return list(extent.values())

    def read(self, block: Block) -> tuple[NDArray[Any], Bools]:
        """The values in a block and which are missing, as [*axes, place]."""
        at = dict(zip(self.axes, block, strict=True))
        needed = [name for name in ("status", "diverged", *self.reads) if name in self.cube]
        cube = xr.Dataset(
            {name: self.cube.variables[name].isel(at, missing_dims="ignore") for name in needed}
        )
        result = self.result.variable.isel(at)
        values, missing = values_and_missing(cube, result, {self.name, *self.reads})
        for name in self.reads:
            if set(cube[name].dims) <= set(result.dims):
                source = cube.variables[name].set_dims(result.sizes)
                missing |= values_and_missing(xr.Dataset(), source, ())[1]
        if values.dtype.kind == "f":
            missing |= np.isinf(values)
        shape = *values.shape[: len(self.axes)], -1
        return values.reshape(shape), missing.reshape(shape)

    def blocks(self) -> Iterator[Block]:
        return blocks(self.shape, self.extent(self.places))

    def table(self, most: int, seed: int) -> Table:
        """Every cell, or about `most` of them at random."""
        rng, share = np.random.default_rng(seed), most / math.prod(self.shape)
        parts = []
        for block in self.blocks():
            values, missing = self.read(block)
            size = values[..., 0].size
            count = rng.binomial(size, min(share, 1))
            chosen = np.arange(size) if count == size else rng.choice(size, count, replace=False)
            at = np.unravel_index(chosen, values.shape[:-1])
            places = np.transpose([i + part.start for i, part in zip(at, block, strict=True)])
            parts.append((places, values[at], missing[at]))
        places, values, missing = map(np.concatenate, zip(*parts, strict=True))
        rows = (
            places[:, self.axes.index(self.sample_axis)]
            if self.sample_axis
            else rng.permutation(len(places))
        )
        columns = {name: self.at(self.cube[name], places) for name in self.parameters}
        table = pd.DataFrame({name: pd.Series(v, dtype=v.dtype) for name, v in columns.items()})
        fields = table[[n for n in table if self.cube[n].dims == (self.sample_axis,)]]
        if any(field.dtype == float and field.nunique() > _FEW for _, field in fields.items()):
            # Real numbers repeat only in copies of one draw, as a sampler leaves them.
            rows = pd.factorize(pd.util.hash_pandas_object(fields, index=False))[0]
        return Table(labelled_choices(table), values, missing, rows, places)

    def at(self, array: xr.DataArray, places: NDArray[np.intp]) -> NDArray[Any]:
        """An array's values in these cells, with the types that the analysis got."""
        values = as_arguments(array.to_numpy(), array.attrs.get("kind"), None)
        return np.asarray(values[tuple(places[:, self.axes.index(str(d))] for d in array.dims)])


def as_cube(cube: Cube) -> xr.Dataset:
    if isinstance(cube, pd.DataFrame):
        cube = cube.rename(columns={"status": "status_"} if "failure" not in cube else {})
        return cube.reset_index(drop=True).rename(columns=str).rename_axis("row_").to_xarray()
    if isinstance(cube, str | os.PathLike):
        return reading.open(cube, chunks=None)
    if not isinstance(cube, xr.Dataset):
        raise InputError(f"Give a cube, its address or a DataFrame, not a {type(cube).__name__}.")
    return cube


def _result(cube: xr.Dataset, result: object) -> xr.DataArray:
    if isinstance(result, str):
        if (name := stored_name(cube, result)) not in cube.data_vars:
            raise unknown_name("result", result, cube.attrs.get("results", cube.data_vars))
        result = cube[name]
    if not isinstance(result, xr.DataArray):
        raise InputError(f"Give a result's name or a DataArray, not a {type(result).__name__}.")
    if result.dtype.kind not in "biufOUT":
        raise InputError(f"{result.name} must hold real numbers or text, not {result.dtype}.")
    for dim in result.dims:
        if dim not in cube.dims or not result.get_index(dim).equals(cube.get_index(dim)):
            raise InputError(
                f"The values along {dim} are not the cube's. Select from the cube first, and "
                "compute from that selection."
            )
    return result
