"""Intervals of any index, by leaving out one run of consecutive blocks at a time.

A run of Sobol' points is itself evenly spread. So the runs keep much of the design's precision,
which resampling single blocks would lose.
"""

import numpy as np

from sweeplab.exploration.methods import Estimates, Method
from sweeplab.numerics.arrays import Bools, Floats
from sweeplab.numerics.exploration.jackknife import GROUPS, leave_outs, margin


def estimate_with_margins(
    method: Method, values: Floats, kept: Bools
) -> tuple[Estimates, Estimates]:
    """The indices from the `kept` blocks, and half the width of each one's interval."""
    blocks = np.flatnonzero(kept)
    runs = blocks * GROUPS // len(kept)
    _, starts, sizes = np.unique(runs, return_index=True, return_counts=True)
    if len(starts) < 2 or not np.ptp(values[blocks]):
        return method.undefined(), method.undefined()
    centred = values[blocks] - values[blocks].mean()
    counts = leave_outs(sizes.astype(float))
    means = {
        name: (leave_outs(np.add.reduceat(term, starts)).T / counts).T
        for name, term in method.terms(centred, blocks).items()
    }
    with np.errstate(invalid="ignore", divide="ignore"):  # the output may vary in one run alone
        found = method.indices(means, counts)
        margins = {name: margin(index) for name, index in found.items()}
    for name, allowance in method.unseen(centred).items():
        margins[name] = np.hypot(margins[name], allowance)
    return {name: index[0] for name, index in found.items()}, margins
