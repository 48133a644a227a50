"""What a fit by simulated moments says: intervals, what is identified, and Hansen's J test."""

from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.special import chdtri, fdtrc

from sweeplab.exploration.moment_search import Fit
from sweeplab.numerics.arrays import Bools, Floats
from sweeplab.numerics.exploration.jackknife import CONFIDENCE

_UNIFORM_PRECISION = 12  # of a parameter of which only the bounds are known
_MOST_SPANNED = 0.8  # of its range, by the interval of an identified parameter
_MOST_CONFINED = 0.8  # of its variance, by the bounds alone
_RIVAL = 6.0  # a second fit within so much of the least distance is not ruled out
ON_BOUND = 1e-4


class Inference(NamedTuple):
    ends: Floats  # [parameter, end], in the unit cube
    identified: Bools
    correlation: Floats
    rival: Floats | None  # a separate point that fits as well
    degrees_of_freedom: int
    p_value: float


def infer(fits: list[Fit]) -> Inference:
    fit, runs = fits[0], len(fits[0].replicates)
    moments = fit.whitening.shape[1]
    rise = chdtri(1, 1 - CONFIDENCE) * (runs / (runs - moments - 1)) ** 2
    covariance, flat = _covariances(fit.information)
    own = _local_ends(fit, rise)
    others = [other for other in fits[1:] if other.distance < fit.distance + _RIVAL]
    points = [fit.estimate, *(other.estimate for other in others), *fit.valley[fit.heights <= rise]]
    spans = np.hstack([own, np.transpose(points), *(_local_ends(other, rise) for other in others)])
    ends = np.c_[spans.min(axis=1), spans.max(axis=1)]
    is_confined = flat.diagonal() > _MOST_CONFINED * covariance.diagonal()
    is_loose = is_confined | (np.ptp(ends, axis=1) > _MOST_SPANNED)

    # Points that fit, on both sides of a wide gap, are separate solutions.
    gaps = np.diff(np.sort(points, axis=0), axis=0).max(axis=0, initial=0)
    is_split = ~is_loose & (gaps > np.maximum(np.ptp(own, axis=1), np.ptp(ends, axis=1) / 3))
    rival = None
    if is_split.any():
        rival = max(points, key=lambda point: np.abs(point - fit.estimate)[is_split].max())
    ends, identified = np.where(is_loose[:, None], [0.0, 1.0], ends), ~is_loose & ~is_split
    errors = np.sqrt(covariance.diagonal())

    # Each run at the estimate is a target that the model could have given. What the parameters
    # cannot absorb of it is a draw of J, without any appeal to normality.
    left = linalg.null_space(_absorbed(fit).T)
    scatter = (fit.replicates - fit.replicates.mean(axis=0)) @ fit.whitening @ left
    freedom, p_value = left.shape[1], np.nan
    if freedom:
        own = ((fit.replicates - fit.replicates.mean(axis=0)) @ fit.whitening) ** 2
        # A run is nearer the mean, under weights that it helped to estimate, than a fresh one.
        draws = (scatter**2).sum(axis=1) / np.maximum(1 - own.sum(axis=1) / (runs - 1), 1e-9)
        ratio = fit.distance * (runs - moments) / ((runs + 1) * freedom)
        p_value = max((draws >= fit.distance).mean(), fdtrc(freedom, runs - moments, ratio))
    correlation = covariance / np.outer(errors, errors)
    return Inference(ends, identified, correlation, rival, freedom, float(p_value))


def _covariances(information: Floats) -> tuple[Floats, Floats]:
    """The estimate's, and the part of it along the directions that only the bounds confine."""
    values, vectors = linalg.eigh(information)
    flat = vectors[:, values < 1]
    whole = vectors / np.maximum(values, _UNIFORM_PRECISION) @ vectors.T
    return whole, flat @ flat.T / _UNIFORM_PRECISION


def _local_ends(fit: Fit, rise: float) -> Floats:
    """The wider of Wald's interval and the profile of the distance on the surface."""
    reach = np.sqrt(rise * _covariances(fit.information)[0].diagonal())
    low, high = fit.surface.extremes(fit.scores, rise).T
    ends = np.minimum(low, fit.estimate - reach), np.maximum(high, fit.estimate + reach)
    return np.transpose(ends).clip(0, 1)


def _absorbed(fit: Fit) -> Floats:
    """[moment, direction]: the changes of the moments that the parameters are free to make."""
    is_free = np.minimum(fit.estimate, 1 - fit.estimate) > ON_BOUND
    slopes = fit.surface.slopes(fit.scores) @ np.linalg.inv(fit.surface.design.axes)
    values, vectors = np.linalg.eigh(fit.information[np.ix_(is_free, is_free)])
    changes = slopes[:, is_free] @ vectors[:, values > _UNIFORM_PRECISION]
    return np.asarray(changes / np.linalg.norm(changes, axis=0))
