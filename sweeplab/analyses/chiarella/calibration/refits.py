"""How well the calibration recovers a known model, de-drifting included."""

import math
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sweeplab.analyses.chiarella import checks
from sweeplab.analyses.chiarella.calibration import inputs
from sweeplab.analyses.chiarella.calibration import results as shared
from sweeplab.analyses.chiarella.calibration.caveats import fit_caveats, flag_results
from sweeplab.analyses.requirements import check_one_seed, require, require_count, require_level
from sweeplab.contract import Result, analysis
from sweeplab.contract.flags import FLAGS, join_flags
from sweeplab.errors import InputError
from sweeplab.numerics.calibration.coverage import interval_coverage
from sweeplab.numerics.calibration.fit import Fit, Options, fit_model
from sweeplab.numerics.calibration.surrogates import model_path
from sweeplab.numerics.chiarella.model import Model
from sweeplab.store.selection import stored_name

_ROLES = {
    "": "{}",
    "_se": "Standard error of {}",
    "_true": "Simulated value of {}",
    "_again": "Refit of a path from the refitted model: {}",
}
_NUMBERS = {
    name + suffix: Result(role.format(result.long_name), result.units)
    for suffix, role in _ROLES.items()
    for name, result in shared.ESTIMATES.items()
}
RESULTS = {
    **_NUMBERS,
    **shared.FIT_FLAGS,
    "diverged": Result("The simulated path escaped"),
    "flags": FLAGS,
}
_SUMMARIES = {
    "truth": "The value simulated",
    "mean": "Mean of the refits",
    "bias": "Mean of the refits less the value simulated",
    "std": "Standard deviation of the refits",
    "refit_low": "Lower quantile of the refits",
    "refit_high": "Upper quantile of the refits",
    "low": "Lower end of the bias-corrected interval",
    "high": "Upper end of the bias-corrected interval",
    "coverage": "Measured coverage of the bias-corrected interval",
    "hessian_coverage": "Measured coverage of the interval from standard errors",
    "refits": "Number of refits",
    "flags": FLAGS.long_name,
}


def _check_truth(alpha: float, gamma: float, noise_ratio: float) -> None:
    for name, value in (("alpha", alpha), ("gamma", gamma), ("noise_ratio", noise_ratio)):
        require(name, value, lambda x: x > 0, "a positive number, to simulate with")


def _check_length(observations: int, drift_order: int | None) -> None:
    require_count("observations", observations, inputs.FEWEST_MONTHS, inputs.MOST_MONTHS)
    inputs.require_length(int(observations), drift_order)


def _method(method: str | None, em_iterations: int) -> str:
    """A chain never passes `method` on, but a fit's count of iterations tells it."""
    return method or ("em" if em_iterations > 0 else "likelihood")


def _check_estimator(
    method: str | None,
    em_iterations: int,
    model: str | None,
    filter: str | None,
    noise_ratio: float,
) -> None:
    inputs.check_model(model or "linear")
    inputs.check_method(_method(method, em_iterations), model or "cubic", filter, noise_ratio)


_CHECKS = (
    *(checks.check_kappa, checks.check_kappa3, checks.check_beta, checks.check_sigma_n),
    *(_check_truth, inputs.check_alpha, inputs.check_gamma, inputs.check_noise_ratio),
    *(inputs.check_lag, inputs.check_filter, _check_length, _check_estimator, check_one_seed),
)


@analysis(RESULTS, checks=_CHECKS)
def refit(
    *,
    kappa: float,
    kappa3: float = 0.0,
    beta: float,
    gamma: float,
    alpha: float,
    sigma_n: float,
    noise_ratio: float,
    observations: int,
    lag: int = 1,
    drift_order: int | None = None,
    model: str | None = None,
    filter: str | None = None,
    method: str | None = None,
    seed: int = 0,
    fit_alpha: bool | None = None,
    fit_gamma: bool | None = None,
    alpha_estimate: float | None = None,
    gamma_estimate: float | None = None,
    gamma_pooled: bool = False,
    em_iterations: int = 0,
) -> dict[str, Any]:
    """Simulate `observations` months of a model, and calibrate them from the start.

    Sweep it over `seed` with `inputs=` a calibration, and pass the cube to `summarise_refits`.
    Each seed also refits one path of its own refitted model, which measures the coverage of the
    bias-corrected interval.

    `fit_alpha` and `fit_gamma` say whether those are estimated or held at the truth. By default
    they and `method` repeat the calibration in `inputs=`, which sets the last four arguments, or
    else `calibrate`'s defaults. A γ that was pooled over a class is held, because one path would
    estimate it quite differently. `model` is by default cubic if κ₃ > 0.
    """
    if fit_alpha is None:
        fit_alpha = not pd.isna(alpha_estimate)
    if fit_gamma is None:
        fit_gamma = not gamma_pooled and (gamma_estimate is None or not math.isnan(gamma_estimate))
    options = inputs.fit_options(
        model=model or ("cubic" if kappa3 else "linear"),
        drift_order=drift_order,
        alpha=None if fit_alpha else alpha,
        gamma=None if fit_gamma else gamma,
        noise_ratio=noise_ratio,
        lag=lag,
        filter=filter,
        method=_method(method, em_iterations),
        usual_filter="grid",
    )
    values = kappa, kappa3, beta, gamma, beta * gamma, alpha, sigma_n
    truth = dict(zip(shared.ESTIMATES, map(float, values), strict=True))
    results = dict.fromkeys(_NUMBERS, math.nan) | {f"{n}_true": x for n, x in truth.items()}
    rng = np.random.default_rng(int(seed))
    fit = _simulate_and_fit(truth, options, int(observations), rng)
    if fit is None:
        failed = dict.fromkeys(shared.FIT_FLAGS, False) | {"diverged": True, "flags": "diverged"}
        return results | failed
    errors = shared.standard_errors(fit, inputs.assumed_ratio(None, noise_ratio))
    results |= shared.estimates(fit) | {name: x for name, x in errors.items() if name in results}
    if again := _simulate_and_fit(shared.estimates(fit), options, int(observations), rng):
        results |= {f"{name}_again": x for name, x in shared.estimates(again).items()}
    return results | flag_results(fit_caveats(fit)) | {"diverged": False}


