"""BFGS on the switching likelihood, whose gradient comes free with an EM step.

It needs no bounds, since it works on roots: a staying probability is its root's squared sine, and
a variance exceeds the floor, or the calmer regime's variance, by a square. A peak on a boundary is
then an ordinary peak.
"""

import math

import numpy as np

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.compile.jit import kernel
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
_LONGEST_MOVE = 0.15  # keeps a climb on its own hill
_LEAST_GAIN = 1e-12


@kernel
def assign(target: Floats, source: Floats) -> None:
    """`target[:] = source`, which numba takes seconds to compile."""
    for j in range(target.size):
        target[j] = source[j]


@kernel
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for j in range(first.size):
        total += first[j] * second[j]
    return total


@kernel
def _roots(tie: int, theta: Floats) -> Floats:
    roots, calm = theta.copy(), int(tie == FIRST_LARGER)
    for j in range(STAY, VARIANCE):
        roots[j] = math.asin(math.sqrt(min((theta[j] - EDGE) / _SPAN, 1.0)))
    roots[VARIANCE] = math.sqrt(theta[VARIANCE + calm] - VARIANCE_FLOOR)
    roots[VARIANCE + 1] = math.sqrt(theta[VARIANCE + 1 - calm] - theta[VARIANCE + calm])
    return roots


@kernel
def _height(problem: Problem, tie: int, roots: Floats, theta: Floats, slope: Floats) -> float:
    """The log-likelihood at `roots`. It fills in their `theta`, and the gradient in the roots."""
    assign(theta, roots)
    calm = int(tie == FIRST_LARGER)
    for j in range(STAY, VARIANCE):
        theta[j] = EDGE + _SPAN * math.sin(roots[j]) ** 2
    theta[VARIANCE + calm] = VARIANCE_FLOOR + roots[VARIANCE] ** 2
    theta[VARIANCE + 1 - calm] = theta[VARIANCE + calm] + roots[VARIANCE + 1] ** 2
    height = em_step(problem, tie, theta, np.empty(theta.size), slope)
    for j in range(STAY, VARIANCE):
        slope[j] *= _SPAN * math.sin(2 * roots[j])
    both, volatile = slope[VARIANCE] + slope[VARIANCE + 1], slope[VARIANCE + 1 - calm]
    slope[VARIANCE] = 2 * roots[VARIANCE] * both
    slope[VARIANCE + 1] = 2 * roots[VARIANCE + 1] * volatile
    return height


@kernel
def _learn(inverse: Floats, move: Floats, fall: Floats) -> None:
    """Update the inverse curvature, after a move over which the gradient fell by `fall`."""
    bend, image = _dot(move, fall), np.empty(move.size)
    if bend > 0:
        for i in range(move.size):
            image[i] = _dot(inverse[i], fall)
        stretch = 1 + _dot(fall, image) / bend
        for i in range(move.size):
            for j in range(move.size):
                crossed = move[i] * image[j] + image[i] * move[j]
                inverse[i, j] += (stretch * move[i] * move[j] - crossed) / bend


@kernel
def bfgs(problem: Problem, tie: int, theta: Floats, most_steps: int) -> tuple[float, int]:
    """Move `theta`, in place, until no gain is in sight. Return its height, and the steps."""
    size, roots = theta.size, _roots(tie, theta)
    inverse, rows = np.zeros((size, size)), np.empty((5, size))
    slope, direction, trial, ahead, point = rows[0], rows[1], rows[2], rows[3], rows[4]
    for j in range(size):
        inverse[j, j] = 1 / problem.y.size
    height, steps = _height(problem, tie, roots, theta, slope), 1
    while True:
        for j in range(size):
            direction[j] = _dot(inverse[j], slope)
        rise = _dot(direction, slope)
        longest = _LONGEST_MOVE / math.sqrt(_dot(direction, direction))
        length = min(1.0, longest)
        while True:  # Wolfe's conditions: enough gain, on a slope that has begun to flatten
            if steps >= most_steps or not length * rise > _LEAST_GAIN:
                return height, steps
            for j in range(size):
                trial[j] = roots[j] + length * direction[j]
            reached = _height(problem, tie, trial, point, ahead)
            steps += 1
            if not reached > height + 1e-4 * length * rise:
                length = longest = 0.3 * length
            elif length < longest and _dot(direction, ahead) > 0.9 * rise:
                length = min(4 * length, longest)
            else:
                break
        for j in range(size):
            direction[j] *= length
            slope[j] -= ahead[j]
        _learn(inverse, direction, slope)
        height = reached
        assign(roots, trial)
        assign(slope, ahead)
        assign(theta, point)
