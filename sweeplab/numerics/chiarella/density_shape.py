"""Turn a tile's tallies into each cell's density, modes and dip."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweeplab.numerics.chiarella.density_estimates import (
    balance_flux,
    beats_histogram,
    blur,
    jackknife_variance,
    normalise,
    smooth_histogram,
)
from sweeplab.numerics.chiarella.scales import Floats
from sweeplab.numerics.jit import inlined, kernel

DENSITY_BINS = 101
SHAPE = "modes", "dip", "dip_se", "modes_uncertain", "spacing"

_SMALLEST_DIP = 0.003
_SMALLEST_SIDE_DIP = 0.005  # of the highest peak
_SIDE_ERRORS = 5.0  # many pairs of bins are compared, on a jackknife of few batches
_DOUBT = 1.5  # side peaks are in doubt if this much more or less evidence changes their number
_CENTRAL_DOUBT = 3.0  # standard errors; with few batches, two are often exceeded
_FLAT_TOPPED = 2.5  # a kurtosis below which a dip is no surprise; exp(−x⁴) has 2.19
_CLIFF = 0.05  # what is left of an unresolved peak two bins further out
_MASS_LEFT_OUT = 1e-4
_CENTRE: Any = np.intp(0)  # for a literal 0, numba would compile each callee again


@kernel
def _stands_above(
    masses: Floats, high: int, low: int, least: float, errors: float, samples: float
) -> bool:
    """Whether one bin exceeds another by at least `least`, and by so many standard errors."""
    gap: float = masses[0, high] - masses[0, low]
    if gap <= least:
        return False
    counting: float = (masses[0, high] + masses[0, low]) / samples
    return gap * gap > errors * errors * max(jackknife_variance(masses, high, low, 1.0), counting)


@kernel
def _count_modes(
    masses: Floats, top: int, central_errors: float, samples: float, bar: float
) -> int:
    """Walk outwards, turning only at a rise or a fall that noise does not explain.

    A rise from the centre needs only `central_errors` standard errors. Every other turn needs
    `bar` times the usual evidence.
    """
    modes = direction = 0
    high = low = _CENTRE
    least, errors = bar * _SMALLEST_SIDE_DIP * masses[0, top], bar * _SIDE_ERRORS
    for index in range(1, masses.shape[1]):
        high = index if masses[0, index] > masses[0, high] else high
        low = index if masses[0, index] < masses[0, low] else low
        rise = masses[0, index] - masses[0, _CENTRE]
        if direction == 0 and rise > _SMALLEST_DIP * masses[0, top]:
            variance = jackknife_variance(masses, index, _CENTRE, 1.0)
            direction = int(rise * rise >= central_errors**2 * variance)
        elif direction < 0 and _stands_above(masses, index, low, least, errors, samples):
            direction, high = 1, index
        elif direction >= 0 and _stands_above(masses, high, index, least, errors, samples):
            modes += 1 + direction
            direction, low = -1, index
    return modes + 1 + direction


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


@inlined
def _measure(masses: Floats, errors: float, is_flat: bool, samples: float, shape: Floats) -> None:
    """Fill in the modes, the dip, its error, and whether the modes are in doubt."""
    top, variance = _CENTRE, 0.0
    for index in range(masses.shape[1]):
        top = index if masses[0, index] > masses[0, top] else top
        variance += masses[0, index] * (index + 0.5) ** 2
    errors = errors if is_flat else _SIDE_ERRORS
    modes = _count_modes(masses, top, errors, samples, 1.0)
    fewest = _count_modes(masses, top, errors, samples, _DOUBT)
    most = _count_modes(masses, top, errors, samples, 1 / _DOUBT)
    dip = 1 - masses[0, 0] / masses[0, top]
    # A single mode is in doubt unless the density has clearly fallen by half a deviation out.
    other = top if modes > 1 else int(math.sqrt(variance) / 2)
    weight = 1 - dip if modes > 1 else 1.0
    error = math.sqrt(jackknife_variance(masses, _CENTRE, other, weight)) / masses[0, top]
    is_close = abs(masses[0, other] - masses[0, 0]) < _CENTRAL_DOUBT * error * masses[0, top]
    shape[0], shape[1], shape[2] = modes, dip if modes > 1 else 0.0, error
    is_centre_in_doubt = is_flat and modes <= 2 and (is_close or (modes == 1 and dip > 0))
    shape[3] = is_centre_in_doubt or fewest != most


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
        samples = normalise(counts, histogram)
        # A rougher estimate must show a dip more clearly before it counts.
        if is_map and noise > width:
            errors = 1.0
            # Binning has already added a variance of 1/12.
            blur(histogram, math.sqrt((noise / width) ** 2 - 1 / 12), mirrored, masses)
        else:
            errors = 0.0
            if not is_map:
                balance_flux(counts, pushes, kappa, kappa3, noise, width, masses)
            if is_map or not beats_histogram(masses, histogram):
                errors = 2.0
                smooth_histogram(histogram, mirrored, masses)
        _measure(masses, errors, kurtosis < _FLAT_TOPPED, samples, shapes[lane])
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
