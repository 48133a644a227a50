"""The Chiarella model with a second group of trend followers, who have a longer memory.

With `beta_slow=0` it is the ordinary model. Time is in months.
"""

from sweeplab.analyses.dynamics.model import Changes, Value, continuous_model
from sweeplab.analyses.models.chiarella import trend_change, trend_demand, value_demand


@continuous_model(states={"mispricing": 0.0, "trend": 0.0, "slow_trend": 0.0}, shocks=["dw", "dv"])
def chiarella_two_horizons(
    mispricing: Value,
    trend: Value,
    slow_trend: Value,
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
    beta_slow: Value = 0.05,
    gamma_slow: Value = 10.0,
    alpha_slow: Value = 1 / 24,
) -> Changes:
    following = trend_demand(trend, beta, gamma) + trend_demand(slow_trend, beta_slow, gamma_slow)
    d_price = (value_demand(mispricing, kappa, kappa3) + following) * dt + sigma_n * dw
    return {
        "mispricing": d_price - sigma_n / noise_ratio * dv,
        "trend": trend_change(trend, d_price, alpha, dt),
        "slow_trend": trend_change(slow_trend, d_price, alpha_slow, dt),
    }
