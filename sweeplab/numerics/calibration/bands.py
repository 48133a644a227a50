"""Bands for a fit's value that allow for the drift having been estimated.

The filters treat the polynomial as known. But it also takes up the mispricing's slow movements,
most of all at the ends of the series, and that in turn makes the fitted κ too large. So the
error is measured under the linearised model, with flat priors on the polynomial, β and κ:

    r[t] − g[t] = −κ δ[t] + β tanh(γ m[t]) + σN ε[t]
    δ[t+1]      = δ[t] + r[t] − g[t] − σV η[t],        δ[0] stationary

Kalman's filter is linear, so filtering each drift slope beside the returns leaves a regression.
Its columns are the slopes, the trend demand and the returns, padded with zeros to whole vectors.
"""

import math

import numpy as np

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.calibration.drift import polynomial_basis
from sweeplab.numerics.calibration.fit import Fit
from sweeplab.numerics.calibration.gaussian import fold_product
from sweeplab.numerics.calibration.linear import KAPPA_RANGE
from sweeplab.numerics.calibration.records import Values
from sweeplab.numerics.compile.jit import lane_kernel
from sweeplab.numerics.compile.lanes import aligned_zeros, loader, multiply_add, store
from sweeplab.numerics.small_matrices import least_squares, log_determinant

