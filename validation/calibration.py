"""Size, power and coverage of the calibration's tests and intervals, on simulated prices.

`python -m validation.calibration [null|cubic|trend|band|ratio|refit ...]` prints the tables of
docs/validation/calibration.md. The paths come from NumPy alone, not from sweeplab's simulator.
"""

import sys
from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

import sweeplab as sl
from sweeplab.numerics.calibration.ratio_profile import DROP, ratio_interval

PATHS = 400
SEVENTY_YEARS = 840
LONG = 1728  # months, as in Shiller's series
DAYS = 21
SIGMA = 0.04
GAMMA = 4.168
NOISE_RATIO = 3.87
COMMODITY_RATIO = 3.62  # the paper's Table 1
COMMODITIES = "SUGAR", "CORN", "WHEAT", "COPPER", "NATGAS", "CRUDE"
US = {"kappa": 0.027, "beta_gamma": 0.32}  # the paper's Table 3
US_ROWS = {  # Tables 3 and 5 in full
    "linear": {"kappa": 0.027, "beta_gamma": 0.076 * GAMMA, "sigma_n": 0.043},
    "cubic": {"kappa": -0.002, "kappa3": 0.222, "beta_gamma": 0.099 * GAMMA, "sigma_n": 0.042},
}
CYCLES = 1.113  # the βγ at which they begin, for that κ


def as_prices(log_prices: np.ndarray) -> pd.Series:
    dates = pd.date_range("1871-01-31", periods=log_prices.size, freq="ME")
    return pd.Series(100 * np.exp(log_prices), dates)


def walks(
    rng: np.random.Generator, fat: bool = False, clustered: bool = False, paths: int = PATHS
) -> np.ndarray:
    """Random walks with a drift, one a row, and Student-3 shocks or GARCH volatility if asked."""
    shape = paths, SEVENTY_YEARS
    shocks = rng.standard_t(3, shape) / np.sqrt(3) if fat else rng.standard_normal(shape)
    variance = np.ones(paths)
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


def model_paths(rng: np.random.Generator, **model) -> np.ndarray:
    return prices_and_mispricings(rng, **model)[0]


def prices_and_mispricings(
    rng: np.random.Generator,
    *,
    kappa: float,
    beta_gamma: float,
    gamma: float = GAMMA,
    kappa3: float = 0.0,
    months: int = SEVENTY_YEARS,
    assets: int = 1,
    sigma_n: float = SIGMA,
    paths: int = PATHS,
) -> np.ndarray:
    """The paper's Eq. 13 plus a linear drift, along (price or mispricing, path, asset, month)."""
    price, value, trend, last = np.zeros((4, paths, assets))
    history = np.empty((2, paths, assets, months))
    for t in range(-600, months):
        noise, news = sigma_n * rng.standard_normal((2, paths, assets))
        gap = value - price
        pull = kappa * gap + kappa3 * gap**3 + beta_gamma / gamma * np.tanh(gamma * trend)
        trend, last = 0.8 * trend + 0.2 * last, pull + noise
        price, value = price + last, value + news / NOISE_RATIO
        history[..., max(t, 0)] = price + 0.002 * t, price - value
    return history


def null_tests(paths: np.ndarray, **options) -> pd.DataFrame:
    tests = (sl.null_test(as_prices(p.ravel()), seed=i, **options) for i, p in enumerate(paths))
    names = "p_kappa", "p_trend", "p_cubic", "kappa"
    return pd.DataFrame({name: float(test[name]) for name in names} for test in tests)


def share(happened) -> str:
    return f"{float(np.mean(np.asarray(happened))):.1%}"


def calibrations(paths: np.ndarray, **options) -> xr.Dataset:
    cases = {i: {"prices": as_prices(path.ravel())} for i, path in enumerate(paths)}
    return sl.sweep(sl.calibrate, {"path": cases, "method": "likelihood", **options}, workers=1)


def null_cases(rng: np.random.Generator) -> dict[str, np.ndarray]:
    return {
        "Walk, month averages": month_averages(rng, walks(rng)),
        "Walk, month ends": walks(rng),
        "Walk, fat tails": walks(rng, fat=True),
        "Walk, clustered volatility": walks(rng, clustered=True),
        "κ=0.15, βγ=0.6": model_paths(rng, kappa=0.15, beta_gamma=0.6),
    }


