"""One calibration's price and value, and its response to the trend."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sweeplab.store.selection import stored_name
from sweeplab.views.drawing import marks
from sweeplab.views.drawing.charts import Plot, chart
from sweeplab.views.reading import cubes
from sweeplab.views.reading.cases import by_case, cell_name
from sweeplab.views.reading.cubes import done
from sweeplab.views.reading.wording import aside, number, phrases, selection, shown, span
from sweeplab.views.subjects.entries import (
    CellView,
    CubeView,
    Entry,
    Finder,
    Finding,
    Findings,
    Headline,
)

_HISTORY = ("log_price", "drift", "value_filtered", "value_smoothed", "value_smoothed_std")
_RESPONSE = ("response_offset", "response_amplitude", "response_slope", "response_shift")


def price_and_value(
    fit: xr.Dataset, *, dedrifted: bool = False, compare: xr.Dataset | None = None, **labels: Any
) -> Plot:
    """The log price, its filtered and smoothed value, and one standard deviation of the latter.

    `compare` adds the smoothed value of another fit, such as the linear beside the cubic.
    """
    cubes.require(fit, "calibrate", *_HISTORY)
    cell = cubes.select(fit, labels)
    history = cubes.dated(cell, *_HISTORY)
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
        rival = cubes.select(compare, {k: v for k, v in labels.items() if k in compare.dims})
        other = rival["value_smoothed"].reindex(time=time) - offset
        layers.append(marks.line(time, other, "the other fit's value", marks.GREEN, dash="dashed"))
    ratio = f"Σ = {shown(cubes.setting(cell, 'noise_ratio'))} assumed"
    flagged = "flagged" if cubes.is_doubtful(cubes.setting(cell, "flags", ""), "kappa") else ""
    title = phrases(selection(cell), ratio, flagged)
    return chart(layers, title, "year", f"{'de-drifted ' * dedrifted}log price", 290)


def price_and_drift(fit: xr.Dataset, **labels: Any) -> Plot:
    """The log price, its polynomial drift, and what is left of it."""
    cubes.require(fit, "calibrate", "log_price", "drift")
    history = cubes.dated(cubes.select(fit, labels), "log_price", "drift")
    time, price, drift = history["time"], history["log_price"], history["drift"]
    layers = [
        marks.line(time, price, "price", marks.INK, width=1),
        marks.line(time, drift, "drift", marks.ORANGE),
        marks.line(time, price - drift, "de-drifted price", width=1),
    ]
    return chart(layers, selection(history), "year", "log price", 290)


def trend_response(fit: xr.Dataset, **labels: Any) -> Plot:
    """Next month's return against the trend, with the fitted tanh. Assets left in are pooled."""
    cubes.require(fit, "calibrate", "trend", "next_return", *_RESPONSE)
    axis = cubes.case_axis(fit)
    chosen = cubes.select(fit, labels, keep=[axis])
    fits = cubes.loaded(chosen, "trend", "next_return", "gamma_unidentified", *_RESPONSE)
    grid = np.linspace(-3, 3, 121)
    pairs: list[Any] = [np.zeros((0, 2))]
    curves: dict[bool, list[Any]] = {True: [], False: []}
    for one in cubes.members(fits, axis if axis in fits.dims else None):
        pair = np.stack([one["trend"], one["next_return"]], axis=1)
        pair = pair[np.isfinite(pair).all(axis=1)]
        pairs.append(pair / pair.std(axis=0))
        offset, amplitude, slope, shift = (float(one[name]) for name in _RESPONSE)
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
    return chart(layers, selection(fits), x, y, 290, xlim=(-3, 3), ylim=(-reach, reach))


def _calibrations(data: xr.Dataset) -> Findings:
    for model in cubes.models(data):
        yield Finding(_estimates(model))
        if model.sizes.get("drift_order", 0) > 1:
            along = cubes.centre(model, [axis := cubes.case_axis(data), "drift_order"])
            kappa = along[stored_name(data, "kappa")].compute()
            move = float((kappa.max("drift_order") - kappa.min("drift_order")).max())
            yield Finding(
                f"Across the drift orders{aside(selection(along, [axis]))}, κ moves by up to "
                f"{number(move)} per month."
            )
    origin = "assumed, or step 2's" if "step2_profile" in data else "assumed and not estimated"
    yield Finding(
        f"Σ is {origin} (it {span(done(data, 'noise_ratio'))}), so σV and the bands around the "
        "value follow from that choice.",
        True,
    )
    yield Finding(
        "De-drifting makes even a random walk revert, and the standard errors ignore that. "
        "Only null_test tells whether κ and βγ are more than an artefact.",
        True,
    )


def _estimates(data: xr.Dataset) -> str:
    fits, where = by_case(data, "kappa", "kappa3", "beta_gamma", "mispricing_smoothed")
    kappa, cubic, gain = (done(fits, name) for name in ("kappa", "kappa3", "beta_gamma"))
    text = f"At {where}: " * bool(where) + f"κ, the {'linear ' * cubic.any().item()}pull towards "
    text += f"value, {span(kappa)} per month"
    if len(kappa) > 1:
        least, greatest = (cell_name(fits, int(f(kappa))) for f in (np.argmin, np.argmax))
        text += f", least in {least} and greatest in {greatest}"
    if cubic.any():
        text += f"; κ₃, the cubic pull, {span(cubic)}"
    text += f". βγ, the response to a small trend, {span(gain)}."
    if (gain < 1).all() and (kappa >= 0).all():
        text += " Below 1, trend followers cannot sustain a cycle in continuous time."
    fits["spread"] = fits["mispricing_smoothed"].std("time")
    return f"{text} The smoothed mispricing's standard deviation {span(done(fits, 'spread'))}."


ENTRIES: list[Entry] = [
    Headline(
        (
            *("kappa", "kappa_se", "kappa3", "kappa3_se", "beta_gamma", "beta_gamma_se"),
            *("gamma", "sigma_n", "noise_ratio", "log_likelihood"),
        )
    ),
    Finder(("kappa", "beta_gamma", "value_smoothed", "mispricing_smoothed"), _calibrations),
    CubeView(
        ("trend", "next_return", *_RESPONSE),
        name="trend_response",
        title="Response to the trend",
        caption="Months are sorted by their trend and averaged, all assets together. A tanh is "
        "fitted to each asset, and is dashed where the data do not tell its steepness γ. The "
        "calibration then uses the straightest response that they allow, not the dashed one.",
        view=trend_response,
        suits_one_cell=True,
    ),
    CellView(
        ("log_price", "drift"),
        name="drift",
        title="Price and drift",
        caption="The model is fitted to what the polynomial drift leaves.",
        view=price_and_drift,
        most=1,
    ),
    CellView(
        _HISTORY,
        name="value",
        title="Price and value",
        caption="The filtered value uses prices up to each month, and the smoothed value all of "
        "them.",
        view=price_and_value,
        most=4,
    ),
    CellView(
        _HISTORY,
        name="value_dedrifted",
        title="Price and value, without the drift",
        caption="The gap between price and value is the mispricing.",
        view=partial(price_and_value, dedrifted=True),
    ),
]
