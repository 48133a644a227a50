"""Long-run laws: of the mispricing in the model and in the data, and of any model's series."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from sweeplab.errors import unknown_name
from sweeplab.views.drawing import marks
from sweeplab.views.drawing.charts import Plot, chart, panels
from sweeplab.views.reading import cubes
from sweeplab.views.reading.cases import cell_name
from sweeplab.views.reading.cubes import done
from sweeplab.views.reading.wording import (
    aside,
    count,
    listed,
    number,
    phrases,
    selection,
    share,
    shares,
    span,
)
from sweeplab.views.subjects import stored_model
from sweeplab.views.subjects.dynamics import MISPRICING
from sweeplab.views.subjects.entries import (
    CellView,
    Entry,
    Finder,
    Finding,
    Findings,
    Headline,
    cells_at,
)


def density_plot(data: xr.Dataset, *, of: str | None = None, **labels: Any) -> Plot:
    """Draw one cell's long-run densities.

    Parameters
    ----------
    data : xarray.Dataset
        A result or a cube of `simulate` or `stationary_density`, Chiarella's or any model's. That
        of `assess_mispricing` adds the density of the data.
    of : str, optional
        One of a model's states or outputs. The default is all that do not merely lag another.
    **labels
        A value of each axis that has several, such as ``asset="US"``.

    Returns
    -------
    holoviews.Overlay or holoviews.Layout
        A chart a series.

    Examples
    --------
    >>> import sweeplab as sl
    >>> law = sl.stationary_density(
    ...     kappa=-0.05, kappa3=0.3, beta=0.1, gamma=2.0, alpha=0.2, sigma_n=0.04, noise_ratio=3.87
    ... )
    >>> plot = density_plot(law)
    """
    if stored_model.analysis_of(data) == "simulate":
        if of is not None and of not in (series := stored_model.series_of(data)):
            raise unknown_name("series", of, series)
        cell = cubes.select(data, labels)
        names = [of] if of else stored_model.main_series(data)
        return panels([_density(cell, f"{name}_", name, name, "density") for name in names])
    if of not in (None, "mispricing"):
        raise unknown_name("series", of, ["mispricing"])
    is_empirical = "density_model" in data
    model = "density_model" if is_empirical else "density"
    cubes.require(data, "simulate, stationary_density or assess_mispricing", model, "mispricing")
    cell, axes = cubes.select(data, labels), (MISPRICING, "density (per log price)")
    if not is_empirical:
        return _density(cell, "", "mispricing", *axes)
    cell = cubes.loaded(cell, model, "density_smoothed", "density_filtered", "mispricing")
    bins = cell["mispricing"]
    layers = [
        marks.band(bins, 0, cell["density_smoothed"], "data, smoothed", marks.SKY, alpha=0.5),
        marks.line(bins, cell["density_filtered"], "data, filtered", marks.ORANGE, width=1.2),
        marks.line(bins, cell[model], "model", marks.INK),
    ]
    return chart(layers, selection(cell), *axes, 290)


def _density(cell: xr.Dataset, prefix: str, centres: str, x: str, y: str) -> Plot:
    cubes.require(cell, "simulate or stationary_density", f"{prefix}density", centres)
    cell = cubes.loaded(cell, f"{prefix}density", f"{prefix}modes", centres)
    bins, density = cell[centres], cell[f"{prefix}density"]
    modes, title = cubes.setting(cell, f"{prefix}modes"), "No density"
    if modes is not None and density.notnull().any():
        title = f"Density, {number(modes)} mode{'s' * (modes != 1)}"
    title += aside(cubes.setting(cell, "flags", ""))
    title = phrases(title, selection(cell))
    return chart([marks.band(bins, 0, density), marks.line(bins, density)], title, x, y, 290)


def series_findings(data: xr.Dataset, names: Sequence[str]) -> Findings:
    """The spread, the tails and the modes of some of a model's series."""
    for name in names:
        wanted = [f"{name}_{statistic}" for statistic in ("mean", "std", "kurtosis", "modes")]
        if not cubes.has(data, *wanted):
            continue
        means, spreads, kurtoses, modes = (done(data, result) for result in wanted)
        text = f"The mean of {name} {span(means)}, its standard deviation {span(spreads)}, "
        text += f"and its kurtosis {span(kurtoses)}."
        several, known = np.count_nonzero(modes > 1), np.count_nonzero(np.isfinite(modes))
        if known == len(modes) == 1:
            text += f" It has {count(int(modes[0]), 'mode')}."
        elif several:
            text += (
                f" It has two modes or more in {share(several, known)} of {count(known, 'cell')}."
            )
        elif known:
            text += " It has one mode throughout."
        yield Finding(text)


def _densities(data: xr.Dataset) -> Findings:
    data = cubes.loaded(data, "mispricing_std", "modes", "dip", "diverged")
    modes, dips = done(data, "modes"), done(data, "dip")
    if stationary := np.count_nonzero(np.isfinite(modes)):
        several, deepest = np.count_nonzero(modes > 1), []
        text = f"The mispricing has two modes or more in {share(several, stationary)} of "
        text += f"{count(stationary, 'cell')} with a stationary law"
        if len(modes) == 1:
            text = f"The mispricing has {count(int(modes[0]), 'mode')}"
        elif several:
            deepest.append(rank := int(np.nanargmax(dips)))
            text += f". The deepest dip is {number(dips[rank])}, at {cell_name(data, rank)}"
        yield Finding(text + ".", cells=cells_at(data, deepest))
        spread = span(done(data, "mispricing_std"))
        yield Finding(f"Its standard deviation {spread} in log price.")
    if "diverged" in data and (escaped := np.count_nonzero(done(data, "diverged") == 1)):
        text = "diverged: the path escaped, or the model has no stationary law."
        yield Finding(f"{count(escaped, 'cell')} ({share(escaped, len(modes))}) {text}", True)


def _mispricing(data: xr.Dataset) -> Findings:
    verdicts = done(data, "verdict")
    ranks = np.flatnonzero((verdicts == "bimodal") & (len(verdicts) > 1))
    named = listed([cell_name(data, int(rank)) for rank in ranks[:100]])
    yield Finding(
        f"The tests' verdict on the empirical mispricing is {shares(verdicts)}."
        + f" It is bimodal for {named}." * bool(named),
        cells=cells_at(data, ranks[:6]),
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
    Headline(
        (
            *("verdict", "p_filtered", "p_smoothed", "probability_bimodal", "trend_verdict"),
            *("model_modes", "model_dip", "js_distance", "js_floor"),
        )
    ),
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
