"""The step that the compiled searches share."""

import numpy as np

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.compile.jit import kernel


@kernel
def damped_step(curvature: Floats, slope: Floats, damping: float) -> Floats:
    """Solve (C + damping · diag C) step = slope, for a small positive definite C."""
    size = slope.size
    rows = np.empty((size, size + 1))
    for i in range(size):
        for j in range(size):
            rows[i, j] = curvature[i, j]
        rows[i, i] *= 1.0 + damping
        rows[i, size] = slope[i]
    for pivot in range(size):
        for i in range(size):
            if i != pivot:
                factor = rows[i, pivot] / rows[pivot, pivot]
                for j in range(size + 1):
                    rows[i, j] -= factor * rows[pivot, j]
    step = np.empty(size)
    for i in range(size):
        step[i] = rows[i, size] / rows[i, i]
    return step
