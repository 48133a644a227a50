"""The widgets that choose a view of a cube, and the query string that keeps it."""

from collections.abc import Callable, Mapping
from typing import Any

import panel as pn
import xarray as xr

from sweeplab.views.dashboard.panes import pane
from sweeplab.views.reading import cubes
from sweeplab.views.reading.slices import REDUCTIONS, View
from sweeplab.views.reading.wording import labels, shortened, symbol
from sweeplab.views.subjects import attractors
from sweeplab.views.subjects.stored_model import analysis_of, series_of
from sweeplab.views.summary.html import part
from sweeplab.views.summary.tables import headline_results

NONE = "(none)"
ONE_VALUE = "one value"
_MOST_LISTED = 500
_COMPACT: Any = {"sizing_mode": "stretch_width", "margin": (4, 0)}


def first_result(cube: xr.Dataset) -> str:
    preferred = ["dip", "total_order", "mu_star", "rmse_ratio", cube.attrs.get("result")]
    results = cubes.results_of(cube)
    if analysis_of(cube) == "phase" and attractors.is_one_axis(cube):
        preferred = [f"{name}_orbit" for name in series_of(cube)]
    elif analysis_of(cube) == "trajectory":
        preferred = [*series_of(cube)]
    ranked = [name for name in preferred if name in results] + headline_results(cube) + results
    return str([*ranked, "status"][0])


