"""Brock and Hommes's (1998) market, with four types of belief.

`x` is the price less its fundamental value. Type h forecasts `gh * x + bh`, and the first pays
`c1`. Traders move to the types that have just made a profit, with the intensity of choice `beta`.
"""

import numpy as np

from sweeplab.analyses.dynamics.model import Changes, Value, discrete_model


@discrete_model(states={"x": 0.1, "x_lag1": 0.0, "x_lag2": 0.0}, shocks=["e"])
def brock_hommes(
    x: Value,
    x_lag1: Value,
    x_lag2: Value,
    e: Value,
    *,
    beta: Value,
    sigma: Value = 0.04,
    gross_rate: Value = 1.01,
    g1: Value = 0.0,
    g2: Value = 0.9,
    g3: Value = 0.9,
    g4: Value = 1.01,
    b1: Value = 0.0,
    b2: Value = 0.2,
    b3: Value = -0.2,
    b4: Value = 0.0,
    c1: Value = 0.0,
) -> Changes:
    trends, biases = np.stack([g1, g2, g3, g4]), np.stack([b1, b2, b3, b4])
    # The position that earned today's excess return was taken on a forecast made from x_lag2.
    profits = (x - gross_rate * x_lag1) * (trends * x_lag2 + biases - gross_rate * x_lag1)
    fitness = beta * (profits - np.stack([c1, 0, 0, 0]))
    weights = np.exp(fitness - np.max(fitness))  # which cannot overflow
    forecast = np.sum(weights * (trends * x + biases)) / np.sum(weights)
    return {"x": (forecast + sigma * e) / gross_rate, "x_lag1": x, "x_lag2": x_lag1}
