"""A joint fit as labelled results."""

import math
from typing import Any

import numpy as np

from sweeplab.analyses.chiarella.calibration import results as shared
from sweeplab.analyses.chiarella.calibration.behaviour import bimodal_share, cycling_share
from sweeplab.analyses.chiarella.calibration.caveats import Caveats, flag_results, price_caveats
from sweeplab.analyses.chiarella.calibration.joint import JointFit
from sweeplab.analyses.chiarella.calibration.jumps import widened
from sweeplab.analyses.chiarella.calibration.priors import LEAST_CUBIC_RATIO, PULL
from sweeplab.analyses.chiarella.calibration.verdict import verdict
from sweeplab.analyses.dynamics import estimates
from sweeplab.contract import Result
from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.calibration.surrogates import first_autocorrelation
from sweeplab.numerics.inference.filter_check import check_filter
from sweeplab.numerics.inference.mixtures import TAIL, Band

_LOG = "log price"
PARAMETERS = {
    **shared.ESTIMATES,
    "noise_ratio": shared.SETTINGS["noise_ratio"],
    "sigma_v": shared.SCALARS["sigma_v"],
    "sigma_g": Result("σG, the volatility of the drift", "log price per month per √month"),
    "theta": Result("θ, the late part of a shock over the prompt part; 0.27 in month averages"),
    "persistence": Result("ρ, the share of an unusual variance that lasts a month"),
    "reaction": Result("a, the weight of the latest surprise in that variance"),
}
MARKS = {"noise_ratio_estimate": Result("Σ if it came from the data, otherwise NaN")}
RESULTS = {
    "verdict": Result("What the fit says, in words", ""),
    "latest_mispricing": Result("Latest mispricing, if value pulls", _LOG),
    "latest_mispricing_low": Result("Lower end of its 95% band", _LOG),
    "latest_mispricing_high": Result("Upper end of its 95% band", _LOG),
    "probability_reversion": Result("Probability that value pulls"),
    "probability_trend": Result("Probability of trend following, βγ > 0"),
    "probability_cycle": Result("Probability that the model cycles without noise"),
    "probability_bimodal": Result("Probability that the mispricing's law is bimodal"),
    **{
        key: labels
        for name, result in PARAMETERS.items()
        for key, labels in estimates.estimate_results(name, result).items()
    },
    **MARKS,
    "capped_months": Result("Number of returns that were capped at five deviations"),
    **estimates.SAMPLING,
    "filter_inexact": Result("The cubic model's filter strays from a particle filter"),
    "mimics_fat_tails": Result("Σ is so low that the cubic pull can imitate fat tails"),
    **estimates.band_results("mispricing_filtered", "Log price less filtered value", _LOG),
    **estimates.band_results("mispricing_smoothed", "Log price less smoothed value", _LOG),
    "log_anchor": Result("Log of the anchor over its first level; 0 if none", _LOG, ("time",)),
    "log_return": Result(
        "Return to the next price, less the ratio of any jump like a split", _LOG, ("time",)
    ),
    "probability_overvalued": Result(
        "Probability that price is above value, from the prices so far", "1", ("time",)
    ),
    "probability_reversion_filtered": Result(
        "Probability that value pulls, from the prices so far", "1", ("time",)
    ),
}


def joint_results(
    fit: JointFit, log_prices: Floats, count: int, seed: int, splits: Caveats
) -> dict[str, Any]:
    """All results but the dates, and the source of Σ."""
    rng = np.random.default_rng([seed, 1])
    pulled, unpulled = fit.pulled, fit.unpulled or fit.pulled
    points = {name: float(np.median(value)) for name, value in pulled.values.items()}
    # A chained simulation multiplies β by γ, and must find the βγ that is reported.
    if "beta_gamma" in fit.prior.free or np.ndim(pulled.values["beta_gamma"]) == 0:
        points["beta"] = points["beta_gamma"] / points["gamma"]
    points["beta_gamma"] = points["beta"] * points["gamma"]
    points["sigma_v"] = points["sigma_n"] / points["noise_ratio"]
    check = check_filter(fit.filter, pulled.values, rng)
    caveats = price_caveats(log_prices) | splits
    caveats |= {
        "not_converged": (
            not all(map(estimates.is_converged, (pulled, unpulled))),
            "sampling error is large",
        ),
        "filter_inexact": (check.has_failed, "the cubic filter is inexact here"),
        "mimics_fat_tails": (
            points["kappa3"] > 0 and points["noise_ratio"] < LEAST_CUBIC_RATIO,
            f"with Σ under {LEAST_CUBIC_RATIO}, fat tails pass for a cubic pull",
        ),
    }
    log_likelihood = float(fit.filter.log_likelihood(points, 1)[0])
    histories = _histories(fit, log_prices)
    trending = [np.mean(each.values["beta_gamma"] > 0) for each in (pulled, unpulled)]
    results = {
        "verdict": "",
        **{
            f"latest_mispricing{end}": float(histories[f"mispricing_filtered{end}"][-1])
            for end in ("", "_low", "_high")
        },
        "probability_reversion": fit.pull,
        "probability_trend": float(fit.pull * trending[0] + (1 - fit.pull) * trending[1]),
        "probability_cycle": fit.pull * cycling_share(pulled.values, count),
        "probability_bimodal": fit.pull * bimodal_share(pulled.values, count, seed),
        **_parameters(fit, points, fit.draws(count, rng)),
        "v0": float(histories["value_smoothed"][0] - histories["drift"][0]),
        "lag": int(points["lag"]),
        "observations": log_prices.size,
        "capped_months": int(np.count_nonzero(fit.filter.sample.data != np.diff(log_prices))),
        "log_likelihood": log_likelihood,
        "log_likelihood_per_month": log_likelihood / (log_prices.size - 1),
        "autocorrelation": first_autocorrelation(histories["next_return"][:-1]),
        **dict(zip(("log_evidence", "log_evidence_se"), fit.evidence(), strict=True)),
        "effective_draws": min(pulled.effective_draws, unpulled.effective_draws, float(count)),
        "filter_offset": check.offset,
        "filter_error": check.error,
        **flag_results(caveats),
        "draw": np.arange(count),
        **histories,
    }
    if "sigma_n" in fit.prior.free:
        results |= _robust_sigma(fit, points, results, np.diff(log_prices))
    return results | {"verdict": verdict(results, is_pull_assumed=fit.unpulled is None)}


