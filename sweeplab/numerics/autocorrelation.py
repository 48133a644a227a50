"""The sample autocorrelation."""

from collections.abc import Iterable

import numpy as np

from sweeplab.numerics.arrays import Floats


def autocorrelations(series: Floats, lags: Iterable[int]) -> Floats:
    """One row a lag, for series that run along the last axis."""
    size = series.shape[-1]
    centred = series - series.sum(axis=-1, keepdims=True) / size
    products = np.array([np.vecdot(centred[..., lag:], centred[..., : size - lag]) for lag in lags])
    correlations: Floats = products / np.vecdot(centred, centred)
    return correlations
