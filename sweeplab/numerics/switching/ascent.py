"""The climb to a peak of the switching likelihood: by extrapolated EM, and BFGS where that crawls.

EM takes a few dozen steps where the regimes are distinct, and thousands where they are not.
"""

import math

import numpy as np

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.compile.jit import kernel
from sweeplab.numerics.switching.bfgs import assign, bfgs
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
def _extrapolate(trail: Floats, longest: float, tie: int) -> float:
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
        inside = tie == COMMON or leap[VARIANCE + tie] >= leap[VARIANCE + 1 - tie]
        for regime in range(2):
            inside &= EDGE <= leap[STAY + regime] <= 1 - EDGE
            inside &= leap[VARIANCE + regime] >= VARIANCE_FLOOR
        if inside:
            return length
        length = 0.5 * (length + 1)
    assign(leap, trail[2])
    return 1.0


@kernel
def _em(problem: Problem, tie: int, theta: Floats, most_steps: int) -> tuple[float, int, bool]:
    """Every two steps are extrapolated, and a leap is kept only if it is the more likely."""
    trail, score = np.empty((5, theta.size)), np.empty(theta.size)
    assign(trail[0], theta)
    before = em_step(problem, tie, trail[0], trail[1], score)
    steps, longest = 1, 2.0
    while True:
        after = em_step(problem, tie, trail[1], trail[2], score)
        steps += 1
        converged = after - before < TOLERANCE
        if converged or steps >= most_steps:
            assign(theta, trail[1])
            return after, steps, converged
        length = _extrapolate(trail, longest, tie)
        before = em_step(problem, tie, trail[3], trail[4], score)
        steps += 1
        if before >= after:
            kept, longest = 3, max(longest, 3 * length)
        else:
            kept, longest, before = 1, max(length / 3, 1.0), after
        assign(trail[0], trail[kept])
        assign(trail[1], trail[kept + 1])


def climb(problem: Problem, tie: int, theta: Floats, most_steps: int) -> tuple[float, int, bool]:
    """Climb from `theta`, in place. Return the log-likelihood, the steps, and if it converged.

    Only EM can converge: it lands exactly on a boundary, or leaves one that is no peak.
    As a kernel, this loop would add seconds to the first call, and save nothing.
    """
    steps = 0
    while True:
        height, taken, converged = _em(problem, tie, theta, min(_EM_STEPS, most_steps - steps))
        steps += taken
        if converged or steps >= most_steps or not math.isfinite(height):
            return height, steps, converged
        height, taken = bfgs(problem, tie, theta, most_steps - steps)
        steps += taken
        if steps >= most_steps:
            return height, steps, False
