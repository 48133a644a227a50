"""Checks of the model's arguments. Each takes single values or arrays, one value a cell."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sweeplab.analyses.requirements import require, require_number


def _not_negative(values: NDArray[Any]) -> Any:
    return np.isfinite(values) & (values >= 0)


def check_kappa(kappa: ArrayLike) -> None:
    require("kappa", kappa, np.isfinite, "a finite number")


def check_kappa3(kappa3: ArrayLike) -> None:
    requirement = "finite and at least 0 (a negative one drives the price away for good)"
    require("kappa3", kappa3, _not_negative, requirement)


def check_beta(beta: ArrayLike) -> None:
    require("beta", beta, np.isfinite, "a finite number")


def check_gamma(gamma: ArrayLike) -> None:
    requirement = "finite and at least 0 (for contrarians, make beta negative)"
    require("gamma", gamma, _not_negative, requirement)


def check_alpha(alpha: ArrayLike) -> None:
    requirement = "positive and finite (it is one over the trend's memory in months)"
    require("alpha", alpha, lambda a: np.isfinite(a) & (a > 0), requirement)


def check_sigma_n(sigma_n: ArrayLike) -> None:
    require("sigma_n", sigma_n, lambda s: np.isfinite(s) & (s > 0), "positive and finite")


def check_noise_ratio(noise_ratio: ArrayLike) -> None:
    requirement = "positive (it is sigma_n / sigma_v; use inf for a value without noise)"
    require("noise_ratio", noise_ratio, lambda ratio: ratio > 0, requirement)


def check_lag(lag: object) -> None:
    if lag is not None:
        requirement = "None for continuous time, or 0 or 1 for the monthly map"
        require_number("lag", lag, lambda x: np.isin(x, (0, 1)), requirement)


def check_monthly_alpha(alpha: ArrayLike, lag: object) -> None:
    if lag is not None:
        requirement = "at most 1 in the monthly map (use lag=None for a memory under a month)"
        require("alpha", alpha, lambda a: a <= 1, requirement)


DRIFT_CHECKS = check_kappa, check_kappa3, check_beta, check_gamma, check_alpha
LAG_CHECKS = (check_lag, check_monthly_alpha)
NOISE_CHECKS = (check_sigma_n, check_noise_ratio)
