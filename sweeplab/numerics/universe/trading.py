"""What trading a signal would have earned, in a form that is fair to a random walk with any drift.

A correlation between a slow signal and later returns is biased, because the mean return that it
subtracts has seen the future (Stambaugh, 1999). So each month's bet is hedged by an equal and
opposite one, spread evenly over the later months. The positions then sum to zero, so the drift
drops out, and each still depends on earlier prices alone, so a random walk earns nothing on
average.
"""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from sweeplab.numerics.arrays import Floats

# A position that follows the price's level has Dickey and Fuller's law, which lies this far above
# the normal one from the 10% point to the 1% point. A trend forgets soon enough to be normal.
_UNIT_ROOT_SHIFT = 0.33


def hedged(bets: Floats) -> Floats:
    """The position in each month, along the last axis. The last month takes no new bet."""
    positions = np.zeros_like(bets)
    positions[..., :-1] = bets[..., :-1]
    positions[..., 1:] -= np.cumsum(bets[..., :-1] / np.arange(bets.shape[-1] - 1, 0, -1), axis=-1)
    return positions


def sharpe_ratio(gains: Floats) -> Floats:
    """A year's, from monthly gains along the last axis."""
    ratio: Floats = math.sqrt(12) * gains.mean(axis=-1) / gains.std(axis=-1)
    return ratio


def t_ratio(gains: Floats) -> Floats:
    """Of the mean gain. Month averages tie each gain to the next, which adds to the variance."""
    centred = gains - gains.mean(axis=-1, keepdims=True)
    neighbours = np.maximum(np.vecdot(centred[..., 1:], centred[..., :-1]), 0)
    ratio: Floats = gains.sum(axis=-1) / np.sqrt(np.vecdot(gains, gains) + 2 * neighbours)
    return ratio


def p_value(gains: Floats, is_slow: ArrayLike) -> Floats:
    """One-sided, of the hypothesis that the signal predicts nothing."""
    found: Floats = ndtr(np.multiply(is_slow, _UNIT_ROOT_SHIFT) - t_ratio(gains))
    return found
