"""The polynomial drift that price and value share."""

import functools
import math

import numpy as np

from sweeplab.numerics.arrays import Floats

MONTHS_PER_ORDER = 120


def default_order(months: int) -> int:
    """One order a decade, as in the paper."""
    return min(months // MONTHS_PER_ORDER, highest_order(months))


def highest_order(months: int) -> int:
    """A year of prices a coefficient, and no more than the basis can keep orthogonal."""
    return max(0, min(months // 12 - 1, 3 * math.isqrt(months)))


@functools.lru_cache(maxsize=16)
def polynomial_basis(months: int, order: int) -> Floats:
    """Rows that span the Legendre polynomials, and are orthonormal over evenly spaced months.

    They are the discrete Legendre polynomials, so least squares needs no matrix to be solved.
    """
    centred = np.arange(months) - (months - 1) / 2
    basis = np.empty((order + 1, months))
    basis[0] = months**-0.5
    below = 0.0
    for k in range(1, order + 1):
        norm = 0.5 * k * math.sqrt((months**2 - k**2) / (4 * k**2 - 1))
        basis[k] = (centred * basis[k - 1] - below * basis[max(k - 2, 0)]) / norm
        below = norm
    basis.flags.writeable = False
    return basis


def fit_drift(log_prices: Floats, order: int) -> Floats:
    """The least-squares polynomial through the log prices."""
    basis = polynomial_basis(log_prices.size, order)
    drift: Floats = log_prices[0] + (basis @ (log_prices - log_prices[0])) @ basis
    return drift
