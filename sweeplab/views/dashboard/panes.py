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

_CARD = """
:host { background: white; border: 1px solid #e1e5ea; border-radius: 8px; min-width: 0;
  padding: 12px clamp(6px, 2vw, 16px); }
"""


def stack(*panes: Any, **layout: Any) -> Any:
    return pn.Column(*panes, **{"sizing_mode": "stretch_width", "margin": 0} | layout)


def card(*panes: Any) -> Any:
    return stack(*panes, margin=6, stylesheets=[_CARD])


def pane(html: str = "", **layout: Any) -> Any:
    """A Panel pane for what `part` made."""
    options = {"sizing_mode": "stretch_width", "margin": 0, **layout}
    return pn.pane.HTML(html, disable_math=True, stylesheets=[render("style.css")], **options)


def chart_grid(charts: Sequence[Plot]) -> Any:
    """As many charts in a row as there is room for."""
    share = {"flex": "1 1 440px", "min-width": "0"}
    panes = [pn.pane.Bokeh(to_bokeh(c), sizing_mode="stretch_width", margin=0) for c in charts]
    holders = [stack(one, styles=share) for one in panes]
    styles = {"flex-wrap": "wrap", "gap": "8px 14px"}
    return pn.Row(*holders, styles=styles, sizing_mode="stretch_width", margin=0)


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
