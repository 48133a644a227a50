"""Simulate a fitted model and fit it again: sweep these over `seed`, with `inputs=` the fit."""

import math
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from sweeplab.analyses.requirements import check_seed, require_count, require_level, require_number
from sweeplab.analyses.switching import checks
from sweeplab.analyses.switching.markov import ENDINGS, PARAMETERS, describe_ending
from sweeplab.analyses.switching.sample import FEWEST_MONTHS
from sweeplab.analyses.switching.state_space import ESTIMATES
from sweeplab.contract import Result, analysis
from sweeplab.contract.flags import join_flags
from sweeplab.errors import InputError, unknown_name
from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.random.noise import normal_pairs
from sweeplab.numerics.switching import hamilton, linear
from sweeplab.numerics.switching.regimes import LAGS, Form, Regimes, simulate_returns

MOST_OBSERVATIONS = 1_000_000
_TRUE = "_true"
_STATISTICS = ["fit", "mean", "std", "low", "median", "high", "draws"]


def _true_values(parameters: dict[str, Result]) -> dict[str, Result]:
    return {
        k + _TRUE: Result(f"{k} of the simulated model", r.units) for k, r in parameters.items()
    }


STATE_SPACE_RESULTS = ESTIMATES | _true_values({k: ESTIMATES[k] for k in ("a", "sigma")})
SWITCHING_RESULTS = {
    **PARAMETERS,
    **ENDINGS,
    "diverged": Result("the simulated returns exploded"),
    **_true_values(PARAMETERS),
}


def check_observations(observations: int) -> None:
    require_count("observations", observations, FEWEST_MONTHS - 3, MOST_OBSERVATIONS)


def check_linear_model(a: float, sigma: float) -> None:
    requirement = "between -0.5 and 1, where the model is stationary"
    require_number("a", a, lambda x: (x > -0.5) & (x < 1), requirement)
    require_number("sigma", sigma, lambda s: np.isfinite(s) & (s > 0), "positive and finite")


def check_regimes(sigma_f: float, sigma_c: float, p_ff: float, p_cc: float) -> None:
    for name, sigma in (("sigma_f", sigma_f), ("sigma_c", sigma_c)):
        require_number(name, sigma, lambda s: np.isfinite(s) & (s > 0), "positive and finite")
    for name, stay in (("p_ff", p_ff), ("p_cc", p_cc)):
        require_number(name, stay, lambda p: (p >= 0) & (p < 1), "at least 0 and below 1")


def check_means(a: float, a12: float | None, mu_f: float, mu_c: float) -> None:
    for name, value in {
        "a": a,
        "a12": 0 if a12 is None else a12,
        "mu_f": mu_f,
        "mu_c": mu_c,
    }.items():
        require_number(name, value, np.isfinite, "a finite number")


@analysis(
    STATE_SPACE_RESULTS, checks=[check_linear_model, check_observations, check_seed], over=["seed"]
)
def refit_state_space(
    a: float, sigma: float, observations: int, *, seed: ArrayLike = 0
) -> dict[str, Any]:
    """Simulate the linear model of `fit_state_space`, and estimate it again.

    The path starts in the model's stationary law. For Monte Carlo intervals, sweep this over `seed`
    with a fit's cube as ``inputs=``, and pass the result to `percentile_intervals`.

    Parameters
    ----------
    a : float
        The true coefficient on the mispricing's last change, between −0.5 and 1, such as 0.5.
    sigma : float
        The true standard deviation of the monthly noise, in log price, such as 0.25.
    observations : int
        The length of the path, in months, such as 360.
    seed : int or array_like
        Seeds the path. Several seeds give one refit each.

    Returns
    -------
    xarray.Dataset
        The new estimates, beside the true values.

    Examples
    --------
    >>> refits = sl.refit_state_space(0.5, 0.25, 360, seed=range(200))
    >>> round(float(refits.a.mean()), 2), round(float(refits.a.std()), 2)
    (0.5, 0.04)
    """
    n = int(observations)
    paths = (normal_pairs(each, n)[:1] for each in np.ravel(seed))
    fits = np.concatenate([linear.refit_linear(float(a), shocks) for shocks in paths])
    return {
        "a": fits[:, 0],
        "sigma": fits[:, 1] * sigma,
        "log_likelihood": fits[:, 2] - n * math.log(sigma),
        "a_true": np.full(len(fits), float(a)),
        "sigma_true": np.full(len(fits), float(sigma)),
    }