class Controls:
    """The choices live in `query`, by label, so that they outlast a reload and a cube's growth."""

    def __init__(
        self, cube: xr.Dataset, query: Mapping[str, str], changed: Callable[[], None]
    ) -> None:
        self.cube, self.query, self._changed = cube, dict(query), changed
        self.view: View
        self._labels: dict[str, list[str]] = {}
        self.layout = pn.Column(**_COMPACT)
        self._rebuild()

    def labels(self, dim: str) -> list[str]:
        if dim not in self._labels:
            self._labels[dim] = labels(self.cube[dim])
        return self._labels[dim]

    @property
    def as_lines(self) -> bool:
        return self.query.get("draw") == "lines"

    @property
    def against(self) -> list[str]:
        """The one or two parameters of a sample that stand in for its row number."""
        return [self.query[key] for key in ("against", "and") if self.query.get(key, NONE) != NONE]

    def _complete(self) -> View:
        """Make the query a valid view, keeping whatever part of it still applies."""
        cube, query = self.cube, self.query
        result = query.get("result", "")
        result = result if result in self._results() else first_result(cube)
        dims = cubes.dims_of(cube[result])
        own = [dim for dim in dims if dim not in cubes.axes_of(cube)]
        usual = [*own, *cubes.main_axes(cube), *dims]
        usual = [dim for dim in usual if cube.sizes[dim] > 1] or usual[:1]
        if (sample := cubes.sample_axis_of(cube)) in dims and not own:
            usual = [str(sample)]
        if attractors.is_orbit(cube, result) and (along := attractors.orbit_axis(cube)):
            usual = [along, attractors.POINT]
        x = next((dim for dim in (query.get("x"), *usual) if dim in dims), None)
        y = next((dim for dim in (query.get("y"), *usual) if dim in dims and dim != x), None)
        y = None if query.get("y") == NONE else y
        at, reduce = {}, {}
        for dim in (dim for dim in dims if dim not in (x, y)):
            how = query.get(f"reduce.{dim}", ONE_VALUE)
            if how in REDUCTIONS and cubes.is_reducible(cube[result]):
                reduce[dim] = how
            elif (label := query.get(f"at.{dim}")) in self.labels(dim):
                at[dim] = self.labels(dim).index(label)
        if unset := [dim for dim in dims if dim not in (x, y, *at, *reduce)]:
            central = cubes.central_slice(cube.isel(at), [x, y, *reduce])
            at |= {dim: central.get(dim, cube.sizes[dim] // 2) for dim in unset}
        at = {dim: at[dim] for dim in dims if dim in at}
        self.query = {"result": result, "x": x or NONE, "y": y or NONE}
        self.query |= {f"at.{dim}": self.labels(dim)[position] for dim, position in at.items()}
        self.query |= {f"reduce.{dim}": how for dim, how in reduce.items()}
        self.query |= {"draw": "lines"} if query.get("draw") == "lines" else {}
        if x and x == sample and y is None:
            fields = cubes.sample_fields(cube)
            for key, usually in (("against", fields[0]), ("and", NONE)):
                self.query[key] = query[key] if query.get(key) in fields else usually
        return View(result, x, y, at, reduce)

    def _results(self) -> list[str]:
        filled = [name for name in cubes.results_of(self.cube) if self.cube[name].size]
        return filled + ["status"] * ("status" in self.cube)

    def _choose(self, key: str, value: str) -> None:
        query, other = self.query, {"x": "y", "y": "x"}.get(key, "")
        if other and query[other] == value != NONE:
            query[other] = query[key]
        if key == "result" and self.cube[value].dims != self.cube[self.view.result].dims:
            del query["x"], query["y"]
        query[key] = value
        if key.startswith("at."):
            self.view = self._complete()
        else:
            self._rebuild()
        self._changed()

    def _select(self, key: str, title: str, options: Any, value: Any, **layout: Any) -> Any:
        select = pn.widgets.Select(label=title, options=options, value=value, **_COMPACT | layout)
        select.param.watch(lambda event: self._choose(key, event.new), "value")
        return select

    def _rebuild(self) -> None:
        cube = self.cube
        self.view = view = self._complete()
        names = {}
        for name in self._results():
            meaning = str(cube[name].attrs.get("long_name", name))
            names[name if meaning == name else f"{name}: {shortened(meaning, 60)}"] = name
        dims = cubes.dims_of(cube[view.result])
        axes = {
            dim if symbol(cube, dim).isascii() else f"{symbol(cube, dim)} ({dim})": dim
            for dim in dims
        }
        widgets = [self._select("result", "Result", names, view.result)]
        if dims:
            across = self._select("x", "Across", axes, view.x, margin=(4, 8, 4, 0))
            up = self._select("y", "Up", axes | {NONE: NONE}, view.y or NONE)
            widgets.append(pn.Row(across, up, sizing_mode="stretch_width", margin=0))
        if self.against:
            fields = {name: name for name in cubes.sample_fields(cube)}
            first = self._select("against", "Against", fields, self.against[0], margin=(4, 8, 4, 0))
            second = self._select("and", "And", fields | {NONE: NONE}, self.query["and"])
            widgets.append(pn.Row(first, second, sizing_mode="stretch_width", margin=0))
        if view.y not in (None, attractors.POINT) and cubes.is_numeric(cube[view.result]):
            widgets.append(
                self._select("draw", "Draw as", ["map", "lines"], self.query.get("draw", "map"))
            )
        widgets += [self._held(dim) for dim in dims if dim not in view.shown]
        self.layout.objects = widgets

    def _held(self, dim: str) -> Any:
        """A slider or a list for an axis that is not on screen, and the choice to reduce it."""
        cube, view, names = self.cube, self.view, self.labels(dim)
        name = symbol(cube, dim)
        words = f"{name} = {names[view.at[dim]]}" if dim in view.at else name
        caption = pane(part("text", shortened(words, 120), "held"), align="center")
        heading, below = [caption], []
        if len(names) > 1 and cubes.is_reducible(cube[view.result]):
            how = view.reduce.get(dim, ONE_VALUE)
            fixed = {"sizing_mode": None, "width": 112, "margin": 0}
            heading.append(
                self._select(f"reduce.{dim}", "", [ONE_VALUE, *REDUCTIONS], how, **fixed)
            )
        if dim in view.at and len(names) > 1:

            def move(event: Any) -> None:
                caption.object = part(
                    "text", shortened(f"{name} = {names[event.new]}", 120), "held"
                )
                self._choose(f"at.{dim}", names[event.new])

            if cubes.kind(cube[dim]) == "text" and len(names) <= _MOST_LISTED:
                options = {text: position for position, text in enumerate(names)}
                chooser: Any = pn.widgets.Select(options=options, value=view.at[dim], **_COMPACT)
            else:
                chooser = pn.widgets.IntSlider(
                    end=len(names) - 1, value=view.at[dim], show_value=False, **_COMPACT
                )
            chooser.param.watch(move, "value")
            below.append(chooser)
        row = pn.Row(*heading, sizing_mode="stretch_width", margin=0)
        return pn.Column(row, *below, sizing_mode="stretch_width", margin=(10, 0, 0, 0))
