"""Maximum likelihood for a two-regime regression: starts, modes and standard errors."""

import functools
import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.random.noise import normal_pairs
from sweeplab.numerics.switching import ascent, hamilton
from sweeplab.numerics.switching.hamilton import COEFFICIENTS, STAY, VARIANCE, VARIANCE_FLOOR

MOST_STEPS = 5000
_NEAR_EDGE = 1e-5  # a climb nears a probability of 0 or 1 without reaching it


class Parameters(NamedTuple):
    """One row a regime, in the data's units."""

    stay: Floats
    sigma: Floats
    coefficients: Floats


class Estimate(NamedTuple):
    """Where one climb ended."""

    theta: Floats  # in the regression's standard units
    log_likelihood: float
    steps: int
    converged: bool

    @property
    def collapsed(self) -> bool:
        return bool(min(self.theta[VARIANCE], self.theta[VARIANCE + 1]) <= VARIANCE_FLOOR)

    @property
    def equal_variances(self) -> bool:
        return bool(self.theta[VARIANCE] == self.theta[VARIANCE + 1])

    @property
    def on_edge(self) -> NDArray[np.bool_]:
        """For each regime, whether it is always or never left."""
        return np.abs(self.theta[STAY:VARIANCE] - 0.5) > 0.5 - _NEAR_EDGE

    @property
    def one_regime(self) -> bool:
        """Whether a regime is never left, so that the other never occurs."""
        return bool(self.theta[STAY:VARIANCE].max() > 1 - _NEAR_EDGE)


def most_credible(estimates: Collection[Estimate]) -> Estimate:
    """The most likely estimate. One on the variance floor, or held at equal variances, is no
    maximum of the likelihood, and wins only against its like.

    The variance of a regime that never occurs is arbitrary, and earns no such precedence.
    """
    best = max(estimates, key=lambda e: (not e.collapsed, not e.equal_variances, e.log_likelihood))
    if best.one_regime:
        return max(estimates, key=lambda e: (not e.collapsed, e.log_likelihood))
    return best


