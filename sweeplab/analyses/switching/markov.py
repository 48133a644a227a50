"""The Markov-switching model, fitted to one series."""

from typing import Any

import numpy as np
import pandas as pd

from sweeplab.analyses.requirements import check_one_seed
from sweeplab.analyses.switching import checks
from sweeplab.analyses.switching.cycles import CYCLE_RESULTS, describe_cycle
from sweeplab.analyses.switching.sample import SAMPLE_RESULTS, TIME, Sample
from sweeplab.contract import Result, analysis
from sweeplab.contract.flags import FLAGS, join_flags
from sweeplab.numerics.switching.regimes import LAGS, ORDERINGS, Form
from sweeplab.numerics.switching.regression import Estimate, most_credible

SMALLEST_SHARE = 0.01  # below it, a over the chartists' probability says nothing
FEWEST_REGIME_MONTHS = 10

PARAMETERS = {
    "a": Result("chartists' coefficient on the last return, (1−δ)β"),
    "a12": Result("chartists' coefficient on the return before"),
    "mu_f": Result("fundamentalists' intercept", "log price / month"),
    "mu_c": Result("chartists' intercept", "log price / month"),
    "sigma_f": Result("noise in the fundamentalists' regime", "log price"),
    "sigma_c": Result("noise in the chartists' regime", "log price"),
    "p_ff": Result("probability of staying fundamentalist"),
    "p_cc": Result("probability of staying chartist"),
}
ENDINGS = {
    "log_likelihood": Result("log-likelihood, in total"),
    "converged": Result("the search converged"),
    "collapsed": Result("a variance is on its floor"),
    "on_boundary": Result("a staying probability is 0 or 1, or the ordering binds"),
    "other_mode_wins": Result("the other ordering of the variances is more likely"),
    "flags": FLAGS,
}
_BY_MODE = PARAMETERS | {"log_likelihood": ENDINGS["log_likelihood"]}
RESULTS = {
    **PARAMETERS,
    **{f"{k}_se": r._replace(long_name=f"standard error of {k}") for k, r in PARAMETERS.items()},
    **ENDINGS,
    **CYCLE_RESULTS,
    **SAMPLE_RESULTS,
    "observations": Result("returns in the likelihood", "month"),
    "iterations": Result("steps from the winning start"),
    "duration_f": Result("expected length of a fundamentalist spell", "month"),
    "duration_c": Result("expected length of a chartist spell", "month"),
    "rare_regime": Result(f"a regime holds under {FEWEST_REGIME_MONTHS} months"),
    "chartists": Result("the chartists' regime is the volatile or the calm one", ""),
    "intercepts": Result("each regime has an intercept"),
    "free_lags": Result("a12 is free of a"),
    "common_variance": Result("the regimes share one variance"),
    "mode": Result("the chartists' regime", "", ("mode",)),
    **{f"mode_{k}": Result(f"{k}, by mode", r.units, ("mode",)) for k, r in _BY_MODE.items()},
    "time": TIME,
    "filtered_probability": Result("chartists' probability, from prices so far", "1", ("time",)),
    "smoothed_probability": Result("chartists' probability, from all prices", "1", ("time",)),
    "beta": Result("chartists' reaction, a over their filtered probability", "1", ("time",)),
}


def describe_ending(fit: Estimate, form: Form) -> tuple[dict[str, Any], dict[str, bool]]:
    """How a climb ended: as results, and as phrases for `flags`."""
    on_edge, tied = bool(fit.on_edge.any()), fit.equal_variances and not form.common_variance
    results = {
        "log_likelihood": fit.log_likelihood,
        "converged": fit.converged,
        "collapsed": fit.collapsed,
        "on_boundary": on_edge or tied,
    }
    return results, {
        "not converged": not fit.converged,
        "a variance collapsed to its floor": fit.collapsed,
        "a staying probability is 0 or 1": on_edge,
        "variances held equal by their ordering": tied,
    }


