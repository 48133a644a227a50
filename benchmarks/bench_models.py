"""A model's derived analyses through `sweep`, against the same work in JAX and scalar numba.

Our times include the pilots, the other starts, the errors and the modes, and count only the steps
of the run itself. The peers stop at the sums and histograms.
"""

import functools
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from unittest import mock

import numpy as np

import sweeplab as sl
from benchmarks import model_peers
from benchmarks.bench_simulation import AVX2
from benchmarks.measure import Ratio, cpu_seconds


@sl.continuous_model(states={"v": 0.0, "w": 0.0}, shocks=["dw"])
def fitzhugh_nagumo(v, w, dt, dw, *, current=0.5, a=0.7, b=0.8, rate=0.08, sigma=0.2):
    return {"v": (v - v**3 / 3 - w + current) * dt + sigma * dw, "w": rate * (v + a - b * w) * dt}


@sl.continuous_model(states={"x": 1.0, "y": 1.0, "z": 20.0}, shocks=["dw"])
def lorenz(x, y, z, dt, dw, *, r=28.0, s=10.0, b=8 / 3, sigma=1.0):
    return {
        "x": s * (y - x) * dt + sigma * dw,
        "y": (x * (r - z) - y) * dt,
        "z": (x * y - b * z) * dt,
    }


@sl.continuous_model(states={"x": 0.0, "v": 0.04}, shocks=["dw", "dz"])
def heston(x, v, dt, dw, dz, *, kappa=1.0, speed=2.0, level=0.04, xi=0.2, rho=-0.6):
    root = np.sqrt(np.maximum(v, 0))
    noise = xi * root * (rho * dw + np.sqrt(1 - rho**2) * dz)
    return {"x": -kappa * x * dt + root * dw, "v": speed * (level - v) * dt + noise}


@sl.discrete_model(states={"x": 0.1, "y": 0.1})
def henon(x, y, *, a, b):
    return {"x": 1 - a * x**2 + y, "y": b * x}


# Each model's step, and any parameter without a default. The last two were not tuned for.
MODELS = {
    "FitzHugh–Nagumo": (fitzhugh_nagumo, 0.005, {}),
    "Lorenz": (lorenz, 0.0005, {}),
    "Brock–Hommes": (sl.models.brock_hommes, 1.0, {"beta": 60.0}),
    "Franke–Westerhoff": (sl.models.franke_westerhoff, 1.0, {}),
    "Heston": (heston, 0.005, {}),
}


def swept(analysis, grid, repeats=1):
    """CPU seconds a cell, after a sweep of one cell that imports and compiles."""
    sl.sweep(analysis, {name: np.ravel(v)[0].item() for name, v in grid.items()}, workers=1)
    run = functools.partial(sl.sweep, analysis, grid, workers=1, progress=False)
    return cpu_seconds(run, repeats, warm=False) / math.prod(map(np.size, grid.values()))


def case(name):
    model, dt, given = MODELS[name]
    parameters = {**model.equations.parameters, **given}
    first = next(iter(parameters))

    def axis(cells):
        return given | {first: parameters[first] * np.linspace(0.99, 1.01, cells)}

    settings = {"dt": dt, "scheme": "euler"} if model.equations.is_continuous else {}
    peer = model.equations, list(parameters.values()), dt, 16 if settings else 1
    return model, axis, settings, peer


def shared_seed(name, vectors, target):
    model, axis, settings, peer = case(name)
    steps = 2**22 if settings else 2**20
    ours = swept(model.simulate, axis(1024) | settings | {"duration": steps * peer[2]}) / steps
    theirs = model_peers.jax_seconds(*peer, shares_seed=True)
    return Ratio(f"{name}, a shared seed, {vectors}", "JAX", ours * 1e9, theirs * 1e9, "ns", target)


def own_seeds(name):
    model, axis, settings, peer = case(name)
    steps = 2**22 if settings else 2**20
    grid = axis(1) | settings | {"duration": steps * peer[2], "seed": range(512)}
    ours = swept(model.simulate, grid) / steps
    peers = {
        "scalar numba": model_peers.scalar_seconds(*peer),
        "JAX": model_peers.jax_seconds(*peer, shares_seed=False),
    }
    best = min(peers, key=peers.get)
    return Ratio(f"{name}, a seed a cell", best, ours * 1e9, peers[best] * 1e9, "ns", 5)


def steps() -> Iterator[Ratio]:
    from llvmlite.binding import get_host_cpu_features

    is_wide = get_host_cpu_features().get("avx512f", False)
    for name in MODELS:
        yield shared_seed(name, "AVX-512" if is_wide else "native", 2.5 if is_wide else 2)
        yield own_seeds(name)
    if is_wide:
        with (
            mock.patch.dict(os.environ, AVX2),
            ProcessPoolExecutor(1, get_context("spawn")) as child,
        ):
            for name in MODELS:
                yield child.submit(shared_seed, name, "both held to AVX2", 2).result()


def hessians() -> Iterator[Ratio]:
    for name in MODELS:
        model, axis, settings, (equations, parameters, dt, _) = case(name)
        steps = 2**16
        grid = axis(1024) | settings | {"duration": steps * dt}
        ours = swept(model.sloppiness, grid)
        theirs = model_peers.jax_hessian_seconds(
            equations, parameters, dt, steps, equations.states[0]
        )
        work = f"{name}, a Hessian of {steps:,} steps"
        yield Ratio(work, "jax.jacfwd under vmap", ours * 1e3, theirs * 1e3, "ms", 5)


def lyapunov_map() -> Iterator[Ratio]:
    plane = {"a": np.linspace(0.8, 1.4, 256), "b": np.linspace(0, 0.3, 256)}
    table = np.array(np.meshgrid(*plane.values(), indexing="ij")).reshape(2, -1)
    for steps in (100_000, 20_000):
        by_jax = model_peers.jax_exponents(henon.equations, table, steps)
        theirs, grid = cpu_seconds(by_jax, 1), plane | {"steps": steps, "starts": 1}
        exponents = sl.sweep(henon.phase, grid, workers=1).lyapunov.values.ravel()
        assert np.nanquantile(abs(exponents - by_jax()), 0.99) < 0.02
        work = f"Hénon's exponents on 256 × 256 cells, up to {steps:,} steps"
        yield Ratio(work, "JAX", swept(henon.phase, grid) * 256**2, theirs, "s", 3)
        if steps == 100_000:
            eight = swept(henon.phase, plane | {"steps": steps}, 1) * 256**2
            yield Ratio(
                "The same, and attractors from 8 starts", "JAX, one start", eight, theirs, "s"
            )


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
    yield from lyapunov_map()
    yield from first_results()
