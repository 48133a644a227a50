"""The Hessian against finite differences and JAX, and the costs of phases and stationary laws.

The Hessian's peers stop at the matrix, and are handed their noise unless a row says otherwise. Our
times always include drawing the noise, the spectrum and its errors.
"""

from collections.abc import Iterator

import numba
import numpy as np
from scipy.integrate import solve_ivp

import sweeplab as sl
from benchmarks.measure import Ratio, cpu_seconds, seconds_a_cell
from benchmarks.model_peers import jax_hessian, jax_hessian_seconds, numba_step, step_function
from benchmarks.models import US, betas, chiarella

BURN_IN, MONTHS = 1000, 10_000
MONTHLY = chiarella(US, 1.0, lag=0)
FORWARD = "forward differences in numba"
_month = numba_step(MONTHLY)[0]


@numba.njit
def monthly_path(theta, noise):
    path, states = np.empty(len(noise)), (0.0, 0.0)
    for t in range(len(noise)):
        states = _month(states, (noise[t, 0], noise[t, 1]), theta)[0]
        path[t] = states[0]
    return path[BURN_IN:]


def forward_differences(cell, noise):
    theta = np.array(chiarella(cell, 1.0, lag=0).parameters, float)
    base = monthly_path(tuple(theta), noise)
    jacobian = np.empty((7, len(base)))
    for row, factors in zip(jacobian, 1 + 0.01 * np.eye(7), strict=True):
        np.subtract(monthly_path(tuple(theta * factors), noise), base, out=row)
    return 2e4 * (jacobian @ jacobian.T) / (len(base) * base.var())


def drawn(months):
    return np.random.default_rng(0).standard_normal((2, BURN_IN + months)).T


def swept_hessians() -> Iterator[Ratio]:
    import jax

    # The peer reads its series before each step, and so needs one more.
    noise = np.r_[drawn(MONTHS), [[0, 0]]]
    by_jax = jax.jit(jax_hessian(MONTHLY, BURN_IN + 1))(np.array(MONTHLY.parameters), noise)
    expected = sl.sloppiness(**US).eigenvalue[::-1]
    np.testing.assert_allclose(np.linalg.eigvalsh(by_jax), expected, rtol=1e-6)
    peers = {
        "jax.jacfwd under vmap": jax_hessian_seconds(MONTHLY, BURN_IN + MONTHS) * 1e3,
        FORWARD: cpu_seconds(lambda: forward_differences(US, noise), 20) * 1e3,
    }
    best = min(peers, key=peers.get)
    for name, grid in (
        ("a shared seed", {"beta": betas(8192)}),
        ("a seed a cell", {"seed": range(2048)}),
    ):
        ours = seconds_a_cell(sl.sloppiness, US | grid, 3) * 1e3
        yield Ratio(f"A swept Hessian of 10⁴ months, {name}", best, ours, peers[best], "ms", 10)


def single_hessians() -> Iterator[Ratio]:
    """Both sides draw their noise. For one cell, `jax.jacfwd` is the slower peer."""
    # With γ as calibrations find it, tanh saturates, and is slower for both.
    sharp = US | {"beta": 0.008, "gamma": 54}
    # Derived tangents have a cell in each lane, so a lone cell has a target 2.5 times lower.
    for work, cell, months in (
        ("A single Hessian of 10⁴ months", US, MONTHS),
        ("A single Hessian of 10⁶ months", US, 10**6),
        ("The same, with γ = 54", sharp, 10**6),
    ):
        ours = cpu_seconds(lambda c=cell, m=months: sl.sloppiness(**c, months=m), 7)
        theirs = cpu_seconds(lambda c=cell, m=months: forward_differences(c, drawn(m)))
        yield Ratio(work, FORWARD, ours * 1e3, theirs * 1e3, "ms", 4)


def phases() -> Iterator[Ratio]:
    """A peer follows one orbit for 2,000 months, only where closed forms leave the phase open."""
    import jax
    import jax.numpy as jnp

    plane = {"kappa": np.linspace(-0.1, 0.1, 101), "beta": np.linspace(0, 0.5, 101)}
    kappa, beta = np.meshgrid(*plane.values())
    is_open = US["alpha"] * (beta * US["gamma"] - 1) > np.maximum(kappa, 0)
    work = chiarella(US | {"kappa": kappa[is_open], "beta": beta[is_open]}, 0.25, scheme="heun")
    table = np.array(np.broadcast_arrays(*work.parameters))
    unit_step = numba.njit(step_function(work._replace(dt=1.0, scheme="euler"), np))
    heun = step_function(work, jnp)

    def orbit(p):
        def flow(_, x):
            return unit_step(x, (0.0, 0.0), p)[0] - x

        return solve_ivp(flow, (0, 2000), (1.5, 0), "LSODA", rtol=1e-6)

    @jax.jit
    def ends(p):
        start = 0 * p[0] + 1.5, 0 * p[0]
        return jax.lax.fori_loop(0, 8000, lambda _, x: heun(x, (0.0, 0.0), p)[0], start)

    sample = table.T[:: table.shape[1] // 20].copy()
    peers = {
        "JAX, Heun steps of 1/4": cpu_seconds(lambda: jax.block_until_ready(ends(table))),
        "SciPy's LSODA": cpu_seconds(lambda: [*map(orbit, sample)], 1)
        / len(sample)
        * is_open.sum(),
    }
    held = {name: US[name] for name in ("kappa3", "gamma", "alpha")}
    ours = seconds_a_cell(sl.phase, held | plane, 3) * 1e6
    for peer, seconds in peers.items():
        yield Ratio("A cell of a 101×101 phase diagram", peer, ours, seconds / 101**2 * 1e6, "µs")


def stationary_laws() -> Iterator[Ratio]:
    rows = sl.published("table5")

    def milliseconds(analysis, **settings):
        seconds = cpu_seconds(lambda: sl.sweep(analysis, {"asset": rows} | settings, workers=1), 2)
        return seconds / len(rows) * 1e3

    solved, simulated = milliseconds(sl.stationary_density), milliseconds(sl.simulate, months=1e6)
    yield Ratio("A Table 5 row's stationary law", "simulate, 10⁶ months", solved, simulated, "ms")


def run() -> Iterator[Ratio]:
    yield from swept_hessians()
    yield from single_hessians()
    yield from phases()
    yield from stationary_laws()
