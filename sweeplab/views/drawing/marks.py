"""The few marks that all plots are drawn with, so that they share one look.

Users' text reaches a plot only through here, and never as the name of a HoloViews dimension.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import holoviews as hv
import holoviews.plotting.bokeh  # registers the options
import numpy as np
import pandas as pd
from bokeh.models import CustomJSHover, HoverTool
from numpy.typing import ArrayLike, NDArray

# Okabe and Ito's colours, which stay distinct under each kind of colour blindness.
BLUE, ORANGE, GREEN, PINK, SKY, RED = COLOURS = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#D55E00",
)
INK, GREY, PALE = "#1F2933", "#7B8794", "#C5CCD3"
FONT = "Helvetica, Arial, sans-serif"
_DASHES = ("solid", "dashed", "dotted")
_MARKERS = ("circle", "triangle", "diamond")
# The same hues, darker and then lighter, so that a line's dots also have a key of their own.
_PEN_COLOURS = (
    *COLOURS,
    *("#002F4B", "#7A5400", "#004D38", "#7D2F5A", "#4B4FC4", "#7F1D00"),
    *("#8FA3B8", "#C9C400", "#63D6A0", "#B58CF0", "#00C2D1", "#FF8F80"),
)
MOST_LINES = len(_PEN_COLOURS)
PLACES = "@x{custom}", "@y{custom}"
# As `wording.number` has it: a whole number in full, and 1 only for what is 1.
NUMBER = """
if (!isFinite(value)) return '–'
let digits = 6
while (digits < 12 && Math.abs(value).toPrecision(digits) == 1) digits++
const is_whole = Math.abs(value) < 1e15 && (Number.isInteger(value) || Math.abs(value) >= 1e5)
const text = is_whole ? Math.round(value).toLocaleString('en') : `${+value.toPrecision(digits)}`
return text.replaceAll('-', '−')
"""
_AT = """
if (!is_date) return `${+value.toPrecision(10)}`.replaceAll('-', '−')
return new Date(value).toISOString().replace(/(T00:00:00)?.000Z/, '')
"""


def styled(element: Any, **options: Any) -> Any:
    return element.opts(backend="bokeh", **options)


def pen(index: int) -> dict[str, Any]:
    """The colour and dash of one among several lines."""
    index %= MOST_LINES
    return {"colour": _PEN_COLOURS[index], "dash": _DASHES[index // len(COLOURS)]}


def marker(index: int) -> str:
    """The shape of the dots on the line of that `pen`."""
    return _MARKERS[index % MOST_LINES // len(COLOURS)]


def floats(values: ArrayLike) -> NDArray[np.float64]:
    """Numbers to draw. Dates become years, and an infinity leaves a gap."""
    array = np.atleast_1d(np.asarray(values))
    if array.dtype.kind == "M":
        array = 1970 + (array - np.datetime64("1970-01-01")) / np.timedelta64(1, "D") / 365.2425
    array = array.astype(float)
    return np.where(np.isfinite(array), array, np.nan)


def tooltip(
    rows: Sequence[tuple[str, str]],
    columns: Mapping[str, Any] | None = None,
    formatters: Callable[[], dict[str, Any]] = dict,
) -> Callable[[Any, Any], None]:
    """A hook that adds a tooltip. Bokeh shows both sides of these rows as text.

    A row without a name gets that of the horizontal axis.
    """

    def add(plot: Any, _: Any) -> None:
        plot.handles["source"].data.update(columns or {})
        renderers = [plot.handles["glyph_renderer"]]
        plot.state.add_tools(
            HoverTool(
                tooltips=list(rows), renderers=renderers, formatters=formatters(), visible=False
            )
        )

    return add


def line(
    x: ArrayLike,
    y: ArrayLike,
    label: str = "",
    colour: str = BLUE,
    *,
    dash: str = "solid",
    width: float = 1.8,
    at: ArrayLike | None = None,
) -> Any:
    """`at` holds the values that the places `x` stand for, if they are others."""
    curve = hv.Curve((floats(x), floats(y)), label=label)
    values = np.asarray(x if at is None else at)
    is_date, columns = values.dtype.kind == "M", {}
    if is_date or at is not None:
        columns["at"] = (values.astype("M8[ms]") if is_date else values).astype(float)

    def formatters() -> dict[str, Any]:
        across = CustomJSHover(code=_AT, args={"is_date": is_date})
        return {"@at" if columns else "@x": across, "@y": CustomJSHover(code=NUMBER)}

    rows = [("", "@at{custom}" if columns else PLACES[0]), (label or "value", PLACES[1])]
    hooks = [tooltip(rows, columns, formatters)] if label or at is not None else []
    return styled(curve, color=colour, line_dash=dash, line_width=width, hooks=hooks)


def strokes(paths: Iterable[ArrayLike], label: str = "", **style: Any) -> Any:
    """Several separate paths of (x, y) rows, as one mark."""
    gap = np.full((1, 2), np.nan)
    joined = np.concatenate([gap, *(part for path in paths for part in (floats(path), gap))])
    return styled(line(joined[:, 0], joined[:, 1], label, **style), hooks=[])


def whiskers(x0: Any, y0: Any, x1: Any, y1: Any, label: str = "", **style: Any) -> Any:
    ends = np.stack(np.broadcast_arrays(*map(floats, (x0, y0, x1, y1))), axis=-1)
    return strokes(ends.reshape(-1, 2, 2), label, **style)


def band(
    x: ArrayLike, low: Any, high: Any, label: str = "", colour: str = BLUE, *, alpha: float = 0.2
) -> Any:
    columns = np.array(np.broadcast_arrays(*map(floats, (x, low, high))))
    known = columns[:, np.isfinite(columns).all(axis=0)]
    area = hv.Area(tuple(known), vdims=["y", "top"], label=label)
    return styled(area, color=colour, alpha=alpha, line_width=0, line_alpha=0)


def dots(
    x: ArrayLike,
    y: ArrayLike,
    label: str = "",
    colour: str = BLUE,
    *,
    fill: str | None = None,
    size: float = 7,
    marker: str = "circle",
    tips: Mapping[str, Iterable[str]] | None = None,
) -> Any:
    names = list(tips or {})
    columns = {f"tip{i}": list(texts) for i, texts in enumerate((tips or {}).values())}
    hooks = [tooltip([(n, f"@tip{i}") for i, n in enumerate(names)], columns)] if tips else []
    points = hv.Scatter((floats(x), floats(y)), label=label)
    style = {"fill_color": fill or colour, "line_color": colour, "line_width": min(size / 5, 1.4)}
    return styled(points, size=size, marker=marker, hooks=hooks, **style)


def swatch(label: str, colour: str) -> Any:
    """An entry of the legend, for a colour of a map."""
    return dots([np.nan], [np.nan], label, PALE, fill=colour, size=14, marker="square")


def histogram(sample: NDArray[np.float64]) -> Any:
    from hvplot import hvPlot  # which the first page does not wait for

    bins = int(np.clip(sample.size**0.5, 5, 50))
    bars = hvPlot(pd.DataFrame({"x": sample})).hist("x", bins=bins, normed=True, hover=False)
    return styled(bars.opts.clear(), color=SKY, alpha=0.55, line_width=0, line_alpha=0)


def rule(*, x: float | None = None, y: float | None = None) -> Any:
    mark = hv.HLine(y) if x is None else hv.VLine(x)
    return styled(mark, color=GREY, line_width=1, line_dash="dashed")


def texts(
    x: ArrayLike, y: ArrayLike, words: Sequence[str], colour: str = INK, *, align: Any = "center"
) -> Any:
    columns = floats(x), floats(y), list(words), np.broadcast_to(align, len(words)).tolist()
    style = {"text_color": colour, "text_font_size": "8pt", "text_align": hv.dim("align")}
    return styled(hv.Labels(columns, vdims=["text", "align"]), hooks=[_sans_serif], **style)


def _sans_serif(plot: Any, _: Any) -> None:
    plot.handles["glyph"].text_font = {"value": FONT}
