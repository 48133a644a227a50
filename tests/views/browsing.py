"""A dashboard in a process of its own, and ways to look at its page."""

import contextlib
import os
import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from sweeplab.cli import main

PATIENCE = 120_000
# The visible figures from the top down, once they are drawn.
_FIGURES = """[...Bokeh.index.query(view => view.model.type == "Figure")]
  .filter(view => view.el.offsetWidth && view.has_finished() && view.frame.bbox.width)"""
_ON_SCREEN = """(
  plot.el.scrollIntoView({block: "nearest"}),
  [plot.el.getBoundingClientRect().x + plot.frame.x_scale.compute(arg[0]),
   plot.el.getBoundingClientRect().y + plot.frame.y_scale.compute(arg[1])]
)"""


def command(*arguments):
    """Run `sweeplab`, and return its exit status or its error."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", ["sweeplab", *map(str, arguments)])
        patch.setattr(sys, "path", list(sys.path))
        with pytest.raises(SystemExit) as ended:
            main()
    return ended.value.code or 0


@contextlib.contextmanager
def showing(path, *options, cwd=None, **environment):
    command = [sys.executable, "-m", "sweeplab", "show", path, "--no-browser", *options]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, cwd=cwd, env=os.environ | environment
    ) as process:
        try:
            process.url = re.search(r"http\S+", process.stdout.readline())[0]
            yield process
        finally:
            process.kill()


def of_plot(page, expression, arg=None):
    """Wait until an expression in `plot`, the view of the first figure, is true, and return it."""
    code = f"arg => {{ const plots = {_FIGURES}, [plot] = plots; return plot && ({expression}) }}"
    page.wait_for_function("window.Bokeh?.documents[0]?.is_idle")
    return page.wait_for_function(code, arg=arg).json_value()


def point_at(page, x, y):
    place = of_plot(page, _ON_SCREEN, [x, y])
    page.mouse.move(*place, steps=2)
    return place


def click(page, x, y):
    page.mouse.click(*point_at(page, x, y))


def sees(page, text):
    expect(page.get_by_text(text).first).to_be_visible()


def fact(page, name):
    """A value in the card of the chosen cell."""
    return page.locator(f"dt:text-is('{name}') + dd")
