"""What a fitted model says about its own mispricing."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from sweeplab.analyses.chiarella.simulate import simulate
from sweeplab.analyses.chiarella.trajectory import trajectory
from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.calibration.records import ESTIMATED, Parameters

FLOOR_PATHS = 200
MOVED = ESTIMATED[:-1]  # the mispricing's law does not depend on v0
_POOLED_MONTHS = 500_000
_LONGEST_BURN_IN = 4096
_SCAN_MONTHS = 200_000


class Family(NamedTuple):
    """The models that share a calibration's α, γ, Σ and lag.

    A point of the family is (κ, κ₃, β, σN, v0), the order of a calibration's covariance.
    """

    alpha: float
    gamma: float
    noise_ratio: float
    lag: int | None

    def parameters(self, point: Floats) -> Parameters:
        kappa, kappa3, beta, sigma_n, v0 = point.tolist()
        return Parameters(kappa, kappa3, beta, sigma_n, sigma_n / self.noise_ratio, v0)

    def simulate(self, points: Floats, seed: int, months: float = _SCAN_MONTHS) -> xr.Dataset:
        """Long-run statistics at one point, or at each row, all from the same noise."""
        return simulate(**self._arguments(points), months=months, seed=seed)

    def paths(self, point: Floats, months: int, burn_in: float, seed: int) -> Floats:
        """Stationary stretches of true mispricing, one a row, each of `months` or more.

        Those that escape are left out, and if most do there are none.
        """
        dropped = int(min(burn_in, _LONGEST_BURN_IN))
        # Many short stretches would spend nearly all their time and memory on burning in.
        kept = max(months, min(dropped, _POOLED_MONTHS // FLOOR_PATHS))
        count = max(FLOOR_PATHS, _POOLED_MONTHS // kept)
        seeds = np.random.default_rng(seed).integers(2**53, size=count)
        path = trajectory(**self._arguments(point), months=dropped + kept, seed=seeds)
        stretches: Floats = path["mispricing"].to_numpy()[~path["diverged"].to_numpy(), -kept:]
        return stretches if 2 * len(stretches) > count else stretches[:0]

    def _arguments(self, points: Floats) -> dict[str, Any]:
        return self._asdict() | dict(zip(MOVED, points.T[:-1], strict=True))


def as_point(source: object) -> Floats:
    """The point of a fit's parameters, or of a calibration."""
    return np.array([getattr(source, name) for name in ESTIMATED])
