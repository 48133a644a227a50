"""The search of `match_moments`, in the unit cube: a few large rounds of independent runs.

A population first closes in on the runs that lie nearest the target. From each of its clusters, a
response surface is then fitted and refitted around the best point, and a loose direction is
followed to its ends. Every run has its own seed, so
the simulator need not be smooth in its parameters, and no lucky draw can pass for a good fit.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.spatial import distance
from scipy.special import chdtri

from sweeplab.errors import SweepError
from sweeplab.numerics.arrays import Bools, Floats
from sweeplab.numerics.exploration.surface import Ellipsoid, Surface
from sweeplab.numerics.exploration.valley import Valley

_GENERATIONS = 3
_ELITE = 1 / 8
_MOST_CLUSTERS, _MOST_BASINS = 12, 3
_MOST_STEPS = 16
_SPREAD = 1.5  # of a design, in standard errors
_WIDEST, _NARROWEST_CAP = 0.25, 0.03  # standard deviations of a design along a flat direction
_MISFIT = 1.5  # residuals so much larger than the noise call for a smaller design
_PULL = 0.1
_VALLEY_ROUNDS = 3
_FRONTIER = 6  # above the least distance; a 95% interval ends near 4
_QUIETEST = 1e-6  # the least noise of a moment, relative to how far the parameters move it


class Fit(NamedTuple):
    surface: Surface
    scores: Floats  # the estimate, in the coordinates of the surface's design
    whitening: Floats
    replicates: Floats  # runs at one point that fits about as well, less the target
    lost: float  # the share of those runs that gave no result
    converged: bool = False
    valley: Floats = np.zeros((0, 1))  # points that were run, and fit about as well
    rises: Floats = np.zeros(0)  # their distances, above the estimate's

    @property
    def estimate(self) -> Floats:
        centre, axes = self.surface.design
        return np.asarray(centre + axes @ self.scores).round(12).clip(0, 1)

    @property
    def distance(self) -> float:
        return self.surface.distance(self.scores)

    @property
    def information(self) -> Floats:
        to_scores = np.linalg.inv(self.surface.design.axes)
        return np.asarray(to_scores.T @ self.surface.information(self.scores) @ to_scores)

    def reaches(self, cluster: Ellipsoid) -> bool:
        """Whether a cluster surrounds the estimate, or lies along a flat direction from it."""
        gap, information = cluster.centre - self.estimate, self.information
        spread = np.trace(cluster.axes.T @ information @ cluster.axes)
        return bool(gap @ information @ gap <= 16 * (1 + spread))


class Search:
    """`simulate` gives each point's moments less the target, or NaN."""

    def __init__(self, simulate: Callable[[Floats], Floats], count: int, size: int, seed: int):
        from scipy.stats import qmc

        self._simulate, self.size, self.rng = simulate, size, np.random.default_rng(seed)
        self.points = qmc.Sobol(count, rng=self.rng).random(size)
        self.moments = simulate(self.points)

    def _run(self, points: Floats) -> Floats:
        moments = self._simulate(points)
        self.points = np.concatenate([self.points, points])
        self.moments = np.concatenate([self.moments, moments])
        return moments

    def fits(self) -> list[Fit]:
        """One for each basin that the population found, the best first."""
        self._scales = _scales(self.moments)
        fits: list[Fit] = []
        for start in self._clusters(self._elite()):
            is_new = len(fits) < _MOST_BASINS and not any(fit.reaches(start) for fit in fits)
            if is_new and (fit := self._descend(start)):
                fits.append(fit)
        if not fits:
            raise SweepError(
                "Most runs near the best point failed or gave no number. Narrow the bounds to "
                "where the analysis works."
            )
        best, *others = sorted(fits, key=lambda fit: fit.distance)
        best = self._follow_valley(best)
        if best.rises.size and best.rises.min() < -_FRONTIER / 2:  # the valley goes on down
            lowest = best.valley[best.rises.argsort()[: 8 * best.valley.shape[1]]]
            again = self._descend(_around(lowest[0], lowest))
            if again and again.distance < best.distance:
                best, others = self._follow_valley(again), [best, *others]
        return [best, *others]

    def _elite(self) -> Floats:
        """The best points, after a few generations of children that stay near their parents."""
        count, latest = int(_ELITE * self.size), self.moments
        for generation in range(_GENERATIONS + 1):
            distances = (np.arcsinh(self.moments / _scales(latest)) ** 2).sum(axis=1)
            best = np.argsort(distances)[: min(count, np.isfinite(distances).sum())]
            elite = self.points[best]
            if generation < _GENERATIONS:
                latest = self._run(self._children(elite, self.size // 2))
        return elite

    def _children(self, parents: Floats, count: int) -> Floats:
        """Each is a parent, moved by the difference between two of that parent's neighbours."""
        nearest = distance.cdist(parents, parents).argsort(axis=1)
        chosen = self.rng.integers(len(parents), size=count)
        picks = self.rng.integers(max(len(parents) // 3, 1), size=(2, count))
        one, other = parents[nearest[chosen, picks]]
        jitter = self.rng.normal(0, 0.1 * parents.std(axis=0) + 1e-6, one.shape)
        children = np.abs(parents[chosen] + 0.7 * (one - other) + jitter)
        return np.asarray(np.minimum(children, 2 - children).clip(0, 1))

    def _follow_valley(self, fit: Fit) -> Fit:
        """Where some direction is loose, look along it for more points that fit about as well."""
        if np.linalg.norm(fit.surface.design.axes, 2) < _NARROWEST_CAP / 2:
            return fit
        reach = 0 * fit.estimate
        for turn in range(_VALLEY_ROUNDS + 1):
            known = _is_known(self.moments)
            valley = Valley(self.points[known], self.moments[known] @ fit.whitening, fit.distance)
            is_low = valley.at_runs <= fit.distance + _FRONTIER
            low, first = np.unique(self.points[known][is_low], axis=0, return_index=True)
            if turn == _VALLEY_ROUNDS or len(low) < 8 or (np.ptp(low, axis=0) < 1.1 * reach).all():
                break
            reach = np.ptp(low, axis=0)
            # The points furthest out in each parameter lead the way.
            order, few = low.argsort(axis=0), max(int(_ELITE * self.size) // len(low.T), 4)
            parents = low[np.unique([order[:few], order[-few:]])]
            children = self._children(parents, 4 * self.size)
            is_high = valley.distances(children) > fit.distance + 2 * _FRONTIER
            self._run(children[np.argsort(is_high, kind="stable")[: self.size]])
        return fit._replace(valley=low, rises=valley.at_runs[is_low][first] - fit.distance)

    def _clusters(self, elite: Floats) -> list[Ellipsoid]:
        from scipy.cluster import hierarchy

        tree = hierarchy.linkage(elite, "single")
        labels = hierarchy.fcluster(tree, max(3 * np.quantile(tree[:, 2], 0.8), 0.05), "distance")
        sizes, starts = np.bincount(labels), list[Ellipsoid]()
        for label in np.argsort(-sizes, kind="stable")[:_MOST_CLUSTERS]:
            if not starts or sizes[label] >= max(len(elite) / 20, 3):
                own = elite[labels == label]
                # The mean of a curved cluster may lie off it.
                better = own[: max(len(own) // 2, 1)]
                centre = better[np.linalg.norm(better - own.mean(axis=0), axis=1).argmin()]
                starts.append(_around(centre, own))
        return starts

    def _descend(self, design: Ellipsoid) -> Fit | None:
        """Step to the surface's least distance, until a step gains nothing.

        Repeated runs at an anchor give the weights. It moves only while the data reject it, as in
        two-step GMM: weights that followed every step would lead towards the noisiest parameters.
        """
        count, moments, fit = len(design.centre), self.moments.shape[1], None
        wanted, widest = max(self.size, 40 * moments), _WIDEST
        anchor, repeated = design.centre, np.zeros((0, moments))
        for _ in range(_MOST_STEPS):
            repeats = min((wanted + 1) // 2, wanted - len(repeated))
            found = self._run(
                np.r_[np.tile(anchor, (repeats, 1)), design.draw(self.size, self.rng)]
            )
            repeated = np.concatenate([repeated, found[:repeats]])
            replicates = repeated[_is_known(repeated)]
            if min(_is_known(repeated).mean(), _is_known(found[repeats:]).mean()) < 0.25:
                back = fit.surface.design.centre if fit else design.centre
                design = Ellipsoid((design.centre + back) / 2, design.axes / 2)
                anchor, repeated = design.centre, repeated[:0]
                continue
            whitening = self._whitening(replicates)
            is_near = (design.scores(self.points) ** 2).sum(axis=1) <= chdtri(count, 0.01)
            used = is_near & _is_known(self.moments)
            surface = Surface(design, self.points[used], self.moments[used] @ whitening)
            lost = 1 - len(replicates) / len(repeated)
            fit = Fit(surface, surface.nearest(_PULL), whitening, replicates, lost)

            following, change = _next_design(fit, widest)
            centred = (replicates - replicates.mean(axis=0)) @ whitening
            noise = max(np.median((centred**2).sum(axis=1)), 0.3 * whitening.shape[1])
            errors = surface.errors[(self.points[used] != anchor).any(axis=1)]
            if np.median(errors) > _MISFIT * noise and change < 2 and widest > _NARROWEST_CAP:
                widest = max(min(widest, float(np.linalg.norm(design.axes, 2))) / 2, _NARROWEST_CAP)
                following, change = _next_design(fit, widest)[0], np.inf
            # Each distance has an error of its own, which grows where the model fits badly.
            slack = 1 + 4 * math.sqrt(fit.distance / self.size) + fit.distance / self.size
            excess = ((replicates.mean(axis=0) @ whitening) ** 2).sum() - fit.distance
            if excess > chdtri(count, 0.05) + slack:
                anchor, repeated = following.centre, repeated[:0]
            is_still = surface.distance(0 * fit.scores) - fit.distance < slack
            if is_still and change < 2.5 and len(repeated) == wanted:
                return fit._replace(converged=True)
            design = following
        return fit

    def _whitening(self, replicates: Floats) -> Floats:
        """A moment that only repeats others is dropped, and one without noise gets a little."""
        scales = np.maximum(replicates.std(axis=0), _QUIETEST * self._scales)
        correlation = np.atleast_2d(np.cov((replicates / scales).T))
        np.fill_diagonal(correlation, np.maximum(correlation.diagonal(), 1))
        values, vectors = linalg.eigh(correlation)
        kept = values > 1e-10 * values.max()
        return np.asarray(vectors[:, kept] / np.sqrt(values[kept]) / scales[:, None])


def _around(centre: Floats, points: Floats) -> Ellipsoid:
    spread = np.atleast_2d(np.cov(points.T, ddof=0)) + 1e-6 * np.eye(len(centre))
    return Ellipsoid(centre, np.asarray(np.linalg.cholesky(spread)))


def _is_known(moments: Floats) -> Bools:
    return np.asarray(np.isfinite(moments).all(axis=1))


def _scales(moments: Floats) -> Floats:
    """Each moment's typical deviation, which a few wild runs do not set."""
    if not len(known := moments[_is_known(moments)]):
        return np.ones(moments.shape[1])
    deviations = np.abs(known - np.median(known, axis=0))
    typical, mean = np.median(deviations, axis=0), deviations.mean(axis=0)
    return np.asarray(np.where(typical > 0, typical, np.where(mean > 0, mean, 1)))


def _next_design(fit: Fit, widest: float) -> tuple[Ellipsoid, float]:
    """A design that spans the estimate's uncertainty, and by what factor that is a change."""
    axes, step = fit.surface.design.axes, fit.scores
    precision = fit.surface.information(step) / _SPREAD**2 + axes.T @ axes / widest**2
    values, vectors = linalg.eigh(precision)
    widths = values**-0.5
    # It shrinks gradually, and not along a step that is still long.
    spread = (vectors * widths.clip(0.15, 2) ** 2) @ vectors.T + np.outer(step, step) / 8
    directions, lengths, _ = np.linalg.svd(axes @ np.linalg.cholesky(spread))
    following = Ellipsoid(fit.estimate, directions * np.minimum(lengths, widest))
    return following, float(max(widths.max(), 1 / widths.min()))
