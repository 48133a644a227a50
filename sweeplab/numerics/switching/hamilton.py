"""A regression that switches between two regimes: Hamilton's filter, Kim's smoother and EM.

The parameters travel as one vector, `theta`: both staying probabilities, both variances, the
coefficients of regime 0, then those of regime 1. Regressors have shape (k, n). The chain starts
from its stationary law.
"""

import math

import numpy as np
from numpy.typing import NDArray

from sweeplab.numerics.elementary import exp
from sweeplab.numerics.jit import kernel

Floats = NDArray[np.float64]

STAY, VARIANCE, COEFFICIENTS = 0, 2, 4  # where each part of theta starts
RESIDUAL, FILTERED, GAIN, SMOOTHED, WORK_ROWS = 0, 2, 4, 6, 8  # two rows of `work` each

EDGE = 1e-9  # transition probabilities keep this far from 0 and 1
TOLERANCE = 1e-10  # on the gain in log-likelihood from one EM step

# How the variances are tied to each other.
UNORDERED, SECOND_LARGER, FIRST_LARGER, COMMON = 0, 1, 2, 3


@kernel
def _residuals(theta: Floats, y: Floats, x: Floats, work: Floats) -> None:
    k, n = x.shape
    for regime in range(2):
        residual = work[RESIDUAL + regime]
        for t in range(n):
            residual[t] = y[t]
        for j in range(k):
            coefficient = theta[COEFFICIENTS + regime * k + j]
            for t in range(n):
                residual[t] -= coefficient * x[j, t]


@kernel
def hamilton_filter(theta: Floats, y: Floats, x: Floats, work: Floats) -> float:
    """Return the log-likelihood, and leave the filtered probabilities in `work`."""
    _residuals(theta, y, x, work)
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
def _staying(stays: float, leaves: float, slope: float) -> float:
    """Maximise stays·log p + leaves·log(1−p) + slope·p."""
    total = leaves + stays + slope
    leaving = 2 * leaves / (total + math.sqrt(max(total * total - 4 * slope * leaves, 0.0)))
    return min(max(1 - leaving, EDGE), 1 - EDGE)


@kernel
def _weighted_step(
    weight: Floats, residual: Floats, x: Floats, free: NDArray[np.bool_], normal: Floats
) -> tuple[float, float]:
    """Regress a regime's residuals on its free regressors, by Gauss–Jordan elimination.

    Leaves the change of each coefficient in the last column of `normal`, and returns the total
    weight and the weighted sum of squares that remains.
    """
    k, n = x.shape
    mass = squares = 0.0
    for t in range(n):
        mass += weight[t]
        squares += weight[t] * residual[t] * residual[t]
    for i in range(k):
        for j in range(i, k + 1):
            total = 0.0
            if free[i] and (j == k or free[j]):
                other = residual if j == k else x[j]
                for t in range(n):
                    total += weight[t] * x[i, t] * other[t]
            normal[i, j] = normal[j, i] = total
    normal[k, k] = squares
    for i in range(k):
        pivot = normal[i, i]
        # A regressor that is absent, or repeats an earlier one, keeps its coefficient.
        inverse = 1 / pivot if pivot > 1e-12 * mass else 0.0
        for j in range(k + 1):
            normal[i, j] *= inverse
        for row in range(k + 1):
            factor = normal[row, i] if row != i else 0.0
            for j in range(k + 1):
                normal[row, j] -= factor * normal[i, j]
    return mass, max(float(normal[k, k]), 0.0)


