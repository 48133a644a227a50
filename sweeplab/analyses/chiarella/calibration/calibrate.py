"""Fit the Chiarella model to one asset."""

from typing import Any

import pandas as pd

from sweeplab.analyses.chiarella.calibration import estimators, inputs, joint_results
from sweeplab.analyses.chiarella.calibration.anchors import RelativeTo
from sweeplab.analyses.chiarella.calibration.caveats import flag_results
from sweeplab.analyses.chiarella.calibration.estimators import Given
from sweeplab.analyses.chiarella.calibration.history import History, history_of
from sweeplab.analyses.chiarella.calibration.joint import fit_jointly
from sweeplab.analyses.chiarella.calibration.results import (
    HISTORIES,
    SCALARS,
    TIME,
    histories,
    scalars,
)
from sweeplab.analyses.chiarella.calibration.verdict import framed, gaps
from sweeplab.analyses.dynamics.estimates import DRAWS
from sweeplab.contract import analysis
from sweeplab.numerics.calibration.fit import Options, fit_model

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
    relative_to: RelativeTo = None,
    dividends: pd.Series | None = None,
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
    drift_scale: Given = None,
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
    relative_to : pandas.Series, "dividends" or xarray.Dataset, optional
        Fit the price divided by this anchor, in the months that they share: a Series of levels
        such as a stock's index, the asset's own `dividends`, or a result of `gordon_fundamental`.
    dividends : pandas.Series, optional
        By month. Only ``relative_to="dividends"`` reads them, and a case may supply them.
    asset_class : {"index", "commodity", "currency", "bond", "stock", "crypto"}, optional
        Centres the prior of Σ on the paper's figure for that class.
    model : {"linear", "cubic"}
        The pull towards value. Only the cubic one can have two wells.
    kappa, kappa3, beta, beta_gamma, gamma, alpha, sigma_n, noise_ratio : optional
        Each is inferred under its default prior. A number holds it, and a frozen `scipy.stats`
        distribution is its prior. Give `beta` or `beta_gamma`, not both.
    sigma_g, drift_scale, theta, persistence, reaction : optional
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
    history = history_of(prices, relative_to, dividends, asset_class, drift_order)
    if estimators.is_two_step(drift_order, filter, method):
        options = inputs.fit_options(
            model,
            drift_order,
            estimators.two_step_alpha(alpha),
            gamma,
            noise_ratio,
            lag,
            filter,
            method=method or "likelihood",
            asset_class=asset_class,
            usual_filter="grid",
        )
        marks = {"alpha_estimate": alpha_estimate, "gamma_estimate": gamma_estimate}
        return _in_two_steps(
            history, options, inputs.assumed_ratio(asset_class, noise_ratio), marks
        )
    given = {
        "kappa": kappa,
        "kappa3": kappa3,
        "beta": beta,
        "beta_gamma": beta_gamma,
        "gamma": inputs.unless_estimated(gamma, gamma_estimate),
        "alpha": inputs.unless_estimated(alpha, alpha_estimate),
        "sigma_n": sigma_n,
        "noise_ratio": inputs.unless_estimated(noise_ratio, noise_ratio_estimate),
        "sigma_g": sigma_g,
        "drift_scale": drift_scale,
        "theta": theta,
        "persistence": persistence,
        "reaction": reaction,
    }
    given = estimators.given_among(given) | {"lag": lag}
    return _jointly(history, given, model, asset_class, int(draws), int(seed))


def _jointly(
    history: History,
    given: dict[str, Given],
    model: str,
    asset_class: str | None,
    draws: int,
    seed: int,
) -> dict[str, Any]:
    monthly = history.monthly
    history.require_free_prices()
    ratio = inputs.assumed_ratio(None if "noise_ratio" in given else asset_class, None)
    fit = fit_jointly(
        monthly.log_prices,
        given,
        model=model,
        usual_ratio=ratio.value,
        draws=draws,
        seed=seed,
        skipped=monthly.skipped,
        may_split=history.may_split,
        log_anchor=history.log_anchor,
    )
    source = ratio.source.replace("assumed:", "inferred: its prior is centred on")
    if "noise_ratio" in given:
        source = (
            "inferred: its prior as given" if "noise_ratio" in fit.prior.free else inputs.AS_GIVEN
        )
    splits = history.split_caveat()
    results = joint_results.joint_results(fit, monthly.log_prices, draws, seed, splits)
    return results | {
        "verdict": framed(results["verdict"] + gaps(monthly), history),
        "noise_ratio_source": source,
        "anchor": history.anchor,
        "time": monthly.dates,
    }


def _in_two_steps(
    history: History, options: Options, ratio: inputs.AssumedRatio, marks: dict[str, float | None]
) -> dict[str, Any]:
    fit = fit_model(history.unsplit, options)
    results, caveats = scalars(fit, history, ratio)
    results |= {mark: x for mark, x in marks.items() if results[inputs.MARKED[mark]] == x}
    results |= flag_results(caveats) | histories(fit, history)
    return results | {"time": history.monthly.dates}
