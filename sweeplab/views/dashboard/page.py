"""One visitor's page: a choice of cube, its explorer, and its findings."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode

import panel as pn
import xarray as xr

from sweeplab.errors import SweeplabError
from sweeplab.store.addresses import locate
from sweeplab.store.location import ROOT, is_remote
from sweeplab.store.reading import tally
from sweeplab.views.dashboard.choices import Choices
from sweeplab.views.dashboard.explorer import Explorer
from sweeplab.views.dashboard.in_browser import Connection
from sweeplab.views.dashboard.opening import first_cube, first_tab
from sweeplab.views.dashboard.overview import overview
from sweeplab.views.dashboard.panes import card, explaining, pane, stack
from sweeplab.views.reading.studies import NoCubeYetError, PathLike, Study, find_study
from sweeplab.views.summary.findings import about
from sweeplab.views.summary.html import part

_POLL_MS = 1500
_TABS = {"Explore": "explore", "Findings and figures": "findings"}
_AREAS = ("side", "view", "cell", "charts", "findings")
# The plot keeps its room. As the page narrows, the cell's card moves aside, and then the controls.
_GRID = """
:host { align-items: start; display: grid !important; grid-template-columns: minmax(0, 1fr);
  grid-template-areas: "side" "view" "cell" "charts" "findings"; }
@media (min-width: 740px) { :host { grid-template-columns: 262px minmax(0, 1fr);
  grid-template-areas: "side view" "cell view" "charts charts" "findings findings";
  grid-template-rows: auto 1fr auto auto; } }
@media (min-width: 1200px) { :host { grid-template-columns: 270px minmax(0, 1fr) 300px;
  grid-template-areas: "side view cell" "charts charts charts" "findings findings findings";
  grid-template-rows: none; } }
