"""The Jensen–Shannon distance between a short sample and a model's long one."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import rel_entr

from sweeplab.numerics.modality.bandwidth import Floats


def jensen_shannon(first: ArrayLike, second: ArrayLike) -> float:
    """The root of the divergence of two histograms in base 2, so that it runs from 0 to 1."""
    p, q = (np.divide(counts, np.sum(counts)) for counts in (first, second))
    divergence = (rel_entr(p, (p + q) / 2) + rel_entr(q, (p + q) / 2)).sum() / (2 * math.log(2))
    return math.sqrt(min(max(divergence, 0.0), 1.0))


def standardised(sample: Floats) -> Floats:
    scores: Floats = (sample - sample.mean()) / sample.std()
    return scores


def counts_between(ordered: Floats, edges: Floats) -> Floats:
    """The histogram of a sorted sample, whose last bin includes its right edge."""
    below = np.searchsorted(ordered, edges).astype(float)
    below[-1] = np.searchsorted(ordered, edges[-1], "right")
    return np.diff(below)


def distances_from(reference: Floats, samples: Floats) -> Floats:
    """Each row's distance from the sorted `reference`, after both are standardised.

    A row of n points is compared on ⌊√n⌋ equal bins over the joint range.
    """
    reference, distances = standardised(reference), []
    for sample in np.sort(samples, axis=1):
        scores = standardised(sample)
        low, high = min(scores[0], reference[0]), max(scores[-1], reference[-1])
        edges = np.linspace(low, high, math.isqrt(scores.size) + 1)
        distances.append(jensen_shannon(*(counts_between(x, edges) for x in (scores, reference))))
    return np.array(distances)
