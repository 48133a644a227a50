"""The law of a population of assets, from each asset's likelihood.

Parameters are normal scores, as in `inference.priors`. Across the assets each score is normal, with
an unknown centre and spread, and an unknown share of the assets has a pull.

Every asset's likelihood is taken at the same points. A population is then a set of weights on those
points, and the likelihoods of all assets under all populations are one matrix product. The weights
sum to one, so too few points shift a population a little and put no bias on the assets' product.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.inference.mixtures import Singles
from sweeplab.numerics.inference.priors import Known, Prior, normal_law
from sweeplab.numerics.inference.sampler import Posterior, draw_posterior

LogLikelihoods = Callable[[int, Floats], Floats]
"""From an asset's position and [score, point], to [with a pull or without, point]."""

_PILOT_POINTS, _POINTS = 2**11, (2**13, 2**15)
ENOUGH_POINTS = 30
MOST_INDEPENDENT = 30  # a population that is pinned down further falls between the points
_FEWEST_POINTS, _SPARSENESS_PENALTY = 6, 10
_PILOT_DRAWS, _MOST_COUNTED = 256, 60
_PILOT_SCALE, _LEAST_SCALE, _MARGIN = 1.3, 0.5, 1.15
_USUAL_SPREAD = 0.3
_USUAL_SHARE, _SHARE_SLOPE = 0.8, 1.2  # 25% of the prior is on no asset, and 43% on all
_NEGLIGIBLE = -40  # in logs; products of smaller numbers are subnormal, and slow
_BATCH = 64  # populations, whose weights then stay in the cache


class Populations(NamedTuple):
    """Draws along the last axis."""

    centre: Floats  # [score, draw]
    spread: Floats
    share: Floats  # of the assets that have a pull


def _populations(scores: Floats, least_spread: Floats) -> Populations:
    """The prior, from standard normal scores. A centre has the prior of a lone asset."""
    centre, spread = np.split(scores[:-1], 2)
    spread = np.hypot(least_spread[:, None], _USUAL_SPREAD * np.exp(0.6 * spread))
    return Populations(centre, spread, np.clip(_USUAL_SHARE + _SHARE_SLOPE * scores[-1], 0, 1))


class Support:
    """Quasi-random points from a normal law, with every asset's likelihood at each."""

    def __init__(
        self, log_likelihoods: LogLikelihoods, assets: int, mean: Floats, std: Floats, unit: Floats
    ) -> None:
        self.points = mean[:, None] + std[:, None] * unit
        self._terms = np.vstack([self.points**2, self.points, (unit**2).sum(axis=0)], dtype="f4")
        self.likelihoods = np.empty((assets, 2, unit.shape[1]), np.float32)
        for asset in range(assets):
            logs = np.nan_to_num(log_likelihoods(asset, self.points), nan=-np.inf, posinf=-np.inf)
            self.likelihoods[asset] = np.exp(np.maximum(logs - logs.max(), _NEGLIGIBLE))

    def weights(self, centre: Floats, spread: Floats) -> Singles:
        """[draw, point]: each population's density, over that from which the points came."""
        factors = [-0.5 / spread**2, centre / spread**2, np.full((1, centre.shape[1]), 0.5)]
        logs: Singles = np.vstack(factors, dtype="f4").T @ self._terms
        logs -= logs.max(axis=1, keepdims=True)
        weights: Singles = np.exp(logs.clip(_NEGLIGIBLE + 10, None, out=logs), out=logs)
        weights /= weights.sum(axis=1, keepdims=True)
        return weights

    def marginals(self, weights: Singles, share: Floats) -> Floats:
        """[asset, draw]: the likelihood of each asset under each population."""
        each = self.likelihoods.reshape(-1, self.points.shape[1]) @ weights.T
        mixed: Floats = share * each[0::2] + (1 - share) * each[1::2]
        return mixed

    def log_likelihood(self, populations: Populations, power: float) -> Floats:
        """Of all assets, raised to `power`.

        Any population that lies beyond the points falls on the nearest one, and a lucky point would
        win all their prior mass. So a population that rests on few points is all but ruled out.
        """
        found = []
        for centre, spread, share in _in_batches(populations):
            weights = self.weights(centre, spread)
            sparseness = np.log(np.maximum(_FEWEST_POINTS * np.vecdot(weights, weights), 1))
            logs = np.log(self.marginals(weights, share)).sum(axis=0)
            found.append(power * logs - _SPARSENESS_PENALTY * sparseness)
        return np.concatenate(found)

    def posteriors(self, populations: Populations) -> Singles:
        """[asset, with a pull or without, point]: each asset's posterior, which sums to one."""
        priors = np.zeros_like(self.likelihoods)
        for centre, spread, share in _in_batches(populations):
            weights = self.weights(centre, spread)
            inverse = 1 / (populations.share.size * self.marginals(weights, share))
            for kind, part in enumerate((share, 1 - share)):
                priors[:, kind] += (part * inverse).astype("f4") @ weights
        priors *= self.likelihoods
        return priors