class Regression:
    """y = coefficients[s] · x + sigma[s] e, where s is a Markov chain on {0, 1}.

    `x` has shape (k, n), and `free` (2, k) says which coefficients are estimated. The work is done
    on standardised data, so that no result depends on the units.
    """

    def __init__(self, y: Floats, x: Floats, free: NDArray[np.bool_]) -> None:
        centred = y - y.sum() / y.size
        self._scale = math.sqrt(centred @ centred / y.size)
        sizes = np.sqrt(np.einsum("kt,kt->k", x, x) / y.size)
        sizes[sizes == 0] = 1.0
        self._units = self._scale / sizes
        self._problem = hamilton.Problem(
            y / self._scale,
            np.ascontiguousarray(x / sizes[:, None]),
            free,
            work=np.empty((hamilton.WORK_ROWS, y.size)),
            normal=np.empty((len(x) + 1, len(x) + 1)),
        )
        self._shift = y.size * math.log(self._scale)

    def theta(self, parameters: Parameters) -> Floats:
        stay, sigma, coefficients = parameters
        variance = np.square(sigma / self._scale)
        return np.concatenate([stay, variance, (coefficients / self._units).ravel()])

    def parameters(self, theta: Floats) -> Parameters:
        sigma = np.sqrt(theta[VARIANCE:COEFFICIENTS]) * self._scale
        return Parameters(
            theta[:VARIANCE], sigma, theta[COEFFICIENTS:].reshape(2, -1) * self._units
        )

    def climb(self, start: Floats, tie: int, most_steps: int = MOST_STEPS) -> Estimate:
        """Climb from `start`, whose variances are first sorted or pooled as `tie` requires."""
        theta = start.copy()
        low, high = sorted(max(v, VARIANCE_FLOOR) for v in theta[VARIANCE:COEFFICIENTS].tolist())
        theta[VARIANCE:COEFFICIENTS] = {
            hamilton.FIRST_LARGER: (high, low),
            hamilton.SECOND_LARGER: (low, high),
            hamilton.COMMON: (low + high) / 2,
        }[tie]
        log_likelihood, steps, converged = ascent.climb(self._problem, tie, theta, most_steps)
        return Estimate(theta, log_likelihood - self._shift, steps, converged)

    def starts(self, seeded: int, seed: int) -> Floats:
        """One row a start: the plain one, with no slopes and lasting regimes, then seeded ones."""
        starts = _starts(self._problem.free.size, seeded, seed).copy()
        starts[:, COEFFICIENTS:] *= self._problem.free.ravel()
        return starts

    def search(self, tie: int, seeded: int, seed: int) -> Estimate:
        return most_credible([self.climb(start, tie) for start in self.starts(seeded, seed)])

    def log_likelihood(self, theta: Floats) -> float:
        return hamilton.hamilton_filter(self._problem, theta) - self._shift

    def probabilities(self, theta: Floats) -> tuple[Floats, Floats]:
        """The filtered and the smoothed probabilities, one row a regime."""
        work = self._problem.work
        hamilton.hamilton_filter(self._problem, theta)
        hamilton.kim_smoother(theta, work)
        smoothed = work[hamilton.SMOOTHED :][:2]
        return work[hamilton.FILTERED :][:2].copy(), smoothed / smoothed.sum(axis=0)

    def standard_errors(self, estimate: Estimate) -> Parameters:
        """From the Hessian. NaN for what is fixed or on a boundary, and for all at a saddle."""
        theta = estimate.theta
        stay, variance = theta[:VARIANCE], theta[VARIANCE:COEFFICIENTS]
        sizes = np.concatenate(
            [
                np.minimum(stay, 1 - stay) * ~estimate.on_edge,
                variance * (variance > VARIANCE_FLOOR),
                (np.sqrt(variance)[:, None] * self._problem.free).ravel(),
            ]
        )
        moves = np.diag(1e-3 * sizes)
        if estimate.equal_variances:
            moves[VARIANCE] += moves[VARIANCE + 1]
            moves[VARIANCE + 1] = 0
        moves = moves[moves.any(axis=1)]
        falls = [self._score(theta - move) - self._score(theta + move) for move in moves]
        information = falls @ moves.T / 2
        information = (information + information.T) / 2
        errors = np.full(theta.size, np.nan)
        rounding = 1e-14 * abs(estimate.log_likelihood + self._shift)
        if np.linalg.eigvalsh(information)[0] > rounding:
            moved = moves.any(axis=0)
            errors[moved] = np.sqrt(np.diag(moves.T @ np.linalg.solve(information, moves))[moved])
        sigma = errors[VARIANCE:COEFFICIENTS] / (2 * np.sqrt(variance)) * self._scale
        return self.parameters(errors)._replace(sigma=sigma)

    def _score(self, theta: Floats) -> Floats:
        better, score = np.empty_like(theta), np.empty_like(theta)
        hamilton.em_step(self._problem, hamilton.COMMON, theta, better, score)
        return score


@functools.lru_cache(maxsize=8)
def _starts(coefficients: int, seeded: int, seed: int) -> Floats:
    size = COEFFICIENTS + coefficients
    # Each start has its own stream, so asking for more starts keeps the earlier ones.
    draws = np.array([normal_pairs(seed, size, stream=1 + i)[0] for i in range(seeded)])
    draws = np.vstack([np.zeros(size), draws.reshape(seeded, size)])
    stay = 1 / (1 + np.exp(-1.5 * draws[:, :VARIANCE]) / 9)
    variance = np.exp(0.5 * draws[:, VARIANCE:COEFFICIENTS]) * [0.5, 2.0]
    return np.hstack([stay, variance, 0.5 * draws[:, COEFFICIENTS:]])