"""


class Dashboard:
    """One visitor's page. `query` is the view to start from, as the URL keeps it."""

    explorer: Explorer

    def __init__(self, path: PathLike, query: Mapping[str, str] | None = None) -> None:
        self._path, self._query = path, dict(query or {})
        self._study, self._name = Study("sweeplab"), ""
        self._shown: xr.Dataset | None = None  # until the cube of that name has been read
        self._opened: dict[str, tuple[object, xr.Dataset]] = {}
        self._awaits_end = False
        self.connection = Connection(margin=0)
        self._chooser = pn.widgets.Select(label="Cube", sizing_mode="stretch_width", margin=(4, 0))
        self._tabs = pn.widgets.RadioButtonGroup(options=_TABS, align="center", visible=False)
        self._title, self._notice = pane(align="center"), pane(margin=(0, 12))
        self._controls = stack()
        self._areas = {area: stack(styles={"grid-area": area}) for area in _AREAS}
        self._areas["side"].param.update(objects=[card(self._chooser, self._controls)])
        self._body = stack(*self._areas.values(), stylesheets=[_GRID], visible=False)
        self._title.styles = {"flex": "9999 1 300px"}
        bar = {"background": "#12344d", "padding": "6px 16px", "flex-wrap": "wrap"}
        header = pn.Row(self._title, self._tabs, sizing_mode="stretch_width", styles=bar)
        self.layout = stack(header, self._notice, self._body)
        self.refresh()
        self._chooser.param.watch(self._choose_cube, "value")
        self._tabs.param.watch(self._choose_tab, "value")
        self.connection.param.watch(self._go_back, "returned")

    def refresh(self) -> None:
        """Take in the cells, labels and cubes that a running sweep has added."""
        with pn.io.hold(), explaining(self._tell):
            try:
                if not self._study.is_cube:
                    self._study = find_study(self._path)
                    names = filter(None, [*self._study.addresses, self._name])
                    self._chooser.options = list(dict.fromkeys(names))
                if self._shown is None or self._open(self._name) is not self._shown:
                    self._show(self._query)
                elif self._tabs.value == "explore":
                    self.explorer.refresh()
                elif self._awaits_end and not tally(self._shown).pending:
                    self._show_tab()
                self._tell("")
            except NoCubeYetError:
                self._title.object = part("banner", os.fspath(self._path), "")
                words = "There are no results here yet. They appear as soon as a sweep writes them."
                self._tell(part("text", words, "caveat"))

    def _tell(self, message: str) -> None:
        self._notice.object = message

    def _stamp(self, name: str) -> object:
        """Changes when a cube grows or is replaced."""
        if is_remote(address := self._study.addresses[name]):
            return locate(address).read(ROOT)
        with contextlib.suppress(OSError):
            return os.stat(address if Path(address).is_file() else Path(address, ROOT)).st_mtime_ns
        return None

    def _open(self, name: str) -> xr.Dataset:
        if name not in self._study.addresses:  # while a cube is being replaced, there is none
            raise NoCubeYetError(name)
        stamp = self._stamp(name)
        if name not in self._opened or self._opened[name][0] != stamp:
            self._opened[name] = stamp, self._study.open(name)
        return self._opened[name][1]

    def _cubes(self) -> dict[str, xr.Dataset]:
        """Those that can be read, since one that cannot is no reason to hide the others."""
        found = {}
        for name in self._study.addresses:
            with contextlib.suppress(SweeplabError):
                found[name] = self._open(name)
        return found

    def _choose_cube(self, event: Any) -> None:
        if self._name and event.new != self._name:
            tab = {"tab": "findings"} if self._query.get("tab") == "findings" else {}
            self._go({"cube": event.new} | tab, "cube")

    def _choose_tab(self, event: Any) -> None:
        if event.new != self._tab():
            self._query["tab"] = event.new
            self._show_tab()
            self._remember("tab")

    def _go_back(self, event: Any) -> None:
        self._go(dict(parse_qsl(event.new[0], keep_blank_values=True)), "")

    def _go(self, query: Mapping[str, str], choice: str) -> None:
        with self._body.param.update(loading=True), pn.io.hold(), explaining(self._tell):
            self._show(query, choice)

    def _show(self, query: Mapping[str, str], choice: str = "") -> None:
        study, addresses = self._cubes(), self._study.addresses
        name = query.get("cube", "")
        name = name if name in addresses else first_cube(study) if study else next(iter(addresses))
        self._name, self._query, before, self._shown = name, dict(query), self._shown, None
        self._chooser.param.update(value=name, visible=not self._study.is_cube)
        self._body.visible, self._tabs.visible = True, name in study
        if name not in study:
            self._show_areas()
        if (cube := self._open(name)) is not before:
            self.explorer = explorer = Explorer(
                cube, study, address=addresses[name], query=query, changed=self._remember
            )
            self._title.object = part("banner", self._study.title, about(cube))
            self._controls.objects = [explorer.controls.layout]
            self._areas["view"].objects = [explorer.layout]
            self._areas["cell"].objects = [explorer.cell.layout]
            self._areas["charts"].objects = [explorer.cell.charts]
        else:
            self.explorer.adopt(Choices(cube, query))
        self._shown = cube
        self._show_tab()
        self._remember(choice)

    def _tab(self) -> str:
        asked = self._query.get("tab", "")
        return asked if asked in _TABS.values() else first_tab(self.explorer.cube)

    def _show_tab(self) -> None:
        self._tabs.value, findings = self._tab(), self._areas["findings"]
        if self._tabs.value == "explore":
            self._show_areas("view", "cell", "charts")
            self.explorer.refresh()
            return
        self._show_areas("findings")
        # Whoever was put on this tab is here to watch the sweep, and should see how it ends.
        cube = self.explorer.cube
        is_usual = "status" in cube and first_tab(cube) == "findings"
        self._awaits_end = is_usual and tally(cube).pending > 0
        with findings.param.update(loading=True), explaining(lambda m: findings.append(pane(m))):
            findings.objects = overview(self._name, self._cubes())

    def _show_areas(self, *names: str) -> None:
        """The explorer is only hidden, since a figure that leaves the page stops hearing clicks."""
        self._controls.visible = is_exploring = "view" in names
        self._areas["findings"].objects = []
        names += ("side",) * (is_exploring or not self._study.is_cube)
        for name, area in self._areas.items():
            area.visible = name in names

    def _remember(self, choice: str) -> None:
        query = {} if self._study.is_cube else {"cube": self._name}
        query |= self.explorer.choices.query
        query |= {"tab": self._tab()} if self._tab() != first_tab(self.explorer.cube) else {}
        self._query = query
        self.connection.address = [urlencode(query), choice]


def app(path: PathLike) -> Any:
    """The dashboard of a cube or a study, as a Panel layout for a notebook or `panel serve`.

    Parameters
    ----------
    path : str or path
        A cube, on disk or at an ``s3://`` address, or a study's folder.

    Returns
    -------
    panel.Column
        When it is served, it follows a running sweep and keeps its view in the URL. In a notebook
        it does neither.

    Examples
    --------
    >>> app("storage/quickstart").servable()  # doctest: +SKIP
    """
    if not (pn.state.curdoc and pn.state.curdoc.session_context):
        find_study(path)  # nothing would wait for it
        return Dashboard(path).layout
    arguments = pn.state.session_args.items()
    dashboard = Dashboard(path, {key: v[0].decode(errors="replace") for key, v in arguments})
    pn.state.add_periodic_callback(dashboard.refresh, _POLL_MS)
    return stack(dashboard.layout, dashboard.connection)
