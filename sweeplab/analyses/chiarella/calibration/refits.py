"""How well a calibration recovers a known model."""

import math
from typing import Any

import numpy as np
import pandas as pd

from sweeplab.analyses.chiarella import checks
from sweeplab.analyses.chiarella.calibration import estimators, inputs, joint_refits
from sweeplab.analyses.chiarella.calibration import results as shared
from sweeplab.analyses.chiarella.calibration.caveats import fit_caveats, flag_results
from sweeplab.analyses.chiarella.definition import monthly_step
from sweeplab.analyses.requirements import check_one_seed, require, require_count
from sweeplab.contract import Result, analysis
from sweeplab.contract.flags import FLAGS
from sweeplab.numerics.calibration.fit import Fit, Options, fit_model
from sweeplab.numerics.calibration.surrogates import model_path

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
    **joint_refits.RESULTS,
    **_NUMBERS,
    **shared.FIT_FLAGS,
    "diverged": Result("The simulated path escaped"),
    "flags": FLAGS,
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
    if method != "posterior":
        inputs.check_method(_method(method, em_iterations), model or "cubic", filter, noise_ratio)


def _check_rest(theta: float, persistence: float, reaction: float, sigma_g: float) -> None:
    require("theta", theta, lambda x: (x > -1) & (x <= 1), "above -1 and at most 1")
    for name, value in (("persistence", persistence), ("reaction", reaction), ("sigma_g", sigma_g)):
        require(name, value, lambda x: (x >= 0) & (x <= 1), "from 0 to 1")


_CHECKS = (
    *(checks.check_kappa, checks.check_kappa3, checks.check_beta, checks.check_sigma_n),
    *(_check_truth, inputs.check_alpha, inputs.check_gamma, inputs.check_noise_ratio),
    *(inputs.check_lag, inputs.check_filter, _check_length, _check_estimator, check_one_seed),
    *(_check_rest, estimators.estimator),
)


@analysis(RESULTS, checks=_CHECKS, variant=estimators.estimator)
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
    sigma_g: float = 0.0,
    theta: float = 0.0,
    persistence: float = 0.0,
    reaction: float = 0.0,
    lag: int = 1,
    asset_class: str | None = None,
    drift_order: int | None = None,
    model: str | None = None,
    filter: str | None = None,
    method: str | None = None,
    seed: int = 0,
    fit_alpha: bool | None = None,
    fit_gamma: bool | None = None,
    alpha_estimate: float | None = None,
    gamma_estimate: float | None = None,
    noise_ratio_estimate: float | None = None,
    gamma_pooled: bool = False,
    em_iterations: int = 0,
) -> dict[str, Any]:
    """Simulate `observations` months of a model, and calibrate them from the start.

    Sweep it over `seed` with `inputs=` a calibration, and pass the cube to `summarise_refits`. It
    repeats that calibration's estimator. Called alone it uses the posterior, unless `drift_order`,
    `filter` or `method` selects the two-step estimator, as in `calibrate`.

    Parameters
    ----------
    observations : int
        The number of months to simulate, from 60 to 24,000.
    sigma_g, theta, persistence, reaction : float
        The drift's volatility, month averaging and the clustering of volatility, as in `calibrate`.
        The two-step estimator simulates the paper's model, which has none of them.
    drift_order, filter, method : optional
        Any of these selects the two-step estimator, as in `calibrate`. The posterior has its
        default priors, whatever the input's were.
    model : {"linear", "cubic"}, optional
        The model to fit. By default it is cubic if κ₃ > 0.
    fit_alpha, fit_gamma : bool, optional
        Whether those are estimated, or held at the truth. By default they follow the input.
    alpha_estimate, gamma_estimate, noise_ratio_estimate, gamma_pooled, em_iterations : optional
        Set by `inputs=`, to tell what the input estimated and how. A γ that was pooled over a class
        is held, because one path would estimate it quite differently.

    Returns
    -------
    xarray.Dataset
        Each estimate with ``_se`` and ``_true``. The posterior adds ``_low``, ``_high``, the latest
        mispricing and the probabilities. The two-step estimator adds ``_again``, a refit of one
        path of the refitted model, which measures the coverage of its bias-corrected interval.

    Examples
    --------
    >>> model = dict(kappa=0.1, beta=0.05, gamma=4, alpha=0.2, sigma_n=0.04, noise_ratio=4)
    >>> again = refit(**model, observations=1200)
    >>> bool(again.kappa_low < again.kappa_true < again.kappa_high)
    True
    """
    model = model or ("cubic" if kappa3 else "linear")
    if not estimators.is_two_step(drift_order, filter, method):
        simulated = {
            "kappa": kappa,
            "kappa3": kappa3,
            "beta": beta,
            "gamma": gamma,
            "alpha": alpha,
            "sigma_n": sigma_n,
            "noise_ratio": noise_ratio,
            "sigma_g": sigma_g,
            "theta": theta,
            "persistence": persistence,
            "reaction": reaction,
            "lag": lag,
        }
        is_fitted = {
            "alpha": _is_fitted(fit_alpha, alpha_estimate),
            "gamma": _is_fitted(fit_gamma, gamma_estimate),
            "noise_ratio": _is_fitted(None, noise_ratio_estimate),
        }
        return joint_refits.refit_jointly(
            {name: float(value) for name, value in simulated.items()},
            [name for name in is_fitted if not is_fitted[name]],
            model=model,
            asset_class=asset_class if is_fitted["noise_ratio"] else None,
            months=int(observations),
            seed=int(seed),
        )
    if fit_alpha is None:
        fit_alpha = not pd.isna(alpha_estimate)
    if fit_gamma is None:
        fit_gamma = not gamma_pooled and _is_fitted(None, gamma_estimate)
    options = inputs.fit_options(
        model=model,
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


def _is_fitted(choice: bool | None, mark: float | None) -> bool:
    """Unless the user chooses, all is fitted but what the input held, whose mark is NaN."""
    return (mark is None or not math.isnan(mark)) if choice is None else choice


def _simulate_and_fit(
    truth: dict[str, float], options: Options, months: int, rng: np.random.Generator
) -> Fit | None:
    model = [truth[name] for name in ("kappa", "kappa3", "beta", "gamma", "alpha", "sigma_n")]
    path = model_path(
        monthly_step(options.lag), [*model, model[-1] / options.noise_ratio], months, rng
    )
    return fit_model(path, options) if np.isfinite(path).all() else None