def _in_batches(populations: Populations) -> list[Populations]:
    starts = range(0, populations.share.size, _BATCH)
    return [Populations(*(part[..., at : at + _BATCH] for part in populations)) for at in starts]


class Pooled(NamedTuple):
    populations: Populations
    points: Floats  # [score, point]
    posteriors: Singles  # as `Support.posteriors`
    sampling: Posterior

    @property
    def effective_points(self) -> float:
        """Those of the median asset's posterior."""
        return float(np.median(1 / np.square(self.posteriors.sum(axis=1)).sum(axis=1)))


def infer_population(
    log_likelihoods: LogLikelihoods,
    assets: int,
    least_spread: Floats,
    counts: Sequence[float],
    draws: int,
    rng: np.random.Generator,
) -> list[Pooled]:
    """A posterior for each of `counts`, in which the `assets` weigh as so many independent ones.

    `least_spread` has one value a score. The narrower a population, the fewer points it rests on.
    """
    scores = least_spread.size
    unit = ndtri(qmc.Sobol(scores, rng=rng).random(_POINTS[-1]).T.clip(1e-9))
    mean, std = np.zeros(scores), np.full(scores, _PILOT_SCALE)
    mean, std = _whereabouts(Support(log_likelihoods, assets, mean, std, unit[:, :_PILOT_POINTS]))
    for count in _POINTS:
        support = Support(log_likelihoods, assets, mean, std, unit[:, :count])
        pooled = _pooled(support, least_spread, counts, draws, rng)
        if pooled[0].effective_points >= ENOUGH_POINTS:
            break
    return pooled


def _pooled(
    support: Support,
    least_spread: Floats,
    counts: Sequence[float],
    draws: int,
    rng: np.random.Generator,
) -> list[Pooled]:
    assets, scores = len(support.likelihoods), len(support.points)

    def sample(law: Floats, counted: float, count: int) -> Posterior:
        """Under normal priors of the scores, whose means and deviations are the rows of `law`."""

        def log_likelihood(drawn: Floats) -> Floats:
            return support.log_likelihood(_populations(drawn, least_spread), counted / assets)

        prior = Prior({str(at): normal_law(*own) for at, own in enumerate(law.T)})
        return draw_posterior(_AtOnce(log_likelihood), prior, count, rng, series=0)

    # A shock that the assets share moves them all, and leaves their differences as they are. So
    # they count in full for the spreads, or the centres would be far less sure than they are.
    law, spreads = np.array([np.zeros(2 * scores + 1), np.ones(2 * scores + 1)]), slice(scores, -1)
    if (counted := min(assets, _MOST_COUNTED) - counts[0]) > 1:
        drawn = sample(law, counted, _PILOT_DRAWS).scores[spreads]
        law[:, spreads] = drawn.mean(axis=1), drawn.std(axis=1)
    found = []
    for independent in counts:
        sampling = sample(law, independent, draws)
        populations = _populations(np.array(list(sampling.values.values())), least_spread)
        found.append(Pooled(populations, support.points, support.posteriors(populations), sampling))
    return found


def _whereabouts(pilot: Support) -> tuple[Floats, Floats]:
    """A normal law that covers the assets' posteriors, from a few steps of EM."""
    mean, std = np.zeros(len(pilot.points)), np.full(len(pilot.points), _PILOT_SCALE)
    for _ in range(3):
        current = Populations(mean[:, None], std[:, None], np.array([0.5]))
        weights = pilot.posteriors(current).sum(axis=1).mean(axis=0)
        mean = pilot.points @ weights
        std = np.maximum(np.sqrt((pilot.points - mean[:, None]) ** 2 @ weights), _LEAST_SCALE)
    return mean, _MARGIN * std


class _AtOnce:
    """A likelihood as a filter with one datum, which the sampler then takes in by degrees."""

    steps = 1

    def __init__(self, log_likelihood: Callable[[Floats], Floats]) -> None:
        self._log_likelihood = log_likelihood

    def load(self, values: Known, cells: int, memory: Floats | None = None) -> Floats:
        return self._log_likelihood(np.array(list(values.values())))

    def memory(self, tiles: Floats, cells: int) -> Floats:
        return np.zeros((1, cells))

    def advance(self, tiles: Floats, start: int, stop: int) -> None:
        pass

    def track(self, tiles: Floats, cells: int, start: int, stop: int, series: int) -> Floats:
        return tiles[None, None]
