"""Turn a tile's tallies into each cell's density, modes and dip."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.chiarella.density_estimates import (
    balance_flux,
    blend,
    blur,
    normalise,
    smooth_histogram,
)
from sweeplab.numerics.chiarella.modes import measure_modes
from sweeplab.numerics.compile.jit import inlined, kernel

DENSITY_BINS = 101
SHAPE = "modes", "dip", "dip_se", "modes_uncertain", "spacing"

_CLIFF = 0.05  # what is left of an unresolved peak two bins further out
_MASS_LEFT_OUT = 1e-4
_PLAIN: Any = np.False_  # for a literal, numba would compile `blur` again


@inlined
def _resample(masses: Floats, density: Floats) -> float:
    """Spread the masses over the output's bins, and return their spacing in the tallies' bins."""
    reach, outside = len(masses), 0.0
    while reach > 1 and outside + masses[reach - 1] < _MASS_LEFT_OUT:
        reach -= 1
        outside += masses[reach]
    middle = len(density) // 2
    spacing = (reach + 2) / middle
    total = 0.0
    for index in range(middle + 1):
        height = 0.0
        for part in range(4):
            position = max(abs(index + (part - 1.5) / 4) * spacing - 0.5, 0.0)
            below = int(position)
            left = masses[below] if below < len(masses) else 0.0
            right = masses[below + 1] if below + 1 < len(masses) else 0.0
            height += left + (position - below) * (right - left)
        density[middle + index] = density[middle - index] = height
        total += 2 * height if index else height
    for index in range(len(density)):
        density[index] /= total
    return spacing


@inlined
def _pool(tallies: Floats, kind: int, lane: int, out: Floats) -> None:
    """Sum one lane's tallies over all batches, and then over all but each."""
    for index in range(out.shape[1]):
        total = 0.0
        for batch in range(len(tallies)):
            total += tallies[batch, kind, index, lane]
        out[0, index] = total
        for batch in range(len(tallies)):
            out[batch + 1, index] = total - tallies[batch, kind, index, lane]


@kernel
def _describe(
    tallies: Floats,
    cells: Floats,
    is_map: bool,
    work: Floats,
    mirrored: Floats,
    shapes: Floats,
    densities: Floats,
) -> None:
    counts, pushes, histogram, masses = work[0], work[1], work[2], work[3]
    for lane in range(len(densities)):
        kappa, kappa3, noise = cells[0, lane], cells[1, lane], cells[2, lane]
        width, kurtosis = cells[3, lane], cells[4, lane]
        if not (0 < width < math.inf and kurtosis < math.inf):
            continue
        for kind in range(2):
            _pool(tallies, kind, lane, work[kind])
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
            balance_flux(counts, pushes, kappa, kappa3, noise, width, balance)
            errors *= 1 - blend(balance, masses)
        measure_modes(masses, errors, smoothing, kurtosis, shapes[lane])
        shapes[lane, 4] = width * _resample(masses[0], densities[lane])


def is_unresolved(density: Floats, dip: Floats) -> NDArray[np.bool_]:
    """Whether the bins have flattened an outer peak, and so made the dip too small."""
    outwards = density[:, DENSITY_BINS // 2 :]
    cell, top = np.arange(len(density)), outwards.argmax(axis=1)
    beyond = outwards[cell, np.minimum(top + 2, DENSITY_BINS // 2)]
    is_cliff: NDArray[np.bool_] = beyond < _CLIFF * outwards[cell, top]
    return is_cliff & (dip > 0) & (dip < 0.99)


def describe_density(
    tallies: Floats, cells: Floats, *, is_map: bool
) -> tuple[dict[str, Floats], Floats]:
    """Return the results in `SHAPE`, and each bin's mass, for the first lanes of a tile.

    The rows of `cells` are κ, κ₃, √(σ_N² + σ_V²), the tallies' bin width and the kurtosis.
    """
    batches, _, bins, _ = tallies.shape
    shape = np.full((cells.shape[1], len(SHAPE)), np.nan)
    masses = np.full((cells.shape[1], DENSITY_BINS), np.nan)
    work, mirrored = np.empty((4, batches + 1, bins)), np.empty((2, 3 * bins))
    _describe(tallies, cells, is_map, work, mirrored, shape, masses)
    return dict(zip(SHAPE, shape.T, strict=True)), masses
