"""A model's derived analyses through `sweep`, against the same work in JAX and scalar numba.

Our times include the pilots, the other starts, the errors and the modes, and count only the steps
of the run itself. The peers stop at the sums and histograms.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from unittest import mock

import numpy as np

import sweeplab as sl
from benchmarks import model_peers
from benchmarks.measure import Ratio, cpu_seconds, has_avx512, held_to_avx2, seconds_a_cell
from benchmarks.models import MODELS, Work, henon


def case(name):
    model, dt, given = MODELS[name]
    parameters = {**model.equations.parameters, **given}
    first = next(iter(parameters))

    def axis(cells):
        return given | {first: parameters[first] * np.linspace(0.99, 1.01, cells)}

    settings = {"dt": dt, "scheme": "euler"} if model.equations.is_continuous else {}
    peer = Work(model.equations, list(parameters.values()), dt, 16 if settings else 1)
    return model, axis, settings, peer


def shared_seed(name, vectors, target):
    model, axis, settings, peer = case(name)
    steps = 2**22 if settings else 2**20
    ours = (
        seconds_a_cell(model.simulate, axis(1024) | settings | {"duration": steps * peer.dt})
        / steps
    )
    theirs = model_peers.jax_seconds(peer, shares_seed=True)
    return Ratio(f"{name}, a shared seed, {vectors}", "JAX", ours * 1e9, theirs * 1e9, "ns", target)


def own_seeds(name):
    model, axis, settings, peer = case(name)
    steps = 2**22 if settings else 2**20
    grid = axis(1) | settings | {"duration": steps * peer.dt, "seed": range(512)}
    ours = seconds_a_cell(model.simulate, grid) / steps
    best, theirs = model_peers.fastest_with_own_seeds(peer)
    return Ratio(f"{name}, a seed a cell", best, ours * 1e9, theirs * 1e9, "ns", 5)


def single_call(name):
    model, _, settings, peer = case(name)
    cell = dict(zip(model.equations.parameters, peer.parameters, strict=True))
    ours = cpu_seconds(lambda: model.simulate(**cell, **settings, duration=2**22 * peer.dt)) / 2**22
    theirs = model_peers.scalar_seconds(peer)
    return Ratio(f"{name}, a single call", "scalar numba", ours * 1e9, theirs * 1e9, "ns")


def steps() -> Iterator[Ratio]:
    for name in MODELS:
        yield shared_seed(name, *(("AVX-512", 2.5) if has_avx512() else ("native", 2)))
        yield own_seeds(name)
        yield single_call(name)
    if has_avx512():
        with held_to_avx2() as child:
            for name in MODELS:
                yield child.submit(shared_seed, name, "both held to AVX2", 2).result()


def hessians() -> Iterator[Ratio]:
    for name in MODELS:
        model, axis, settings, peer = case(name)
        steps = 2**16
        ours = seconds_a_cell(
            model.sloppiness, axis(1024) | settings | {"duration": steps * peer.dt}
        )
        theirs = model_peers.jax_hessian_seconds(
            peer._replace(recorded=peer.equations.states[:1]), steps
        )
        work = f"{name}, a Hessian of {steps:,} steps"
        yield Ratio(work, "jax.jacfwd under vmap", ours * 1e3, theirs * 1e3, "ms", 5)


def lyapunov_maps() -> Iterator[Ratio]:
    """Our orbits stop once they have settled. In chaos they cannot within 20,000 steps."""
    whole = {"a": np.linspace(0.8, 1.4, 256), "b": np.linspace(0, 0.3, 256)}
    chaotic = {"a": np.linspace(1.38, 1.4, 256), "b": np.linspace(0.29, 0.3, 256)}
    for plane, steps, length in (
        (chaotic, 20_000, "chaotic cells, 20,000 steps"),
        (whole, 20_000, "cells, stopping early or at 20,000 steps"),
        (whole, 100_000, "cells, stopping early or at 100,000 steps"),
    ):
        table = np.array(np.meshgrid(*plane.values(), indexing="ij")).reshape(2, -1)
        by_jax = model_peers.jax_exponents(henon.equations, table, steps)
        expected, grid = by_jax(), plane | {"steps": steps, "starts": 1}
        theirs = cpu_seconds(by_jax, 1, warm=False)
        exponents = sl.sweep(henon.phase, grid, workers=1).lyapunov.values.ravel()
        assert np.nanquantile(abs(exponents - expected), 0.99) < 0.02
        ours = seconds_a_cell(henon.phase, grid, 2) * 256**2
        yield Ratio(f"Hénon's exponents on 256 × 256 {length}", "JAX", ours, theirs, "s", 3)
    eight = seconds_a_cell(henon.phase, plane | {"steps": steps}) * 256**2
    yield Ratio("The same, and attractors from 8 starts", "JAX, one start", eight, theirs, "s")


NEW_MODEL = """
import numpy as np
import sweeplab as sl
@sl.continuous_model(states={"x": 0.0, "m": 0.0}, shocks=["dw"])
def market(x, m, dt, dw, *, kappa):
    dp = (-kappa * x + 0.3 * np.arctan(NUMBER * m)) * dt + 0.04 * dw
    return {"x": dp, "m": 0.2 * (dp - m * dt)}
market.simulate(kappa=0.05)
"""


def first_results() -> Iterator[Ratio]:
    def process(number: int) -> float:
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", NEW_MODEL.replace("NUMBER", str(number))], check=True)
        return time.perf_counter() - start

    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, SWEEPLAB_CACHE=cache):
        cold, new, again = process(2), process(3), process(3)
    yield Ratio(
        "A second process's `simulate`, imports included", "a new model's first", again, new, "s"
    )
    yield Ratio("A new model's first", "the first in a fresh install", new, cold, "s")


def run() -> Iterator[Ratio]:
    yield from steps()
    yield from hessians()
    yield from lyapunov_maps()
    yield from first_results()
