"""Coverage of `match_moments`' intervals and the size of its J test, on simulated series."""

import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import signal

import sweeplab as sl
from validation.sensitivity import normal_draws

STUDIES = 100


class Case(NamedTuple):
    function: Callable[..., dict]
    bounds: dict[str, tuple]
    truth: dict[str, float]
    fixed: dict[str, object]


def autoregression(phi, a, b, mean, seed):
    """An AR(1) whose noise has the size a × b, so that neither of the two is identified."""
    shocks = np.random.default_rng(seed).standard_normal(600)
    x = signal.lfilter([a * b], [1, -phi], shocks)[100:]
    centred = x - x.mean()
    lags = np.array([centred[k:] @ centred[:-k] for k in (1, 2, 5)]) / (centred @ centred)
    return {
        "level": mean + x.mean(),
        "spread": x.std(),
        "step": abs(np.diff(x)).mean(),
        "acf": lags,
    }


@sl.batched
def scaled(mu, sd, seed=0):
    """The mean of 196 draws, which says nothing of their deviation."""
    return {"mean": mu + sd * normal_draws(seed).squeeze() / 14}


@sl.batched
def traded_off(mu, a, b, seed=0):
    """Only a × b is identified, and a alone sets the noise in the mean."""
    mean = mu + a * normal_draws(2 * seed).squeeze() / 14
    return {"mean": mean, "product": a * b + 0.05 * normal_draws(2 * seed + 1).squeeze()}


CASES = {
    "Mean, with a scale": Case(
        scaled, {"mu": (-5, 5), "sd": (0.1, 10, "log")}, {"mu": 1.0, "sd": 9.0}, {}
    ),
    "Mean, with a product": Case(
        traded_off,
        {"mu": (-5, 5), "a": (0.2, 5), "b": (0.2, 5)},
        {"mu": 1.0, "a": 4.0, "b": 0.25},
        {},
    ),
    "AR(1), with a product": Case(
        autoregression,
        {"phi": (-0.5, 0.98), "a": (0.2, 3), "b": (0.2, 3), "mean": (-5, 5)},
        {"phi": 0.7, "a": 1.0, "b": 0.8, "mean": 1.0},
        {},
    ),
    "Franke–Westerhoff": Case(
        sl.models.franke_westerhoff.stylised_facts,
        {"phi": (0.01, 1), "chi": (0, 5), "sigma_f": (0.2, 1.2), "sigma_c": (1.2, 5)},
        {"phi": 0.12, "chi": 1.5, "sigma_f": 0.758, "sigma_c": 2.087},
        {"duration": 6000},
    ),
}


def study(case: Case, seed: int):
    target = case.function(**case.truth, **case.fixed, seed=2**31 + seed)
    options = {"fixed": case.fixed, "seed": seed, "workers": 1, "progress": False}
    return sl.match_moments(case.function, case.bounds, target, **options)


def report(name: str, case: Case, studies: int) -> None:
    fits = [study(case, seed) for seed in range(studies)]

    def column(result: str) -> np.ndarray:
        return np.array([fit[result] for fit in fits])

    truth = np.array([case.truth[parameter] for parameter in case.bounds])
    identified, held = column("identified"), (column("low") <= truth) & (truth <= column("high"))
    widths = np.median(column("high") - column("low"), axis=0)
    for i, parameter in enumerate(case.bounds):
        own = identified[:, i]
        cover = f"{held[own, i].mean():.0%}" if own.any() else "–"
        cells = (
            name,
            f"`{parameter}`",
            f"{truth[i]:g}",
            f"{own.mean():.0%}",
            cover,
            f"{widths[i]:.2g}",
            f"{held[:, i].mean():.0%}",
        )
        print(f"| {' | '.join(cells)} |")
    print(
        f"\n{name}: J rejects {(column('j_p_value') < 0.05).mean():.0%} at 5%; "
        f"{column('converged').mean():.0%} converged; "
        f"{np.mean([fit.evaluations for fit in fits]):,.0f} runs a fit.\n",
        flush=True,
    )


if __name__ == "__main__":
    for name, case in CASES.items():
        print("| Model | Parameter | Truth | Identified | Coverage | Median width | Of all fits |")
        print("|---" * 7 + "|")
        report(name, case, int(sys.argv[1]) if sys.argv[1:] else STUDIES)
