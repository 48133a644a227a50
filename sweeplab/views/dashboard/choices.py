"""What a visitor has chosen to see, as the query of a URL. It outlasts a cube's growth."""

import contextlib
from collections.abc import Mapping

import numpy as np
import xarray as xr

from sweeplab.errors import InputError
from sweeplab.store.selection import position_of
from sweeplab.views.dashboard.opening import (
    NONE,
    first_result,
    results_on_offer,
    telling_field,
    usual_places,
    usual_view,
)
from sweeplab.views.reading import cubes
from sweeplab.views.reading.slices import REDUCTIONS, View
from sweeplab.views.reading.wording import labels, shortened, shown
from sweeplab.views.subjects import attractors

ONE_VALUE = "one value"


class Choices:
    """A valid view, which keeps whatever part of a query applies to the cube.

    `at.AXIS` holds an axis at a label. For an axis on screen, it is the chosen cell's label.
    """

    def __init__(self, cube: xr.Dataset, query: Mapping[str, str]) -> None:
        self.cube = cube
        self.missing: list[str] = []  # what the query asks for, and the cube lacks
        result = query.get("result", "")
        if result not in results_on_offer(cube):
            self.missing += [f"result {shortened(result, 60)}"] * bool(result)
            result = first_result(cube)
        dims, usual = cubes.dims_of(cube[result]), usual_view(cube, result)
        if "x" not in query:
            query = usual | dict(query)
        x = next((dim for dim in (query["x"], usual["x"]) if dim in dims), None)
        ups = (query.get("y"), usual["x"], usual["y"])
        y = next((dim for dim in ups if dim in (*dims, NONE) and dim != x), None)
        y = None if y == NONE else y
        held = [dim for dim in dims if dim not in (x, y)]
        asked = {dim: query.get(f"reduce.{dim}") for dim in held}
        is_reducible = cubes.is_reducible(cube[result])
        reduce = {d: str(how) for d, how in asked.items() if how in REDUCTIONS and is_reducible}
        places = self._places({d: query.get(f"at.{d}") for d in dims if d not in reduce})
        at = {dim: place for dim, place in (usual_places(cube) | places).items() if dim in held}
        at = {dim: place for dim, place in at.items() if dim not in reduce}
        if unset := [dim for dim in held if dim not in (*at, *reduce)]:
            central = cubes.central_slice(cube.isel(at), [x, y, *reduce])
            at |= {dim: central.get(dim, cube.sizes[dim] // 2) for dim in unset}
        self.view = View(result, x, y, {dim: at[dim] for dim in dims if dim in at}, reduce)

        swept = cubes.axes_of(cube)
        self.pointed = [dim for dim in self.view.shown[::-1] if dim in swept or reduce]
        is_chosen = "status" in cube and set(self.pointed) <= set(places)
        self.cell = {dim: places[dim] for dim in self.pointed} if is_chosen else None
        drawings = self.drawings()
        self.draw = query["draw"] if query.get("draw") in drawings else [*drawings, ""][0]
        fields = cubes.sample_fields(cube) if x == cubes.sample_axis_of(cube) and not y else []
        self.against = [query[key] for key in ("against", "and") if query.get(key) in fields]
        if fields and not self.against:
            self.against = [telling_field(cube, result, at)]

    def _places(self, wanted: Mapping[str, str | None]) -> dict[str, int]:
        places = {}
        for dim, label in wanted.items():
            if label is None:
                continue
            with contextlib.suppress(InputError):
                places[dim] = position_of(self._by_label(dim), dim, label)
                continue
            if label in (as_shown := labels(self.cube[dim])):  # as somebody would copy it
                places[dim] = as_shown.index(label)
            else:
                self.missing.append(f"{dim} = {shortened(label, 60)}")
        return places

    def _by_label(self, dim: str) -> xr.Dataset:
        """Labels that repeat name nothing, so positions stand in for them."""
        return self.cube if self.cube.get_index(dim).is_unique else self.cube.drop_vars(dim)

    def _exact(self, dim: str, position: int) -> str:
        """A label in full. How it is shown depends on its neighbours, and those may change."""
        label = self._by_label(dim)[dim].to_numpy()[position]
        if isinstance(label, np.floating):
            return str(label).removesuffix(".0")
        return shown(label) if isinstance(label, np.datetime64) else str(label)

    def drawings(self) -> list[str]:
        """The ways in which this view can be drawn, if it has several."""
        view = self.view
        if not cubes.is_numeric(self.cube[view.result]) or view.result == "status":
            return []
        if view.y is None:
            return ["histogram", "points"] if view.x == "seed" else []
        return [] if view.y == attractors.POINT else ["map", "lines"]

    @property
    def places(self) -> dict[str, int]:
        """Of the slice, and of the chosen cell in it."""
        return {**self.view.at, **(self.cell or {})}

    @property
    def query(self) -> dict[str, str]:
        view = self.view
        query = {"result": view.result, "x": view.x or NONE, "y": view.y or NONE}
        query |= {f"at.{dim}": self._exact(dim, place) for dim, place in self.places.items()}
        query |= {f"reduce.{dim}": how for dim, how in view.reduce.items()}
        query |= {"draw": self.draw} if self.draw else {}
        return query | dict(zip(("against", "and"), self.against, strict=False))

    def changed(self, key: str, value: str) -> "Choices":
        query, other = self.query, {"x": "y", "y": "x"}.get(key)
        if other and query[other] == value != NONE:
            query[other] = query[key]
        if key == "result" and self.cube[value].dims != self.cube[self.view.result].dims:
            query = {name: text for name, text in query.items() if name.startswith("at.")}
        return Choices(self.cube, query | {key: value})

    def moved(self, places: Mapping[str, int]) -> "Choices":
        """A cell needs a place along each axis on screen. The first one given stands mid-way."""
        if set(places) & set(self.pointed):
            middle = {dim: self.cube.sizes[dim] // 2 for dim in self.pointed}
            places = {**(self.cell or middle), **places}
        moves = {f"at.{dim}": self._exact(dim, place) for dim, place in places.items()}
        return Choices(self.cube, self.query | moves)
