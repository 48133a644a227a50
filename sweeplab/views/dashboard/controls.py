"""The widgets that show and change a visitor's choices.

They are made once and then only updated, since one that is replaced loses the keyboard's focus.
"""

from collections.abc import Callable
from typing import Any

import panel as pn
import xarray as xr

from sweeplab.views.dashboard.choices import ONE_VALUE, Choices
from sweeplab.views.dashboard.in_browser import Slider
from sweeplab.views.dashboard.opening import NONE, results_on_offer
from sweeplab.views.dashboard.panes import pane
from sweeplab.views.reading import cubes
from sweeplab.views.reading.slices import REDUCTIONS
from sweeplab.views.reading.wording import labels, shortened, symbol
from sweeplab.views.summary.html import part

_MOST_LISTED = 500
_COMPACT: Any = {"sizing_mode": "stretch_width", "margin": (4, 0)}
_SPOKEN_ONLY = ["label { clip-path: inset(50%); position: absolute; width: 1px; }"]


def _axis_name(cube: xr.Dataset, dim: str) -> str:
    return dim if symbol(cube, dim).isascii() else f"{symbol(cube, dim)} ({dim})"


def _row(*widgets: Any) -> Any:
    return pn.Row(*widgets, sizing_mode="stretch_width", margin=0)


class _Axis:
    """A position along one axis: a list of names, or else a slider."""

    def __init__(self, cube: xr.Dataset, dim: str, name: str, *beside: Any) -> None:
        self._labels, self._symbol = cube[dim], symbol(cube, dim)
        self._caption, size = pane(align="center"), cube.sizes[dim]
        self.chooser: Any
        if cubes.kind(cube[dim]) == "text" and size <= _MOST_LISTED:
            self._options = {text: position for position, text in enumerate(labels(cube[dim]))}
            self.chooser = pn.widgets.Select(label=name, stylesheets=_SPOKEN_ONLY, **_COMPACT)
        else:
            self.chooser = Slider(axis=name, end=size - 1, **_COMPACT)
        self.layout = pn.Column(
            _row(self._caption, *beside), self.chooser, **_COMPACT | {"margin": (6, 0, 0, 0)}
        )

    def show(self, position: int | None) -> None:
        """Without a position, a slider waits mid-way, and a list on an entry of its own."""
        words, at = self._symbol, self._labels.size // 2 if position is None else position
        label = labels(self._labels[max(at - 1, 0) : at + 2])[min(at, 1)]
        words += f" = {label}" * (position is not None)
        self._caption.object = part("text", shortened(words, 120), "held")
        if isinstance(self.chooser, Slider):
            self.chooser.param.update(value=at, text=label)
        elif position is None:
            self.chooser.param.update(options={NONE: -1} | self._options, value=-1)
        else:
            self.chooser.param.update(options=self._options, value=at)


class Controls:
    """`layout` chooses a view, and `pointers` a cell in it. `changed` hears what was chosen."""

    def __init__(self, choices: Choices, changed: Callable[[Choices, str], None]) -> None:
        self.choices, self._changed, self._is_showing = choices, changed, False
        cube, names = choices.cube, {}
        for name in results_on_offer(cube):
            meaning = str(cube[name].attrs.get("long_name", name))
            names[name if meaning == name else f"{name}: {shortened(meaning, 60)}"] = name
        gap = {"margin": (4, 8, 4, 0)}
        self._selects: dict[str, Any] = {}
        widgets = [
            self._select("result", "Result", options=names),
            _row(self._select("x", "Across", **gap), self._select("y", "Up")),
            _row(self._select("against", "Against", **gap), self._select("and", "And")),
            self._select("draw", "Draw as"),
        ]
        self._held, self._pointed = {}, {}
        small = {"sizing_mode": None, "width": 112, "margin": 0, "stylesheets": _SPOKEN_ONLY}
        for dim in dict.fromkeys(d for name in names.values() for d in cubes.dims_of(cube[name])):
            name, options = _axis_name(cube, dim), [ONE_VALUE, *REDUCTIONS]
            reduction = self._select(f"reduce.{dim}", f"Reduce {name}", options=options, **small)
            self._held[dim] = self._axis(dim, name, reduction)
            self._pointed[dim] = self._axis(dim, f"The cell's {name}")
        self.layout = pn.Column(*widgets, *(a.layout for a in self._held.values()), **_COMPACT)
        self.pointers = pn.Column(*(a.layout for a in self._pointed.values()), **_COMPACT)

    def _select(self, key: str, title: str, **options: Any) -> Any:
        self._selects[key] = select = pn.widgets.Select(label=title, **_COMPACT | options)
        self._watch(select, key, lambda value: self.choices.changed(key, value))
        return select

    def _axis(self, dim: str, name: str, *beside: Any) -> _Axis:
        axis = _Axis(self.choices.cube, dim, name, *beside)
        self._watch(axis.chooser, f"at.{dim}", lambda place: self.choices.moved({dim: place}))
        return axis

    def _watch(self, widget: Any, key: str, choose: Callable[[Any], Choices]) -> None:
        def heard(event: Any) -> None:
            if not self._is_showing and event.new != -1:
                self._changed(choose(event.new), key)

        widget.param.watch(heard, "value")

    def show(self, choices: Choices) -> None:
        self.choices, self._is_showing = choices, True
        try:
            self._show_selects()
            self._show_axes()
        finally:
            self._is_showing = False

    def _show_selects(self) -> None:
        cube, view, query = self.choices.cube, self.choices.view, self.choices.query
        axes = {_axis_name(cube, dim): dim for dim in cubes.dims_of(cube[view.result])}
        fields = cubes.sample_fields(cube) if self.choices.against else []
        offers: dict[str, Any] = {
            "x": axes,
            "y": axes and axes | {NONE: NONE},
            "against": fields,
            "and": fields and [*fields, NONE],
            "draw": self.choices.drawings(),
        }
        self._selects["result"].value = view.result
        for key, options in offers.items():
            self._selects[key].visible = bool(options)
            if options:
                self._selects[key].param.update(options=options, value=query.get(key, NONE))

    def _show_axes(self) -> None:
        cube, view = self.choices.cube, self.choices.view
        for dim, axis in self._held.items():
            axis.layout.visible = dim in (*view.at, *view.reduce)
            if axis.layout.visible:
                axis.show(view.at.get(dim))
                axis.chooser.visible = dim in view.at and cube.sizes[dim] > 1
                self._selects[f"reduce.{dim}"].param.update(
                    value=view.reduce.get(dim, ONE_VALUE),
                    visible=cube.sizes[dim] > 1 and cubes.is_reducible(cube[view.result]),
                )
        for dim, axis in self._pointed.items():
            axis.layout.visible = dim in self.choices.pointed and cube.sizes[dim] > 1
            if axis.layout.visible:
                axis.show((self.choices.cell or {}).get(dim))
