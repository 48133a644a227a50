"""The Chiarella model's drift, written once for simulation, phases and tangents.

Time is in months, and mispricing is log price minus log value:

    d price = (value_demand + trend_demand) dt + σ_N dW
    d trend = α (d price − trend dt)
    d value = σ_V dW′
"""

from typing import NamedTuple

from sweeplab.numerics.compile.elementary import tanh
from sweeplab.numerics.compile.jit import inlined


class Model(NamedTuple):
    """The parameters of the drift. Pass floats, so that a kernel keeps one signature."""

    kappa: float
    kappa3: float
    beta: float
    gamma: float
    alpha: float


@inlined
def value_demand(mispricing: float, kappa: float, kappa3: float) -> float:
    """−κδ − κ₃δ³."""
    return -mispricing * (kappa3 * (mispricing * mispricing) + kappa)


@inlined
def value_demand_slope(mispricing: float, kappa: float, kappa3: float) -> float:
    """The derivative of `value_demand` in the mispricing; negative where it restores."""
    return -(3.0 * kappa3 * (mispricing * mispricing) + kappa)


@inlined
def trend_demand(trend: float, beta: float, gamma: float) -> float:
    """β tanh γM."""
    return beta * tanh(gamma * trend)


@inlined
def trend_demand_and_slope(trend: float, beta: float, gamma: float) -> tuple[float, float]:
    """`trend_demand`, and its derivative in the trend, from one tanh."""
    saturation = trend_demand(trend, 1.0, gamma)
    return beta * saturation, beta * gamma * (1.0 - saturation * saturation)


@inlined
def price_drift(model: Model, mispricing: float, trend: float) -> float:
    """The expected change of the log price, per month."""
    from_value = value_demand(mispricing, model.kappa, model.kappa3)
    return from_value + trend_demand(trend, model.beta, model.gamma)


@inlined
def drift(model: Model, mispricing: float, trend: float) -> tuple[float, float]:
    """The rates of change of mispricing and trend, in continuous time and without noise."""
    rate = price_drift(model, mispricing, trend)
    return rate, model.alpha * (rate - trend)


@inlined
def monthly_step(
    model: Model,
    lag: int,
    mispricing: float,
    trend: float,
    last_return: float,
    price_shock: float,
    value_shock: float,
) -> tuple[float, float, float]:
    """Return the next mispricing, the next trend, and this month's return.

    The shocks are σ_N ε and σ_V η. At lag 1 the trend takes in `last_return` instead of this one.
    """
    this_return = price_drift(model, mispricing, trend) + price_shock
    seen = last_return if lag else this_return
    return mispricing - value_shock + this_return, trend + model.alpha * (seen - trend), this_return
