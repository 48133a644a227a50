"""Silverman's (1981) test of the number of modes, for independent observations."""

import math

import numpy as np

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.bootstrap import p_value_of_count
from sweeplab.numerics.compile.jit import kernel
from sweeplab.numerics.modality.bandwidth import (
    COARSE,
    count_peaks,
    critical_bandwidth,
    slope_taps,
    smoothed_lattice,
)
from sweeplab.numerics.modality.bootstrap import Modality, blocks


def silverman_test(sample: Floats, modes: int, resamples: int, seed: int) -> Modality:
    """Test a sample for at most `modes` modes.

    Only a resample's histogram matters, so that is drawn directly from the kernel density, at a
    cost that does not grow with the sample. A Gaussian kernel's modes only merge as it widens, so
    one count tells whether a resample's critical bandwidth is the larger.
    """
    ordered = np.sort(sample)
    bandwidth = critical_bandwidth(ordered, modes)
    # Shrinking each resample back to the sample's variance is the same as widening the kernel.
    widened = bandwidth * math.hypot(1, bandwidth / ordered.std(ddof=1))
    lattice = smoothed_lattice(ordered, widened / COARSE, bandwidth)
    # A Gaussian mixture is so smooth that 2.5 points a bandwidth keep its moments to 1e-9.
    stride = max(1, int(COARSE * bandwidth / widened / 2.5))
    cells = stride * np.flatnonzero(lattice[::stride] * ordered.size > 1e-7)
    probabilities = lattice[cells] / lattice[cells].sum()
    taps = slope_taps(COARSE)
    cells += taps.size - cells[0]
    length = int(cells[-1]) + taps.size + 1
    generator = np.random.default_rng(seed)
    exceedances = 0
    for rows in blocks(resamples, length):
        counts = np.zeros((rows, length))
        counts[:, cells] = generator.multinomial(ordered.size, probabilities, rows)
        exceedances += _count_multimodal(counts, taps, modes)
    return Modality(bandwidth, float(p_value_of_count(exceedances, resamples)))


@kernel
def _count_multimodal(counts: Floats, taps: Floats, modes: int) -> int:
    found = 0
    for i in range(len(counts)):
        found += count_peaks(counts[i], taps, taps.size - 1, counts.shape[1] - taps.size) > modes
    return found
