"""How many independent assets a universe is worth.

The design effect is the variance of the assets' summed scores, over what it would be if they were
independent. It is about 1 + (n − 1) ρ², where returns have the correlation ρ. That correlation may
differ between months and decades, so both are measured, and the larger effect is taken.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.fft import dct

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.calibration.trend import trend_signal
from sweeplab.numerics.universe.volatility import forecast_variance

_RATES = 0.2, 0.02  # at which the trend and the filtered mispricing forget
_SLOW_WAVES = 6
_LOUDER = 3.7  # the 95% upper bound of a variance from so many waves, over its estimate


class Counts(NamedTuple):
    """The number of assets over the design effect."""

    usual: float
    least: float  # for Σ


def independent_assets(returns: Sequence[Floats], months: Sequence[NDArray[np.intp]]) -> Counts:
    """`months` numbers each asset's returns."""
    first, last = min(own[0] for own in months), max(own[-1] for own in months)
    shocks = np.zeros((len(returns), 1 + last - first))
    scores = np.zeros((len(_RATES), shocks.shape[1]))
    for row, own, numbers in zip(shocks, returns, months, strict=True):
        row[numbers - first] = centred = own - own.mean()
        scores[:, numbers - first] += _scores(centred)
    monthly = np.square(scores).sum(axis=1).max() / sum(own.size for own in returns)
    count, slow = len(returns), _slow_correlation(shocks)
    # Shared news that happened to be quiet both raises Σ and hides its own correlation. So Σ allows
    # for that news having a multiple of the variance that it showed.
    louder = _LOUDER * abs(slow) / (1 + (_LOUDER - 1) * abs(slow))
    effects = np.maximum(monthly, 1 + (count - 1) * np.square([slow, louder]))
    return Counts(*(count / effects.clip(1, count)).tolist())


def _scores(shocks: Floats) -> Floats:
    """What each month says of a trend and a pull: its shock, times an average of earlier ones."""
    averages = np.array([trend_signal(shocks, rate, 1)[:-1] for rate in _RATES])
    scores: Floats = averages * shocks / forecast_variance(shocks)
    scores /= scores.std(axis=1, keepdims=True)
    return scores


def _slow_correlation(shocks: Floats) -> float:
    """From the slowest cosine waves in the returns, which tell Σ and show any shared news."""
    count, units = len(shocks), shocks / np.linalg.norm(shocks, axis=1, keepdims=True)
    # A currency may be quoted either way up, so each asset is turned to move with the others.
    with_others = np.where(units @ units.sum(axis=0) >= 1, 1, -1)
    waves = dct(units)[:, 1 : 1 + _SLOW_WAVES] * with_others[:, None]
    waves /= np.linalg.norm(waves, axis=1, keepdims=True)
    return float((np.square(waves.sum(axis=0)).sum() - count) / max(count * (count - 1), 1))
