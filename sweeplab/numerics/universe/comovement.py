"""How many independent assets a universe is worth.

The design effect is the variance of the assets' summed scores, over what it would be if they were
independent. It is about 1 + (n − 1) ρ², where returns have the correlation ρ. That correlation may
differ between months and decades, so both are measured, and the larger effect is taken.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.fft import dct

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.calibration.trend import trend_signal
from sweeplab.numerics.universe.volatility import forecast_variance

_RATES = 0.2, 0.02  # at which the trend and the filtered mispricing forget
_SLOW_WAVES, _WALKS = 6, 8


def independent_assets(
    returns: Sequence[Floats], months: Sequence[NDArray[np.intp]], rng: np.random.Generator
) -> float:
    """The number of assets over the design effect. `months` numbers each asset's returns."""
    first, last = min(own[0] for own in months), max(own[-1] for own in months)
    shocks = np.zeros((len(returns), 1 + last - first))
    scores = np.zeros((len(_RATES), shocks.shape[1]))
    for row, own, numbers in zip(shocks, returns, months, strict=True):
        row[numbers - first] = centred = own - own.mean()
        scores[:, numbers - first] += _scores(centred)
    monthly = np.square(scores).sum(axis=1).max() / sum(own.size for own in returns)
    return float(len(returns) / np.clip(max(monthly, _slow_effect(shocks, rng)), 1, len(returns)))


def _scores(shocks: Floats) -> Floats:
    """What each month says of a trend and a pull: its shock, times an average of earlier ones."""
    averages = np.array([trend_signal(shocks, rate, 1)[:-1] for rate in _RATES])
    scores: Floats = averages * shocks / forecast_variance(shocks)
    scores /= scores.std(axis=1, keepdims=True)
    return scores


def _slow_effect(shocks: Floats, rng: np.random.Generator) -> float:
    """From the slowest cosine waves in the returns, which tell Σ and show any shared news."""

    def sum_of_squared_correlations(returns: Floats) -> float:
        waves = dct(returns)[:, 1 : 1 + _SLOW_WAVES]
        waves /= np.linalg.norm(waves, axis=1, keepdims=True)
        return float(np.square(waves.T @ waves).sum())

    # So few waves are correlated by chance, as much as those of returns with random signs are.
    walks = (shocks * rng.choice([-1, 1], shocks.shape) for _ in range(_WALKS))
    chance, count = float(np.mean([*map(sum_of_squared_correlations, walks)])), len(shocks)
    excess = (sum_of_squared_correlations(shocks) - chance) / max(count**2 - chance, 1e-9)
    return 1 + (count - 1) * excess
