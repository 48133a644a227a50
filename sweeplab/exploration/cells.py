"""Any cube as parameters and one result: which vary, and how to read it in bounded memory."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from sweeplab.errors import InputError, some, unknown_name
from sweeplab.exploration.boxes import is_ordered, labelled_choices
from sweeplab.exploration.points import read_names, values_and_missing
from sweeplab.exploration.questions import ROW, Question
from sweeplab.exploration.samples import SEEDS, case_fields, holds_one_draw, sample_axis, varies
from sweeplab.exploration.seeds import SeedArgument
from sweeplab.numerics.arrays import Bools
from sweeplab.numerics.exploration.anova import Block, blocks
from sweeplab.numerics.exploration.chains import thinning_step
from sweeplab.store.kinds import as_arguments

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
        question: Question,
        parameters: str | Sequence[str] | None,
        seed_argument: SeedArgument,
    ) -> None:
        """The result is missing wherever one of the results that it reads is."""
        named = read_names("parameters", parameters)
        self.cube, self.result = data, result = question.cube, question.result
        self.name, self.reads = str(result.name or "result"), question.reads or []
        if not isinstance(seed_argument, str | None) and seed_argument is not False:
            raise InputError(f"seed_argument must be a name or False, not {seed_argument!r}.")
        seeds = {False: (), None: SEEDS}.get(seed_argument, (seed_argument,))  # type: ignore[arg-type]
        if isinstance(seed_argument, str) and seed_argument not in data.variables:
            raise unknown_name("seed_argument", seed_argument, data.coords)
        if ROW in data.dims and not named:
            named = _only_column(data, {*(self.reads[:1] or [self.name]), *SEEDS, *seeds})
        for name in named:
            if name not in data.variables:
                raise unknown_name("parameter", name, data.variables)

        cells = {*(data["status"].dims if "status" in data else result.dims)}
        cells = cells if "status" in data or not named else {d for n in named for d in data[n].dims}
        self.axes = [str(dim) for dim in result.dims if dim in cells or dim in seeds]
        self.own = [str(dim) for dim in result.dims if dim not in self.axes]
        self.result = result.transpose(*self.axes, *self.own)
        self.seed_axis = next((a for a in self.axes if a in seeds and a not in named), None)
        self.has_seeds = any(name in data.variables and data[name].size > 1 for name in seeds)
        found = sample_axis(data)
        self.sample_axis: str | None = found if found in self.axes else None
        if not named:
            fields = case_fields(data, self.sample_axis) if self.sample_axis else []
            others = [a for a in self.axes if a != self.sample_axis and a in data.coords]
            named = [n for n in (*fields, *others) if n not in seeds and data[n].size > 1]
        self.parameters, self.step = named, 1
        self._check()
        self.shared_seeds = self._shared_seeds(seeds)
        lone = [axis for axis in self.axes if result.sizes[axis] == 1]
        self.is_grid = {*named, *lone, self.seed_axis} - {None} == {*self.axes}
        if not self.is_grid and len(self.axes) == 1:
            self.sample_axis = self.axes[0]
        # A grid's decomposition sees noise only along an axis of seeds.
        replicated = [self.seed_axis or ""] if self.is_grid else self.axes
        if not {*seeds} & {*named} and holds_one_draw(data, replicated, seeds):
            raise InputError(
                f"The analysis takes a seed, and {self.name} holds one draw of its noise, or one "
                "mean. A parameter that only shifts the random numbers would pass for a cause. "
                'Sweep an axis such as "seed": range(16) and keep it in the result, or give each '
                "row of a design its own seed. If there is no noise, pass seed_argument=False."
            )
        if question.reads is None and (holed := self._holed()):
            raise InputError(
                f"{some(holed)} can be missing in this cube. A comparison is then false without "
                "meaning so, and this array does not say which results it read. Write it as text, "
                'such as "(y > 0) & (z > y)", and the cells that lack those are left out. Or drop '
                f"{some(holed)} from the cube, if the array does not read them."
            )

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

    def _holed(self) -> list[str]:
        """The results that are missing in some cell where ours is not."""
        names = self.cube.attrs.get("results", self.cube.data_vars)
        return [
            name
            for name in names
            if name in self.cube.data_vars
            and name not in ("flags", "failure", *self.parameters)
            and self._has_holes(self.cube.variables[name])
        ]

    def _has_holes(self, source: xr.Variable) -> bool:
        others = [dim for dim in source.dims if dim not in self.axes]
        room = max(self.places, math.prod(source.sizes[dim] for dim in others))
        for block in blocks(self.shape, self.extent(room)):
            part = source.isel(dict(zip(self.axes, block, strict=True)), missing_dims="ignore")
            is_known = xr.Variable(self.axes, ~self.read(block)[1].all(axis=-1))
            if (_missing(part).any(others) & is_known).any():
                return True
        return False

    def independent(self, table: Table) -> Table:
        """Thin a sample whose rows are autocorrelated, since every test takes them as draws."""
        if self.sample_axis is None:
            return table
        order = np.argsort(table.places[:, self.axes.index(self.sample_axis)], kind="stable")
        draws, firsts = (
            pd.factorize(table.rows[order])[0],
            ~pd.Series(table.rows[order]).duplicated(),
        )
        columns = table.parameters.assign(**{"": table.values[:, 0]}).iloc[order[firsts]]
        numbers = columns.select_dtypes(["number", "bool"]).astype(float).ffill().bfill()
        self.step = thinning_step(numbers.dropna(axis=1).to_numpy().T)
        is_kept = np.empty(len(order), bool)
        is_kept[order] = draws % self.step == 0
        return table if self.step == 1 else table.take(is_kept)

    def caveats(self) -> dict[str, bool]:
        """What an answer must say, if these cells were read as a sample."""
        seeds = 1 if self.shared_seeds is None else int(self.shared_seeds.max()) + 1
        return {
            f"all points share {seeds} seeds, whose noise can pass for an effect": 1 < seeds < _FEW,
            f"the rows are autocorrelated, so one in {self.step:,} is used": self.step > 1,
        }

    def seeds_of(self, table: "Table") -> NDArray[np.intp] | None:
        """Each cell's number among the seeds, where the points share them."""
        return None if self.shared_seeds is None else self.at(self.shared_seeds, table.places)

    def _shared_seeds(self, names: Sequence[str]) -> xr.DataArray | None:
        """Number the seeds of an axis, or of a column that repeats a few of them."""
        if self.seed_axis and (count := self.result.sizes[self.seed_axis]) > 1:
            return xr.DataArray(np.arange(count), dims=self.seed_axis)
        for name in {*names} & {*self.cube.variables} - {*self.parameters}:
            column = self.cube[name]
            codes, distinct = pd.factorize(column.to_numpy().ravel(), use_na_sentinel=False)
            if {*column.dims} <= {*self.axes} and 1 < len(distinct) < min(_FEW, column.size / 2):
                return xr.DataArray(codes.reshape(column.shape), dims=column.dims)
        return None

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
            reduced = [dim for dim in cube[name].dims if dim not in result.dims]
            missing |= _missing(cube.variables[name]).all(reduced).set_dims(result.sizes).to_numpy()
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


def _missing(source: xr.Variable) -> xr.Variable:
    return xr.Variable(source.dims, values_and_missing(xr.Dataset(), source, ())[1])


def _only_column(table: xr.Dataset, used: set[str]) -> list[str]:
    """Nothing in a table tells a parameter from another result, which would explain ours best."""
    others = [str(name) for name in table.data_vars if name not in used]
    if len(others) > 1:
        raise InputError(
            "A table does not say which columns are parameters, and which are results. Name the "
            f"parameters with parameters=[...], from among {some(others)}."
        )
    return others
