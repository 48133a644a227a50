"""How well `refine` places the boundary of a noisy result, on planes whose true map is known."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import sweeplab as sl
from validation.sensitivity import normal_draws, uniform_draws

STUDIES = 100


class Plane(NamedTuple):
    function: Callable[..., dict]
    ranges: dict[str, tuple[float, float]]
    level: float | None
    is_inside: Callable[..., np.ndarray]  # the truth, for the second of the two regions


@sl.batched
def outbreak(beta, gamma, seed=0):
    """One case starts a large outbreak with probability 1 - 1/R0, as in a branching process."""
    return {"y": uniform_draws(seed) < 1 - gamma / beta}


@sl.batched
def disc(x, z, noise, seed=0):
    return {"y": -np.hypot(x, z) + noise * normal_draws(seed)}


def _disc(noise: float) -> Plane:
    function = sl.batched(lambda x, z, seed=0: disc(x, z, noise, seed))
    return Plane(function, {"x": (-1, 1), "z": (-1, 1)}, -0.7, lambda x, z: np.hypot(x, z) < 0.7)


_RATES = {"beta": (0.1, 1.0), "gamma": (0.05, 0.4)}
PLANES = {
    "Outbreak, as a class": Plane(outbreak, _RATES, None, lambda beta, gamma: beta > 2 * gamma),
    "Outbreak, at a chance of 0.2": Plane(outbreak, _RATES, 0.2, lambda b, g: 0.8 * b > g),
    "Disc, noise 0.5": _disc(0.5),
    "Disc, noise 0.05": _disc(0.05),
}


def study(plane: Plane, seed: int, resolution: int = 256) -> dict[str, float]:
    options = {"level": plane.level, "resolution": resolution, "workers": 1, "progress": False}
    found = sl.refine(plane.function, plane.ranges, "y", seed=seed, **options)
    truth = plane.is_inside(*np.meshgrid(*(found[name] for name in plane.ranges), indexing="ij"))
    edge = truth[1:] != truth[:-1]
    region = found.isel(region=1)
    return {
        "error": abs(float(region.area_share) - truth.mean()),
        "margin": float(region.area_share_high - region.area_share),
        "area held": bool(region.area_share_low <= truth.mean() <= region.area_share_high),
        "boundary held": (found.uncertain.values[1:] | found.uncertain.values[:-1])[edge].mean(),
        "one curve": len(np.unique(found.curve)) == 1,
        "runs": found.evaluations,
    }


def main(studies: int = STUDIES) -> None:
    print(
        "| Plane | Area: mean error | Margin | Coverage | Boundary in the band | One curve | Runs |"
    )
    print("|---" * 7 + "|")
    for name, plane in PLANES.items():
        *shares, runs = np.mean([[*study(plane, seed).values()] for seed in range(studies)], axis=0)
        print(f"| {name} | {' | '.join(f'{s:.1%}' for s in shares)} | {runs:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
