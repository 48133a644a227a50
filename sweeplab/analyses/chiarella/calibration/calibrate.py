"""Fit the Chiarella model to one asset."""

from typing import Any

import pandas as pd

from sweeplab.analyses.chiarella.calibration import inputs
from sweeplab.analyses.chiarella.calibration.caveats import flag_results
from sweeplab.analyses.chiarella.calibration.results import (
    HISTORIES,
    SCALARS,
    TIME,
    histories,
    scalars,
)
from sweeplab.contract import analysis
from sweeplab.numerics.calibration.fit import fit_model


@analysis(
    {**SCALARS, "time": TIME, **HISTORIES},
    checks=[*inputs.FIT_CHECKS, inputs.check_series],
    describes=inputs.MARKED,
)
def calibrate(
    prices: pd.Series,
    *,
    asset_class: str | None = None,
    model: str = "linear",
    drift_order: int | None = None,
    alpha: float | None = 0.2,
    gamma: float | None = None,
    noise_ratio: float | None = None,
    lag: int = 1,
    filter: str | None = None,
    method: str = "likelihood",
    alpha_estimate: float | None = None,
    gamma_estimate: float | None = None,
) -> dict[str, Any]:
    """Estimate the model's parameters, and the asset's value, at an assumed Σ.

    De-drifting alone makes a random walk look mean-reverting, and the standard errors ignore
    that. Run `null_test` before reading anything into κ or βγ.

    Args:
        prices: Price levels, indexed by date.
        asset_class: "index", "commodity", "currency" or "bond". It only chooses Σ.
        model: "linear", or "cubic" to fit κ₃ too.
        drift_order: Order of the polynomial drift; by default one for each decade.
        alpha: The trend's forgetting rate. None takes the one with the best Sharpe ratio.
        gamma: The steepness of the trend response. None estimates it or, where the data do
            not tell it, takes the lowest that they allow.
        noise_ratio: Σ = σN / σV. None assumes the paper's for the class, or 3.87 without one.
        lag: 1 delays the trend by a month, as the paper's equations do; 0 does not.
        filter: For the cubic model: "grid" (exact, the default), "moments" or "unscented".
        method: "likelihood" maximises it directly. "em" is the paper's algorithm, whose default
            filter is "unscented".
        alpha_estimate, gamma_estimate: Set by `inputs=`, so that a value which an earlier fit
            estimated stays marked as an estimate further down a chain.
    """
    options = inputs.fit_options(**locals(), usual_filter="grid")
    monthly, ratio = inputs.to_monthly(prices), inputs.assumed_ratio(asset_class, noise_ratio)
    fit = fit_model(monthly.log_prices, options)
    results, caveats = scalars(fit, monthly.log_prices, ratio)
    for name, estimate in (("alpha", alpha_estimate), ("gamma", gamma_estimate)):
        if results[name] == estimate:
            results[f"{name}_estimate"] = estimate
    along_time = {"time": monthly.dates, **histories(fit, monthly.log_prices)}
    return results | flag_results(caveats) | along_time
