"""Keep one wild month, or a gap, from deciding the posterior.

A normal likelihood would distort every parameter to explain a crash or a bad price. So a return is
capped, by a rule that sees only earlier ones. Nothing tells whether the part beyond the cap moved
the value or the mispricing, and the bands widen to hold both. They do the same for the unknown
return across a gap, and for a jump that looks like a share split but may be a crash.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri, stdtrit

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.calibration.trend import trend_signal
from sweeplab.numerics.inference.mixtures import TAIL, Band
from sweeplab.prices.splits import split_like

_DEVIATIONS = 5  # or more, while there are few returns to judge by
_MEMORY = 12  # months, of the recent variance
_FADING = 0.99  # a month: a slow pull, which errs on the wide side
SCORE = float(ndtri(1 - TAIL))  # standard deviations to either end of a band
OPENING = 36  # returns, which have too few before them to be judged by


def without_splits(returns: Floats, log_anchor: Floats | None = None) -> Floats:
    """Take the ratio out of each jump that looks like a split. The opening judges itself.

    Where `returns` are relative to an anchor, it is the price's own jump that is judged. One that
    the anchor shares, as in a general crash, stays.
    """
    kept = returns.copy()
    own = returns if log_anchor is None else returns + np.diff(log_anchor)
    for at, ratio in split_like(own).items():
        kept[at] = min(returns[at] + math.log(ratio), returns[at], key=abs)
    return kept


def capped(returns: Floats) -> Floats:
    """Each return, held within a cap that the earlier ones set."""
    reach = -stdtrit(np.arange(returns.size) - 1, ndtr(-_DEVIATIONS))  # NaN for the first two
    kept = returns.tolist()
    mean = usual = recent = 0.0
    for count, (actual, deviations) in enumerate(zip(kept, reach.tolist(), strict=True)):
        limit, change = deviations * math.sqrt(max(usual, recent)), actual - mean
        if 0 < limit < abs(change):
            change = math.copysign(limit, change)
            kept[count] = mean + change
        mean += change / (count + 1)
        if count:
            usual += (change**2 - usual) / count
            recent += (change**2 - recent) / min(count, _MEMORY)
    return np.array(kept)


def with_opening_capped(returns: Floats) -> Floats:
    """The first returns are judged by each other, which only a later date may do."""
    opening = returns[:OPENING]
    middle = np.median(opening)
    usual = np.sort(np.square(opening - middle))[:-2].mean()  # less one bad price
    limit = _DEVIATIONS * math.sqrt(usual) or math.inf
    return np.append(opening.clip(middle - limit, middle + limit), returns[OPENING:])


def as_fitted(returns: Floats) -> Floats:
    """Returns without splits, as the likelihood takes them."""
    return capped(with_opening_capped(returns))


def lingering(returns: Floats, kept: Floats, skipped: NDArray[np.int64] | int) -> Floats:
    """How far each month's mispricing may be off, for caps and for the months `skipped`."""
    variance = np.square(kept).cumsum() / np.arange(1, kept.size + 1)
    unseen = SCORE**2 * skipped * variance
    excess = trend_signal(returns - kept, 1 - _FADING, 0) / (1 - _FADING)  # fading sums
    squares = trend_signal(unseen, 1 - _FADING**2, 0) / (1 - _FADING**2)
    reach: Floats = np.abs(excess) + np.sqrt(squares)
    return reach


def widened(band: Band, reach: Floats) -> Band:
    """Each end moves out by `reach`."""
    std = band.std + reach / SCORE
    positive = ndtr(ndtri(np.clip(band.positive, 1e-12, 1 - 1e-12)) * band.std / std)
    return Band(band.mean, std, band.low - reach, band.high + reach, positive)
