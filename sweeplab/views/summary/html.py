"""HTML that reports and dashboards share. The templates escape whatever they are given."""

import functools
from typing import Any

import jinja2


@functools.cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("sweeplab.views.summary"),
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
