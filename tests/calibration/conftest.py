import numpy as np
import pandas as pd
import pytest

from sweeplab.numerics.calibration.fit import Options, dedrift, observe


def _as_prices(log_prices):
    dates = pd.date_range("1900-01-31", periods=len(log_prices), freq="ME")
    return pd.Series(100 * np.exp(log_prices), dates)


@pytest.fixture(scope="session")
def as_prices():
    return _as_prices


@pytest.fixture(scope="session")
def walk():
    """A Gaussian random walk, as prices."""
    return lambda seed, months=480: _as_prices(
        np.random.default_rng(seed).normal(0.003, 0.04, months).cumsum()
    )


@pytest.fixture(scope="session")
def market():
    """Prices from the paper's Eq. 13, written out without sweeplab."""

    def simulate(
        seed, months=840, *, kappa=0.15, kappa3=0.0, beta=0.144, gamma=4.168, noise_ratio=3.87
    ):
        price = value = trend = last = 0.0
        path = []
        for noise, news in np.random.default_rng(seed).normal(0, 0.04, (months, 2)).tolist():
            gap = value - price
            change = kappa * gap + kappa3 * gap**3 + beta * np.tanh(gamma * trend) + noise
            trend, last = 0.8 * trend + 0.2 * last, change
            price, value = price + change, value + news / noise_ratio
            path.append(price)
        return _as_prices(path)

    return simulate


@pytest.fixture(scope="session")
def shiller_observed(shiller):
    """What the filters see of Shiller's series, at a lag and a γ."""
    log_prices = np.log(shiller.to_numpy())
    return lambda lag=0, gamma=4.168: observe(dedrift(log_prices, Options(lag=lag)), gamma)
