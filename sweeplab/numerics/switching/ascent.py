"""The climb to a peak of the switching likelihood: by extrapolated EM, and BFGS where that crawls.

EM takes a few dozen steps where the regimes are distinct, and thousands where they are not.
"""

import math

import numpy as np

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.compile.jit import kernel
from sweeplab.numerics.small_matrices import assign
from sweeplab.numerics.switching.bfgs import bfgs
from sweeplab.numerics.switching.hamilton import (
    COMMON,
    EDGE,
    STAY,
    VARIANCE,
    VARIANCE_FLOOR,
    Problem,
    em_step,
)

TOLERANCE = 1e-10  # on the gain in log-likelihood from one EM step
_EM_STEPS = 60  # enough for most series of market prices


@kernel
def _extrapolate(iterates: Floats, longest: float, tie: int) -> float:
    """Continue three EM iterates into a fourth, by Varadhan and Roland's SQUAREM.

    Returns the step length. A length of 1 reproduces the third iterate.
    """
    velocity = acceleration = 0.0
    for j in range(iterates.shape[1]):
        velocity += (iterates[1, j] - iterates[0, j]) ** 2
        acceleration += (iterates[2, j] - 2 * iterates[1, j] + iterates[0, j]) ** 2
    length = min(math.sqrt(velocity / (acceleration + 1e-300)), longest)
    leap = iterates[3]
    # Shorten a leap that leaves the parameter space: clipped, it would stick to the boundary.
    while length > 1.01:
        for j in range(leap.size):
            first = iterates[1, j] - iterates[0, j]
            leap[j] = iterates[0, j] + length * (
                2 * first + length * (iterates[2, j] - iterates[1, j] - first)
            )
        inside = tie == COMMON or leap[VARIANCE + tie] >= leap[VARIANCE + 1 - tie]
        for regime in range(2):
            inside &= EDGE <= leap[STAY + regime] <= 1 - EDGE
            inside &= leap[VARIANCE + regime] >= VARIANCE_FLOOR
        if inside:
            return length
        length = 0.5 * (length + 1)
    assign(leap, iterates[2])
    return 1.0


@kernel
def _em(problem: Problem, tie: int, theta: Floats, most_steps: int) -> tuple[float, int, bool]:
    """Every two steps are extrapolated, and a leap is kept only if it is the more likely."""
    iterates, score = np.empty((5, theta.size)), np.empty(theta.size)
    assign(iterates[0], theta)
    before = em_step(problem, tie, iterates[0], iterates[1], score)
    steps, longest = 1, 2.0
    while True:
        after = em_step(problem, tie, iterates[1], iterates[2], score)
        steps += 1
        converged = after - before < TOLERANCE
        if converged or steps >= most_steps:
            assign(theta, iterates[1])
            return after, steps, converged
        length = _extrapolate(iterates, longest, tie)
        before = em_step(problem, tie, iterates[3], iterates[4], score)
        steps += 1
        if before >= after:
            kept, longest = 3, max(longest, 3 * length)
        else:
            kept, longest, before = 1, max(length / 3, 1.0), after
        assign(iterates[0], iterates[kept])
        assign(iterates[1], iterates[kept + 1])


def climb(problem: Problem, tie: int, theta: Floats, most_steps: int) -> tuple[float, int, bool]:
    """Climb from `theta`, in place. Return the log-likelihood, the steps, and if it converged.

    Only EM can converge: it lands exactly on a boundary, or leaves one that is no peak.
    As a kernel, this loop would add seconds to the first call, and save nothing.
    """
    steps = 0
    while True:
        log_likelihood, taken, converged = _em(
            problem, tie, theta, min(_EM_STEPS, most_steps - steps)
        )
        steps += taken
        if converged or steps >= most_steps or not math.isfinite(log_likelihood):
            return log_likelihood, steps, converged
        log_likelihood, taken = bfgs(problem, tie, theta, most_steps - steps)
        steps += taken
        if steps >= most_steps:
            return log_likelihood, steps, False
