"""Is an asset's mispricing bimodal, and does the fitted model agree? The first paper's Table 2."""

import math
from typing import Any

import pandas as pd
import xarray as xr

from sweeplab.analyses.chiarella.assessment import comparison, inputs, verdicts
from sweeplab.analyses.chiarella.calibration.caveats import flag_results
from sweeplab.analyses.chiarella.calibration.inputs import MARKED
from sweeplab.analyses.modality.modality_test import FEW_SWINGS
from sweeplab.contract import Result, analysis
from sweeplab.contract.flags import join_flags
from sweeplab.numerics.modality.persistence import effective_size

RESULTS = {
    **verdicts.RESULTS,
    **comparison.RESULTS,
    "few_swings": Result("The series is too persistent for the tests to have much power"),
    "untested": Result("No stable unimodal model lies near the fit, so it has no p-value"),
    "diverged": Result("The fitted model's path escapes"),
    "unsettled": Result("The fitted model relaxes too slowly for its statistics to be firm"),
    "modes_uncertain": Result("Another seed may give the model another number of modes"),
    "unmatched": Result("No model near the fit has the data's variance"),
    "flags": Result("Caveats, with the calibration's own"),
}


@analysis(RESULTS, checks=inputs.CHECKS, describes=MARKED)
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
    tests = verdicts.judge(calibration, method=method, level=level, resamples=resamples, seed=seed)
    model, caveats = comparison.compare(
        calibration, matching=matching, continuous=continuous, seed=seed
    )
    swings = effective_size(calibration.mispricing_smoothed)
    flagged = flag_results(
        {
            "few_swings": (swings < FEW_SWINGS, "few independent swings"),
            "untested": (math.isnan(tests["p_filtered"]), "no unimodal model to test against"),
            **caveats,
        }
    )
    flagged["flags"] = join_flags(
        {str(text): text for text in (calibration.flags, flagged["flags"])}
    )
    results = tests | model | flagged
    return {name: results[name] for name in RESULTS}
