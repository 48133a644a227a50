"""A Bokeh figure that fits whatever holds it, from a phone's screen to a wide one.

The frame has a fixed height, and the figure grows around it as its title and legend wrap.
"""

import math
import textwrap
from typing import Any

from bokeh.models import CustomJS, NoOverlap
from bokeh.models.annotations.legends import ColorBar

LEGEND_ROW = 22  # pixels
NARROW_FRAME = 360  # pixels; below that, text on a plot shrinks so that a phone has as much room
_BORDERS = 56  # above and below the frame, in pixels
_LETTER = 6.4  # of an axis's label, in pixels
_WRAPPING_LEGEND = """
:host { max-width: calc(100% - 8px); width: max-content; }
:host .bk-grid { display: flex; flex-wrap: wrap; row-gap: 3px; width: auto; }
:host .bk-glyph { flex: none; }
:host .bk-label { overflow-wrap: anywhere; white-space: normal; }
"""
# Only the browser knows the width. What it changes here is not sent back to a server.
_FIT = r"""
const figure = cb_obj, {inner_width, outer_width} = figure
const here = {sync: false}, ruler = new OffscreenCanvas(1, 1).getContext("2d")
const wrapped = (text, font, room) => {
  ruler.font = `${font} Helvetica, Arial, sans-serif`
  const lines = []
  for (const word of text.split(/[ \n]/)) {
    const longer = `${lines.at(-1)} ${word}`
    if (lines.length && ruler.measureText(longer).width <= room) lines[lines.length - 1] = longer
    else lines.push(word)
  }
  return lines.join("\n")
}
const title = figure.title.text
figure.title.setv({text: wrapped(figure.title.text, "bold 13px", inner_width)}, here)
for (const axis of figure.below.filter((part) => part.axis_label))
  axis.setv({axis_label: wrapped(axis.axis_label, "13px", inner_width + 20)}, here)
for (const axis of figure.left.filter((part) => part.major_label_overrides?.size)) {
  const room = outer_width < 400 ? outer_width / 3 : Infinity
  const names = [...axis.major_label_overrides].map(([at, s]) => [at, wrapped(s, "9px", room)])
  const size = names.some(([_, name]) => name.includes("\n")) ? "9px" : "11px"
  axis.setv({major_label_overrides: new Map(names), major_label_text_font_size: size}, here)
}
for (const axis of figure.below.filter((part) => part.major_label_orientation > 0)) {
  const pitch = inner_width / axis.major_label_overrides.size
  axis.setv({major_label_text_font_size: `${Math.min(Math.max(pitch * 0.75, 7), 11)}px`}, here)
}
for (const {glyph} of figure.renderers.filter(({glyph}) => glyph?.type == "Text"))
  glyph.setv({text_font_size: {value: inner_width < narrow_frame ? "6pt" : "8pt"}}, here)
// Names that were placed for a wide frame start to touch well before it is that narrow.
const twin = inner_width < 1.4 * narrow_frame ? "narrow_" : ""
for (const {glyph, data_source} of figure.renderers)
  for (const name of ["x", "y", "text_align"])
    if (data_source?.get_column(`narrow_${name}`)) glyph.setv({[name]: {field: twin + name}}, here)
// Bokeh would keep the room of the old title's lines, and so cut it or leave a band above it.
if (figure.title.text != title) cb_context.index.find_one(figure)?.request_layout(true)
// A finger should scroll the page, and a plot that pans would hold it.
if (matchMedia("(any-pointer: coarse)").matches) figure.toolbar.setv({active_drag: null}, here)
"""


def with_narrow_twin(mark: Any, twin: Any) -> Any:
    """A mark that moves to its twin's places on a narrow page."""
    fields = {"x": "x", "y": "y", "align": "text_align"}
    columns = {
        f"narrow_{field}": twin.dimension_values(name)
        for name, field in fields.items()
        if name in twin.dimensions()
    }

    def add(plot: Any, _: Any) -> None:
        plot.handles["source"].data.update(columns)

    hooks = mark.opts.get("plot", "bokeh").kwargs["hooks"]
    return mark.opts(backend="bokeh", hooks=[*hooks, add])


def fit_to_page(figure: Any) -> None:
    frame_height = figure.height - _BORDERS
    for legend in figure.legend:
        if legend in figure.right:  # where it would leave a narrow page no room for the plot
            figure.right.remove(legend)
            figure.below.append(legend)
        elif legend in figure.below:
            frame_height -= LEGEND_ROW * math.ceil(len(legend.items) / legend.ncols)
        legend.update(location="center", margin=4, spacing=12, stylesheets=[_WRAPPING_LEGEND])
    figure.update(sizing_mode="stretch_width", width=None, height=None, frame_height=frame_height)
    for axis in figure.yaxis:
        axis.axis_label = _upright(axis.axis_label, frame_height)
    for bar in (part for part in figure.right if isinstance(part, ColorBar)):
        bar.title = _upright(bar.title, frame_height)
    for axis in figure.xaxis:
        if axis.major_label_orientation == "horizontal":
            axis.major_label_policy = NoOverlap()
    refit = CustomJS(code=_FIT, args={"narrow_frame": NARROW_FRAME})
    for width in ("inner_width", "outer_width"):
        figure.js_on_change(width, refit)


def _upright(label: Any, room: int) -> str:
    return textwrap.fill(label or "", int(room / _LETTER), break_long_words=False)
