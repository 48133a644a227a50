"""Is an asset's mispricing bimodal, and does the fitted model agree? The first paper's Table 2."""

import math
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sweeplab.analyses.chiarella import assess_mispricing_inputs as inputs
from sweeplab.analyses.chiarella.assess_mispricing_model import FLOOR_PATHS, Family, match_variance
from sweeplab.analyses.chiarella.assess_mispricing_null import filter_test
from sweeplab.analyses.chiarella.calibration_flags import flag_results
from sweeplab.analyses.chiarella.calibration_results import ESTIMATES
from sweeplab.analyses.flags import join_flags
from sweeplab.analyses.modality.checks import check_single_seed
from sweeplab.analyses.modality.modality_test import FEW_SWINGS
from sweeplab.contract import Result, analysis
from sweeplab.numerics.calibration.records import Array
from sweeplab.numerics.modality.copula import copula_test
from sweeplab.numerics.modality.distance import counts_between, distances_from
from sweeplab.numerics.modality.persistence import effective_size
from sweeplab.numerics.modality.silverman import silverman_test

BINS = 41
_MODEL_MONTHS = 1_000_000
_KINDS = ("filtered", "smoothed")
_MATCHED = ("kappa", "kappa3", "beta", "sigma_n")
_VERDICTS = ("unimodal", "inconclusive", "bimodal")
_TESTS = {"": "by the chosen method", "_copula": "copula test", "_silverman": "Silverman's test"}

RESULTS = {
    **{
        f"p_{kind}{suffix}": Result(f"p-value of a unimodal {kind} mispricing, {test}")
        for suffix, test in _TESTS.items()
        for kind in _KINDS
    },
    **{f"verdict{suffix}": Result(f"Both p-values, {test}") for suffix, test in _TESTS.items()},
    **{
        f"bandwidth_{kind}": Result(f"Critical bandwidth of the {kind} mispricing", "log price")
        for kind in _KINDS
    },
    "p_trend_signal": Result("p-value of a unimodal trend signal"),
    "trend_verdict": Result("Modality of the trend signal"),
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
        for name in _MATCHED
    },
    "matching_loss": Result("Log-likelihood that variance matching gives up"),
    "mispricing": Result("Mispricing at the bin's centre", "log price", ("bin",), coordinate=True),
    **{
        f"density_{kind}": Result(f"Density of the {kind} mispricing", "per log price", ("bin",))
        for kind in (*_KINDS, "model")
    },
    "few_swings": Result("The series is too persistent for the tests to have much power"),
    "untested": Result("No stable unimodal model lies near the fit, so it has no p-value"),
    "diverged": Result("The fitted model's path escapes"),
    "unsettled": Result("The fitted model relaxes too slowly for its statistics to be firm"),
    "modes_uncertain": Result("Another seed may give the model another number of modes"),
    "unmatched": Result("No model near the fit has the data's variance"),
    "flags": Result("Caveats, with the calibration's own"),
}


@analysis(RESULTS, checks=[*inputs.CHECKS, check_single_seed])
def assess_mispricing(
    fit: xr.Dataset | None = None,
    *,
    method: str = "filter",
    level: float = 0.02,
    resamples: int = 999,
    matching: str = "standardise",
    continuous: bool = False,
    seed: int = 0,
    log_price: pd.Series | None = None,
    mispricing_filtered: pd.Series | None = None,
    mispricing_smoothed: pd.Series | None = None,
    trend: pd.Series | None = None,
    kappa: float | None = None,
    kappa3: float | None = None,
    beta: float | None = None,
    gamma: float | None = None,
    alpha: float | None = None,
    sigma_n: float | None = None,
    noise_ratio: float | None = None,
    v0: float | None = None,
    lag: int | None = None,
    drift_order: int | None = None,
    alpha_estimate: float | None = None,
    gamma_estimate: float | None = None,
    log_likelihood: float | None = None,
    flags: str | None = None,
) -> dict[str, Any]:
    """Test a calibration's mispricing for bimodality, and compare it with the model's own.

    Args:
        fit: The result of `calibrate`. In a sweep, pass its cube as `inputs=` instead, which sets
            the arguments from `log_price` on.
        method: The test behind `verdict`. "filter" refits every resample; "copula" and
            "silverman" are `modality_test`'s, which are always reported too.
        level: A p-value at or below this rejects unimodality.
        matching: How the variances are made equal for `js_distance`. "standardise" rescales both
            samples; "parameters" first moves the model's, as the paper does.
        continuous: Study the continuous-time model, as the paper does, instead of the monthly map
            that was fitted.
    """
    calibration = inputs.as_calibration(fit, locals())
    resamples, seed = int(resamples), int(seed)
    results = _tests(calibration, method, level, resamples, seed)
    family = Family(
        calibration.alpha,
        calibration.gamma,
        calibration.noise_ratio,
        None if continuous else calibration.lag,
    )
    smoothed, point = calibration.mispricing_smoothed, calibration.point
    model = family.simulate(point, seed, _MODEL_MONTHS)
    burn_in = float(model["burn_in"])
    paths = family.paths(point, smoothed.size, burn_in, seed)
    results |= {
        "model_modes": float(model["modes"]),
        "model_dip": float(model["dip"]),
        "model_dip_se": float(model["dip_se"]),
        "model_std": float(model["mispricing_std"]),
        "empirical_std": smoothed.std(),
        "std_ratio": smoothed.std() / float(model["mispricing_std"]),
        **_densities(calibration, paths),
    }
    moved, loss = np.full(point.size, math.nan), math.nan
    if matching == "parameters":
        observed, filter = calibration.likelihood(family.parameters(point))
        moved, loss = match_variance(family, point, observed, filter, smoothed.std(), seed)
        paths = paths[:0] if math.isnan(loss) else family.paths(moved, smoothed.size, burn_in, seed)
    results |= {f"matched_{name}": moved[i] for i, name in enumerate(_MATCHED)}
    results |= {"matching_loss": loss, **_distances(smoothed, paths)}
    results |= flag_results(
        {
            "few_swings": (effective_size(smoothed) < FEW_SWINGS, "few independent swings"),
            "untested": (math.isnan(results["p_filtered"]), "no unimodal model to test against"),
            "diverged": (bool(model["diverged"]), "model diverges"),
            "unsettled": (bool(model["unsettled"] | model["start_matters"]), "model unsettled"),
            "modes_uncertain": (bool(model["modes_uncertain"]), "model's modes uncertain"),
            "unmatched": (matching == "parameters" and math.isnan(loss), "variance not matched"),
        }
    )
    results["flags"] = join_flags({text: text for text in (calibration.flags, results["flags"])})
    return {name: results[name] for name in RESULTS}


