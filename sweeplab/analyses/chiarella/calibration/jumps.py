"""Keep one wild month, or a peg, from deciding the posterior.

A normal likelihood would bend every parameter to explain a crash or a bad price. So a return is
capped, by a rule that sees only earlier ones. Nothing tells whether the part beyond the cap moved
the value or the mispricing, and the bands widen to hold both.
"""

import math

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from sweeplab.analyses.chiarella.calibration.inputs import Monthly
from sweeplab.errors import InputError
from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.inference.mixtures import TAIL, Band

_DEVIATIONS = 5  # or more, while there are few returns to judge by
_MEMORY = 12  # months, of the recent variance
_FADING = 0.99  # a month: a slow pull, which errs on the wide side
_PEG_MONTHS, _PEG_RATIO = 24, 20
_MOST_NAMED = 10


def capped(returns: Floats) -> tuple[Floats, Floats]:
    """The returns to fit, and how much of their excess may linger in each month's mispricing."""
    reach = -stdtrit(np.arange(returns.size) - 1, ndtr(-_DEVIATIONS))  # NaN for the first two
    kept, lingering = returns.tolist(), [0.0]
    mean = usual = recent = 0.0
    for count, (actual, deviations) in enumerate(zip(kept, reach.tolist(), strict=True)):
        limit, change = deviations * math.sqrt(max(usual, recent)), actual - mean
        if 0 < limit < abs(change):
            change = math.copysign(limit, change)
            kept[count] = mean + change
        lingering.append(_FADING * lingering[-1] + actual - kept[count])
        mean += change / (count + 1)
        if count:
            usual += (change**2 - usual) / count
            recent += (change**2 - recent) / min(count, _MEMORY)
    return np.array(kept), np.array(lingering)


def widened(band: Band, lingering: Floats) -> Band:
    """Each end moves out by the lingering excess."""
    reach = abs(lingering)
    std = band.std + reach / ndtri(1 - TAIL)
    positive = ndtr(ndtri(np.clip(band.positive, 1e-12, 1 - 1e-12)) * band.std / std)
    return Band(band.mean, std, band.low - reach, band.high + reach, positive)


def require_no_peg(monthly: Monthly) -> None:
    """Refuse two years that are far calmer than the rest, since no one model describes both."""
    returns = np.diff(monthly.log_prices)
    usual = np.sort(np.square(returns - np.median(returns)))[:-2].mean()  # less one bad price
    windows = np.lib.stride_tricks.sliding_window_view(returns, _PEG_MONTHS)
    starts = np.flatnonzero(windows.var(axis=1) * _PEG_RATIO**2 < usual)
    if not starts.size:
        return
    runs = np.split(starts, np.flatnonzero(np.diff(starts) > _PEG_MONTHS) + 1)
    months = np.datetime_as_string(monthly.dates, "M").tolist()
    pegs = [(months[run[0]], months[run[-1] + _PEG_MONTHS]) for run in runs[:_MOST_NAMED]]
    raise InputError(
        f"From {' and from '.join(map(' to '.join, pegs))} the price is pegged or stale: it moves "
        f"under 1/{_PEG_RATIO} as much as usual, and a fit would mistake that for a pull or a "
        f"trend. Leave it out, with monthly_prices(prices, exclude={pegs}) or "
        f"{' '.join(f'--exclude {first}:{last}' for first, last in pegs)}."
    )
