"""HTML that reports and dashboards share. The templates escape whatever they are given."""

import functools
from collections.abc import Sequence
from typing import Any

import jinja2
import panel as pn
import xarray as xr

from sweeplab.views import cubes, marks, model_findings  # noqa: F401  # registers its sentences
from sweeplab.views.findings import Finding, findings
from sweeplab.views.wording import count, symbol

MOST_SUMMARISED = 200_000


@functools.cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("sweeplab.views"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(**values)


def part(macro: str, *values: Any) -> str:
    """One of the pieces in parts.html."""
    return str(getattr(_templates().get_template("parts.html").module, macro)(*values))


def about(cube: xr.Dataset) -> str:
    analysis = str(cube.attrs.get("analysis", "")).removeprefix("sweeplab.")
    if "status" not in cube:
        return analysis
    axes = " × ".join(f"{symbol(cube, a)} ({cube.sizes[a]:,})" for a in cubes.axes_of(cube))
    return f"{analysis}, {count(cubes.cell_count(cube), 'cell')}" + f": {axes}" * bool(axes)


def summarise(cube: xr.Dataset) -> tuple[str, list[Finding], xr.Dataset]:
    """What the cube is, what it shows, and the cells from which that was worked out."""
    sample = cubes.thinned(cube, MOST_SUMMARISED)
    if "status" in sample:
        sample = sample.assign(status=sample["status"].compute())
    return about(cube), findings(cube, sample), sample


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


def chart_grid(charts: Sequence[marks.Plot]) -> Any:
    """As many charts in a row as there is room for."""
    panes = [
        pn.pane.Bokeh(marks.to_bokeh(c), sizing_mode="stretch_width", margin=0) for c in charts
    ]
    columns = "repeat(auto-fit, minmax(min(440px, 100%), 1fr))"
    styles = {"display": "grid", "grid-template-columns": columns, "gap": "8px 14px"}
    return pn.Column(*panes, styles=styles, sizing_mode="stretch_width", margin=0)
