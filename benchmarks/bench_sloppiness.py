"""The Hessian against finite differences and JAX, and the costs of phases and stationary laws.

The Hessian's peers stop at the matrix, and are handed their noise unless a row says otherwise. Our
times always include drawing the noise, the spectrum and its errors.
"""

import math
from collections.abc import Iterator

import numba
import numpy as np
from scipy.integrate import solve_ivp

import sweeplab as sl
from benchmarks.bench_simulation import PEER_CELL, US, betas
from benchmarks.measure import Ratio, cpu_seconds

BURN_IN, MONTHS = 1000, 10_000


@numba.njit
def monthly_path(theta, noise):
    kappa, kappa3, beta, gamma, alpha, sigma_n, sigma_v = theta
    path, x, m = np.empty(len(noise)), 0.0, 0.0
    for t in range(len(noise)):
        change = beta * math.tanh(gamma * m) - kappa * x - kappa3 * x**3 + sigma_n * noise[t, 0]
        x, m = x + change - sigma_v * noise[t, 1], m + alpha * (change - m)
        path[t] = x
    return path[BURN_IN:]


def forward_differences(theta, noise):
    base = monthly_path(theta, noise)
    jacobian = np.empty((7, len(base)))
    for row, factors in zip(jacobian, 1 + 0.01 * np.eye(7), strict=True):
        np.subtract(monthly_path(theta * factors, noise), base, out=row)
    return 2e4 * (jacobian @ jacobian.T) / (len(base) * base.var())


def jax_hessians(thetas, noise):
    """Return a call that differentiates each row of `thetas` on one shared noise."""
    import jax
    import jax.numpy as jnp

    def path_twice(theta, shocks):
        kappa, kappa3, beta, gamma, alpha, sigma_n, sigma_v = theta

        def month(state, shock):
            x, m = state
            change = beta * jnp.tanh(gamma * m) - kappa * x - kappa3 * x**3 + sigma_n * shock[0]
            x += change - sigma_v * shock[1]
            return (x, m + alpha * (change - m)), x

        return (jax.lax.scan(month, (0.0, 0.0), shocks)[1][BURN_IN:],) * 2

    def hessian(theta, shocks):
        slopes, path = jax.jacfwd(path_twice, has_aux=True)(theta, shocks)
        return 2 * jnp.outer(theta, theta) * (slopes.T @ slopes) / (len(path) * path.var())

    compiled = jax.jit(jax.vmap(hessian, (0, None)) if thetas.ndim == 2 else hessian)
    arguments = jnp.asarray(thetas), jnp.asarray(noise)
    return lambda: compiled(*arguments).block_until_ready()


def per_cell(analysis, grid, repeats=3):
    cells = sl.sweep(analysis, grid, workers=1).status.size
    return cpu_seconds(lambda: sl.sweep(analysis, grid, workers=1), repeats, warm=False) / cells


def hessians() -> Iterator[Ratio]:
    noise = np.random.default_rng(0).standard_normal((2, BURN_IN + MONTHS)).T.copy()
    by_jax = jax_hessians(PEER_CELL, noise)
    expected = sl.sloppiness(**US).eigenvalue[::-1]
    np.testing.assert_allclose(np.linalg.eigvalsh(by_jax()), expected, rtol=1e-6)
    forward = cpu_seconds(lambda: forward_differences(PEER_CELL, noise), 20) * 1e3
    swept = per_cell(sl.sloppiness, US | {"beta": betas(8192)}) * 1e3
    work = "A Hessian of 10⁴ months, per swept cell"
    yield Ratio(work, "forward differences in numba", swept, forward, "ms", 10)
    yield Ratio(work, "jax.jacfwd", swept, cpu_seconds(by_jax, 10) * 1e3, "ms", 20)
    batched = cpu_seconds(jax_hessians(np.tile(PEER_CELL, (64, 1)), noise)) / 64 * 1e3
    yield Ratio(work, "jax.jacfwd under vmap", swept, batched, "ms")
    seeded = per_cell(sl.sloppiness, US | {"seed": range(2048)}) * 1e3
    yield Ratio(
        "The same, a seed per cell", "forward differences in numba", seeded, forward, "ms", 10
    )

    noise = np.random.default_rng(0).standard_normal((2, BURN_IN + 10**6)).T.copy()
    drawing = cpu_seconds(lambda: np.random.default_rng(0).standard_normal(noise.shape), 7) * 1e3
    alone = cpu_seconds(lambda: sl.sloppiness(**US, months=10**6), 7) * 1e3
    forward = cpu_seconds(lambda: forward_differences(PEER_CELL, noise)) * 1e3
    by_jacfwd = cpu_seconds(jax_hessians(PEER_CELL, noise), 2) * 1e3
    # Derived tangents have a cell in each lane, so a lone cell has targets 2.5 times lower.
    work, peer = "One Hessian of 10⁶ months", "forward differences in numba"
    yield Ratio(f"{work}, both drawing noise", peer, alone, forward + drawing, "ms", 4)
    yield Ratio(f"{work}, both drawing noise", "jax.jacfwd", alone, by_jacfwd + drawing, "ms", 8)
    # With γ as calibrations find it, tanh saturates, and is slower for both.
    sharp = US | {"beta": 0.008, "gamma": 54}
    alone = cpu_seconds(lambda: sl.sloppiness(**sharp, months=10**6), 7) * 1e3
    theta = np.r_[list(sharp.values())[:-1], PEER_CELL[-1]]
    forward = cpu_seconds(lambda: forward_differences(theta, noise)) * 1e3
    yield Ratio("The same, with γ = 54", peer, alone, forward + drawing, "ms", 4)


def phases() -> Iterator[Ratio]:
    """The peer integrates for 2,000 months, and only where closed forms leave the phase open."""
    kappas, trends = np.linspace(-0.1, 0.1, 101), np.linspace(0, 0.5, 101)
    held = {name: US[name] for name in ("kappa3", "gamma", "alpha")}
    _, kappa3, _, gamma, alpha = PEER_CELL[:5]

    def flow(_, state, kappa, beta):
        change = beta * math.tanh(gamma * state[1]) - kappa * state[0] - kappa3 * state[0] ** 3
        return change, alpha * (change - state[1])

    open_cells = [(k, b) for k in kappas for b in trends if alpha * (b * gamma - 1) > max(k, 0)]
    sample = open_cells[:: len(open_cells) // 20]
    orbits = cpu_seconds(
        lambda: [solve_ivp(flow, (0, 2000), (1.5, 0), "LSODA", args=c, rtol=1e-6) for c in sample],
        1,
    )
    theirs = orbits / len(sample) * len(open_cells) / 101**2 * 1e6
    ours = per_cell(sl.phase, held | {"kappa": kappas, "beta": trends}) * 1e6
    yield Ratio("A cell of a 101×101 phase diagram", "SciPy's LSODA", ours, theirs, "µs")


def stationary_laws() -> Iterator[Ratio]:
    grid = {"asset": sl.published("table5")}
    solved = per_cell(sl.stationary_density, grid) * 1e3
    simulated = per_cell(sl.simulate, grid | {"months": 1e6}, 1) * 1e3
    yield Ratio("A Table 5 row's stationary law", "simulate, 10⁶ months", solved, simulated, "ms")


def run() -> Iterator[Ratio]:
    yield from hessians()
    yield from phases()
    yield from stationary_laws()
