"""How far the profile of Σ falls by chance, on random walks like the data.

A random walk is the model at κ = 0 with any Σ, so an interval should exclude nothing. Yet χ² does
not describe its profile: κ sits on a boundary, Σ = 1 gives a walk at every κ, clustered volatility
widens every score, and each asset of a pool adds its own bias. So the falls are simulated.

Hundreds of exact profiles would take seconds. These use Whittle's likelihood instead, on the sine
transform that diagonalises a walk's returns, less the slowest waves, which the drift absorbs.
"""

import functools
import math

import numpy as np

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.calibration.drift import polynomial_basis
from sweeplab.numerics.calibration.ratio_profile import TRIAL_RATIOS
from sweeplab.numerics.calibration.restricted import (
    AVERAGING,
    KAPPA_RANGE,
    TYPICAL_RATIO,
    lag_polynomials,
)
from sweeplab.numerics.calibration.surrogates import flipped_returns

_KAPPAS = np.append(KAPPA_RANGE[0], np.geomspace(0.003, KAPPA_RANGE[1], 23))
_TRENDS = np.linspace(-1.0, 0.9, 20)
_BANDS = 80  # of frequencies, even in their logarithm
_LEVEL = 0.97  # Whittle's falls are a little short of the exact ones


def walk_profiles(
    log_prices: Floats,
    signs: Floats,
    drift_order: int,
    alpha: float,
    lag: int,
    averaged: bool | None,
) -> Floats:
    """The log-likelihood along `TRIAL_RATIOS` of one walk for each row of `signs`."""
    from scipy.fft import dst

    returns = flipped_returns(log_prices, signs)
    slopes = np.linalg.qr(np.diff(polynomial_basis(log_prices.size, drift_order)[1:]).T)[0]
    waves = dst(returns - (returns @ slopes) @ slopes.T, type=1)[:, drift_order:]
    starts, weights, unaveraging = _whittle(log_prices.size, drift_order, alpha, lag)
    powers = np.add.reduceat(waves**2, starts, axis=1)
    choices = powers, powers * unaveraging
    if averaged is None:  # each walk takes the likelier reading, as the data did
        typical = weights[int(np.searchsorted(TRIAL_RATIOS, TYPICAL_RATIO))]
        ends, averages = ((choice @ typical).min(axis=1, keepdims=True) for choice in choices)
        powers = np.where(averages < ends, choices[1], powers)
    else:
        powers = choices[averaged]
    least = np.column_stack([(powers @ trial).min(axis=1) for trial in weights])
    profiles: Floats = -0.5 * waves.shape[1] * np.log(least)
    return profiles


def chance_falls(profiles: Floats) -> Floats:
    """At each trial Σ, the fall from the maximum that a 95% interval must allow."""
    falls = profiles.max(axis=1, keepdims=True) - profiles
    quantiles: Floats = np.quantile(falls, _LEVEL, axis=0, method="weibull")
    return quantiles


@functools.lru_cache(maxsize=8)
def _whittle(
    months: int, drift_order: int, alpha: float, lag: int
) -> tuple[list[int], Floats, Floats]:
    """Each band's first wave, each model's weights on the bands, and those that undo averaging.

    Weights are 1 / spectrum at a geometric mean of 1, so the likeliest model has the least sum.
    """
    edges = np.unique(np.geomspace(drift_order + 1, months, _BANDS).round().astype(np.intp))
    frequencies = math.pi * (edges[:-1] + edges[1:] - 1) / (2 * months)
    phases = np.exp(-1j * np.outer(np.arange(4), frequencies))
    shares = np.diff(edges) / (edges[-1] - edges[0])

    def gain(polynomials: Floats) -> Floats:
        squares = (polynomials @ phases.real) ** 2 + (polynomials @ phases.imag) ** 2
        scaled: Floats = squares / np.exp(np.log(squares) @ shares)[..., None]
        return scaled

    ar = np.array(
        [[lag_polynomials(k, b, alpha, lag, 1.0, 0.0)[0] for b in _TRENDS] for k in _KAPPAS]
    )
    ma = np.array(
        [[lag_polynomials(k, 0.0, alpha, lag, r, 0.0)[1] for k in _KAPPAS] for r in TRIAL_RATIOS]
    )
    weights = (gain(ar) / gain(ma)[:, :, None]).reshape(TRIAL_RATIOS.size, -1, shares.size)
    return (edges[:-1] - edges[0]).tolist(), weights.mT, 1 / gain(np.array([1, AVERAGING, 0, 0]))
