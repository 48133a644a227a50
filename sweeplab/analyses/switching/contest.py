"""A forecast contest on rolling windows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweeplab.analyses.requirements import (
    check_one_seed,
    require,
    require_choice,
    require_count,
    require_number,
)
from sweeplab.analyses.switching import checks
from sweeplab.analyses.switching.contestants import CONTESTANTS, Settings, Window, nesting
from sweeplab.analyses.switching.sample import FEWEST_MONTHS, SAMPLE_RESULTS, Sample, span
from sweeplab.contract import Result, analysis
from sweeplab.contract.flags import FLAGS, join_flags
from sweeplab.errors import InputError
from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.calibration.drift import highest_order
from sweeplab.numerics.calibration.fit import Options
from sweeplab.numerics.switching import accuracy
from sweeplab.numerics.switching.regimes import Form
from sweeplab.prices.months import months_of

LONGEST_HORIZON = 600
ORIGINS_PER_MONTH_AHEAD = 10  # up to here, tests detect little and the set drops too many
MODELS = list(CONTESTANTS)

_SCORES = {
    "rmse": ("root mean squared error", "log price"),
    "mae": ("mean absolute error", "log price"),
    "rmse_ratio": ("RMSE over the benchmark's", "1"),
    "mae_ratio": ("MAE over the benchmark's", "1"),
    "dm": ("Diebold–Mariano statistic, squared loss; positive favours the model", "1"),
    "dm_p": ("two-sided p-value of dm, adjusted for overlap", "1"),
    "dm_p_hln": ("standard p-value of dm, against t(n−1); often too small beyond one month", "1"),
    "dm_absolute": ("Diebold–Mariano statistic, absolute loss; positive favours the model", "1"),
    "dm_absolute_p": ("two-sided p-value of dm_absolute, adjusted for overlap", "1"),
    "dm_absolute_p_hln": ("standard p-value of dm_absolute, against t(n−1)", "1"),
    "clark_west": ("Clark–West statistic; positive favours the model", "1"),
    "clark_west_p": ("one-sided p-value of clark_west, adjusted for overlap; nested models", "1"),
    "clark_west_p_hln": ("standard p-value of clark_west, against t(n−1); nested models", "1"),
    "mcs_p": ("p-value in the 90% model confidence set, squared loss, adjusted for overlap", "1"),
    "mcs_p_arch": ("standard p-value in the model confidence set, as arch gives it", "1"),
}
RESULTS = {
    "model": Result("forecasting model", "", ("model",)),
    "horizon": Result("months ahead", "month", ("horizon",)),
    "time": Result("origin: the window's last month", "", ("time",)),
    "forecast": Result("forecast log price", "log price", ("model", "horizon", "time")),
    "actual": Result("realised log price", "log price", ("horizon", "time")),
    **{name: Result(*labels, ("model", "horizon")) for name, labels in _SCORES.items()},
    "doubtful_fits": Result("windows whose fit collapsed or did not converge", "1", ("model",)),
    "origins": Result("forecasts at each horizon"),
    "few_origins": Result("the tests are weak, and the set rough, at the longest horizon"),
    "has_dividends": Result("dividends were given, so the state-space model could run"),
    **SAMPLE_RESULTS,
    "flags": FLAGS,
}


def _horizons(horizons: int | Sequence[int]) -> NDArray[np.int64]:
    requirement = f"whole numbers of months from 1 to {LONGEST_HORIZON}"
    require("horizons", horizons, lambda h: np.isin(h, range(1, LONGEST_HORIZON + 1)), requirement)
    given = np.asarray(horizons, dtype=np.int64)
    if not given.size:
        raise InputError(f"horizons is empty, but must hold {requirement}.")
    return np.unique(given) if given.ndim else np.arange(1, int(given) + 1)


def _entrants(models: str | Sequence[str] | None, benchmark: str) -> list[str]:
    chosen = MODELS if models is None else list(np.ravel(np.array(models, dtype=object)))
    for name in (*chosen, benchmark):
        require_choice("model", name, MODELS)
    return [name for name in MODELS if name in chosen or name == benchmark]


def check_window(window: int, drift_order: int | None) -> None:
    require_count("window", window, FEWEST_MONTHS, 1_000_000)
    if drift_order is not None:
        require_count("drift_order", drift_order, 0, highest_order(int(window)))


def check_benchmark(benchmark: str, dividends: Any) -> None:
    if dividends is not None or benchmark == "state_space":
        checks.check_dividends(dividends)


def check_chiarella(noise_ratio: float, lag: int) -> None:
    require_number("noise_ratio", noise_ratio, lambda ratio: ratio > 0, "positive")
    require_count("lag", lag, 0, 1)


def check_first_origin(first_origin: object) -> None:
    span(first_origin, None, "first_origin")


def _origins(sample: Sample, window: int, ahead: int, first_origin: object) -> NDArray[np.intp]:
    months = months_of(sample.time)
    if window + ahead > months.size:
        raise InputError(
            f"window={window} and a horizon of {ahead} need {window + ahead} months, but there are "
            f"{months.size}. Shorten the window or the horizons, or give a longer series."
        )
    origins = np.arange(window - 1, months.size - ahead)
    # The return across a spliced gap is made up, so no forecast is scored against it.
    unbroken = months[origins + ahead] - months[origins] == ahead
    scored: NDArray[np.intp] = origins[unbroken & (months[origins] >= span(first_origin, None)[0])]
    if not scored.size:
        raise InputError(
            f"No origin is followed by {ahead} months of prices without a gap. Shorten the window "
            "or the horizons, or choose an earlier first_origin."
        )
    return scored


def _score(errors: Floats, base: int, horizon: int, resamples: int, seed: int) -> list[Floats]:
    """The rows of `_SCORES`, from one horizon's errors by origin and model."""
    squared, absolute = np.square(errors), np.abs(errors)
    rmse, mae = np.sqrt(squared.mean(axis=0)), absolute.mean(axis=0)
    return [
        rmse,
        mae,
        rmse / (rmse[base] or np.nan),
        mae / (mae[base] or np.nan),
        *accuracy.diebold_mariano(squared[:, [base]], squared, horizon),
        *accuracy.diebold_mariano(absolute[:, [base]], absolute, horizon),
        *accuracy.clark_west(errors[:, [base]], errors, horizon),
        *accuracy.confidence_set(squared, horizon, resamples, seed),
    ]


