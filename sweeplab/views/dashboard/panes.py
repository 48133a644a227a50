"""The Panel pieces that the page is laid out with."""

import contextlib
import logging
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import panel as pn

from sweeplab.errors import SweeplabError
from sweeplab.views.drawing.charts import Plot, to_bokeh
from sweeplab.views.reading.studies import explaining_damage
from sweeplab.views.summary.html import part, render

_CARD = {
    "background": "white",
    "border": "1px solid #e1e5ea",
    "border-radius": "8px",
    "padding": "12px 16px",
    "min-width": "0",
}


def card(*panes: Any) -> Any:
    return pn.Column(*panes, sizing_mode="stretch_width", margin=6, styles=_CARD)


def wrapping_row(*parts: tuple[Any, int | None], **layout: Any) -> Any:
    """Parts of these widths beside one that takes the rest. On a narrow page they are stacked."""
    for one, width in parts:
        flex = "9999 1 420px" if width is None else f"1 1 {width}px"
        one.styles = {**one.styles, "flex": flex, "min-width": "0"}
    styles = {"flex-wrap": "wrap", **layout.pop("styles", {})}
    return pn.Row(*(one for one, _ in parts), sizing_mode="stretch_width", styles=styles, **layout)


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


@contextlib.contextmanager
def explaining(show: Callable[[str], object]) -> Iterator[None]:
    """Put an error on the page. Panel only logs it, and leaves the last view under new controls."""
    try:
        with explaining_damage("this cube"):
            yield
    except SweeplabError as error:
        show(part("text", str(error), "caveat"))
    except Exception as error:
        logging.getLogger(__name__).exception("The dashboard could not draw a view.")
        show(part("text", f"This cannot be shown: {error!r}. The server's log has more.", "caveat"))
