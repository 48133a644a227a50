"""The augmented Dickey–Fuller test."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sweeplab.numerics.arrays import Floats


def dickey_fuller(series: Floats, trend: bool) -> tuple[float, float, int]:
    """The statistic, MacKinnon's p-value and the lags, with a constant and perhaps a trend."""
    from statsmodels.tsa.stattools import adfuller

    lags, terms = _best_lags(series, 1 + trend), "ct" if trend else "c"
    statistic, p_value, *_ = adfuller(series, lags, terms, autolag=None, result_object=False)
    return statistic, p_value, lags


def _best_lags(series: Floats, terms: int) -> int:
    """Choose by AIC, as statsmodels does, but from one factorisation instead of one a candidate."""
    schwert = math.ceil(12 * (series.size / 100) ** 0.25)
    most = min(schwert, series.size // 2 - terms - 1)
    changes = sliding_window_view(np.diff(series), most + 1)[:, ::-1]
    n = len(changes)
    powers = np.vander(np.linspace(-1, 1, n), terms)
    table = np.column_stack([powers, series[most:-1], changes[:, 1:], changes[:, 0]])
    explained = np.square(np.asarray(np.linalg.qr(table, mode="r"))[:, -1])
    # Each regression leaves what the later columns explain, and what none does.
    left = explained[::-1].cumsum()[::-1][terms + 1 :]
    return int(np.argmin(left * np.exp(2 * np.arange(most + 1) / n)))
