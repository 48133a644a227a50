"""The forecasters. Each is handed one window, and so can see nothing else."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sweeplab.analyses.chiarella.definition import monthly_step
from sweeplab.analyses.switching.sample import has_noise
from sweeplab.errors import InputError
from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.calibration.fit import Options, fit_model
from sweeplab.numerics.switching import linear
from sweeplab.numerics.switching.chiarella_forecast import (
    evidence_weight,
    expected_chiarella_returns,
)
from sweeplab.numerics.switching.regimes import Form, expected_returns


class Window(NamedTuple):
    prices: Floats
    log_prices: Floats
    dividends: Floats | None


class Settings(NamedTuple):
    months: int  # the longest horizon
    growth: str
    form: Form
    chartists: str
    starts: int
    seed: int
    chiarella: Options
    shrink: bool


class Forecast(NamedTuple):
    changes: Floats  # of the log price, from the origin to each coming month
    sound: bool = True  # the fit converged, and nothing collapsed


def random_walk(window: Window, settings: Settings) -> Forecast:
    return Forecast(np.zeros(settings.months))


def drift(window: Window, settings: Settings) -> Forecast:
    mean = (window.log_prices[-1] - window.log_prices[0]) / (window.log_prices.size - 1)
    return Forecast(mean * np.arange(1.0, settings.months + 1))


def _nothing_to_fit(window: Window, settings: Settings) -> Forecast:
    return drift(window, settings)._replace(sound=False)


def state_space(window: Window, settings: Settings) -> Forecast:
    """Gordon's constants come from the window, and the fundamental stays at its last value."""
    assert window.dividends is not None
    fundamental = linear.gordon(window.prices, window.dividends, settings.growth == "annual")[0]
    x = window.log_prices - fundamental
    if np.ptp(x) < linear.LEAST_MISPRICING:
        return _nothing_to_fit(window, settings)
    a = linear.fit_linear(x).a
    return Forecast(linear.expected_deviations(a, x[-1], x[-2], settings.months) - x[-1])


def switching(window: Window, settings: Settings) -> Forecast:
    returns, form = np.diff(window.log_prices), settings.form
    if not has_noise(returns):
        return _nothing_to_fit(window, settings)
    regression = form.regression(returns)
    fit = form.search(regression, settings.chartists, settings.starts, settings.seed)
    model = form.regimes(regression.parameters(fit.theta))
    chartists = regression.probabilities(fit.theta)[0][1, -1]
    means = expected_returns(model, returns[-1], returns[-2], chartists, settings.months)
    return Forecast(means.cumsum(), fit.converged and not fit.collapsed)


def chiarella_linear(window: Window, settings: Settings) -> Forecast:
    return _chiarella(window, settings, "linear")


def chiarella_cubic(window: Window, settings: Settings) -> Forecast:
    return _chiarella(window, settings, "cubic")


def _chiarella(window: Window, settings: Settings, model: str) -> Forecast:
    """A polynomial is wild beyond its data, so the drift goes on at the window's mean rate."""
    try:
        fit = fit_model(window.log_prices, settings.chiarella._replace(model=model))
    except InputError:  # the drift leaves no residual
        return _nothing_to_fit(window, settings)
    means = expected_chiarella_returns(
        monthly_step(fit.options.lag), fit, settings.months, settings.seed
    )
    means *= evidence_weight(fit) if settings.shrink else 1.0
    return Forecast(drift(window, settings).changes + means.cumsum(), fit.estimate.converged)


CONTESTANTS: dict[str, Callable[[Window, Settings], Forecast]] = {
    each.__name__: each
    for each in (random_walk, drift, state_space, switching, chiarella_linear, chiarella_cubic)
}


def nesting(benchmark: str, intercepts: bool) -> list[str]:
    """The models of which the benchmark is a special case."""
    with_drift = ["chiarella_linear", "chiarella_cubic", *(["switching"] if intercepts else [])]
    return {
        "random_walk": ["drift", "switching", *with_drift],
        "drift": with_drift,
        "chiarella_linear": ["chiarella_cubic"],
    }.get(benchmark, [])
