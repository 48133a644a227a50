"""`simulate` through `sweep`, against JAX and scalar numba, on awkward grids, and at its limits.

A target below one is a ceiling on cost: 0.67 means at most 1.5 times the row's peer.
"""

import os
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from unittest import mock

import numpy as np

import sweeplab as sl
from benchmarks.measure import Ratio, cpu_seconds, size_lasting
from benchmarks.peers_simulation import DT, jax_paths, scalar_path
from sweeplab.contract import spec_of
from sweeplab.numerics.compile.jit import lane_kernel
from sweeplab.numerics.compile.lanes import WIDTH, aligned_zeros, load, store

US = {
    "kappa": -0.002,
    "kappa3": 0.222,
    "beta": 0.099,
    "gamma": 4.17,
    "alpha": 0.2,
    "sigma_n": 0.042,
    "noise_ratio": 3.8,
}
PEER_CELL = np.array([*list(US.values())[:-1], US["sigma_n"] / US["noise_ratio"]])
MULTIPLICATIONS = 15  # in an Euler step, many of them fused with an addition
EULER = {"scheme": "euler", "dt": DT}
AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}


def betas(count: int) -> np.ndarray:
    return US["beta"] * np.linspace(0.5, 1.5, count)


def swept(grid: dict, repeats: int = 2) -> float:
    """CPU seconds a cell, with the whole sweep's overhead included."""
    cubes = []
    seconds = cpu_seconds(
        lambda: cubes.append(sl.sweep(sl.simulate, US | grid, workers=1)), repeats, warm=False
    )
    return seconds / cubes[0].status.size


@lane_kernel
def divide(rows: np.ndarray, rounds: int) -> None:
    for _ in range(rounds):
        for row in range(4):
            store(rows, row, load(rows, row) / load(rows, 4))


@lane_kernel
def multiply(rows: np.ndarray, rounds: int) -> None:
    """Four chains that stay in registers, so only the multipliers limit them."""
    a, b, c, d, factor = load(rows, 0), load(rows, 1), load(rows, 2), load(rows, 3), load(rows, 4)
    for _ in range(rounds):
        a, b, c, d = a * factor, b * factor, c * factor, d * factor
    store(rows, 0, a + b + c + d)


def arithmetic_limit() -> float:
    """The seconds of a step's one division or of its multiplications, whichever take longer."""
    lanes, rounds = aligned_zeros(5, WIDTH) + 1.000000123, 10**6
    division = cpu_seconds(lambda: divide(lanes, rounds))
    multiplication = cpu_seconds(lambda: multiply(lanes, rounds))
    return max(division, MULTIPLICATIONS * multiplication) / (4 * WIDTH * rounds)


def shared_euler_step(vectors: str, target: float) -> list[Ratio]:
    jax_step = np.inf
    for cells, steps in ((512, 4096), (4096, 1024)):  # the peer gets its better batch
        parameters = np.repeat(PEER_CELL[:, None], cells, axis=1)
        parameters[2] = betas(cells)
        jax_step = min(jax_step, cpu_seconds(jax_paths(parameters, steps), 5) / (cells * steps))
    # The burn-in's steps are not counted, so they count against us.
    grid = EULER | {"months": 4e4, "beta": betas(1024)}
    swept(grid | {"months": 1}, 1)  # compile and import
    # tanh is quicker while |γM| < 0.17, as it mostly is for the published assets.
    saturated = {"gamma": 54, "beta": betas(1024) * US["gamma"] / 54}
    mild, sharp = (swept(grid | change) / (4e4 / DT) for change in ({}, saturated))
    work, peer = f"Euler step, one seed for all cells, {vectors}", "JAX scan + vmap"
    return [
        Ratio(work, peer, mild * 1e9, jax_step * 1e9, "ns", target),
        Ratio("The same, with γ = 54", peer, sharp * 1e9, jax_step * 1e9, "ns"),
    ]


def held_to_avx2() -> list[Ratio]:
    """The shared step in a new process, where numba and JAX may use no wider vectors."""
    with mock.patch.dict(os.environ, AVX2), ProcessPoolExecutor(1, get_context("spawn")) as child:
        return child.submit(shared_euler_step, "both held to AVX2", 2.5).result()


def against_peers() -> Iterator[Ratio]:
    from llvmlite.binding import get_host_cpu_features

    is_wide = get_host_cpu_features().get("avx512f", False)
    rows = shared_euler_step("AVX-512", 3.5) if is_wide else shared_euler_step("native", 2.5)
    yield from rows
    if is_wide:
        yield from held_to_avx2()
    generator = np.random.default_rng(0)
    scalar_cell = cpu_seconds(lambda: scalar_path(*PEER_CELL, round(1e5 / DT), generator))

    own = swept(EULER | {"months": 1e4, "seed": range(512)}) / (1e4 / DT)
    work, peer = "Euler step, a seed per cell", "scalar numba with a Generator"
    yield Ratio(work, peer, own * 1e9, scalar_cell / (1e5 / DT) * 1e9, "ns", 5 if is_wide else 3.5)

    work, peer = "Euler step, against the processor's limit", "its arithmetic alone"
    yield Ratio(work, peer, rows[0].ours, arithmetic_limit() * 1e9, "ns")

    plain = swept({"beta": betas(1024)}, 3)
    work, peer = "A default cell of 10⁵ months", "scalar numba at dt=0.01"
    yield Ratio(work, peer, plain * 1e3, scalar_cell * 1e3, "ms", 100)
    yield from awkward_grids(plain)


def awkward_grids(plain: float) -> Iterator[Ratio]:
    peer = "a plain axis of 1,024 cells"
    six = {name: US[name] * np.array([0.8, 1, 1.2]) for name in US if name != "sigma_n"}
    grids = {
        "A cell, with three values on each of six axes": six,
        "A cell, with 331 values × 3 seeds": {"beta": betas(331), "seed": range(3)},
    }
    for work, grid in grids.items():
        yield Ratio(work, peer, swept(grid) * 1e3, plain * 1e3, "ms", 0.67)

    # A stiff cell needs more steps, so what must stay level is the cost of a step.
    mixed = {"kappa": [*np.linspace(0.01, 0.1, 31), 9.0], "beta": betas(32)}
    steps = sl.sweep(sl.simulate, US | mixed | {"months": 1}, workers=1).time_step
    per_step = swept(mixed) / float((1e5 / steps).mean())
    base_steps = 1e5 / float(sl.simulate(**US, months=1).time_step)
    work = "A step, with one stiff cell (κ=9) in 32"
    yield Ratio(work, peer, per_step * 1e9, plain / base_steps * 1e9, "ns", 0.67)


def against_the_kernel() -> Iterator[Ratio]:
    spec = spec_of(sl.simulate)

    def plane(count: int) -> dict:
        return {"kappa": np.linspace(-0.02, 0.05, 90), "beta": betas(count)}

    def kernel(count: int) -> None:
        kappa, beta = (axis.ravel() for axis in np.meshgrid(*plane(count).values()))
        spec.bare(**spec.as_arrays(US | {"kappa": kappa, "beta": beta, "seed": 0}))

    count = size_lasting(11, kernel, 16)
    bare = cpu_seconds(lambda: kernel(count), 1, warm=False)
    whole = swept(plane(count), 1) * 90 * count
    yield Ratio("A sweep of ten seconds", "the bare kernel", whole, bare, "s", 0.84)


def run() -> Iterator[Ratio]:
    yield from against_peers()
    yield from against_the_kernel()
