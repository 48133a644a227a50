"""Is the estimated mispricing bimodal? Every test's p-values and verdict."""

import math
from typing import Any

from sweeplab.analyses.chiarella.assessment.filter_test import filter_test
from sweeplab.analyses.chiarella.assessment.inputs import KINDS, Calibration
from sweeplab.analyses.modality.modality_test import TESTS
from sweeplab.contract import Result
from sweeplab.errors import InputError

_VERDICTS = ("unimodal", "inconclusive", "bimodal")
_SURE = 0.9
_SUFFIXES = {
    "": "by the chosen method",
    "_copula": "copula test",
    "_silverman": "Silverman's test",
}

RESULTS = {
    **{
        f"p_{kind}{suffix}": Result(f"p-value of a unimodal {kind} mispricing, {test}")
        for suffix, test in _SUFFIXES.items()
        for kind in KINDS
    },
    **{f"verdict{suffix}": Result(f"Verdict, {test}") for suffix, test in _SUFFIXES.items()},
    **{
        f"bandwidth_{kind}": Result(f"Critical bandwidth of the {kind} mispricing", "log price")
        for kind in KINDS
    },
    "probability_bimodal": Result("Posterior probability of a bimodal law; NaN for a two-step fit"),
    "p_trend_signal": Result("p-value of a unimodal trend signal"),
    "trend_verdict": Result("Modality of the trend signal"),
}


def judge(
    calibration: Calibration, *, method: str | None, level: float, resamples: int, seed: int
) -> dict[str, Any]:
    method = _settled(method, calibration)
    outcomes = {
        name: [test(series, 1, resamples, seed) for series in calibration.mispricings.values()]
        for name, test in TESTS.items()
    }
    p_values = {f"_{name}": [each.p_value for each in pair] for name, pair in outcomes.items()}
    if method == "filter":
        p_values[""] = [*filter_test(calibration.log_price, calibration.options(), resamples, seed)]
    else:
        p_values[""] = p_values[f"_{method if method in TESTS else 'copula'}"]
    p_trend = TESTS.get(method, TESTS["copula"])(calibration.trend, 1, resamples, seed).p_value
    results: dict[str, Any] = {
        "p_trend_signal": p_trend,
        "trend_verdict": "bimodal" if p_trend <= level else "unimodal",
    }
    for kind, outcome in zip(KINDS, outcomes["silverman"], strict=True):
        results[f"bandwidth_{kind}"] = outcome.critical_bandwidth
    for suffix, pair in p_values.items():
        results |= {f"p_{kind}{suffix}": p for kind, p in zip(KINDS, pair, strict=True)}
        rejections = sum(p <= level for p in pair)
        results[f"verdict{suffix}"] = "" if math.isnan(sum(pair)) else _VERDICTS[rejections]
    chance = results["probability_bimodal"] = calibration.probability_bimodal
    if method == "posterior":
        results["verdict"] = _VERDICTS[(chance > 1 - _SURE) + (chance >= _SURE)]
    return results


def _settled(method: str | None, calibration: Calibration) -> str:
    if not calibration.is_posterior:
        if method == "posterior":
            raise InputError("A two-step fit has no posterior. Leave out method.")
        return method or "filter"
    if method == "filter":
        raise InputError(
            'method="filter" refits resamples in two steps, so it needs a calibration with '
            'method="likelihood". For a posterior, leave out method.'
        )
    return method or ("posterior" if calibration.kappa3 > 0 else "copula")
