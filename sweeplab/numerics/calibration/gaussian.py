"""Filters that keep the value Gaussian: Kalman's, and its extensions to the cubic demand.

With value ~ N(a, P) and d = a − p, the demand κd + κ₃d³ has closed-form moments. Its variance
beyond the linear part is κ₃²P²(18d² + wP). The exact moments have w = 6. Three sigma points at
0 and ±√(3P), which is the paper's unscented filter, give w = 0. With κ₃ = 0 both are Kalman's.
"""

import math

import numpy as np

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.calibration.records import Observed, Parameters, Values
from sweeplab.numerics.compile.jit import inlined, kernel

SIXTH_MOMENT = {"moments": 6.0, "unscented": 0.0}
"""The weight w of each Gaussian filter."""

_BLOCK = 16


@inlined
def demand_moments(
    kappa: float, kappa3: float, sixth: float, gap: float, variance: float
) -> tuple[float, float, float]:
    """The demand's mean, its regression slope on the value, and the variance that this leaves."""
    square, kappa3_p = gap * gap, kappa3 * variance
    mean = gap * (kappa3 * square + (kappa + 3.0 * kappa3_p))
    slope = 3.0 * kappa3 * square + (kappa + 3.0 * kappa3_p)
    return mean, slope, kappa3_p * kappa3_p * (18.0 * square + sixth * variance)


@inlined
def fold_product(log_sum: float, product: float) -> tuple[float, float]:
    """Fold a running product into a sum of logarithms, when it nears the range of a float."""
    if 1e-100 < product < 1e100:
        return log_sum, product
    return log_sum + math.log(product), 1.0


@inlined
def gaussian_total(months: int, log_sum: float, product: float, squares: float) -> float:
    """The log density of prediction errors, from their variances' product and scaled squares."""
    return -0.5 * (months * math.log(2 * math.pi) + log_sum + math.log(product) + squares)


@kernel
def kalman_log_likelihood(parameters: Parameters, observed: Observed) -> float:
    """The linear model's log-likelihood, for σN > 0.

    The variance of κv / σN is carried as a ratio, which takes the division out of the chain of
    dependent operations, and makes the product of variances telescope into the denominator.
    """
    kappa, _, beta, sigma_n, sigma_v, v0 = parameters
    prices, returns, demand = observed
    months, step = returns.size, (kappa * sigma_v / sigma_n) ** 2
    steady = step / 2 + math.sqrt(step * step / 4 + step)
    level, numerator, denominator, squares, log_sum, done = kappa * v0, step, 1.0, 0.0, 0.0, 0
    while done < months and abs(numerator - steady * denominator) > 1e-12 * steady * denominator:
        stop = min(done + _BLOCK, months)
        for t in range(np.uint64(done), np.uint64(stop)):
            seen = returns[t] + kappa * prices[t] - beta * demand[t]
            denominator += numerator
            gain = numerator / denominator
            numerator += step * denominator
            squares += (1.0 - gain) * (seen - level) ** 2
            level = (1.0 - gain) * level + gain * seen
        done = stop
        if denominator > 1e50:
            log_sum += math.log(denominator)
            numerator, denominator = numerator / denominator, 1.0
    keep, settled_squares = 1.0 / (1.0 + steady), 0.0
    for t in range(np.uint64(done), np.uint64(months)):
        seen = returns[t] + kappa * prices[t] - beta * demand[t]
        settled_squares += (seen - level) ** 2
        level = keep * level + (1.0 - keep) * seen
    log_sum += (months - done) * math.log1p(steady) + 2 * months * math.log(sigma_n)
    squares += keep * settled_squares
    return gaussian_total(months, log_sum, denominator, squares / sigma_n**2)


@kernel
def run_filter(parameters: Parameters, observed: Observed, sixth: float, states: Floats) -> float:
    """The log-likelihood. Rows 0 and 1 of `states` get the predicted means a and variances P.

    e = r − βu − pull,    F = slope² P + rest + σN²
    a ← a + slope P e / F,    P ← P (rest + σN²) / F + σV²
    """
    kappa, kappa3, beta, sigma_n, sigma_v, mean = parameters
    prices, returns, demand = observed
    noise, step = sigma_n * sigma_n, sigma_v * sigma_v
    variance, squares, log_sum, product = step, 0.0, 0.0, 1.0
    for t in range(returns.size):
        states[0, t], states[1, t] = mean, variance
        pull, slope, rest = demand_moments(kappa, kappa3, sixth, mean - prices[t], variance)
        error, covariance = returns[t] - beta * demand[t] - pull, slope * variance
        total = slope * covariance + (rest + noise)
        weight = 1.0 / total
        mean += (covariance * error) * weight
        variance = (variance * (rest + noise)) * weight + step
        squares += error * error * weight
        log_sum, product = fold_product(log_sum, product * total)
    states[0, returns.size], states[1, returns.size] = mean, variance
    return gaussian_total(returns.size, log_sum, product, squares)


@kernel
def run_smoother(sigma_v: float, states: Floats) -> None:
    """Fill rows 2 and 3 of `states` with the Rauch–Tung–Striebel means and variances."""
    last, step = states.shape[1] - 1, sigma_v * sigma_v
    mean, variance = states[0, last], states[1, last]
    states[2, last], states[3, last] = mean, variance
    for t in range(last - 1, -1, -1):
        # The value is a random walk, so the next prediction is this update plus one step.
        gain = 1.0 - step / states[1, t + 1] if step > 0 else 0.0
        mean = states[0, t + 1] + gain * (mean - states[0, t + 1])
        variance = gain * (step + gain * variance)
        states[2, t], states[3, t] = mean, variance


def gaussian_values(parameters: Parameters, observed: Observed, sixth: float) -> Values:
    """The filtered and smoothed value."""
    states = np.empty((4, observed.returns.size + 1))
    run_filter(parameters, observed, sixth, states)
    run_smoother(parameters.sigma_v, states)
    return Values(states[0], np.sqrt(states[1]), states[2], np.sqrt(states[3]))