@kernel
def em_step(
    theta: Floats,
    y: Floats,
    x: Floats,
    free: NDArray[np.bool_],
    tie: int,
    floor: float,
    work: Floats,
    better: Floats,
) -> float:
    """Return the log-likelihood at `theta`, and write parameters no less likely to `better`."""
    log_likelihood = hamilton_filter(theta, y, x, work)
    n00, n01, n10, n11 = kim_smoother(theta, work)
    # The stationary start adds −log(2 − p₀₀ − p₁₁), which its tangent bounds from below.
    slope = 1 / (2 - theta[STAY] - theta[STAY + 1])
    better[STAY] = _staying(n00, n01 + work[SMOOTHED + 1, 0], slope)
    better[STAY + 1] = _staying(n11, n10 + work[SMOOTHED, 0], slope)

    k = x.shape[0]
    normal = np.empty((k + 1, k + 1))
    pooled = 0.0
    for regime in range(2):
        weight, residual = work[SMOOTHED + regime], work[RESIDUAL + regime]
        mass, squares = _weighted_step(weight, residual, x, free[regime], normal)
        first = COEFFICIENTS + regime * k
        for j in range(k):
            better[first + j] = theta[first + j] + normal[j, k]
        better[VARIANCE + regime] = max(squares / mass, floor)
        pooled += squares / y.size
    excess = better[VARIANCE + 1] - better[VARIANCE]
    if (
        tie == COMMON
        or (tie == SECOND_LARGER and excess < 0)
        or (tie == FIRST_LARGER and excess > 0)
    ):
        better[VARIANCE] = better[VARIANCE + 1] = max(pooled, floor)
    return log_likelihood


@kernel
def _extrapolate(trail: Floats, longest: float, tie: int, floor: float) -> float:
    """Continue three EM iterates into `trail[3]` (Varadhan and Roland's SQUAREM); give the length.

    A length of 1 reproduces the third iterate.
    """
    speed = bend = 0.0
    for j in range(trail.shape[1]):
        speed += (trail[1, j] - trail[0, j]) ** 2
        bend += (trail[2, j] - 2 * trail[1, j] + trail[0, j]) ** 2
    length = min(math.sqrt(speed / (bend + 1e-300)), longest)
    leap = trail[3]
    # Shorten a leap that leaves the parameter space: clipped, it would stick to the boundary.
    while length > 1.01:
        for j in range(leap.size):
            first = trail[1, j] - trail[0, j]
            leap[j] = trail[0, j] + length * (
                2 * first + length * (trail[2, j] - trail[1, j] - first)
            )
        excess = leap[VARIANCE + 1] - leap[VARIANCE]
        inside = not ((tie == SECOND_LARGER and excess < 0) or (tie == FIRST_LARGER and excess > 0))
        for regime in range(2):
            inside &= EDGE <= leap[STAY + regime] <= 1 - EDGE and leap[VARIANCE + regime] >= floor
        if inside:
            return length
        length = 0.5 * (length + 1)
    for j in range(leap.size):
        leap[j] = trail[2, j]
    return 1.0


@kernel
def climb(
    theta: Floats,
    y: Floats,
    x: Floats,
    free: NDArray[np.bool_],
    tie: int,
    floor: float,
    most_steps: int,
) -> tuple[float, int, bool]:
    """Run EM from `theta`, in place. Return the log-likelihood, the steps, and if it converged.

    Every two steps are extrapolated. A leap is kept only if it is the more likely, so the
    likelihood never falls.
    """
    work = np.empty((WORK_ROWS, y.size))
    trail = np.empty((5, theta.size))
    for j in range(theta.size):
        trail[0, j] = theta[j]
    before = em_step(trail[0], y, x, free, tie, floor, work, trail[1])
    steps, longest = 1, 2.0
    while True:
        after = em_step(trail[1], y, x, free, tie, floor, work, trail[2])
        steps += 1
        converged = abs(after - before) < TOLERANCE
        if converged or steps >= most_steps or not math.isfinite(after):
            for j in range(theta.size):
                theta[j] = trail[1, j]
            return after, steps, converged
        length = _extrapolate(trail, longest, tie, floor)
        before = em_step(trail[3], y, x, free, tie, floor, work, trail[4])
        steps += 1
        if before >= after:
            kept, longest = 3, max(longest, 3 * length)
        else:
            kept, longest, before = 1, max(length / 3, 1.0), after
        for j in range(theta.size):
            trail[0, j], trail[1, j] = trail[kept, j], trail[kept + 1, j]