def null_table() -> Iterator[tuple[str, ...]]:
    yield "Prices", "Mean reversion found", "Trend found", "Median κ"
    rng = np.random.default_rng(1)
    batches = [null_cases(rng) for _ in range(5)]  # 400 paths cannot tell 6% from 8%
    for name in batches[0]:
        tests = null_tests(np.concatenate([batch[name] for batch in batches]), resamples=39)
        found = share(tests.p_kappa <= 0.05), share(tests.p_trend <= 0.05)
        yield name, *found, f"{tests.kappa.median():.3f}"


def cubic_table() -> Iterator[tuple[str, ...]]:
    yield "Prices", "Cubic pull found"
    rng = np.random.default_rng(2)
    cases = null_cases(rng)
    for kappa, kappa3 in ((0.027, 0), (-0.002, 0.222), (-0.05, 3)):
        paths = model_paths(rng, kappa=kappa, kappa3=kappa3, beta_gamma=0.32)
        cases[f"κ={kappa}, κ₃={kappa3}, βγ=0.32".replace("-", "−")] = paths
    for name, paths in cases.items():
        yield name, share(null_tests(paths, model="cubic", resamples=19).p_cubic <= 0.05)


def trend_table() -> Iterator[tuple[str, ...]]:
    yield "βγ", "γ", "γ·sd(m)", "γ identified", "Fitted βγ", "With γ known", "Right phase"
    rng = np.random.default_rng(5)
    straight = [(beta_gamma, GAMMA) for beta_gamma in (0, 0.32, 0.6, 0.9, 1.3)]
    for beta_gamma, gamma in (*straight, (0.32, 70), (0.6, 60), (1.5, 25), (1.5, 110), (3, 110)):
        paths = model_paths(rng, kappa=US["kappa"], beta_gamma=beta_gamma, gamma=gamma)
        fits, known = calibrations(paths), calibrations(paths, gamma=gamma)
        low, median, high = np.quantile(fits.beta_gamma, [0.05, 0.5, 0.95])
        yield (
            f"{beta_gamma:g}",
            f"{gamma:g}",
            f"{gamma * float(fits.trend.std()):.2f}",
            share(fits.gamma_unidentified == 0),
            f"{median:.2f} ({low:.2f} to {high:.2f})".replace("-", "−"),
            f"{np.median(known.beta_gamma):.2f}",
            share((fits.beta_gamma > CYCLES) == (beta_gamma > CYCLES)),
        )


def band_table() -> Iterator[tuple[str, ...]]:
    yield "Model", "Years", "Last month held", "All months held", "Last width", "Last error"
    rng = np.random.default_rng(6)
    for model, row in US_ROWS.items():
        for years in (25, 70, 150):
            paths, truth = prices_and_mispricings(rng, **row, months=12 * years, paths=200)[:, :, 0]
            fits = [sl.calibrate(as_prices(p), model=model, method="likelihood") for p in paths]
            miss = np.array([fit.mispricing_smoothed for fit in fits]) - truth
            half = 1.96 * np.array([fit.value_smoothed_std for fit in fits])
            held = abs(miss) <= half
            sizes = 2 * np.median(half[:, -1]), np.sqrt(np.mean(miss[:, -1] ** 2))
            yield model, f"{years}", share(held[:, -1]), share(held), *(f"{x:.2f}" for x in sizes)


def flipped(rng: np.random.Generator, returns: pd.DataFrame, together: bool) -> dict:
    """Prices whose demeaned returns have random signs."""
    signs = rng.choice([-1, 1], (len(returns), 1 if together else returns.shape[1]))
    steps = returns.mean() + signs * (returns - returns.mean())
    return {name: np.exp(column.dropna().cumsum()) for name, column in steps.items()}


