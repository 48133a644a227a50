"""The default calibration's linear filter, written by hand for JAX and for a bare sampler.

The bare sampler is tempered sequential Monte Carlo of one model, over that filter in vector lanes.
It returns draws and the evidence, and nothing else.
"""

import numba
import numpy as np
from scipy.special import logsumexp

from sweeplab.numerics.compile.elementary import log
from sweeplab.numerics.compile.elementary import tanh as quick_tanh
from sweeplab.numerics.compile.lanes import WIDTH, aligned_zeros, in_every_lane, load, store, where

FREE = 10
VECTORS = 4  # which take turns, so that none waits for its last step


def parameters(z, xp=np):
    """From standard normal scores, under the default priors."""
    sigma, alpha = 0.04 * xp.exp(1.2 * z[0]), 1 / (1 + 4 * xp.exp(-0.8 * z[1]))
    gamma = xp.exp(1.3 * z[2]) * xp.sqrt(2 / alpha - 1) / sigma
    sigma_g = sigma * (0.002 * xp.exp(1.2 * z[6]) + 0.08 / (1 + xp.exp(-5 * (z[6] - 1.5))))
    return {
        "sigma_n": sigma,
        "alpha": alpha,
        "gamma": gamma,
        "beta": (0.2 + 0.6 * z[3]) / gamma,
        "kappa": 0.02 * xp.exp(z[4]),
        "noise_ratio": 3.87 * xp.exp(0.8 * z[5]),
        "sigma_g": sigma_g,
        "drift_scale": xp.hypot(xp.hypot(0.004, 0.1 * sigma), 15 * sigma_g),
        "theta": xp.tanh(0.1 + 0.15 * z[7]),
        "persistence": 1 / (1 + 0.12 / 0.88 * xp.exp(-1.2 * z[8])),
        "reaction": 1 / (1 + 0.88 / 0.12 * xp.exp(-0.8 * z[9])),
    }


def constants_and_start(p, xp=np):
    sigma, zero = p["sigma_n"], 0 * p["sigma_n"]
    prompt, scale = sigma / (1 + p["theta"]), p["drift_scale"]
    constants = (
        *(p[name] for name in ("kappa", "beta", "gamma", "alpha", "theta")),
        *(p["persistence"], p["reaction"], prompt**2, 1 / prompt, (sigma / p["noise_ratio"]) ** 2),
        *(p["sigma_g"] ** 2, (sigma / scale) ** 2, p["sigma_g"] / sigma),
    )
    covariances = 100 * sigma**2, zero, zero, scale**2, zero, prompt**2
    return xp.array(constants), xp.array((*[zero] * 3, *covariances, zero + 1, *[zero] * 4))


def step_with(tanh, maximum):
    """Kalman's step for the mispricing d, the drift g and last month's noise n."""

    def step(constants, state, r, month):
        kappa, beta, gamma, alpha, theta, rho, a, noise, per_noise, vv, vg, n0, floor = constants
        d, g, n, dd, dg, dn, gg, gn, nn, h, trend, usual, last, surprise = state
        following, fresh = beta * tanh(gamma * trend), noise * h
        error = r - g + kappa * d - following - theta * n
        cd, cg = dg - kappa * dd + theta * dn, gg - kappa * dg + theta * gn
        variance = cg - kappa * cd + theta * (gn - kappa * dn + theta * nn) + fresh
        precision, cx = 1 / variance, cd - cg
        kx, kg, kn = cx * precision, cg * precision, fresh * precision
        excess = r - usual
        surprise = (excess - following) * per_noise - theta * surprise
        new = (
            *(d - g + r + kx * error, g + kg * error, kn * error),
            *(dd - 2 * dg + gg - kx * cx + vv * h, dg - gg - kx * cg, -kx * fresh),
            *(gg - kg * cg + vg * h, -kg * fresh, fresh - kn * fresh),
            1 + rho * (h - 1 + a * (surprise * surprise - h)),
            trend + alpha * (last - trend),
            *(usual + maximum(1 / (month + n0), floor) * excess, excess, surprise),
        )
        return new, error * error * precision, 2 * np.pi * variance

    return step


