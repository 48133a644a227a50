"""Priors, written as maps from independent standard normal scores to parameters.

The sampler moves the scores, so it never meets a bound, and one prior may depend on another.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from sweeplab.numerics.arrays import Floats

Known = dict[str, Any]  # the parameters that come earlier: numbers, or one value a particle
Law = Callable[[Floats, Known], Floats]


class Derived(NamedTuple):
    """A parameter that follows from earlier ones."""

    formula: Callable[[Known], Any]


class Prior:
    """Each parameter is a number, a `Law` or `Derived`."""

    def __init__(self, parameters: Mapping[str, float | Law | Derived]) -> None:
        self._parameters = parameters
        self.free = [name for name, given in parameters.items() if callable(given)]

    def values(self, scores: Floats) -> Known:
        """From scores with one row for each name in `free`."""
        known: Known = {}
        rows = iter(scores)
        with np.errstate(all="ignore"):  # an absurd proposal is simply rejected
            for name, given in self._parameters.items():
                if isinstance(given, Derived):
                    known[name] = given.formula(known)
                else:
                    known[name] = given(next(rows), known) if callable(given) else given
        return known


def normal_law(mean: float, std: float) -> Law:
    return lambda score, _: mean + std * score


def law_of(distribution: Any) -> Law:
    """From a frozen `scipy.stats` distribution. Each tail keeps its own precision."""

    def quantiles(scores: Floats, _: Known) -> Floats:
        tail, values = ndtr(-abs(scores)), np.empty_like(scores)
        is_low = scores < 0
        values[is_low] = distribution.ppf(tail[is_low])
        values[~is_low] = distribution.isf(tail[~is_low])
        return values

    return quantiles
