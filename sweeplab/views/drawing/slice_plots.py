"""Any result of any cube, as a map or as lines."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from sweeplab.views.drawing import maps, marks
from sweeplab.views.drawing.charts import Plot, chart
from sweeplab.views.drawing.maps import STATES
from sweeplab.views.drawing.scales import Scale, scales_of
from sweeplab.views.drawing.scatters import scatter, scatters
from sweeplab.views.reading import cubes
from sweeplab.views.reading.slices import Slice, State, choose_view, read_slice
from sweeplab.views.reading.wording import named_value, phrases, shown, symbol

_MOST_DOTS = 60
_MOST_MARKED = 20_000
_MOST_NAMED = 2_000


def slice_plot(
    cube: xr.Dataset,
    result: str,
    x: str | None = None,
    y: str | None = None,
    *,
    reduce: Mapping[str, str] | None = None,
    lines: bool = False,
    **labels: Any,
) -> Plot:
    """Show one result of any cube along one or two of its axes, as a map or as lines.

    An axis that is not shown, reduced or named in `labels` is held at its middle, and the title
    says where. A `design` or another sample is drawn against each of its parameters, or against
    those that `x` and `y` name.

    Parameters
    ----------
    cube : xarray.Dataset
        A cube, or the results of a direct call.
    result : str
        The name of the result, such as ``"hopf_margin"``.
    x, y : str, optional
        The axes that run across and up. By default they are the two longest.
    reduce : mapping, optional
        Axes to summarise, as in ``{"seed": "mean"}``. The choices are mean, spread (the standard
        deviation), median, minimum, maximum, and 5%, 25%, 75% and 95% quantile.
    lines : bool
        Whether to draw a line for each value of `y`, in place of a map. At most 18 are drawn so.
    **labels
        The value at which to hold another axis, as in ``gamma=4.17``.

    Returns
    -------
    holoviews.Overlay or holoviews.Layout
        To display in a notebook, or to pass to `save_figure`.

    Examples
    --------
    >>> import sweeplab as sl
    >>> grid = {"kappa": [0.02, 0.05], "beta": [0.1, 0.2, 0.3], "gamma": 4.0, "alpha": 0.2}
    >>> cube = sl.sweep(sl.phase, grid, workers=1, progress=False)
    >>> plot = slice_plot(cube, "hopf_margin", "beta", "kappa", lines=True)
    """
    if x is not None and x in cubes.sample_fields(cube):
        view = choose_view(cube, result, cubes.sample_axis_of(cube), None, reduce, labels)
        return scatter(part := read_slice(cube, view), x, y, title=part.caption)
    part = read_slice(cube, choose_view(cube, result, x, y, reduce, labels))
    if x is None and part.is_sample:
        return scatters(part, part.caption)
    return draw(part, part.caption, lines=lines)


def is_map(part: Slice, lines: bool = False) -> bool:
    if part.kind in ("text", "boolean", "date") or part.view.result == "status":
        return True
    return part.view.y is not None and not (lines and len(part.values) <= marks.MOST_LINES)


def draw(
    part: Slice, title: str = "", *, lines: bool = False, level: float | None = None, **options: Any
) -> Plot:
    """A map, or lines with a rule at the `level` that they are to be compared with."""
    x, y = scales_of(part)
    if is_map(part, lines):
        return maps.map_chart(x, y, map_layers(part, x, y), title, **options)
    layers = [] if level is None else [marks.rule(y=level)]
    layers += _line_layers(part, x, y) + _gaps(part, x, y)
    return chart(layers, title, x.label, part.label, **x.options("x") | options)


def line_points(part: Slice, x: Scale) -> tuple[NDArray[Any], NDArray[Any]]:
    """Where each cell stands among lines. Gaps are stacked below them, and +∞ above."""
    is_gap, rows = part.state != State.VALUE, len(part.values)
    values = np.where(is_gap, np.nan, part.values).astype(float)
    # A square within the reach of the whiskers would pass for a value.
    known = np.array([values, *part.interval()[:2]])[:, ~is_gap]
    known = known[np.isfinite(known)]
    lowest, reach = (known.min(), np.ptp(known) or abs(known[0]) or 1) if known.size else (0, 1)
    heights = np.where(is_gap, lowest - reach * (0.06 + 0.04 * is_gap.cumsum(axis=0)), values)
    is_above = (part.state == State.INFINITE) & (part.values > 0)
    heights = np.where(is_above, 2 * lowest + reach - heights, heights)
    if part.view.x == "time":  # series of different spans
        heights[part.state == State.MISSING] = np.nan
    places = np.broadcast_to(x.positions, values.shape)
    if not x.is_ordered:  # side by side, so that no point or whisker hides another
        places = places + (np.arange(rows)[:, None] - (rows - 1) / 2) * min(0.15, 0.7 / rows)
    return places, heights


def _line_layers(part: Slice, x: Scale, y: Scale) -> list[Any]:
    places, heights = line_points(part, x)
    values = np.where(part.state == State.VALUE, heights, np.nan)
    is_sparse = values.shape[1] <= _MOST_DOTS
    is_joined = x.is_ordered and part.view.x != "seed"  # a seed has no neighbours
    layers = []
    low, high, meaning = part.interval()
    if is_sparse and np.isfinite(low).any():
        layers.append(marks.whiskers(places, low, places, high, meaning, colour=marks.PALE))
    elif len(values) == 1 and is_joined and np.isfinite(low).any():
        layers.append(marks.band(places[0], low[0], high[0], meaning))
    # Along a dimension of the result's own, a caveat belongs to the whole line.
    flagged = part.flagged & (is_swept := part.view.x in cubes.axes_of(part.region))
    for row, name in enumerate(y.names):
        label = named_value(part.region, part.view.y, name) if part.view.y else ""
        label = phrases(label, "flagged" * bool(not is_swept and part.flagged[row].any()))
        pen, known = marks.pen(row), np.pad(np.isfinite(values[row]), 1)
        has_lone_values = (known[1:-1] & ~known[:-2] & ~known[2:]).any()
        has_dots = (is_sparse and is_swept) or has_lone_values or not is_joined
        if is_joined:
            layers.append(marks.line(places[row], values[row], label, at=x.values, **pen))
        if has_dots:
            tips = {x.label: x.names, part.label: [shown(v, digits=6) for v in values[row]]}
            style: dict[str, Any] = {"size": 7 if is_sparse else 3, "marker": marks.marker(row)}
            style["tips"] = None if is_joined else tips  # a line has its own
            layers.append(marks.dots(places[row], values[row], label, pen["colour"], **style))
    if flagged.any():
        spots = places[flagged], values[flagged]
        layers.append(marks.dots(*spots, "flagged", marks.GREY, fill="white", size=5))
    return layers


def _gaps(part: Slice, x: Scale, y: Scale) -> list[Any]:
    """A square for each cell without a value, in the colour of the reason."""
    places, heights = line_points(part, x)
    layers = []
    for state, (name, colour) in STATES.items():
        rows, columns = np.nonzero((part.state == state) & np.isfinite(heights))
        if rows.size:
            sides = ((x, columns), (y, rows)) if rows.size <= _MOST_NAMED else ()
            tips = {s.label: [s.names[i] for i in at] for s, at in sides if s.label}
            style: dict[str, Any] = {"fill": colour, "marker": "square", "size": 9, "tips": tips}
            spots = places[rows, columns], heights[rows, columns]
            layers.append(marks.dots(*spots, name, marks.GREY, **style))
    return layers


def histogram(part: Slice, title: str = "", **options: Any) -> Plot:
    """How the values are distributed, where their order says nothing, as over seeds."""
    values = part.values[part.state == State.VALUE].astype(float)
    bars = marks.histogram(values) if values.size else None
    top = 1 if bars is None else bars.dimension_values(1).max()
    rug = marks.dots(values, 0 * values, colour=marks.INK, size=3)
    limits = -0.03 * top, 1.05 * top
    return chart([bars, rug], title, part.label, "density", padding=0.04, ylim=limits, **options)


def map_layers(part: Slice, x: Scale, y: Scale) -> list[Any]:
    values, classes, has_value = part.values, None, part.state == State.VALUE
    is_few = part.kind == "integer" and len(np.unique(values[has_value])) <= 6
    if part.view.result == "status":
        values, classes = maps.as_classes(np.full(values.shape, "done"), has_value)
    elif part.kind == "text":
        values, classes = maps.as_classes(values, has_value)
    elif is_few or part.kind in ("boolean", "date"):
        distinct, codes = np.unique(values, return_inverse=True)
        prefix = "" if part.kind == "date" else f"{symbol(part.region, part.view.result)}: "
        names = np.array([prefix + shown(value, part.kind) for value in distinct])
        # These keep their colours from one slice to the next.
        usual = [prefix + shown(n, part.kind) for n in range(2 if part.kind == "boolean" else 9)]
        values, classes = maps.as_classes(names[codes].reshape(values.shape), has_value, usual)
    layers = maps.cell_layers(x, y, values, part.state, part.label, classes)
    rows, columns = np.nonzero(part.flagged)
    if 0 < rows.size <= _MOST_MARKED:
        size = np.clip(120 / max(values.shape), 2, 6)
        spots = x.positions[columns], y.positions[rows]
        layers.append(
            marks.dots(*spots, "flagged", marks.GREY, fill="white", size=size, marker="square")
        )
    return layers
