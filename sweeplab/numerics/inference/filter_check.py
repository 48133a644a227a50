"""Does a Gaussian filter or sum give the likelihood that a particle filter gives?"""

import math
from typing import NamedTuple

import numpy as np

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.inference.gaussian_filter import GaussianFilter, Values
from sweeplab.numerics.inference.gaussian_sum import GaussianSumFilter
from sweeplab.numerics.inference.particle_filter import LUCK, ParticleFilter

_DRAWS, _PARTICLES = 12, (512, 4096)
_MOST_NOISE = 4.0  # the variance of a particle filter's log-likelihood, for each 1,000 steps
_MOST_ERROR, _MOST_OFFSET = 0.5, 2.0
_COMPARED, _NEGLIGIBLE = 64, 0.1  # draws, and the largest difference of their log-likelihoods


class FilterCheck(NamedTuple):
    """The particle filter's log-likelihood less the Gaussian filter's, over posterior draws.

    Both figures count only what the particle filter's own noise cannot explain. They are NaN where
    that noise would hide any fault.
    """

    offset: float  # its mean, by which the log evidence is too low
    error: float  # its standard deviation, which is what distorts the posterior

    @property
    def is_passed(self) -> bool:
        return self.error <= _MOST_ERROR and abs(self.offset) <= _MOST_OFFSET

    @property
    def has_failed(self) -> bool:
        """A check that the particle filter's noise prevents neither passes nor fails."""
        return not (self.is_passed or math.isnan(self.error))


def _run_twice(filter: ParticleFilter, values: Values, rng: np.random.Generator) -> Floats | None:
    """Log-likelihoods [run, draw] at the first few draws, unless the two runs disagree too much."""
    twice = {name: np.tile(np.resize(value, _DRAWS), 2) for name, value in values.items()}
    twice[LUCK] = rng.standard_normal(2 * _DRAWS)
    runs = filter.log_likelihood(twice, 2 * _DRAWS).reshape(2, _DRAWS)
    most = _MOST_NOISE * max(filter.steps / 1000, 1)
    return runs if np.isfinite(runs).all() and runs.var(axis=0, ddof=1).mean() <= most else None


def is_steady(filter: ParticleFilter, values: Values, rng: np.random.Generator) -> bool:
    """Whether the particles keep track of the data. Those that lose it give any likelihood."""
    return _run_twice(filter, values, rng) is not None


def finer_filter(single: GaussianFilter, values: Values) -> GaussianSumFilter | None:
    """A Gaussian sum, if the model admits one and it would change the posterior or the evidence."""
    some = {name: np.resize(value, _COMPARED) for name, value in values.items()}
    curved = single.sample.space.curved
    # A state that follows from the data, as a trend of past returns does, has no law to slice.
    if len(curved) != 1 or not single.keeps_uncertain(curved[0], some, _COMPARED):
        return None
    finer = GaussianSumFilter(single.sample)
    gaps = finer.log_likelihood(some, _COMPARED) - single.log_likelihood(some, _COMPARED)
    return finer if np.isfinite(gaps).all() and np.abs(gaps).max() > _NEGLIGIBLE else None


def check_filter(filter: GaussianFilter, values: Values, rng: np.random.Generator) -> FilterCheck:
    """`values` holds posterior draws."""
    if filter.sample.space.is_linear:
        return FilterCheck(0.0, 0.0)
    check = FilterCheck(math.nan, math.nan)
    fast = filter.log_likelihood({n: np.resize(x, _DRAWS) for n, x in values.items()}, _DRAWS)
    for particles in _PARTICLES:  # a failure may be the particles' own, so more must confirm it
        exact = _run_twice(ParticleFilter(filter.sample, particles, rng), values, rng)
        if exact is not None and (check := _compared(exact - fast)).is_passed:
            break
    return check


def _compared(gaps: Floats) -> FilterCheck:
    """Particles now and then lose the data and fall far too low, so the lowest draw is left out."""
    gaps = np.delete(gaps, gaps.mean(axis=0).argmin(), axis=1)
    noise, between = gaps.var(axis=0, ddof=1).mean(), gaps.mean(axis=0).var(ddof=1)
    # Noise alone gives `between` half its variance, and three times that once in thirty.
    error = math.sqrt(max(between - 1.5 * noise, 0))
    # The log of an unbiased estimate is too low by half its variance, or more.
    margin, mean = 2 * math.sqrt(between / gaps.shape[1]), gaps.mean()
    return FilterCheck(float(max(mean - margin, 0) + min(mean + margin + 2 * noise, 0)), error)
