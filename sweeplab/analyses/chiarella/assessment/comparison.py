"""Does the fitted model's own mispricing look like the estimated one?"""

import math
from typing import Any

import numpy as np

from sweeplab.analyses.chiarella.assessment.family import FLOOR_PATHS, MOVED, Family
from sweeplab.analyses.chiarella.assessment.inputs import KINDS, Calibration
from sweeplab.analyses.chiarella.assessment.matching import match_variance
from sweeplab.analyses.chiarella.calibration.caveats import Caveats
from sweeplab.analyses.chiarella.calibration.results import ESTIMATES
from sweeplab.contract import Result
from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.modality.distance import counts_between, distances_from

BINS = 41
_MODEL_MONTHS = 1_000_000

RESULTS = {
    "model_modes": Result("Number of modes of the fitted model's mispricing"),
    "model_dip": Result("1 − the model's density at zero over its maximum"),
    "model_dip_se": Result("Sampling error of model_dip"),
    "model_std": Result("Standard deviation of the model's mispricing", "log price"),
    "empirical_std": Result("Standard deviation of the smoothed mispricing", "log price"),
    "std_ratio": Result("empirical_std over model_std"),
    "js_distance": Result("Jensen–Shannon distance of the smoothed mispricing from the model"),
    "js_floor_low": Result("5% point of the model's distance from its own paths"),
    "js_floor": Result("Median of the model's distance from its own paths"),
    "js_floor_high": Result("95% point of the model's distance from its own paths"),
    **{
        f"matched_{name}": Result(f"{name} after variance matching", ESTIMATES[name].units)
        for name in MOVED
    },
    "matching_loss": Result("Log-likelihood that variance matching gives up"),
    "mispricing": Result("Mispricing at the bin's centre", "log price", ("bin",), coordinate=True),
    **{
        f"density_{kind}": Result(f"Density of the {kind} mispricing", "per log price", ("bin",))
        for kind in (*KINDS, "model")
    },
}


def compare(
    calibration: Calibration, *, matching: str, continuous: bool, seed: int
) -> tuple[dict[str, Any], Caveats]:
    lag = None if continuous else calibration.lag
    family = Family(calibration.alpha, calibration.gamma, calibration.noise_ratio, lag)
    smoothed, point = calibration.mispricing_smoothed, calibration.point
    model = family.simulate(point, seed, _MODEL_MONTHS)
    burn_in, spread = float(model["burn_in"]), float(model["mispricing_std"])
    paths = family.paths(point, smoothed.size, burn_in, seed)
    pooled = _pooled(paths)
    results = {
        **{f"model_{name}": float(model[name]) for name in ("modes", "dip", "dip_se")},
        "model_std": spread,
        "empirical_std": smoothed.std(),
        "std_ratio": smoothed.std() / spread,
        **_densities(calibration.mispricings, pooled),
    }
    moved, loss = point * math.nan, math.nan
    if matching == "parameters":
        moved, loss = match_variance(family, calibration, seed)
        paths = paths[:0] if math.isnan(loss) else family.paths(moved, smoothed.size, burn_in, seed)
        pooled = _pooled(paths)
    results |= {f"matched_{name}": moved[i] for i, name in enumerate(MOVED)}
    results |= {"matching_loss": loss, **_distances(smoothed, paths, pooled)}
    return results, {
        "diverged": (bool(model["diverged"]), "model diverges"),
        "unsettled": (bool(model["unsettled"] | model["start_matters"]), "model unsettled"),
        "modes_uncertain": (bool(model["modes_uncertain"]), "model's modes uncertain"),
        "unmatched": (matching == "parameters" and math.isnan(loss), "variance not matched"),
    }


def _pooled(paths: Floats) -> Floats:
    """The paths as one sorted sample, mirrored, since the model's law is symmetric."""
    sizes = np.sort(np.abs(paths), axis=None)
    return np.concatenate([-sizes[::-1], sizes])


def _densities(mispricings: dict[str, Floats], pooled: Floats) -> dict[str, Floats]:
    """The three densities on shared bins, which hold all the data and 99.9% of the model."""
    samples = {kind: np.sort(series) for kind, series in mispricings.items()}
    reach = max(np.abs(sample).max() for sample in samples.values())
    if pooled.size:
        samples["model"] = pooled
        reach = max(reach, -pooled[pooled.size // 2000])
    edges, width = np.linspace(-reach, reach, BINS + 1, retstep=True)
    results = {"mispricing": (edges[1:] + edges[:-1]) / 2, "density_model": np.full(BINS, math.nan)}
    for kind, sample in samples.items():
        results[f"density_{kind}"] = counts_between(sample, edges) / (sample.size * width)
    return results


def _distances(smoothed: Floats, paths: Floats, pooled: Floats) -> dict[str, float]:
    """The data's distance from the model, and the distances that chance alone gives."""
    names = "js_distance", "js_floor_low", "js_floor", "js_floor_high"
    if not paths.size:
        return dict.fromkeys(names, math.nan)
    samples = np.vstack([smoothed, paths[:FLOOR_PATHS, -smoothed.size :]])
    own, *floors = distances_from(pooled, samples)
    return dict(zip(names, [own, *np.quantile(floors, [0.05, 0.5, 0.95])], strict=True))
