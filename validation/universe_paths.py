"""Universes with a known truth for `validation.universe`, simulated in plain NumPy."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from validation.posterior_paths import BURN_IN, DAYS, as_prices

ASSETS = 30


class Market(NamedTuple):
    """What the assets share."""

    correlation: float = 0.35  # of their noise, on average
    value_correlation: float = 0.35  # of their values' shocks
    is_wild: bool = False  # fat tails, skew, and volatility that rises after a fall
    is_averaged: bool = False  # each price is the mean of its month's days


def population(rng, assets=ASSETS, spread=0.0, **medians):
    """Each asset's parameters. With a `spread`, they scatter about their medians."""
    centre = {"kappa": 0.0, "beta_gamma": 0.0, "noise_ratio": 3.87, "sharpness": 0.06} | medians
    truth = {
        name: np.broadcast_to(value, assets) * np.exp(spread * rng.standard_normal(assets))
        for name, value in centre.items()
    }
    truth["beta_gamma"] = centre["beta_gamma"] + 0.4 * spread * rng.standard_normal(assets)
    truth["sigma_n"] = 0.06 * np.exp(0.3 * rng.standard_normal(assets))
    truth["drift"] = 0.006 + 0.004 * rng.standard_normal(assets)
    return truth


def _correlated(rng, loadings, is_wild):
    if not is_wild:
        factor, own = rng.standard_normal(), rng.standard_normal(loadings.size)
    else:
        factor = (6 - rng.gamma(6)) / 6**0.5  # a skewness of -0.8
        own = rng.standard_t(4, loadings.size) / 2**0.5
    return factor, loadings * factor + np.sqrt(1 - loadings**2) * own


def log_prices(truth, market, months, rng):
    """[asset, month], from the paper's monthly map with α = 0.2 and a constant drift.

    Every shock is scaled by one GARCH volatility, which the market factor drives. `sharpness` is
    γ times the trend's standard deviation; the paper's US row has 0.06.
    """
    kappa, sigma, assets = truth["kappa"], truth["sigma_n"], truth["kappa"].size
    gamma = truth["sharpness"] / (sigma / 3)
    scatter = rng.uniform(0.8, 1.2, assets)
    loadings = [np.minimum(c**0.5 * scatter, 0.99) for c in market[:2]]
    steps = DAYS if market.is_averaged else 1
    dt, burn_in = 1 / steps, BURN_IN if kappa.any() else 24
    price, gap, trend, last = np.zeros((4, assets))
    variance, out = 1.0, np.zeros((burn_in + months, assets))
    for month in range(burn_in + months):
        moved = 0.0
        for _ in range(steps):
            factor, noise = _correlated(rng, loadings[0], market.is_wild)
            news = _correlated(rng, loadings[1], False)[1] / truth["noise_ratio"]
            size = sigma * (variance * dt) ** 0.5
            demand = -kappa * gap + truth["beta_gamma"] / gamma * np.tanh(gamma * trend)
            change = demand * dt + size * noise
            gap = gap + change - size * news
            trend = trend + 0.2 * ((last if steps == 1 else change) - trend * dt)
            price, last, moved = price + change + truth["drift"] * dt, change, moved + factor
            out[month] += price / steps
        weight = (0.2 if moved < 0 else 0.03) if market.is_wild else 0.12
        variance = 0.05 + variance * (0.83 + weight * moved**2 / steps)
    return out[burn_in:].T


class Case(NamedTuple):
    years: int
    market: Market
    medians: dict
    spread: float = 0.0


def _some(value, others=0.0):
    """For 8 of the 30 assets."""
    return np.where(np.arange(ASSETS) < 8, value, others)


_US = {"kappa": 0.027, "beta_gamma": 0.317}
CASES = {
    "Walks, wild": Case(30, Market(is_wild=True), {}),
    "8 with κ = 0.1": Case(70, Market(), {"kappa": _some(0.1)}),
    "US row": Case(70, Market(0.5, 0.5), _US),
    "Scattered, wild": Case(
        30,
        Market(0.15, 0.15, is_wild=True),
        {"kappa": 0.05, "beta_gamma": 0.4, "noise_ratio": 2.0, "sharpness": 1.0},
        spread=0.5,
    ),
    "US row, uncorrelated": Case(70, Market(0, 0), _US),
    "Walks, averaged": Case(30, Market(0.5, 0.5, is_averaged=True), {}),
    "8 with βγ = 0.8": Case(30, Market(), {"kappa": 0.05, "beta_gamma": _some(0.8)}),
    "κ = 0.1, shared value": Case(40, Market(0.1, 0.8), {"kappa": 0.1, "noise_ratio": 2.5}),
    "8 with βγ = −0.5": Case(30, Market(), {"beta_gamma": _some(-0.5)}),
}


def universe(name, number):
    """The truth, and a table of prices with one column an asset."""
    case, rng = CASES[name], np.random.default_rng([list(CASES).index(name), number])
    truth = population(rng, spread=case.spread, **case.medians)
    paths = log_prices(truth, case.market, 12 * case.years, rng)
    return truth, pd.DataFrame({f"A{at:02}": as_prices(path) for at, path in enumerate(paths)})
