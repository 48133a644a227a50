"""Bands for a fit's value that allow for the drift having been estimated.

The filters treat the polynomial as known. But it also takes up the mispricing's slow movements,
most of all at the ends of the series, and that in turn makes the fitted κ too large. So the
error is measured under the linearised model, with flat priors on the polynomial, β and κ:

    r[t] − g[t] = −κ δ[t] + β tanh(γ m[t]) + σN ε[t]
    δ[t+1]      = δ[t] + r[t] − g[t] − σV η[t],        δ[0] stationary

Kalman's filter is linear, so filtering each drift slope beside the returns leaves a regression.
"""

import functools
import math

import numpy as np

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.calibration.drift import polynomial_basis
from sweeplab.numerics.calibration.fit import Fit
from sweeplab.numerics.calibration.linear import KAPPA_RANGE
from sweeplab.numerics.calibration.records import Values
from sweeplab.numerics.calibration.trend import trend_signal
from sweeplab.numerics.compile.jit import kernel

_KAPPAS = np.geomspace(*KAPPA_RANGE, 8)
_NEGLIGIBLE = 3.0  # a fall of the log-likelihood, beyond which no larger κ is tried
_STRONGEST_TREND = 0.9  # the linearised model has no stationary law much beyond 1


def values_with_drift_error(fit: Fit) -> Values:
    """`fit.values()`, with each deviation widened to the root mean square error of its estimate."""
    values = fit.values()
    squared_error = _mean_square_error(fit, fit.series.prices - values.smoothed)
    unseen = np.maximum(values.filtered_std**2 - values.smoothed_std**2, 0)
    return values._replace(
        filtered_std=np.sqrt(squared_error + unseen), smoothed_std=np.sqrt(squared_error)
    )


def _mean_square_error(fit: Fit, mispricing: Floats) -> Floats:
    """The posterior mean of (δ − `mispricing`)², at each price."""
    _, _, beta, sigma_n, sigma_v, _ = fit.estimate.parameters
    trend = beta * fit.gamma * float(np.mean(1 - fit.observed.demand**2))
    # One block, which the allocator keeps between fits; fresh pages would double the time.
    work = np.empty((4, mispricing.size, fit.series.drift_order + 2))
    moves, demands, errors, means = work[0, 1:], work[1, 1:], work[2, 1:], work[3]
    _fill_columns(fit, trend, moves, demands)
    shock = (sigma_n**2 + sigma_v**2) / (1 - min(trend, _STRONGEST_TREND))
    variances = np.empty(len(means))

    def regress(kappa: float) -> tuple[float, Floats]:
        """The restricted log-likelihood, and the Cholesky factor of the columns' products."""
        start = shock / (kappa * (2 - kappa))
        spread = _filter(kappa, sigma_n, sigma_v, start, moves, demands, errors, means, variances)
        root = np.linalg.cholesky(errors.T @ errors).astype(np.float64)
        return -(spread + root[-1, -1] ** 2) / 2 - np.log(root.diagonal()[:-1]).sum(), root

    logs: list[float] = []
    for kappa in _KAPPAS:
        logs.append(regress(kappa)[0])
        if logs[-1] < max(logs) - _NEGLIGIBLE:
            break
    # Variances grow as 1/κ, so this takes κ's harmonic mean. The grid is even in its logarithm.
    weights = np.exp(np.array(logs) - max(logs))
    root = regress(weights @ _KAPPAS[: weights.size] / weights.sum())[1]
    _smooth(sigma_v, moves, means, variances)
    # Each coefficient's own contribution to δ, and last the residual, which is δ's mean.
    parts = np.matmul(means, np.linalg.inv(root).T, out=work[0])
    parts[:, -1] = parts[:, -1] * root[-1, -1] - mispricing
    squared_error: Floats = variances + np.einsum("tc,tc->t", parts, parts)
    return squared_error


def _fill_columns(fit: Fit, trend: float, moves: Floats, demands: Floats) -> None:
    """How each drift slope, β and last the data move δ, and their share of the value demand."""
    series = fit.series
    slopes, signals = _slopes(series.prices.size, series.drift_order, series.alpha, fit.options.lag)
    moves[:] = slopes
    np.subtract(slopes, np.multiply(trend, signals, out=demands), out=demands)
    moves[:, -1] = demands[:, -1] = series.returns
    demands[:, -2] = fit.observed.demand


@functools.lru_cache(maxsize=4)
def _slopes(months: int, order: int, alpha: float, lag: int) -> tuple[Floats, Floats]:
    """The drift's slopes and their trend signals, a column each, and then two empty columns."""
    slopes = np.pad(np.diff(polynomial_basis(months, order)[1:]), ((0, 2), (0, 0)))
    signals = np.array([trend_signal(slope, alpha, lag)[:-1] for slope in slopes])
    return slopes.T.copy(), signals.T.copy()


@kernel
def _filter(
    kappa: float,
    sigma_n: float,
    sigma_v: float,
    start: float,
    moves: Floats,
    demands: Floats,
    errors: Floats,
    means: Floats,
    variances: Floats,
) -> float:
    """Fill the scaled prediction errors and the predicted δ, and return the log determinant."""
    variance, log_determinant, log_total, last_total = start, 0.0, 0.0, 0.0
    for c in range(moves.shape[1]):
        means[0, c] = 0.0
    for t in range(len(moves)):
        variances[t] = variance
        total = kappa * kappa * variance + sigma_n * sigma_n
        if total != last_total:  # it soon settles
            log_total, last_total = math.log(total), total
        gain, scale = kappa * variance / total, 1.0 / math.sqrt(total)
        for c in range(moves.shape[1]):
            error = demands[t, c] + kappa * means[t, c]
            errors[t, c] = scale * error
            means[t + 1, c] = means[t, c] - gain * error + moves[t, c]
        variance = variance * sigma_n * sigma_n / total + sigma_v * sigma_v
        log_determinant += log_total
    variances[len(moves)] = variance
    return log_determinant


@kernel
def _smooth(sigma_v: float, moves: Floats, means: Floats, variances: Floats) -> None:
    """Turn the predicted means and variances into Rauch–Tung–Striebel's, in place."""
    step, last = sigma_v * sigma_v, len(moves)
    predicted, predicted_variance = means[last].copy(), variances[last]
    for t in range(last - 1, -1, -1):
        gain = 1.0 - step / predicted_variance if step > 0 else 1.0
        for c in range(moves.shape[1]):
            smoothed = predicted[c] + gain * (means[t + 1, c] - predicted[c]) - moves[t, c]
            predicted[c], means[t, c] = means[t, c], smoothed
        predicted_variance, variances[t] = variances[t], gain * (step + gain * variances[t + 1])
