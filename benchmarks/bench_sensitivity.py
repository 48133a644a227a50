"""A six-parameter Sobol study of `simulate`, against SALib driving numba or JAX.

Both sides take Heun steps of a quarter month. Each block of the design has its own noise.
"""

from collections.abc import Iterator

import numba
import numpy as np
from SALib.analyze import sobol as estimator
from SALib.sample import sobol as design

import sweeplab as sl
from benchmarks.measure import Ratio, cpu_seconds
from benchmarks.model_peers import numba_step, step_function
from benchmarks.models import US, chiarella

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
STEP, BURN_IN = 0.25, 128
STEPS, SKIPPED, BLOCK = round(MONTHS / STEP), round(BURN_IN / STEP), len(BOUNDS) + 2
WORK = chiarella(US, STEP, scheme="heun", recorded=("mispricing", "trend"))


def in_numba():
    """Return a function from rows of parameters to three sums each. It keeps no histogram."""
    step, draw = numba_step(WORK)

    @numba.njit(error_model="numpy", fastmath={"contract"})
    def path(parameters, generator):
        states, squares, fourths, trends = (0.0, 0.0), 0.0, 0.0, 0.0
        for index in range(-SKIPPED, STEPS):
            states, (x, m) = step(states, draw(generator), parameters)
            if index >= 0:
                squares, fourths, trends = squares + x**2, fourths + x**4, trends + m**2
        return squares, fourths, trends

    return lambda table: [
        path(tuple(row), np.random.default_rng(i // BLOCK)) for i, row in enumerate(table)
    ]


def in_jax():
    """The same, with all the points side by side."""
    import jax
    import jax.numpy as jnp

    step = step_function(WORK, jnp)

    @jax.jit
    def paths(table):
        def move(carry, key_and_weight):
            (states, sums), (key, weight) = carry, key_and_weight
            states, (x, m) = step(states, jax.random.normal(key, (2, table.shape[2])), table)
            return (
                states,
                [s + weight * t for s, t in zip(sums, (x**2, x**4, m**2), strict=True)],
            ), None

        keys, zero = jax.random.split(jax.random.key(0), SKIPPED + STEPS), 0 * table[0]
        weights = 1.0 * (jnp.arange(-SKIPPED, STEPS) >= 0)
        return jax.lax.scan(move, ((zero, zero), [zero] * 3), (keys, weights))[0][1]

    return lambda table: np.array(paths(table.reshape(-1, BLOCK, table.shape[1]).T)).T.reshape(
        -1, 3
    )


def with_salib(sums, samples: int) -> list[dict]:
    problem = {"num_vars": len(BOUNDS), "names": list(BOUNDS), "bounds": list(BOUNDS.values())}
    points = design.sample(problem, samples, calc_second_order=False, seed=1)
    cells = dict(zip(BOUNDS, points.T, strict=True)) | {"sigma_n": SIGMA_N}
    table = np.transpose(np.broadcast_arrays(*chiarella(cells, STEP).parameters))
    square, fourth, trend = np.transpose(sums(table)) / STEPS
    results = np.sqrt(square), fourth / square**2, np.sqrt(trend)
    return [estimator.analyze(problem, y, calc_second_order=False, seed=1) for y in results]


def with_sweeplab():
    fixed = {"sigma_n": SIGMA_N, "months": MONTHS, "dt": STEP}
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
    found, ours = with_sweeplab(), cpu_seconds(with_sweeplab, warm=False)
    work = f"Sobol study of `simulate`: 6 parameters, {SAMPLES} blocks, {MONTHS:,} months"
    for name, sums in (("JAX", in_jax()), ("scalar numba", in_numba())):
        if apart := disagreements(found, with_salib(sums, SAMPLES)):
            raise AssertionError(f"The intervals do not meet: {', '.join(apart)}.")
        theirs = cpu_seconds(lambda sums=sums: with_salib(sums, SAMPLES), 1, warm=False)
        yield Ratio(work, f"SALib and {name}, at the same step", ours, theirs, "s")
