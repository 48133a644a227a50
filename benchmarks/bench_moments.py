"""Four parameters of Franke and Westerhoff's model, by `match_moments` and by black-it.

black-it pins older libraries. Install it and numba in another environment, and name that one's
Python in BLACK_IT_PYTHON.
"""

import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import sweeplab as sl
from benchmarks.measure import Ratio, cpu_seconds
from sweeplab.numerics.return_moments import NAMES
from validation.moments import CASES

CASE = CASES["Franke–Westerhoff"]
SERIES = 3  # one loss is too much a matter of luck


def simulated(parameters: dict[str, float]) -> np.ndarray:
    """[run, moment], under seeds that neither search has used."""
    runs = CASE.function(**parameters, **CASE.fixed, seed=2**40 + np.arange(2048))
    return np.transpose([runs[name] for name in NAMES])


def compare(seed: int, weights: np.ndarray) -> list[float]:
    """Both times, and both estimates' losses, which fresh runs measure."""
    model, fits = sl.models.franke_westerhoff, []
    returns = model.trajectory(duration=6500, seed=2**41 + seed).returns.values[-6000:]
    facts = sl.stylised_facts(returns)
    options = {"fixed": CASE.fixed, "seed": seed, "workers": 1, "progress": False}
    ours = cpu_seconds(
        lambda: fits.append(sl.match_moments(CASE.function, CASE.bounds, facts, **options))
    )
    job = {
        "parameters": dict(model.equations.parameters),
        "bounds": CASE.bounds,
        "returns": returns.tolist(),
        "weights": ((weights + weights.T) / 2).tolist(),
        "seed": seed,
    }
    command = [os.environ["BLACK_IT_PYTHON"], Path(__file__).with_name("peer_black_it.py")]
    printed = subprocess.run(command, input=json.dumps(job), capture_output=True, text=True)
    if printed.returncode:
        raise RuntimeError(printed.stderr)
    theirs, losses = json.loads(printed.stdout.splitlines()[-1]), []
    for estimate in (fits[0].estimate.values, theirs["estimate"]):
        mean = simulated(dict(zip(CASE.bounds, estimate, strict=True))).mean(axis=0)
        gap = mean - [facts[name].item() for name in NAMES]
        losses.append(gap @ weights @ gap)
    return [ours, theirs["seconds"], *losses]


def run() -> Iterator[Ratio]:
    if "BLACK_IT_PYTHON" not in os.environ:
        print("Set BLACK_IT_PYTHON to compare with black-it.")
        return
    # black-it is given the ideal weights, and both are judged by them. We estimate our own.
    weights = np.linalg.inv(np.cov(simulated(CASE.truth).T))
    means = np.mean([compare(seed, weights) for seed in range(SERIES)], axis=0)
    peer = "black-it: 360 points of 8 runs, in numba"
    yield Ratio("Franke–Westerhoff: 4 parameters, 6,000 days", peer, *means[:2], "s", 10)
    yield Ratio("The loss that it reaches", peer, *means[2:], "J", 1)
