"""The Chiarella model, as Kurth, Majewski and Bouchaud modify it (arXiv:2505.07820).

Time is in months. The mispricing is log price less log value, and the trend is a moving average of
returns. The value's noise is the price's, `sigma_n`, over `noise_ratio`.
"""

import numpy as np

from sweeplab.analyses.dynamics.model import Changes, Value, continuous_model, discrete_model


def value_demand(mispricing: Value, kappa: Value, kappa3: Value) -> Value:
    """Value investors sell what is dear, and ever more eagerly: −κδ − κ₃δ³."""
    return -mispricing * (kappa + kappa3 * mispricing**2)


def trend_demand(trend: Value, beta: Value, gamma: Value) -> Value:
    """Trend followers buy what has risen, up to a limit: β tanh γM."""
    return beta * np.tanh(gamma * trend)


def trend_change(trend: Value, d_price: Value, alpha: Value, dt: Value = 1) -> Value:
    """The trend takes in the latest return, and forgets at the rate α."""
    return alpha * (d_price - trend * dt)


@continuous_model(states={"mispricing": 0.0, "trend": 0.0}, shocks=["dw", "dv"])
def chiarella(
    mispricing: Value,
    trend: Value,
    dt: Value,
    dw: Value,
    dv: Value,
    *,
    kappa: Value,
    kappa3: Value = 0.0,
    beta: Value,
    gamma: Value,
    alpha: Value,
    sigma_n: Value,
    noise_ratio: Value,
) -> Changes:
    demand = value_demand(mispricing, kappa, kappa3) + trend_demand(trend, beta, gamma)
    d_price = demand * dt + sigma_n * dw
    return {
        "mispricing": d_price - sigma_n / noise_ratio * dv,
        "trend": trend_change(trend, d_price, alpha, dt),
    }


# At lag 1, the paper's printed equation, the trend takes in last month's return, and at 0 this one.
@discrete_model(states={"mispricing": 0.0, "trend": 0.0, "last_return": 0.0}, shocks=["e", "u"])
def chiarella_monthly(
    mispricing: Value,
    trend: Value,
    last_return: Value,
    e: Value,
    u: Value,
    *,
    kappa: Value,
    kappa3: Value = 0.0,
    beta: Value,
    gamma: Value,
    alpha: Value,
    sigma_n: Value,
    noise_ratio: Value,
    lag: Value = 1,
) -> Changes:
    demand = value_demand(mispricing, kappa, kappa3) + trend_demand(trend, beta, gamma)
    this_return = demand + sigma_n * e
    return {
        "mispricing": mispricing + this_return - sigma_n / noise_ratio * u,
        "trend": trend + trend_change(trend, np.where(lag, last_return, this_return), alpha),
        "last_return": this_return,
    }
