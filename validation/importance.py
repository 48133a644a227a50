"""Errors and coverage of `importance` and `find_region`, where the answers are known."""

import functools
import itertools
import math
import sys

import numpy as np
import pandas as pd
import xarray as xr
from scipy import signal, stats

import sweeplab as sl
from validation.sensitivity import KNOWN, Known

STUDIES = 100
SIZES = (512, 4096)
WEIGHTS = np.array([1.0, 1.0, 2.0, 0.0])
COVARIANCE = np.array([[1, 0, 0, 0], [0, 1, 0.7, 0], [0, 0.7, 1, -0.5], [0, 0, -0.5, 1.0]])
PLANTED = {"x1": (0.2, 0.7), "x4": (0.0, 0.4), "x6": (0.5, 1.0)}


def runs(known: Known, samples: int, seed: int, even: bool = True) -> pd.DataFrame:
    """A table of runs, at Sobol' points or at random ones."""
    rng = np.random.default_rng(seed)
    at_random = {name: rng.uniform(*ends, samples) for name, ends in known.bounds.items()}
    table = sl.design(known.bounds, samples, seed=seed) if even else pd.DataFrame(at_random)
    arguments = {name: table[name].to_numpy() for name in table}
    if len(known.bounds) in (4, 5):  # the noisy ones
        arguments["seed"] = rng.integers(2**30, size=samples)
    return table.assign(y=known.function(**arguments)["y"])


def gaussian_runs(samples: int, seed: int, noise: float, covariance=COVARIANCE) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    points = rng.multivariate_normal(np.zeros(4), covariance, samples)
    y = points @ WEIGHTS + noise * rng.normal(size=samples)
    return pd.DataFrame(points, columns=["a", "b", "c", "d"]).assign(y=y, seed=range(samples))


def chain_runs(samples: int, seed: int, autocorrelation: float) -> pd.DataFrame:
    """The independent normal inputs, each drawn by an autoregression as a Markov chain would."""
    steps = np.random.default_rng(seed).normal(size=(samples, 4))
    steps[1:] *= math.sqrt(1 - autocorrelation**2)
    points = signal.lfilter([1], [1, -autocorrelation], steps, axis=0)
    return pd.DataFrame(points, columns=["a", "b", "c", "d"]).assign(y=points @ WEIGHTS)


def gaussian_shapley(noise: float) -> np.ndarray:
    """Averaged over every order, what each input adds to the variance of the conditional mean."""

    def explained(known: tuple[int, ...]) -> float:
        shared = (COVARIANCE @ WEIGHTS)[[*known]]
        return shared @ np.linalg.solve(COVARIANCE[np.ix_(known, known)], shared) if known else 0

    shares = np.zeros(4)
    for order in itertools.permutations(range(4)):
        shares[[*order]] += np.diff([explained(order[:k]) for k in range(5)])
    return shares / math.factorial(4) / (WEIGHTS @ COVARIANCE @ WEIGHTS + noise**2)


@functools.cache
def gaussian_shifts() -> dict[str, np.ndarray]:
    """Delta and PAWN of independent normal inputs, by quadrature."""
    y, x = np.linspace(-15, 15, 1501)[:, None], stats.norm.ppf((np.arange(1000) + 0.5) / 1000)
    whole, deltas, pawns = stats.norm(0, np.linalg.norm(WEIGHTS)), [], []
    for weight in WEIGHTS:
        given = stats.norm(weight * x, np.sqrt(whole.var() - weight**2))
        deltas.append(np.abs(given.pdf(y) - whole.pdf(y)).sum(axis=0).mean() * 0.02 / 2)
        slices = given.cdf(y).reshape(len(y), 10, -1).mean(axis=-1)
        pawns.append(np.median(np.abs(slices - whole.cdf(y)).max(axis=0)))
    return {"delta": np.array(deltas), "pawn": np.array(pawns)}


def noisy_grid(seeds: int, seed: int) -> tuple[xr.Dataset, dict[str, np.ndarray]]:
    """y = 2a + ab + (1 + c) × noise, on a grid; and its true indices."""
    axis = np.linspace(-1, 1, 5)
    grid = xr.Dataset(coords={"a": axis, "b": axis, "c": axis, "seed": range(seeds)})
    noise = np.random.default_rng(seed).normal(size=(5, 5, 5, seeds))
    grid["y"] = 2 * grid.a + grid.a * grid.b + (1 + grid.c) * xr.DataArray(noise, grid.coords)
    parts = {
        "first_order": [2, 0, 0],
        "total_order": [2.25, 0.25, 0],
        "noise_effect": [0, 0, 0.5],
        "noise_share": 1.5,
    }
    return grid, {name: np.array(part) / 3.75 for name, part in parts.items()}


