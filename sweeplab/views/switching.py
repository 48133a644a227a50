"""The second paper: fundamental value, beliefs, regimes and the forecast contest."""

from typing import Any

import numpy as np
import xarray as xr

from sweeplab.views import cubes, marks
from sweeplab.views.calibration import dated
from sweeplab.views.marks import Plot
from sweeplab.views.wording import number, phrases, selection, shown


def model_name(model: object) -> str:
    return str(model).replace("_", " ").replace("chiarella", "Chiarella")


def _title(cell: xr.Dataset, *more: str) -> str:
    flags = cubes.setting(cell, "flags")
    flagged = flags and ("flagged" if len(flags) > 30 else f"flagged: {flags}")
    return phrases(selection(cell), *more, flagged)


def price_and_fundamental(data: xr.Dataset, **labels: Any) -> Plot:
    """The log price and the value that its dividends imply."""
    cubes.require(data, "gordon_fundamental or fit_state_space", "log_price", "fundamental")
    history = dated(cubes.select(data, labels), "log_price", "fundamental")
    layers = [
        marks.line(history["time"], history["log_price"], "price", marks.INK, width=1.2),
        marks.line(history["time"], history["fundamental"], "fundamental value"),
    ]
    return marks.chart(layers, _title(history), "year", "log price", 290)


def beliefs(fit: xr.Dataset, **labels: Any) -> Plot:
    """The chartists' belief of `fit_state_space`, or their reaction β of `fit_switching`."""
    is_switching = "filtered_probability" in fit
    name = cubes.stored_name(fit, "beta" if is_switching else "belief")
    cubes.require(fit, "fit_state_space or fit_switching", name)
    cell = cubes.select(fit, labels)
    history = dated(cell, "filtered_probability" if is_switching else "log_price", name)
    layers = [marks.rule(y=0), marks.line(history["time"], history[name], width=1.2)]
    if is_switching:
        return marks.chart(layers, _title(history), "year", "chartists' reaction β", 290)
    share = cubes.setting(cell, "chartist_share")
    assumed = "needs beta or chartist_share" if share is None else f"share {shown(share)} assumed"
    return marks.chart(layers, _title(history, assumed), "year", "belief (log price)", 290)


def regime_probabilities(fit: xr.Dataset, **labels: Any) -> Plot:
    """The probability that chartists rule the market, month by month."""
    names = ("smoothed_probability", "filtered_probability")
    cubes.require(fit, "fit_switching", *names)
    history = dated(cubes.select(fit, labels), *names)
    layers = [
        marks.band(history["time"], 0, history[names[0]], "from all prices", marks.SKY, 0.55),
        marks.line(history["time"], history[names[1]], "from prices so far", marks.INK, width=0.9),
    ]
    y = "probability of the chartists' regime"
    return marks.chart(layers, _title(history), "year", y, 290, ylim=(0, 1.02))


def forecast_ratios(contest: xr.Dataset, **labels: Any) -> Plot:
    """Each model's RMSE and MAE over the benchmark's. A filled point differs at the 5% level."""
    tests = {"rmse_ratio": "dm_p", "mae_ratio": "dm_absolute_p"}
    cubes.require(contest, "compare_forecasts", *tests, *tests.values())
    cell = cubes.loaded(cubes.select(contest, labels), *tests, *tests.values())
    horizons, charts = cell["horizon"].to_numpy(), []
    for name, p_name in tests.items():
        layers = [marks.rule(y=1)]
        for index, model in enumerate(cell["model"].to_numpy()):
            ratios, p_values = (marks.floats(cell[n].isel(model=index)) for n in (name, p_name))
            if np.isnan(ratios).all() or (ratios == 1).all():
                continue
            pen = marks.pen(index - 1 if index else cell.sizes["model"] - 1)
            layers.append(marks.line(horizons, ratios, model_name(model), **pen))
            if (differs := p_values <= 0.05).any():
                tips = {"Diebold–Mariano p": map(number, p_values[differs])}
                layers.append(
                    marks.dots(horizons[differs], ratios[differs], "", pen["colour"], tips=tips)
                )
        benchmark = model_name(cubes.setting(cell, "benchmark", "benchmark"))
        y = f"{name[:-6].upper()} over the {benchmark}'s"
        title = _title(cell.drop_vars("benchmark", errors="ignore"))
        charts.append(marks.chart(layers, title, "horizon (months)", y, 300, padding=0.05))
    return marks.panels(charts)
