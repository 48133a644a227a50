"""Calibrations: price and value, the response to the trend, and the estimates."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from sweeplab.errors import unknown_name
from sweeplab.views import cubes, marks
from sweeplab.views.marks import Plot
from sweeplab.views.wording import axis_label, labels, number, phrases, selection, shown

HISTORY = ("log_price", "drift", "value_filtered", "value_smoothed", "value_smoothed_std")
RESPONSE = ("response_offset", "response_amplitude", "response_slope", "response_shift")
MOST_ROWS = 60


def dated(data: xr.Dataset, *names: str) -> xr.Dataset:
    """Read one cell's histories, without the months by which the cube pads them."""
    history = cubes.loaded(data, *names)
    return history.isel(time=history[names[0]].notnull().to_numpy())


def price_and_value(
    fit: xr.Dataset, *, dedrifted: bool = False, compare: xr.Dataset | None = None, **labels: Any
) -> Plot:
    """The log price, its filtered and smoothed value, and one standard deviation of the latter.

    `compare` adds the smoothed value of another fit, such as the linear beside the cubic.
    """
    cubes.require(fit, "calibrate", *HISTORY)
    cell = cubes.select(fit, labels)
    history = dated(cell, *HISTORY)
    time, spread = history["time"], history["value_smoothed_std"]
    offset = history["drift"] if dedrifted else 0
    value = history["value_smoothed"] - offset
    layers = [
        marks.band(time, value - spread, value + spread, "smoothed value ± sd"),
        marks.line(time, history["log_price"] - offset, "price", marks.INK, width=1),
        marks.line(
            time, history["value_filtered"] - offset, "filtered value", marks.ORANGE, width=1
        ),
        marks.line(time, value, "smoothed value ± sd"),
    ]
    if compare is not None:
        other = cubes.select(compare, {k: v for k, v in labels.items() if k in compare.dims})
        other_value = other["value_smoothed"].reindex(time=time) - offset
        layers.append(marks.line(time, other_value, "the other fit's value", marks.GREEN, "dashed"))
    ratio = f"Σ = {shown(cubes.setting(cell, 'noise_ratio'))} assumed"
    flagged = "flagged" if cubes.is_doubtful(cubes.setting(cell, "flags", ""), "kappa") else ""
    title = phrases(selection(cell), ratio, flagged)
    return marks.chart(layers, title, "year", f"{'de-drifted ' * dedrifted}log price", 290)


def price_and_drift(fit: xr.Dataset, **labels: Any) -> Plot:
    """The log price, its polynomial drift, and what is left of it."""
    cubes.require(fit, "calibrate", "log_price", "drift")
    history = dated(cubes.select(fit, labels), "log_price", "drift")
    time, price, drift = history["time"], history["log_price"], history["drift"]
    layers = [
        marks.line(time, price, "price", marks.INK, width=1),
        marks.line(time, drift, "drift", marks.ORANGE),
        marks.line(time, price - drift, "de-drifted price", width=1),
    ]
    return marks.chart(layers, selection(history), "year", "log price", 290)


