"""The Panel pieces that the page is laid out with."""

from collections.abc import Sequence
from typing import Any

import panel as pn

from sweeplab.views.drawing.charts import Plot, to_bokeh
from sweeplab.views.summary.html import render

CARD: Any = {
    "margin": 6,
    "styles": {
        "background": "white",
        "border": "1px solid #e1e5ea",
        "border-radius": "8px",
        "padding": "12px 16px",
        "min-width": "0",
    },
}


def pane(html: str = "", **layout: Any) -> Any:
    """A Panel pane for what `part` made."""
    options = {"sizing_mode": "stretch_width", "margin": 0, **layout}
    return pn.pane.HTML(html, disable_math=True, stylesheets=[render("style.css")], **options)


def chart_grid(charts: Sequence[Plot]) -> Any:
    """As many charts in a row as there is room for."""
    panes = [pn.pane.Bokeh(to_bokeh(c), sizing_mode="stretch_width", margin=0) for c in charts]
    columns = "repeat(auto-fit, minmax(min(440px, 100%), 1fr))"
    styles = {"display": "grid", "grid-template-columns": columns, "gap": "8px 14px"}
    return pn.Column(*panes, styles=styles, sizing_mode="stretch_width", margin=0)
