"""The monthly Chiarella model as real prices need it, which is the one that `calibrate` fits.

The paper subtracts a drift. Here it is a hidden state that wanders slowly. Volatility
clusters, as in GARCH, and part of the noise traders' shock arrives a month late, as it does in
month averages. With kappa = kappa3 = beta = 0 the price is a random walk with drift.

The trend and the variance follow from past prices alone, so at kappa3 = 0 Kalman's filter is exact.
The hidden states are in units of their own scales, so that one start serves every asset.
"""

import numpy as np

from sweeplab.analyses.dynamics.model import Changes, Value, discrete_model
from sweeplab.analyses.dynamics.starts import Normal
from sweeplab.analyses.models.chiarella import trend_change, trend_demand, value_demand


@discrete_model(
    states={
        "gap": Normal(0, 10),  # the mispricing over sigma_n
        "growth": Normal(0, 1),  # the drift over drift_scale
        "last_noise": Normal(0, 1),
        "variance": 1.0,  # of this month's noise, over its usual one
        "trend": 0.0,
        "usual_return": 0.0,  # the drift, as traders judge it from the prices so far
        "last_excess": 0.0,
        "last_surprise": 0.0,
        "month": 1.0,
    },
    shocks=["e", "u", "w"],
)
def chiarella_drifting(
    gap: Value,
    growth: Value,
    last_noise: Value,
    variance: Value,
    trend: Value,
    usual_return: Value,
    last_excess: Value,
    last_surprise: Value,
    month: Value,
    e: Value,
    u: Value,
    w: Value,
    *,
    kappa: Value,
    kappa3: Value = 0.0,
    beta: Value,
    gamma: Value,
    alpha: Value,
    sigma_n: Value,
    noise_ratio: Value,
    sigma_g: Value = 0.0,
    drift_scale: Value = 0.005,
    theta: Value = 0.0,
    persistence: Value = 0.0,
    reaction: Value = 0.0,
    lag: Value = 1,
) -> Changes:
    # Every shock shares the volatility. Otherwise calm years and wild ones have different Σ.
    volatility = np.sqrt(variance)
    mispricing, drift, noise = sigma_n * gap, drift_scale * growth, volatility * e
    following = trend_demand(trend, beta, gamma)
    # Averaging delays a shock and keeps its size, so sigma_n is that of the prices behind it.
    on_time = sigma_n / (1 + theta)
    demand = value_demand(mispricing, kappa, kappa3) + following
    returns = drift + demand + on_time * noise + on_time * theta * last_noise
    next_gap = gap + (returns - drift) / sigma_n - volatility * u / noise_ratio

    excess = returns - usual_return
    surprise = (excess - following) / on_time - theta * last_surprise
    learning = np.maximum(1 / (month + (sigma_n / drift_scale) ** 2), sigma_g / sigma_n)
    return {
        "gap": next_gap,
        "growth": growth + sigma_g / drift_scale * volatility * w,
        "last_noise": noise,
        "variance": 1 + persistence * (variance - 1 + reaction * (surprise**2 - variance)),
        "trend": trend + trend_change(trend, np.where(lag, last_excess, excess), alpha),
        "usual_return": usual_return + learning * excess,
        "last_excess": excess,
        "last_surprise": surprise,
        "month": month + 1,
        "returns": returns,
        "mispricing": mispricing,
        "next_mispricing": sigma_n * next_gap,
        "drift": drift,
    }
