"""Sequential Monte Carlo that takes in one datum at a time (Chopin, 2002).

So the particles at a date have seen no later datum, and neither have their random numbers. A datum
that would leave few particles standing, such as a crash, is taken in by degrees.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from sweeplab.errors import InputError
from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.inference.gaussian_filter import GaussianFilter
from sweeplab.numerics.inference.mixtures import Band, band_of
from sweeplab.numerics.inference.moves import Cloud, Student, possible, spread_out
from sweeplab.numerics.inference.particle_filter import ParticleFilter
from sweeplab.numerics.inference.priors import Known, Prior

Filter = GaussianFilter | ParticleFilter

_RENEW_BELOW, _TEMPER_BELOW = 0.4, 0.25  # effective shares of the particles
_MEMORY, _LAST_MEMORY = 0.3, 0.1
_LONGEST_STRETCH = 48  # steps between looks at the weights, whose arrays then stay in the cache
_MOST_RENEWALS = 1000
_TRUSTED_PROPOSALS = 100  # effective ones, for their estimate of the evidence to be used
_MOST_SMOOTHED_STEPS = 2_000_000


class Likelihood(Protocol):
    """What the sampler needs of a filter. `GaussianFilter` describes each method."""

    steps: int

    def load(self, values: Known, cells: int, memory: Floats | None = None) -> Floats: ...
    def memory(self, tiles: Floats, cells: int) -> Floats: ...
    def advance(self, tiles: Floats, start: int, stop: int) -> None: ...
    def track(self, tiles: Floats, cells: int, start: int, stop: int, series: int) -> Floats: ...


class Posterior(NamedTuple):
    scores: Floats  # [free parameter, draw]; all draws weigh the same, and are in random order
    values: Known
    log_evidence: float
    log_evidence_se: float
    effective_draws: float  # of the parameter that has the fewest
    running_evidence: Floats  # the log evidence of the data up to each step
    filtered: list[Band]


def draw_posterior(
    filter: Likelihood, prior: Prior, count: int, rng: np.random.Generator, series: int
) -> Posterior:
    """Draw from the posterior, and follow the first so many of the filter's reported `series`."""
    with np.errstate(all="ignore"):
        return _Sampler(filter, prior, count if prior.free else 1, rng, series).run()


