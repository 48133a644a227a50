"""What the Chiarella model does at one set of parameters: its phase plane and its paths."""

from typing import Any

import numpy as np
import xarray as xr

from sweeplab.contract.docstrings import documented
from sweeplab.views.drawing import marks
from sweeplab.views.drawing.charts import Plot, chart, charts_of, panels
from sweeplab.views.reading import cubes
from sweeplab.views.reading.cubes import done
from sweeplab.views.reading.wording import phrases, selection, span
from sweeplab.views.subjects import portraits, stored_model
from sweeplab.views.subjects.entries import CellView, Entry, Finder, Finding, Findings
from sweeplab.views.subjects.parameters import DRIFT, model_of

MISPRICING = "mispricing δ (log price)"
TREND = "trend M (log price per month)"
_MONTHS = 1500


@documented
def phase_portrait(
    *,
    kappa: float,
    kappa3: float = 0.0,
    beta: float,
    gamma: float,
    alpha: float,
    lag: int | None = None,
    path: xr.Dataset | None = None,
) -> Plot:
    """Draw the Chiarella model's noiseless flow, with both nullclines and some orbits.

    Parameters
    ----------
    path : xarray.Dataset, optional
        A result of `trajectory`, to draw in place of the orbits from far and near.

    Returns
    -------
    holoviews.Overlay
        One chart of the trend against the mispricing, titled with the phase.

    Examples
    --------
    >>> plot = phase_portrait(kappa=0.05, kappa3=0.2, beta=0.4, gamma=4.0, alpha=0.2)
    """
    from sweeplab.analyses.chiarella.phase import phase
    from sweeplab.analyses.chiarella.trajectory import trajectory
    from sweeplab.analyses.models.chiarella import chiarella

    model: dict[str, Any] = dict(
        zip(DRIFT, map(float, (kappa, kappa3, beta, gamma, alpha)), strict=True)
    )
    found = phase(**model, lag=lag)
    well = float(found["fixed_point"])
    reach = 1.5 * np.nanmax([well, float(found["cycle_amplitude"]), 0.3])
    if path is None:
        starts = np.array([reach, -reach, well + 0.03 * reach, -well - 0.03 * reach])
        months = 60 if found["phase"] == "runaway" else _MONTHS
        settings: dict[str, Any] = {
            "sigma_n": 0,
            "noise_ratio": 1,
            "lag": lag,
            "every": 1 if lag is not None else 0.5,
        }
        path = trajectory(**model, **settings, months=months, start_log_price=starts)
    else:
        cubes.require(path, "trajectory", "mispricing", "trend")
        path = portraits.few_points(cubes.select(path, {}))
    points = np.stack([marks.floats(path[name]) for name in ("mispricing", "trend")], axis=-1)
    orbits = points.reshape(-1, *points.shape[-2:])
    half = 1.15 * np.abs(np.nan_to_num(orbits)).max(axis=(0, 1))
    half = np.where(half > 0, half, [reach, 0.1 * reach])

    limits = [(-float(h), float(h)) for h in half]
    layers = [
        *portraits.flow_layers(chiarella.equations, model, limits, ("δ", "M")),
        marks.strokes(orbits, "path", width=1.1),
        marks.dots([-well, 0, well], [0, 0, 0], colour=marks.INK, size=5),
    ]
    title = f"Without noise: {found['phase'].item()}"
    return chart(layers, title, MISPRICING, TREND, 290, xlim=limits[0], ylim=limits[1])


def path_plot(
    path: xr.Dataset, *, of: str | None = None, trend: bool = True, **labels: Any
) -> Plot:
    """Draw one cell's series in time.

    Parameters
    ----------
    path : xarray.Dataset
        A result or a cube of `trajectory`, which gives price and value. Or a cube of any analysis
        of a model, whose cell is run again as in `portrait`.
    of : str, optional
        One of that model's states or outputs. The default is the first three.
    trend : bool
        Whether the trend is drawn beside price and value.
    **labels
        A value of each axis that has several, such as ``asset="US"``.

    Returns
    -------
    holoviews.Overlay or holoviews.Layout
        A chart a series; price and value share one.

    Examples
    --------
    >>> import sweeplab as sl
    >>> plot = path_plot(sl.models.brock_hommes.trajectory(beta=90, duration=200), of="x")
    """
    if of is not None or stored_model.analysis_of(path):
        cell = portraits.chosen_cell(path, labels)
        return panels(portraits.series_charts(cell, portraits.cell_paths(cell), of))
    cubes.require(path, "trajectory", "price", "value", "trend")
    cell = cubes.loaded(
        portraits.few_points(cubes.select(path, labels)), "price", "value", "trend", "diverged"
    )
    time = cell["time"]
    title = phrases(selection(cell), "diverged" * bool(cubes.setting(cell, "diverged")))
    layers = [
        marks.line(time, cell["price"], "price", marks.INK, width=1),
        marks.line(time, cell["value"], "value"),
    ]
    charts = [chart(layers, title or "A sample path", "time (months)", "log price", 290)]
    if trend:
        layers = [marks.rule(y=0), marks.line(time, cell["trend"], "trend", marks.ORANGE, width=1)]
        charts.append(chart(layers, title or "Its trend", "time (months)", TREND, 290))
    return panels(charts)


def _path_in_time_and_plane(cell: xr.Dataset) -> Plot:
    """One cell of a `trajectory` cube, which records the parameters that the plane needs."""
    charts = charts_of(path_plot(cell))
    if model := model_of(cell):
        charts.append(phase_portrait(**model, path=cell))
    return panels(charts)


def _paths(data: xr.Dataset) -> Findings:
    few = cubes.thinned(data, max(20_000_000 // data.sizes["time"], 1))
    reach = done(few.assign(reach=abs(few["mispricing"]).max("time")), "reach")
    yield Finding(f"The largest gap between log price and log value {span(reach)}.")


ENTRIES: list[Entry] = [
    Finder(("price", "value", "mispricing", "diverged"), _paths),
    CellView(
        ("price", "value", "trend", "mispricing", "time"),
        name="path",
        title="Price, value and trend",
        caption="One path of the model, in time and in the phase plane.",
        view=_path_in_time_and_plane,
    ),
]
