"""Estimates with their errors, by asset, by drift order, or in rolling windows."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from sweeplab.errors import unknown_name
from sweeplab.store.selection import stored_name
from sweeplab.views.drawing import marks
from sweeplab.views.drawing.charts import Plot, chart, panels, row_options, ticks
from sweeplab.views.drawing.scales import year_ticks
from sweeplab.views.reading import cubes
from sweeplab.views.reading.cubes import done
from sweeplab.views.reading.wording import (
    axis_label,
    labels,
    number,
    phrases,
    selection,
    span,
    symbol,
)
from sweeplab.views.subjects.entries import (
    LEVEL,
    CellView,
    CubeView,
    Entry,
    Finder,
    Finding,
    Findings,
    KeptAxes,
)
from sweeplab.views.subjects.walks import loaded_with_walks, misleading_alone

_USUAL = ("kappa", "beta_gamma")
_MOST_WALKED = 12  # values of a setting, each of which costs 99 fits
_LATEST = "latest_mispricing", "probability_reversion"


def _estimate_layers(
    data: xr.Dataset, name: str, places: NDArray[Any], names: Sequence[str], *, upright: bool
) -> list[Any]:
    """Estimates with their 95% intervals, hollow where a caveat bears on them."""
    values = marks.floats(data[stored_name(data, name)])
    errors = marks.floats(data[f"{name}_se"]) if f"{name}_se" in data else values * np.nan
    flags, doubtful = _caveats(data, name, values.shape)
    order = 1 if upright else -1
    ends = values - 1.96 * errors, values + 1.96 * errors
    if cubes.has(data, "log_evidence", f"{name}_low"):  # a posterior's is not symmetric
        ends = marks.floats(data[f"{name}_low"]), marks.floats(data[f"{name}_high"])
    low, high = ((places, end)[::order] for end in ends)
    layers = [marks.whiskers(low[0], low[1], high[0], high[1], width=1.2)]
    for label, chosen, fill in (("estimate", ~doubtful, None), ("flagged", doubtful, "white")):
        if (chosen := chosen & np.isfinite(values)).any():
            tips = {
                "at": np.array(names)[chosen].tolist(),
                "estimate": map(number, values[chosen]),
                "from": map(number, ends[0][chosen]),
                "to": map(number, ends[1][chosen]),
                "caveats": [text or "none" for text in flags[chosen]],
            }
            x, y = (places[chosen], values[chosen])[::order]
            layers.append(marks.dots(x, y, label, fill=fill, tips=tips))
    return layers


def _caveats(data: xr.Dataset, name: str, shape: tuple[int, ...]) -> tuple[Any, Any]:
    """Each estimate's flags, and whether they bear on it."""
    flags = np.broadcast_to(data.get("flags", ""), shape)
    if "flagged" in data:  # a rolling calibration's flags only count the windows that have each
        kinds = {"γ unidentified": "gamma_unidentified", "the fit is flagged": "flagged"}
        raised = zip(*(np.atleast_1d(data[mark]) == 1 for mark in kinds.values()), strict=True)
        flags = np.array(["; ".join(itertools.compress(kinds, window)) for window in raised])
    return flags, np.array([cubes.is_doubtful(text, name) for text in flags])


def _each_estimate(
    fits: xr.Dataset, parameters: Sequence[str]
) -> Iterator[tuple[str, xr.Dataset, list[xr.DataArray]]]:
    """Each name, its data, and the two ends of the random walks' range if there is one."""
    for name in [parameters] if isinstance(parameters, str) else parameters:
        if name not in fits.variables:
            raise unknown_name("estimate", name, cubes.results_of(fits))
        ends = [f"{name}_null_low", f"{name}_null_high"]
        own = [name + suffix for suffix in ("", "_se", "_low", "_high")]
        data = loaded_with_walks(fits, *own, *ends, "log_evidence", "gamma_unidentified")
        yield name, data, [data[end] for end in ends] if cubes.has(data, *ends) else []