def _simulate_and_fit(
    truth: dict[str, float], options: Options, months: int, rng: np.random.Generator
) -> Fit | None:
    model, sigma_n = Model(*(truth[name] for name in Model._fields)), truth["sigma_n"]
    path = model_path(model, options.lag, sigma_n, sigma_n / options.noise_ratio, months, rng)
    return fit_model(path, options) if np.isfinite(path).all() else None


def summarise_refits(cube: xr.Dataset, *, level: float = 0.95) -> xr.Dataset:
    """Bias, intervals and their coverage along `parameter`, from a sweep of `refit` over `seed`.

    `low` to `high` reflects the refits' errors about the simulated value, so when that value is a
    calibration's, it is an interval for the real parameter. Its `coverage` is how often such an
    interval, built around a refit, would hold the simulated value. Parameters that were held are
    left out. Where the data do not tell γ, β and γ get no interval, and that of βγ is open on the
    side away from zero, since a sharper bend would scale it up.
    """
    if "seed" not in cube.dims or "kappa_again" not in cube or cube.sizes["seed"] < 20:
        raise InputError("summarise_refits needs a sweep of refit over at least 20 values of seed.")
    require_level(level)
    results = cube.drop_vars([name for name in cube.coords if name not in cube.dims])

    def collect(suffix: str) -> xr.DataArray:
        columns = [results[stored_name(results, name + suffix)] for name in shared.ESTIMATES]
        parameter = pd.Index(list(shared.ESTIMATES), name="parameter")
        return xr.concat(columns, parameter).transpose(..., "parameter").load()

    estimate, error, truth, again = map(collect, _ROLES)
    miss, tails = estimate - truth, [(1 - level) / 2, (1 + level) / 2]
    refits = miss.count("seed")
    below, above = _quantiles(miss, tails)
    coverage = xr.apply_ufunc(
        interval_coverage,
        miss,
        again - estimate,
        level,
        input_core_dims=[["seed"], ["seed"], []],
        vectorize=True,
    )
    unidentified = (results.gamma_unidentified == 1).mean("seed") > 0.5
    loose = unidentified & miss["parameter"].isin(["beta", "gamma", "beta_gamma"])
    measured = ~loose | (miss["parameter"] == "beta_gamma")
    simulated, bias = truth.max("seed"), miss.mean("seed")
    low, high = simulated - above, simulated - below
    within_errors = abs(miss) <= NormalDist().inv_cdf(tails[1]) * error
    columns = {
        "truth": simulated,
        "mean": simulated + bias,
        "bias": bias,
        "std": np.sqrt(((miss - bias) ** 2).sum("seed") / (refits - 1).where(refits > 1)),
        "refit_low": simulated + below,
        "refit_high": simulated + above,
        "low": low.where(~(loose & (low < 0)), -math.inf).where(measured),
        "high": high.where(~(loose & (high > 0)), math.inf).where(measured),
        "coverage": coverage.where(~loose),
        "hessian_coverage": within_errors.where(error.notnull()).mean("seed"),
        "refits": refits,
    }
    moved = (abs(miss) > 0).any("seed")
    summary = xr.Dataset(columns).where(moved).assign(truth=simulated, refits=refits)
    summary["flags"] = _summary_flags(results, refits, loose)
    for name, long_name in _SUMMARIES.items():
        summary[name].attrs = {"long_name": long_name}
    kept = (moved | (refits == 0)).any([dim for dim in moved.dims if dim != "parameter"])
    return summary.isel(parameter=kept.to_numpy()).assign_attrs(level=level)


def _summary_flags(cube: xr.Dataset, refits: xr.DataArray, loose: xr.DataArray) -> xr.DataArray:
    """Why an interval may hold less often than `coverage` says, which trusts the model."""
    caveats = {
        "γ unidentified": loose,
        "refits on a boundary": (cube.boundary == 1).mean("seed") > 0.025,
        "refits missing": refits < cube.sizes["seed"],
    }
    cells = {
        phrase: holds.broadcast_like(refits).transpose(*refits.dims).to_numpy().ravel()
        for phrase, holds in caveats.items()
    }
    return refits.copy(data=join_flags(cells).reshape(refits.shape))


def _quantiles(sample: xr.DataArray, levels: list[float]) -> list[xr.DataArray]:
    """Along `seed`; NaN, without a warning, where no refit came back."""
    some = sample.notnull().any("seed")
    found = sample.where(some, 0).quantile(levels, "seed", method="weibull").where(some)
    return [found.isel(quantile=index, drop=True) for index in range(len(levels))]
