"""A slice as the dashboard draws it, and where in that drawing each cell lies."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from bokeh.models.annotations.geometry import BoxAnnotation
from numpy.typing import NDArray

from sweeplab.views.dashboard.choices import Choices
from sweeplab.views.drawing import marks, scatters, slice_plots
from sweeplab.views.drawing.charts import Plot, charts_of, panels, titled, to_bokeh
from sweeplab.views.drawing.scales import scales_of
from sweeplab.views.reading.slices import Slice, State
from sweeplab.views.reading.wording import long_name, phrases, symbol
from sweeplab.views.subjects import attractors, phases
from sweeplab.views.subjects.groups import is_average
from sweeplab.views.subjects.parameters import is_model_cube

_HEIGHT = 430
_EQUAL_AT_ONE = ("rmse_ratio", "mae_ratio")


class Picture:
    """`others` and `assets` lend a phase diagram their boundaries and points."""

    def __init__(
        self,
        piece: Slice,
        choices: Choices,
        others: Sequence[xr.Dataset],
        assets: pd.DataFrame | None,
    ) -> None:
        self.piece, self._choices = piece, choices
        self._x, self._y = scales_of(piece)
        self.heading, self.notes = long_name(piece.region, piece.view.result), list[str]()
        self._points: tuple[NDArray[Any], NDArray[Any]] | None = None  # unless cells are boxes
        self._marked: Mapping[str, int] = {}
        self.kind, plot = self._draw(others, assets)
        # The title is part of a saved image, so it says all that the axes do not.
        title = ": ".join(filter(None, [symbol(piece.region, piece.view.result), piece.caption]))
        if is_average(piece.region):
            title = phrases(title, f"averages by {piece.region.attrs['group_by']}")
        first, *rest = charts_of(plot)
        self.figures = [to_bokeh(chart) for chart in (titled(first, title), *rest)]
        pen: dict[str, Any] = {"fill_alpha": 0, "line_color": "black", "line_alpha": 1}
        if self._points is None:
            self._box = BoxAnnotation(visible=False, line_width=1 + (self.kind == "map"), **pen)
            self.figures[0].add_layout(self._box)
        else:
            self._ring: Any = self.figures[0].scatter([], [], size=15, line_width=2, **pen)

    def _draw(self, others: Sequence[xr.Dataset], assets: pd.DataFrame | None) -> tuple[str, Plot]:
        piece, against, lines = self.piece, self._choices.against, self._choices.draw == "lines"
        if against:
            across, up = scatters.points(piece, against[0], [*against, None][1])
            self._points = across.places[None], up.places[None]
            return "scatter", scatters.scatter(piece, *against, height=_HEIGHT)
        if self._choices.draw == "histogram":
            values = np.where(piece.state == State.VALUE, piece.values, np.nan)
            self._points = values, np.zeros(values.shape)
            return "histogram", slice_plots.histogram(piece, height=_HEIGHT)
        if attractors.is_orbit_diagram(piece):  # a caveat is the cell's, and not each point's
            self.heading, self.piece = "Orbit diagram", piece._replace(flagged=piece.flagged[:1])
            return "orbits", panels(attractors.orbit_charts(piece, heights=(410, 190)))
        if attractors.is_attractor_map(piece):
            return "map", attractors.attractor_map(piece, height=_HEIGHT)
        if not slice_plots.is_map(piece, lines):
            self._points = slice_plots.line_points(piece, self._x)
            level = 1 if piece.view.result in _EQUAL_AT_ONE and not piece.view.reduce else None
            return "lines", slice_plots.draw(piece, lines=lines, level=level, height=_HEIGHT)
        self.notes += [f"Over {marks.MOST_LINES} lines are drawn as a map."] * lines
        if is_model_cube(piece.region) and piece.view.y:
            plot, notes = phases.annotated(piece, others, assets, width=760, height=_HEIGHT)
            self.notes += notes
            return "map", plot
        return "map", slice_plots.draw(piece, height=_HEIGHT)

    def cell_at(self, x: float, y: float, pixel: tuple[float, float]) -> dict[str, int] | None:
        """The places in the cube of the cell that is drawn at a point, or nearest to it."""
        row: Any
        column: Any
        if self._points is None:
            row, column = self._y.index(y) if self.kind == "map" else 0, self._x.index(x)
        else:
            across, up = self._points
            distances = np.hypot((across - x) / pixel[0], (up - y) / pixel[1])
            if np.isnan(distances).all():
                return None
            row, column = np.unravel_index(np.nanargmin(distances), distances.shape)
        if row is None or column is None:
            return None
        view, cube = self.piece.view, self._choices.cube
        shown = ((view.x, column), (view.y, row))
        return {dim: view.place(cube, dim, int(index)) for dim, index in shown if dim}

    def mark(self, cell: Mapping[str, int] | None) -> None:
        """Outline the chosen cell, or the nearest one that is shown."""
        if (cell := cell or {}) == self._marked:
            return
        view, cube, at, self._marked = self.piece.view, self._choices.cube, {}, cell
        for dim, scale in ((view.x, self._x), (view.y, self._y)):
            if dim and dim in cell:
                at[dim] = min(round(cell[dim] / view.place(cube, dim, 1)), len(scale.names) - 1)
        column, row = at.get(view.x or ""), at.get(view.y or "")
        if self._points is not None:
            spot = [[side[row or 0, column]] if column is not None else [] for side in self._points]
            self._ring.data_source.data = dict(zip("xy", spot, strict=True))
            return
        self._box.visible = bool(at)
        for scale, index, sides in (
            (self._x, column, ("left", "right")),
            (self._y, row if self.kind == "map" else None, ("bottom", "top")),
        ):
            if index is not None:
                edges = scale.positions[index] + np.array([-0.5, 0.5]) * scale.step
                self._box.update(**dict(zip(sides, edges.tolist(), strict=True)))
