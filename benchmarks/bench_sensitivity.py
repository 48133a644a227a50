"""A six-parameter Sobol study of `simulate`, against SALib driving a scalar numba loop."""

import math
from collections.abc import Iterator

import numba
import numpy as np
from SALib.analyze import sobol as estimator
from SALib.sample import sobol as design

import sweeplab as sl
from benchmarks.measure import Ratio, cpu_seconds

BOUNDS = {
    "kappa": (-0.03, 0.03),
    "kappa3": (0.1, 0.5),
    "beta": (0.05, 0.2),
    "gamma": (2.0, 6.0),
    "alpha": (0.1, 0.4),
    "noise_ratio": (2.0, 8.0),
}
OUTPUTS = ["mispricing_std", "kurtosis", "trend_std"]
SIGMA_N, MONTHS, SAMPLES = 0.042, 20_000, 128
PAPERS_STEP, BURN_IN, STRIDE = 0.01, 128, 16


@numba.njit
def scalar_path(kappa, kappa3, beta, gamma, alpha, noise_ratio, months, rng):
    """Euler steps with numba's quicker generator. It keeps three sums, and no histogram."""
    price_noise = SIGMA_N * math.sqrt(PAPERS_STEP)
    value_noise = price_noise / noise_ratio
    gap = trend = squares = fourths = trend_squares = 0.0
    kept = int(months / PAPERS_STEP / STRIDE)
    for sample in range(-int(BURN_IN / PAPERS_STEP / STRIDE), kept):
        for _ in range(STRIDE):
            pull = beta * math.tanh(gamma * trend) - gap * (kappa + kappa3 * gap * gap)
            move = pull * PAPERS_STEP + price_noise * rng.standard_normal()
            gap += move - value_noise * rng.standard_normal()
            trend += alpha * (move - trend * PAPERS_STEP)
        if sample >= 0:
            squares += gap**2
            fourths += gap**4
            trend_squares += trend**2
    return math.sqrt(squares / kept), fourths * kept / squares**2, math.sqrt(trend_squares / kept)


def with_salib(samples: int, months: int) -> list[dict]:
    problem = {"num_vars": len(BOUNDS), "names": list(BOUNDS), "bounds": list(BOUNDS.values())}
    points = design.sample(problem, samples, calc_second_order=False, seed=1)
    block = len(BOUNDS) + 2
    results = np.array(
        [scalar_path(*p, months, np.random.default_rng(i // block)) for i, p in enumerate(points)]
    )
    return [estimator.analyze(problem, y, calc_second_order=False, seed=1) for y in results.T]


def with_sweeplab():
    fixed = {"sigma_n": SIGMA_N, "months": MONTHS}
    return sl.sensitivity(
        sl.simulate, BOUNDS, fixed=fixed, samples=SAMPLES, workers=1, progress=False
    )


def disagreements(ours, theirs: list[dict]) -> list[str]:
    """The indices whose two intervals do not meet."""
    return [
        f"{index} of {output} for {parameter}"
        for output, found in zip(OUTPUTS, theirs, strict=True)
        for index, key in (("first_order", "S1"), ("total_order", "ST"))
        for parameter, value, margin in zip(BOUNDS, found[key], found[f"{key}_conf"], strict=True)
        if not (
            ours[f"{index}_low"].loc[output, parameter] <= value + margin
            and ours[f"{index}_high"].loc[output, parameter] >= value - margin
        )
    ]


def run() -> Iterator[Ratio]:
    with_salib(2, 100)
    theirs: list[dict] = []
    peer = cpu_seconds(lambda: theirs.extend(with_salib(SAMPLES, MONTHS)), repeats=1, warm=False)
    if apart := disagreements(with_sweeplab(), theirs):
        raise AssertionError(f"The intervals do not meet: {', '.join(apart)}.")
    yield Ratio(
        f"Sobol study of `simulate`: 6 parameters, {SAMPLES} blocks, {MONTHS:,} months",
        "SALib, scalar numba loop at dt=0.01",
        cpu_seconds(with_sweeplab, warm=False),
        peer,
        "s",
        50,
    )
