"""The nine moments of a series of returns that Franke and Westerhoff (2012) match."""

import numpy as np

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.autocorrelation import autocorrelations

LAGS = (1, 5, 10, 25, 50, 100)
TAIL = 0.05
_CACHED = 2**15  # values that stay in the processor's cache through all their passes
NAMES = (
    "return_autocorrelation",
    "mean_absolute_return",
    "hill_index",
    *(f"absolute_autocorrelation_{lag}" for lag in LAGS),
)


def return_moments(returns: Floats) -> dict[str, Floats]:
    """`returns` are [series, time]. Hill's index is the tail's exponent, so small means heavy."""
    rows = max(_CACHED // returns.shape[1], 1)
    parts = [_moments(returns[start : start + rows]) for start in range(0, len(returns), rows)]
    return dict(zip(NAMES, np.concatenate(parts, axis=1), strict=True))


def _moments(returns: Floats) -> list[Floats]:
    sizes = np.abs(returns)
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        found = [*autocorrelations(returns, LAGS[:1]), sizes.mean(axis=1)]
        clustering = autocorrelations(sizes, LAGS)
        edge = sizes.shape[1] - int(TAIL * sizes.shape[1]) - 1
        sizes.partition(edge, axis=1)
        hill = 1 / np.log(sizes[:, edge + 1 :] / sizes[:, [edge]]).mean(axis=1)
    hill = np.where(np.isfinite(hill) & (hill > 0), hill, np.nan)
    return [*found, hill, *clustering]
