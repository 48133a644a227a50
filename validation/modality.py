"""Size and power of the modality tests. `python -m validation.modality [series] [filtered]`."""

import sys
from collections.abc import Callable, Iterator

import numpy as np
from scipy.signal import lfilter
from scipy.special import ndtr

import sweeplab as sl
from sweeplab.analyses.chiarella.assessment.filter_test import filter_test
from sweeplab.numerics.calibration.fit import Options, fit_model
from sweeplab.numerics.modality.copula import copula_test
from sweeplab.numerics.modality.silverman import silverman_test

LEVELS = (0.02, 0.05)
BURN_IN = 1000
MONTHS = 1700
PARAMETERS = ("kappa", "kappa3", "beta", "gamma", "alpha", "sigma_n", "noise_ratio")


def row_of(table: str, asset: str) -> dict[str, float]:
    return {name: sl.published(table)[asset][name] for name in PARAMETERS}


FLAT = row_of("table5", "US") | {"kappa": 0.0, "beta": 0.0}  # its density is exp(−cδ⁴)


def autoregression(shocks: np.ndarray, phi: float) -> np.ndarray:
    return lfilter([np.sqrt(1 - phi**2)], [1, -phi], shocks)


PLATEAUS = {  # densities, as functions of the distance from the centre
    "Plateau with a tenth in long tails": lambda x: np.where(x < 1, 1, 0.1 * np.exp(1 - x)),
    "Plateau with 2% just outside": lambda x: np.select([x < 1, x < 1.35], [1, 0.06]),
    "Trapezoid": lambda x: np.clip(3.5 - 2.5 * x, 0, 1),
    "Flat top and fat tails, 1/(1 + x⁶)": lambda x: 1 / (1 + x**6),
}
SHOULDERS = {  # densities of points from zero up
    "Peak at one end of a plateau": lambda x: np.interp(x, [0, 1, 2, 10, 11], [0, 2, 1, 1, 0]),
    "Spike of 24% at one end of a plateau": lambda x: np.select([x < 0.5, x < 10], [6, 1]),
}


def with_density(
    gaussian: np.ndarray, density: Callable[[np.ndarray], np.ndarray], lowest: float = -30
) -> np.ndarray:
    points = np.linspace(lowest, 30, 60_001)
    mass = np.cumsum(density(np.abs(points)))
    return np.interp(ndtr(gaussian), mass / mass[-1], points)


def mispricings(model: dict[str, float], paths: int, months: int = MONTHS) -> np.ndarray:
    path = sl.trajectory(**model, months=BURN_IN + months, seed=np.arange(paths))
    return path.mispricing.to_numpy()[:, -months:]


def series(paths: int) -> Iterator[tuple[str, str, np.ndarray]]:
    generator, shape = np.random.default_rng(2025), (paths, BURN_IN + MONTHS)
    many = 2 * paths  # of independent samples, which are short
    gaussian = autoregression(generator.standard_normal(shape), 0.97)[:, BURN_IN:]
    fat = autoregression(generator.standard_t(4, shape), 0.97)[:, BURN_IN:]
    yield "Gaussian AR(1), φ = 0.97", "one", gaussian
    yield "The same, rounded to whole deviations", "one", gaussian.round()
    yield "The same, with one far outlier", "one", np.where(np.arange(MONTHS) == 9, 1e9, gaussian)
    yield "AR(1) with Student-4 noise", "one", fat
    yield "Flat top: US with κ = β = 0", "one", mispricings(FLAT, paths)
    yield "The same, 500 months", "one", mispricings(FLAT, paths, 500)
    yield "Uniform, φ = 0.97", "one", ndtr(gaussian)
    for size, phi in ((500, 0.97), (MONTHS, 0.99)):
        scores = autoregression(generator.standard_normal(shape), phi)[:, -size:]
        yield f"Uniform, φ = {phi}, {size:,} points", "one", ndtr(scores)
    for size in (100, 300, 1000):
        yield f"Uniform, {size:,} independent points", "one", generator.random((many, size))
    for name, density in PLATEAUS.items():
        yield f"{name}, φ = 0.97", "one", with_density(gaussian, density)
        independent = with_density(generator.standard_normal((many, 300)), density)
        yield "The same, 300 independent points", "one", independent
    for size, gap, share in ((100, 3.2, 0.5), (300, 3.2, 0.5), (300, 3.7, 0.2)):
        mixture = generator.normal(gap * (generator.random((many, size)) < share))
        name = f"Two Gaussians {gap} apart, {share:.0%} in one, {size} independent points"
        yield name, "two", mixture
    for asset, dip in (("US", 2), ("AUBND", 24), ("AU", 52), ("CORN", 66)):
        yield f"{asset}, dip {dip}%", "two", mispricings(row_of("table5", asset), paths)
    for name, density in SHOULDERS.items():
        yield f"{name}, φ = 0.97", "one", with_density(gaussian, density, lowest=0)
        for size in (300, 1500):
            independent = with_density(generator.standard_normal((many, size)), density, lowest=0)
            yield f"The same, {size:,} independent points", "one", independent
    spike = SHOULDERS["Spike of 24% at one end of a plateau"]
    for size, phi in ((500, 0.97), (MONTHS, 0.99)):
        scores = autoregression(generator.standard_normal(shape), phi)[:, -size:]
        yield f"The same, φ = {phi}, {size:,} points", "one", with_density(scores, spike, lowest=0)
    yield "The same, from the Student-4 AR(1)", "one", with_density(fat / np.sqrt(2), spike, 0)
    for size, gap in ((30, 8), (100, 5)):
        mixture = generator.normal(gap * (generator.random((many, size)) < 0.5))
        yield f"Two Gaussians {gap} apart, 50% in one, {size} independent points", "two", mixture


