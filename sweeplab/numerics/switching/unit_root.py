"""The augmented Dickey–Fuller test."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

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
    kept, explained = _factorise(table)
    ranks = np.searchsorted(kept, terms + np.arange(most + 1), "right")
    # Each regression leaves what the later columns explain, and what none does.
    left = explained[::-1].cumsum()[::-1][ranks]
    return int(np.argmin(left * np.exp(2 * ranks / n)))


def _factorise(table: Floats) -> tuple[NDArray[np.intp], Floats]:
    """The columns that add a direction, and the last column's squares along each of those.

    Where a series seldom changes, some lags add none. QR would make one up for them.
    """
    kept = np.arange(table.shape[1])
    while True:
        factor = np.asarray(np.linalg.qr(table[:, kept], mode="r"))
        idle = np.abs(factor.diagonal()[:-1]) <= 1e-12 * np.abs(factor).max()
        if not idle.any():
            return kept, np.square(factor[:, -1])
        kept = np.delete(kept, idle.argmax())
