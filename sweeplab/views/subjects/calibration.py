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
from sweeplab.views.reading.cases import cell_name
from sweeplab.views.reading.cubes import done
from sweeplab.views.reading.wording import (
    aside,
    count,
    listed,
    number,
    phrases,
    selection,
    shown,
    span,
)
from sweeplab.views.subjects.entries import (
    CellView,
    CubeView,
    Entry,
    Finder,
    Finding,
    Findings,
    Headline,
    cells_at,
)
from sweeplab.views.subjects.histories import bands, gap_remark, with_gaps
from sweeplab.views.subjects.walks import loaded_with_walks

_HISTORY = ("log_price", "drift", "value_filtered", "value_smoothed", "value_smoothed_std")
_MOST_COMPARED = _MOST_CURVES = 20
_DRAWN = "beta_draws", "gamma_draws"
_RESPONSE = ("response_offset", "response_amplitude", "response_slope", "response_shift")


def price_and_value(
    fit: xr.Dataset, *, dedrifted: bool = False, compare: xr.Dataset | None = None, **labels: Any
) -> Plot:
    """Draw the log price with its filtered and smoothed value, and the latter's 95% band.

    The filtered value uses the prices up to each month, and the smoothed value all of them. Months
    without a price are a gap.

    Parameters
    ----------
    fit : xarray.Dataset
        A result of `calibrate`, or a cube of them.
    dedrifted : bool
        Whether to subtract the drift from every line.
    compare : xarray.Dataset, optional
        Another fit of the same prices, such as the linear beside the cubic. Its smoothed value is
        added.
    **labels
        A value of each axis that has several, such as ``asset="US"``.

    Returns
    -------
    holoviews.Overlay
        One chart, along the years.

    Examples
    --------
    >>> import sweeplab as sl
    >>> prices = sl.assets("bundled")["CRUDE"]["prices"]
    >>> fit = sl.calibrate(prices, drift_order=2)
    >>> plot = price_and_value(fit, dedrifted=True)
    """
    cubes.require(fit, "calibrate", *_HISTORY)
    cell = cubes.select(fit, labels)
    ends = "mispricing_smoothed_high", "mispricing_smoothed_low"
    history = with_gaps(cell, *_HISTORY, *ends)
    time, spread = history["time"], 1.96 * history["value_smoothed_std"]
    offset = history["drift"] if dedrifted else 0
    value = history["value_smoothed"] - offset
    low, high = value - spread, value + spread
    if cubes.has(history, *ends):
        low, high = (history["log_price"] - history[end] - offset for end in ends)
    layers = [
        *bands(time, low, high, "smoothed value, 95% band"),
        marks.line(time, history["log_price"] - offset, "price", marks.INK, width=1),
        marks.line(
            time, history["value_filtered"] - offset, "filtered value", marks.ORANGE, width=1
        ),
        marks.line(time, value, "smoothed value, 95% band"),
    ]
    if compare is not None:
        rival = cubes.select(compare, {k: v for k, v in labels.items() if k in compare.dims})
        other = rival["value_smoothed"].reindex(time=time) - offset
        layers.append(marks.line(time, other, "the other fit's value", marks.GREEN, dash="dashed"))
    ratio = f"Σ = {shown(cubes.setting(cell, 'noise_ratio'))} assumed"
    ratio = "if value pulls" if cubes.has(history, *ends) else ratio
    flagged = "flagged" if cubes.is_doubtful(cubes.setting(cell, "flags", ""), "kappa") else ""
    title = phrases(
        "Price and value" + " without the drift" * dedrifted, selection(cell), ratio, flagged
    )
    return chart(layers, title, "year", "de-drifted " * dedrifted + _log_price(cell), 290)


def _log_price(cell: xr.Dataset) -> str:
    """A relative fit's `log_price` is that of a ratio."""
    anchor = cubes.setting(cell, "anchor")
    return f"log of the price over {anchor}" if anchor else "log price"


def price_and_drift(fit: xr.Dataset, **labels: Any) -> Plot:
    """Draw the log price, its drift, and the difference of the two.

    Parameters
    ----------
    fit : xarray.Dataset
        A result of `calibrate`, or a cube of them.
    **labels
        A value of each axis that has several, such as ``asset="US"``.

    Returns
    -------
    holoviews.Overlay
        One chart, along the years.

    Examples
    --------
    >>> import sweeplab as sl
    >>> prices = sl.assets("bundled")["CRUDE"]["prices"]
    >>> fit = sl.calibrate(prices, drift_order=2)
    >>> plot = price_and_drift(fit)
    """
    cubes.require(fit, "calibrate", "log_price", "drift")
    history = with_gaps(cell := cubes.select(fit, labels), "log_price", "drift")
    time, price, drift = history["time"], history["log_price"], history["drift"]
    layers = [
        marks.line(time, price, "price", marks.INK, width=1),
        marks.line(time, drift, "drift", marks.ORANGE),
        marks.line(time, price - drift, "de-drifted price", width=1),
    ]
    return chart(
        layers, phrases("Price and drift", selection(history)), "year", _log_price(cell), 290
    )


