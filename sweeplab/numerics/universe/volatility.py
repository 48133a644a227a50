"""A quick forecast of each month's variance, for weighing months against each other."""

import numpy as np
from scipy.signal import lfilter

from sweeplab.numerics.arrays import Floats

_PERSISTENCE, _REACTION = 0.95, 0.12  # usual monthly GARCH(1, 1) estimates


def forecast_variance(shocks: Floats) -> Floats:
    """From the earlier shocks and the whole series' mean square. Their signs change nothing."""
    usual = np.mean(shocks**2)
    surprise: Floats = lfilter([0, _REACTION], [1, _REACTION - _PERSISTENCE], shocks**2 - usual)
    return usual + surprise
