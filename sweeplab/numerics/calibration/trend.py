"""The trend signal, and the memory that makes it most profitable."""

import numpy as np

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.compile.jit import kernel

LONGEST_MEMORY = 36  # months


@kernel
def trend_signal(returns: Floats, alpha: float, lag: int) -> Floats:
    """The moving average m at each price, so one more than there are returns; m[0] = 0."""
    trend = np.zeros(returns.size + 1)
    average = 0.0
    for t in range(returns.size - lag):
        average = (1.0 - alpha) * average + alpha * returns[t]
        trend[t + 1 + lag] = average
    return trend


def sharpe_ratios(returns: Floats, lag: int) -> Floats:
    """The monthly Sharpe ratio of holding m, for α = 1, 1/2, ... 1/36."""
    memories = range(1, LONGEST_MEMORY + 1)
    gains = np.array([trend_signal(returns, 1 / h, lag)[:-1] for h in memories]) * returns
    mean = gains.mean(axis=1)
    ratios: Floats = mean / np.sqrt(np.vecdot(gains, gains) / returns.size - mean**2)
    return ratios


def sharpe_alpha(returns: Floats, lag: int) -> float:
    """The paper's Eq. 15."""
    return 1 / (1 + int(np.argmax(sharpe_ratios(returns, lag))))