_KAPPAS = np.geomspace(*KAPPA_RANGE, 8)
_NEGLIGIBLE = 3.0  # a fall of the log-likelihood, beyond which no larger κ is tried
_STRONGEST_TREND = 0.9  # the linearised model has no stationary law much beyond 1
_WIDTH = 8  # columns in a vector
_BLOCK = 64  # months whose errors stay in the processor's nearest cache
_load = loader(_WIDTH)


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
    series, (_, _, beta, sigma_n, sigma_v, _) = fit.series, fit.estimate.parameters
    trend = beta * fit.gamma * float(np.mean(1 - fit.observed.demand**2))
    shock = (sigma_n**2 + sigma_v**2) / (1 - min(trend, _STRONGEST_TREND))
    basis, last = polynomial_basis(mispricing.size, series.drift_order), series.drift_order + 1
    width = _WIDTH * (last // _WIDTH + 1)
    # One block, which the allocator keeps between fits; fresh pages would double the time.
    moves, demands, means = aligned_zeros(3, mispricing.size, width)
    errors, variances = aligned_zeros(_BLOCK, width), np.empty(mispricing.size)
    _fill_slopes(basis, series.alpha, fit.options.lag, trend, moves, demands)
    moves[:-1, last] = demands[:-1, last] = series.returns
    demands[:-1, last - 1] = fit.observed.demand

    def regress(kappa: float, means: Floats) -> tuple[float, Floats]:
        """The log determinant of the errors' covariance, and the columns' products."""
        means[0], variances[0] = 0.0, shock / (kappa * (2 - kappa))
        products, model = np.zeros((width, width)), (kappa, sigma_n, sigma_v)
        log_det = _filter(model, moves, demands, means, variances, errors, products)
        return log_det, products[: last + 1, : last + 1].copy()

    logs: list[float] = []  # restricted log-likelihoods
    for kappa in _KAPPAS.tolist():
        log_det, products = regress(kappa, means[:1])
        least_squares(products, 0.0)
        logs.append(-(log_det + log_determinant(products) + products[last, last]) / 2)
        if logs[-1] < max(logs) - _NEGLIGIBLE:
            break
    # Variances grow as 1/κ, so this takes κ's harmonic mean. The grid is even in its logarithm.
    weights = np.exp(np.array(logs) - max(logs))
    _, products = regress(weights @ _KAPPAS[: weights.size] / weights.sum(), means)
    root = np.linalg.cholesky(products, upper=True)
    _smooth(sigma_v, moves, means, variances, errors)
    # Each coefficient's own contribution to δ, and last the residual, which is δ's mean.
    parts = np.matmul(means[:, : last + 1], np.linalg.inv(root), out=moves[:, : last + 1])
    parts[:, last] = parts[:, last] * root[last, last] - mispricing
    squared_error: Floats = variances + np.einsum("tc,tc->t", parts, parts)
    return squared_error


@lane_kernel
def _fill_slopes(
    basis: Floats, alpha: float, lag: int, trend: float, moves: Floats, demands: Floats
) -> None:
    """How each drift slope moves δ, and its share of the value demand. Both start as zeros."""
    months, vectors = len(moves) - 1, moves.shape[1] // _WIDTH
    for first in range(0, months, _BLOCK):
        block = moves[first : min(first + _BLOCK, months)]
        for c in range(len(basis) - 1):
            polynomial = basis[c + 1, first:]
            for t in range(len(block)):
                block[t, c] = polynomial[t + 1] - polynomial[t]
    for at in range((1 + lag) * vectors, months * vectors):  # first the slopes' own trend signal
        slope = _load(moves, at - (1 + lag) * vectors)
        store(demands, at, (1.0 - alpha) * _load(demands, at - vectors) + alpha * slope)
    for at in range(months * vectors):
        store(demands, at, _load(moves, at) - trend * _load(demands, at))


@lane_kernel
def _filter(
    model: tuple[float, float, float],
    moves: Floats,
    demands: Floats,
    means: Floats,
    variances: Floats,
    errors: Floats,
    products: Floats,
) -> float:
    """Predict δ from the first of `means` and `variances` on, and sum the scaled errors' products.

    `means` has a row a month, or one that each month overwrites. Returns the log determinant.
    """
    months, vectors, is_kept = len(moves) - 1, moves.shape[1] // _WIDTH, len(means) > 1
    kappa, noise, step = model[0], model[1] ** 2, model[2] ** 2
    variance, log_sum, product = variances[0], 0.0, 1.0
    for first in range(0, months, _BLOCK):
        block = min(_BLOCK, months - first)
        for t in range(first, first + block):
            total = kappa * kappa * variance + noise
            weight = 1.0 / total
            gain, scale = kappa * variance * weight, math.sqrt(weight)
            for c in range(vectors):
                mean, demand = (
                    _load(means, is_kept * t * vectors + c),
                    _load(demands, t * vectors + c),
                )
                store(errors, (t - first) * vectors + c, scale * (demand + kappa * mean))
                news = _load(moves, t * vectors + c) - gain * demand
                store(
                    means, is_kept * (t + 1) * vectors + c, multiply_add(noise * weight, mean, news)
                )
            variances[t + 1] = variance = (
                (noise + kappa**2 * step) * variance + noise * step
            ) / total
            log_sum, product = fold_product(log_sum, product * total)
        _add_products(errors, block, products)
    return log_sum + math.log(product)


@lane_kernel
def _add_products(rows: Floats, count: int, products: Floats) -> None:
    """Add `rows[:count].T @ rows[:count]` to the upper triangle, in half the time of BLAS.

    Eight sums at once keep the processor's multipliers busy.
    """
    vectors = rows.shape[1] // _WIDTH
    for i in range(0, rows.shape[1], 8):
        for c in range(i // _WIDTH, vectors):
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = 0.0 * _load(products, 0)
            for t in range(count):
                left, right = rows[t, i:], _load(rows, t * vectors + c)
                s0, s1 = multiply_add(left[0], right, s0), multiply_add(left[1], right, s1)
                s2, s3 = multiply_add(left[2], right, s2), multiply_add(left[3], right, s3)
                s4, s5 = multiply_add(left[4], right, s4), multiply_add(left[5], right, s5)
                s6, s7 = multiply_add(left[6], right, s6), multiply_add(left[7], right, s7)
            for k, total in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
                at = (i + k) * vectors + c
                store(products, at, _load(products, at) + total)


@lane_kernel
def _smooth(sigma_v: float, moves: Floats, means: Floats, variances: Floats, later: Floats) -> None:
    """Turn the predicted means and variances into Rauch–Tung–Striebel's, in place.

    `later` is room for the predicted means of the month after.
    """
    step, last, vectors = sigma_v * sigma_v, len(moves) - 1, moves.shape[1] // _WIDTH
    predicted_variance = variances[last]
    for c in range(vectors):
        store(later, c, _load(means, last * vectors + c))
    for t in range(last - 1, -1, -1):
        gain = 1.0 - step / predicted_variance if step > 0 else 1.0
        for c in range(vectors):
            at, predicted = t * vectors + c, _load(later, c)
            revision = _load(means, at + vectors) - predicted
            store(later, c, _load(means, at))
            store(means, at, predicted + gain * revision - _load(moves, at))
        predicted_variance, variances[t] = variances[t], gain * (step + gain * variances[t + 1])