@analysis(
    RESULTS,
    checks=[
        *checks.SWITCHING_CHECKS,
        *(_horizons, _entrants, check_window, check_benchmark, check_first_origin),
        *(check_chiarella, checks.check_growth, checks.check_resamples, check_one_seed),
    ],
)
def compare_forecasts(
    prices: "pd.Series[float]",
    dividends: "pd.Series[float] | None" = None,
    *,
    window: int = 325,
    horizons: int | Sequence[int] = 12,
    models: str | Sequence[str] | None = None,
    benchmark: str = "random_walk",
    start: str | None = None,
    end: str | None = None,
    first_origin: str | None = None,
    growth: str = "monthly",
    chartists: str = "volatile",
    intercepts: bool = False,
    free_lags: bool = False,
    common_variance: bool = False,
    starts: int = 8,
    drift_order: int | None = 1,
    shrink: bool = True,
    noise_ratio: float = Options().noise_ratio,
    lag: int = Options().lag,
    resamples: int = 1000,
    seed: int = 0,
) -> dict[str, Any]:
    """Refit each model on a rolling window, forecast the log price, and score it out of sample.

    A forecast uses nothing after its origin, the window's last month: the drift and γ come from the
    window too. ``dm_p``, ``clark_west_p`` and ``mcs_p`` carry sweeplab's own adjustment for
    overlapping forecasts. The standard ones are ``dm_p_hln``, ``clark_west_p_hln`` and
    ``mcs_p_arch``.

    Parameters
    ----------
    dividends : pandas.Series, optional
        One value a month, at an annual rate and in the units of the prices. Without them the
        state-space model is left out, and ``flags`` says so.
    window : int
        The number of months in each fit, at least 24. The paper's is 325.
    horizons : int or list of int
        Months ahead. One number, h, means 1 to h. All horizons share their origins.
    models : str or list of str, optional
        Those to run, out of "random_walk", "drift", "state_space", "switching", "chiarella_linear"
        and "chiarella_cubic". The results of the others are NaN. By default all run.
    benchmark : str
        The model that ratios and pairwise tests refer to. In a rising market, try "drift" too.
    start, end : str, optional
        The first and last month to use, such as "1990-01". By default all months are used.
    first_origin : str, optional
        Score no origin before this month, so that several windows face the same months.
    growth : {"monthly", "annual"}
        The period of the dividends' growth g, as in `gordon_fundamental`.
    chartists, intercepts, free_lags, common_variance, starts
        The switching model's form and search, as in `fit_switching`.
    drift_order : int or None
        The order of the Chiarella models' polynomial drift. Above 1 it absorbs the latest
        mispricing, which is what they forecast from. None takes the paper's one order a decade.
    shrink : bool
        Scale the Chiarella models' expected returns by the window's evidence against a random walk.
    resamples : int
        The number of bootstrap resamples for the model confidence set: 100 to 10,000, or 0 to skip.
    seed : int
        Seeds the switching model's starts, the Chiarella paths and the confidence set.

    Returns
    -------
    xarray.Dataset
        Scores by ``model`` and ``horizon``. An ``rmse_ratio`` below 1 beats the benchmark, and
        ``dm_p`` says whether the difference could be chance.

    References
    ----------
    The second paper, doi:10.1017/S1365100525100345, section 4.

    Examples
    --------
    >>> prices = sl.assets("bundled")["SP500"]["prices"]
    >>> contest = sl.compare_forecasts(prices, window=180, horizons=[12], models="drift")
    >>> bool(contest.rmse_ratio.sel(model="drift", horizon=12) < 1)
    True
    """
    entrants, ahead = _entrants(models, benchmark), _horizons(horizons)
    left_out = dividends is None and "state_space" in entrants
    if left_out:
        entrants.remove("state_space")
    needed = dividends if "state_space" in entrants else None
    sample = Sample.prepare(prices, needed, start=start, end=end)
    window, longest, seed = int(window), int(ahead[-1]), int(seed)
    origins = _origins(sample, window, longest, first_origin)
    form = Form(bool(intercepts), bool(free_lags), bool(common_variance))
    order = None if drift_order is None else int(drift_order)
    chiarella = Options(drift_order=order, noise_ratio=float(noise_ratio), lag=int(lag))
    settings = Settings(
        longest, growth, form, chartists, int(starts), seed, chiarella, bool(shrink)
    )

    forecast = np.full((len(MODELS), ahead.size, origins.size), np.nan)
    doubtful = np.zeros(len(MODELS), dtype=int)
    for column, origin in enumerate(origins):
        seen = slice(origin + 1 - window, origin + 1)
        paid = None if sample.dividends is None else sample.dividends[seen]
        known = Window(sample.prices[seen], sample.log_prices[seen], paid)
        for name in entrants:
            changes, sound = CONTESTANTS[name](known, settings)
            forecast[MODELS.index(name), :, column] = known.log_prices[-1] + changes[ahead - 1]
            doubtful[MODELS.index(name)] += not sound

    actual, base = sample.log_prices[origins + ahead[:, None]], MODELS.index(benchmark)
    table = [
        _score((actual[i] - forecast[:, i]).T, base, int(horizon), int(resamples), seed)
        for i, horizon in enumerate(ahead)
    ]
    scores = dict(zip(_SCORES, np.moveaxis(np.array(table), 0, -1), strict=True))
    for name in ("clark_west_p", "clark_west_p_hln"):
        scores[name][~np.isin(MODELS, nesting(benchmark, form.intercepts))] = np.nan

    reliable = (origins.size - 1) // ORIGINS_PER_MONTH_AHEAD
    few = reliable < longest
    flags = {
        "no dividends, so no state-space model": left_out,
        f"tests undefined from horizon {origins.size}": longest >= origins.size,
        f"few origins, so weak tests from horizon {reliable + 1}": few,
        **{f"doubtful {name} fits: {n}": n for name, n in zip(MODELS, doubtful, strict=True)},
    }
    return {
        "model": MODELS,
        "horizon": ahead,
        "time": sample.time[origins],
        "forecast": forecast,
        "actual": actual,
        **scores,
        "doubtful_fits": doubtful,
        "origins": origins.size,
        "few_origins": few,
        "has_dividends": dividends is not None,
        **sample.results,
        "flags": join_flags(flags | sample.flags),
    }