def estimates(fits: xr.Dataset, parameters: Sequence[str] = _USUAL, **where: Any) -> Plot:
    """Draw each asset's estimates with their 95% intervals.

    Two-step estimates stand beside the range of random walks. A hollow point carries a caveat.

    Parameters
    ----------
    fits : xarray.Dataset
        A result of `calibrate` or `null_test`, or a cube of them.
    parameters : sequence of str
        The results to draw, a chart each. The default is κ and βγ.
    **where
        A value of each axis that has several. The assets may be left in.

    Returns
    -------
    holoviews.Overlay or holoviews.Layout
        A chart a parameter, with a row an asset.

    Examples
    --------
    >>> import sweeplab as sl
    >>> prices = sl.assets("bundled")["CRUDE"]["prices"]
    >>> fit = sl.calibrate(prices, drift_order=2)
    >>> plot = estimates(fit, ["kappa", "sigma_n"])
    """
    axis = cubes.case_axis(fits)
    chosen = cubes.select(fits, where, keep=[axis])
    charts = []
    for name, data, bounds in _each_estimate(chosen, parameters):
        names = labels(data[axis]) if axis in data.coords else ["estimate"]
        rows = np.arange(len(names))
        layers = (
            [marks.rule(x=0)] if name in ("kappa", "kappa3", "beta_gamma", "a", _LATEST[0]) else []
        )
        if bounds:
            ends = (bounds[0], rows, bounds[1], rows)
            layers.append(marks.whiskers(*ends, "random walks, 5–95%", colour=marks.PALE, width=9))
        layers += _estimate_layers(data, name, rows, names, upright=False)
        x = axis_label(data, stored_name(data, name))
        options = row_options(names)
        if name.startswith("probability_"):
            options["xlim"] = 0, 1
        charts.append(chart(layers, selection(data, [axis]), x, **options))
    return panels(charts)


def estimates_along(
    fits: xr.Dataset,
    along: str = "drift_order",
    parameters: Sequence[str] = _USUAL,
    **where: Any,
) -> Plot:
    """Draw estimates against the drift order, another axis, or time.

    One asset shows its errors, and several are a line each. Two-step estimates stand beside the
    range of random walks.

    Parameters
    ----------
    fits : xarray.Dataset
        A cube of `calibrate` or `null_test`, or a result of `calibrate_rolling`.
    along : str
        An axis of the cube, or "time" for a rolling calibration.
    parameters : sequence of str
        The results to draw, a chart each. The default is κ and βγ.
    **where
        A value of each other axis that has several. The assets may be left in.

    Returns
    -------
    holoviews.Overlay or holoviews.Layout
        A chart a parameter.

    Examples
    --------
    >>> import sweeplab as sl
    >>> prices = sl.assets("bundled")["CRUDE"]["prices"]
    >>> fits = sl.calibrate_rolling(prices, window=240, step=60, resamples=19)
    >>> plot = estimates_along(fits, "time")
    """
    if along not in fits.dims:
        raise unknown_name("axis", along, fits.dims)
    axis = cubes.case_axis(fits)
    chosen = cubes.select_cases(fits, where, along)
    is_number = cubes.is_numeric(chosen[along]) and bool(chosen[along].notnull().all())
    names, options = labels(chosen[along]), {}
    places = marks.floats(chosen[along]) if is_number or along == "time" else np.arange(len(names))
    values = chosen[along].to_numpy()
    at = values if values.dtype.kind == "M" else None
    if along == "time" and at is not None:
        options["xticks"] = year_ticks(at, marks.floats(at))
    elif not is_number or len(names) <= 8:
        options["xticks"] = [(places[i].item(), text) for i, text in ticks(names)]
    charts = []
    for name, data, bounds in _each_estimate(chosen, parameters):
        stored = stored_name(data, name)
        layers = [marks.rule(y=0)]
        if axis in data.dims:
            for i, one in enumerate(list(cubes.members(data, axis))[: marks.MOST_LINES]):
                pen = marks.pen(i)
                if bounds:
                    ends = one[bounds[0].name], one[bounds[1].name]
                    layers.append(marks.band(places, *ends, colour=pen["colour"], alpha=0.07))
                layers.append(marks.line(places, one[stored], labels(one[axis])[0], at=at, **pen))
                if (doubtful := _caveats(one, name, places.shape)[1]).any():
                    spots = places[doubtful], marks.floats(one[stored])[doubtful]
                    layers.append(marks.dots(*spots, "flagged", marks.GREY, fill="white", size=5))
            layers += [marks.swatch("shaded: its random walks", marks.PALE)] * bool(bounds)
        else:
            if bounds:
                low, high = bounds
                layers.append(marks.band(places, low, high, "random walks, 5–95%", marks.GREY))
            layers.append(marks.line(places, data[stored], at=at))
            layers += _estimate_layers(data, name, places, names, upright=True)
        x = "year in which the window ends" if along == "time" else axis_label(data, along)
        y = axis_label(data, stored)
        crowded = f"the first {marks.MOST_LINES}" * (data.sizes.get(axis, 0) > marks.MOST_LINES)
        title = phrases(selection(data), crowded)
        charts.append(chart(layers, title, x, y, 290, padding=0.05, **options))
    return panels(charts)