def ratio_cases(rng: np.random.Generator, sets: int) -> Iterator[tuple[str, float, list[dict]]]:
    """Each case's name, the Σ that its interval should hold, and its sets of assets."""

    def grouped(paths: np.ndarray) -> list[dict]:
        return [dict(enumerate(map(as_prices, group))) for group in paths]

    def walk_sets(assets: int, **noise: bool) -> np.ndarray:
        return walks(rng, paths=sets * assets, **noise).reshape(sets, assets, -1)

    real = sl.assets("long")
    returns = pd.DataFrame({name: np.log(real[name]["prices"]).diff() for name in COMMODITIES})
    for name, together in (("their own signs", False), ("shared signs", True)):
        groups = [flipped(rng, returns, together) for _ in range(sets)]
        yield f"Six commodities, flipped by {name}", COMMODITY_RATIO, groups
    for name, paths in {
        "Six Gaussian walks": walk_sets(6),
        "Twenty Gaussian walks": walk_sets(20)[: sets // 2],
        "Six walks, month averages": month_averages(rng, walk_sets(6)),
        "Six walks, fat tails and clustering": walk_sets(6, fat=True, clustered=True),
    }.items():
        yield name, COMMODITY_RATIO, grouped(paths)
    for name, model in {
        "Seven of the US row, 144 years": US | {"months": LONG, "assets": 7},
        "Six with κ = 0.15, βγ = 0.6": {"kappa": 0.15, "beta_gamma": 0.6, "assets": 6},
    }.items():
        yield name, NOISE_RATIO, grouped(model_paths(rng, **model, paths=sets))


def ratio_table(sets: int = 100) -> Iterator[tuple[str, ...]]:
    yield "Prices", "Drift order", "Pool errs", "With χ² alone", "One asset errs", "Pool bounded"
    for name, truth, groups in ratio_cases(np.random.default_rng(3), sets):
        for order in (None, 1):
            fits = [
                sl.excess_volatility(g, drift_order=order, seed=i) for i, g in enumerate(groups)
            ]
            pooled = [not fit.noise_ratio_low <= truth <= fit.noise_ratio_high for fit in fits]
            own = [(f.own_noise_ratio_low > truth) | (f.own_noise_ratio_high < truth) for f in fits]
            drops = [DROP * fit.sizes["case"] / float(fit.independent_assets) for fit in fits]
            plain = map(ratio_interval, (fit.profile.to_numpy() for fit in fits), drops)
            missed = [not interval.low <= truth <= interval.high for interval in plain]
            bounded = [not fit.unbounded for fit in fits]
            yield name, str(order or "default"), *map(share, (pooled, missed, own, bounded))


def refit_table() -> Iterator[tuple[str, ...]]:
    """Every path gets its own Monte Carlo study, so this checks the coverage that those report."""
    yield "γ", "Parameter", "Truth", "Mean fit", "Standard errors", "Bias-corrected", "As reported"
    rng = np.random.default_rng(4)
    # Paths that shared their seeds would all share one sampling error.
    seeds = xr.DataArray(np.arange(PATHS * 39).reshape(PATHS, 39), dims=("path", "draw"))
    for gamma, truth in ((GAMMA, US), (60, US | {"beta_gamma": 0.6})):
        fits = calibrations(model_paths(rng, **truth, gamma=gamma)).drop_dims("time")
        draws = fits.expand_dims(draw=range(39)).assign(seed=seeds)
        refits = sl.sweep(sl.refit, {}, inputs=draws, workers=1)
        summary = sl.summarise_refits(refits.drop_vars("seed").rename(draw="seed"))
        for name, value in (truth | {"sigma_n": SIGMA}).items():
            row = summary.sel(parameter=name)
            hessian = share(abs(fits[name] - value) <= 1.96 * fits[f"{name}_se"])
            corrected = share((row.low <= value) & (value <= row.high))
            mean = f"{float(fits[name].mean()):.3g}"
            reported = share(row.coverage) if row.coverage.notnull().all() else "open"
            yield f"{gamma:g}", f"`{name}`", f"{value:g}", mean, hessian, corrected, reported


TABLES = {
    "null": null_table,
    "cubic": cubic_table,
    "trend": trend_table,
    "band": band_table,
    "ratio": ratio_table,
    "refit": refit_table,
}


def main(names: list[str]) -> None:
    for name in names or TABLES:
        for index, row in enumerate(TABLES[name]()):
            print(
                f"| {' | '.join(row)} |" + ("" if index else f"\n{'|---' * len(row)}|"), flush=True
            )
        print()


if __name__ == "__main__":
    main(sys.argv[1:])
