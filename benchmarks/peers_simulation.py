"""Euler steps as a researcher would write them, with moments and a histogram every 16th step."""

import math

import numba
import numpy as np

DT, STRIDE = 0.01, 16
BINS, REACH = 128, 1.5


@numba.njit
def scalar_path(kappa, kappa3, beta, gamma, alpha, sigma_n, sigma_v, steps, generator):
    mispricing = trend = 0.0
    moments, histogram = np.zeros(4), np.zeros(BINS, np.int64)
    root = math.sqrt(DT)
    for _ in range(steps // STRIDE):
        for _ in range(STRIDE):
            demand = beta * math.tanh(gamma * trend) - kappa * mispricing - kappa3 * mispricing**3
            change = demand * DT + sigma_n * root * generator.standard_normal()
            mispricing += change - sigma_v * root * generator.standard_normal()
            trend += alpha * (change - trend * DT)
        power = 1.0
        for order in range(4):
            power *= mispricing
            moments[order] += power
        histogram[min(max(int((mispricing + REACH) * (BINS / 2 / REACH)), 0), BINS - 1)] += 1
    return moments, histogram


def jax_paths(parameters, steps):
    """Return a call that runs each column of `parameters` on one shared noise."""
    import jax
    import jax.numpy as jnp

    def one_cell(cell, shocks):
        def step(state, shock):
            # XLA makes a faster loop when the cell is unpacked inside it.
            kappa, kappa3, beta, gamma, alpha, sigma_n, sigma_v = cell
            mispricing, trend = state
            demand = beta * jnp.tanh(gamma * trend) - mispricing * (
                kappa + kappa3 * mispricing * mispricing
            )
            change = demand * DT + sigma_n * math.sqrt(DT) * shock[0]
            moved = mispricing + change - sigma_v * math.sqrt(DT) * shock[1]
            return (moved, trend + alpha * (change - trend * DT)), None

        def stride(carry, some_shocks):
            state, moments, histogram = carry
            state = jax.lax.scan(step, state, some_shocks)[0]
            moments = tuple(total + state[0] ** power for power, total in enumerate(moments, 1))
            index = ((state[0] + REACH) * (BINS / 2 / REACH)).astype(jnp.int32)
            return (state, moments, histogram.at[jnp.clip(index, 0, BINS - 1)].add(1)), None

        empty = (0.0, 0.0), (0.0,) * 4, jnp.zeros(BINS, jnp.int32)
        return jax.lax.scan(stride, empty, shocks)[0][1:]

    @jax.jit
    def all_cells(cells, key):
        shocks = jax.random.normal(key, (steps // STRIDE, STRIDE, 2))
        return jax.vmap(one_cell, in_axes=(1, None))(cells, shocks)

    cells, key = jnp.asarray(parameters), jax.random.key(0)
    return lambda: jax.block_until_ready(all_cells(cells, key))
