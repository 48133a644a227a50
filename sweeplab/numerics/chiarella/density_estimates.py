"""Estimate the stationary density from a run's tallies, with less noise than a histogram has.

Everything lives on the bins of |mispricing|. Row 0 of an array uses the whole run, and each further
row leaves one batch out, for jackknife errors.
"""

import math

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.compile.jit import kernel

_ENOUGH_SAMPLES = 16  # in a bin, for its mean demand to be used
_TOLERATED_MISFIT = 8.0  # the squared distance between two estimates, over its expected value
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


@kernel
def balance_flux(
    counts: Floats,
    pushes: Floats,
    kappa: float,
    kappa3: float,
    noise: float,
    width: float,
    out: Floats,
) -> None:
    """Integrate (noise²/2) ρ′/ρ = −κδ − κ₃δ³ + E[β tanh γM | δ], exact in continuous time.

    Only the conditional mean is sampled. Where the path has hardly been, the density may only fall.
    """
    bins = counts.shape[1]
    scale = 2 / (noise * noise)
    fullest = 0
    for index in range(bins):
        if counts[0, index] > counts[0, fullest]:
            fullest = index
    for row in range(len(counts)):
        out[row, fullest] = 1.0
        for direction in range(-1, 2, 2):
            push = pushes[row, fullest] / max(counts[row, fullest], 1.0)
            for index in range(fullest + direction, bins if direction > 0 else -1, direction):
                is_known = counts[row, index] >= _ENOUGH_SAMPLES
                last_push = push
                push = pushes[row, index] / counts[row, index] if is_known else push
                # The mean restoring force between this bin's centre and the last one's.
                edge = (index + (1 - direction) // 2) * width
                pull = edge * (kappa + kappa3 * (edge * edge + width * width / 4))
                rise = scale * direction * width * ((push + last_push) / 2 - pull)
                rise = rise if is_known else min(rise, 0.0)
                out[row, index] = out[row, index - direction] * math.exp(rise)
    normalise(out, out)


@kernel
def blend(balance: Floats, masses: Floats) -> float:
    """Move a smoothed histogram towards the flux balance by the share that leaves least variance.

    That share is returned. It is one without trend followers, and small on a limit cycle, where the
    balance is a small difference of large forces, or wherever the two contradict each other.
    """
    gain = scatter = misfit = 0.0
    batches = len(masses) - 1
    for index in range(masses.shape[1]):
        whole = balance[0, index] - masses[0, index]
        misfit += whole * whole
        for row in range(1, batches + 1):
            shift = balance[row, index] - masses[row, index] - whole
            gain -= shift * (masses[row, index] - masses[0, index])
            scatter += shift * shift
    share = min(gain / max(scatter, misfit * batches / (batches - 1) / _TOLERATED_MISFIT), 1.0)
    if not (share > 0 and scatter < math.inf):
        return 0.0
    for row in range(len(masses)):
        for index in range(masses.shape[1]):
            masses[row, index] += share * (balance[row, index] - masses[row, index])
    return share