def trend_response(fit: xr.Dataset, **labels: Any) -> Plot:
    """Next month's return against the trend, with the fitted tanh. Assets left in are pooled."""
    cubes.require(fit, "calibrate", "trend", "next_return", *RESPONSE)
    axis = cubes.case_axis(fit)
    chosen = cubes.select(fit, labels, keep=[axis])
    fits = cubes.loaded(chosen, "trend", "next_return", "gamma_unidentified", *RESPONSE)
    grid = np.linspace(-3, 3, 121)
    pairs: list[Any] = [np.zeros((0, 2))]
    curves: dict[bool, list[Any]] = {True: [], False: []}
    for one in cubes.members(fits, axis if axis in fits.dims else None):
        pair = np.stack([one["trend"], one["next_return"]], axis=1)
        pair = pair[np.isfinite(pair).all(axis=1)]
        pairs.append(pair / pair.std(axis=0))
        offset, amplitude, slope, shift = (float(one[name]) for name in RESPONSE)
        curve = np.stack([grid, offset + amplitude * np.tanh(slope * grid + shift)], axis=1)
        curves[bool(one["gamma_unidentified"])].append(curve)
    points = pd.DataFrame(np.concatenate(pairs), columns=["trend", "next"]).sort_values("trend")
    window = max(len(points) // 8, 2)
    means = points.rolling(window, center=True).mean().iloc[:: max(len(points) // 400, 1)]
    layers = [marks.rule(y=0)]
    if curves[True]:
        style = {"colour": marks.PALE, "dash": "dashed", "width": 1.2}
        layers.append(marks.strokes(curves[True], "tanh, γ unidentified", **style))
    if curves[False]:
        layers.append(marks.strokes(curves[False], "tanh fit", colour=marks.ORANGE))
    layers.append(marks.line(means["trend"], means["next"], f"mean of {window:,} months"))
    x, y = "trend m / sd(m)", "next return / its sd"
    reach = 1.15 * np.nan_to_num(means["next"].abs().to_numpy()).max(initial=0.3)
    return marks.chart(layers, selection(fits), x, y, 290, xlim=(-3, 3), ylim=(-reach, reach))


def estimate_layers(
    data: xr.Dataset, name: str, places: NDArray[Any], names: Sequence[str], *, upright: bool
) -> list[Any]:
    """Estimates with 1.96 standard errors either side, hollow where a caveat bears on them."""
    values = marks.floats(data[cubes.stored_name(data, name)])
    errors = marks.floats(data[f"{name}_se"]) if f"{name}_se" in data else values * np.nan
    flags = np.broadcast_to(data.get("flags", ""), values.shape)
    if "flagged" in data:  # a rolling calibration's caveats are by window
        flags = np.where(data["flagged"] == 1, flags, "")
    doubtful = np.array([cubes.is_doubtful(text, name) for text in flags])
    order = 1 if upright else -1
    low, high = (places, values - 1.96 * errors)[::order], (places, values + 1.96 * errors)[::order]
    layers = [marks.whiskers(low[0], low[1], high[0], high[1], width=1.2)]
    for label, chosen, fill in (("estimate", ~doubtful, None), ("flagged", doubtful, "white")):
        if (chosen := chosen & np.isfinite(values)).any():
            tips = {
                "at": np.array(names)[chosen].tolist(),
                "estimate": map(number, values[chosen]),
                "standard error": map(number, errors[chosen]),
                "caveats": [text or "none" for text in flags[chosen]],
            }
            x, y = (places[chosen], values[chosen])[::order]
            layers.append(marks.dots(x, y, label, fill=fill, tips=tips))
    return layers


def row_options(names: Sequence[str]) -> dict[str, Any]:
    """One named row a case, from the top down."""
    return {
        "yticks": marks.ticks(names, MOST_ROWS),
        "ylim": (-0.6, len(names) - 0.4),
        "invert_yaxis": True,
        "height": 110 + 19 * min(len(names), MOST_ROWS),
    }


def _each_estimate(
    fits: xr.Dataset, parameters: Sequence[str]
) -> Iterator[tuple[str, xr.Dataset, list[xr.DataArray]]]:
    """Each name, its data, and the two ends of the random walks' range if there is one."""
    for name in [parameters] if isinstance(parameters, str) else parameters:
        if name not in fits.variables:
            raise unknown_name("estimate", name, cubes.results_of(fits))
        ends = [f"{name}_null_low", f"{name}_null_high"]
        data = cubes.loaded(fits, name, f"{name}_se", *ends)
        yield name, data, [data[end] for end in ends] if cubes.has(data, *ends) else []


def estimates(
    fits: xr.Dataset, parameters: Sequence[str] = ("kappa", "beta_gamma"), **where: Any
) -> Plot:
    """Each asset's estimates, with the range that random walks give if `null_test` made them."""
    axis = cubes.case_axis(fits)
    chosen = cubes.select(fits, where, keep=[axis])
    charts = []
    for name, data, bounds in _each_estimate(chosen, parameters):
        names = labels(data[axis]) if axis in data.coords else ["estimate"]
        rows = np.arange(len(names))
        layers = [marks.rule(x=0)] if name in ("kappa", "kappa3", "beta_gamma", "a") else []
        if bounds:
            ends = (bounds[0], rows, bounds[1], rows)
            layers.append(marks.whiskers(*ends, "random walks, 5–95%", colour=marks.PALE, width=9))
        layers += estimate_layers(data, name, rows, names, upright=False)
        x = axis_label(data, cubes.stored_name(data, name))
        charts.append(marks.chart(layers, selection(data, [axis]), x, **row_options(names)))
    return marks.panels(charts)


def estimates_along(
    fits: xr.Dataset,
    along: str = "drift_order",
    parameters: Sequence[str] = ("kappa", "beta_gamma"),
    **where: Any,
) -> Plot:
    """Estimates against the drift order, another axis, or a rolling calibration's `time`.

    One asset shows its errors, or the band of `null_test`. Several assets are a line each.
    """
    if along not in fits.dims:
        raise unknown_name("axis", along, fits.dims)
    axis = cubes.case_axis(fits)
    chosen = cubes.select(fits, where, keep=[axis, along])
    chosen = chosen.isel({axis: 0}) if axis and chosen.sizes.get(axis) == 1 else chosen
    is_number = cubes.is_numeric(chosen[along]) and bool(chosen[along].notnull().all())
    names, options = labels(chosen[along]), {}
    places = marks.floats(chosen[along]) if is_number or along == "time" else np.arange(len(names))
    if along != "time" and (not is_number or len(names) <= 8):
        options["xticks"] = [(places[i].item(), text) for i, text in marks.ticks(names)]
    charts = []
    for name, data, bounds in _each_estimate(chosen, parameters):
        stored = cubes.stored_name(data, name)
        layers = [marks.rule(y=0)]
        if axis in data.dims:
            for i, one in enumerate(list(cubes.members(data, axis))[: marks.MOST_LINES]):
                layers.append(marks.line(places, one[stored], labels(one[axis])[0], **marks.pen(i)))
        else:
            if bounds:
                low, high = bounds
                layers.append(marks.band(places, low, high, "random walks, 5–95%", marks.GREY))
            layers.append(marks.line(places, data[stored]))
            layers += estimate_layers(data, name, places, names, upright=True)
        x = "year in which the window ends" if along == "time" else axis_label(data, along)
        y = axis_label(data, stored)
        crowded = f"the first {marks.MOST_LINES}" * (data.sizes.get(axis, 0) > marks.MOST_LINES)
        title = phrases(selection(data), crowded)
        charts.append(marks.chart(layers, title, x, y, 290, padding=0.05, **options))
    return marks.panels(charts)
