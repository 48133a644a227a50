"""Models whose laws and attractors are known."""

import numpy as np

import sweeplab as sl

US = {
    "kappa": -0.002,
    "kappa3": 0.222,
    "beta": 0.099,
    "gamma": 4.17,
    "alpha": 0.2,
    "sigma_n": 0.042,
    "noise_ratio": 3.8,
}


@sl.continuous_model(states={"x": -1.0}, shocks=["dw"])
def double_well(x, dt, dw, *, tilt=0.1, sigma=0.6):
    return {"x": (x - x**3 + tilt) * dt + sigma * dw}


def double_well_law(x, tilt=0.1, sigma=0.6):
    energy = 2 * (x**4 / 4 - x**2 / 2 - tilt * x) / sigma**2
    weights = np.exp(energy.min() - energy)
    return weights / np.trapezoid(weights, x)


@sl.continuous_model(states={"x": 1.0}, shocks=["dw"])
def multiplicative(x, dt, dw, *, kappa=1.0, mu=1.0, sigma=0.4):
    """Its law is inverse gamma, with shape 1 + 2κ/σ² and scale 2κμ/σ²."""
    return {"x": kappa * (mu - x) * dt + sigma * x * dw}


@sl.continuous_model(states={"x": 0.04}, shocks=["dw"])
def square_root(x, dt, dw, *, kappa=2.0, mu=0.04, sigma=0.3):
    """Its law is gamma, with shape 2κμ/σ²."""
    return {"x": kappa * (mu - x) * dt + sigma * np.sqrt(np.maximum(x, 0)) * dw}


@sl.continuous_model(states={"x": 0.0}, shocks=["dw"])
def dry_friction(x, dt, dw, *, a=1.0, sigma=1.0):
    """Its law is Laplace's, with scale σ²/2a."""
    return {"x": -a * np.sign(x) * dt + sigma * dw}


@sl.continuous_model(states={"x": -1.0, "v": 0.0}, shocks=["dw"])
def particle(x, v, dt, dw, *, linear=1.0, cubic=1.0, tilt=0.1, friction=1.0, sigma=0.6):
    """At the defaults, x has the law of `double_well`."""
    force = linear * x - cubic * x**3 + tilt - friction * v
    return {"x": v * dt, "v": force * dt + sigma * dw, "kinetic": v**2 / 2}


@sl.continuous_model(states={"x": 1.0, "y": 1.0, "z": 1.0})
def lorenz(x, y, z, dt, *, s=10, r=28, b=8 / 3):
    return {"x": s * (y - x) * dt, "y": (x * (r - z) - y) * dt, "z": (x * y - b * z) * dt}


@sl.discrete_model(states={"x": 0.2})
def logistic(x, *, r):
    return {"x": r * x * (1 - x)}


@sl.discrete_model(states={"x": 0.1, "y": 0.1})
def henon(x, y, *, a=1.4, b=0.3):
    return {"x": 1 - a * x**2 + y, "y": b * x}


@sl.discrete_model(states={"x": 0.0}, shocks=["e", "u"], uniforms=["chance"])
def autoregression(x, e, u, chance, *, phi=0.8, level=0.0, sigma=1.0, noise=0.5, odds=0.0):
    following = level + phi * (x - level) + sigma * e
    return {"x": following, "seen": x + noise * u, "jump": np.where(chance < odds, 1.0, 0.0)}
