"""The Jensen–Shannon distance between a short sample and a model's long one."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import rel_entr

from sweeplab.numerics.arrays import Floats


def jensen_shannon(first: ArrayLike, second: ArrayLike) -> Floats:
    """The root of the divergence in base 2, from 0 to 1, of histograms along the last axis."""
    p, q = (np.divide(counts, np.sum(counts, -1, keepdims=True)) for counts in (first, second))
    divergence = (rel_entr(p, (p + q) / 2) + rel_entr(q, (p + q) / 2)).sum(-1) / (2 * math.log(2))
    distance: Floats = np.sqrt(divergence.clip(0, 1))
    return distance


def _standardised(samples: Floats) -> Floats:
    scores: Floats = samples - samples.mean(-1, keepdims=True)
    scores /= samples.std(-1, keepdims=True)
    return scores


def counts_between(ordered: Floats, edges: Floats) -> Floats:
    """The histogram of a sorted sample, for each row of edges. The last bin includes its end."""
    below = np.searchsorted(ordered, edges).astype(float)
    below[..., -1] = np.searchsorted(ordered, edges[..., -1], "right")
    return np.diff(below)


def distances_from(reference: Floats, samples: Floats) -> Floats:
    """Each row's distance from the sorted `reference`, after both are standardised.

    A row of n points is compared on ⌊√n⌋ equal bins over the joint range.
    """
    reference, rows = _standardised(reference), _standardised(np.sort(samples))
    low, high = np.minimum(rows[:, 0], reference[0]), np.maximum(rows[:, -1], reference[-1])
    edges = np.linspace(low, high, math.isqrt(rows.shape[1]) + 1, axis=1)
    return jensen_shannon([*map(counts_between, rows, edges)], counts_between(reference, edges))
