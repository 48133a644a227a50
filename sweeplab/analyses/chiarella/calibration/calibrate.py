"""Fit the Chiarella model to one asset."""

from typing import Any

import pandas as pd

from sweeplab.analyses.chiarella.calibration import estimators, inputs, joint_results
from sweeplab.analyses.chiarella.calibration.caveats import flag_results, named_splits
from sweeplab.analyses.chiarella.calibration.estimators import Given
from sweeplab.analyses.chiarella.calibration.joint import fit_jointly
from sweeplab.analyses.chiarella.calibration.results import (
    HISTORIES,
    SCALARS,
    TIME,
    histories,
    scalars,
)
from sweeplab.analyses.chiarella.calibration.stretches import require_free_prices
from sweeplab.analyses.chiarella.calibration.verdict import gaps
from sweeplab.analyses.dynamics.estimates import DRAWS
from sweeplab.contract import analysis
from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.calibration.fit import fit_model
from sweeplab.prices.splits import may_split

_MARKED = inputs.MARKED | {"noise_ratio_estimate": "noise_ratio"}


@analysis(
    {**joint_results.RESULTS, **SCALARS, "time": TIME, **HISTORIES},
    checks=estimators.CHECKS,
    describes=_MARKED,
    never_inherited=estimators.JOINT_ONLY,
    variant=estimators.estimator,
)
def calibrate(
    prices: pd.Series,
    *,
    asset_class: str | None = None,
    model: str = "linear",
    kappa: Given = None,
    kappa3: Given = None,
    beta: Given = None,
    beta_gamma: Given = None,
    gamma: Given = None,
    alpha: Given = estimators.AUTO,
    sigma_n: Given = None,
    noise_ratio: Given = None,
    sigma_g: Given = None,
    theta: Given = None,
    persistence: Given = None,
    reaction: Given = None,
    lag: int = 1,
    draws: int = DRAWS,
    seed: int = 0,
    drift_order: int | None = None,
    filter: str | None = None,
    method: str | None = None,
    alpha_estimate: float | None = None,
    gamma_estimate: float | None = None,
    noise_ratio_estimate: float | None = None,
) -> dict[str, Any]:
    """Infer an asset's value, its drift and the model's parameters together, from its prices.

    Parameters
    ----------
    prices : pandas.Series
        Price levels, indexed by date: 60 to 24,000 months of them.
    asset_class : {"index", "commodity", "currency", "bond", "stock", "crypto"}, optional
        Centres the prior of Σ on the paper's figure for that class.
    model : {"linear", "cubic"}
        The pull towards value. Only the cubic one can have two wells.
    kappa, kappa3, beta, beta_gamma, gamma, alpha, sigma_n, noise_ratio : optional
        Each is inferred under its default prior. A number holds it, and a frozen `scipy.stats`
        distribution is its prior. Give `beta` or `beta_gamma`, not both.
    sigma_g, theta, persistence, reaction : optional
        Likewise: the drift's volatility, month averaging, and the clustering of volatility.
    lag : {1, 0}
        1 delays the trend by a month, as the paper's equations do.
    draws, seed : int
        The number of draws. Another seed shows the sampling error.
    drift_order, filter, method : optional
        Any of these selects the paper's two-step estimator, which subtracts a polynomial of
        `drift_order` (by default one a decade) and maximises the likelihood at an assumed Σ.
        `method` is "likelihood" or "em", and the cubic `filter` "grid", "moments" or "unscented".
        α is then 0.2, or with `alpha=None` the one with the best Sharpe ratio. De-drifting makes a
        random walk look mean-reverting, so read that κ only beside `null_test`.
    alpha_estimate, gamma_estimate, noise_ratio_estimate : float, optional
        Set by `inputs=`, so that an earlier fit's estimate is not mistaken for a held value.

    Returns
    -------
    xarray.Dataset
        ``verdict`` says in words what the prices tell. ``latest_mispricing`` has a 95% band, as do
        ``mispricing_filtered``, which uses no later price, and ``mispricing_smoothed``. Each
        parameter has ``_se``, ``_low``, ``_high``, ``_narrowing`` and ``_draws``. Point values and
        bands are those given that value pulls, of which ``probability_reversion`` is the
        probability. ``probability_trend``, ``probability_cycle``, ``probability_bimodal`` and,
        along ``time``, ``probability_overvalued`` answer the other questions.

    Examples
    --------
    >>> import sweeplab as sl
    >>> fit = sl.calibrate(sl.assets("bundled")["US"]["prices"])
    >>> bool(fit.latest_mispricing_low < 0 < fit.latest_mispricing_high)
    True
    """
    arguments, monthly = locals(), inputs.to_monthly(prices)
    if estimators.is_two_step(drift_order, filter, method):
        return _in_two_steps(monthly.log_prices, arguments) | {"time": monthly.dates}
    require_free_prices(monthly)  # here, so that in a sweep it fails only this asset
    return _jointly(monthly, arguments) | {"time": monthly.dates}


def _jointly(monthly: inputs.Monthly, arguments: dict[str, Any]) -> dict[str, Any]:
    for mark, name in _MARKED.items():
        arguments[name] = inputs.unless_estimated(arguments[name], arguments[mark])
    given = estimators.given_among(arguments) | {"lag": arguments["lag"]}
    ratio = inputs.assumed_ratio(None if "noise_ratio" in given else arguments["asset_class"], None)
    draws, seed = int(arguments["draws"]), int(arguments["seed"])
    log_prices, skipped = monthly.log_prices, monthly.skipped
    options = {"model": arguments["model"], "usual_ratio": ratio.value, "skipped": skipped}
    options["may_split"] = may_split(arguments["asset_class"])
    fit = fit_jointly(log_prices, given, draws=draws, seed=seed, **options)
    source = ratio.source.replace("assumed:", "inferred: its prior is centred on")
    if "noise_ratio" in given:
        source = (
            "inferred: its prior as given" if "noise_ratio" in fit.prior.free else inputs.AS_GIVEN
        )
    splits = named_splits(arguments["prices"], arguments["asset_class"])
    results = joint_results.joint_results(fit, log_prices, draws, seed, splits)
    return results | {"noise_ratio_source": source, "verdict": results["verdict"] + gaps(monthly)}


def _in_two_steps(log_prices: Floats, arguments: dict[str, Any]) -> dict[str, Any]:
    settled = {"alpha": estimators.two_step_alpha(arguments["alpha"])}
    settled |= {"method": arguments["method"] or "likelihood", "usual_filter": "grid"}
    fit = fit_model(log_prices, inputs.fit_options(**arguments | settled))
    ratio = inputs.assumed_ratio(arguments["asset_class"], arguments["noise_ratio"])
    results, caveats = scalars(fit, log_prices, ratio)
    for mark, name in inputs.MARKED.items():
        if results[name] == arguments[mark]:
            results[mark] = arguments[mark]
    caveats |= named_splits(arguments["prices"], arguments["asset_class"])
    return results | flag_results(caveats) | histories(fit, log_prices)
