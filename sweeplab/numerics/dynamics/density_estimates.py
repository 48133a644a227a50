"""Estimate the stationary density from a run's tallies, with less noise than a histogram has.

Row 0 of an array uses the whole run, and each further row leaves one batch out, for jackknife
errors. A symmetric law is folded: its bins are those of the absolute value.
"""

import math

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.compile.jit import inlined, kernel

DENSITY_BINS = 101  # of a result
_MASS_LEFT_OUT = 1e-4
_SMOOTHING_WIDTHS = 10.0, 7.0, 5.0, 3.5, 2.5, 1.75, 1.25, 0.0  # bins


@kernel
def jackknife_variance(estimates: Floats, index: int, other: int, weight: float) -> float:
    """The sampling variance of one bin less `weight` times another."""
    batches = len(estimates) - 1
    total = squares = 0.0
    for row in range(1, batches + 1):
        shift = estimates[row, index] - estimates[0, index]
        shift -= weight * (estimates[row, other] - estimates[0, other])
        total += shift
        squares += shift * shift
    return max(squares - total * total / batches, 0.0) * (batches - 1) / batches


@kernel
def normalise(weights: Floats, out: Floats) -> float:
    """Scale each row to a sum of one, and return the first row's former sum."""
    total = 0.0
    for row in range(len(weights) - 1, -1, -1):
        total = 0.0
        for index in range(weights.shape[1]):
            total += weights[row, index]
        scale = 1 / total
        for index in range(weights.shape[1]):
            out[row, index] = weights[row, index] * scale
    return total


@kernel
def blur(masses: Floats, width: float, keeps_peaks: bool, mirrored: Floats, out: Floats) -> None:
    """Convolve each row with a Gaussian of `width` bins, as even functions.

    With `keeps_peaks` it is the Gaussian of fourth order, which leaves a parabola as it is.
    """
    bins = masses.shape[1]
    reach = min(int(5 * width), bins)
    weights, padded = mirrored[0], mirrored[1]
    total = weights[0] = 1.0
    for offset in range(1, reach + 1):
        square = (offset / width) ** 2
        weights[offset] = math.exp(-0.5 * square) * (1 - square / 3 if keeps_peaks else 1.0)
        total += 2 * weights[offset]
    for row in range(len(masses)):
        result = out[row]
        for index in range(bins):
            padded[bins + index] = padded[bins - 1 - index] = masses[row, index] / total
            padded[2 * bins + index] = 0.0
            result[index] = padded[bins + index]
        for offset in range(1, reach + 1):
            left, right, weight = padded[bins - offset :], padded[bins + offset :], weights[offset]
            for index in range(bins):
                result[index] += weight * (left[index] + right[index])
        for index in range(bins):
            result[index] = max(result[index], 0.0)


@kernel
def smooth_histogram(masses: Floats, mirrored: Floats, out: Floats) -> float:
    """Blur as widely as removes little but noise, so that sharp peaks survive. Return the width."""
    for width in _SMOOTHING_WIDTHS:
        blur(masses, width, width > 0, mirrored, out)
        removed = noise = 0.0
        for index in range(masses.shape[1]):
            whole = masses[0, index] - out[0, index]
            removed += whole * whole
            for row in range(1, len(masses)):
                noise += (masses[row, index] - out[row, index] - whole) ** 2
        if removed <= 2 * noise:
            return width
    return 0.0


@inlined
def pool(tallies: Floats, kind: int, lane: int, out: Floats) -> None:
    """Sum one lane's tallies over all batches, and then over all but each."""
    for index in range(out.shape[1]):
        total = 0.0
        for batch in range(len(tallies)):
            total += tallies[batch, kind, index, lane]
        out[0, index] = total
        for batch in range(len(tallies)):
            out[batch + 1, index] = total - tallies[batch, kind, index, lane]


@inlined
def _reach(masses: Floats, left_out: float) -> int:
    """The number of bins that hold all but so much of the mass."""
    reach, outside = len(masses), 0.0
    while reach > 1 and outside + masses[reach - 1] < left_out:
        reach -= 1
        outside += masses[reach]
    return reach


@kernel
def resample(masses: Floats, is_folded: bool, out: Floats) -> tuple[float, float]:
    """Spread the masses over a result's bins. Return their middle and spacing, in the old bins."""
    high = _reach(masses, _MASS_LEFT_OUT / (2 - is_folded)) + 2
    low = -high if is_folded else len(masses) - _reach(masses[::-1], _MASS_LEFT_OUT / 2) - 2
    half = len(out) // 2
    middle, spacing = (low + high) / 2, (high - low) / (2 * half)
    for index in range(half if is_folded else 0, len(out)):
        height = 0.0
        for part in range(4):
            position = middle + (index - half + (part - 1.5) / 4) * spacing
            position = max(abs(position) - 0.5, 0.0) if is_folded else position - 0.5
            below = math.floor(position)
            left = masses[below] if 0 <= below < len(masses) else 0.0
            right = masses[below + 1] if 0 <= below + 1 < len(masses) else 0.0
            height += left + (position - below) * (right - left)
        out[index] = height
        if is_folded:
            out[2 * half - index] = height
    total = out.sum()
    for index in range(len(out)):
        out[index] /= total
    return middle, spacing
