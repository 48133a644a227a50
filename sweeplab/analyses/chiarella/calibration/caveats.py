"""Reasons not to take an estimate at face value."""

import math
from collections.abc import Mapping

import numpy as np

from sweeplab.contract.flags import join_flags
from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.calibration.fit import Fit
from sweeplab.numerics.calibration.surrogates import first_autocorrelation
from sweeplab.numerics.calibration.trend import LONGEST_MEMORY
from sweeplab.prices.splits import SPLIT_FLAG, split_like

SHORT_SERIES = 120  # months
PEG_VOLATILITY = 0.003  # a month; floating currencies and bond indices move several times more

Caveats = dict[str, tuple[bool, str]]
"""For each bool result: its value, and its phrase in `flags`."""


def price_caveats(log_prices: Floats) -> Caveats:
    """What the prices show before any fit."""
    returns = log_prices[1:] - log_prices[:-1]
    middle = np.partition(returns, returns.size // 2)[returns.size // 2]
    squares = (returns - middle) ** 2
    second, largest = np.partition(squares, -2)[-2:]
    total = squares.sum()
    typical = (total - second - largest) / (returns.size - 2)
    # A lone bad price makes two large returns. Normal returns exceed 6 deviations once in 10⁹.
    outlier = largest + second > 0.15 * total and largest > 36 * typical
    return {
        "outlier": (bool(outlier), "one or two months dominate the variance"),
        "split_like": (bool(split_like(returns)), SPLIT_FLAG),
        "stale": (_is_stale(np.minimum(squares, returns**2), typical), "pegged or stale for long"),
        "short": (log_prices.size < SHORT_SERIES, "under ten years of prices"),
    }


def _is_stale(squares: Floats, typical: float) -> bool:
    """From each month's squared move: a peg throughout, one for a year, or many idle months."""
    running = squares.cumsum()
    calmest_year = min(running[11], (running[12:] - running[:-12]).min()) / 12
    idle = np.count_nonzero(squares <= typical / 50**2)  # 1.6% of normal returns are so small
    return bool(
        typical < PEG_VOLATILITY**2 or calmest_year <= typical / 12**2 or idle > 0.2 * squares.size
    )


def fit_caveats(fit: Fit) -> Caveats:
    """How the steps of a fit ended."""
    options, estimate, series = fit.options, fit.estimate, fit.series
    alpha_at_end = options.alpha is None and series.alpha in (1.0, 1 / LONGEST_MEMORY)
    bound = "κ₃ at zero" if options.model == "cubic" else "κ at the end of its range"
    averaged = options.lag == 0 and first_autocorrelation(series.returns) > 0.15
    return {
        "not_converged": (not estimate.converged, "not converged"),
        "boundary": (bool(estimate.boundary), bound),
        "alpha_boundary": (alpha_at_end, "α at the end of its range"),
        "gamma_unidentified": (
            fit.response is not None and not fit.response.identified,
            "γ unidentified",
        ),
        "autocorrelated": (bool(averaged), "at lag 0, month averages pass for trend"),
    }


def error_caveats(fit: Fit, errors: Mapping[str, float]) -> Caveats:
    """Whether the likelihood pins the estimate down."""
    at_kappa_bound = fit.estimate.boundary and fit.options.model == "linear"
    flat = math.isnan(errors["kappa_se"]) and not at_kappa_bound
    # With κ < 0 the cubic model can park the value far away, and keep the price in one well.
    far = abs(fit.estimate.parameters.v0) > 1.5 * np.abs(fit.series.prices).max()
    return {"unidentified": (bool(flat or far), "value unidentified")}


def flag_results(caveats: Caveats) -> dict[str, bool | str]:
    """A bool for each caveat, and `flags`, which names those that hold."""
    results: dict[str, bool | str] = {name: holds for name, (holds, _) in caveats.items()}
    if "not_converged" in results:
        results["converged"] = not results.pop("not_converged")
    return results | {"flags": join_flags({phrase: holds for holds, phrase in caveats.values()})}
