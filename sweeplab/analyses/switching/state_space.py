"""The linear state-space model, fitted to one series."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.special

from sweeplab.analyses.requirements import check_one_seed, require_number
from sweeplab.analyses.switching import checks
from sweeplab.analyses.switching.cycles import CYCLE_RESULTS, describe_cycle
from sweeplab.analyses.switching.fundamental import GORDON_RESULTS, gordon_results
from sweeplab.analyses.switching.sample import SAMPLE_RESULTS, Sample, autocorrelation
from sweeplab.contract import Result, analysis
from sweeplab.contract.flags import FLAGS, join_flags
from sweeplab.errors import InputError
from sweeplab.numerics.switching import linear

ESTIMATES = {
    "a": Result("chartists' share times their reaction, (1−δ)β"),
    "sigma": Result("noise of the mispricing, (1−δ)σ", "log price"),
    "log_likelihood": Result("log-likelihood, in total"),
}
RESULTS = {
    **ESTIMATES,
    "a_se": Result("standard error of a, from the Hessian"),
    "a_se_bootstrap": Result("standard error of a, from paths of the fitted model"),
    "observations": Result("months in the likelihood", "month"),
    **CYCLE_RESULTS,
    "beta_min": Result("least β that fits, when all traders are chartists"),
    "beta": Result("chartists' reaction, if it or their share is supplied"),
    "chartist_share": Result("chartists' share 1−δ, if it or β is supplied"),
    "belief": Result("chartists' belief, if β or their share is supplied", "log price", ("time",)),
    "residual_autocorrelation": Result("first-order autocorrelation of the residuals"),
    "free_a11": Result("first coefficient of an unrestricted AR(2)"),
    "free_a12": Result("second coefficient of an unrestricted AR(2)"),
    "free_log_likelihood": Result("log-likelihood of an unrestricted AR(2)"),
    "free_cycle": Result("cycle of an unrestricted AR(2)", ""),
    "restriction_p": Result("likelihood-ratio p-value of a12 = −a11"),
    "restriction_rejected": Result("a12 = −a11 is rejected at 1%"),
    "implied_sigma": Result("sigma that the theory implies, |a| sd(Δf)", "log price"),
    "random_walk_low": Result("2.5th percentile of a, for a random walk"),
    "random_walk_median": Result("median of a, for a random walk"),
    "random_walk_high": Result("97.5th percentile of a, for a random walk"),
    "like_random_walk": Result("a lies within the range that random walks give"),
    **GORDON_RESULTS,
    **SAMPLE_RESULTS,
    "flags": FLAGS,
}


def check_assumption(chartist_share: float | None, beta: float | None) -> None:
    if chartist_share is not None and beta is not None:
        raise InputError("The data fix chartist_share × beta, so supply only one of the two.")
    if chartist_share is not None:
        requirement = "above 0 and at most 1"
        require_number("chartist_share", chartist_share, lambda w: (w > 0) & (w <= 1), requirement)
    if beta is not None:
        require_number("beta", beta, lambda b: (b > 0) & np.isfinite(b), "positive and finite")


@analysis(
    RESULTS,
    checks=[*checks.GORDON_CHECKS, check_assumption, checks.check_resamples, check_one_seed],
)
def fit_state_space(
    prices: "pd.Series[float]",
    dividends: "pd.Series[float]",
    *,
    chartist_share: float | None = None,
    beta: float | None = None,
    growth: str = "monthly",
    start: str | None = None,
    end: str | None = None,
    resamples: int = 1000,
    seed: int = 0,
) -> dict[str, Any]:
    """Fit the linear model of chartists and fundamentalists by maximum likelihood.

    The mispricing x is the log price less Gordon's log value, and follows
    x[t] = a (x[t−1] − x[t−2]) + σ e[t]. Here a = (1−δ) β is the chartists' share times their
    reaction. The data identify only that product. Supply `chartist_share` or `beta`, and the other
    follows, as do the chartists' beliefs; otherwise all three are NaN.

    Parameters
    ----------
    dividends : pandas.Series
        One value a month, at an annual rate and in the units of the prices.
    chartist_share : float, optional
        The assumed share 1−δ of chartists, above 0 and at most 1. The paper has 0.31.
    beta : float, optional
        The chartists' assumed reaction β to the last change, without units. The paper has 1.74.
    growth : {"monthly", "annual"}
        The period of the dividends' growth g, as in `gordon_fundamental`.
    start, end : str, optional
        The first and last month to use, such as "1990-01". By default all months are used.
    resamples : int
        The number of simulated paths behind ``a_se_bootstrap`` and the range of a for random walks.
        It is 100 to 10,000, or 0 to skip both.

    Returns
    -------
    xarray.Dataset
        The estimates ``a`` and ``sigma``, and diagnostics. Any persistent series gives a near ½, so
        read ``like_random_walk`` and ``restriction_rejected`` before you interpret it.

    References
    ----------
    The second paper, doi:10.1017/S1365100525100345, section 2.2.

    Examples
    --------
    >>> prices = sl.assets("bundled")["SP500"]["prices"]
    >>> dividends = prices.rolling(36, min_periods=1).mean() / 50  # made up, to yield about 2%
    >>> fit = sl.fit_state_space(prices, dividends)
    >>> round(float(fit.a), 1), bool(fit.like_random_walk)
    (0.5, True)
    """
    sample = Sample.prepare(prices, dividends, start=start, end=end)
    gordon = gordon_results(sample, growth)
    x = gordon["mispricing"]
    if np.ptp(x) < linear.LEAST_MISPRICING:
        raise InputError(
            "The dividends are a fixed fraction of the prices, so there is no mispricing to fit. "
            "Pass the dividends that were paid."
        )
    fit = linear.fit_linear(x)
    if beta is not None:
        if not 0 < fit.a <= beta:
            raise InputError(
                f"With a={fit.a:.4g}, beta={beta:g} makes the chartists' share {fit.a / beta:.3g}, "
                "which is not between 0 and 1. beta must be at least a, and a positive."
            )
        chartist_share = fit.a / beta
    share = np.nan if chartist_share is None else float(chartist_share)

    a11, a12, free_log_likelihood = linear.fit_free_lags(x)
    restriction_p = scipy.special.chdtrc(1, max(2 * (free_log_likelihood - fit.log_likelihood), 0))
    low = median = high = bootstrap_se = np.nan
    if resamples:
        draws = x.size, int(resamples), int(seed)
        low, median, high = linear.random_walk_range(*draws)
        bootstrap_se = linear.refit_linear(fit.a, linear.resampling_shocks(*draws))[:, 0].std(
            ddof=1
        )
    rejected, like_random_walk = bool(restriction_p < 0.01), bool(low <= fit.a <= high)
    flags = {
        "the restriction a12 = −a11 is rejected": rejected,
        "a random walk gives the same a": like_random_walk,
        "a is negative, against β > 0": fit.a < 0,
    }
    return {
        **fit._asdict(),
        "a_se_bootstrap": bootstrap_se,
        "observations": x.size,
        **describe_cycle(fit.a, -fit.a),
        "beta_min": fit.a if fit.a > 0 else np.nan,
        "beta": fit.a / share if beta is None else float(beta),
        "chartist_share": share,
        "belief": x / share,
        "residual_autocorrelation": autocorrelation(x[2:] - fit.a * np.diff(x[:-1])),
        "free_a11": a11,
        "free_a12": a12,
        "free_log_likelihood": free_log_likelihood,
        "free_cycle": describe_cycle(a11, a12)["cycle"],
        "restriction_p": restriction_p,
        "restriction_rejected": rejected,
        "implied_sigma": abs(fit.a) * np.diff(gordon["fundamental"]).std(),
        "random_walk_low": low,
        "random_walk_median": median,
        "random_walk_high": high,
        "like_random_walk": like_random_walk,
        **gordon,
        **sample.results,
        "flags": join_flags(flags | sample.flags),
    }
