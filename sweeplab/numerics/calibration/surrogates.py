"""Series to set beside the real one: random walks like it, and paths of a fitted model."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.autocorrelation import autocorrelations
from sweeplab.numerics.calibration.trend import trend_signal
from sweeplab.numerics.compile.jit import kernel
from sweeplab.numerics.compile.program import Formula, call

BURN_IN = 2400  # months
_MOST_AUTOCORRELATION = 0.45


def first_autocorrelation(returns: Floats) -> float:
    return float(autocorrelations(returns, [1])[0])


def _unaveraged(log_prices: Floats) -> tuple[float, float, Floats]:
    """The mean return, the MA coefficient θ of the returns, and their shocks.

    Averaging over a month makes returns a moving average of two shocks. For month-end prices the
    coefficient is near zero.
    """
    returns = np.diff(log_prices)
    mean = returns.mean()
    correlation = min(max(first_autocorrelation(returns), 0.0), _MOST_AUTOCORRELATION)
    theta = 2 * correlation / (1 + math.sqrt(1 - 4 * correlation**2))
    # shock[t] = return[t] − θ·shock[t−1], which is an exponential average with α = 1 + θ.
    return mean, theta, trend_signal(returns - mean, 1 + theta, 0)[1:] / (1 + theta)


def flipped_returns(log_prices: Floats, signs: Floats) -> Floats:
    """For each row of `signs`, returns without drift whose shocks are the series' times those."""
    _, theta, shocks = _unaveraged(log_prices)
    returns = signs * shocks
    returns[:, 1:] += theta * returns[:, :-1]
    return returns


def flipped_walks(log_prices: Floats, count: int, seed: int) -> Iterator[Floats]:
    """Random walks with the series' own volatility, month by month, and its own averaging."""
    mean, theta, shocks = _unaveraged(log_prices)
    generator, steps = np.random.default_rng(seed), np.zeros(log_prices.size)
    for _ in range(count):
        flipped = np.copysign(shocks, generator.random(shocks.size) - 0.5)
        steps[1:] = mean + flipped
        steps[2:] += theta * flipped[:-1]
        yield steps.cumsum()


def model_path(
    step: Formula, parameters: Iterable[float], months: int, rng: np.random.Generator
) -> Floats:
    """Log prices of the monthly map, after a burn-in. They are not finite if the path escaped.

    The parameters are κ, κ₃, β, γ, α, σ_N and σ_V.
    """
    shocks = rng.standard_normal((BURN_IN + months, 2))
    return _walk(step, tuple(map(float, parameters)), shocks)[BURN_IN:]


@kernel
def _walk(step: Formula, parameters: tuple[float, ...], shocks: Floats) -> Floats:
    prices = np.empty(len(shocks))
    price = mispricing = trend = change = 0.0
    for t in range(len(shocks)):
        now = mispricing, trend, change, shocks[t, 0], shocks[t, 1]
        mispricing, trend, change = call(step, now + parameters)
        price += change
        prices[t] = price if abs(mispricing) < 1e3 else math.nan
    return prices
