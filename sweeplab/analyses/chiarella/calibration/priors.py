"""The default priors of `calibrate`.

None of them looks at the prices, or an early date's estimate would know of later ones. Whatever has
units is measured against σN, whose own prior is wide, so the same priors serve any asset.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.inference.priors import Derived, Known, Law, Prior, law_of, normal_law

PULL = "kappa", "kappa3"
# With more noise in the value, a steep cubic turns it into fat-tailed returns. A random walk that
# has those would then pass for one with a certain pull.
LEAST_CUBIC_RATIO = 2
RANGES = {
    "kappa": (-1, 1.5),
    "kappa3": (0, 1e9),
    "beta": (-1e3, 1e3),
    "beta_gamma": (-1e3, 1e3),
    "sigma_n": (1e-6, 10),
    "sigma_g": (0, 1),
    "drift_scale": (1e-6, 1),
    "theta": (-0.9, 1),
    "persistence": (0, 1),
    "reaction": (0, 1),
    "alpha": (1e-3, 1),
    "gamma": (1e-6, 1e9),
    "noise_ratio": (0.01, math.inf),
}


def range_of(name: str, model: str) -> tuple[float, float]:
    """Without a cubic term to hold it, a price with κ < 0 runs away."""
    return (0, RANGES[name][1]) if (name, model) == ("kappa", "linear") else RANGES[name]


def _log_normal(median: float, std: float, unit: Callable[[Known], Any] = lambda _: 1) -> Law:
    return lambda score, known: median * unit(known) * np.exp(std * score)


def _log_normal_above(least: float, median: float, std: float) -> Law:
    kept = ndtr(math.log(median / least) / std)
    return lambda score, _: median * np.exp(-std * ndtri(kept * ndtr(-score)))


def _logit_normal(median: float, std: float) -> Law:
    return lambda score, _: expit(logit(median) + std * score)


def _per_trend(known: Known) -> Any:
    """One over the standard deviation of the trend in a random walk."""
    return np.sqrt(2 / known["alpha"] - 1) / known["sigma_n"]


def _drift_volatility(score: Floats, known: Known) -> Any:
    """Most drifts barely move. The top tenth reach far, as when an inflation ends."""
    return known["sigma_n"] * (0.002 * np.exp(1.2 * score) + 0.08 * expit(5 * (score - 1.5)))


def _first_drift_scale(known: Known) -> Any:
    """Even a calm asset may yield some percent a year, and a drift that moves may be far out."""
    return np.hypot(np.hypot(0.004, 0.1 * known["sigma_n"]), 15 * known["sigma_g"])


def default_laws(model: str, noise_ratio: float) -> dict[str, float | Law | Derived]:
    """In an order in which each follows those that it depends on."""
    is_cubic = model == "cubic"
    return {
        "sigma_n": _log_normal(0.04, 1.2),
        "alpha": _logit_normal(0.2, 0.8),
        "gamma": _log_normal(1, 1.3, _per_trend),
        "beta_gamma": normal_law(0.2, 0.6),
        "beta": Derived(lambda known: known["beta_gamma"] / known["gamma"]),
        "kappa": normal_law(0.01, 0.03) if is_cubic else _log_normal(0.02, 1),
        "kappa3": _log_normal(0.1, 1.5, lambda k: (0.04 / k["sigma_n"]) ** 2) if is_cubic else 0.0,
        "noise_ratio": _log_normal_above(LEAST_CUBIC_RATIO, noise_ratio, 0.8)
        if is_cubic
        else _log_normal(noise_ratio, 0.8),
        "sigma_g": _drift_volatility,
        "drift_scale": Derived(_first_drift_scale),
        "theta": lambda score, _: np.tanh(0.1 + 0.15 * score),
        "persistence": _logit_normal(0.88, 1.2),
        "reaction": _logit_normal(0.12, 0.8),
        "sigma_v": Derived(lambda known: known["sigma_n"] / known["noise_ratio"]),
    }


def laws_given(
    given: Mapping[str, Any], model: str, noise_ratio: float
) -> dict[str, float | Law | Derived]:
    """The defaults, with the user's numbers and distributions in their places."""
    laws = default_laws(model, noise_ratio)
    if "beta" in given:
        del laws["beta_gamma"]
        laws["beta_gamma"] = Derived(lambda known: known["beta"] * known["gamma"])
    return laws | {
        name: _clipped(law_of(value), *range_of(name, model))
        if hasattr(value, "ppf")
        else float(value)
        for name, value in given.items()
    }


def _clipped(law: Law, low: float, high: float) -> Law:
    return lambda score, known: np.clip(law(score, known), low, high)


def without_pull(laws: Mapping[str, float | Law | Derived]) -> Prior:
    return Prior({**laws, **dict.fromkeys(PULL, 0.0)})
