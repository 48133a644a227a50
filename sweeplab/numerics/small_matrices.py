"""Linear algebra for compiled searches over a few parameters.

At these sizes a loop is quicker than a call to LAPACK, and much quicker to compile.
"""

import math

import numpy as np

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.compile.jit import kernel


@kernel
def assign(target: Floats, source: Floats) -> None:
    """`target[:] = source`, which numba takes seconds to compile."""
    for j in range(target.size):
        target[j] = source[j]


@kernel
def dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for j in range(first.size):
        total += first[j] * second[j]
    return total


@kernel
def least_squares(products: Floats, negligible: float) -> None:
    """Regress y on X by Gaussian elimination of the upper triangle of [X y]ᵀ[X y], in place.

    The last column ends as the coefficients and then the residual sum of squares. The rest of the
    diagonal holds the pivots, whose product is det XᵀX. A regressor whose pivot is `negligible`
    or less, because it is absent or repeats earlier ones, gets the coefficient zero.
    """
    last = len(products) - 1
    for k in range(last):
        inverse = 0.0 if products[k, k] <= negligible else 1.0 / products[k, k]
        for i in range(k + 1, last + 1):
            factor = products[k, i] * inverse
            for j in range(i, last + 1):
                products[i, j] -= factor * products[k, j]
            products[k, i] = factor
    for k in range(last - 2, -1, -1):
        for j in range(k + 1, last):
            products[k, last] -= products[k, j] * products[j, last]


@kernel
def log_determinant(eliminated: Floats) -> float:
    """log det XᵀX, from the pivots that `least_squares` left."""
    total = 0.0
    for k in range(len(eliminated) - 1):
        total += math.log(eliminated[k, k])
    return total


@kernel
def damped_step(curvature: Floats, gradient: Floats, damping: float) -> Floats:
    """Solve (C + damping · diag C) step = gradient, for a symmetric positive definite C."""
    size = gradient.size
    system, step = np.zeros((size + 1, size + 1)), np.empty(size)
    for i in range(size):
        for j in range(i, size):
            system[i, j] = curvature[i, j]
        system[i, i] *= 1.0 + damping
        system[i, size] = gradient[i]
    least_squares(system, -math.inf)
    for i in range(size):
        step[i] = system[i, size]
    return step


@kernel
def bfgs_update(curvature: Floats, step: Floats, fall: Floats, least_ratio: float) -> bool:
    """Add yyᵀ/yᵀs − Cs(Cs)ᵀ/sᵀCs to C, after a step s over which the gradient fell by y.

    C stands for minus the Hessian of what is maximised. It is left alone, and the answer is False,
    unless the curvature found along the step exceeds `least_ratio` times the one predicted.
    """
    predicted_fall = np.empty(step.size)
    for i in range(step.size):
        predicted_fall[i] = dot(curvature[i], step)
    found, predicted = dot(fall, step), dot(predicted_fall, step)
    if not found > least_ratio * predicted:
        return False
    for i in range(step.size):
        for j in range(step.size):
            curvature[i, j] += (
                fall[i] * fall[j] / found - predicted_fall[i] * predicted_fall[j] / predicted
            )
    return True
