"""A fit as labelled results."""

import math
from typing import Any

import numpy as np

from sweeplab.analyses.chiarella.calibration import anchors
from sweeplab.analyses.chiarella.calibration.caveats import (
    Caveats,
    error_caveats,
    fit_caveats,
)
from sweeplab.analyses.chiarella.calibration.history import History
from sweeplab.analyses.chiarella.calibration.inputs import AssumedRatio
from sweeplab.analyses.chiarella.calibration.jumps import SCORE, lingering
from sweeplab.contract import Result
from sweeplab.contract.flags import FLAGS
from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.calibration.bands import values_with_drift_error
from sweeplab.numerics.calibration.fit import Fit
from sweeplab.numerics.calibration.records import ESTIMATED, spread
from sweeplab.numerics.calibration.surrogates import first_autocorrelation

_LOG = "log price"
_NOISE = "log price per √month"
_STEEPNESS = "months per log price"

ESTIMATES = {
    "kappa": Result("κ, the linear pull towards value", "per month"),
    "kappa3": Result("κ₃, the cubic pull towards value", "per month per log price²"),
    "beta": Result("β, the trend followers' largest demand", "log price per month"),
    "gamma": Result("γ, the steepness of their response", _STEEPNESS),
    "beta_gamma": Result("βγ, their response to a small trend"),
    "alpha": Result("α, the rate at which the trend forgets", "per month"),
    "sigma_n": Result("σN, the noise traders' volatility", _NOISE),
}
_TIED = {
    "sigma_v": Result("σV, the value's volatility", _NOISE),
    "v0": Result("The first de-drifted value", _LOG),
}
ERRORS = {
    f"{name}_se": Result(f"Standard error of {name}", result.units)
    for name, result in (ESTIMATES | _TIED).items()
    if name != "alpha"
}
SETTINGS = {
    "noise_ratio": Result("Σ = σN / σV"),
    "noise_ratio_source": Result("Whether Σ is assumed or inferred, and from what"),
    "lag": Result("Delay of the trend signal", "months"),
    "drift_order": Result("Order of the drift polynomial"),
    "observations": Result("Number of monthly prices"),
}
MARKS = {
    "alpha_estimate": Result("α if it came from the data, otherwise NaN", "per month"),
    "gamma_estimate": Result("γ if it came from the data, otherwise NaN", _STEEPNESS),
}
PRICE_FLAGS = {
    "outlier": Result("One or two months dominate the variance"),
    "split_like": Result("A jump looks like a share split"),
    "stale": Result("The price is pegged or stale for long"),
    "short": Result("Under ten years of prices"),
    "flags": FLAGS,
}
FIT_FLAGS = {
    "converged": Result("The fit converged"),
    "boundary": Result("κ (linear) or κ₃ (cubic) is at the end of its range"),
    "alpha_boundary": Result("The Sharpe-optimal α is at the end of its range"),
    "gamma_unidentified": Result("The data do not tell γ, so it is the lowest that they allow"),
    "autocorrelated": Result("Lag 0 on autocorrelated returns, as of month averages"),
}
_RESPONSE = {
    "gamma_low": Result("Lower end of γ's 95% interval", _STEEPNESS),
    "gamma_high": Result("Upper end of γ's 95% interval", _STEEPNESS),
    "response_offset": Result("a in r/sd(r) ≈ a + b·tanh(γ̃·m/sd(m) + c)"),
    "response_amplitude": Result("b in the trend response"),
    "response_slope": Result("γ̃ in the trend response, identified or not"),
    "response_shift": Result("c in the trend response"),
    "response_slope_se": Result("Standard error of γ̃"),
}
SCALARS = {
    **ESTIMATES,
    **_TIED,
    **SETTINGS,
    **anchors.RESULTS,
    **ERRORS,
    "log_likelihood": Result("Total log-likelihood"),
    "log_likelihood_per_month": Result("Log-likelihood per return"),
    "autocorrelation": Result("First autocorrelation of the de-drifted returns"),
    **MARKS,
    **_RESPONSE,
    "em_iterations": Result("Iterations of EM"),
    **FIT_FLAGS,
    "unidentified": Result("The likelihood is flat, or the value lies far from every price"),
    **PRICE_FLAGS,
}
TIME = Result("Month end", "", ("time",))
HISTORIES = {
    name: Result(long_name, units, ("time",))
    for name, long_name, units in (
        ("log_price", "Log price, relative to any anchor", _LOG),
        ("drift", "Cumulated drift", _LOG),
        ("value_filtered", "Log value, filtered", _LOG),
        ("value_filtered_std", "Error of the filtered value, the drift's included", _LOG),
        ("value_smoothed", "Log value, smoothed", _LOG),
        ("value_smoothed_std", "Error of the smoothed value, the drift's included", _LOG),
        ("mispricing_filtered", "Log price less filtered value", _LOG),
        ("mispricing_smoothed", "Log price less smoothed value", _LOG),
        ("trend", "Trend signal m", "log price per month"),
        ("next_return", "De-drifted return of the following month", "log price per month"),
    )
}


