"""A quadratic response surface of simulated moments, and the distance from a target on it.

Parameters lie in the unit cube. Moments are whitened: the target is at zero, and one run scatters
around the surface with unit covariance. So the squared length of the surface is Hansen's J.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, optimize
from scipy.special import chdtri

from sweeplab.numerics.arrays import Floats

_REACH = 2.5  # of the surface, in standard deviations of the design that it was fitted to
_OUTLIER = 50  # times the median squared residual
_LEAST_INFORMATION = 0.2  # about a direction, over one standard deviation of the design
_CHANCE = 0.001  # that the surface's own noise passes for information


class Ellipsoid(NamedTuple):
    """A normal design, whose points are `centre + axes @ z`."""

    centre: Floats
    axes: Floats

    def scores(self, points: Floats) -> Floats:
        return np.asarray(np.linalg.solve(self.axes, (points - self.centre).T).T)

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Points inside the unit cube. In a tight corner, the last few are pushed in."""
        points = self.centre + rng.standard_normal((64 * count, len(self.centre))) @ self.axes.T
        is_outside = ((points < 0) | (points > 1)).any(axis=1)
        return np.asarray(points[np.argsort(is_outside, kind="stable")[:count]].clip(0, 1))


class Surface:
    def __init__(self, design: Ellipsoid, points: Floats, moments: Floats) -> None:
        self.design, self._pairs = design, np.triu_indices(points.shape[1])
        terms, kept = self._terms(design.scores(points)), np.ones(len(points), bool)
        for _ in range(3):  # a few runs that exploded must not distort it
            gram = terms[kept].T @ terms[kept]
            self._inverse = np.linalg.inv(gram + 1e-6 * np.eye(len(gram)))
            self._weights = self._inverse @ terms[kept].T @ moments[kept]
            self.errors = ((moments - terms @ self._weights) ** 2).sum(axis=1)
            kept = self.errors <= _OUTLIER * max(np.median(self.errors), 1)
        self._scatter = self.errors[kept].mean() / moments.shape[1]

    def _terms(self, z: Floats) -> Floats:
        products = z[..., self._pairs[0]] * z[..., self._pairs[1]]
        return np.concatenate([np.ones((*z.shape[:-1], 1)), z, products], axis=-1)

    def _term_slopes(self, z: Floats) -> Floats:
        (i, j), eye = self._pairs, np.eye(len(z))
        return np.concatenate([eye[:1] * 0, eye, eye[i] * z[j, None] + eye[j] * z[i, None]])

    def moments(self, z: Floats) -> Floats:
        return self._terms(z) @ self._weights

    def slopes(self, z: Floats) -> Floats:
        """[moment, direction of the design]"""
        return self._weights.T @ self._term_slopes(z)

    def distance(self, z: Floats) -> float:
        return float((self.moments(z) ** 2).sum())

    def _gradient(self, z: Floats) -> Floats:
        return 2 * self.moments(z) @ self.slopes(z)

    def _least(self, objective: Any, start: Floats, *constraints: Any) -> Floats:
        """Minimise within the unit cube and the surface's reach. `objective` gives its gradient."""
        centre, axes = self.design
        sides, room = np.concatenate([axes, -axes]), np.concatenate([centre, 1 - centre])
        room, sides = room / (sizes := np.linalg.norm(sides, axis=1)), sides / sizes[:, None]
        cube: Any = {"type": "ineq", "fun": lambda z: room + sides @ z, "jac": lambda _: sides}
        found = optimize.minimize(
            objective,
            start,
            jac=True,
            method="SLSQP",
            bounds=[(-_REACH, _REACH)] * len(start),
            constraints=[cube, *constraints],
            options={"ftol": 1e-9, "maxiter": 200},
        )
        return np.asarray(found.x)

    def nearest(self, pull: float) -> Floats:
        """Where the distance is least. A `pull` to the centre settles the flat directions."""
        start = np.zeros(len(self.design.centre))
        scale = 1 + self.distance(start) + (self.slopes(start) ** 2).sum()

        def objective(z: Floats) -> tuple[float, Floats]:
            value, gradient = self.distance(z) + pull * z @ z, self._gradient(z) + 2 * pull * z
            return value / scale, gradient / scale

        return self._least(objective, start)

    def extremes(self, z: Floats, rise: float) -> Floats:
        """[parameter, end]: how far each goes before the least distance has risen by `rise`."""
        centre, axes = self.design
        ceiling = self.distance(z) + rise
        below = {
            "type": "ineq",
            "fun": lambda z: ceiling - self.distance(z),
            "jac": lambda z: -self._gradient(z),
        }
        ends = np.empty((len(centre), 2))
        for i, row in enumerate(axes):
            for end, way in enumerate((-row / np.linalg.norm(row), row / np.linalg.norm(row))):
                furthest = self._least(lambda z, way=way: (-way @ z, -way), z, below)
                ends[i, end] = centre[i] + row @ furthest
        return ends

    def information(self, z: Floats) -> Floats:
        """Fisher's information in the design's coordinates, where it stands out from the noise."""
        slopes, terms = self.slopes(z), self._term_slopes(z)
        noise = terms.T @ self._inverse @ terms * self._scatter
        values, vectors = linalg.eigh(slopes.T @ slopes)
        chance = np.diag(vectors.T @ noise @ vectors) * chdtri(sum(slopes.shape), _CHANCE)
        is_seen = values > np.maximum(chance, _LEAST_INFORMATION)
        return np.asarray((vectors * np.where(is_seen, values, 0)) @ vectors.T)
