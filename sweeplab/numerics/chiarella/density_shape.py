"""Turn a tile's tallies into each cell's density, modes and dip."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.chiarella.balance import balance_flux, blend
from sweeplab.numerics.compile.calculus import substitute
from sweeplab.numerics.compile.equations import Equations
from sweeplab.numerics.compile.jit import kernel
from sweeplab.numerics.compile.program import Formula
from sweeplab.numerics.dynamics.density_estimates import (
    DENSITY_BINS,
    blur,
    normalise,
    pool,
    resample,
    smooth_histogram,
)
from sweeplab.numerics.dynamics.modes import measure_modes

SHAPE = "modes", "dip", "dip_se", "modes_uncertain", "spacing"

_CLIFF = 0.05  # what is left of an unresolved peak two bins further out
_PLAIN: Any = np.False_  # for a literal, numba would compile a callee again
_FOLDED: Any = np.True_


@kernel
def _describe(
    tallies: Floats,
    cells: Floats,
    pull: Formula,
    work: Floats,
    mirrored: Floats,
    shapes: Floats,
    densities: Floats,
) -> None:
    counts, pushes, histogram, masses = work[0], work[1], work[2], work[3]
    is_map = tallies.shape[1] == 1
    for lane in range(len(densities)):
        kappa, kappa3, noise = cells[0, lane], cells[1, lane], cells[2, lane]
        width, kurtosis = cells[3, lane], cells[4, lane]
        if not (0 < width < math.inf and kurtosis < math.inf):
            continue
        for kind in range(tallies.shape[1]):
            pool(tallies, kind, lane, work[kind])
        normalise(counts, histogram)
        # A rougher estimate must show a dip by more standard errors before it counts.
        if is_map and noise > width:
            # Binning has already added a variance of 1/12.
            errors, smoothing = 1.0, math.sqrt((noise / width) ** 2 - 1 / 12)
            blur(histogram, smoothing, _PLAIN, mirrored, masses)
        else:
            errors, smoothing = 2.0, smooth_histogram(histogram, mirrored, masses)
        if not is_map:
            balance = histogram  # whose room is now free
            pushes *= cells[5, lane]
            balance_flux(counts, pushes, pull, (kappa, kappa3), noise, width, balance)
            errors *= 1 - blend(balance, masses)
        measure_modes(masses, errors, smoothing, kurtosis, shapes[lane])
        shapes[lane, 4] = width * resample(masses[0], _FOLDED, densities[lane])[1]


def is_unresolved(density: Floats, dip: Floats) -> NDArray[np.bool_]:
    """Whether the bins have flattened an outer peak, and so made the dip too small."""
    outwards = density[:, DENSITY_BINS // 2 :]
    cell, top = np.arange(len(density)), outwards.argmax(axis=1)
    beyond = outwards[cell, np.minimum(top + 2, DENSITY_BINS // 2)]
    is_cliff: NDArray[np.bool_] = beyond < _CLIFF * outwards[cell, top]
    return is_cliff & (dip > 0) & (dip < 0.99)


@functools.cache
def _value_demand(equations: Equations) -> Formula:
    """The drift of the mispricing where there is no trend. The map has no use for it."""
    demand = substitute(equations.drift[:1], {"trend": 0})
    return Formula(["mispricing", "kappa", "kappa3"], demand)


def describe_density(
    equations: Equations, tallies: Floats, cells: Floats
) -> tuple[dict[str, Floats], Floats]:
    """Return the results in `SHAPE`, and each bin's mass, for the first lanes of a tile.

    The rows of `cells` are κ, κ₃, √(σ_N² + σ_V²), the tallies' bin width, the kurtosis and |β|.
    """
    batches, _, bins, _ = tallies.shape
    shape = np.full((cells.shape[1], len(SHAPE)), np.nan)
    masses = np.full((cells.shape[1], DENSITY_BINS), np.nan)
    work, mirrored = np.empty((4, batches + 1, bins)), np.empty((2, 3 * bins))
    _describe(tallies, cells, _value_demand(equations), work, mirrored, shape, masses)
    return dict(zip(SHAPE, shape.T, strict=True)), masses
