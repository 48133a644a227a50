"""BFGS on the switching likelihood, whose gradient comes free with an EM step.

It needs no bounds, since it works on roots: a staying probability is its root's squared sine, and
a variance exceeds the floor, or the calmer regime's variance, by a square. A peak on a boundary is
then an ordinary peak.
"""

import math

import numpy as np

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.compile.jit import kernel
from sweeplab.numerics.small_matrices import assign, bfgs_update, damped_step, dot
from sweeplab.numerics.switching.hamilton import (
    EDGE,
    FIRST_LARGER,
    STAY,
    VARIANCE,
    VARIANCE_FLOOR,
    Problem,
    em_step,
)

_SPAN = 1 - 2 * EDGE
_LONGEST_MOVE = 0.15  # keeps a climb near its own local maximum
_LEAST_GAIN = 1e-12


@kernel
def _roots(tie: int, theta: Floats) -> Floats:
    roots, calm = theta.copy(), int(tie == FIRST_LARGER)
    for j in range(STAY, VARIANCE):
        roots[j] = math.asin(math.sqrt(min((theta[j] - EDGE) / _SPAN, 1.0)))
    roots[VARIANCE] = math.sqrt(theta[VARIANCE + calm] - VARIANCE_FLOOR)
    roots[VARIANCE + 1] = math.sqrt(theta[VARIANCE + 1 - calm] - theta[VARIANCE + calm])
    return roots


@kernel
def _score(problem: Problem, tie: int, roots: Floats, theta: Floats, gradient: Floats) -> float:
    """The log-likelihood at `roots`. It fills in their `theta`, and the gradient in the roots."""
    assign(theta, roots)
    calm = int(tie == FIRST_LARGER)
    for j in range(STAY, VARIANCE):
        theta[j] = EDGE + _SPAN * math.sin(roots[j]) ** 2
    theta[VARIANCE + calm] = VARIANCE_FLOOR + roots[VARIANCE] ** 2
    theta[VARIANCE + 1 - calm] = theta[VARIANCE + calm] + roots[VARIANCE + 1] ** 2
    log_likelihood = em_step(problem, tie, theta, np.empty(theta.size), gradient)
    for j in range(STAY, VARIANCE):
        gradient[j] *= _SPAN * math.sin(2 * roots[j])
    both, volatile = gradient[VARIANCE] + gradient[VARIANCE + 1], gradient[VARIANCE + 1 - calm]
    gradient[VARIANCE] = 2 * roots[VARIANCE] * both
    gradient[VARIANCE + 1] = 2 * roots[VARIANCE + 1] * volatile
    return log_likelihood


@kernel
def bfgs(problem: Problem, tie: int, theta: Floats, most_steps: int) -> tuple[float, int]:
    """Move `theta`, in place, until nothing is gained. Return its log-likelihood and the steps."""
    size, roots = theta.size, _roots(tie, theta)
    curvature, rows = np.zeros((size, size)), np.empty((4, size))
    gradient, trial, new_gradient, point = rows[0], rows[1], rows[2], rows[3]
    for j in range(size):
        curvature[j, j] = problem.y.size
    log_likelihood, steps = _score(problem, tie, roots, theta, gradient), 1
    while True:
        direction = damped_step(curvature, gradient, 0.0)
        slope = dot(direction, gradient)
        longest = _LONGEST_MOVE / math.sqrt(dot(direction, direction))
        length = min(1.0, longest)
        while True:  # Wolfe's conditions: enough gain, where the ascent has begun to flatten
            if steps >= most_steps or not length * slope > _LEAST_GAIN:
                return log_likelihood, steps
            for j in range(size):
                trial[j] = roots[j] + length * direction[j]
            reached = _score(problem, tie, trial, point, new_gradient)
            steps += 1
            if not reached > log_likelihood + 1e-4 * length * slope:
                length = longest = 0.3 * length
            elif length < longest and dot(direction, new_gradient) > 0.9 * slope:
                length = min(4 * length, longest)
            else:
                break
        for j in range(size):
            direction[j] *= length
            gradient[j] -= new_gradient[j]
        bfgs_update(curvature, direction, gradient, 0.0)
        log_likelihood = reached
        assign(roots, trial)
        assign(gradient, new_gradient)
        assign(theta, point)
