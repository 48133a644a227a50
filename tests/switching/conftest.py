import json

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def reference(reference_data):
    return json.loads((reference_data / "reference/switching.json").read_text())


@pytest.fixture(scope="session")
def paper(reference):
    """The paper's sample: month-end closes, month averages and dividends."""
    months = pd.date_range("1990-01-31", "2019-12-31", freq="ME")
    return pd.DataFrame(reference["inputs"]["series"], months)


@pytest.fixture(scope="session")
def market():
    """Ten made-up years with a calm and a wild half, and their dividends."""
    random = np.random.default_rng(7)
    months = pd.date_range("2000-01-31", periods=120, freq="ME")
    returns = random.standard_normal(120) * np.tile(np.repeat([0.02, 0.06], 30), 2) + 0.004
    dividends = 2 * np.exp(np.cumsum(0.004 + 0.01 * random.standard_normal(120)))
    return pd.DataFrame({"prices": 100 * np.exp(returns.cumsum()), "dividends": dividends}, months)
