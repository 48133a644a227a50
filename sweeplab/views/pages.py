"""HTML that reports and dashboards share. The templates escape whatever they are given."""

import functools
from typing import Any

import jinja2
import xarray as xr

from sweeplab.views import cubes, model_findings  # noqa: F401  # registers its sentences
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
