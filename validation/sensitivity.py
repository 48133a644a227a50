"""Errors and interval coverage of `sensitivity`, on functions whose indices are known."""

import hashlib
import inspect
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

import sweeplab as sl
from sweeplab.exploration.intervals import estimate_with_margins
from sweeplab.exploration.methods import Estimates, Morris, Sobol
from sweeplab.exploration.ranges import read_ranges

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


def normal_draws(seeds):
    """One standard normal for each seed."""
    distinct, places = np.unique(seeds, return_inverse=True)
    digests = b"".join(hashlib.sha256(seed.tobytes()).digest()[:4] for seed in distinct)
    return ndtri((np.frombuffer(digests, "<u4") + 0.5) / 2**32)[places]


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
    "Yes or no": _product(in_a_box, (1 - _STEPS) / _STEPS),
}


def study(
    known: Known, samples: int, seed: int, kind: str = "sobol"
) -> tuple[Estimates, Estimates]:
    """The indices and margins that `sensitivity` reports, without the cost of a cube each time."""
    noisy = "seed" in inspect.signature(known.function).parameters
    size = len(known.bounds), samples, seed, noisy
    design = Morris(*size, levels=4) if kind == "morris" else Sobol(*size, pairs=kind == "pairs")
    table = design.table(read_ranges(known.bounds, "bounds"), seed)
    values = known.function(**{name: table[name].to_numpy() for name in table})["y"]
    values, _ = design.split(values.astype(float))
    return estimate_with_margins(design, values, np.isfinite(values).all(axis=1))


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
    cases = [("Ishigami, noisy", "pairs", truths), ("Sobol g", "morris", exact_morris(smooth))]
    print("\n| Function | Index | Samples | Coverage | Worst index's |\n" + "|---" * 5 + "|")
    for name, kind, truths in cases:
        for samples in SIZES[:2]:
            studies = [study(KNOWN[name], samples, seed, kind) for seed in range(REPEATS)]
            for index, truth in truths.items():
                held = [abs(found[index] - truth) <= margin[index] for found, margin in studies]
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
