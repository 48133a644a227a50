"""The Gaussian filters' gradient, and the climb that follows it.

A point is (κ, κ₃, β, log σN, v0), with σV tied to σN.
"""

import math

import numpy as np

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.calibration.gaussian import demand_moments, fold_product, gaussian_total
from sweeplab.numerics.calibration.records import Observed, Parameters
from sweeplab.numerics.compile.jit import kernel
from sweeplab.numerics.small_matrices import bfgs_update, damped_step, dot

_MOST_STEPS = 200
_TOLERANCE = 1e-8  # on Newton's decrement, twice the gain that a full step still expects


def to_point(parameters: Parameters) -> Floats:
    kappa, kappa3, beta, sigma_n, _, v0 = parameters
    return np.array([kappa, kappa3, beta, math.log(sigma_n), v0])


def to_parameters(point: Floats, noise_ratio: float) -> Parameters:
    kappa, kappa3, beta, log_sigma, v0 = point.tolist()
    sigma_n = math.exp(log_sigma)
    return Parameters(kappa, kappa3, beta, sigma_n, sigma_n / noise_ratio, v0)


@kernel
def gaussian_score(
    point: Floats, noise_ratio: float, observed: Observed, sixth: float
) -> tuple[float, Floats, Floats]:
    """The log-likelihood, its gradient by forward sensitivities, and Fisher's information.

    This is `run_filter`, in which d_x is the derivative of x along each parameter. A month with the
    prediction error e, of variance F, adds −(log F + e²/F) / 2 to the log-likelihood.
    """
    kappa, kappa3, beta, mean = point[0], point[1], point[2], point[4]
    prices, returns, demand = observed
    noise = math.exp(2.0 * point[3])
    variance = step = noise / (noise_ratio * noise_ratio)
    gradient, information = np.zeros(5), np.zeros((5, 5))
    d_mean, d_variance, d_pull, d_total = np.zeros(5), np.zeros(5), np.zeros(5), np.zeros(5)
    d_mean[4], d_variance[3] = 1.0, 2.0 * step
    squares, log_sum, product = 0.0, 0.0, 1.0
    for t in range(returns.size):
        gap = mean - prices[t]
        pull, slope, rest = demand_moments(kappa, kappa3, sixth, gap, variance)
        error, unexplained = returns[t] - beta * demand[t] - pull, rest + noise
        total = slope * slope * variance + unexplained
        weight = 1.0 / total
        gain, updated = slope * variance * weight, variance * unexplained * weight
        by_total = 0.5 * weight * (error * error * weight - 1.0)  # the derivative in F

        # How the three moments depend on each parameter directly, and through the state.
        square, kappa3_p = gap * gap, kappa3 * variance
        direct_pull = (gap, gap * (square + 3.0 * variance), demand[t], 0.0, 0.0)
        direct_slope = (1.0, 3.0 * (square + variance), 0.0, 0.0, 0.0)
        by_kappa3 = 2.0 * kappa3_p * variance * (18.0 * square + sixth * variance)
        direct_rest = (0.0, by_kappa3, 0.0, 2.0 * noise, 0.0)
        rest_by_mean = 36.0 * kappa3_p * kappa3_p * gap
        rest_by_variance = kappa3_p * kappa3 * (36.0 * square + 3.0 * sixth * variance)
        for i in range(5):
            da, dp = d_mean[i], d_variance[i]
            d_slope = direct_slope[i] + 6.0 * kappa3 * gap * da + 3.0 * kappa3 * dp
            d_rest = direct_rest[i] + rest_by_mean * da + rest_by_variance * dp
            dm = direct_pull[i] + slope * da + 3.0 * kappa3 * gap * dp
            ds = 2.0 * slope * variance * d_slope + slope * slope * dp + d_rest
            d_gain = (variance * d_slope + slope * dp - gain * ds) * weight
            gradient[i] += error * weight * dm + by_total * ds
            d_mean[i] = da + error * d_gain - gain * dm
            d_variance[i] = (unexplained * dp + variance * d_rest - updated * ds) * weight
            d_pull[i], d_total[i] = dm, ds * weight
        d_variance[3] += 2.0 * step
        for i in range(5):
            for j in range(i + 1):
                information[i, j] += weight * d_pull[i] * d_pull[j] + 0.5 * d_total[i] * d_total[j]

        mean, variance = mean + gain * error, updated + step
        squares += error * error * weight
        log_sum, product = fold_product(log_sum, product * total)
    for i in range(5):
        for j in range(i):
            information[j, i] = information[i, j]
    return gaussian_total(returns.size, log_sum, product, squares), gradient, information


@kernel
def climb(
    point: Floats, noise_ratio: float, observed: Observed, sixth: float
) -> tuple[float, bool]:
    """Move `point` to a maximum with κ₃ ≥ 0; return its log-likelihood, and if it converged.

    Fisher scoring covers the distance. Near the maximum BFGS takes over, since with fat tails
    the expected curvature is not the actual one.
    """
    log_likelihood, gradient, curvature = gaussian_score(point, noise_ratio, observed, sixth)
    trial, damping = np.empty(5), 0.0
    for _ in range(_MOST_STEPS):
        full = _bounded_step(point, gradient, curvature, 1e-12)
        decrement = dot(full, gradient)
        if 0.0 <= decrement < _TOLERANCE:
            return log_likelihood, True
        step = _bounded_step(point, gradient, curvature, damping) if damping > 0 else full
        for i in range(5):
            trial[i] = point[i] + step[i]
        trial[1] = max(trial[1], 0.0)
        reached, new_gradient, information = gaussian_score(trial, noise_ratio, observed, sixth)
        if not reached > log_likelihood:
            damping = max(10.0 * damping, 0.01)
            if damping > 1e8:
                return log_likelihood, 0.0 <= decrement < 1e-4
            continue
        for i in range(5):
            step[i], gradient[i] = trial[i] - point[i], gradient[i] - new_gradient[i]
            point[i] = trial[i]
        if reached - log_likelihood > 0.2 or not bfgs_update(curvature, step, gradient, 0.01):
            curvature = information
        log_likelihood, gradient = reached, new_gradient
        damping = damping / 10.0 if damping > 1e-4 else 0.0
    return log_likelihood, False


@kernel
def _bounded_step(point: Floats, gradient: Floats, curvature: Floats, damping: float) -> Floats:
    """Newton's step, leaving κ₃ alone where it would go below zero."""
    step = damped_step(curvature, gradient, damping)
    if point[1] > 0.0 or step[1] > 0.0:
        return step
    held = np.empty((5, 5))
    for i in range(5):
        for j in range(5):
            held[i, j] = curvature[i, j] if (i == 1) == (j == 1) else 0.0
    step = damped_step(held, gradient, damping)
    step[1] = 0.0
    return step
