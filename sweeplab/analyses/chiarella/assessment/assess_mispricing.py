"""Is an asset's mispricing bimodal, and does the fitted model agree? The first paper's Table 2."""

import math
from typing import Any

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
@inputs.takes_calibration
def assess_mispricing(
    fit: xr.Dataset | None = None,
    *,
    method: str | None = None,
    level: float = 0.02,
    resamples: int = 999,
    matching: str = "standardise",
    continuous: bool = False,
    seed: int = 0,
    **results: Any,
) -> dict[str, Any]:
    """Test a calibration's mispricing for bimodality, and compare it with the model's own.

    A bimodal mispricing means that the asset is usually overvalued or undervalued, and seldom near
    its value. The tests have little power on a few decades of prices, so "unimodal" means only that
    one mode was not rejected.

    Parameters
    ----------
    fit : xarray.Dataset
        The result of `calibrate`, or one cell of a cube of them. In a sweep, pass the cube as
        ``inputs=`` instead.
    method : {"posterior", "filter", "copula", "silverman"}, optional
        What settles `verdict`. "posterior" reads `probability_bimodal`, and is the default for a
        posterior of the cubic model. "filter" refits every resample, and is the default for a
        two-step fit. The other two are the tests of `modality_test`, and are always reported. A
        posterior of the linear model, which cannot be bimodal, gets "copula".
    level : float
        The significance level: a p-value at or below it rejects unimodality. The paper's is 0.02.
    resamples : int
        The number of bootstrap resamples in each test. With 999 the smallest p-value is 0.001.
    matching : {"standardise", "parameters"}
        How the variances are made equal for `js_distance`. The first rescales both samples, and the
        second moves the model's parameters, as the paper does.
    continuous : bool
        Study the continuous-time model, as the paper does, instead of the monthly map that was
        fitted.
    log_price, mispricing_filtered, mispricing_smoothed, trend : pandas.Series, optional
        The calibration's monthly series. This and the remaining parameters are results of
        `calibrate`, in its units. ``inputs=`` sets them, and one that you give replaces `fit`'s.
    kappa, kappa3, beta, gamma, alpha, sigma_n, noise_ratio, v0 : float, optional
        The fitted model.
    lag, drift_order, alpha_estimate, gamma_estimate, log_likelihood, flags : optional
        How it was fitted, so that resamples are fitted alike, and its caveats.
    probability_bimodal, kappa_draws, kappa3_draws, beta_gamma_draws, sigma_n_draws : optional
        What a posterior adds to a two-step fit.

    Returns
    -------
    xarray.Dataset
        Read ``verdict`` first: "unimodal", "inconclusive" or "bimodal". ``model_modes`` is the
        fitted model's own answer. ``js_distance`` says how far its density is from the estimated
        one, and ``js_floor`` how far chance alone would put it.

    References
    ----------
    Kurth, Majewski and Bouchaud, arXiv:2505.07820, Table 2.

    Examples
    --------
    >>> fit = sl.calibrate(sl.assets("bundled")["US"]["prices"], model="cubic", filter="moments")
    >>> sl.assess_mispricing(fit, resamples=99).verdict.item()
    'unimodal'
    """
    calibration = inputs.as_calibration(fit, results)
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
    found = tests | model | flagged
    return {name: found[name] for name in RESULTS}
