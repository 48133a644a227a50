"""The mispricing's density from the balance of its flux, which has less noise than a histogram.

Arrays are as in `dynamics.density_estimates`, on the bins of |mispricing|.
"""

import math

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.compile.jit import kernel
from sweeplab.numerics.compile.program import Formula, call
from sweeplab.numerics.dynamics.density_estimates import normalise

_ENOUGH_SAMPLES = 16  # in a bin, for its mean demand to be used
_TOLERATED_MISFIT = 8.0  # the squared distance between two estimates, over its expected value


@kernel
def balance_flux(
    counts: Floats,
    pushes: Floats,
    pull: Formula,
    parameters: tuple[float, float],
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
                # The mean value demand between this bin's centre and the last one's.
                edge = (index + (1 - direction) // 2) * width
                # Gauss's two points are exact for a cubic.
                near = call(pull, (edge - width / math.sqrt(12), *parameters))[0]
                far = call(pull, (edge + width / math.sqrt(12), *parameters))[0]
                rise = scale * direction * width * (push + last_push + near + far) / 2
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
