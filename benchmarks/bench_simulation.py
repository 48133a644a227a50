"""`simulate` through `sweep`, against JAX and scalar numba, on awkward grids, and at its limits.

Each peer takes the same scheme and step as we do. A target below one is a ceiling on cost: 0.67
means at most 1.5 times the row's peer.
"""

from collections.abc import Iterator

import numpy as np

import sweeplab as sl
from benchmarks.measure import (
    Ratio,
    cpu_seconds,
    has_avx512,
    held_to_avx2,
    seconds_a_cell,
    size_lasting,
)
from benchmarks.model_peers import fastest_with_own_seeds, jax_seconds, scalar_seconds
from benchmarks.models import US, betas, chiarella
from sweeplab.contract import spec_of
from sweeplab.numerics.compile.jit import lane_kernel
from sweeplab.numerics.compile.lanes import WIDTH, aligned_zeros, load, store

MULTIPLICATIONS = 15  # in an Euler step, many of them fused with an addition
MONTHS = 1e5  # given, so that no cell gets a longer run than its peer's
PAPERS_STEP, DEFAULT_STEP = 0.01, 0.25
EULER = {"scheme": "euler", "dt": PAPERS_STEP}


def swept(grid: dict, repeats: int = 3) -> float:
    return seconds_a_cell(sl.simulate, US | {"months": MONTHS} | grid, repeats)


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
    theirs = jax_seconds(chiarella(US, PAPERS_STEP, 16), shares_seed=True) * 1e9
    # The burn-in's steps are not counted, so they count against us.
    grid, steps = EULER | {"beta": betas(256)}, MONTHS / PAPERS_STEP
    # tanh is quicker while |γM| < 0.17, as it mostly is for the published assets.
    saturated = {"gamma": 54, "beta": betas(256) * US["gamma"] / 54}
    mild, sharp = (swept(grid | change, 2) / steps * 1e9 for change in ({}, saturated))
    return [
        Ratio(f"Euler step, a shared seed, {vectors}", "JAX", mild, theirs, "ns", target),
        Ratio("The same, with γ = 54", "JAX", sharp, theirs, "ns"),
    ]


def euler_steps() -> Iterator[Ratio]:
    rows = shared_euler_step(*(("AVX-512", 3.5) if has_avx512() else ("native", 2.5)))
    limit = arithmetic_limit() * 1e9
    yield from rows
    work = "Euler step, against the processor's limit"
    yield Ratio(work, "its arithmetic alone", rows[0].ours, limit, "ns", 0.55)
    if has_avx512():
        with held_to_avx2() as child:
            yield from child.submit(shared_euler_step, "both held to AVX2", 2.5).result()
    ours = swept(EULER | {"months": 1e4, "seed": range(512)}, 2) / (1e4 / PAPERS_STEP)
    peer, theirs = fastest_with_own_seeds(chiarella(US, PAPERS_STEP, 16))
    target = 5 if has_avx512() else 3.5
    yield Ratio("Euler step, a seed a cell", peer, ours * 1e9, theirs * 1e9, "ns", target)


def whole_cells(plain: float) -> Iterator[Ratio]:
    """Both sides take Heun steps of a quarter month, and sample each of them."""
    assert (sl.simulate(**US | {"beta": betas(2)}, months=1).time_step == DEFAULT_STEP).all()
    work, steps = chiarella(US, DEFAULT_STEP, 1, "heun"), MONTHS / DEFAULT_STEP

    def row(name: str, peer: str, ours: float, step: float) -> Ratio:
        return Ratio(f"10⁵ months, {name}", peer, ours * 1e3, step * steps * 1e3, "ms")

    yield row("a shared seed", "JAX", plain, jax_seconds(work, shares_seed=True))
    peer, theirs = fastest_with_own_seeds(work)
    yield row("a seed a cell", peer, swept({"seed": range(512)}), theirs)
    for name, cell in {
        "a single call": US,
        "a single call on a limit cycle": US | {"kappa": 0.05, "beta": 0.4},
        "a single call with wells and a cycle": US | {"kappa": -0.06, "beta": 0.4},
    }.items():
        ours = cpu_seconds(lambda cell=cell: sl.simulate(**cell, months=MONTHS, dt=DEFAULT_STEP), 9)
        yield row(
            name, "scalar numba", ours, scalar_seconds(chiarella(cell, DEFAULT_STEP, 1, "heun"))
        )


def defaults(plain: float) -> Iterator[Ratio]:
    """What the longer step gains, and what the longer runs cost."""
    papers = swept(EULER | {"beta": betas(256)}, 1)
    work = "10⁵ months at the default step"
    yield Ratio(work, "sweeplab at the paper's Euler step", plain * 1e3, papers * 1e3, "ms")
    plane = {"kappa": np.linspace(-0.1, 0.1, 31), "beta": np.linspace(0, 0.5, 31)}
    costs = (swept(plane | {"months": months}, 1) * 1e3 for months in (None, MONTHS))
    yield Ratio(
        "A cell of a κ–β plane at the default length", "sweeplab at 10⁵ months", *costs, "ms"
    )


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
    per_step = swept(mixed) / float((MONTHS / steps).mean())
    base_steps = MONTHS / float(sl.simulate(**US, months=1).time_step)
    work = "A step, with one stiff cell (κ=9) in 32"
    yield Ratio(work, peer, per_step * 1e9, plain / base_steps * 1e9, "ns", 0.67)


def against_the_kernel() -> Iterator[Ratio]:
    spec = spec_of(sl.simulate)

    def plane(count: int) -> dict:
        return {"kappa": np.linspace(-0.02, 0.05, 90), "beta": betas(count)}

    def kernel(count: int) -> None:
        kappa, beta = (axis.ravel() for axis in np.meshgrid(*plane(count).values()))
        spec.bare(
            **spec.as_arrays(US | {"kappa": kappa, "beta": beta, "months": MONTHS, "seed": 0})
        )

    count = size_lasting(11, kernel, 16)
    bare = cpu_seconds(lambda: kernel(count), 1, warm=False)
    whole = swept(plane(count), 1) * 90 * count
    yield Ratio("A sweep of ten seconds", "the bare kernel", whole, bare, "s", 0.84)


def run() -> Iterator[Ratio]:
    yield from euler_steps()
    plain = swept({"beta": betas(1024)})
    yield from whole_cells(plain)
    yield from defaults(plain)
    yield from awkward_grids(plain)
    yield from against_the_kernel()
