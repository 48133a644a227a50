"""Marks between labelled axes, side by side, and as a Bokeh figure."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import holoviews as hv
from bokeh.document import Document
from bokeh.io.doc import patch_curdoc
from bokeh.models import HoverTool

from sweeplab.views.drawing.fitting import LEGEND_ROW, fit_to_page
from sweeplab.views.drawing.marks import FONT, INK, PALE, PLACES, line, styled
from sweeplab.views.reading.wording import as_typed, shortened, told_apart

Plot = Any
"""A HoloViews overlay, or a layout of them."""

WIDTH = 540
_MOST_ROWS = 60
_LONGEST_ENTRY = 48


def chart(
    layers: Iterable[Any],
    title: str = "",
    x: str = "",
    y: str = "",
    height: int = 330,
    **options: Any,
) -> Plot:
    """Lay marks over each other, between labelled axes. A layer that is None is left out."""
    drawn = [layer for layer in layers if layer is not None] or [line([], [])]
    short = told_apart([layer.label for layer in drawn], _LONGEST_ENTRY)
    drawn = [
        layer if layer.label == label else layer.relabel(label)
        for layer, label in zip(drawn, short, strict=True)
    ]
    if len(entries := set(short) - {""}) == 1:
        drawn.append(line([], []))  # HoloViews would not name a lone line
    room = options.get("width", WIDTH) // 8  # letters in a row of the legend
    columns = max(room // (max(map(len, entries), default=0) + 7), 1)
    columns = max(len(entries), 1) if sum(len(entry) + 7 for entry in entries) <= room else columns
    if options.get("legend_position") != "right":
        height += LEGEND_ROW * -(-len(entries) // columns)
        options["legend_cols"] = columns
    defaults = {
        "title": _title(title),
        "xlabel": as_typed(shortened(x, 90)),
        "ylabel": as_typed(shortened(y, 70)),
        "width": WIDTH,
        "height": height,
        "show_grid": True,
        "show_legend": bool(entries),
        "legend_position": "bottom",
        "legend_limit": len(drawn) + 25,  # HoloViews drops the legend of a plot with more layers
        "shared_axes": False,
        "toolbar": "above",
        "fontsize": {"title": "13px"},
        "hooks": [_polish],
    }
    return styled(hv.Overlay(drawn), **defaults | options)


def _title(text: str) -> str:
    """HoloViews reads a title as a format string."""
    lines = textwrap.fill(shortened(text, 300), 60, break_on_hyphens=False)
    return as_typed(lines).replace("{", "{{").replace("}", "}}")


def titled(chart: Plot, title: str) -> Plot:
    return styled(chart, title=_title(title))


def panels(charts: Sequence[Plot], columns: int = 2) -> Plot:
    if len(charts) == 1:
        return charts[0]
    return styled(hv.Layout(list(charts)).cols(columns), shared_axes=False, title="")


def charts_of(plot: Plot) -> list[Plot]:
    return list(plot) if isinstance(plot, hv.Layout) else [plot]


def to_bokeh(chart: Plot) -> Any:
    """A figure that takes the width of whatever holds it."""
    # HoloViews ties each plot to the current document, where a session's would pile up.
    with patch_curdoc(scratch := Document()):
        figure = hv.Store.renderers["bokeh"].get_plot(chart, doc=scratch).state
    fit_to_page(figure)
    return figure


def _polish(plot: Any, _: Any) -> None:
    figure = plot.state
    figure.update(output_backend="canvas", outline_line_color=None, min_border_right=12)
    # The wheel should scroll the page.
    figure.toolbar.update(logo=None, autohide=True, active_scroll=None)
    figure.title.update(text_font=FONT, text_color=INK)
    for grid in figure.grid:
        grid.grid_line_color = grid.grid_line_color and "#EEF1F4"
    for axis in figure.axis:
        axis.update(
            axis_label_text_font_style="normal",
            axis_label_text_font=FONT,
            axis_label_text_color=INK,
            major_label_text_font=FONT,
            axis_line_color=PALE,
            major_tick_line_color=PALE,
            minor_tick_line_color=None,
        )
    for legend in figure.legend:
        legend.update(
            border_line_color=None,
            label_text_font=FONT,
            label_text_font_size="12px",
            location="top_left" if legend in figure.right else "center",
            padding=2,
            margin=8 if legend in figure.right else 4,
            glyph_width=26,
            spacing=2 if legend in figure.right else 8,
            glyph_height=16,
            label_height=16,
        )
    _name_places(figure)


def _name_places(figure: Any) -> None:
    """Where ticks rename an axis's places, a place is no value, and no tooltip may give it."""
    renamed = {
        field
        for field, axes in zip(PLACES, (figure.xaxis, figure.yaxis), strict=True)
        if any(axis.major_label_overrides for axis in axes)
    }
    across = figure.xaxis[0].axis_label or "at"
    hovers: Any = [tool for tool in figure.tools if isinstance(tool, HoverTool)]
    for tool in hovers:
        rows = [(name or across, field) for name, field in tool.tooltips if field not in renamed]
        tool.tooltips = rows or None


def ticks(names: Sequence[str], most: int = 40, length: int = 44) -> list[tuple[int, str]]:
    """Name the positions 0, 1, 2 and so on."""
    step = -(-len(names) // most) or 1
    short = told_apart(names[::step], length)
    return [(i * step, as_typed(name)) for i, name in enumerate(short)]


def row_options(names: Sequence[str]) -> dict[str, Any]:
    """One named row a case, from the top down."""
    return {
        "yticks": ticks(names, _MOST_ROWS),
        "ylim": (-0.6, len(names) - 0.4),
        "invert_yaxis": True,
        "height": 110 + 19 * min(len(names), _MOST_ROWS),
    }