def log_prices(model: dict[str, float], paths: int, months: int, clustering: float) -> np.ndarray:
    """The monthly map at lag 1, whose log volatility has the deviation `clustering`."""
    kappa, kappa3, beta, gamma, alpha, sigma_n, noise_ratio = (model[name] for name in PARAMETERS)
    shocks = np.random.default_rng(2026).standard_normal((3, 2 * paths, BURN_IN + months))
    shocks[0] *= np.exp(clustering * autoregression(shocks[2], 0.9) - clustering**2)
    prices = np.zeros(shocks.shape[1:])
    value = trend = last = price = np.zeros(2 * paths)
    with np.errstate(all="ignore"):  # a path that escapes is left out
        for t in range(BURN_IN + months):
            gap = value - price
            change = kappa * gap + kappa3 * gap**3 + beta * np.tanh(gamma * trend)
            change += sigma_n * shocks[0, :, t]
            trend, last = trend + alpha * (last - trend), change
            prices[:, t] = price = price + change
            value = value + sigma_n / noise_ratio * shocks[1, :, t]
    return prices[np.abs(prices).max(axis=1) < 100][:paths, BURN_IN:]


def rates(p_values: np.ndarray) -> str:
    """One cell for each column of p-values."""
    cells = (" / ".join(f"{np.mean(p <= level):.1%}" for level in LEVELS) for p in p_values.T)
    return " | ".join(cells)


def report_series(paths: int = 500, resamples: int = 199) -> None:
    print("| Series | Modes | Copula (default) | Silverman |\n|---|---|---|---|")
    for name, modes, samples in series(paths):
        p_values = [
            [
                float(sl.modality_test(x, method=method, resamples=resamples, seed=seed).p_value)
                for method in ("copula", "silverman")
            ]
            for seed, x in enumerate(samples)
        ]
        print(f"| {name} | {modes} | {rates(np.array(p_values))} |", flush=True)


def report_filtered(resamples: int = 99) -> None:
    linear = row_of("table3", "US")
    truths = (
        ("Flat top, volatility clustering", "one", FLAT, 500, 300, 0.45),
        ("Linear US, volatility clustering", "one", linear, 600, 300, 0.45),
        ("Random walk", "none", linear | {"kappa": 0.0, "beta": 0.0}, 500, 300, 0.0),
        ("LCATTLE", "one", row_of("table5", "LCATTLE"), 600, 300, 0.0),
        ("Flat top", "one", FLAT, 500, 300, 0.0),
        ("Flat top", "one", FLAT, MONTHS, 200, 0.0),
        ("AU", "two", row_of("table5", "AU"), MONTHS, 100, 0.0),
    )
    tests = [
        f"{test}, {kind}"
        for test in ("Filter", "Copula", "Silverman")
        for kind in ("filtered", "smoothed")
    ]
    print(f"| Model | Modes | Months | Paths | {' | '.join(tests)} |\n" + "|---" * 10 + "|")
    for name, modes, model, months, paths, clustering in truths:
        options = Options("cubic", noise_ratio=model["noise_ratio"])
        p_values = []
        for seed, prices in enumerate(log_prices(model, paths, months, clustering)):
            fit = fit_model(prices, options)
            values = fit.values()
            pair = fit.series.prices - values.filtered, fit.series.prices - values.smoothed
            p_values.append(
                [*filter_test(prices, options, resamples, seed)]
                + [copula_test(x, 1, resamples, seed).p_value for x in pair]
                + [silverman_test(x, 1, resamples, seed).p_value for x in pair]
            )
        cells = f"{name} | {modes} | {months:,} | {len(p_values)} | {rates(np.array(p_values))}"
        print(f"| {cells} |", flush=True)


if __name__ == "__main__":
    reports = {"series": report_series, "filtered": report_filtered}
    for chosen in sys.argv[1:] or reports:
        reports[chosen]()
        print()
