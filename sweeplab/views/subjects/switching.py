"""The second paper: fundamental value, beliefs, regimes and the forecast contest."""

from typing import Any

import numpy as np
import xarray as xr

from sweeplab.store.selection import stored_name
from sweeplab.views.drawing import marks
from sweeplab.views.drawing.charts import Plot, chart, panels
from sweeplab.views.reading import cubes
from sweeplab.views.reading.cases import cell_name
from sweeplab.views.reading.cubes import done
from sweeplab.views.reading.wording import count, number, phrases, selection, shares, shown, span
from sweeplab.views.subjects.entries import (
    LEVEL,
    CellView,
    Entry,
    Finder,
    Finding,
    Findings,
    Headline,
    cells_at,
)


def _model_name(model: object) -> str:
    return str(model).replace("_", " ").replace("chiarella", "Chiarella")


def _title(cell: xr.Dataset, *more: str) -> str:
    flags = cubes.setting(cell, "flags")
    flagged = flags and ("flagged" if len(flags) > 30 else f"flagged: {flags}")
    return phrases(selection(cell), *more, flagged)


def price_and_fundamental(data: xr.Dataset, **labels: Any) -> Plot:
    """Draw the log price and the log value that its dividends imply.

    Parameters
    ----------
    data : xarray.Dataset
        A result of `gordon_fundamental` or `fit_state_space`, or a cube of them.
    **labels
        A value of each axis that has several, such as ``asset="US"``.

    Returns
    -------
    holoviews.Overlay
        One chart, along the years.

    Examples
    --------
    >>> import sweeplab as sl
    >>> prices = sl.assets("bundled")["US"]["prices"].loc["1990":]
    >>> dividends = 0.002 * prices.rolling(60, min_periods=1).mean()  # made up
    >>> plot = price_and_fundamental(sl.gordon_fundamental(prices, dividends))
    """
    cubes.require(data, "gordon_fundamental or fit_state_space", "log_price", "fundamental")
    history = cubes.dated(cubes.select(data, labels), "log_price", "fundamental")
    layers = [
        marks.line(history["time"], history["log_price"], "price", marks.INK, width=1.2),
        marks.line(history["time"], history["fundamental"], "fundamental value"),
    ]
    return chart(layers, _title(history), "year", "log price", 290)


def beliefs(fit: xr.Dataset, **labels: Any) -> Plot:
    """Draw the chartists' belief in the state-space model, or their reaction β under switching.

    Parameters
    ----------
    fit : xarray.Dataset
        A result of `fit_state_space` or `fit_switching`, or a cube of them.
    **labels
        A value of each axis that has several, such as ``asset="US"``.

    Returns
    -------
    holoviews.Overlay
        One chart, along the years.

    Examples
    --------
    >>> import sweeplab as sl
    >>> prices = sl.assets("bundled")["US"]["prices"].loc["1990":]
    >>> plot = beliefs(sl.fit_switching(prices))
    """
    is_switching = "filtered_probability" in fit
    name = stored_name(fit, "beta" if is_switching else "belief")
    cubes.require(fit, "fit_state_space or fit_switching", name)
    cell = cubes.select(fit, labels)
    history = cubes.dated(cell, "filtered_probability" if is_switching else "log_price", name)
    layers = [marks.rule(y=0), marks.line(history["time"], history[name], width=1.2)]
    if is_switching:
        return chart(layers, _title(history), "year", "chartists' reaction β", 290)
    share = cubes.setting(cell, "chartist_share")
    assumed = "needs beta or chartist_share" if share is None else f"share {shown(share)} assumed"
    return chart(layers, _title(history, assumed), "year", "belief (log price)", 290)