def _refit(model: Regimes, form: Form, observations: int, seed: int) -> dict[str, Any]:
    returns = simulate_returns(model, observations + LAGS, seed)
    size = max(model.sigma_f, model.sigma_c, abs(model.mu_f), abs(model.mu_c))
    if not np.abs(returns).max() < 1e6 * size:
        nothing = dict.fromkeys(["converged", "collapsed", "on_boundary", "other_mode_wins"], False)
        missing = dict.fromkeys([*PARAMETERS, "log_likelihood"], np.nan)
        return missing | nothing | {"diverged": True, "flags": "diverged"}
    regression = form.regression(returns)
    own, other = ("volatile", "calm") if model.sigma_c >= model.sigma_f else ("calm", "volatile")
    truth = regression.theta(form.parameters(model))
    fit = regression.climb(truth, form.tie(own))
    beaten = False
    if not form.common_variance:
        swapped = regression.starts(0, 0)[0]
        swapped[: hamilton.COEFFICIENTS] = fit.theta[[1, 0, 3, 2]]
        rival = regression.climb(swapped, form.tie(other))
        beaten = not rival.collapsed and rival.log_likelihood > fit.log_likelihood + 1e-6
    ending, flags = describe_ending(fit, form)
    return {
        **form.regimes(regression.parameters(fit.theta))._asdict(),
        **ending,
        "other_mode_wins": beaten,
        "diverged": False,
        "flags": join_flags(flags),
    }


@analysis(
    SWITCHING_RESULTS,
    checks=[check_regimes, check_means, check_observations, checks.check_form, check_seed],
    over=["seed"],
)
def refit_switching(
    a: float,
    sigma_f: float,
    sigma_c: float,
    p_ff: float,
    p_cc: float,
    observations: int,
    *,
    a12: float | None = None,
    mu_f: float = 0.0,
    mu_c: float = 0.0,
    intercepts: bool = False,
    free_lags: bool = False,
    common_variance: bool = False,
    seed: ArrayLike = 0,
) -> dict[str, Any]:
    """Simulate the model of `fit_switching`, and estimate it again.

    For Monte Carlo intervals, sweep this over `seed` with a fit's cube as ``inputs=``, and pass the
    result to `percentile_intervals`. The search starts from the true values and keeps their
    ordering of the variances, since a mixture of the two modes would describe neither.

    Parameters
    ----------
    a : float
        The chartists' true coefficient on the last return. The S&P 500 has about 0.04.
    sigma_f, sigma_c : float
        The true standard deviations of the monthly noise in the fundamentalists' and the chartists'
        regime, in log price, such as 0.025 and 0.05.
    p_ff, p_cc : float
        The true probabilities of staying in each regime for another month, such as 0.97.
    observations : int
        The number of monthly returns in the likelihood, such as 360.
    a12 : float, optional
        The true coefficient on the return before the last. It counts only with `free_lags`, and is
        otherwise −a.
    mu_f, mu_c : float
        The regimes' true intercepts, in log price per month.
    intercepts, free_lags, common_variance : bool
        The form of the model that is estimated, as in `fit_switching`.
    seed : int or array_like
        Seeds the path. Several seeds give one refit each.

    Returns
    -------
    xarray.Dataset
        The new estimates, beside the true values. ``other_mode_wins`` marks the paths on which the
        other ordering of the variances is more likely.

    Examples
    --------
    >>> refits = sl.refit_switching(0.04, 0.025, 0.05, 0.97, 0.97, 360, seed=range(50))
    >>> round(float(refits.sigma_c.median()), 2)
    0.05
    """
    second = a12 if free_lags and a12 is not None else -a
    model = Regimes(*map(float, (a, second, mu_f, mu_c, sigma_f, sigma_c, p_ff, p_cc)))
    form = Form(bool(intercepts), bool(free_lags), bool(common_variance))
    rows = [_refit(model, form, int(observations), int(each)) for each in np.ravel(seed)]
    truth = {name + _TRUE: np.full(len(rows), value) for name, value in model._asdict().items()}
    return {name: np.array([row[name] for row in rows]) for name in rows[0]} | truth


