"""The paper's three steps, on a class of assets."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from sweeplab.analyses.chiarella.calibration import groups, inputs
from sweeplab.analyses.chiarella.calibration.anchors import RelativeTo, check_relative_to
from sweeplab.analyses.chiarella.calibration.caveats import Caveats, flag_results
from sweeplab.analyses.chiarella.calibration.groups import PerCase
from sweeplab.analyses.chiarella.calibration.history import history_of
from sweeplab.analyses.chiarella.calibration.results import (
    HISTORIES,
    SCALARS,
    TIME,
    histories,
    scalars,
)
from sweeplab.contract import Check, Result, analysis
from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.calibration.em import em_start, fit_em
from sweeplab.numerics.calibration.fit import Fit, dedrift, fit_dedrifted, log_likelihood
from sweeplab.numerics.calibration.linear import fit_linear
from sweeplab.numerics.calibration.ratio_profile import TRIAL_RATIOS, ratio_interval
from sweeplab.numerics.calibration.response import Response

_EACH = {
    **SCALARS,
    "noise_ratio_step1": Result("The asset's own Σ in step 1; de-drifting inflates it"),
    "step1_boundary": Result("The asset's own interval reaches Σ = 1 or infinity"),
    "step2_boundary": Result("Step 2's interval reaches Σ = 1 or infinity"),
    "alone": Result("The class has one asset"),
    "gamma_pooled": Result("γ comes from the response of several assets"),
    **HISTORIES,
}
RESULTS = {
    "case": groups.CASE,
    "time": TIME,
    "trial_ratio": groups.TRIAL_RATIO,
    **groups.along_case(_EACH),
    "noise_ratio_step2": Result("The class's Σ in step 2; de-drifting inflates it"),
    "step2_interval": Result("Σ within 1.92 of step 2's maximum; no confidence interval"),
    "step2_low": Result("Its lower end; 0 if open"),
    "step2_high": Result("Its upper end; infinite if open"),
    "step2_profile": Result("Step 2's log-likelihood less its maximum", "1", ("trial_ratio",)),
}
_CHECKS: tuple[Check, ...] = (*inputs.FIT_CHECKS, inputs.check_series, check_relative_to)


@analysis(
    RESULTS,
    checks=[groups.check_group, *map(groups.for_each_case, _CHECKS)],
    describes=inputs.MARKED,
)
def calibrate_class(
    prices: Mapping[Any, pd.Series],
    *,
    relative_to: PerCase[RelativeTo] = None,
    dividends: PerCase[pd.Series | None] = None,
    asset_class: PerCase[str | None] = None,
    model: PerCase[str] = "linear",
    drift_order: PerCase[int | None] = None,
    alpha: PerCase[float | None] = 0.2,
    gamma: PerCase[float | None] = None,
    noise_ratio: PerCase[float | None] = None,
    lag: PerCase[int] = 1,
    filter: PerCase[str | None] = None,
    method: str = "likelihood",
    alpha_estimate: PerCase[float | None] = None,
    gamma_estimate: PerCase[float | None] = None,
) -> dict[str, Any]:
    """Calibrate several assets with one trend response and one Σ.

    Step 1 fits each asset's linear model with σV free. Step 2 finds the Σ that maximises their
    summed likelihood. Step 3 refits each asset with σV = σN / Σ, and gives `calibrate`'s results.
    With `method="em"`, step 2 holds the other parameters still, as the paper does; otherwise it
    re-optimises them.

    Step 2 nearly always ends on a boundary. Then step 3 assumes the paper's Σ for the class,
    unless `noise_ratio` is given. To measure Σ, use `excess_volatility`.

    Each argument but `method` is one value for all the assets, or a dict by their names.

    Parameters
    ----------
    prices : dict of pandas.Series
        Each asset's price levels by date, under its name. In a sweep, pass
        ``group_by="asset_class"``.
    model : {"linear", "cubic"}
        The shape of the pull towards value.
    filter : {"grid", "moments", "unscented"}, optional
        The cubic model's filter. The default is "grid", or "unscented" under EM.
    method : {"likelihood", "em"}
        Maximise the likelihood directly, or by the paper's EM algorithm.

    Returns
    -------
    xarray.Dataset
        Each asset's two-step results along ``case``, and what steps 1 and 2 made of Σ.

    References
    ----------
    Kurth, Majewski and Bouchaud, arXiv:2505.07820, Sec. IV.

    Examples
    --------
    >>> assets = sl.assets("bundled")
    >>> fits = sl.calibrate_class({name: assets[name]["prices"] for name in ("EURUSD", "GBPUSD")})
    >>> fits.kappa.dims
    ('case',)
    """
    pasts = groups.each_case(
        history_of,
        prices,
        prices=prices,
        relative_to=relative_to,
        dividends=dividends,
        asset_class=asset_class,
        drift_order=drift_order,
    )
    options = groups.each_case(
        inputs.repeating_options,
        prices,
        model=model,
        drift_order=drift_order,
        alpha=alpha,
        gamma=gamma,
        noise_ratio=noise_ratio,
        lag=lag,
        filter=filter,
        method=method,
        asset_class=asset_class,
        alpha_estimate=alpha_estimate,
        gamma_estimate=gamma_estimate,
        usual_filter="grid",
    )
    ratios = groups.each_case(
        inputs.assumed_ratio, prices, asset_class=asset_class, noise_ratio=noise_ratio
    )
    series = {c: dedrift(pasts[c].unsplit, options[c]) for c in prices}
    response = Response(series.values())

    free_fit = _step1_by_em if method == "em" else _step1_by_profile
    linear = {c: options[c]._replace(model="linear", method="likelihood") for c in prices}
    step1 = {c: free_fit(fit_dedrifted(series[c], linear[c], response)) for c in prices}
    profile = np.sum([own for _, own in step1.values()], axis=0)
    step2 = ratio_interval(profile)

    dates = np.unique(np.concatenate([each.monthly.dates for each in pasts.values()]))
    along_time = {name: np.full((len(prices), dates.size), np.nan) for name in HISTORIES}
    rows = []
    for row, c in enumerate(prices):
        own, own_profile = step1[c]
        ratio = ratios[c]
        if step2.bounded and ratio.source != inputs.AS_GIVEN:
            error = (step2.high - step2.low) / (2 * 1.96)
            ratio = inputs.AssumedRatio(step2.best, error, "assumed: step 2")
        fit = fit_dedrifted(series[c], options[c]._replace(noise_ratio=ratio.value), response)
        results, caveats = scalars(fit, pasts[c], ratio)
        steps: Caveats = {
            "step1_boundary": (not ratio_interval(own_profile).bounded, "step 1 Σ unbounded"),
            "step2_boundary": (not step2.bounded, "step 2 Σ unbounded, so not used"),
            "alone": (len(prices) == 1, "a class of one asset"),
        }
        pooled = fit.response is not None and len(prices) > 1
        results |= {"noise_ratio_step1": own, "gamma_pooled": pooled}
        rows.append(results | flag_results(caveats | steps))
        for name, history in histories(fit, pasts[c]).items():
            along_time[name][row, dates.searchsorted(pasts[c].monthly.dates)] = history
    return {
        "case": list(prices),
        "time": dates,
        "trial_ratio": TRIAL_RATIOS,
        **groups.stack_cases(rows),
        **along_time,
        "noise_ratio_step2": step2.best,
        "step2_interval": str(step2),
        "step2_low": step2.low,
        "step2_high": step2.high,
        "step2_profile": profile - profile.max(),
    }


def _step1_by_profile(fit: Fit) -> tuple[float, Floats]:
    """An asset's own Σ, and its log-likelihood at each trial Σ with the rest re-optimised."""
    trials = TRIAL_RATIOS.tolist()
    profile = np.array([fit_linear(fit.observed, ratio).log_likelihood for ratio in trials])
    return ratio_interval(profile).best, profile


def _step1_by_em(fit: Fit) -> tuple[float, Floats]:
    """An asset's own Σ, and its log-likelihood at each trial Σ with the rest left as EM had it."""
    start = em_start(fit.observed, fit.options.noise_ratio, cubic=False)
    own = fit_em(fit.observed, start, tied=False).parameters
    trials = [own._replace(sigma_v=own.sigma_n / ratio) for ratio in TRIAL_RATIOS.tolist()]
    return own.sigma_n / own.sigma_v, np.array([log_likelihood(t, fit.observed) for t in trials])
