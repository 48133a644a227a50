"""A log-likelihood as a function of Σ, and the interval that it gives."""

import math
from typing import NamedTuple

import numpy as np

from sweeplab.numerics.arrays import Floats

TRIAL_RATIOS = np.array([1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 7, 10, 14, 20, 50, math.inf])
DROP = 1.92  # half of χ²'s 95% point, with one degree of freedom


class Interval(NamedTuple):
    """Σ is searched from 1 up. An open lower end is 0, and an open upper end is infinite."""

    best: float
    low: float
    high: float

    @property
    def bounded(self) -> bool:
        return self.low > 0 and self.high < math.inf

    def __str__(self) -> str:
        low, high = f"{self.low:.3g}", f"{self.high:.3g}"
        if self.high == math.inf:
            return f"{low} to unbounded" if self.low else "unbounded"
        return f"{low} to {high}" if self.low else f"unbounded below, up to {high}"


def ratio_interval(profile: Floats, drop: float | Floats = DROP) -> Interval:
    """The best Σ, and the span of all those within `drop` of its log-likelihood.

    `profile` holds the log-likelihoods at `TRIAL_RATIOS`. `drop` is one number, or one a trial.
    """
    from scipy.interpolate import CubicSpline

    inverses = np.linspace(0, 1, 10_001)  # in 1/Σ infinity is an ordinary point
    curve = CubicSpline(1 / TRIAL_RATIOS[::-1], profile[::-1])(inverses)
    drops = np.interp(inverses, 1 / TRIAL_RATIOS[::-1], np.broadcast_to(drop, profile.shape)[::-1])
    inside = inverses[curve >= curve.max() - drops]
    # No maximum is resolved between the last finite trial and infinity.
    peak = inverses[curve.argmax()]
    peak = 0.0 if peak < 1 / TRIAL_RATIOS[-2] and profile[-1] >= profile[-2] else peak
    best, low, high = (1 / float(x) if x else math.inf for x in (peak, inside[-1], inside[0]))
    return Interval(best, low if low > 1 else 0.0, high)
