"""The arguments that every calibration shares: their checks, and what None stands for."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sweeplab.analyses.chiarella.definition import equations_at
from sweeplab.analyses.requirements import require_choice, require_count, require_number
from sweeplab.contract import Check
from sweeplab.errors import InputError, unknown_name
from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.calibration.drift import highest_order
from sweeplab.numerics.calibration.fit import Options, dedrift
from sweeplab.prices.asset import ASSET_CLASSES
from sweeplab.prices.monthly import monthly_prices

FEWEST_MONTHS = 60
MOST_MONTHS = 24_000
AS_GIVEN = "assumed: as given"

CLASS_NOISE_RATIOS = {
    "index": (3.87, 0.61),
    "commodity": (3.62, 1.62),
    "currency": (5.93, 1.10),
    "bond": (13.94, 4.46),
}
"""Σ and its spread within each class: Kurth, Majewski and Bouchaud (arXiv:2505.07820), Table 1."""


class Monthly(NamedTuple):
    """Prices as the numerics take them."""

    dates: np.ndarray[Any, np.dtype[np.datetime64]]
    log_prices: Floats

    @property
    def skipped(self) -> np.ndarray[Any, np.dtype[np.int64]]:
        """The number of months that are missing within each return."""
        return np.diff(self.dates.astype("datetime64[M]")).astype(np.int64) - 1


class AssumedRatio(NamedTuple):
    """The Σ that a fit is tied to, and where it came from."""

    value: float
    spread: float
    source: str


def to_monthly(prices: pd.Series) -> Monthly:
    monthly = monthly_prices(prices)
    return Monthly(np.asarray(monthly.index.values), np.log(np.asarray(monthly.values)))


def assumed_ratio(asset_class: str | None, noise_ratio: float | None) -> AssumedRatio:
    """The Σ given, or else that of the asset's class. Without a class, that of indices."""
    if noise_ratio is not None:
        return AssumedRatio(float(noise_ratio), 0.0, AS_GIVEN)
    name = "index" if pd.isna(asset_class) or asset_class == "" else asset_class
    if name not in ASSET_CLASSES:
        unknown = unknown_name("asset_class", name, ASSET_CLASSES)
        raise InputError(f"{unknown} For any other class, set noise_ratio.")
    if name not in CLASS_NOISE_RATIOS:
        source = f"assumed: Table 1, index, since it has no {name}"
        return AssumedRatio(*CLASS_NOISE_RATIOS["index"], source)
    return AssumedRatio(*CLASS_NOISE_RATIOS[name], f"assumed: Table 1, {name}")


MARKED = {"alpha_estimate": "alpha", "gamma_estimate": "gamma"}
"""A chain drops each mark where a later grid sets its argument, so that the value is held."""


def unless_estimated(value: float | None, estimate: float | None) -> float | None:
    """None, which asks for an estimate, if `value` is only an earlier fit's own `estimate`.

    A chained sweep receives a calibration's α and γ as if the user had fixed them. Surrogates and
    refits must repeat those steps, so the calibration also passes on which values it estimated.
    """
    return None if value == estimate else value


def fit_options(
    model: str = "linear",
    drift_order: int | None = None,
    alpha: float | None = 0.2,
    gamma: float | None = None,
    noise_ratio: float | None = None,
    lag: int = 1,
    filter: str | None = None,
    *,
    method: str = "likelihood",
    asset_class: str | None = None,
    usual_filter: str = "moments",
    **_others: object,
) -> Options:
    """The two-step options among these arguments, with the types that the kernels expect."""
    return Options(
        model=model,
        drift_order=None if drift_order is None else int(drift_order),
        alpha=alpha,
        gamma=gamma,
        noise_ratio=assumed_ratio(asset_class, noise_ratio).value,
        lag=int(lag),
        filter=filter or ("unscented" if method == "em" else usual_filter),
        method=method,
    )


def repeating_options(**arguments: Any) -> Options:
    """`fit_options`, for an analysis that estimates again whatever an earlier fit estimated."""
    for mark, name in MARKED.items():
        arguments[name] = unless_estimated(arguments[name], arguments[mark])
    return fit_options(**arguments)


def require_length(months: int, drift_order: int | None, name: str = "drift_order") -> None:
    """Refuse a series that is too short for a fit or for its drift, or too long."""
    if not FEWEST_MONTHS <= months <= MOST_MONTHS:
        raise InputError(
            f"A calibration needs from {FEWEST_MONTHS} to {MOST_MONTHS:,} monthly prices, and this "
            f"series has {months:,}. Use a {'shorter' if months > MOST_MONTHS else 'longer'} one."
        )
    if drift_order is not None:
        require_count(name, drift_order, 0, MOST_MONTHS)
        if drift_order > highest_order(months):
            raise InputError(
                f"{months:,} monthly prices are too few for {name}={drift_order:g}. "
                f"Choose at most {highest_order(months)}, or use a longer series."
            )


def check_series(prices: pd.Series, drift_order: int | None) -> None:
    log_prices = to_monthly(prices).log_prices
    require_length(log_prices.size, drift_order)
    require_movement(log_prices, drift_order)


def require_movement(log_prices: Floats, drift_order: int | None) -> None:
    moving = np.count_nonzero(log_prices[1:] != log_prices[:-1])
    if 2 * moving < log_prices.size:
        raise InputError(
            f"The price changes in only {moving} of {log_prices.size - 1} months, so it is "
            "constant, pegged or not monthly. Use a period in which it moves freely."
        )
    dedrift(log_prices, fit_options(drift_order=drift_order))


def check_model(model: str) -> None:
    require_choice("model", model, ("linear", "cubic"))


def check_filter(filter: str | None) -> None:
    if filter is not None:
        require_choice("filter", filter, ("grid", "moments", "unscented"))


def check_method(method: str, model: str, filter: str | None, noise_ratio: float | None) -> None:
    require_choice("method", method, ("likelihood", "em"))
    if method == "em" and model == "cubic" and filter == "grid":
        raise InputError("EM needs a Gaussian filter: choose filter='unscented' or 'moments'.")
    if method == "em" and noise_ratio == math.inf:
        raise InputError("EM cannot move a value without noise: choose a finite noise_ratio.")


def check_alpha(alpha: float | None) -> None:
    if alpha is not None:
        requirement = "from 0.001 to 1, or None for the best Sharpe ratio"
        require_number("alpha", alpha, lambda a: (a >= 1e-3) & (a <= 1), requirement)


def check_gamma(gamma: float | None) -> None:
    if gamma is not None:
        requirement = "from 1e-6 to 1e9, or None to estimate it"
        require_number("gamma", gamma, lambda g: (g >= 1e-6) & (g <= 1e9), requirement)


def check_noise_ratio(noise_ratio: float | None) -> None:
    if noise_ratio is not None:
        require_number(
            "noise_ratio",
            noise_ratio,
            lambda r: (r >= 0.01) & ((r <= 1e9) | (r == math.inf)),
            "from 0.01 to 1e9, or inf for a value without noise",
        )


def check_lag(lag: int) -> None:
    requirement = "0 or 1, since a calibration fits the monthly map"
    require_number("lag", lag, lambda x: (x == 0) | (x == 1), requirement)
    equations_at(lag)  # the estimators refuse to run on an edited definition


FIT_CHECKS: tuple[Check, ...] = (
    check_model,
    check_filter,
    check_alpha,
    check_gamma,
    check_noise_ratio,
    check_lag,
    check_method,
    assumed_ratio,
)
