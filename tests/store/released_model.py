"""The function behind format-1-own.zip. Never edit it: the cube holds its fingerprint."""

import numpy as np
import pandas as pd

import sweeplab as sl

SCALE = 1.5
DAYS = list(pd.date_range("2020-01-01", periods=3, tz="Asia/Tokyo"))


def model(prices, start, k, code, day, sigma=0.2):
    noise = np.random.default_rng(int(10 * k)).normal(0, sigma)
    table = pd.DataFrame({"low": [k, day.day], "high": [start.hour, len(str(code))]})
    return {"path": SCALE * k * prices + noise, "table": table, "hour": day.hour}


def grid(stage):
    cases = {
        label: {
            "prices": pd.Series(2.0, pd.date_range("2000", periods=n, freq="ME")),
            "start": DAYS[0],
        }
        for label, n in [("a", 2), ("b", 7), ("c", 11)][:stage]
    }
    ks = np.linspace(0.1, 0.9, 9)[: 3 * stage]
    return {"asset": sl.Cases(cases), "k": ks, "code": ["0700", None], "day": DAYS[:stage]}
