"""A cube as `merge` reads it, whether sweeplab stored it, xarray copied it, or it is in memory."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from sweeplab.engine.files_read import file_records
from sweeplab.engine.plan import DISPUTED
from sweeplab.engine.sources import versions_in
from sweeplab.errors import InputError, MismatchError, some
from sweeplab.store.addresses import locate
from sweeplab.store.attributes import decoded
from sweeplab.store.cells import Cells
from sweeplab.store.kinds import Array
from sweeplab.store.layout import DONE, PENDING, RESERVED, Field, Record, existing_root, read_notes
from sweeplab.store.reading import open_location
from sweeplab.store.root import VERSION

Cube = xr.Dataset | str | os.PathLike[str]


class Source:
    def __init__(self, cube: Cube, name: str) -> None:
        self.name, self.notes, self.files = name, dict[str, Any](), list[dict[str, str]]()
        self._stored: Cells | None = None
        if not isinstance(cube, xr.Dataset | str | os.PathLike):
            raise InputError(f"merge takes whole cubes, and {name} is a {type(cube).__name__}.")
        if not isinstance(cube, xr.Dataset):
            location = locate(cube)
            root, self.name = existing_root(location), location.address
            self.notes, self.files = read_notes(location), [*file_records(location).values()]
            if self.notes.get(DISPUTED):
                raise MismatchError(
                    f"Nothing was merged, since the workers that wrote {self.name} disagreed. "
                    "First check it, by a sweep with keep=True (--keep), or replace it."
                )
            self._stored = None if root.foreign() else Cells(location, root)
            sizes = {
                n: m["shape"][0] for n, m in root.arrays.items() if m.get("dimension_names") == [n]
            }
            cube = open_location(location, None, {n: np.arange(size) for n, size in sizes.items()})
        self.cube, self.attrs = cube, decoded(cube.attrs)
        self.axes: tuple[str, ...] = tuple(self.attrs.get("axes", ()))
        self._require_whole()
        self.attrs["code_versions"] = versions_in(
            self.attrs, [*map(self._result, self.attrs["results"])]
        )
        self.attrs.pop("coordinates", None)
        self.results = {name: self._field(name) for name in self.attrs["results"]}
        self.records = {
            str(name): Record(
                tuple(map(str, v.dims)), _values(v), dict(v.attrs), name in cube.coords
            )
            for name, v in cube.variables.items()
            if name not in (*RESERVED, VERSION, *self.results)
        }
        if odd := [
            n for n, r in self.records.items() if r.dims != (n,) and "argument" not in r.attrs
        ]:
            raise InputError(f"No sweep made {some(odd)} in {self.name}. Drop it, and merge again.")
        self.places: dict[str, Array] = {}  # of its labels, in the merged cube

    def _require_whole(self) -> None:
        needed = {*RESERVED, *self.attrs.get("results", ())}
        is_cube = "code_fingerprint" in self.attrs and needed <= {*self.cube.variables}
        if (
            not is_cube
            or {*self.cube["status"].dims} != {*self.axes}
            or self.cube["status"].dtype.kind not in "iu"
        ):
            raise InputError(
                f"{self.name} is no whole cube. merge takes cubes with all their results and axes; "
                "select labels with lists, as in sel(seed=[0])."
            )

    def _result(self, name: str) -> str:
        return str(self.cube[name].attrs.get("result", name))

    def _field(self, name: str) -> Field:
        variable = self.cube.variables[name]
        inner = tuple(str(dim) for dim in variable.dims if dim not in self.axes)
        return Field(inner, variable.attrs["kind"], dict(variable.attrs), name in self.cube.coords)

    def read(self, name: str, indices: dict[str, Array]) -> Array:
        """With the axes in the order of `indices`."""
        variable = self.cube.variables[name].isel(indices)
        return _values(variable.transpose(*indices, ...))

    def occupied(self, state: int | None = None) -> Iterator[dict[str, Array]]:
        """The merged positions of the cells that have run, or that are in `state`, in parts."""
        if self._stored:
            parts = (
                (self._stored.corner(c), s) for c, s in self._stored.states(self._stored.written)
            )
        else:
            whole = self.cube["status"].variable.transpose(*self.axes).to_numpy()
            parts = (part for part in [(np.zeros((len(self.axes), 1), int), whole)])
        for corner, status in parts:
            found = np.argwhere(status != PENDING if state is None else status == state).T + corner
            if found.shape[1]:
                yield {axis: self.places[axis][i] for axis, i in zip(self.axes, found, strict=True)}

    def claimed(self, dims: list[str], sizes: dict[str, int]) -> Array:
        """Where along `dims` of the merged cube it has a cell that is done."""
        claimed = np.zeros([sizes[dim] for dim in dims], bool)
        for positions in self.occupied(DONE):
            claimed[tuple(positions[dim] for dim in dims)] = True
        return claimed


def _values(variable: xr.Variable) -> Array:
    values = variable.to_numpy()
    if values.dtype.kind == "M":
        return values.astype("datetime64[ns]")
    return values.astype(object) if values.dtype.kind in "TU" else values