def _parameters(
    fit: JointFit, points: dict[str, float], draws: dict[str, Floats]
) -> dict[str, Any]:
    narrowing, results = estimates.narrowings(fit.prior.free, fit.pulled), dict[str, Any]()
    for name in PARAMETERS:
        results |= estimates.estimate(
            name, points[name], draws[name], narrowing.get(name, math.nan)
        )
    for name in PULL:  # where a pull is improbable, the interval must still hold the point value
        low, high = np.quantile(fit.pulled.values[name], [TAIL, 1 - TAIL]).tolist()
        results[f"{name}_low"] = min(results[f"{name}_low"], low)
        results[f"{name}_high"] = max(results[f"{name}_high"], high)
    for name in ("alpha", "gamma", "noise_ratio"):
        results[f"{name}_estimate"] = points[name] if name in fit.prior.free else math.nan
    return results


def _robust_sigma(
    fit: JointFit, points: dict[str, float], results: dict[str, Any], returns: Floats
) -> dict[str, float]:
    """σN's interval, widened for fat tails. The draws stay as the normal likelihood has them.

    White's sandwich stretches it by the root of the scores' variance over the information, which
    is √((kurtosis − 1) / 2) for a plain variance. Its top also rises by what the caps took off.
    """
    filter, sigma, step = fit.filter, points["sigma_n"], 0.01
    tiles = filter.load(points | {"sigma_n": sigma * np.exp([-step, 0, step])}, 3)
    below, at, above = filter.track(tiles, 3, 0, filter.steps, 0)[0].T
    variance, information = np.square((above - below) / 2).sum(), (2 * at - above - below).sum()
    stretch = math.sqrt(variance / information) if 0 < information < variance else 1.0
    ends = results["sigma_n_low"], results["sigma_n_high"]
    low, high = (sigma * (end / sigma) ** stretch for end in ends)
    high *= max(float(returns.std() / filter.sample.data.std()), 1.0)
    error = results["sigma_n_se"] * (high - low) / (ends[1] - ends[0])
    return {"sigma_n_low": low, "sigma_n_high": high, "sigma_n_se": error}


def _histories(fit: JointFit, log_prices: Floats) -> dict[str, Floats]:
    smoothed, trend, growth = fit.smoothed()
    path = np.append(0, growth.cumsum())
    histories = {
        "log_price": log_prices,
        "drift": path + np.mean(log_prices - smoothed.mean - path),
    }
    filtered = widened(fit.filtered, fit.lingering)
    smoothed = widened(smoothed, fit.smoothed_lingering)
    for kind, band in (("filtered", filtered), ("smoothed", smoothed)):
        if not fit.unpulled and not fit.pull:  # κ is held at zero, so the value is never seen
            band = Band(*np.full_like(band, math.nan))
        histories |= {f"value_{kind}": log_prices - band.mean, f"value_{kind}_std": band.std}
        histories |= estimates.banded(f"mispricing_{kind}", band)
    # Where nothing pulls, prices say nothing of the value, which is as likely above as below.
    overvalued = 0.5 + fit.running_pull * (filtered.positive - 0.5)
    return histories | {
        "probability_overvalued": overvalued,
        "probability_reversion_filtered": fit.running_pull,
        "trend": trend,
        "next_return": np.append(np.diff(log_prices) - growth, math.nan),
    }
