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
    """Draw `observations` months from the linear model's stationary law, and estimate it again."""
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
    """Draw `observations` returns from the switching model, and estimate it again.

    The search starts from the true values and keeps their ordering of the variances, since a
    mixture of the two modes would describe neither. `other_mode_wins` tells when that mattered.

    `intercepts`, `free_lags` and `common_variance` choose the model that is estimated. `a12` counts
    only with `free_lags`, and is otherwise −a.
    """
    second = a12 if free_lags and a12 is not None else -a
    model = Regimes(*map(float, (a, second, mu_f, mu_c, sigma_f, sigma_c, p_ff, p_cc)))
    form = Form(bool(intercepts), bool(free_lags), bool(common_variance))
    rows = [_refit(model, form, int(observations), int(each)) for each in np.ravel(seed)]
    truth = {name + _TRUE: np.full(len(rows), value) for name, value in model._asdict().items()}
    return {name: np.array([row[name] for row in rows]) for name in rows[0]} | truth


def percentile_intervals(cube: xr.Dataset, *, level: float = 0.95, dim: str = "seed") -> xr.Dataset:
    """Summarise each numeric result of a Monte Carlo cube along a new dimension, `statistic`.

    Its labels are "fit" (the simulated model's value), "mean", "std", "low", "median", "high" and
    "draws". Missing draws are left out, and the mean of a bool is its share.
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
    if not names or not done.any():
        raise InputError("The cube holds no finished numeric results. See failures(cube).")
    values = cube[names].compute().astype(float).where(done)
    tail = (1 - level) / 2

    def summarise(draws: np.ndarray) -> np.ndarray:
        draws = draws[np.isfinite(draws)]
        if draws.size < 2:
            return np.array([*[np.nan] * 6, draws.size])
        ends = np.quantile(draws, [tail, 0.5, 1 - tail])
        return np.array([np.nan, draws.mean(), draws.std(ddof=1), *ends, draws.size])

    summary: xr.Dataset = xr.apply_ufunc(
        summarise,
        values[[name for name in names if not name.endswith(_TRUE)]],
        input_core_dims=[[dim]],
        output_core_dims=[["statistic"]],
        vectorize=True,
        keep_attrs=True,
    ).assign_coords(statistic=_STATISTICS)
    for name in map(str, summary.data_vars):
        if name + _TRUE in values:
            summary[name].loc[{"statistic": "fit"}] = values[name + _TRUE].max(dim)
    # The cube's record of its arguments would read as more statistics in a table.
    records = [k for k, c in summary.coords.items() if not c.ndim or str(k).endswith("_given")]
    return summary.drop_vars(records).drop_attrs(deep=False).assign_attrs(level=level)
