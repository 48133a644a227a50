"""Size, power and coverage of the calibration's tests and intervals, on simulated prices.

`python -m validation.calibration [null|ratio|refit ...]` prints the tables of
docs/validation/calibration.md. The paths come from NumPy alone, not from sweeplab's simulator.
"""

import sys
from collections.abc import Iterator

import numpy as np
import pandas as pd

import sweeplab as sl

PATHS = 400
SEVENTY_YEARS = 840
LONG = 1728  # months, as in Shiller's series
DAYS = 21
SIGMA = 0.04
GAMMA = 4.168
NOISE_RATIO = 3.87
US = {"kappa": 0.027, "beta_gamma": 0.32}  # the paper's Table 3


def as_prices(log_prices: np.ndarray) -> pd.Series:
    dates = pd.date_range("1871-01-31", periods=log_prices.size, freq="ME")
    return pd.Series(100 * np.exp(log_prices), dates)


def walks(rng: np.random.Generator, fat: bool = False, clustered: bool = False) -> np.ndarray:
    """Random walks with a drift, one a row, and Student-3 shocks or GARCH volatility if asked."""
    shape = PATHS, SEVENTY_YEARS
    shocks = rng.standard_t(3, shape) / np.sqrt(3) if fat else rng.standard_normal(shape)
    variance = np.ones(PATHS)
    for t in range(SEVENTY_YEARS if clustered else 0):
        shocks[:, t] *= np.sqrt(variance)
        variance = 0.03 + 0.15 * shocks[:, t] ** 2 + 0.82 * variance
    return (0.004 + SIGMA * shocks).cumsum(axis=1)


def month_averages(rng: np.random.Generator, month_ends: np.ndarray) -> np.ndarray:
    """Averages of daily prices on a Brownian bridge between each pair of month ends."""
    shares = np.arange(1, DAYS + 1) / DAYS
    weights = shares - shares.mean()  # of each day's shock in the bridge's mean
    bridge = np.sqrt(weights @ weights / DAYS) * rng.standard_normal(month_ends.shape)
    returns = np.diff(month_ends, prepend=month_ends[..., :1])
    return month_ends - (1 - shares.mean()) * returns + SIGMA * bridge


def model_paths(
    rng: np.random.Generator,
    *,
    kappa: float,
    beta_gamma: float,
    months: int = SEVENTY_YEARS,
    assets: int = 1,
) -> np.ndarray:
    """The paper's Eq. 13 plus a linear drift, along (path, asset, month)."""
    price, value, trend, last = np.zeros((4, PATHS, assets))
    history = np.empty((PATHS, assets, months))
    for t in range(-600, months):
        noise, news = SIGMA * rng.standard_normal((2, PATHS, assets))
        pull = kappa * (value - price) + beta_gamma / GAMMA * np.tanh(GAMMA * trend)
        trend, last = 0.8 * trend + 0.2 * last, pull + noise
        price, value = price + last, value + news / NOISE_RATIO
        history[..., max(t, 0)] = price + 0.002 * t
    return history


def null_tests(paths: np.ndarray) -> pd.DataFrame:
    tests = (sl.null_test(as_prices(path.ravel()), seed=i) for i, path in enumerate(paths))
    names = "p_kappa", "p_trend", "kappa"
    return pd.DataFrame({name: float(test[name]) for name in names} for test in tests)


def share(happened) -> str:
    return f"{float(np.mean(np.asarray(happened))):.1%}"


def null_table() -> Iterator[tuple[str, ...]]:
    yield "Prices", "Mean reversion found", "Trend found", "Median κ"
    rng = np.random.default_rng(1)
    cases = {
        "Walk, month averages": month_averages(rng, walks(rng)),
        "Walk, month ends": walks(rng),
        "Walk, fat tails": walks(rng, fat=True),
        "Walk, clustered volatility": walks(rng, clustered=True),
        "κ=0.15, βγ=0.6": model_paths(rng, kappa=0.15, beta_gamma=0.6),
    }
    for name, paths in cases.items():
        tests = null_tests(paths)
        found = share(tests.p_kappa <= 0.05), share(tests.p_trend <= 0.05)
        yield name, *found, f"{tests.kappa.median():.3f}"


def ratio_table() -> Iterator[tuple[str, ...]]:
    yield "Interval", "Holds the truth", "Bounded"
    paths = model_paths(np.random.default_rng(3), **US, months=LONG, assets=7)
    groups = (dict(enumerate(map(as_prices, group))) for group in paths)
    fits = [sl.excess_volatility(group, drift_order=1) for group in groups]
    for name, prefix in {"One asset": "own_", "A class of seven": ""}.items():
        low, high = (
            np.array([fit[f"{prefix}noise_ratio_{end}"] for fit in fits]) for end in ("low", "high")
        )
        holds, bounded = (low <= NOISE_RATIO) & (high >= NOISE_RATIO), (low > 0) & np.isfinite(high)
        yield name, share(holds), share(bounded)


def refit_table() -> Iterator[tuple[str, ...]]:
    """Every path gets its own Monte Carlo study, so this checks the coverage that those report."""
    yield "Parameter", "Truth", "Mean fit", "Standard errors", "Bias-corrected", "As reported"
    paths = model_paths(np.random.default_rng(4), **US)
    cases = {i: {"prices": as_prices(path.ravel())} for i, path in enumerate(paths)}
    fits = sl.sweep(sl.calibrate, {"path": cases}, workers=1)
    summary = sl.summarise_refits(sl.sweep(sl.refit, {"seed": range(39)}, inputs=fits, workers=1))
    for name, value in (US | {"sigma_n": SIGMA}).items():
        row = summary.sel(parameter=name)
        hessian = share(abs(fits[name] - value) <= 1.96 * fits[f"{name}_se"])
        corrected = share((row.low <= value) & (value <= row.high))
        mean = f"{float(fits[name].mean()):.3g}"
        yield f"`{name}`", f"{value:g}", mean, hessian, corrected, share(row.coverage)


TABLES = {"null": null_table, "ratio": ratio_table, "refit": refit_table}


def main(names: list[str]) -> None:
    for name in names or TABLES:
        for index, row in enumerate(TABLES[name]()):
            print(
                f"| {' | '.join(row)} |" + ("" if index else f"\n{'|---' * len(row)}|"), flush=True
            )
        print()


if __name__ == "__main__":
    main(sys.argv[1:])
