"""The long-run law of the mispricing, in the model and in the data."""

from typing import Any

import numpy as np
import xarray as xr

from sweeplab.views.drawing import marks
from sweeplab.views.drawing.charts import Plot, chart
from sweeplab.views.reading import cubes
from sweeplab.views.reading.cases import cell_name
from sweeplab.views.reading.cubes import done
from sweeplab.views.reading.wording import aside, count, number, selection, share, shares, span
from sweeplab.views.subjects.dynamics import MISPRICING
from sweeplab.views.subjects.entries import CellView, Entry, Finder, Finding, Findings, Headline


def density_plot(data: xr.Dataset, **labels: Any) -> Plot:
    """The model's density of the mispricing, and the data's if `assess_mispricing` made it."""
    is_empirical = "density_model" in data
    model = "density_model" if is_empirical else "density"
    cubes.require(data, "simulate, stationary_density or assess_mispricing", model, "mispricing")
    names = ("density_smoothed", "density_filtered", "modes", "model_modes", "mispricing")
    cell = cubes.loaded(cubes.select(data, labels), model, *names)
    bins, flags = cell["mispricing"], cubes.setting(cell, "flags", "")
    if is_empirical:
        layers = [
            marks.band(bins, 0, cell["density_smoothed"], "data, smoothed", marks.SKY, alpha=0.5),
            marks.line(bins, cell["density_filtered"], "data, filtered", marks.ORANGE, width=1.2),
            marks.line(bins, cell[model], "model", marks.INK),
        ]
        title = selection(cell)
    else:
        layers = [marks.band(bins, 0, cell[model]), marks.line(bins, cell[model])]
        modes = cubes.setting(cell, "modes")
        title = (
            "No density" if modes is None else f"Density, {number(modes)} mode{'s' * (modes != 1)}"
        )
        title += aside(flags)
        title = f"{selection(cell)}. {title}" if 0 < len(selection(cell)) < 24 else title
    return chart(layers, title, MISPRICING, "density (per log price)", 290)


def _densities(data: xr.Dataset) -> Findings:
    data = cubes.loaded(data, "mispricing_std", "modes", "dip", "diverged")
    modes, dips = done(data, "modes"), done(data, "dip")
    if stationary := np.count_nonzero(np.isfinite(modes)):
        several = np.count_nonzero(modes > 1)
        text = f"The mispricing has two modes or more in {share(several, stationary)} of "
        text += f"{count(stationary, 'cell')} with a stationary law"
        if len(modes) == 1:
            text = f"The mispricing has {count(int(modes[0]), 'mode')}"
        elif several:
            deepest = int(np.nanargmax(dips))
            text += f". The deepest dip is {number(dips[deepest])}, at {cell_name(data, deepest)}"
        yield Finding(text + ".")
        spread = span(done(data, "mispricing_std"))
        yield Finding(f"Its standard deviation {spread} in log price.")
    if "diverged" in data and (escaped := np.count_nonzero(done(data, "diverged") == 1)):
        text = "diverged: the path escaped, or the model has no stationary law."
        yield Finding(f"{count(escaped, 'cell')} ({share(escaped, len(modes))}) {text}", True)


def _mispricing(data: xr.Dataset) -> Findings:
    yield Finding(
        f"The tests' verdict on the empirical mispricing is {shares(done(data, 'verdict'))}."
    )
    yield Finding("A verdict of unimodal says only that a single mode was not rejected.", True)
    modes = done(data, "model_modes")
    shapes = np.select([modes > 1, modes == 1], ["two modes or more", "one mode"], "no density")
    yield Finding(
        f"The fitted model has {shares(shapes)}, and its Jensen–Shannon distance from the data "
        f"{span(done(data, 'js_distance'))}."
    )


ENTRIES: list[Entry] = [
    Headline(("mispricing_std", "kurtosis", "modes", "dip")),
    Finder(("mispricing_std", "modes", "dip"), _densities),
    Finder(("verdict", "model_modes", "js_distance"), _mispricing),
    CellView(
        ("density_model", "density_smoothed"),
        name="densities",
        title="Mispricing in the data and in the model",
        caption="Filtering and smoothing give two readings of the mispricing, since value is "
        "not observed.",
        view=density_plot,
        most=6,
    ),
    CellView(
        ("density", "mispricing", "modes"),
        name="density",
        title="Density of the mispricing",
        caption="The long-run law of log price less log value.",
        view=density_plot,
        most=4,
    ),
]
