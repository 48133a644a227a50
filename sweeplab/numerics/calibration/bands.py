"""Bands for a fit's value that allow for the drift having been estimated.

The filters treat the polynomial as known. But it also takes up the mispricing's slow movements,
most of all at the ends of the series, and that in turn makes the fitted κ too large. So the
error is measured under the linearised model, with flat priors on the polynomial, β and κ:

    r[t] − g[t] = −κ δ[t] + β tanh(γ m[t]) + σN ε[t]
    δ[t+1]      = δ[t] + r[t] − g[t] − σV η[t],        δ[0] stationary

Kalman's filter is linear, so filtering each drift slope beside the returns leaves a regression.
"""

import math

import numpy as np

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.calibration.drift import polynomial_basis
from sweeplab.numerics.calibration.fit import Fit
from sweeplab.numerics.calibration.linear import KAPPA_RANGE
from sweeplab.numerics.calibration.records import Values
from sweeplab.numerics.calibration.trend import trend_signal
from sweeplab.numerics.compile.jit import kernel

_KAPPAS = np.geomspace(*KAPPA_RANGE, 14)
_NEGLIGIBLE = 0.002  # of the largest weight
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
    moves, demands = _columns(fit, trend)
    shock = (sigma_n**2 + sigma_v**2) / (1 - min(trend, _STRONGEST_TREND))
    errors, means = np.empty_like(moves), np.empty((len(moves) + 1, moves.shape[1]))
    variances = np.empty(len(means))

    def run(kappa: float) -> float:
        start = shock / (kappa * (2 - kappa))
        return _filter(kappa, sigma_n, sigma_v, start, moves, demands, errors, means, variances)

    determinants, grams = np.empty(_KAPPAS.size), []
    for i, kappa in enumerate(_KAPPAS):
        determinants[i] = run(kappa)
        grams.append(errors.T @ errors)
    roots = np.linalg.cholesky(grams)
    pivots = roots.diagonal(axis1=1, axis2=2)
    # The restricted likelihood, times κ since the grid is even in its logarithm.
    logs = np.log(_KAPPAS) - (determinants + pivots[:, -1] ** 2) / 2 - np.log(pivots[:, :-1]).sum(1)
    weights = np.exp(logs - logs.max())
    total, kept = np.zeros(len(means)), np.flatnonzero(weights > _NEGLIGIBLE).tolist()
    for i, inverse in zip(kept, np.linalg.inv(roots[kept]), strict=True):
        run(_KAPPAS[i])
        _smooth(sigma_v, moves, means, variances)
        # Each coefficient's own contribution to δ, and last the residual, which is δ's mean.
        parts = means @ inverse.T
        parts[:, -1] = parts[:, -1] * pivots[i, -1] - mispricing
        total += weights[i] * (variances + np.einsum("tc,tc->t", parts, parts))
    mean: Floats = total / weights[kept].sum()
    return mean


def _columns(fit: Fit, trend: float) -> tuple[Floats, Floats]:
    """How each drift slope, β and last the data move δ, and their share of the value demand."""
    series, lag = fit.series, fit.options.lag
    slopes = np.diff(polynomial_basis(series.prices.size, series.drift_order)[1:])
    signals = [trend_signal(slope, series.alpha, lag)[:-1] for slope in slopes]
    moves = np.column_stack([*slopes, np.zeros_like(series.returns), series.returns])
    followed = [trend * signal for signal in signals]
    return moves, moves - np.column_stack([*followed, fit.observed.demand, moves[:, -2]])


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