@analysis(RESULTS, checks=[*checks.SWITCHING_CHECKS, check_one_seed])
def fit_switching(
    prices: "pd.Series[float]",
    *,
    chartists: str = "volatile",
    intercepts: bool = False,
    free_lags: bool = False,
    common_variance: bool = False,
    start: str | None = None,
    end: str | None = None,
    starts: int = 32,
    seed: int = 0,
) -> dict[str, Any]:
    """Fit a market that switches between a fundamentalist and a chartist regime.

    A hidden Markov chain picks each month's regime. The log return r[t] is noise in the first, and
    a (r[t−1] − r[t−2]) plus noise in the second. The likelihood has a local maximum, or mode, for
    each ordering of the two variances, and both are reported along ``mode``.

    Parameters
    ----------
    prices : pandas.Series
        Price levels, indexed by date: 24 months or more. Prefer month ends, since the model
        mistakes the autocorrelation of month averages for chartists.
    chartists : {"volatile", "calm", "best"}
        Which mode is the estimate. "volatile" assumes σ_c > σ_f, as the paper does, "calm" assumes
        the reverse, and "best" takes the more likely.
    intercepts : bool
        Give each regime a mean return, ``mu_f`` and ``mu_c``.
    free_lags : bool
        Estimate the second lag's coefficient ``a12``, instead of tying it to −a.
    common_variance : bool
        Give both regimes one variance, which leaves no modes to choose from.
    start, end : str, optional
        The first and last month to use, such as "1990-01". By default all months are used.
    starts : int
        The number of random starting points for each mode, beside one fixed start. Raise it from 32
        for a short or featureless sample, whose likelihood has many local maxima.
    seed : int
        Seeds those starting points.

    Returns
    -------
    xarray.Dataset
        The estimates with their standard errors, and the chartists' ``smoothed_probability`` by
        month. Check ``flags`` and ``other_mode_wins``.

    References
    ----------
    The second paper, doi:10.1017/S1365100525100345, section 2.3.

    Examples
    --------
    >>> fit = sl.fit_switching(sl.assets("bundled")["SP500"]["prices"])
    >>> round(fit.smoothed_probability.sel(time="2008-10").item(), 2)
    1.0
    """
    sample = Sample.prepare(prices, start=start, end=end)
    form = Form(bool(intercepts), bool(free_lags), bool(common_variance))
    regression = form.regression(np.diff(sample.log_prices))
    orderings = ["volatile"] if common_variance else ORDERINGS
    modes = {each: form.search(regression, each, int(starts), int(seed)) for each in orderings}
    best = most_credible(modes.values())
    fit = modes.get(chartists, best)
    model = form.regimes(regression.parameters(fit.theta))
    errors = form.regimes(regression.standard_errors(fit), absent=np.nan)._asdict()
    errors["a12"] = abs(errors["a12"])
    filtered, smoothed = regression.probabilities(fit.theta)

    by_mode = np.full((len(_BY_MODE), len(ORDERINGS)), np.nan)
    if not common_variance:
        for column, mode in enumerate(modes.values()):
            if mode is fit or not (mode.collapsed or mode.equal_variances):
                found = form.regimes(regression.parameters(mode.theta))
                by_mode[:, column] = *found, mode.log_likelihood

    ending, flags = describe_ending(fit, form)
    rare = bool(smoothed.sum(axis=1).min() < FEWEST_REGIME_MONTHS)
    beaten = best.log_likelihood > fit.log_likelihood + 1e-6
    flags |= {
        f"a regime holds under {FEWEST_REGIME_MONTHS} months": rare,
        "no standard errors": np.isnan(errors["a"]),
        "a is negative, against β > 0": model.a < 0,
        "the other mode is more likely": beaten,
    }
    return {
        **model._asdict(),
        **{f"{name}_se": error for name, error in errors.items()},
        **ending,
        "rare_regime": rare,
        "other_mode_wins": beaten,
        "flags": join_flags(flags | sample.flags),
        **describe_cycle(model.a, model.a12),
        **sample.results,
        "observations": filtered.shape[1],
        "iterations": fit.steps,
        "duration_f": 1 / (1 - model.p_ff),
        "duration_c": 1 / (1 - model.p_cc),
        "chartists": "" if common_variance else next(k for k in modes if modes[k] is fit),
        **form._asdict(),
        "mode": list(ORDERINGS),
        **{f"mode_{name}": row for name, row in zip(_BY_MODE, by_mode, strict=True)},
        "time": sample.time[LAGS + 1 :],
        "filtered_probability": filtered[1],
        "smoothed_probability": smoothed[1],
        "beta": model.a / np.where(filtered[1] >= SMALLEST_SHARE, filtered[1], np.nan),
    }
