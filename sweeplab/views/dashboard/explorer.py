"""One cube on screen: a slice that follows the controls and the sweep, and the clicked cell."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import panel as pn
import xarray as xr
from bokeh.events import Tap
from bokeh.models.annotations.geometry import BoxAnnotation

from sweeplab.errors import SweeplabError
from sweeplab.store.layout import DONE, FAILED, PENDING
from sweeplab.views.dashboard.clicked_cell import inspect_cell
from sweeplab.views.dashboard.controls import Controls
from sweeplab.views.dashboard.panes import CARD, chart_grid, pane
from sweeplab.views.drawing import marks, slice_plots
from sweeplab.views.drawing.charts import to_bokeh
from sweeplab.views.drawing.scales import scales_of
from sweeplab.views.reading import cubes
from sweeplab.views.reading.slices import Slice, read_slice, xarray_line
from sweeplab.views.reading.studies import explaining_damage
from sweeplab.views.reading.wording import count, long_name, selection
from sweeplab.views.subjects import phases
from sweeplab.views.subjects.parameters import is_model_cube
from sweeplab.views.summary.html import part

_HEIGHT = 430
_HINT = "Click a cell to see its results."


class Explorer:
    """`others` are the study's other cubes, which lend a phase diagram their boundaries."""

    def __init__(
        self,
        cube: xr.Dataset,
        opening: str,
        query: Mapping[str, str],
        others: list[xr.Dataset],
        assets: pd.DataFrame | None,
        changed: Callable[[], None],
    ) -> None:
        self.cube, self._opening, self._others, self._assets = cube, opening, others, assets
        self._changed = changed
        self._status = b""
        self._inspected = False
        self.controls = Controls(cube, query, self.draw)
        self._heading, self._notes, self._code = pane(), pane(), pane(margin=(8, 0, 0, 0))
        self.plot = pn.pane.Bokeh(sizing_mode="stretch_width", min_height=_HEIGHT, margin=0)
        self._facts = pane(part("text", _HINT, "caption"))
        self._charts = pn.Column(sizing_mode="stretch_width", margin=0)
        self._cell = pn.Column(self._facts, width=290, **CARD)
        view = pn.Column(
            self._heading, self.plot, self._notes, self._code, sizing_mode="stretch_width", **CARD
        )
        self.layout = pn.Column(
            pn.Row(view, self._cell, sizing_mode="stretch_width"),
            self._charts,
            sizing_mode="stretch_width",
        )

    def refresh(self) -> None:
        """Draw again if a cell on screen has changed its state."""
        with self._explaining(self._notes):
            if self._read_status().tobytes() != self._status:
                self.draw()

    def _read_status(self) -> Any:
        if "status" not in self.cube:
            return np.zeros(0)
        view = self.controls.view
        view.check(self.cube)
        return view.region(self.cube)["status"].to_numpy()

    @contextlib.contextmanager
    def _explaining(self, where: Any) -> Iterator[None]:
        try:
            with explaining_damage("this cube"):
                yield
        except SweeplabError as error:
            where.object = part("text", str(error), "caveat")
            if where is self._notes:
                self.plot.object = None

    def draw(self) -> None:
        cube, view = self.cube, self.controls.view
        with pn.io.hold(), self._explaining(self._notes):
            self._changed()
            self._code.object = part("code", f"{self._opening}\n{xarray_line(cube, view)}")
            status = self._read_status()
            piece = read_slice(cube, view, status)
            self._status = status.tobytes()
            plot, notes = self._plot(piece)
            self._heading.object = part("heading", long_name(cube, view.result), piece.caption)
            words = " ".join([_progress(status), *piece.notes(cube), *notes])
            self._notes.object = part("text", words, "caption")
            self.plot.object = self._clickable(to_bokeh(plot), piece)
            if "status" in cube and cubes.cell_count(cube) == 1 and not self._inspected:
                self._inspected = bool((status != PENDING).all())
                self.inspect(dict.fromkeys(cubes.axes_of(cube), 0))

    def _plot(self, piece: Slice) -> phases.Drawn:
        lines = self.controls.as_lines
        if is_model_cube(self.cube) and piece.view.y and slice_plots.is_map(piece, lines):
            size: dict[str, Any] = {"width": 760, "height": _HEIGHT}
            return phases.annotated(piece, self._others, self._assets, **size)
        too_many = lines and piece.view.y and len(piece.values) > marks.MOST_LINES
        notes = [f"Over {marks.MOST_LINES} lines are drawn as a map."] if too_many else []
        return phases.Drawn(slice_plots.draw(piece, lines=lines, height=_HEIGHT - 20), notes)

    def _clickable(self, figure: Any, piece: Slice) -> Any:
        if "status" not in self.cube:
            self._cell.visible = False
            return figure
        view, (x, y) = piece.view, scales_of(piece)
        is_map = slice_plots.is_map(piece, self.controls.as_lines)
        outline = BoxAnnotation(
            visible=False, fill_alpha=0, line_color="black", line_width=2, line_alpha=1
        )
        figure.add_layout(outline)

        def clicked(event: Any) -> None:
            column = x.index(event.x)
            row = y.index(event.y) if is_map else _nearest_line(piece, column, event.y)
            if column is None or row is None:
                return
            outline.update(
                visible=True,
                left=x.positions[column] - x.step / 2,
                right=x.positions[column] + x.step / 2,
            )
            if is_map:
                outline.update(
                    bottom=y.positions[row] - y.step / 2, top=y.positions[row] + y.step / 2
                )
            steps = view.steps(self.cube)
            at = {
                **view.at,
                **{d: i * steps.get(d, 1) for d, i in ((view.x, column), (view.y, row)) if d},
            }
            self._cell.loading = True
            # A first run of the model takes seconds, so the outline and the spinner go out first.
            positions = {axis: at.get(axis, 0) for axis in cubes.axes_of(self.cube)}
            pn.state.execute(lambda: self.inspect(positions), schedule=True)

        figure.on_event(Tap, clicked)
        return figure

    def inspect(self, positions: Mapping[str, int]) -> None:
        cell = self.cube.isel(positions)
        try:
            with self._explaining(self._facts):
                found = inspect_cell(cell, self._others)
                self._facts.object = part("cell", selection(cell), found.facts, found.caveats)
                heading = pane(part("heading", "The chosen cell", selection(cell)))
                card = pn.Column(
                    heading, chart_grid(found.charts), sizing_mode="stretch_width", **CARD
                )
                self._charts.objects = [card] if found.charts else []
        finally:
            self._cell.loading = False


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
    return ", ".join([f"{done:,} of {count(status.size, 'cell')} done", *rest]) + "."
