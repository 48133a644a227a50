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
from sweeplab.numerics.arrays import Floats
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
    method: str | None = None,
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
    probability_bimodal: float | None = None,
    kappa_draws: Floats | None = None,
    kappa3_draws: Floats | None = None,
    beta_gamma_draws: Floats | None = None,
    sigma_n_draws: Floats | None = None,
) -> dict[str, Any]:
    """Test a calibration's mispricing for bimodality, and compare it with the model's own.

    Parameters
    ----------
    fit : xarray.Dataset
        The result of `calibrate`. In a sweep, pass its cube as `inputs=` instead, which sets the
        arguments from `log_price` on.
    method : {"posterior", "filter", "copula", "silverman"}, optional
        What settles `verdict`. "posterior" reads `probability_bimodal`, and is the default for a
        posterior of the cubic model. "filter" refits every resample, and is the default for a
        two-step fit. The other two are `modality_test`'s, and are always reported. A posterior of
        the linear model, which has no wells, gets "copula".
    level : float
        A p-value at or below this rejects unimodality.
    resamples, seed : int
        For the tests.
    matching : {"standardise", "parameters"}
        How the variances are made equal for `js_distance`. The first rescales both samples, and the
        second moves the model's, as the paper does.
    continuous : bool
        Study the continuous-time model, as the paper does, instead of the monthly map that was
        fitted.

    Returns
    -------
    xarray.Dataset
        ``verdict``, ``probability_bimodal``, each test's p-values, the model's modes, and the
        distance between its density and the estimated one.

    Examples
    --------
    >>> import sweeplab as sl
    >>> fit = sl.calibrate(sl.assets("bundled")["EURUSD"]["prices"], model="cubic")
    >>> assess_mispricing(fit, resamples=99).verdict.item()
    'inconclusive'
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
