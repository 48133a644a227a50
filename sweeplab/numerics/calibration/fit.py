"""From log prices to a fitted model: the drift, then α, then γ, then the rest.

fit = fit_model(log_prices, Options(model="cubic", filter="moments"))
fit.estimate.parameters.kappa3, fit.gamma
value = fit.series.drift + fit.values().smoothed
"""

from typing import NamedTuple

import numpy as np

from sweeplab.errors import InputError
from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.calibration import cubic
from sweeplab.numerics.calibration.drift import default_order, fit_drift
from sweeplab.numerics.calibration.em import em_start, fit_em
from sweeplab.numerics.calibration.gaussian import (
    gaussian_values,
    kalman_log_likelihood,
    run_filter,
)
from sweeplab.numerics.calibration.lattice import Lattice
from sweeplab.numerics.calibration.linear import fit_linear
from sweeplab.numerics.calibration.records import (
    Dedrifted,
    Estimate,
    Observed,
    Parameters,
    Values,
    spread,
)
from sweeplab.numerics.calibration.response import Response
from sweeplab.numerics.calibration.trend import sharpe_alpha, trend_signal


class Options(NamedTuple):
    """How to fit. What is None comes from the data."""

    model: str = "linear"  # or "cubic"
    drift_order: int | None = None
    alpha: float | None = 0.2
    gamma: float | None = None
    noise_ratio: float = 3.87
    lag: int = 1
    filter: str = "moments"  # for the cubic model; or "grid" or "unscented"
    method: str = "likelihood"  # or "em"


class Fit(NamedTuple):
    """A model fitted to one series."""

    options: Options
    series: Dedrifted
    gamma: float
    response: Response | None  # what γ came from, unless it was given
    observed: Observed
    estimate: Estimate

    def values(self) -> Values:
        """The de-drifted value; add `series.drift` to set it beside the log prices."""
        return filter_values(self.estimate.parameters, self.observed, self.options.filter)

    def covariance(self) -> Floats:
        """The inverse observed information of κ, κ₃, β, σN and v0, with all else held."""
        if self.estimate.covariance is not None:
            return self.estimate.covariance
        parameters = self.estimate.parameters
        return cubic.observed_covariance(parameters, self.observed, self.options.filter)


def fit_model(log_prices: Floats, options: Options) -> Fit:
    """Run every step of a calibration on monthly log prices."""
    return fit_dedrifted(dedrift(log_prices, options), options)


def dedrift(log_prices: Floats, options: Options) -> Dedrifted:
    """Take the drift out, and settle α."""
    order = default_order(log_prices.size) if options.drift_order is None else options.drift_order
    drift = fit_drift(log_prices, order)
    prices = log_prices - drift
    returns = prices[1:] - prices[:-1]
    if not spread(returns[:-2]) > 1e-10:  # the last two returns reach no trend that is used
        raise InputError(
            f"Nothing is left to fit once a drift of order {order} is taken out: the prices are "
            "constant, or follow a smooth curve. Use a period in which they move freely."
        )
    alpha = sharpe_alpha(returns, options.lag) if options.alpha is None else float(options.alpha)
    trend = trend_signal(returns, alpha, options.lag)
    return Dedrifted(order, alpha, drift, prices, returns, trend)


def fit_dedrifted(series: Dedrifted, options: Options, response: Response | None = None) -> Fit:
    """Settle γ, from a class's `response` if there is one, and estimate the rest."""
    if options.gamma is None:
        response = response or Response([series])
        gamma = response.estimate()[0] / spread(series.trend[:-1])
    else:
        gamma, response = float(options.gamma), None
    observed = observe(series, gamma)
    return Fit(options, series, gamma, response, observed, estimate(observed, options))


def observe(series: Dedrifted, gamma: float) -> Observed:
    """What the filters see."""
    return Observed(series.prices[:-1], series.returns, np.tanh(gamma * series.trend[:-1]))


def estimate(observed: Observed, options: Options) -> Estimate:
    """Estimate κ, κ₃, β, σN and v0."""
    ratio, is_cubic = float(options.noise_ratio), options.model == "cubic"
    if options.method == "em":
        start = em_start(observed, ratio, is_cubic)
        return fit_em(observed, start, sixth=cubic.sixth_moment(options.filter))
    if is_cubic:
        return cubic.fit_cubic(observed, ratio, options.filter)
    return fit_linear(observed, ratio)


def log_likelihood(parameters: Parameters, observed: Observed, filter: str = "moments") -> float:
    """The total log-likelihood at any parameters. With κ₃ = 0 every filter is Kalman's."""
    if not parameters.kappa3:
        return kalman_log_likelihood(parameters, observed)
    if cubic.needs_lattice(parameters, filter):
        return Lattice(parameters, observed).log_likelihood(parameters)
    states = np.empty((2, observed.returns.size + 1))
    return run_filter(parameters, observed, cubic.sixth_moment(filter), states)


def filter_values(parameters: Parameters, observed: Observed, filter: str = "moments") -> Values:
    """The filtered and smoothed de-drifted value at any parameters."""
    if cubic.needs_lattice(parameters, filter):
        return Lattice(parameters, observed).values(parameters)
    return gaussian_values(parameters, observed, cubic.sixth_moment(filter))
