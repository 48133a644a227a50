"""The paper's variance matching: move a fitted model until its spread is the data's."""

import math
from collections.abc import Sequence

import numpy as np

from sweeplab.analyses.chiarella.assessment.family import MOVED, Family
from sweeplab.analyses.chiarella.assessment.inputs import Calibration
from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.calibration.cubic import observed_covariance
from sweeplab.numerics.calibration.fit import log_likelihood

_MOVED = len(MOVED)


def match_variance(family: Family, calibration: Calibration, seed: int) -> tuple[Floats, float]:
    """Move along C·∇Var, which locally costs the least likelihood, until the spreads agree.

    C is the calibration's covariance. Returns the new point and the log-likelihood that it gives
    up, both NaN if no model on that line matches.
    """
    point, target_std = calibration.point, calibration.mispricing_smoothed.std()
    start, unmatched = family.parameters(point), (point * math.nan, math.nan)
    if calibration.is_posterior:
        covariance = calibration.posterior_covariance()
    else:
        observed, filter = calibration.likelihood(start)
        covariance = np.nan_to_num(observed_covariance(start, observed, filter))
    if not covariance.any():
        return unmatched

    def misfits(points: Sequence[Floats] | Floats) -> Floats:
        """The log of each point's spread over the target; NaN where there is no such model."""
        rows = np.asarray(points)
        possible = (rows[:, 1] >= 0) & (rows[:, 3] > 0)
        spreads = family.simulate(np.where(possible[:, None], rows, point), seed)["mispricing_std"]
        return np.where(possible, np.log(spreads.to_numpy() / target_std), math.nan)

    steps = 0.1 * np.sqrt(covariance.diagonal()[:_MOVED])
    here, *nudged = misfits([point, *(point + np.eye(_MOVED, point.size) * steps[:, None])])
    gradient = np.divide(nudged - here, steps, out=np.zeros(_MOVED), where=steps > 0)
    direction = covariance[:, :_MOVED] @ gradient
    if not (rate := gradient @ direction[:_MOVED]) > 0:
        return unmatched
    # The spread is far from linear in κ, so scan widely around the linear estimate.
    lengths = -here / rate * np.append(0, np.geomspace(0.05, 8, 63))
    along = misfits(point + np.outer(lengths, direction))
    crossings = np.flatnonzero(along[:-1] * along[1:] <= 0)
    if not crossings.size:
        return unmatched
    i = crossings[0]
    length = lengths[i] + (lengths[i + 1] - lengths[i]) * along[i] / (along[i] - along[i + 1])
    moved = point + length * direction
    if calibration.is_posterior:  # as if it were normal
        return moved, length**2 * rate / 2
    fitted = log_likelihood(start, observed, filter)
    return moved, fitted - log_likelihood(family.parameters(moved), observed, filter)
