"""The stationary Fokker–Planck equation of two states, on one grid.

The coordinates are x and z = y − shear·x, where the shear turns the density's ridge along an axis.
Derivatives are eighth-order differences in x and sinc collocation in z, which makes the matrix
banded. Where the law is symmetric under (x, z) → (−x, −z), only x > 0 is stored.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.compile.jit import kernel

_REACH = 4
_FIRST = np.array([1 / 280, -4 / 105, 1 / 5, -4 / 5, 0, 4 / 5, -1 / 5, 4 / 105, -1 / 280])
_SECOND = np.array([-9, 128, -1008, 8064, -14350, 8064, -1008, 128, -9]) / 5040


class Grid(NamedTuple):
    """Nodes at the centres of equal cells, within ±`width` in x and ±`height` in z."""

    width: float
    height: float
    columns: int  # that are stored
    rows: int
    shear: float
    is_folded: bool

    @property
    def x(self) -> Floats:
        if self.is_folded:
            return (np.arange(self.columns) + 0.5) * (self.width / self.columns)
        return (np.arange(self.columns) - (self.columns - 1) / 2) * (2 * self.width / self.columns)

    @property
    def z(self) -> Floats:
        return (np.arange(self.rows) - (self.rows - 1) / 2) * (2 * self.height / self.rows)

    @property
    def y(self) -> Floats:
        return self.z + self.shear * self.x[:, None]

    @property
    def bandwidth(self) -> int:
        return (_REACH + 1) * self.rows - 1

    @property
    def megabytes(self) -> float:
        return 8e-6 * (3 * self.bandwidth + 1) * self.columns * self.rows


@kernel
def _assemble(
    terms: Floats, spacing: float, first: Floats, second: Floats, is_folded: bool, band: Floats
) -> None:
    """Fill LAPACK's band storage, transposed: `band[j]` is where the mass at node j flows."""
    _, columns, rows = terms.shape
    diagonal = 2 * (band.shape[1] // 3)
    for i in range(columns):
        for j in range(rows):
            node = i * rows + j
            x_drift, z_drift = terms[0, i, j], terms[1, i, j]
            xx, xz, zz = terms[2, i, j], terms[3, i, j], terms[4, i, j]
            for offset in range(-_REACH, _REACH + 1):
                target = i - offset
                if target >= columns or (target < 0 and not is_folded):
                    continue
                slope, curve = (
                    _FIRST[offset + _REACH] / spacing,
                    _SECOND[offset + _REACH] / spacing**2,
                )
                by_first = 2 * xz * slope - (z_drift if offset == 0 else 0.0)
                by_second = zz if offset == 0 else 0.0
                # What crosses x = 0 comes back as its mirror image.
                start = diagonal - node + (target * rows if target >= 0 else -target * rows - 1)
                step = 1 if target >= 0 else -1
                for k in range(rows):
                    band[node, start + step * k] += (
                        by_first * first[j, k] + by_second * second[j, k]
                    )
                band[node, start + step * j] += xx * curve - x_drift * slope


def _sinc_derivatives(count: int, spacing: float) -> tuple[Floats, Floats]:
    distance = np.arange(count) - np.arange(count)[:, None]
    first = (1 - 2 * (distance & 1)) / np.where(distance, distance, np.inf)
    second = np.where(distance, -2 * first / np.where(distance, distance, 1), -(math.pi**2) / 3)
    return first / spacing, second / spacing**2


def solve(coefficients: Floats, grid: Grid) -> tuple[Floats, float]:
    """The masses at the nodes, and roughly the time that a broad law takes to approach them.

    `coefficients` holds the drifts of x and y, and half their covariances xx, xy and yy, at each
    node. The masses have shape (columns, rows) and sum to 1. On too coarse a grid they ripple.
    """
    x, z, shear = grid.x, grid.z, grid.shear
    x_drift, y_drift, xx, xy, yy = coefficients
    zz = yy - shear * (2 * xy - shear * xx)
    terms = np.array([x_drift, y_drift - shear * x_drift, xx, xy - shear * xx, zz])
    spacings = x[1] - x[0], z[1] - z[0]
    band = np.zeros((grid.columns * grid.rows, 3 * grid.bandwidth + 1))
    _assemble(terms, spacings[0], *_sinc_derivatives(grid.rows, spacings[1]), grid.is_folded, band)
    # Little leaks through the edges, so the eigenvalue is nearly zero. The shift keeps it off zero.
    band[:, 2 * grid.bandwidth] -= 1e-13 * np.min(xx / spacings[0] ** 2 + zz / spacings[1] ** 2)
    factors, pivots, _ = lapack.dgbtrf(band.T, grid.bandwidth, grid.bandwidth, overwrite_ab=True)

    def invert(vector: Floats) -> Floats:
        solved: Floats = lapack.dgbtrs(factors, grid.bandwidth, grid.bandwidth, vector, pivots)[0]
        return solved

    bump = np.outer(1 - (x / grid.width) ** 2, 1 - (z / grid.height) ** 2) ** 4
    if not grid.is_folded:  # a lopsided start, so that slow hops between two wells are seen
        bump *= 2 + x[:, None] / grid.width + z / grid.height / 2
    masses = start = bump.ravel() / bump.sum()
    for _ in range(3):  # inverse iteration
        masses = invert(masses)
        masses /= masses.sum()
    transient = invert(start - masses)
    mixing_time = float(np.abs(transient - transient.sum() * masses).sum())
    return masses.reshape(grid.columns, grid.rows), mixing_time