def estimates(fit: Fit) -> dict[str, float]:
    """The results in `ESTIMATES`."""
    kappa, kappa3, beta, sigma_n, _, _ = fit.estimate.parameters
    values = kappa, kappa3, beta, fit.gamma, beta * fit.gamma, fit.series.alpha, sigma_n
    return dict(zip(ESTIMATES, values, strict=True))


def standard_errors(fit: Fit, ratio: AssumedRatio) -> dict[str, float]:
    """The results in `ERRORS`. All but γ's own hold γ fixed, and σV's is the paper's Eq. 20."""
    deviations = np.sqrt(fit.covariance().diagonal()).tolist()
    errors = {f"{name}_se": error for name, error in zip(ESTIMATED, deviations, strict=True)}
    slope, slope_se = fit.response.estimate() if fit.response else (1.0, math.nan)
    sigma_v = fit.estimate.parameters.sigma_v
    return errors | {
        "gamma_se": fit.gamma * slope_se / slope,
        "beta_gamma_se": fit.gamma * errors["beta_se"],
        "sigma_v_se": math.hypot(errors["sigma_n_se"], sigma_v * ratio.spread) / ratio.value,
    }


def settings(fit: Fit, ratio: AssumedRatio) -> dict[str, Any]:
    """The results in `SETTINGS`."""
    series = fit.series
    values = ratio.value, ratio.source, fit.options.lag, series.drift_order, series.prices.size
    return dict(zip(SETTINGS, values, strict=True))


def marks(fit: Fit) -> dict[str, float]:
    """The results in `MARKS`, which tell the next sweep of a chain what it must estimate again."""
    return {
        "alpha_estimate": fit.series.alpha if fit.options.alpha is None else math.nan,
        "gamma_estimate": fit.gamma if fit.options.gamma is None else math.nan,
    }


def scalars(fit: Fit, history: History, ratio: AssumedRatio) -> tuple[dict[str, Any], Caveats]:
    """The results in `SCALARS`, with the flags left as caveats that the caller may add to."""
    estimate, series = fit.estimate, fit.series
    errors = standard_errors(fit, ratio)
    results = {
        **estimates(fit),
        "sigma_v": estimate.parameters.sigma_v,
        "v0": estimate.parameters.v0,
        **settings(fit, ratio),
        "anchor": history.anchor,
        **errors,
        "log_likelihood": estimate.log_likelihood,
        "log_likelihood_per_month": estimate.log_likelihood / series.returns.size,
        "autocorrelation": first_autocorrelation(series.returns),
        **marks(fit),
        **_response(fit),
        "em_iterations": estimate.iterations,
    }
    return results, history.caveats() | fit_caveats(fit) | error_caveats(fit, errors)


def _response(fit: Fit) -> dict[str, float]:
    if fit.response is None:
        return dict.fromkeys(_RESPONSE, math.nan)
    response, deviation = fit.response, spread(fit.series.trend[:-1])
    values = response.low / deviation, response.high / deviation, *response.curve
    return dict(zip(_RESPONSE, values, strict=True))


def histories(fit: Fit, history: History) -> dict[str, Floats]:
    """The results in `HISTORIES`. The bands allow that a supposed split was a crash."""
    series, values, unsplit = fit.series, values_with_drift_error(fit), history.unsplit
    doubt = lingering(np.diff(history.monthly.log_prices), np.diff(unsplit), 0) / SCORE
    return {
        "log_price": unsplit,
        "drift": series.drift,
        "value_filtered": series.drift + values.filtered,
        "value_filtered_std": values.filtered_std + doubt,
        "value_smoothed": series.drift + values.smoothed,
        "value_smoothed_std": values.smoothed_std + doubt,
        "mispricing_filtered": series.prices - values.filtered,
        "mispricing_smoothed": series.prices - values.smoothed,
        "trend": series.trend,
        "next_return": np.append(series.returns, math.nan),
    }