def _tests(
    calibration: inputs.Calibration, method: str, level: float, resamples: int, seed: int
) -> dict[str, Any]:
    """Every p-value and verdict."""
    series = calibration.mispricing_filtered, calibration.mispricing_smoothed
    classical = [silverman_test(np.sort(x), 1, resamples, seed) for x in series]
    p_values = {
        "_copula": [copula_test(x, 1, resamples, seed).p_value for x in series],
        "_silverman": [outcome.p_value for outcome in classical],
    }
    if method == "filter":
        options = calibration.options()
        p_values[""] = filter_test(calibration.log_price, options, resamples, seed).tolist()
    else:
        p_values[""] = p_values[f"_{method}"]
    if method == "silverman":
        p_trend = silverman_test(np.sort(calibration.trend), 1, resamples, seed).p_value
    else:
        p_trend = copula_test(calibration.trend, 1, resamples, seed).p_value
    results: dict[str, Any] = {
        "p_trend_signal": p_trend,
        "trend_verdict": "bimodal" if p_trend <= level else "unimodal",
    }
    for kind, outcome in zip(_KINDS, classical, strict=True):
        results[f"bandwidth_{kind}"] = outcome.critical_bandwidth
    for suffix, pair in p_values.items():
        results |= {f"p_{kind}{suffix}": p for kind, p in zip(_KINDS, pair, strict=True)}
        rejections = sum(p <= level for p in pair)
        results[f"verdict{suffix}"] = "" if math.isnan(sum(pair)) else _VERDICTS[rejections]
    return results


def _pooled(paths: Array) -> Array:
    """The paths as one sorted sample, mirrored, since the model's law is symmetric."""
    sizes = np.sort(np.abs(paths), axis=None)
    return np.concatenate([-sizes[::-1], sizes])


def _densities(calibration: inputs.Calibration, paths: Array) -> dict[str, Array]:
    """The three densities on shared bins, which hold all the data and 99.9% of the model."""
    samples = {
        "filtered": np.sort(calibration.mispricing_filtered),
        "smoothed": np.sort(calibration.mispricing_smoothed),
    }
    reach = max(np.abs(sample).max() for sample in samples.values())
    if paths.size:
        samples["model"] = pooled = _pooled(paths)
        reach = max(reach, -pooled[pooled.size // 2000])
    edges, width = np.linspace(-reach, reach, BINS + 1, retstep=True)
    results = {"mispricing": (edges[1:] + edges[:-1]) / 2, "density_model": np.full(BINS, math.nan)}
    for kind, sample in samples.items():
        results[f"density_{kind}"] = counts_between(sample, edges) / (sample.size * width)
    return results


def _distances(smoothed: Array, paths: Array) -> dict[str, float]:
    """The data's distance from the model, and the distances that chance alone gives."""
    names = "js_distance", "js_floor_low", "js_floor", "js_floor_high"
    if not paths.size:
        return dict.fromkeys(names, math.nan)
    own, *floors = distances_from(_pooled(paths), np.vstack([smoothed, paths[:FLOOR_PATHS]]))
    return dict(zip(names, [own, *np.quantile(floors, [0.05, 0.5, 0.95])], strict=True))
