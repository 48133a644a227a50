"""`refit` for the posterior: simulate its model, and see whether its intervals hold the truth."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from sweeplab.analyses.chiarella.calibration.inputs import assumed_ratio
from sweeplab.analyses.chiarella.calibration.joint import fit_jointly
from sweeplab.analyses.chiarella.calibration.joint_results import PARAMETERS, joint_results
from sweeplab.analyses.chiarella.calibration.joint_results import RESULTS as FIT_RESULTS
from sweeplab.analyses.dynamics.estimates import DRAWS
from sweeplab.analyses.models.chiarella_drifting import chiarella_drifting
from sweeplab.contract import Result

ESTIMATES = (
    *("kappa", "kappa3", "beta", "gamma", "beta_gamma", "alpha", "sigma_n", "noise_ratio"),
    "latest_mispricing",
)
_KEPT = (
    *(name + end for name in ESTIMATES for end in ("", "_low", "_high")),
    *(f"{name}_se" for name in ESTIMATES if name in PARAMETERS),
    *("probability_reversion", "probability_trend", "probability_cycle", "probability_bimodal"),
)
RESULTS = {
    **{name: FIT_RESULTS[name] for name in _KEPT},
    **{
        f"{name}_true": Result(f"Simulated value of {name}", FIT_RESULTS[name].units)
        for name in ESTIMATES
    },
}
_BURN_IN = 600  # months
_LARGEST_LOG_PRICE = 700  # a path beyond it has escaped


def refit_jointly(
    truth: Mapping[str, float],
    held: Collection[str],
    *,
    model: str,
    asset_class: str | None,
    months: int,
    seed: int,
) -> dict[str, Any]:
    """`truth` holds arguments of `chiarella_drifting`. All but the `held` ones are inferred."""
    path = chiarella_drifting.trajectory(**truth, duration=_BURN_IN + months, seed=seed)
    path = path.isel(time=slice(_BURN_IN, _BURN_IN + months))
    log_prices = np.append(0, path["returns"].to_numpy()[:-1].cumsum())
    simulated = {**truth, "beta_gamma": truth["beta"] * truth["gamma"]}
    simulated["latest_mispricing"] = float(path["mispricing"][-1])
    results: dict[str, Any] = dict.fromkeys(RESULTS, math.nan)
    results |= {f"{name}_true": simulated[name] for name in ESTIMATES}
    if not np.all(abs(log_prices) < _LARGEST_LOG_PRICE):
        return results | {"converged": False, "diverged": True, "flags": "diverged"}
    given = {name: truth[name] for name in (*held, "lag")}
    ratio = assumed_ratio(asset_class, None).value
    fit = fit_jointly(log_prices, given, model=model, usual_ratio=ratio, draws=DRAWS, seed=seed)
    found = joint_results(fit, log_prices, DRAWS, seed, {}) | {"diverged": False}
    return results | {name: found[name] for name in (*_KEPT, "converged", "diverged", "flags")}
