"""Size, power and coverage of the calibration's tests and intervals, on simulated prices.

`python -m validation.calibration [null|cubic|ratio|refit ...]` prints the tables of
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


def month_averages(
    rng: np.random.Generator, month_ends: np.ndarray, steady: bool = True
) -> np.ndarray:
    """Averages of daily prices on a Brownian bridge between each pair of month ends.

    Unless volatility is `steady`, each bridge is as volatile as its own month. Otherwise it would
    swamp the calm months, and the daily prices would revert.
    """
    shares = np.arange(1, DAYS + 1) / DAYS
    weights = shares - shares.mean()  # of each day's shock in the bridge's mean
    bridge = np.sqrt(weights @ weights / DAYS) * rng.standard_normal(month_ends.shape)
    returns = np.diff(month_ends, prepend=month_ends[..., :1])
    return month_ends - (1 - shares.mean()) * returns + (SIGMA if steady else abs(returns)) * bridge


def model_paths(
    rng: np.random.Generator,
    *,
    kappa: float,
    beta_gamma: float,
    gamma: float = GAMMA,
    kappa3: float = 0.0,
    noise_ratio: float = 3.87,
    months: int = SEVENTY_YEARS,
    assets: int = 1,
    correlation: float = 0.0,
) -> np.ndarray:
    """The paper's Eq. 13 plus a linear drift, along (path, asset, month)."""
    price, value, trend, last = np.zeros((4, PATHS, assets))
    history = np.empty((PATHS, assets, months))
    for t in range(-600, months):
        own, common = rng.standard_normal((2, PATHS, assets)), rng.standard_normal((2, PATHS, 1))
        shocks = SIGMA * (np.sqrt(1 - correlation) * own + np.sqrt(correlation) * common)
        gap = value - price
        pull = kappa * gap + kappa3 * gap**3 + beta_gamma / gamma * np.tanh(gamma * trend)
        trend, last = 0.8 * trend + 0.2 * last, pull + shocks[0]
        price, value = price + last, value + shocks[1] / noise_ratio
        history[..., max(t, 0)] = price + 0.002 * t
    return history


def each_path(analysis, paths: np.ndarray, **options):
    """One cube cell for each path, with a seed of its own where the analysis takes one."""
    cases = {i: {"prices": as_prices(path.ravel()), "seed": i} for i, path in enumerate(paths)}
    cube = sl.sweep(analysis, {"path": sl.Cases(cases, optional="seed"), **options}, workers=1)
    assert (cube.status == 1).all(), sl.failures(cube)
    return cube


def share(happened) -> str:
    return f"{float(np.mean(np.asarray(happened))):.1%}"


def null_table() -> Iterator[tuple[str, ...]]:
    yield "Prices", "Options", "Mean reversion found", "Trend found", "Median κ"
    rng = np.random.default_rng(1)
    averaged, both = month_averages(rng, walks(rng)), {"kappa": 0.15, "beta_gamma": 0.6}
    few = {"resamples": 39}
    cases = [
        ("Walk, month ends", walks(rng), {}),
        ("Walk, month averages", averaged, {}),
        ("Walk, fat tails", walks(rng, fat=True), {}),
        ("Walk, clustered volatility", walks(rng, clustered=True), {}),
        ("Walk, all three", month_averages(rng, walks(rng, True, True), steady=False), few),
        ("Walk, month averages", averaged, few | {"lag": 0}),
        ("Walk, month ends", walks(rng), few | {"alpha": None}),
        ("κ=0.15, βγ=0.6", model_paths(rng, **both), {"resamples": 99}),
        ("The same, month averages", month_averages(rng, model_paths(rng, **both)), few),
        ("The same, γ=40", model_paths(rng, **both, gamma=40), few),
        ("κ=0.027, βγ=0.32 (the paper's US)", model_paths(rng, kappa=0.027, beta_gamma=0.32), few),
        ("κ=0.15, βγ=0", model_paths(rng, kappa=0.15, beta_gamma=0), few),
        ("κ=0, βγ=0.6", model_paths(rng, kappa=0, beta_gamma=0.6), few),
    ]
    for name, paths, options in cases:
        cube = each_path(sl.null_test, paths, **options)
        shown = ", ".join(f"`{key}={value}`" for key, value in options.items()) or "default"
        found = share(cube.p_kappa <= 0.05), share(cube.p_trend <= 0.05)
        yield name, shown, *found, f"{float(cube.kappa.median()):.3f}"


