"""Intervals of any index, by leaving out one run of consecutive blocks at a time.

A run of Sobol' points is itself evenly spread. So the runs keep much of the design's precision,
which resampling single blocks would lose.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from sweeplab.exploration.methods import Estimates, Method
from sweeplab.numerics.arrays import Floats

CONFIDENCE = 0.95
RUNS = 16


def estimate_with_margins(
    method: Method, values: Floats, kept: NDArray[np.bool_]
) -> tuple[Estimates, Estimates]:
    """The indices from the `kept` blocks, and half the width of each one's interval."""
    blocks = np.flatnonzero(kept)
    runs = blocks * RUNS // len(kept)
    present = np.unique(runs)
    if (count := len(present)) < 2:
        return method.undefined(), method.undefined()
    without = [method.estimate(values, blocks[runs != run]) for run in present]
    factor = stdtrit(count - 1, (1 + CONFIDENCE) / 2) * np.sqrt(count - 1)
    margins = {name: factor * np.std([w[name] for w in without], axis=0) for name in without[0]}
    for name, allowance in method.unseen(values[blocks]).items():
        margins[name] = np.hypot(margins[name], allowance)
    return method.estimate(values, blocks), margins