def jax_log_likelihood(z, returns):
    import jax
    import jax.numpy as jnp

    constants, start = constants_and_start(parameters(z, jnp), jnp)
    step = step_with(jnp.tanh, jnp.maximum)

    def body(carry, datum):
        state, square, spread = step(tuple(constants), carry[0], *datum)
        return (state, carry[1] - (square + jnp.log(spread)) / 2), None

    data = returns, 1.0 + jnp.arange(len(returns))
    return jax.lax.scan(body, (tuple(start), 0 * start[0]), data)[0][1]


_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}, "_nrt": False}
_inlined = numba.njit(forceinline=True, **_OPTIONS)
_step = _inlined(step_with(quick_tanh, _inlined(lambda a, b: where(a > b, a, b))))


@_inlined
def _seven(b, i):
    first = load(b, i), load(b, i + 1), load(b, i + 2), load(b, i + 3)
    return (*first, load(b, i + 4), load(b, i + 5), load(b, i + 6))


@numba.njit(**_OPTIONS)
def _filter_blocks(blocks, returns):
    """A vector has 30 rows: 13 constants, 14 states, the squares, a product and its log."""
    for index in range(len(blocks)):
        block = blocks[index]
        for t in range(returns.size):
            for at in range(0, 30 * VECTORS, 30):
                constants = _seven(block, at) + _seven(block, at + 7)[:6]
                old = _seven(block, at + 13) + _seven(block, at + 20)
                state, square, spread = _step(constants, old, returns[t], t + 1.0)
                row = at + 13
                for value in state:
                    store(block, row, value)
                    row += 1
                store(block, at + 27, load(block, at + 27) + square)
                store(block, at + 28, load(block, at + 28) * spread)
                if t % 16 == 0 or t == returns.size - 1:
                    store(block, at + 29, load(block, at + 29) + log(load(block, at + 28)))
                    store(block, at + 28, in_every_lane(1.0))


def lane_log_likelihood(z, returns):
    table = np.vstack([*constants_and_start(parameters(z)), np.outer([0, 1, 0], np.ones(len(z.T)))])
    rows = aligned_zeros(len(z.T) // WIDTH, 30, WIDTH)
    rows[...] = table.reshape(30, -1, WIDTH).swapaxes(0, 1)
    _filter_blocks(rows.reshape(-1, 30 * VECTORS, WIDTH), returns)
    return np.nan_to_num(-(rows[:, 27] + rows[:, 29]).ravel() / 2, nan=-1e300)


def bare_posterior(returns, count=1024, moves=5, seed=0):
    """Normal scores [parameter, draw], and the log evidence."""
    rng, power, evidence = np.random.default_rng(seed), 0.0, 0.0
    z = rng.standard_normal((FREE, count))
    loglik = lane_log_likelihood(z, returns)
    while power < 1:
        rise = 1 - power
        while 2 * logsumexp(rise * loglik) - logsumexp(2 * rise * loglik) < np.log(count / 2):
            rise *= 0.7
        total, power = logsumexp(rise * loglik), 1 if rise == 1 - power else power + rise
        evidence += total - np.log(count)
        kept = rng.choice(count, count, p=np.exp(rise * loglik - total))
        z, loglik = z[:, kept], loglik[kept]
        mean, root = z.mean(axis=1, keepdims=True), 1.1 * np.linalg.cholesky(np.cov(z))
        for _ in range(moves):
            noise, old = rng.standard_normal(z.shape), np.linalg.solve(root, z - mean)
            new = mean + root @ noise
            found = lane_log_likelihood(new, returns)
            odds = power * (found - loglik) + (z**2 - new**2 + noise**2 - old**2).sum(axis=0) / 2
            taken = odds > -rng.standard_exponential(count)
            z[:, taken], loglik[taken] = new[:, taken], found[taken]
    return z, evidence