def cubic_table() -> Iterator[tuple[str, ...]]:
    yield "Prices", "Cubic pull found", "Trend found"
    rng = np.random.default_rng(2)
    cases = {
        "Walk, month ends": walks(rng),
        "Walk, month averages": month_averages(rng, walks(rng)),
        "Walk, fat tails": walks(rng, fat=True),
        "Walk, clustered volatility": walks(rng, clustered=True),
        "κ=0.15, κ₃=0, βγ=0.6": model_paths(rng, kappa=0.15, beta_gamma=0.6),
        "κ=−0.05, κ₃=3, βγ=0.6": model_paths(rng, kappa=-0.05, kappa3=3, beta_gamma=0.6),
    }
    for name, paths in cases.items():
        cube = each_path(sl.null_test, paths, model="cubic", resamples=19)
        yield name, share(cube.p_cubic <= 0.05), share(cube.p_trend <= 0.05)


def ratio_table() -> Iterator[tuple[str, ...]]:
    yield "True Σ", "Prices", "Drift order", "Assets", "Holds the truth", "Bounded"
    rng = np.random.default_rng(3)
    cases = [
        (2.0, "month ends", 1, 7),
        (3.87, "month ends", 1, 7),
        (3.87, "month averages", 1, 7),
        (3.87, "correlated at 0.7", 1, 7),
        (3.87, "month ends", 4, 1),
        (3.87, "month ends", 14, 1),
    ]
    for ratio, kind, order, assets in cases:
        truth = {"kappa": 0.027, "beta_gamma": 0.32, "noise_ratio": ratio, "months": LONG}
        paths = model_paths(rng, **truth, assets=assets, correlation=0.7 * ("correlated" in kind))
        paths = month_averages(rng, paths) if kind == "month averages" else paths
        groups = (dict(enumerate(map(as_prices, group))) for group in paths)
        fits = [sl.excess_volatility(group, drift_order=order) for group in groups]
        for prefix, count in {"own_": 1, "": assets}.items() if assets > 1 else [("", 1)]:
            low, high = (
                np.array([fit[f"{prefix}noise_ratio_{end}"] for fit in fits])
                for end in ("low", "high")
            )
            holds, bounded = (low <= ratio) & (ratio <= high), (low > 0) & np.isfinite(high)
            yield f"{ratio:g}", kind, str(order), str(count), share(holds), share(bounded)


def refit_table() -> Iterator[tuple[str, ...]]:
    """Every path gets its own Monte Carlo study, so this checks the coverage that those report."""
    yield "Parameter", "Truth", "Mean fit", "Standard errors", "Bias-corrected", "As reported"
    truth = {"kappa": 0.027, "beta_gamma": 0.32}
    fits = each_path(sl.calibrate, model_paths(np.random.default_rng(4), **truth))
    summary = sl.summarise_refits(sl.sweep(sl.refit, {"seed": range(79)}, inputs=fits, workers=1))
    for name, value in (truth | {"sigma_n": SIGMA}).items():
        row = summary.sel(parameter=name)
        hessian = share(abs(fits[name] - value) <= 1.96 * fits[f"{name}_se"])
        corrected = share((row.low <= value) & (value <= row.high))
        mean = f"{float(fits[name].mean()):.3g}"
        yield f"`{name}`", f"{value:g}", mean, hessian, corrected, share(row.coverage)


TABLES = {"null": null_table, "cubic": cubic_table, "ratio": ratio_table, "refit": refit_table}


def main(names: list[str]) -> None:
    for name in names or TABLES:
        for index, row in enumerate(TABLES[name]()):
            print(
                f"| {' | '.join(row)} |" + ("" if index else f"\n{'|---' * len(row)}|"), flush=True
            )
        print()


if __name__ == "__main__":
    main(sys.argv[1:])