def trend_response(fit: xr.Dataset, **labels: Any) -> Plot:
    """Draw next month's return against the trend, with the fitted tanh.

    Months are sorted by their trend and averaged, all assets together. A posterior shows the
    responses of some of its draws.

    Parameters
    ----------
    fit : xarray.Dataset
        A result of `calibrate`, or a cube of them.
    **labels
        A value of each axis that has several. The assets may be left in.

    Returns
    -------
    holoviews.Overlay
        One chart, with both axes in standard deviations.

    Examples
    --------
    >>> import sweeplab as sl
    >>> prices = sl.assets("bundled")["CRUDE"]["prices"]
    >>> fit = sl.calibrate(prices, drift_order=2)
    >>> plot = trend_response(fit)
    """
    shape = _DRAWN if "beta_draws" in fit else _RESPONSE
    cubes.require(fit, "calibrate", "trend", "next_return", *shape)
    axis = cubes.case_axis(fit)
    chosen = cubes.select(fit, labels, keep=[axis])
    fits = cubes.loaded(chosen, "trend", "next_return", "gamma_unidentified", *shape)
    grid = np.linspace(-3, 3, 121)
    pairs: list[Any] = [np.zeros((0, 2))]
    curves: dict[bool, list[Any]] = {True: [], False: []}
    for one in cubes.members(fits, axis if axis in fits.dims else None):
        pair = np.stack([one["trend"], one["next_return"]], axis=1)
        pair = pair[np.isfinite(pair).all(axis=1)]
        pairs.append(pair / pair.std(axis=0))
        if shape == _DRAWN:
            across, up = pair.std(axis=0)
            for beta, gamma in zip(
                *(one[name].to_numpy()[:_MOST_CURVES] for name in shape), strict=True
            ):
                curves[True].append(np.stack([grid, beta / up * np.tanh(gamma * across * grid)], 1))
            continue
        offset, amplitude, slope, shift = (float(one[name]) for name in _RESPONSE)
        curve = np.stack([grid, offset + amplitude * np.tanh(slope * grid + shift)], axis=1)
        curves[bool(one["gamma_unidentified"])].append(curve)
    points = pd.DataFrame(np.concatenate(pairs), columns=["trend", "next"]).sort_values("trend")
    window = max(len(points) // 8, 2)
    means = points.rolling(window, center=True).mean().iloc[:: max(len(points) // 400, 1)]
    layers = [marks.rule(y=0)]
    if curves[True]:
        label = "posterior draws" if shape == _DRAWN else "tanh, γ unidentified"
        style = {"colour": marks.PALE, "dash": "dashed", "width": 1.2}
        layers.append(marks.strokes(curves[True], label, **style))
    if curves[False]:
        layers.append(marks.strokes(curves[False], "tanh fit", colour=marks.ORANGE))
    layers.append(marks.line(means["trend"], means["next"], f"mean of {window:,} months"))
    x, y = "trend m / sd(m)", "next return / its sd"
    reach = 1.15 * np.nan_to_num(means["next"].abs().to_numpy()).max(initial=0.3)
    title = phrases("Response to the trend", selection(fits))
    return chart(layers, title, x, y, 290, xlim=(-3, 3), ylim=(-reach, reach))


def _calibrations(data: xr.Dataset) -> Findings:
    for model in cubes.models(data):
        yield _estimates(model)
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
        "This is the paper's two-step estimator. De-drifting makes even a random walk revert, so κ "
        "and βγ mean something only beside the range of random walks. null_test gives p-values.",
        True,
    )


def _estimates(data: xr.Dataset) -> Finding:
    axis, named = cubes.case_axis(data), list[int]()
    few = cubes.first_cases(cubes.centre(data, [axis]), _MOST_COMPARED)
    fits = loaded_with_walks(few, "kappa", "beta_gamma")
    sentences = [f"At {where}:"] if (where := selection(fits, [axis])) else []
    for name, meaning in (("kappa", "κ, the pull towards value,"), ("beta_gamma", "βγ")):
        values, low, high = (done(fits, name + end) for end in ("", "_null_low", "_null_high"))
        if len(values) == 1:
            walks = f"{number(low[0])} to {number(high[0])}"
            sentences.append(f"{meaning} is {number(values[0])}, and random walks give {walks}.")
            continue
        named += (ranks := np.flatnonzero(values > high).tolist())
        above = [cell_name(fits, rank) for rank in ranks]
        sentences.append(
            f"{meaning} lies above 95% of random walks in {len(above)} of "
            f"{count(len(values), 'fit')}{aside(listed(above))}."
        )
    if axis and data.sizes[axis] > _MOST_COMPARED:
        sentences.append(f"These are the first of {data.sizes[axis]:,}; null_test compares all.")
    return Finding(" ".join(sentences), cells=cells_at(fits, named))


ENTRIES: list[Entry] = [
    # A two-step κ and βγ stand in the figures, beside their random walks.
    Headline(("sigma_n", "sigma_n_se", "noise_ratio", "log_likelihood", "em_iterations")),
    Finder(("kappa", "beta_gamma", "log_price", "em_iterations"), _calibrations),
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
        ("log_price", "drift", "em_iterations"),
        name="drift",
        title="Price and drift",
        caption="The model is fitted to what the polynomial drift leaves.",
        view=price_and_drift,
        remark=gap_remark,
        most=1,
    ),
    CellView(
        (*_HISTORY, "probability_reversion"),
        name="value",
        title="Price and value",
        caption="The filtered value uses prices up to each month, and the smoothed value all of "
        "them.",
        view=price_and_value,
        remark=gap_remark,
        most=4,
    ),
    CellView(
        (*_HISTORY, "em_iterations"),
        name="value",
        title="Price and value",
        caption="Both values have hindsight, since the drift and the parameters come from the "
        "whole series.",
        view=price_and_value,
        remark=gap_remark,
        most=4,
    ),
    CellView(
        (*_HISTORY, "em_iterations"),
        name="value_dedrifted",
        title="Price and value, without the drift",
        caption="The gap between price and value is the mispricing.",
        view=partial(price_and_value, dedrifted=True),
        remark=gap_remark,
    ),
]
