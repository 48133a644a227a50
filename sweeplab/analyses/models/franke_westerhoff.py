"""Franke and Westerhoff's (2012) market with herding, predisposition and misalignment (DCA-HPM).

A step is a day, and `price` is the log price less a constant value. The defaults are their
estimates for the S&P 500.
"""

import numpy as np

from sweeplab.analyses.dynamics.model import Changes, Value, discrete_model


@discrete_model(states={"price": 0.0, "last_return": 0.0, "attraction": 0.0}, shocks=["e", "u"])
def franke_westerhoff(
    price: Value,
    last_return: Value,
    attraction: Value,
    e: Value,
    u: Value,
    *,
    mu: Value = 0.01,
    phi: Value = 0.12,
    chi: Value = 1.5,
    sigma_f: Value = 0.758,
    sigma_c: Value = 2.087,
    alpha_0: Value = -0.327,
    alpha_n: Value = 1.79,
    alpha_p: Value = 18.43,
) -> Changes:
    fundamentalists = 1 / (1 + np.exp(-attraction))  # their share of the traders
    value_demand = -phi * price + sigma_f * e
    trend_demand = chi * last_return + sigma_c * u
    returns = mu * (fundamentalists * value_demand + (1 - fundamentalists) * trend_demand)
    return {
        "price": price + returns,
        "last_return": returns,
        "attraction": alpha_0 + alpha_n * (2 * fundamentalists - 1) + alpha_p * price**2,
        "returns": returns,
        "fundamentalists": fundamentalists,
    }
