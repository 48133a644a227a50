"""Errors and interval coverage of `sensitivity`, on functions whose indices are known."""

import inspect
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

import sweeplab as sl
from sweeplab.exploration.factors import read_factors, read_groups
from sweeplab.exploration.intervals import estimate_with_margins
from sweeplab.exploration.methods import Estimates, Morris, Sobol

REPEATS = 200
SIZES = (64, 512, 4096)
_G_WEIGHTS = np.array([0, 1, 4.5, 9, 99, 99])
_STEPS = np.array([0.3, 0.5, 0.8])
_NOISE = 3.0


class Known(NamedTuple):
    """A function, with the parts of its variance that each input causes alone and in all."""

    function: Callable[..., dict]
    bounds: dict[str, tuple[float, float]]
    alone: np.ndarray
    in_all: np.ndarray
    variance: float

    @property
    def indices(self) -> dict[str, np.ndarray]:
        return {
            "first_order": self.alone / self.variance,
            "total_order": self.in_all / self.variance,
        }


def uniform_draws(seeds):
    """One uniform number for each seed."""
    hashes = pd.util.hash_array(pd.util.hash_array(np.atleast_1d(seeds).astype(np.int64)))
    return ((hashes >> 12) + 0.5) / 2**52


def normal_draws(seeds):
    """One standard normal for each seed."""
    return ndtri(uniform_draws(seeds))


def _ishigami(x1, x2, x3):
    return np.sin(x1) * (1 + 0.1 * x3**4) + 7 * np.sin(x2) ** 2


@sl.batched
def ishigami(x1, x2, x3):
    return {"y": _ishigami(x1, x2, x3)}


@sl.batched
def ishigami_with_hole(x1, x2, x3):
    return {"y": np.where((x1 > 2.9) & (x2 > 2.9), np.nan, _ishigami(x1, x2, x3))}


@sl.batched
def noisy_ishigami(x1, x2, x3, unused, seed=0):
    return {"y": _ishigami(x1, x2, x3) + _NOISE * normal_draws(seed)}


@sl.batched
def restless_ishigami(x1, x2, x3, volatility, burn_in, seed=0):
    """`volatility` only scales the noise, and `burn_in` only shifts its stream."""
    noise = normal_draws(seed * 2**20 + (burn_in * 2**20).astype(int))
    return {"y": _ishigami(x1, x2, x3) + volatility * noise}


@sl.batched
def sobol_g(x1, x2, x3, x4, x5, x6):
    x = np.stack([x1, x2, x3, x4, x5, x6], axis=1)
    return {"y": ((abs(4 * x - 2) + _G_WEIGHTS) / (1 + _G_WEIGHTS)).prod(axis=1)}


@sl.batched
def in_a_box(x1, x2, x3):
    return {"y": (np.stack([x1, x2, x3], axis=1) < _STEPS).all(axis=1)}


def _product(function: Callable[..., dict], variances: np.ndarray) -> Known:
    """A product of one factor an input, given each factor's variance over its squared mean."""
    whole = np.prod(1 + variances)
    bounds = {f"x{i + 1}": (0.0, 1.0) for i in range(len(variances))}
    return Known(function, bounds, variances, variances * whole / (1 + variances), whole - 1)


_ALONE = np.array([(1 + 0.1 * np.pi**4 / 5) ** 2 / 2, 49 / 8, 0])
ISHIGAMI_INTERACTION = 0.01 * np.pi**8 * (1 / 18 - 1 / 50)
ISHIGAMI = Known(
    ishigami,
    dict.fromkeys(["x1", "x2", "x3"], (-np.pi, np.pi)),
    _ALONE,
    _ALONE + ISHIGAMI_INTERACTION * np.array([1, 0, 1]),
    _ALONE.sum() + ISHIGAMI_INTERACTION,
)
KNOWN = {
    "Ishigami": ISHIGAMI,
    "Sobol g": _product(sobol_g, 1 / (3 * (1 + _G_WEIGHTS) ** 2)),
    "Ishigami, NaN corner": ISHIGAMI._replace(function=ishigami_with_hole),
    "Ishigami, noisy": Known(
        noisy_ishigami,
        ISHIGAMI.bounds | {"unused": (0.0, 1.0)},
        np.append(ISHIGAMI.alone, 0),
        np.append(ISHIGAMI.in_all, 0),
        ISHIGAMI.variance + _NOISE**2,
    ),
    "Ishigami, restless": Known(
        restless_ishigami,
        ISHIGAMI.bounds | {"volatility": (0.0, 6.0), "burn_in": (0.0, 1.0)},
        np.append(ISHIGAMI.alone, [0, 0]),
        np.append(ISHIGAMI.in_all, [0, 0]),
        ISHIGAMI.variance + 6**2 / 3,
    ),
    "Yes or no": _product(in_a_box, (1 - _STEPS) / _STEPS),
}


