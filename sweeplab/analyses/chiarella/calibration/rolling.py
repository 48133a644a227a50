"""Calibrations through time, each beside its own null band."""

import math
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from sweeplab.analyses.chiarella.calibration import anchors, inputs
from sweeplab.analyses.chiarella.calibration import results as shared
from sweeplab.analyses.chiarella.calibration.anchors import RelativeTo
from sweeplab.analyses.chiarella.calibration.caveats import Caveats, fit_caveats
from sweeplab.analyses.chiarella.calibration.history import History, history_of
from sweeplab.analyses.chiarella.calibration.null_test import (
    COMPARISONS,
    LEVEL,
    RESAMPLING_CHECKS,
    comparisons,
)
from sweeplab.analyses.requirements import require_count
from sweeplab.contract import Result, analysis
from sweeplab.contract.flags import FLAGS
from sweeplab.errors import InputError
from sweeplab.numerics.calibration.fit import Options
from sweeplab.numerics.calibration.null import compare_with_walks

_WINDOW = {
    **COMPARISONS,
    "mispricing": Result("Mispricing at the window's end, from that window alone", "log price"),
    "mispricing_error": Result("Its error, the drift's included", "log price"),
    "flagged": Result("1 where the window has a caveat other than an unidentified γ"),
    "gamma_unidentified": shared.FIT_FLAGS["gamma_unidentified"],
}
RESULTS = {
    "time": Result("The window's last month", "", ("time",)),
    **{name: result._replace(dims=("time",)) for name, result in _WINDOW.items()},
    "windows": Result("Number of windows"),
    "reverting_share": Result("Share of the windows with p_kappa ≤ 0.05"),
    "trending_share": Result("Share of the windows with p_trend ≤ 0.05"),
    **{name: shared.SETTINGS[name] for name in ("noise_ratio", "noise_ratio_source", "lag")},
    **anchors.RESULTS,
    "flags": FLAGS,
}


def _check_window(window: int, window_order: int | None, step: int) -> None:
    require_count("window", window, inputs.FEWEST_MONTHS, inputs.MOST_MONTHS)
    require_count("step", step, 1, inputs.MOST_MONTHS)
    inputs.require_length(int(window), window_order, "window_order")


def _check_span(prices: pd.Series, window: int) -> None:
    inputs.check_series(prices, None)
    _require_window(inputs.to_monthly(prices).dates.size, window)


def _require_window(months: int, window: int) -> None:
    if months < window:
        raise InputError(
            f"window={window} is longer than the {months:,} monthly prices. Choose a shorter one."
        )


@analysis(RESULTS, checks=[*RESAMPLING_CHECKS, _check_window, _check_span], describes=inputs.MARKED)
def calibrate_rolling(
    prices: pd.Series,
    *,
    relative_to: RelativeTo = None,
    dividends: pd.Series | None = None,
    window: int = 240,
    step: int = 12,
    window_order: int | None = None,
    resamples: int = 99,
    seed: int = 0,
    asset_class: str | None = None,
    model: str = "linear",
    alpha: float | None = 0.2,
    gamma: float | None = None,
    noise_ratio: float | None = None,
    lag: int = 1,
    filter: str | None = None,
    method: str = "likelihood",
    alpha_estimate: float | None = None,
    gamma_estimate: float | None = None,
) -> dict[str, Any]:
    """Run `null_test` on moving windows, to see whether a market has changed.

    A window sees no later price: it has its own drift and its own γ. Short windows inflate κ most,
    so read each estimate against its null band. Windows overlap, so their p-values are not
    independent.

    Parameters
    ----------
    window : int
        The months in a window, at least 60.
    step : int
        The months between the windows' ends, counted back from the last price.
    window_order : int, optional
        The order of each window's drift polynomial. The default is one order a decade.
    resamples : int
        The number of random walks for each window.
    model : {"linear", "cubic"}
        The shape of the pull towards value.
    filter : {"grid", "moments", "unscented"}, optional
        The cubic model's filter. The default is "moments", or "unscented" under EM.
    method : {"likelihood", "em"}
        Maximise the likelihood directly, or by the paper's EM algorithm.

    Returns
    -------
    xarray.Dataset
        Each window's estimates and p-values, dated by its last month.

    Examples
    --------
    >>> prices = sl.assets("bundled")["US"]["prices"]["1950":"2009"]
    >>> int(sl.calibrate_rolling(prices, window=360, step=120, resamples=19).windows)
    4
    """
    options = inputs.repeating_options(
        model=model,
        drift_order=window_order,
        alpha=alpha,
        gamma=gamma,
        noise_ratio=noise_ratio,
        lag=lag,
        filter=filter,
        method=method,
        asset_class=asset_class,
        alpha_estimate=alpha_estimate,
        gamma_estimate=gamma_estimate,
    )
    history = history_of(prices, relative_to, dividends, asset_class)
    dates = history.monthly.dates
    _require_window(dates.size, window)
    ratio = inputs.assumed_ratio(asset_class, noise_ratio)
    ends = np.arange(dates.size, int(window) - 1, -int(step))[::-1]
    rows, counts = [], Counter[str]()
    for end in ends:
        row, caveats = _window(history.between(end - int(window), end), options, resamples, seed)
        raised = {name: phrase for name, (holds, phrase) in caveats.items() if holds}
        counts.update(raised.values())
        unidentified = raised.pop("gamma_unidentified", None) is not None
        rows.append(
            row | {"flagged": float(bool(raised)), "gamma_unidentified": float(unidentified)}
        )
    series = {name: np.array([row.get(name, math.nan) for row in rows]) for name in _WINDOW}
    return {
        "time": dates[ends - 1],
        **series,
        "windows": ends.size,
        "reverting_share": np.mean(series["p_kappa"] <= LEVEL),
        "trending_share": np.mean(series["p_trend"] <= LEVEL),
        "noise_ratio": ratio.value,
        "noise_ratio_source": ratio.source,
        "lag": options.lag,
        "anchor": history.anchor,
        "flags": "; ".join(
            f"{phrase} in {n} of {ends.size} windows" for phrase, n in counts.items()
        ),
    }


def _window(
    history: History, options: Options, resamples: int, seed: int
) -> tuple[dict[str, float], Caveats]:
    log_prices = history.unsplit
    try:
        inputs.require_movement(log_prices, options.drift_order)
    except InputError:  # a peg leaves a gap in the history, and the rest stands
        return {}, {"pegged": (True, "no fit to a pegged price")}
    test = compare_with_walks(log_prices, options, int(resamples), int(seed))
    values = shared.histories(test.fit, history)
    latest = {
        "mispricing": values["mispricing_filtered"][-1],
        "mispricing_error": values["value_filtered_std"][-1],
    }
    return comparisons(test) | latest, history.caveats() | fit_caveats(test.fit)
