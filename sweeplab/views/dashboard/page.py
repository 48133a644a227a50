"""One visitor's page: a choice of cube, its explorer, and its summary."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import panel as pn
import xarray as xr

from sweeplab.errors import SweeplabError
from sweeplab.numerics.compile.notation import describe
from sweeplab.store.location import ROOT
from sweeplab.views.dashboard.explorer import Explorer
from sweeplab.views.dashboard.panes import card, chart_grid, explaining, pane, wrapping_row
from sweeplab.views.drawing.charts import charts_of
from sweeplab.views.reading.studies import PathLike, find_study
from sweeplab.views.reading.wording import shortened
from sweeplab.views.subjects.stored_model import analysis_of, readable_equations
from sweeplab.views.summary import tables
from sweeplab.views.summary.figures import figures_of
from sweeplab.views.summary.findings import about, summarise
from sweeplab.views.summary.html import part

_POLL_MS = 1500
_TABS = ("Explore", "Findings and figures")


def _has_phases(cube: xr.Dataset) -> bool:
    return "hopf_margin" in cube or analysis_of(cube) == "phase"


class Dashboard:
    """One visitor's page. `query` is the view to start from, as the URL keeps it."""

    def __init__(self, path: PathLike, query: Mapping[str, str] | None = None) -> None:
        self._path, self.study = path, find_study(path)
        self._location = None if query is None else pn.state.location
        self._opened: dict[str, tuple[object, xr.Dataset]] = {}
        query = dict(query or {})
        names = list(self.study.addresses)
        has_phases = [name for name in names if _has_phases(self._open(name))]
        name = query["cube"] if query.get("cube") in names else [*has_phases, *names][0]
        self._chooser = pn.widgets.Select(
            label="Cube",
            options=names,
            value=name,
            visible=not self.study.is_cube,
            sizing_mode="stretch_width",
            margin=(4, 0),
        )
        self._tabs = pn.widgets.RadioButtonGroup(
            options=list(_TABS), value=_TABS[query.get("tab") == "findings"], align="center"
        )
        self._title = pane(align="center")
        self._controls = pn.Column(sizing_mode="stretch_width", margin=0)
        self._main = pn.Column(sizing_mode="stretch_width", margin=0)
        header = wrapping_row(
            (self._title, None),
            (self._tabs, 230),
            styles={"background": "#12344d", "padding": "6px 16px"},
        )
        side = card(self._chooser, self._controls)
        self.layout = pn.Column(
            header,
            wrapping_row((side, 270), (self._main, None), margin=6),
            sizing_mode="stretch_width",
        )
        self._show(query)
        self._chooser.param.watch(self._change_cube, "value")
        self._tabs.param.watch(lambda _: self._show_tab(), "value")

    def _stamp(self, name: str) -> object:
        """Changes when a cube grows or is replaced."""
        address = self.study.addresses[name]
        with contextlib.suppress(OSError):
            return os.stat(address if Path(address).is_file() else Path(address, ROOT)).st_mtime_ns
        return None

    def _open(self, name: str) -> xr.Dataset:
        stamp = self._stamp(name)
        if name not in self._opened or self._opened[name][0] != stamp:
            self._opened[name] = stamp, self.study.open(name)
        return self._opened[name][1]

    def _change_cube(self, _: object) -> None:
        with explaining(self._fail):
            self._show({})

    def _show(self, query: Mapping[str, str]) -> None:
        name = self._chooser.value
        study = {other: self._open(other) for other in self.study.addresses}
        cube, address = study[name], self.study.addresses[name]
        opener = "sweeplab.open" if "status" in cube else "xarray.open_dataset"
        opening = f"cube = {opener}({address!r})"
        self.explorer = Explorer(cube, study, opening=opening, query=query, changed=self._remember)
        self._title.object = part("banner", self.study.title, about(cube))
        self._controls.objects = [self.explorer.controls.layout]
        self.explorer.draw()
        self._show_tab()

    def _show_tab(self) -> None:
        self._controls.visible = is_exploring = self._tabs.value == _TABS[0]
        self._remember()
        if is_exploring:
            self._main.objects = [self.explorer.layout]
            return
        with self._main.param.update(loading=True), explaining(self._fail):
            self._main.objects = self._overview()

    def _fail(self, message: str) -> None:
        self._controls.visible = False
        self._main.objects = [pane(message, margin=6)]

    def _overview(self) -> list[Any]:
        study = {name: cube for name, (_, cube) in self._opened.items()}
        cube = self.explorer.cube
        words, found, _ = summarise(cube)
        cards = [[pane(part("heading", self._chooser.value, words) + part("sentences", found))]]
        for figure in figures_of(cube, study):
            charts = chart_grid(charts_of(figure.draw()))
            heading, caption = (
                part("heading", figure.title, ""),
                part("text", figure.caption, "caption"),
            )
            cards.append([pane(heading), charts, pane(caption)])
        if (equations := readable_equations(cube)) is not None:
            text = shortened(describe(equations), 10_000)
            cards.append([pane(part("heading", "Equations", "") + part("code", text))])
        cards.append(
            [pane(part("heading", "Provenance", "") + part("facts", tables.provenance(cube)))]
        )
        return [card(*panes) for panes in cards]

    def _remember(self) -> None:
        query = {} if self.study.is_cube else {"cube": self._chooser.value}
        query |= self.explorer.controls.query
        query |= {"tab": "findings"} if self._tabs.value == _TABS[1] else {}
        if self._location is not None:
            self._location.search = "?" + urlencode(query)

    def refresh(self) -> None:
        """Take in the cells, labels and cubes that a running sweep has added."""
        # While a cube is being replaced there is none, and the next look finds the new one.
        with contextlib.suppress(SweeplabError):
            if not self.study.is_cube:
                self.study = find_study(self._path)
                self._chooser.options = list(self.study.addresses)
            if self._open(self._chooser.value) is not self.explorer.cube:
                self._show(self.explorer.controls.query)
            else:
                self.explorer.refresh()


def app(path: PathLike) -> Any:
    """The dashboard of a cube or a study as a Panel layout, for a notebook or `panel serve`."""
    is_served = bool(pn.state.curdoc and pn.state.curdoc.session_context)
    query = {
        key: values[0].decode(errors="replace") for key, values in pn.state.session_args.items()
    }
    dashboard = Dashboard(path, query if is_served else None)
    if is_served:
        pn.state.add_periodic_callback(dashboard.refresh, _POLL_MS)
    return dashboard.layout