def _rolling(data: xr.Dataset) -> Findings:
    for name, claim in (
        ("reverting_share", "mean reversion"),
        ("trending_share", "trend following"),
    ):
        yield Finding(
            f"The share of windows in which {claim} goes beyond random walks "
            f"{span(done(data, name))}. Chance alone gives {LEVEL} on average, and far more at "
            "times, since windows overlap."
        )


def _in_windows(cell: xr.Dataset) -> Plot:
    bounds = [f"{name}_null_{end}" for name in _USUAL for end in ("low", "high")]
    return estimates_along(cubes.dated(cell, *_USUAL, *bounds, "gamma_unidentified"), "time")


def _several_cases(cube: xr.Dataset) -> KeptAxes:
    axis = cubes.case_axis(cube)
    return [axis] if axis and cube.sizes[axis] > 1 else None


def _drift_orders(cube: xr.Dataset) -> KeptAxes:
    return [cubes.case_axis(cube), "drift_order"] if cube.sizes.get("drift_order", 0) > 1 else None


def entries_of(cube: xr.Dataset) -> list[Entry]:
    """Two-step estimates along each other setting that was swept, beside their random walks."""
    settings = [a for a in cubes.axes_of(cube) if a not in (cubes.case_axis(cube), "drift_order")]
    return [
        CubeView(
            (*_USUAL, "sigma_n"),
            name=f"along_{along}",
            title=f"Estimates against {symbol(cube, along)}",
            caption="An estimate within its band is what de-drifting makes of a random walk.",
            view=partial(estimates_along, along=along),
            keeps=partial(_with_cases, along),
            most=len(marks.COLOURS),
        )
        for along in settings
        if 1 < cube.sizes[along] <= _MOST_WALKED
        and cubes.is_numeric(cube[along])
        and misleading_alone(cube)
        and "windows" not in cube
    ]


def _with_cases(along: str, cube: xr.Dataset) -> KeptAxes:
    return [cubes.case_axis(cube), along]


ENTRIES: list[Entry] = [
    Finder(("reverting_share", "trending_share", "windows"), _rolling),
    CubeView(
        (*_USUAL, *_LATEST, "value_smoothed"),
        name="estimates",
        title="Estimates",
        caption="Whiskers are 95% intervals, and hollow points carry a caveat. The mispricing and "
        "the points are those given that value pulls, and κ's interval allows for no pull.",
        view=partial(estimates, parameters=(*_LATEST, *_USUAL)),
        keeps=_several_cases,
    ),
    CubeView(
        (*_USUAL, "log_price", "em_iterations"),
        name="estimates",
        title="Estimates",
        caption="Whiskers span 1.96 standard errors either side, and hollow points carry a caveat. "
        "An estimate within its grey range is what de-drifting makes of a random walk.",
        view=estimates,
        keeps=_several_cases,
        most=20,
    ),
    CubeView(
        (*_USUAL, "kappa_null"),
        name="against_null",
        title="Estimates against random walks",
        caption="An estimate within its grey range is what de-drifting makes of a random walk.",
        view=estimates,
        keeps=_several_cases,
    ),
    CubeView(
        (*_USUAL, "observations", "drift_order"),
        name="drift_order",
        title="Estimates against the drift order",
        caption="A finding should survive a change of the polynomial that removes the drift.",
        view=estimates_along,
        keeps=_drift_orders,
        most=len(marks.COLOURS),
    ),
    CellView(
        (*_USUAL, "windows", "time"),
        name="rolling",
        title="Estimates in rolling windows",
        caption="An estimate within the grey band is what de-drifting makes of a random walk. "
        "Hollow points carry a caveat; for βγ, that is mostly an unidentified γ.",
        view=_in_windows,
        most=4,
    ),
]
