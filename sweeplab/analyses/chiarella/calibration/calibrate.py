"""Fit the Chiarella model to one asset."""

from typing import Any

import numpy as np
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

    The result is a Bayesian posterior, so every number comes with its uncertainty. Each parameter
    from `kappa` to `reaction` is inferred under a default prior. Give a number to hold it, or a
    frozen `scipy.stats` distribution to be its prior.

    `drift_order`, `filter` or `method` selects the paper's two-step estimator instead, which
    subtracts a polynomial and maximises the likelihood at an assumed Σ. That makes a random walk
    look mean-reverting, so read its κ only beside `null_test`.

    Parameters
    ----------
    prices : pandas.Series
        Price levels, not logarithms, indexed by date: daily or monthly, over 60 to 24,000 months.
    asset_class : {"index", "commodity", "currency", "bond", "stock", "crypto"}, optional
        Centres the prior of Σ on the paper's figure: 3.62 for a commodity, 5.93 for a currency,
        13.94 for a bond, and otherwise 3.87. Share splits are sought only in stocks, crypto assets
        and assets without a class.
    model : {"linear", "cubic"}
        The shape of the pull towards value. Only the cubic one can have two wells. It takes
        seconds where the linear one takes a fraction of one.
    kappa : float or distribution, optional
        κ, the linear pull towards value, per month. Stock indices have about 0.02.
    kappa3 : float or distribution, optional
        κ₃, the cubic pull, per month and squared log price. The paper finds 0.22 for US stocks.
    beta, beta_gamma : float or distribution, optional
        β, the trend followers' largest demand in log price per month, or βγ, their response to a
        small trend, which is about 0.3. Give at most one of the two.
    gamma : float or distribution, optional
        γ, the steepness of their response, in months per log price. The paper has about 4.
    alpha : float, distribution, "auto" or None
        α, the rate at which the trend forgets, per month. "auto" infers it, or in two steps holds
        it at 0.2. In two steps, None chooses the α with the best Sharpe ratio.
    sigma_n : float or distribution, optional
        σ_N, the noise traders' volatility, per square root of a month. Stock indices have 0.04.
    noise_ratio : float or distribution, optional
        Σ = σ_N / σ_V, the price's noise over the value's. Infinity is a value without noise.
    sigma_g : float or distribution, optional
        σ_G, the standard deviation of the drift's monthly change. About 0.0001 is usual.
    drift_scale : float or distribution, optional
        The prior standard deviation of the first month's drift, in log price per month. It is
        about 0.006 by default. With ``sigma_g=0``, 1e-6 rules a drift out.
    theta : float or distribution, optional
        θ, the moving-average coefficient of the noise: 0 for month ends, 0.27 for month averages.
    persistence, reaction : float or distribution, optional
        The clustering of volatility, as in GARCH(1, 1): the share of an unusual variance that lasts
        a month, about 0.9, and the weight of the latest squared surprise in it, about 0.12.
    draws : int
        The number of posterior draws, from 200 to 20,000.
    filter : {"grid", "moments", "unscented"}, optional
        The two-step estimator's filter for the cubic model. "grid" is exact, and its default.
    method : {"posterior", "likelihood", "em"}, optional
        The last two are the two-step estimator, by direct maximisation or by the paper's EM.
    alpha_estimate, gamma_estimate, noise_ratio_estimate : float, optional
        Set by `inputs=`, so that an earlier fit's estimate is not mistaken for a held value.

    Returns
    -------
    xarray.Dataset
        Read ``verdict`` first, which says in words what the prices tell. Point values and bands are
        those given that value pulls, of which ``probability_reversion`` is the probability. A
        filtered result uses no later price. Each estimator returns its own part of this list.

    References
    ----------
    Kurth, Majewski and Bouchaud, arXiv:2505.07820, Sec. IV.

    Examples
    --------
    >>> fit = sl.calibrate(sl.assets("bundled")["US"]["prices"])
    >>> bool(fit.latest_mispricing_low < 0 < fit.latest_mispricing_high)
    True
    >>> assets = sl.assets("bundled")
    >>> pound = sl.calibrate(assets["GBPUSD"]["prices"], relative_to=assets["EURUSD"]["prices"])
    >>> pound.anchor.item()
    'EURUSD'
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
        "log_anchor": monthly.log_prices * 0 if history.log_anchor is None else history.log_anchor,
        "log_return": np.append(np.diff(history.unsplit), np.nan),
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
