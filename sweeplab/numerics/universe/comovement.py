"""How many independent assets a universe is worth."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.calibration.trend import trend_signal
from sweeplab.numerics.universe.volatility import forecast_variance

_RATES = 0.2, 0.02, 0.004  # at which the trend, a quick value and a slow one forget


def independent_assets(returns: Sequence[Floats], months: Sequence[NDArray[np.intp]]) -> float:
    """The number of assets over the design effect. `months` numbers each asset's returns.

    What a month says of a pull or a trend (its score) is its surprise times a moving average of the
    earlier ones. The design effect is the variance of the assets' summed scores, over what it would
    be if they were independent: about 1 + (n − 1) ρ², where returns have the correlation ρ.
    """
    total = np.zeros((len(_RATES), 1 + max(own[-1] for own in months)))
    for own, numbers in zip(returns, months, strict=True):
        shocks = own - own.mean()
        averages = np.array([trend_signal(shocks, rate, 1)[:-1] for rate in _RATES])
        scores = averages * shocks / forecast_variance(shocks)
        total[:, numbers] += scores / scores.std(axis=1, keepdims=True)
    design_effect = np.square(total).sum(axis=1).max() / sum(own.size for own in returns)
    return float(len(returns) / np.clip(design_effect, 1, len(returns)))
