"""A hidden series, once the parameters are uncertain too: a mixture of normal laws at each step."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweeplab.numerics.arrays import Floats

TAIL = 0.025
_SCORE = 1.959964
_NEWTON_STEPS = 4
# Φ(x) is (1 + tanh(ax + bx³)) / 2 to within 2e-4, and NumPy's tanh is many times quicker than Φ.
_A, _B = 0.7978846, 0.0356774

Singles = NDArray[np.float32]


class Band(NamedTuple):
    """Each holds one number a step."""

    mean: Floats
    std: Floats
    low: Floats
    high: Floats
    positive: Floats  # the probability of a value above zero


def band_of(means: Floats, variances: Floats, weights: Floats) -> Band:
    """From [step, particle]. Each step's weights sum to one, and no step affects another."""
    is_alive = (weights > 0) & np.isfinite(means + variances)
    if not is_alive.all():
        means, variances = np.where(is_alive, means, 0), np.where(is_alive, variances, 0)
    variances = np.maximum(variances, 0)
    mean = np.vecdot(weights, means)
    centred = means - mean[:, None]
    std = np.sqrt(np.vecdot(weights, centred * centred + variances))
    unit = np.where(std > 0, std, 1)
    # Sharp components are blurred a little, or Newton's method would find no slope between them.
    blurred = np.maximum(np.sqrt(variances) / unit[:, None], 0.1)
    parts = [a.astype(np.float32) for a in (centred / unit[:, None], 1 / blurred, weights)]
    low, high = (_quantile(level, *parts) for level in (TAIL, 1 - TAIL))
    below = _distribution(np.clip(-mean / unit, -1e3, 1e3), *parts)[0]
    positive = np.where(std > 0, np.clip(1 - below, 0, 1), mean > 0)
    return Band(mean, std, mean + std * low, mean + std * high, positive)


def even_band(means: Floats, variances: Floats) -> Band:
    """`band_of` particles that all weigh the same."""
    with np.errstate(all="ignore"):
        return band_of(means, variances, np.full(means.shape, 1 / means.shape[1]))


def _distribution(
    at: Floats, centres: Singles, sharpness: Singles, weights: Singles
) -> tuple[Floats, Floats]:
    """The mixture's distribution function and its density."""
    x = (at.astype(np.float32)[:, None] - centres) * sharpness
    square = x * x
    curve = np.tanh(x * (_A + _B * square))
    slope = (1 - curve * curve) * (_A + 3 * _B * square) * sharpness
    return (1 + np.vecdot(weights, curve).astype(float)) / 2, np.vecdot(weights, slope) / 2


def _quantile(level: float, centres: Singles, sharpness: Singles, weights: Singles) -> Floats:
    """In standard deviations from the mean."""
    at = np.full(len(centres), _SCORE if level > 0.5 else -_SCORE)
    for step in range(_NEWTON_STEPS):
        share, density = _distribution(at, centres, sharpness, weights)
        longest = 0.6 * 0.7**step
        at += np.clip((level - share) / np.maximum(density, 1e-9), -longest, longest)
    return at