def planted_runs(samples: int, seed: int, flipped: float = 0.0) -> pd.DataFrame:
    """A box that restricts 3 of 8 parameters, with a share of the answers flipped."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.random((samples, 8)), columns=[f"x{i}" for i in range(8)])
    inside = np.all([table[name].between(*ends) for name, ends in PLANTED.items()], axis=0)
    return table.assign(hit=inside ^ (rng.random(samples) < flipped))


def inputs(table: pd.DataFrame) -> list[str]:
    return [name for name in table if name not in ("y", "hit", "seed")]


def ranked(table: pd.DataFrame, **options) -> xr.Dataset:
    return sl.importance(table, "y", parameters=inputs(table), **options)


def boxed(table: pd.DataFrame) -> xr.Dataset:
    return sl.find_region(table, "hit", parameters=inputs(table))


def _row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def _score(name: str, size: int, found: list[xr.Dataset], truths: dict[str, np.ndarray]) -> None:
    for index, truth in truths.items():
        value, low, high = (
            np.array([one[index + end] for one in found]).reshape(len(found), -1)
            for end in ("", "_low", "_high")
        )
        held, errors = (low <= truth + 1e-9) & (truth <= high + 1e-9), abs(value - truth).max(1)
        shares = f"{held.mean():.1%}", f"{held.mean(axis=0).min():.0%}"
        figures = f"{np.median(errors):.3f}", f"{(errors <= 0.03).mean():.0%}"
        _row(name, f"`{index}`", f"{size:,}", *shares, *figures)


def indices(studies: int) -> None:
    _row(
        "Function", "Index", "Cells", "Coverage", "Worst parameter's", "Median error", "Within 0.03"
    )
    print("|---" * 7 + "|")
    seeds, unused = range(studies), []
    for size in SIZES:
        for name, even in (
            *(("Ishigami", True), ("Sobol g", True)),
            *(("Sobol g", False), ("Ishigami, noisy", False)),
        ):
            found = [ranked(runs(KNOWN[name], size, seed, even)) for seed in seeds]
            truth = {"first_order": KNOWN[name].indices["first_order"]}
            _score(f"{name}, {'Sobol points' if even else 'at random'}", size, found, truth)
        unused += [one.influential.sel(parameter="unused").item() for one in found]
        for noise in (0, 2):
            found = [ranked(gaussian_runs(size, seed, noise)) for seed in seeds]
            truth = {"shapley": gaussian_shapley(noise)}
            _score("Correlated normal" + ", noisy" * bool(noise), size, found, truth)
        found = [ranked(gaussian_runs(size, seed, 0, np.eye(4))) for seed in seeds]
        _score("Independent normal", size, found, gaussian_shifts())
        unused += [one.influential.sel(parameter="d").item() for one in found]
    for autocorrelation in (0.5, 0.9, 0.98):
        found = [ranked(chain_runs(SIZES[1], seed, autocorrelation)) for seed in seeds]
        truth = {"first_order": WEIGHTS**2 / np.sum(WEIGHTS**2)}
        _score(f"Chain, autocorrelation {autocorrelation}", SIZES[1], found, truth)
        unused += [one.influential.sel(parameter="d").item() for one in found]
    for count in (6, 32):
        found = [sl.importance(noisy_grid(count, seed)[0], "y") for seed in seeds]
        _score(f"Grid with {count} seeds", 125 * count, found, noisy_grid(count, 0)[1])
    print(f"\nAn unused parameter was called influential in {sum(unused)} of {len(unused)}.\n")


def regions(studies: int) -> None:
    _row(
        *("Cells", "Flipped", "Right parameters", "Coverage", "Density", "Both 90%"),
        *("Coverage's interval holds", "Density's interval holds"),
    )
    print("|---" * 8 + "|")
    for size, flipped in ((500, 0), (4096, 0), (4096, 0.05), (4096, 0.5)):
        fresh, rows = planted_runs(200_000, 10**6, flipped), []
        for seed in range(studies):
            found = boxed(planted_runs(size, seed, flipped))
            named = found.parameter[found.restricted].values.tolist()
            inside = np.ones(len(fresh), bool)
            for name in named:
                inside &= fresh[name].between(
                    *(found[end].loc[name].item() for end in ("low", "high"))
                )
            truths = {"coverage": inside[fresh.hit].mean(), "density": fresh.hit[inside].mean()}
            held = [
                found[f"{n}_low"] - 1e-9 <= t <= found[f"{n}_high"] + 1e-9
                for n, t in truths.items()
            ]
            is_right = named == ([*PLANTED] if flipped < 0.5 else [])
            rows.append([is_right, *truths.values(), min(truths.values()) >= 0.9, *held])
        _row(f"{size:,}", f"{flipped:.0%}", *(f"{share:.0%}" for share in np.mean(rows, axis=0)))


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else STUDIES
    indices(count)
    regions(count)
