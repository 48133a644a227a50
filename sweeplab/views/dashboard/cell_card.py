"""The card and the charts of the chosen cell, which follow the slice and the sweep."""

from collections.abc import Sequence
from typing import Any

import panel as pn
import xarray as xr

from sweeplab.views.dashboard.choices import Choices
from sweeplab.views.dashboard.clicked_cell import inspect_cell
from sweeplab.views.dashboard.panes import card, chart_grid, explaining, pane, stack
from sweeplab.views.dashboard.runs import inspect_runs, reduced_fact
from sweeplab.views.reading import cubes
from sweeplab.views.reading.slices import View
from sweeplab.views.reading.wording import selection, shortened
from sweeplab.views.subjects.groups import is_average, name_of
from sweeplab.views.summary.html import part

_HINT = part("text", "Click a cell to see its results, or choose it here.", "caption")
_PAUSE_MS = 150
_LONGEST_FACT = 40  # letters that fit beside their name


class CellCard:
    """`others` are the study's cubes, and `pointers` the widgets that choose a cell."""

    def __init__(self, others: Sequence[xr.Dataset], pointers: Any) -> None:
        self._others = others
        self._wanted: object = None
        self._facts = pane(_HINT)
        self.layout = card(pointers, self._facts)
        self.charts = stack()

    def follow(self, choices: Choices) -> None:
        """Show the chosen cell, unless it is shown already and is in the same state."""
        cube, view = choices.cube, choices.view
        if choices.cell is None:
            self._wanted, self.charts.objects = None, []
            self._facts.param.update(object=_HINT, loading=False)
            return
        swept = {a: choices.places.get(a, 0) for a in cubes.axes_of(cube) if a not in view.reduce}
        one = View(view.result, at=choices.places, reduce=view.reduce) if view.reduce else None
        wanted = swept, one, cube["status"].isel(swept).to_numpy().tobytes()
        if wanted == self._wanted:
            return
        self._wanted, self._facts.loading = wanted, True

        def show() -> None:
            if self._wanted is wanted:
                self._show(cube, cube.isel(swept), one)

        # A cell's paths can take seconds. So the plot goes out first, and a slider may move on.
        if (document := pn.state.curdoc) and document.session_context:
            document.add_timeout_callback(show, _PAUSE_MS)
        else:
            show()

    def _show(self, cube: xr.Dataset, cell: xr.Dataset, one: View | None) -> None:
        cards, where = [], name_of(cell) if is_average(cell) else selection(cell)
        with explaining(lambda message: self._facts.param.update(object=message)):
            if one and cubes.axes_of(cell):
                found = inspect_runs(cube, one)
            else:
                found = inspect_cell(cell, self._others)
            facts = [reduced_fact(cube, one), *found.facts] if one else found.facts
            short = [fact for fact in facts if len(fact[1]) <= _LONGEST_FACT]
            long = [f"{name}: {text}" for name, text in facts if len(text) > _LONGEST_FACT]
            html = [part("cell", where, short, found.caveats)]
            html += [part("text", text, "caption") for text in long]
            self._facts.object = "".join(html)
            if found.traceback:
                cards.append(card(pane(part("code", shortened(found.traceback, 10_000)))))
            if found.charts:
                heading = pane(part("heading", "The chosen cell", where))
                cards.append(card(heading, chart_grid(found.charts)))
        self.charts.objects, self._facts.loading = cards, False
