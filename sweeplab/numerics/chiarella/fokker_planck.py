"""The stationary Fokker–Planck equation on one grid.

The coordinates are the mispricing δ and z = M/α − shear·δ, where the shear turns the density's
ridge along an axis. Derivatives are eighth-order differences in δ and sinc collocation in z, which
makes the matrix banded. The law is symmetric under (δ, z) → (−δ, −z), so only δ > 0 is stored.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, toeplitz

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.chiarella.model import Model, price_drift
from sweeplab.numerics.compile.jit import kernel

_REACH = 4
_FIRST = np.array([1 / 280, -4 / 105, 1 / 5, -4 / 5, 0, 4 / 5, -1 / 5, 4 / 105, -1 / 280])
_SECOND = np.array([-9, 128, -1008, 8064, -14350, 8064, -1008, 128, -9]) / 5040


class Grid(NamedTuple):
    """Nodes at the centres of equal cells, from 0 to `width` in δ and within ±`height` in z."""

    width: float
    height: float
    columns: int
    rows: int
    shear: float

    @property
    def mispricing(self) -> Floats:
        return (np.arange(self.columns) + 0.5) * (self.width / self.columns)

    @property
    def sheared(self) -> Floats:
        return (np.arange(self.rows) - (self.rows - 1) / 2) * (2 * self.height / self.rows)

    @property
    def bandwidth(self) -> int:
        return (_REACH + 1) * self.rows - 1

    @property
    def megabytes(self) -> float:
        return 8e-6 * (3 * self.bandwidth + 1) * self.columns * self.rows


@kernel
def _assemble(
    model: Model, shear: float, x: Floats, z: Floats, blocks: Floats, along_z: Floats, band: Floats
) -> None:
    """Fill LAPACK's band storage, transposed: `band[j]` is where the mass at node j flows."""
    rows = len(z)
    diagonal = 2 * (band.shape[1] // 3)
    for i in range(len(x)):
        for j in range(rows):
            node = i * rows + j
            trend = model.alpha * (z[j] + shear * x[i])
            x_drift = price_drift(model, x[i], trend)
            z_drift = (1 - shear) * x_drift - trend
            for offset in range(-_REACH, _REACH + 1):
                target = i - offset
                if target >= len(x):
                    continue
                # What crosses δ = 0 comes back as its mirror image.
                first = (target if target >= 0 else -1 - target) * rows
                for k in range(rows):
                    rate = blocks[offset + _REACH, j, k]
                    if offset == 0:
                        rate -= z_drift * along_z[j, k]
                    if k == j:
                        rate -= x_drift * _FIRST[offset + _REACH] / (2 * x[0])
                    mirrored = k if target >= 0 else rows - 1 - k
                    band[node, diagonal + first + mirrored - node] += rate


def _sinc_derivatives(count: int, spacing: float) -> tuple[Floats, Floats]:
    distance = np.arange(1, count)
    alternating = (-1.0) ** distance / distance
    first = toeplitz(np.r_[0, alternating], np.r_[0, -alternating])
    second = toeplitz(np.r_[-(math.pi**2) / 3, -2 * alternating / distance])
    return first / spacing, second / spacing**2


def solve(model: Model, sigma_n: float, sigma_v: float, grid: Grid) -> tuple[Floats, float]:
    """The masses at the nodes, and roughly the months that a broad law takes to approach them.

    The masses have shape (columns, rows) and sum to 1. On too coarse a grid they ripple.
    """
    x, z, shear = grid.mispricing, grid.sheared, grid.shear
    h = 2 * x[0]
    first, second = _sinc_derivatives(grid.rows, z[1] - z[0])
    price, value = sigma_n**2 / 2, sigma_v**2 / 2
    blocks = (price + value) / h**2 * _SECOND[:, None, None] * np.eye(grid.rows)
    blocks += 2 * ((1 - shear) * price - shear * value) / h * _FIRST[:, None, None] * first.T
    blocks[_REACH] += ((1 - shear) ** 2 * price + shear**2 * value) * second
    band = np.zeros((grid.columns * grid.rows, 3 * grid.bandwidth + 1))
    _assemble(model, shear, x, z, blocks, np.ascontiguousarray(first.T), band)
    # Little leaks through the edges, so the eigenvalue is nearly zero. The shift keeps it off zero.
    band[:, 2 * grid.bandwidth] -= 1e-13 * (price + value) / h**2
    factors, pivots, _ = lapack.dgbtrf(band.T, grid.bandwidth, grid.bandwidth, overwrite_ab=True)

    def invert(vector: Floats) -> Floats:
        solved: Floats = lapack.dgbtrs(factors, grid.bandwidth, grid.bandwidth, vector, pivots)[0]
        return solved

    bump = np.outer(1 - (x / grid.width) ** 2, 1 - (z / grid.height) ** 2).ravel() ** 4
    masses = bump
    for _ in range(3):  # inverse iteration
        masses = invert(masses)
        masses /= masses.sum()
    transient = invert(bump / bump.sum() - masses)
    mixing_time = float(np.abs(transient - transient.sum() * masses).sum())
    return masses.reshape(grid.columns, grid.rows), mixing_time
