"""What the model does at one set of parameters: its phase plane and its paths."""

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from sweeplab.numerics.compile.calculus import evaluate
from sweeplab.views.drawing import maps, marks
from sweeplab.views.drawing.charts import Plot, chart, charts_of, panels
from sweeplab.views.drawing.scales import Scale
from sweeplab.views.reading import cubes
from sweeplab.views.reading.cubes import done
from sweeplab.views.reading.wording import phrases, selection, span
from sweeplab.views.subjects.entries import CellView, Entry, Finder, Finding, Findings
from sweeplab.views.subjects.parameters import DRIFT, model_of

MISPRICING = "mispricing δ (log price)"
TREND = "trend M (log price per month)"
_MONTHS = 1500
_ARROWS = 15
_MOST_POINTS = 20_000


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
    """The noiseless flow with both nullclines, and orbits from far and near, or else `path`."""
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
        path = _few_points(cubes.select(path, {}))
    points = np.stack([marks.floats(path[name]) for name in ("mispricing", "trend")], axis=-1)
    orbits = points.reshape(-1, *points.shape[-2:])
    half = 1.15 * np.abs(np.nan_to_num(orbits)).max(axis=(0, 1))
    half = np.where(half > 0, half, [reach, 0.1 * reach])

    x, y = (Scale(xr.DataArray(np.linspace(-h, h, 4 * _ARROWS + 1))) for h in half)
    plane = np.stack(np.meshgrid(x.positions, y.positions), axis=-1)
    at = model | {"mispricing": plane[..., 0], "trend": plane[..., 1]}
    rates = np.stack(evaluate(chiarella.equations.drift, at), axis=-1)
    layers = [
        marks.strokes(_arrows(plane, rates, half), colour=marks.PALE, width=1),
        maps.contour(
            x.positions,
            y.positions,
            rates[..., 0],
            "δ stands still",
            colour=marks.ORANGE,
            dash="dashed",
        ),
        maps.contour(
            x.positions,
            y.positions,
            rates[..., 1],
            "M stands still",
            colour=marks.GREEN,
            dash="dotted",
        ),
        marks.strokes(orbits, "path", width=1.1),
        marks.dots([-well, 0, well], [0, 0, 0], colour=marks.INK, size=5),
    ]
    title = f"Without noise: {found['phase'].item()}"
    return chart(layers, title, MISPRICING, TREND, 290, xlim=x.limits, ylim=y.limits)


def _arrows(plane: NDArray[Any], rates: NDArray[Any], half: NDArray[Any]) -> NDArray[Any]:
    """The direction of the flow, as arrows of one length on the page."""
    centres, flow = plane[2::4, 2::4].reshape(-1, 2), rates[2::4, 2::4].reshape(-1, 2) / half
    heading = 0.04 * np.exp(1j * np.angle(flow @ [1, 1j]))[flow.any(axis=1), None]
    outline = heading * np.array([-1, 1, 0.3 + 0.35j, 1, 0.3 - 0.35j])
    offsets = np.stack([outline.real, outline.imag], axis=-1) * half
    arrows: NDArray[Any] = centres[flow.any(axis=1), None] + offsets
    return arrows


def _few_points(path: xr.Dataset) -> xr.Dataset:
    return path.isel(time=slice(None, None, -(-path.sizes["time"] // _MOST_POINTS)))


def path_plot(path: xr.Dataset, *, trend: bool = True, **labels: Any) -> Plot:
    """Price and value along a `trajectory`, with the trend beside them."""
    cubes.require(path, "trajectory", "price", "value", "trend")
    cell = cubes.loaded(
        _few_points(cubes.select(path, labels)), "price", "value", "trend", "diverged"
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
