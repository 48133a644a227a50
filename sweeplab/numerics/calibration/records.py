"""What the filters and the estimators hand to each other."""

import math
from typing import NamedTuple

from sweeplab.numerics.arrays import Floats

ESTIMATED = ("kappa", "kappa3", "beta", "sigma_n", "v0")
"""The order of every gradient and covariance."""


def spread(sample: Floats) -> float:
    """`sample.std()`, without the overhead that would show in a null test."""
    centred = sample - sample.sum() / sample.size
    return math.sqrt(centred @ centred / sample.size)


class Dedrifted(NamedTuple):
    """Log prices split into drift and the rest, with the trend signal of the rest."""

    drift_order: int
    alpha: float
    drift: Floats
    prices: Floats
    returns: Floats
    trend: Floats  # at each price; it drives the return that follows


class Observed(NamedTuple):
    """One entry a return: `returns[t]` follows `prices[t]`, and `demand[t]` is tanh(γ m[t])."""

    prices: Floats
    returns: Floats
    demand: Floats


class Parameters(NamedTuple):
    """What the likelihood depends on, once α and γ are set. Pass floats."""

    kappa: float
    kappa3: float
    beta: float
    sigma_n: float
    sigma_v: float
    v0: float


class Estimate(NamedTuple):
    """Fitted parameters, and how the search for them ended."""

    parameters: Parameters
    log_likelihood: float
    converged: bool
    boundary: bool
    covariance: Floats | None = None  # along ESTIMATED; NaN for what was not free to move
    iterations: int = 0  # of EM


class Values(NamedTuple):
    """The de-drifted log value at each price. `filtered` has seen no later price."""

    filtered: Floats
    filtered_std: Floats
    smoothed: Floats
    smoothed_std: Floats
