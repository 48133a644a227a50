"""Metropolis moves that spread resampled particles over their posterior again.

Proposals come from a Student law fitted to the particles. Where it fits well they are independent
of the particle, and they then measure the evidence too, by importance sampling. Where it fits badly
they are Crank–Nicolson steps, which keep that law and can be as short as need be.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweeplab.numerics.arrays import Floats

_FREEDOM = 12
_TRIES = 2  # independent proposals for each particle in one call of the filter
_MOST_ROUNDS, _MOST_STEPS = 8, 60
_POOR_ACCEPTANCE, _GOOD_ACCEPTANCE = 0.08, 0.3


class Cloud(NamedTuple):
    """Particles along the last axis, at the datum that is being taken in."""

    scores: Floats
    memory: Floats  # the filter's, before that datum
    latest: Floats  # the log density of that datum

    def take(self, chosen: NDArray[np.intp]) -> "Cloud":
        return Cloud(*(part.take(chosen, axis=-1) for part in self))

    def joined(self, other: "Cloud") -> "Cloud":
        return Cloud(*(np.concatenate(parts, axis=-1) for parts in zip(self, other, strict=True)))

    def log_posterior(self, power: float) -> Floats:
        """With the latest density raised to `power`, and not normalised."""
        prior = -(np.square(self.scores).sum(axis=0) + len(self.scores) * math.log(2 * math.pi)) / 2
        return possible(prior + self.memory[0] + power * self.latest)


def possible(log_density: Floats) -> Floats:
    """Parameters on which the filter breaks down are impossible."""
    return np.where(log_density < np.inf, log_density, -np.inf)


class Student:
    """A multivariate Student law with the mean and the shape of weighted particles."""

    def __init__(self, scores: Floats, weights: Floats) -> None:
        self.size = size = len(scores)
        self.mean = (scores @ weights)[:, None]
        centred = scores - self.mean
        covariance = centred * weights @ centred.T
        ridge = np.diag(1e-9 * covariance.diagonal() + 1e-24)
        self.root = np.linalg.cholesky(covariance + ridge)
        self._inverse = np.linalg.inv(self.root)
        self._constant = (
            math.lgamma((_FREEDOM + size) / 2)
            - math.lgamma(_FREEDOM / 2)
            - size / 2 * math.log(_FREEDOM * math.pi)
            - np.log(self.root.diagonal()).sum()
        )

    def _distance(self, scores: Floats) -> Floats:
        squares: Floats = np.square(self._inverse @ (scores - self.mean)).sum(axis=0)
        return squares

    def log_density(self, scores: Floats) -> Floats:
        power = (_FREEDOM + self.size) / 2
        density: Floats = self._constant - power * np.log1p(self._distance(scores) / _FREEDOM)
        return density

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        return self.mean + self._noise(_FREEDOM / rng.chisquare(_FREEDOM, count), rng)

    def near(self, scores: Floats, reach: float, rng: np.random.Generator) -> Floats:
        freedom, count = _FREEDOM + self.size, scores.shape[1]
        variance = (_FREEDOM + self._distance(scores)) / rng.chisquare(freedom, count)
        kept = math.sqrt(1 - reach**2) * (scores - self.mean)
        return self.mean + kept + reach * self._noise(variance, rng)

    def _noise(self, variance: Floats, rng: np.random.Generator) -> Floats:
        return self.root @ rng.standard_normal((self.size, variance.size)) * np.sqrt(variance)


def spread_out(
    cloud: Cloud,
    law: Student,
    evaluate: Callable[[Floats], Cloud],
    power: float,
    memory: float,
    rng: np.random.Generator,
) -> tuple[Cloud, Floats]:
    """Move until a particle keeps at most the share `memory` of where it began.

    Also returns the log importance weights of the independent proposals.
    """

    def log_weights(particles: Cloud) -> Floats:
        return particles.log_posterior(power) - law.log_density(particles.scores)

    count, origin = cloud.latest.size, cloud.scores
    own, tried, is_unmoved = log_weights(cloud), [], np.ones(count, bool)
    for _ in range(_MOST_ROUNDS):
        proposed = evaluate(law.draw(_TRIES * count, rng))
        tried.append(log_weights(proposed))
        accepted, chosen = 0.0, np.arange(count)
        for index, new in enumerate(tried[-1].reshape(_TRIES, count)):
            taken = np.flatnonzero(new + rng.standard_exponential(count) > own)
            own[taken], chosen[taken] = new[taken], (1 + index) * count + taken
            accepted += taken.size / (_TRIES * count)
        cloud, is_unmoved = cloud.joined(proposed).take(chosen), is_unmoved & (chosen < count)
        if accepted < _POOR_ACCEPTANCE or is_unmoved.mean() <= memory:
            break
    reach = 0.5
    for _ in range(_MOST_STEPS if is_unmoved.mean() > memory else 0):
        proposed = evaluate(law.near(cloud.scores, reach, rng))
        new = log_weights(proposed)
        is_taken = new + rng.standard_exponential(count) > own
        own = np.where(is_taken, new, own)
        cloud = cloud.joined(proposed).take(np.arange(count) + count * is_taken)
        reach = min(reach * math.exp(2 * (is_taken.mean() - _GOOD_ACCEPTANCE)), 1.0)
        travelled = np.square(cloud.scores - origin).mean(axis=1)
        if np.all(travelled >= 2 * (1 - memory) * origin.var(axis=1)):
            break
    return cloud, np.concatenate(tried)