class _Sampler:
    def __init__(
        self,
        filter: Likelihood,
        prior: Prior,
        count: int,
        rng: np.random.Generator,
        series: int,
    ) -> None:
        self.filter, self.prior, self.count, self.rng = filter, prior, count, rng
        self.series, self.step, self.renewals = series, 0, 0
        self.scores = rng.standard_normal((len(prior.free), count))
        self.tiles = filter.load(prior.values(self.scores), count)
        # The evidence so far is exp(log_evidence) times the mean weight.
        self.log_weights, self.log_evidence, self.evidence_variance = np.zeros(count), 0.0, 0.0
        self.running = np.empty(filter.steps)
        self.bands = np.empty((series, len(Band._fields), filter.steps))

    def run(self) -> Posterior:
        steps = self.filter.steps
        while self.step < steps:
            if not self._coast(min(self.step + min(8 + self.step // 8, _LONGEST_STRETCH), steps)):
                self._take_in_by_degrees()
        effective = math.inf
        if self.prior.free:
            self.step = steps - 1
            cloud, parents = self._renew(self._evaluate(self.scores), 1.0, _LAST_MEMORY)
            effective = _effective_draws(cloud.scores, parents)
            self.scores = self.rng.permutation(cloud.scores, axis=1)
        return Posterior(
            self.scores,
            self.prior.values(self.scores),
            self.log_evidence if self.prior.free else self.running[-1],
            math.sqrt(self.evidence_variance),
            effective,
            self.running,
            [Band(*band) for band in self.bands],
        )

    def _coast(self, stop: int) -> bool:
        """Reweigh up to `stop`, or halt before the datum that leaves too few particles."""
        start, saved = self.step, self.tiles.copy()
        rows = self.filter.track(self.tiles, self.count, start, stop, self.series)
        log_weights = possible(self.log_weights + rows[0].cumsum(axis=0))
        weights, log_mean = _normalised(log_weights)
        is_healthy = _effective_share(weights) >= _RENEW_BELOW
        done = len(weights) if is_healthy.all() else int(is_healthy.argmin())
        self.step += done
        if done:
            self.log_weights = log_weights[done - 1]
            self.running[start : self.step] = self.log_evidence + log_mean[:done]
            for band, mean, variance in zip(self.bands, rows[1::2], rows[2::2], strict=True):
                band[:, start : self.step] = band_of(mean[:done], variance[:done], weights[:done])
        if self.step < stop:
            self.tiles[...] = saved
            self.filter.advance(self.tiles, start, self.step)
        return self.step == stop

    def _take_in_by_degrees(self) -> None:
        cloud, power = self._cloud(self.scores, self.tiles), 0.0
        while power < 1:
            self._require_progress(cloud)
            rise = self._bearable(cloud.latest, 1 - power)
            power = 1.0 if rise == 1 - power else power + rise
            self.log_weights = possible(self.log_weights + rise * cloud.latest)
            cloud, _ = self._renew(cloud, power, _MEMORY)
        # The filter passes this datum again, to report on it, and its density must count once.
        self.scores, self.log_weights = cloud.scores, -cloud.latest
        self.tiles = self.filter.load(self.prior.values(cloud.scores), self.count, cloud.memory)

    def _require_progress(self, cloud: Cloud) -> None:
        alive = np.count_nonzero(np.isfinite(self.log_weights + cloud.latest))
        if alive <= 2 * len(cloud.scores):
            raise InputError(
                f"The model cannot produce observation {self.step + 1:,}: its variance is zero or "
                "its states overflow, for nearly all parameters that the priors allow. Check the "
                "data's units, the starts and the priors."
            )
        self.renewals += 1
        if self.renewals > _MOST_RENEWALS:
            raise InputError(
                f"The posterior was still being dragged along at observation {self.step + 1:,}, so "
                "the data lie far from what the model and its priors allow. Check the data's units."
            )

    def _bearable(self, latest: Floats, most: float) -> float:
        """The largest power of the latest density, up to `most`, that leaves enough particles."""
        powers = most * 0.7 ** np.arange(64)
        for tried in (powers[:1], powers):
            weights, _ = _normalised(possible(self.log_weights + tried[:, None] * latest))
            if (is_bearable := _effective_share(weights) >= _TEMPER_BELOW).any():
                return float(tried[is_bearable.argmax()])
        return float(powers[-1])

    def _renew(self, cloud: Cloud, power: float, memory: float) -> tuple[Cloud, NDArray[np.intp]]:
        """Resample and move. Returns the particles, and the one from which each descends."""
        weights, log_mean = _normalised(self.log_weights)
        self.log_evidence += float(log_mean)
        # Particles are not independent, which about doubles the variance.
        self.evidence_variance += 2 * (1 / float(_effective_share(weights)) - 1) / self.count
        places = (np.arange(self.count) + self.rng.random()) / self.count
        parents = np.searchsorted(weights.cumsum(), places * (1 - 1e-12))
        law = Student(cloud.scores, weights)
        cloud, tried = spread_out(cloud.take(parents), law, self._evaluate, power, memory, self.rng)
        self.log_weights = np.zeros(self.count)
        # The proposals measure the evidence afresh, so that its error does not build up.
        weights, log_mean = _normalised(tried)
        effective = float(_effective_share(weights)) * tried.size
        if effective >= _TRUSTED_PROPOSALS:
            variance = 2 / effective
            trust = self.evidence_variance / (self.evidence_variance + variance)
            self.log_evidence += trust * (float(log_mean) - self.log_evidence)
            self.evidence_variance = trust * variance
        return cloud, parents

    def _evaluate(self, scores: Floats) -> Cloud:
        tiles = self.filter.load(self.prior.values(scores), scores.shape[1])
        self.filter.advance(tiles, 0, self.step)
        return self._cloud(scores, tiles)

    def _cloud(self, scores: Floats, tiles: Floats) -> Cloud:
        cells = scores.shape[1]
        memory = self.filter.memory(tiles, cells).copy()
        latest = self.filter.track(tiles, cells, self.step, self.step + 1, 0)[0, 0]
        return Cloud(scores, memory, possible(latest))


def _normalised(log_weights: Floats) -> tuple[Floats, Floats]:
    """Weights that sum to one along the last axis, and the log of their mean before that."""
    top = log_weights.max(axis=-1, keepdims=True)
    weights = np.exp(log_weights - top)
    mass = weights.sum(axis=-1, keepdims=True)
    return weights / mass, (top + np.log(mass / weights.shape[-1]))[..., 0]


def _effective_share(weights: Floats) -> Floats:
    share: Floats = 1 / (np.vecdot(weights, weights) * weights.shape[-1])
    return share


def _effective_draws(scores: Floats, parents: NDArray[np.intp]) -> float:
    """From how alike the copies of one particle have stayed."""
    centred = scores - scores.mean(axis=1, keepdims=True)
    families = np.array([np.bincount(parents, row) for row in centred])
    inflation = np.square(families).sum(axis=1) / np.square(centred).sum(axis=1)
    distinct = np.unique(scores[0]).size
    return float(min(parents.size / inflation.max(), distinct))


def smoothed_rows(filter: Filter, prior: Prior, posterior: Posterior) -> Floats:
    """`filter.smooth` for some of the draws. A longer series needs fewer, and gets them."""
    count = min(filter.smoothed_draws, max(_MOST_SMOOTHED_STEPS // filter.steps, 16))
    scores = posterior.scores[:, :count]
    return filter.smooth(prior.values(scores), scores.shape[1])