def regime_probabilities(fit: xr.Dataset, **labels: Any) -> Plot:
    """Draw the probability that chartists rule the market, month by month.

    Parameters
    ----------
    fit : xarray.Dataset
        A result of `fit_switching`, or a cube of them.
    **labels
        A value of each axis that has several, such as ``asset="US"``.

    Returns
    -------
    holoviews.Overlay
        One chart, with the filtered and the smoothed probability.

    Examples
    --------
    >>> import sweeplab as sl
    >>> prices = sl.assets("bundled")["US"]["prices"].loc["1990":]
    >>> plot = regime_probabilities(sl.fit_switching(prices))
    """
    names = ("smoothed_probability", "filtered_probability")
    cubes.require(fit, "fit_switching", *names)
    history = cubes.dated(cubes.select(fit, labels), *names)
    layers = [
        marks.band(history["time"], 0, history[names[0]], "from all prices", marks.SKY, alpha=0.55),
        marks.line(history["time"], history[names[1]], "from prices so far", marks.INK, width=0.9),
    ]
    y = "probability of the chartists' regime"
    return chart(layers, _title(history), "year", y, 290, ylim=(0, 1.02))


def forecast_ratios(contest: xr.Dataset, **labels: Any) -> Plot:
    """Draw each model's forecast errors over the benchmark's, by horizon.

    A dot marks a Diebold–Mariano test that rejects equal accuracy at the 5% level.

    Parameters
    ----------
    contest : xarray.Dataset
        A result of `compare_forecasts`, or a cube of them.
    **labels
        A value of each axis that has several, such as ``asset="US"``.

    Returns
    -------
    holoviews.Layout
        A chart of the ratios of RMSE, and one of MAE.

    Examples
    --------
    >>> import sweeplab as sl
    >>> prices = sl.assets("bundled")["US"]["prices"].loc["1990":]
    >>> contest = sl.compare_forecasts(prices, window=300, models=["random_walk", "drift"])
    >>> plot = forecast_ratios(contest)
    """
    tests = {"rmse_ratio": "dm_p", "mae_ratio": "dm_absolute_p"}
    cubes.require(contest, "compare_forecasts", *tests, *tests.values())
    cell = cubes.loaded(cubes.select(contest, labels), *tests, *tests.values())
    horizons, charts = cell["horizon"].to_numpy(), []
    benchmark = _model_name(cubes.setting(cell, "benchmark", "benchmark"))
    for name, p_name in tests.items():
        layers = []
        for index, model in enumerate(cell["model"].to_numpy()):
            ratios, p_values = (marks.floats(cell[n].isel(model=index)) for n in (name, p_name))
            if np.isnan(ratios).all() or (ratios == 1).all():
                continue
            pen = marks.pen(index - 1 if index else cell.sizes["model"] - 1)
            layers.append(marks.line(horizons, ratios, _model_name(model), **pen))
            if (differs := p_values <= LEVEL).any():
                tips = {"Diebold–Mariano p": map(number, p_values[differs])}
                layers.append(
                    marks.dots(horizons[differs], ratios[differs], "", pen["colour"], tips=tips)
                )
        # Drawn last and as data, so that it is neither hidden nor left outside the axis's range.
        ends, label = horizons[[0, -1]] + [-0.5, 0.5], f"{benchmark} (the benchmark)"
        layers.append(marks.line(ends, [1, 1], label, marks.INK, dash="dashed", width=1.2))
        y = f"{name[:-6].upper()} over the {benchmark}'s"
        title = _title(cell.drop_vars("benchmark", errors="ignore"))
        charts.append(chart(layers, title, "horizon (months)", y, 300, padding=0.05))
    return panels(charts)


def _fundamental(data: xr.Dataset) -> Findings:
    spread = data.assign(spread=data["mispricing"].std("time"))
    yield Finding(
        f"The mean dividend yield {span(done(data, 'dividend_yield'))} a year, and the standard "
        f"deviation of the log price about the dividends' value {span(done(spread, 'spread'))}."
    )


