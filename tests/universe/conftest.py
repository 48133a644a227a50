import numpy as np
import pandas as pd
import pytest

import sweeplab as sl
from validation.posterior_paths import as_prices
from validation.universe_paths import Market, log_prices, population


@pytest.fixture(scope="session")
def prices():
    """Sixty years of four assets with a strong pull, R0 to R3, and of two random walks."""
    rng = np.random.default_rng(5)
    truth = population(rng, 6, kappa=np.array([0.15] * 4 + [0] * 2), noise_ratio=6.0)
    paths = log_prices(truth, Market(0.1, 0.1), 720, rng)
    names = "R0", "R1", "R2", "R3", "W0", "W1"
    return pd.DataFrame(dict(zip(names, map(as_prices, paths), strict=True))).shift(1900, "ME")


@pytest.fixture(scope="session")
def found(prices):
    """With an asset that is delisted, and one that cannot be fitted."""
    table = prices.assign(W1=prices["W1"][:400], PEG=1.0)
    return sl.screen(table, draws=300, workers=1, progress=False)
