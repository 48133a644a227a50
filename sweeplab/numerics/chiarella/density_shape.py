"""Turn a tile's tallies into each cell's density, modes and dip."""

import math

import numpy as np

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
_SMALLEST_SIDE_DIP = 0.02
_SIDE_ERRORS = 4.0  # many pairs of bins are compared, on a jackknife of few batches
_FLAT_TOPPED = 2.5  # a kurtosis below which a dip is no surprise; exp(−x⁴) has 2.19
_MASS_LEFT_OUT = 1e-4


@kernel
def _stands_above(masses: Floats, high: int, low: int, dip: float, errors: float, n: float) -> bool:
    """Whether one bin exceeds another by a relative `dip`, and by some standard errors."""
    gap = masses[0, high] - masses[0, low]
    if gap <= dip * masses[0, high]:
        return False
    # No bin of `n` samples is known much better than a count is.
    variance = max(jackknife_variance(masses, high, low, 1.0), masses[0, high] / (4 * n))
    return gap > errors * math.sqrt(variance)


@inlined
def _count_modes(masses: Floats, central_errors: float, n: float) -> int:
    """Walk outwards, turning only at a rise or a fall that noise does not explain."""
    modes = direction = high = low = 0
    centre = np.intp(0)
    for index in range(1, masses.shape[1]):
        high = index if masses[0, index] > masses[0, high] else high
        low = index if masses[0, index] < masses[0, low] else low
        if direction == 0 and _stands_above(
            masses, index, centre, _SMALLEST_DIP, central_errors, n
        ):
            direction = 1
        elif direction < 0 and _stands_above(
            masses, index, low, _SMALLEST_SIDE_DIP, _SIDE_ERRORS, n
        ):
            direction, high = 1, index
        elif direction >= 0 and _stands_above(
            masses, high, index, _SMALLEST_SIDE_DIP, _SIDE_ERRORS, n
        ):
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


@kernel
def _describe(
    tallies: Floats,
    cells: Floats,
    is_map: bool,
    work: Floats,
    mirrored: Floats,
    shape: Floats,
    density: Floats,
) -> None:
    batches, bins = tallies.shape[:2]
    counts, pushes, histogram, masses = work[0], work[1], work[2], work[3]
    for lane in range(len(density)):
        kappa, kappa3, noise = cells[0, lane], cells[1, lane], cells[2, lane]
        width, kurtosis = cells[3, lane], cells[4, lane]
        if not (0 < width < math.inf and kurtosis < math.inf):
            continue
        n = 0.0
        for index in range(bins):
            count = push = 0.0
            for batch in range(batches):
                count += tallies[batch, index, lane, 0]
                push += tallies[batch, index, lane, 1]
            n += count
            counts[0, index] = histogram[0, index] = count
            pushes[0, index] = push
            for batch in range(batches):
                remaining = count - tallies[batch, index, lane, 0]
                counts[batch + 1, index] = histogram[batch + 1, index] = remaining
                pushes[batch + 1, index] = push - tallies[batch, index, lane, 1]
        normalise(histogram)

        errors = 1.0
        if is_map and noise > width:
            # Binning has already added a variance of 1/12.
            blur(histogram, math.sqrt((noise / width) ** 2 - 1 / 12), mirrored, masses)
        else:
            if not is_map:
                balance_flux(counts, pushes, kappa, kappa3, noise, width, masses)
            errors = 0.0
            if is_map or not beats_histogram(masses, histogram):
                smooth_histogram(histogram, mirrored, masses)
                errors = 2.0
        modes = _count_modes(masses, errors if kurtosis < _FLAT_TOPPED else _SIDE_ERRORS, n)

        top, variance = 0, 0.0
        for index in range(bins):
            top = index if masses[0, index] > masses[0, top] else top
            variance += masses[0, index] * (index + 0.5) ** 2
        ratio = masses[0, 0] / masses[0, top]
        # A single mode is in doubt if the density has not clearly fallen by half a deviation.
        shoulder = top if modes > 1 else min(int(math.sqrt(variance) / 2) + 1, bins - 1)
        gap = abs(masses[0, shoulder] - masses[0, 0])
        doubt = 2 * math.sqrt(jackknife_variance(masses, 0, shoulder, 1.0))
        in_doubt = gap < doubt or (modes == 1 and ratio < 1 - _SMALLEST_DIP)
        error = jackknife_variance(
            masses, 0, shoulder, masses[0, 0] / masses[0, shoulder] if modes > 1 else 1.0
        )
        shape[0, lane] = modes
        shape[1, lane] = 1 - ratio if modes > 1 else 0.0
        shape[2, lane] = math.sqrt(error) / masses[0, top]
        shape[3, lane] = in_doubt and modes <= 2 and kurtosis < _FLAT_TOPPED
        shape[4, lane] = width * _resample(masses[0], density[lane])


def describe_density(
    tallies: Floats, cells: Floats, *, is_map: bool
) -> tuple[dict[str, Floats], Floats]:
    """Return the results in `SHAPE`, and each bin's mass, for the first lanes of a tile.

    The rows of `cells` are κ, κ₃, √(σ_N² + σ_V²), the tallies' bin width and the kurtosis.
    """
    batches, bins = tallies.shape[:2]
    shape = np.full((len(SHAPE), cells.shape[1]), np.nan)
    masses = np.full((cells.shape[1], DENSITY_BINS), np.nan)
    work, mirrored = np.empty((4, batches + 1, bins)), np.empty((2, 3 * bins))
    _describe(tallies, cells, is_map, work, mirrored, shape, masses)
    return dict(zip(SHAPE, shape, strict=True)), masses
