"""What a fitted model says about its own mispricing."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from sweeplab.analyses.chiarella.simulate import simulate
from sweeplab.analyses.chiarella.trajectory import trajectory
from sweeplab.numerics.calibration.cubic import observed_covariance
from sweeplab.numerics.calibration.fit import log_likelihood
from sweeplab.numerics.calibration.records import Array, Observed, Parameters

FLOOR_PATHS = 200
_POOLED_MONTHS = 500_000
_LONGEST_BURN_IN = 4096
_SCAN_MONTHS = 200_000
_MOVED = 4  # κ, κ₃, β and σN; the variance does not depend on v0


class Family(NamedTuple):
    """The models that share a calibration's α, γ, Σ and lag.

    A point of the family is (κ, κ₃, β, σN, v0), the order of a calibration's covariance.
    """

    alpha: float
    gamma: float
    noise_ratio: float
    lag: int | None

    def parameters(self, point: Array) -> Parameters:
        kappa, kappa3, beta, sigma_n, v0 = point.tolist()
        return Parameters(kappa, kappa3, beta, sigma_n, sigma_n / self.noise_ratio, v0)

    def simulate(self, points: Array, seed: int, months: float = _SCAN_MONTHS) -> xr.Dataset:
        """Long-run statistics at one point, or at each row, all from the same noise."""
        return simulate(**self._arguments(points), months=months, seed=seed)

    def paths(self, point: Array, months: int, burn_in: float, seed: int) -> Array:
        """Stationary stretches of true mispricing, one a row.

        Those that escape are left out, and if most do there are none.
        """
        count = max(FLOOR_PATHS, _POOLED_MONTHS // months)
        seeds = np.random.default_rng(seed).integers(2**53, size=count)
        span = months + int(min(burn_in, _LONGEST_BURN_IN))
        path = trajectory(**self._arguments(point), months=span, seed=seeds)
        stretches: Array = path["mispricing"].to_numpy()[~path["diverged"].to_numpy(), -months:]
        return stretches if 2 * len(stretches) > count else stretches[:0]

    def _arguments(self, points: Array) -> dict[str, Any]:
        names = "kappa", "kappa3", "beta", "sigma_n"
        return self._asdict() | dict(zip(names, points.T[:_MOVED], strict=True))


class Matched(NamedTuple):
    """A point whose variance is the data's, and what the move costs."""

    point: Array
    log_likelihood_loss: float


def as_point(parameters: Parameters) -> Array:
    kappa, kappa3, beta, sigma_n, _, v0 = parameters
    return np.array([kappa, kappa3, beta, sigma_n, v0])


def match_variance(
    family: Family, point: Array, observed: Observed, filter: str, target_std: float, seed: int
) -> Matched:
    """Move along C·∇Var, which locally costs the least likelihood, until the spreads agree.

    C is the calibration's covariance. The result is NaN if no model on that line matches.
    """
    start, unmatched = family.parameters(point), Matched(point * math.nan, math.nan)
    covariance = np.nan_to_num(observed_covariance(start, observed, filter))
    if not covariance.any():
        return unmatched

    def misfits(points: Sequence[Array] | Array) -> Array:
        """The log of each point's spread over the target; NaN where there is no such model."""
        rows = np.asarray(points)
        possible = (rows[:, 1] >= 0) & (rows[:, 3] > 0)
        spreads = family.simulate(np.where(possible[:, None], rows, point), seed)["mispricing_std"]
        return np.where(possible, np.log(spreads.to_numpy() / target_std), math.nan)

    steps = 0.1 * np.sqrt(covariance.diagonal()[:_MOVED])
    here, *nudged = misfits([point, *(point + np.eye(_MOVED, 5) * steps[:, None])])
    gradient = np.divide(nudged - here, steps, out=np.zeros(_MOVED), where=steps > 0)
    direction = covariance[:, :_MOVED] @ gradient
    if not (rate := gradient @ direction[:_MOVED]) > 0:
        return unmatched
    # The spread is far from linear in κ, so scan widely around the linear estimate.
    lengths = -here / rate * np.append(0, np.geomspace(0.05, 8, 63))
    along = misfits(point + np.outer(lengths, direction))
    crossings = np.flatnonzero(along[:-1] * along[1:] <= 0)
    if not crossings.size:
        return unmatched
    i = crossings[0]
    length = lengths[i] + (lengths[i + 1] - lengths[i]) * along[i] / (along[i] - along[i + 1])
    moved = point + length * direction
    heights = [log_likelihood(at, observed, filter) for at in (start, family.parameters(moved))]
    return Matched(moved, heights[0] - heights[1])
