"""What a fit by simulated moments says: intervals, what is identified, and Hansen's J test."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg
from scipy.special import chdtri, fdtrc, fdtri, stdtrit

from sweeplab.exploration.moment_search import Fit
from sweeplab.numerics.arrays import Bools, Floats
from sweeplab.numerics.exploration.jackknife import CONFIDENCE

_UNIFORM_PRECISION = 12  # of a parameter of which only the bounds are known
_MOST_SPANNED = 0.8  # of its range, by the interval of an identified parameter
_MOST_CONFINED = 0.8  # of its variance, by the bounds alone
_RIVAL = 6.0  # a second fit within so much of the least distance is not ruled out
_PROBES = 32  # runs at each end of a loose parameter
_CHANCE = 0.001  # that the same noise passes for a larger one
ON_BOUND = 1e-4


class Inference(NamedTuple):
    ends: Floats  # [parameter, end], in the unit cube
    identified: Bools
    correlation: Floats
    rival: Floats | None  # a separate point that fits as well
    degrees_of_freedom: int
    distance: float  # Hansen's J
    p_value: float


class Inflation(NamedTuple):
    """Factors on the variances that were measured at the estimate."""

    estimates: Floats
    distance: float = 1.0  # along the gap that is left


def infer(fits: list[Fit], simulate: Callable[[Floats], Floats]) -> Inference:
    """`simulate` is called once, and only if some parameter is not identified."""
    found = _infer(fits, Inflation(np.ones(len(fits[0].estimate))))
    if found.identified.all() or not (
        found.degrees_of_freedom or np.ptp(found.ends, axis=1).min() < 1
    ):
        return found
    inflation = _largest_inflation(fits[0], np.flatnonzero(~found.identified), simulate)
    is_noisier = max(*inflation.estimates, inflation.distance) > 1
    return _infer(fits, inflation) if is_noisier else found


def _largest_inflation(fit: Fit, loose: Any, simulate: Callable[[Floats], Floats]) -> Inflation:
    """A loose parameter may set the noise's size, and the data do not say where it lies.

    So the noise is measured at both its ends: with the others held if it moves no moment, and
    otherwise along the valley in which they make up for it.
    """
    is_idle = fit.information.diagonal()[loose] < _UNIFORM_PRECISION
    valley = np.array([fit.estimate, *fit.valley[fit.rises <= _rise(fit)]])
    valley[:, loose[is_idle]] = fit.estimate[loose[is_idle]]  # or their noise would count twice
    probes = np.tile(fit.estimate, (len(loose), 2, 1))
    for ends, place, idle in zip(probes, loose, is_idle, strict=True):
        if idle:
            ends[:, place] = 0, 1
        else:
            ends[:] = valley[valley[:, place].argsort()[[0, -1]]]
    points = np.vstack([fit.estimate, *probes])
    runs = simulate(points.repeat(_PROBES, axis=0)) @ fit.whitening
    slopes = fit.surface.slopes(fit.scores) @ np.linalg.inv(fit.surface.design.axes)
    values, vectors = linalg.eigh(fit.information)
    seen = vectors[:, values > _UNIFORM_PRECISION]
    influence = slopes @ (seen / values[values > _UNIFORM_PRECISION]) @ seen.T
    # A run's noise reaches each estimate, and J, along one direction of the moments.
    directions = np.c_[influence, fit.surface.moments(fit.scores)]
    moments, anchor = fit.whitening.shape[1], fit.replicates @ fit.whitening

    def growth(runs: Floats) -> Floats:
        runs = runs[np.isfinite(runs).all(axis=1)]
        if len(runs) < _PROBES / 4:
            return np.ones(directions.shape[1])
        along = np.c_[directions, gap := runs.mean(axis=0)]
        known = _variances(anchor @ along)
        *factors, own = _variances(runs @ along) / np.where(known > 0, known, np.inf)
        ratios = np.array(factors)
        still_fits = gap @ gap / max(own, 1) - moments / len(runs) < fit.distance + _RIVAL
        is_noisier = ratios > fdtri(len(runs) - 1, len(anchor) - 1, 1 - _CHANCE)
        # Student's t allows for a variance that a few runs measured.
        ratios *= stdtrit(len(runs) - 1, (1 + CONFIDENCE) / 2) ** 2 / chdtri(1, 1 - CONFIDENCE)
        return np.where(is_noisier & still_fits, ratios, 1)

    # The weights were measured near the estimate, and not at it.
    base, *others = map(growth, runs.reshape(len(points), _PROBES, moments))
    factors = np.maximum(np.maximum(others[::2], others[1::2]) / base, 1)
    # Idle parameters can all be at their noisiest at once, anywhere in the valley.
    held = base * factors[is_idle].prod(axis=0)
    return Inflation((held * factors[~is_idle].max(axis=0, initial=1))[:-1], float(held[-1]))


def _variances(runs: Floats) -> Floats:
    """Of each column, cut off near three standard deviations, so that no exploded run sets it."""
    deviations = runs - np.median(runs, axis=0)
    reach = 2.5 * np.quantile(np.abs(deviations), 0.8, axis=0)
    return np.asarray(deviations.clip(-reach, reach).var(axis=0, ddof=1))


def _rise(fit: Fit) -> float:
    """Of the distance at an interval's end, with weights that are themselves estimated."""
    runs, moments = len(fit.replicates), fit.whitening.shape[1]
    return float(chdtri(1, 1 - CONFIDENCE) * (runs / (runs - moments - 1)) ** 2)


def _infer(fits: list[Fit], inflation: Inflation) -> Inference:
    fit, runs = fits[0], len(fits[0].replicates)
    moments, rise, distance = fit.whitening.shape[1], _rise(fit), fit.distance / inflation.distance
    covariance, flat = _covariances(fit.information)
    own = _local_ends(fit, rise)
    centre, stretch = fit.estimate[:, None], np.sqrt(inflation.estimates)[:, None]
    # An end on a bound says nothing of the scale, so Wald's reach is stretched too.
    reach = np.sqrt(rise * covariance.diagonal())[:, None] * [-1, 1]
    wider = centre + stretch * np.where((own > 0) & (own < 1), own - centre, reach)
    own = np.where(stretch > 1, wider.clip(0, 1), own)
    others = [other for other in fits[1:] if other.distance < fit.distance + _RIVAL]
    points = [fit.estimate, *(other.estimate for other in others), *fit.valley[fit.rises <= rise]]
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
        ratio = distance * (runs - moments) / ((runs + 1) * freedom)
        p_value = max((draws >= distance).mean(), fdtrc(freedom, runs - moments, ratio))
    correlation = covariance / np.outer(errors, errors)
    return Inference(ends, identified, correlation, rival, freedom, distance, float(p_value))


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
