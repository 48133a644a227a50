"""One cube on screen: a slice that follows the controls and the sweep, and the clicked cell."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import panel as pn
import xarray as xr
from bokeh.events import Tap
from bokeh.models.annotations.geometry import BoxAnnotation

from sweeplab.store.layout import DONE, FAILED, PENDING
from sweeplab.views.dashboard.clicked_cell import inspect_cell
from sweeplab.views.dashboard.controls import Controls
from sweeplab.views.dashboard.panes import card, chart_grid, explaining, pane, wrapping_row
from sweeplab.views.drawing import marks, scatters, slice_plots
from sweeplab.views.drawing.charts import charts_of, panels, to_bokeh
from sweeplab.views.drawing.scales import scales_of
from sweeplab.views.reading import cubes
from sweeplab.views.reading.slices import Slice, read_slice, xarray_line
from sweeplab.views.reading.wording import count, long_name, selection
from sweeplab.views.subjects import attractors, phases
from sweeplab.views.subjects.assets import calibrated_assets
from sweeplab.views.subjects.parameters import held_note, is_model_cube
from sweeplab.views.summary.html import part

_HEIGHT = 430
_HINT = "Click a cell to see its results."


class Explorer:
    """The study's other cubes lend a phase diagram their boundaries and assets."""

    def __init__(
        self,
        cube: xr.Dataset,
        study: Mapping[str, xr.Dataset],
        *,
        opening: str,
        query: Mapping[str, str],
        changed: Callable[[], None],
    ) -> None:
        self.cube, self._opening, self._changed = cube, opening, changed
        self._others = [other for other in study.values() if other is not cube]
        self._assets = calibrated_assets(study) if "hopf_margin" in cube else None
        self._status = b""
        self._inspected = False
        self.controls = Controls(cube, query, self.draw)
        self._heading, self._notes, self._code = pane(), pane(), pane(margin=(8, 0, 0, 0))
        self.plot = pn.pane.Bokeh(sizing_mode="stretch_width", min_height=_HEIGHT, margin=0)
        self._below = pn.pane.Bokeh(sizing_mode="stretch_width", margin=0, visible=False)
        self._facts = pane(part("text", _HINT, "caption"))
        self._charts = pn.Column(sizing_mode="stretch_width", margin=0)
        self._cell = card(self._facts)
        view = card(self._heading, self.plot, self._below, self._notes, self._code)
        self.layout = pn.Column(
            wrapping_row((view, None), (self._cell, 290)),
            self._charts,
            sizing_mode="stretch_width",
        )

    def refresh(self) -> None:
        """Draw again if a cell on screen has changed its state."""
        with explaining(self._fail):
            if self._read_status().tobytes() != self._status:
                self.draw()

    def _read_status(self) -> Any:
        if "status" not in self.cube:
            return np.zeros(0)
        view = self.controls.view
        view.check(self.cube)
        return view.region(self.cube)["status"].to_numpy()

    def _fail(self, message: str) -> None:
        self._heading.object, self.plot.object, self._notes.object = "", None, message
        self._below.visible = False

    def draw(self) -> None:
        cube, view = self.cube, self.controls.view
        with pn.io.hold(), explaining(self._fail):
            self._changed()
            self._code.object = part("code", f"{self._opening}\n{xarray_line(cube, view)}")
            status = self._read_status()
            piece = read_slice(cube, view, status)
            self._status = status.tobytes()
            plot, notes = self._plot(piece)
            title = long_name(cube, view.result)
            if attractors.is_orbit_diagram(piece):  # a caveat is the cell's, and not each point's
                title, piece = "Orbit diagram", piece._replace(flagged=piece.flagged[:1])
            self._heading.object = part("heading", title, piece.caption)
            words = " ".join(
                [_progress(status), *held_note(piece.region), *piece.notes(cube), *notes]
            )
            self._notes.object = part("text", words, "caption")
            first, *rest = figures = [to_bokeh(chart) for chart in charts_of(plot)]
            self._make_clickable(figures, piece)
            self.plot.object = first
            self._below.param.update(object=next(iter(rest), None), visible=bool(rest))
            if "status" in cube and cubes.cell_count(cube) == 1 and not self._inspected:
                self._inspected = bool((status != PENDING).all())
                self.inspect(dict.fromkeys(cubes.axes_of(cube), 0))

    def _plot(self, piece: Slice) -> phases.Drawn:
        lines = self.controls.as_lines
        if against := self.controls.against:
            return phases.Drawn(scatters.scatter(piece, *against, height=_HEIGHT - 20), [])
        if attractors.is_orbit_diagram(piece):
            return phases.Drawn(panels(attractors.orbit_charts(piece, heights=(410, 190))), [])
        if attractors.is_attractor_map(piece):
            return phases.Drawn(attractors.attractor_map(piece, height=_HEIGHT - 20), [])
        if is_model_cube(self.cube) and piece.view.y and slice_plots.is_map(piece, lines):
            return phases.annotated(piece, self._others, self._assets, width=760, height=_HEIGHT)
        too_many = lines and piece.view.y and len(piece.values) > marks.MOST_LINES
        notes = [f"Over {marks.MOST_LINES} lines are drawn as a map."] if too_many else []
        return phases.Drawn(slice_plots.draw(piece, lines=lines, height=_HEIGHT - 20), notes)

    def _make_clickable(self, figures: list[Any], piece: Slice) -> None:
        """The figures share their horizontal axis."""
        if "status" not in self.cube:
            self._cell.visible = False
            return
        view, (x, y) = piece.view, scales_of(piece)
        is_map = slice_plots.is_map(piece, self.controls.as_lines)
        is_map &= not attractors.is_orbit_diagram(piece)
        outline = BoxAnnotation(
            visible=False, fill_alpha=0, line_color="black", line_width=1 + is_map, line_alpha=1
        )

        def clicked(event: Any) -> None:
            column: int | None
            row: int | None
            if against := self.controls.against:
                column, row = scatters.nearest(piece, event.x, event.y, *against), 0
            else:
                column = x.index(event.x)
                row = y.index(event.y) if is_map else _nearest_line(piece, column, event.y)
            if column is None or row is None:
                return
            outline.update(
                visible=not against,
                left=x.positions[column] - x.step / 2,
                right=x.positions[column] + x.step / 2,
            )
            if is_map:
                outline.update(
                    bottom=y.positions[row] - y.step / 2, top=y.positions[row] + y.step / 2
                )
            at = {
                **view.at,
                **{
                    d: view.place(self.cube, d, i)
                    for d, i in ((view.x, column), (view.y, row))
                    if d
                },
            }
            self._cell.loading = True
            # A first run of the model takes seconds, so the outline and the spinner go out first.
            positions = {axis: at.get(axis, 0) for axis in cubes.axes_of(self.cube)}
            pn.state.execute(lambda: self.inspect(positions), schedule=True)

        for figure in figures:
            figure.add_layout(outline)
            figure.on_event(Tap, clicked)
            figure.x_range = figures[0].x_range

    def inspect(self, positions: Mapping[str, int]) -> None:
        cell = self.cube.isel(positions)
        cards = []
        with explaining(lambda message: self._facts.param.update(object=message)):
            found = inspect_cell(cell, self._others)
            self._facts.object = part("cell", selection(cell), found.facts, found.caveats)
            if found.charts:
                heading = pane(part("heading", "The chosen cell", selection(cell)))
                cards.append(card(heading, chart_grid(found.charts)))
        self._charts.objects, self._cell.loading = cards, False


def _nearest_line(piece: Slice, column: int | None, height: float) -> int:
    distances = np.abs(marks.floats(piece.values[:, column or 0]) - height)
    return int(np.nan_to_num(distances, nan=np.inf).argmin())


def _progress(status: Any) -> str:
    if not status.size:
        return ""
    done, pending, failed = (np.count_nonzero(status == state) for state in (DONE, PENDING, FAILED))
    rest = [
        f"{cells:,} {word}" for cells, word in ((pending, "pending"), (failed, "failed")) if cells
    ]
    return ", ".join([f"In this view, {done:,} of {count(status.size, 'cell')} done", *rest]) + "."
