"""A regression that switches between two regimes: Hamilton's filter, Kim's smoother and EM.

The parameters travel as one vector, `theta`: both staying probabilities, both variances, the
coefficients of regime 0, then those of regime 1. The chain starts from its stationary law.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.compile.elementary import exp
from sweeplab.numerics.compile.jit import kernel
from sweeplab.numerics.small_matrices import least_squares

STAY, VARIANCE, COEFFICIENTS = 0, 2, 4  # where each part of theta starts
RESIDUAL, FILTERED, GAIN, SMOOTHED, WORK_ROWS = 0, 2, 4, 6, 8  # two rows of `work` each

EDGE = 1e-9  # transition probabilities keep this far from 0 and 1
VARIANCE_FLOOR = 1e-4  # of the data's variance; without one the likelihood is unbounded

# How the variances are tied to each other. An ordering is the number of the volatile regime.
FIRST_LARGER, SECOND_LARGER, COMMON = 0, 1, 2


class Problem(NamedTuple):
    """Standardised data, which of the coefficients are estimated, and room to work in."""

    y: Floats
    x: Floats  # (k, n)
    free: NDArray[np.bool_]  # (2, k)
    work: Floats  # (WORK_ROWS, n)
    normal: Floats  # (k + 1, k + 1)


@kernel
def hamilton_filter(problem: Problem, theta: Floats) -> float:
    """Return the log-likelihood, and leave the residuals and filtered probabilities in `work`."""
    y, x, work = problem.y, problem.x, problem.work
    for regime in range(2):
        for t in range(y.size):
            work[RESIDUAL + regime, t] = y[t]
        for j in range(len(x)):
            coefficient = theta[COEFFICIENTS + regime * len(x) + j]
            for t in range(y.size):
                work[RESIDUAL + regime, t] -= coefficient * x[j, t]
    stay0, stay1 = theta[STAY], theta[STAY + 1]
    rate0, rate1 = 0.5 / theta[VARIANCE], 0.5 / theta[VARIANCE + 1]
    level0, level1 = 0.5 * math.log(rate0 / math.pi), 0.5 * math.log(rate1 / math.pi)
    predicted0 = (1 - stay1) / (2 - stay0 - stay1)
    predicted1 = (1 - stay0) / (2 - stay0 - stay1)
    # Densities are taken relative to the larger of the two, so that no outlier underflows both.
    for t in range(y.size):
        log0 = level0 - rate0 * work[RESIDUAL, t] ** 2
        log1 = level1 - rate1 * work[RESIDUAL + 1, t] ** 2
        smaller = exp(-abs(log0 - log1))
        work[GAIN, t] = 1.0 if log0 > log1 else smaller
        work[GAIN + 1, t] = smaller if log0 > log1 else 1.0
        work[FILTERED, t] = max(log0, log1)
    # The predictions sum to `mass`. Rescaling them seldom takes the division off the critical path.
    total, mass = 0.0, 1.0
    for t in range(y.size):
        total += work[FILTERED, t]
        joint0, joint1 = predicted0 * work[GAIN, t], predicted1 * work[GAIN + 1, t]
        inverse = 1 / (joint0 + joint1)
        work[FILTERED, t], work[FILTERED + 1, t] = joint0 * inverse, joint1 * inverse
        work[GAIN, t] *= mass * inverse
        work[GAIN + 1, t] *= mass * inverse
        predicted0 = joint0 * stay0 + joint1 * (1 - stay1)
        predicted1 = joint0 * (1 - stay0) + joint1 * stay1
        mass = joint0 + joint1
        if mass < 1e-100:
            total += math.log(mass)
            predicted0, predicted1, mass = predicted0 * inverse, predicted1 * inverse, 1.0
    return total + math.log(mass)


@kernel
def kim_smoother(theta: Floats, work: Floats) -> tuple[float, float, float, float]:
    """Leave the smoothed probabilities in `work`, and return the expected transition counts.

    The counts are of 0→0, 0→1, 1→0 and 1→1. `work` comes from the filter, whose gain is the
    filtered probability over the predicted one.
    """
    stay0, stay1 = theta[STAY], theta[STAY + 1]
    n00 = n01 = n10 = n11 = 0.0
    revision0 = revision1 = 1.0  # smoothed over filtered
    last = work.shape[1] - 1
    work[SMOOTHED, last], work[SMOOTHED + 1, last] = work[FILTERED, last], work[FILTERED + 1, last]
    for t in range(last - 1, -1, -1):
        ahead0, ahead1 = revision0 * work[GAIN, t + 1], revision1 * work[GAIN + 1, t + 1]
        filtered0, filtered1 = work[FILTERED, t], work[FILTERED + 1, t]
        n00 += filtered0 * ahead0
        n01 += filtered0 * ahead1
        n10 += filtered1 * ahead0
        n11 += filtered1 * ahead1
        revision0 = stay0 * ahead0 + (1 - stay0) * ahead1
        revision1 = (1 - stay1) * ahead0 + stay1 * ahead1
        work[SMOOTHED, t], work[SMOOTHED + 1, t] = filtered0 * revision0, filtered1 * revision1
    return n00 * stay0, n01 * (1 - stay0), n10 * (1 - stay1), n11 * stay1


@kernel
def _staying_probability(stays: float, leaves: float, slope: float) -> float:
    """Maximise stays·log p + leaves·log(1−p) + slope·p."""
    total = leaves + stays + slope
    leaving = 2 * leaves / (total + math.sqrt(max(total * total - 4 * slope * leaves, 0.0)))
    return min(max(1 - leaving, EDGE), 1 - EDGE)


@kernel
def _normal_equations(problem: Problem, regime: int) -> float:
    """Fill `normal` with a regime's weighted products of free regressors and, last, residuals.

    Returns the total weight.
    """
    _, x, free, work, normal = problem
    k, n = x.shape
    weight, residual = work[SMOOTHED + regime], work[RESIDUAL + regime]
    mass = squares = 0.0
    for t in range(n):
        mass += weight[t]
        squares += weight[t] * residual[t] * residual[t]
    normal[k, k] = squares
    for i in range(k):
        for j in range(i, k + 1):
            total = 0.0
            if free[regime, i] and (j == k or free[regime, j]):
                other = residual if j == k else x[j]
                for t in range(n):
                    total += weight[t] * x[i, t] * other[t]
            normal[i, j] = total
    return mass


@kernel
def em_step(problem: Problem, tie: int, theta: Floats, better: Floats, score: Floats) -> float:
    """Return the log-likelihood at `theta`. Write its gradient, and parameters no less likely."""
    log_likelihood = hamilton_filter(problem, theta)
    n00, n01, n10, n11 = kim_smoother(theta, problem.work)
    # The stationary start adds −log(2 − p₀₀ − p₁₁), which its tangent bounds from below.
    slope = 1 / (2 - theta[STAY] - theta[STAY + 1])
    k, normal, pooled = len(problem.x), problem.normal, 0.0
    for regime in range(2):
        stay, variance = theta[STAY + regime], theta[VARIANCE + regime]
        stays, leaves = (n11, n10) if regime else (n00, n01)
        leaves += problem.work[SMOOTHED + 1 - regime, 0]
        score[STAY + regime] = stays / stay - leaves / (1 - stay) + slope
        better[STAY + regime] = _staying_probability(stays, leaves, slope)

        mass, first = _normal_equations(problem, regime), COEFFICIENTS + regime * k
        score[VARIANCE + regime] = (normal[k, k] / variance - mass) / (2 * variance)
        for j in range(k):
            score[first + j] = normal[j, k] / variance
        least_squares(normal, 1e-12 * mass)  # on the residuals, so it gives each change
        for j in range(k):
            better[first + j] = theta[first + j] + normal[j, k]
        better[VARIANCE + regime] = max(normal[k, k] / mass, VARIANCE_FLOOR)
        pooled += normal[k, k] / problem.y.size
    if tie == COMMON or better[VARIANCE + tie] < better[VARIANCE + 1 - tie]:
        better[VARIANCE] = better[VARIANCE + 1] = max(pooled, VARIANCE_FLOOR)
    return log_likelihood
