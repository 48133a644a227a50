"""The linear model, x[t] = a (x[t−1] − x[t−2]) + σ e[t], where x is log price minus fundamental.

There is no measurement noise, so the Kalman likelihood from a stationary start is
−n/2 log Q(a) + log(1−a) + ½ log(1+2a), up to a constant, with Q a quadratic.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.compile.jit import kernel
from sweeplab.numerics.random.noise import normal_pairs

LEAST_MISPRICING = 1e-10  # a smaller range of x is rounding


class LinearFit(NamedTuple):
    a: float
    sigma: float
    log_likelihood: float
    a_se: float


def gordon(prices: Floats, dividends: Floats, annual: bool) -> tuple[Floats, float, float]:
    """Return log(D (1+g) / y), the dividends' mean growth g, and their mean yield y."""
    growth = float(np.mean(dividends[1:] / dividends[:-1])) ** (12 if annual else 1) - 1
    dividend_yield = float(np.mean(dividends / prices))
    return np.log(dividends * ((1 + growth) / dividend_yield)), growth, dividend_yield


@kernel
def _maximise(
    q0: float, q1: float, q2: float, n: int, low: float, at_low: float, at_one: float
) -> float:
    """Maximise −n log(q0 + q1 r + q2 r²) + at_low·log(r − low) + at_one·log(1 − r).

    Cleared of fractions, the derivative is a cubic with just one root between `low` and 1.
    """
    left, right = low, 1.0
    for _ in range(48):
        r = 0.5 * (left + right)
        from_bounds = (at_low * (1 - r) - at_one * (r - low)) * (q0 + r * (q1 + r * q2))
        if from_bounds > n * (q1 + 2 * q2 * r) * (r - low) * (1 - r):
            left = r
        else:
            right = r
    return 0.5 * (left + right)


@kernel
def fit_linear(x: Floats) -> LinearFit:
    """The exact maximum likelihood estimate, with its standard error from the Hessian."""
    n = x.size
    q0, q1, q2 = x[0] ** 2 + x[1] ** 2, -2 * x[0] * x[1], -((x[0] - x[1]) ** 2)
    for t in range(2, n):
        change = x[t - 1] - x[t - 2]
        q0 += x[t] * x[t]
        q1 -= 2 * x[t] * change
        q2 += change * change
    a = _maximise(q0, q1, q2, n, -0.5, 1.0, 2.0)
    squares, slope = q0 + a * (q1 + a * q2), q1 + 2 * q2 * a
    start = math.log(1 - a) + 0.5 * math.log(1 + 2 * a)
    log_likelihood = start - 0.5 * n * (math.log(2 * math.pi * squares / n) + 1)
    curvature = n * (q2 / squares - 0.5 * (slope / squares) ** 2)
    curvature += 1 / (1 - a) ** 2 + 2 / (1 + 2 * a) ** 2
    return LinearFit(a, math.sqrt(squares / n), log_likelihood, 1 / math.sqrt(curvature))


def fit_free_lags(x: Floats) -> tuple[float, float, float]:
    """Both coefficients and the exact log-likelihood of an AR(2) without the restriction.

    In each of the two partial autocorrelations in turn, the problem is that of `_maximise`.
    """
    n = x.size
    all_, inner, innermost = (float(part @ part) for part in (x, x[1:-1], x[2:-2]))
    lag1, inner_lag1, lag2 = (float(p[k:] @ p[:-k]) for p, k in ((x, 1), (x[1:-1], 1), (x, 2)))
    first = second = 0.0
    for _ in range(1000):
        before, rest = second, 1 - second
        q0 = all_ - 2 * second * lag2 + second**2 * innermost
        first = _maximise(
            q0, 2 * rest * (second * inner_lag1 - lag1), rest**2 * inner, n, -1.0, 1.0, 1.0
        )
        q0 = all_ - 2 * first * lag1 + first**2 * inner
        q1 = 2 * (first * (lag1 + inner_lag1) - lag2 - first**2 * inner)
        q2 = innermost - 2 * first * inner_lag1 + first**2 * inner
        second = _maximise(q0, q1, q2, n, -1.0, 2.0, 2.0)
        if abs(second - before) < 1e-11:
            break
    phi1 = first * (1 - second)
    # From the residuals, since the quadratic cancels near a unit root.
    errors = x[2:] - phi1 * x[1:-1] - second * x[:-2]
    opening = (1 - second**2) * ((1 - first**2) * x[0] ** 2 + (x[1] - first * x[0]) ** 2)
    variance = (opening + errors @ errors) / n
    start = math.log(1 - second**2) + 0.5 * math.log(1 - first**2)
    return phi1, second, start - 0.5 * n * (math.log(2 * math.pi * variance) + 1)


@kernel
def refit_linear(a: float, shocks: Floats) -> Floats:
    """Simulate a stationary path with σ=1 from each row of shocks; return a row of `LinearFit`."""
    paths, n = shocks.shape
    correlation = a / (1 + a)
    spread = math.sqrt((1 + a) / ((1 - a) * (1 + 2 * a)))
    fits, x = np.empty((paths, 4)), np.empty(n)
    for path in range(paths):
        x[0] = spread * shocks[path, 0]
        x[1] = correlation * x[0] + spread * math.sqrt(1 - correlation**2) * shocks[path, 1]
        for t in range(2, n):
            x[t] = a * (x[t - 1] - x[t - 2]) + shocks[path, t]
        fits[path, 0], fits[path, 1], fits[path, 2], fits[path, 3] = fit_linear(x)
    return fits


@functools.lru_cache(maxsize=1)
def resampling_shocks(n: int, resamples: int, seed: int) -> Floats:
    return normal_pairs(seed, (resamples * n + 1) // 2).ravel()[: resamples * n].reshape(-1, n)


@functools.lru_cache(maxsize=64)
def random_walk_range(n: int, resamples: int, seed: int) -> tuple[float, ...]:
    """The 2.5, 50 and 97.5 percentiles of a, when x is a demeaned random walk."""
    walks = resampling_shocks(n, resamples, seed).cumsum(axis=1)
    walks -= walks.mean(axis=1, keepdims=True)
    return tuple(np.quantile([fit_linear(walk).a for walk in walks], [0.025, 0.5, 0.975]))


def expected_deviations(a: float, last: float, earlier: float, months: int) -> Floats:
    """The mean of x in each coming month."""
    means = np.empty(months)
    for month in range(months):
        last, earlier = a * (last - earlier), last
        means[month] = last
    return means