def _summarise(draws: Floats, level: float) -> Floats:
    """The `_STATISTICS` of the finite draws along the last axis; NaN unless there are two.

    `np.nanquantile` would loop over the cells in Python, at ten times the cost.
    """
    ordered = np.where(np.isfinite(draws), draws, np.nan)
    ordered.sort(axis=-1)
    is_known = ~np.isnan(ordered)
    count = is_known.sum(axis=-1, keepdims=True)
    places = np.maximum(count - 1, 0) * np.array([1 - level, 1, 1 + level]) / 2
    below, above = (
        np.take_along_axis(ordered, side(places).astype(np.intp), -1)
        for side in (np.floor, np.ceil)
    )
    size = np.where(count < 2, np.nan, count)
    mean = ordered.sum(axis=-1, keepdims=True, where=is_known) / size
    squares = np.square(ordered - mean).sum(axis=-1, keepdims=True, where=is_known)
    percentiles = np.where(count < 2, np.nan, below + places % 1 * (above - below))
    columns = np.nan * mean, mean, np.sqrt(squares / (size - 1)), percentiles, count
    return np.concatenate(columns, axis=-1)


def percentile_intervals(cube: xr.Dataset, *, level: float = 0.95, dim: str = "seed") -> xr.Dataset:
    """Summarise a Monte Carlo cube by the mean, the spread and the percentiles of each result.

    Parameters
    ----------
    cube : xarray.Dataset
        A sweep over seeds, usually of `refit_switching` or `refit_state_space`.
    level : float
        The share of the draws between "low" and "high". With 0.95 those are the 2.5th and 97.5th
        percentiles.
    dim : str
        The dimension along which the draws lie. The cube's other dimensions are kept.

    Returns
    -------
    xarray.Dataset
        Each numeric result along a new dimension, ``statistic``. Its labels are "fit" (the
        simulated model's value), "mean", "std", "low", "median", "high" and "draws" (their number).
        Missing draws are left out, and the mean of a bool is the share in which it holds.

    Examples
    --------
    >>> grid = {"a": 0.5, "sigma": 0.25, "observations": 360, "seed": range(500)}
    >>> intervals = sl.percentile_intervals(sl.sweep(sl.refit_state_space, grid, workers=1))
    >>> intervals.a.sel(statistic=["low", "fit", "high"]).values.round(1)
    array([0.4, 0.5, 0.6])
    """
    require_level(level)
    if dim not in cube.dims:
        raise unknown_name("axis", dim, cube.dims)
    names = [
        str(name)
        for name, result in cube.data_vars.items()
        if dim in result.dims and result.dtype.kind in "biuf" and name != "status"
    ]
    done = cube["status"].compute() == 1 if "status" in cube else xr.DataArray(True)
    if not names or not done.any() or not cube.sizes[dim]:
        raise InputError("The cube holds no finished numeric results. See failures(cube).")
    values = cube[names].compute().astype(float).where(done)
    summary: xr.Dataset = xr.apply_ufunc(
        _summarise,
        values[[name for name in names if not name.endswith(_TRUE)]],
        input_core_dims=[[dim]],
        output_core_dims=[["statistic"]],
        kwargs={"level": level},
        keep_attrs=True,
    ).assign_coords(statistic=_STATISTICS)
    for name in map(str, summary.data_vars):
        if name + _TRUE in values:
            summary[name].loc[{"statistic": "fit"}] = values[name + _TRUE].max(dim)
    # The cube's record of its arguments would read as more statistics in a table.
    records = [k for k, c in summary.coords.items() if not c.ndim or str(k).endswith("_given")]
    return summary.drop_vars(records).drop_attrs(deep=False).assign_attrs(level=level)
