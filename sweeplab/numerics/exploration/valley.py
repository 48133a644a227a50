"""The distance from a target along a curved valley, which one quadratic surface cannot follow.

Moments are whitened, as in `surface`.
"""

import itertools
import math

import numpy as np

from sweeplab.numerics.arrays import Floats

_MOST_TERMS, _RUNS_A_TERM, _HIGHEST_DEGREE = 250, 16, 5
_RISE_SCALE = 20  # a run this far above the least distance has a quarter of the weight


class Valley:
    """A polynomial through all the runs, weighted towards those near the `least` distance."""

    def __init__(self, points: Floats, moments: Floats, least: float) -> None:
        count = points.shape[1]
        # One run's distance is its point's, plus noise. This allows generously for the noise.
        noise = 3 * moments.shape[1] + 4 * math.sqrt(least) + 10
        self._floor = rises = (moments**2).sum(axis=1) - noise
        for _ in range(2):
            weights = (1 + np.maximum(rises - least, 0) / _RISE_SCALE) ** -2.0
            weights[rises - least > 50 * _RISE_SCALE] = 0
            self._centre = np.average(points, axis=0, weights=weights)
            spread = np.atleast_2d(np.cov(points.T, aweights=weights, ddof=0))
            self._scaling = np.linalg.inv(np.linalg.cholesky(spread + 1e-14 * np.eye(count))).T
            room = min(_MOST_TERMS, weights.sum() / _RUNS_A_TERM)
            degrees = range(3, _HIGHEST_DEGREE + 1)
            self._degree = max([2, *(d for d in degrees if math.comb(count + d, d) <= room)])
            terms = self._terms(points)
            gram = (terms * weights) @ terms.T
            gram += np.diag(1e-8 * gram.diagonal())
            self._weights = np.linalg.solve(gram, (terms * weights) @ moments)
            rises = np.maximum(((terms.T @ self._weights) ** 2).sum(axis=1), self._floor)
        self.at_runs: Floats = rises

    def _terms(self, points: Floats) -> Floats:
        scores = ((points - self._centre) @ self._scaling).T
        terms: dict[tuple[int, ...], Floats] = {(): np.ones(len(points))}
        for degree in range(1, self._degree + 1):
            for term in itertools.combinations_with_replacement(range(len(scores)), degree):
                terms[term] = terms[term[:-1]] * scores[term[-1]]
        return np.array([*terms.values()])

    def distances(self, points: Floats) -> Floats:
        return np.asarray(((self._terms(points).T @ self._weights) ** 2).sum(axis=1))
