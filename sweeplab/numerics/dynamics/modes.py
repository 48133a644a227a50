"""Count the modes of an estimated density, and say when its noise leaves the count open.

`masses` is as in `density_estimates`, with rows for a jackknife. `measure_modes` takes a folded
law, and `count_peaks` any other.
"""

import math
from typing import Any

import numpy as np

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.compile.jit import inlined, kernel
from sweeplab.numerics.dynamics.density_estimates import jackknife_variance

# Shares of the highest peak.
_SMALLEST_DIP = 0.003
_FAINTEST = 0.002
# Standard errors. Many pairs of bins are compared, on a jackknife of few batches.
_TURN, _CLEAR = 3.5, 5.0
_MARGIN = 1.25  # the count is in doubt if so much more or less evidence changes it
_STEEP, _LEVEL = 6.0, 1.5  # of a slope
_PLATEAU = 3.0
_CENTRAL_DOUBT = 3.0

_FLAT_TOPPED = 2.5  # a kurtosis below which a dip is no surprise; exp(−x⁴) has 2.19
_CENTRE: Any = np.intp(0)  # for a literal 0, numba would compile each callee again


@kernel
def _gap_error(masses: Floats, one: int, other: int) -> float:
    """The standard error between two bins. The pairs nearby keep it from being small by chance."""
    total, pairs = 0.0, 0
    for shift in range(-6, 7, 3):
        if min(one, other) + shift >= 0 and max(one, other) + shift < masses.shape[1]:
            total += jackknife_variance(masses, one + shift, other + shift, 1.0)
            pairs += 1
    return math.sqrt(max(total / pairs, jackknife_variance(masses, one, other, 1.0)))


@kernel
def _count(masses: Floats, peak: float, central_errors: float, errors: float) -> int:
    """Walk outwards, turning only at a rise or a fall of so many standard errors."""
    modes = direction = 0
    high = low = _CENTRE
    for index in range(1, masses.shape[1]):
        height = masses[0, index]
        high = index if height > masses[0, high] else high
        low = index if height < masses[0, low] else low
        extreme, rise = low if direction < 0 else high, height - masses[0, _CENTRE]
        gap = abs(height - masses[0, extreme])
        if direction == 0 and rise > _SMALLEST_DIP * peak:
            variance = jackknife_variance(masses, index, _CENTRE, 1.0)
            direction = int(rise * rise >= central_errors**2 * variance)
        elif gap > _FAINTEST * peak and gap > errors * _gap_error(masses, index, extreme):
            modes += 1 + direction
            direction, high, low = 1 if direction < 0 else -1, index, index
    return modes + 1 + direction


@inlined
def _peaks_and_shoulders(masses: Floats, peak: float) -> int:
    """The number of modes if one hid wherever a steep flank levels off and steepens again."""
    modes = direction = 0
    was_level = False
    for index in range(masses.shape[1] - 2):
        if max(masses[0, index], masses[0, index + 2]) < _FAINTEST * peak:
            continue
        slope = masses[0, index + 2] - masses[0, index]
        error = _gap_error(masses, index, index + 2)
        if abs(slope) > _STEEP * error:
            ahead = 1 if slope > 0 else -1
            if ahead < direction:
                modes += 1 + direction
            elif ahead == direction and was_level:
                modes += 2
            direction, was_level = ahead, False
        elif slope * direction < _LEVEL * error:
            was_level = True
    return modes


@inlined
def _has_level_stretch(masses: Floats, first: int, last: int, length: int, floor: float) -> bool:
    """Whether so many bins in a row are level within their noise, above a share of the peak."""
    least = floor * masses[0].max()
    for start in range(first, last - length):
        stretch = masses[0, start : start + length + 1]
        error = _gap_error(masses, start, start + length)
        if stretch.max() - stretch.min() < _PLATEAU * error and stretch.min() > least:
            return True
    return False


@inlined
def _has_plateau(masses: Floats, peak: float) -> bool:
    """Whether a fifth of the range, away from the centre, is level."""
    reach = masses.shape[1] - 1
    while masses[0, reach] < peak / 10:
        reach -= 1
    return _has_level_stretch(masses, 3 * reach // 10, reach, max(reach // 5, 3), _FAINTEST)


@kernel
def measure_modes(
    masses: Floats, central_errors: float, smoothing: float, kurtosis: float, out: Floats
) -> None:
    """Fill in the modes, the dip, its error, and whether the modes are in doubt.

    On a flat top, a dip at the centre counts if it is `central_errors` standard errors deep.
    `smoothing` is the width in bins by which the histogram was blurred.
    """
    top, variance = _CENTRE, 0.0
    for index in range(masses.shape[1]):
        top = index if masses[0, index] > masses[0, top] else top
        variance += masses[0, index] * (index + 0.5) ** 2
    peak, is_flat = masses[0, top], kurtosis < _FLAT_TOPPED
    central_errors = central_errors if is_flat else _CLEAR
    errors = max(_TURN, _CLEAR - 0.6 * smoothing)  # rough bins give noise more chances
    modes = _count(masses, peak, central_errors, errors)
    dip = 1 - masses[0, 0] / peak
    # A single mode is in doubt unless the density has clearly fallen by half a deviation out.
    other = top if modes > 1 else int(math.sqrt(variance) / 2)
    weight = 1 - dip if modes > 1 else 1.0
    error = math.sqrt(jackknife_variance(masses, _CENTRE, other, weight))
    is_close = abs(masses[0, other] - masses[0, 0]) < _CENTRAL_DOUBT * error
    out[0], out[1], out[2] = modes, dip if modes > 1 else 0.0, error / peak
    out[3] = (
        (is_flat and modes <= 2 and (is_close or (modes == 1 and dip > 0)))
        or _count(masses, peak, central_errors, errors + _MARGIN) != modes
        or _count(masses, peak, central_errors, errors - _MARGIN) != modes
        or _peaks_and_shoulders(masses, peak) > modes
        or _has_plateau(masses, peak)
    )


@kernel
def _peaks(masses: Floats, errors: float) -> int:
    """Walk from left to right, turning only at a rise or a fall of so many standard errors."""
    faintest = _FAINTEST * masses[0].max()
    peaks, extreme, is_rising = 0, _CENTRE, True
    for index in range(1, masses.shape[1]):
        rise = masses[0, index] - masses[0, extreme]
        if (rise > 0) == is_rising:
            extreme = index
        elif abs(rise) > faintest and abs(rise) > errors * _gap_error(masses, index, extreme):
            peaks, extreme, is_rising = peaks + is_rising, index, not is_rising
    return peaks + is_rising


@inlined
def _has_flat_top(masses: Floats) -> bool:
    """Whether a quarter of the range where the density is high is level within its noise."""
    high = np.flatnonzero(masses[0] > masses[0].max() / 4)
    length = (high[-1] - high[0]) // 4
    return length >= 3 and _has_level_stretch(masses, high[0], high[-1], length, 0.5)


@inlined
def count_peaks(masses: Floats, smoothing: float, kurtosis: float) -> tuple[int, bool]:
    """The number of modes, and whether noise could have hidden one or made one."""
    errors = max(_TURN, _CLEAR - 0.6 * smoothing)
    peaks = _peaks(masses, errors)
    return peaks, (
        _peaks(masses, errors + _MARGIN) != _peaks(masses, errors - _MARGIN)
        or _peaks_and_shoulders(masses, masses[0].max()) > 2 * peaks  # it counts mirror images too
        or (kurtosis < _FLAT_TOPPED and _has_flat_top(masses))
    )