def make_design(bounds: dict, samples: int, seed: int, noisy: bool, kind: str) -> Morris | Sobol:
    factors = read_factors(bounds)
    settings = factors, read_groups(None, factors), seed, "seed" if noisy else None
    if kind == "morris":
        return Morris(*settings, blocks=samples, levels=4)
    return Sobol(*settings, blocks=samples, pairs=kind == "pairs")


def study(
    known: Known, samples: int, seed: int, kind: str = "sobol"
) -> tuple[Estimates, Estimates]:
    """The indices and margins that `sensitivity` reports, without the cost of a cube each time."""
    noisy = "seed" in inspect.signature(known.function).parameters
    design = make_design(known.bounds, samples, seed, noisy, kind)
    table = design.table()
    values = known.function(**{name: table[name].to_numpy() for name in table})["y"]
    values, _ = design.split(values.astype(float))
    return estimate_with_margins(design, values, np.isfinite(values).all(axis=(1, 2)))


def repeat(known: Known, samples: int, seed: int) -> tuple[float, np.ndarray]:
    """The largest error of one study, and which of its intervals hold the truth."""
    found, margins = study(known, samples, seed)
    errors = {name: abs(found[name] - truth) for name, truth in known.indices.items()}
    held = [error <= margins[name] for name, error in errors.items()]
    return np.max(list(errors.values())), np.concatenate(held)


def exact_morris(known: Known) -> Estimates:
    """Morris's measures from every step that the lattice of four levels allows."""
    axes = np.meshgrid(*(np.linspace(*ends, 4) for ends in known.bounds.values()), indexing="ij")
    y = known.function(*(axis.ravel() for axis in axes))["y"].reshape(axes[0].shape)
    steps = [(y.take([2, 3], i) - y.take([0, 1], i)).ravel() for i in range(y.ndim)]
    effects = np.array(steps) / (2 / 3)
    return {"mu_star": abs(effects).mean(1), "mu": effects.mean(1), "sigma": effects.std(1)}


def other_coverage() -> None:
    noisy, smooth = KNOWN["Ishigami, noisy"], KNOWN["Sobol g"]
    pairs = np.zeros((4, 4))
    pairs[0, 2] = pairs[2, 0] = ISHIGAMI_INTERACTION / noisy.variance
    np.fill_diagonal(pairs, np.nan)
    truths = {"second_order": pairs, "noise_share": np.array(_NOISE**2 / noisy.variance)}
    sizes = np.array([0, 0, 0, 6**2 / 12, 0]) / KNOWN["Ishigami, restless"].variance
    slopes = {"noise_effect": np.array([0, 0, 0, 6.0, 0])}
    cases = [
        ("Ishigami, noisy", "pairs", truths),
        ("Ishigami, restless", "sobol", {"noise_effect": sizes}),
        ("Sobol g", "morris", exact_morris(smooth)),
        ("Ishigami, restless", "morris", slopes),
    ]
    print("\n| Function | Index | Samples | Coverage | Worst index's |\n" + "|---" * 5 + "|")
    for name, kind, truths in cases:
        for samples in SIZES[:2]:
            studies = [study(KNOWN[name], samples, seed, kind) for seed in range(REPEATS)]
            for index, truth in truths.items():
                held = [abs(one[index] - truth) <= margin[index] + 1e-12 for one, margin in studies]
                shares = np.mean(held, axis=0)[np.isfinite(truth)]
                cells = name, f"`{index}`", samples, f"{shares.mean():.1%}", f"{shares.min():.1%}"
                print(f"| {' | '.join(map(str, cells))} |", flush=True)


def main() -> None:
    print("| Function | Samples | Coverage | Worst index's | Median error | Within 0.02 |")
    print("|---" * 6 + "|")
    for name, known in KNOWN.items():
        for samples in SIZES:
            repeats = (repeat(known, samples, seed) for seed in range(REPEATS))
            errors, held = map(np.array, zip(*repeats, strict=True))
            print(
                f"| {name} | {samples:,} | {held.mean():.1%} | {held.mean(axis=0).min():.1%} "
                f"| {np.median(errors):.3f} | {(errors <= 0.02).mean():.1%} |",
                flush=True,
            )
    other_coverage()


if __name__ == "__main__":
    main()