def _state_space(data: xr.Dataset) -> Findings:
    yield Finding(
        f"a, the chartists' share times their reaction, {span(done(data, 'a'))}, and the cycle "
        f"that it implies is {shares(done(data, 'cycle'))}."
    )
    yield Finding("The data tell that product only, so any share or β shown is assumed.", True)


def _switching(data: xr.Dataset) -> Findings:
    yield Finding(f"a, the chartists' coefficient on the last return, {span(done(data, 'a'))}.")
    yield Finding(
        f"The expected length of a fundamentalist spell {span(done(data, 'duration_f'))} months, "
        f"and that of a chartist spell {span(done(data, 'duration_c'))}."
    )


def _forecasts(data: xr.Dataset) -> Findings:
    if "benchmark" in data.dims:
        walk = np.flatnonzero(data["benchmark"].to_numpy() == "random_walk")
        data = data.isel(benchmark=walk[0] if walk.size else 0)
    benchmark = _model_name(cubes.setting(data, "benchmark", "benchmark"))
    data = cubes.loaded(data, "rmse_ratio", "dm", "dm_p")
    for index, model in enumerate(data["model"].to_numpy()):
        one = data.isel(model=index)
        if not (tests := int(one["dm_p"].count())):
            continue
        won, lost = (
            ((one["dm_p"] <= LEVEL) & (sign * one["dm"] > 0)).sum("horizon") for sign in (1, -1)
        )
        wins = done(one.assign(wins=won), "wins")
        best = [int(wins.argmax())] if wins.any() and wins.size > 1 else []
        yield Finding(
            f"{_model_name(model)}: its RMSE over the {benchmark}'s "
            f"{span(one['rmse_ratio'].to_numpy().ravel())}. Of {count(tests, 'test')} at the 5% "
            f"level, it wins {wins.sum():,} and loses {int(lost.sum()):,}."
            + "".join(f" It wins most often at {cell_name(one, rank)}." for rank in best),
            cells=cells_at(one, best),
        )
    yield Finding(
        "The tests at different horizons overlap, and are not corrected for their number.", True
    )


ENTRIES: list[Entry] = [
    Headline(("a", "a_se", "sigma", "log_likelihood", "cycle", "period", "restriction_p")),
    Headline(("a", "a_se", "sigma_f", "sigma_c", "p_ff", "p_cc", "log_likelihood")),
    Finder(("fundamental", "dividend_yield", "adf"), _fundamental),
    Finder(("a", "cycle", "like_random_walk"), _state_space),
    Finder(("a", "duration_f", "duration_c"), _switching),
    Finder(("rmse_ratio", "dm", "dm_p"), _forecasts),
    CellView(
        ("log_price", "fundamental"),
        name="fundamental",
        title="Price and fundamental value",
        caption="The value is what the dividends are worth in Gordon's growth model.",
        view=price_and_fundamental,
    ),
    CellView(
        ("belief", "like_random_walk"),
        name="beliefs",
        title="The chartists' belief",
        caption="Its scale rests on the assumed share of chartists, and its shape does not.",
        view=beliefs,
        applies=lambda cell: bool(cell["belief"].notnull().any()),
    ),
    CellView(
        ("filtered_probability", "smoothed_probability"),
        name="regimes",
        title="Regime probabilities",
        caption="Which regime is the chartists' is an assumption about the variances.",
        view=regime_probabilities,
        most=4,
    ),
    CellView(
        ("filtered_probability", "beta"),
        name="reaction",
        title="The chartists' reaction",
        caption="β is a over the chartists' probability, and is left out where that is near zero.",
        view=beliefs,
    ),
    CellView(
        ("rmse_ratio", "mae_ratio", "dm_p", "dm_absolute_p"),
        name="forecasts",
        title="Forecast errors by horizon",
        caption="Below the dashed line, a model beats the benchmark. A dot marks a "
        "Diebold–Mariano test that rejects equal accuracy at 5%.",
        view=forecast_ratios,
        most=4,
    ),
]
