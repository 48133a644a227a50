"""The models that the benchmarks run. Each is defined once, and its peers are generated from it."""

from typing import NamedTuple

import numpy as np

import sweeplab as sl
from sweeplab.analyses.chiarella.definition import equations_at
from sweeplab.numerics.compile.equations import Equations

US = {
    "kappa": -0.002,
    "kappa3": 0.222,
    "beta": 0.099,
    "gamma": 4.17,
    "alpha": 0.2,
    "sigma_n": 0.042,
    "noise_ratio": 3.8,
}


class Work(NamedTuple):
    """What a peer is to run."""

    equations: Equations
    parameters: list  # in the order of the equations
    dt: float
    stride: int = 1  # steps between samples
    scheme: str = "euler"
    recorded: tuple[str, ...] | None = None  # by default, the series that `simulate` samples


def chiarella(cell, dt, stride=1, scheme="euler", *, lag=None, recorded=("mispricing",)) -> Work:
    """The work of `sl.simulate` or `sl.sloppiness` on `cell`, whose values may be arrays."""
    equations, values = equations_at(lag), cell | {"sigma_v": cell["sigma_n"] / cell["noise_ratio"]}
    parameters = [values[name] for name in equations.parameters]
    return Work(equations, parameters, dt, stride, scheme, recorded)


def betas(count: int) -> np.ndarray:
    return US["beta"] * np.linspace(0.5, 1.5, count)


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


# Each model's step, and any parameter without a default.
MODELS = {
    "FitzHugh–Nagumo": (fitzhugh_nagumo, 0.005, {}),
    "Lorenz": (lorenz, 0.0005, {}),
    "Brock–Hommes": (sl.models.brock_hommes, 1.0, {"beta": 60.0}),
    "Franke–Westerhoff": (sl.models.franke_westerhoff, 1.0, {}),
    "Heston": (heston, 0.005, {}),
}
