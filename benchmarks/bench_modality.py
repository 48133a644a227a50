"""Silverman's test against a NumPy FFT version, and R's multimode where `Rscript` has it."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

import sweeplab as sl
from benchmarks.measure import Ratio, cpu_seconds

RESAMPLES = 1000
BINS = 1024
FFT = "NumPy, binned FFT"
R_PROGRAM = (
    'x <- scan(file("stdin"), quiet = TRUE); suppressMessages(library(multimode));'
    f'took <- system.time(found <- modetest(x, method = "SI", B = {RESAMPLES}));'
    "cat(took[[1]] + took[[2]], found$statistic)"
)
LARGE_RUN = """
import resource, numpy, sweeplab
sweeplab.modality_test(numpy.random.default_rng(0).normal(size=10**7), method="silverman")
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def weakly_bimodal(size: int, seed: int = 0) -> np.ndarray:
    generator = np.random.default_rng(seed)
    return generator.normal(generator.choice([-1.1, 1.1], size))


def fft_modes(sample: np.ndarray, bandwidth: float) -> int:
    low = sample.min() - 8 * bandwidth
    step = (sample.max() + 8 * bandwidth - low) / BINS
    position = (sample - low) / step
    cell = position.astype(np.intp)
    share = position - cell
    counts = np.bincount(cell, 1 - share, BINS) + np.bincount(cell + 1, share, BINS)
    damping = np.exp(-0.5 * (2 * np.pi * bandwidth / (BINS * step) * np.arange(BINS // 2 + 1)) ** 2)
    density = np.fft.irfft(np.fft.rfft(counts) * damping)
    middle = density[1:-1]
    is_peak = (middle > density[:-2]) & (middle >= density[2:])
    return np.count_nonzero(is_peak & (middle > 1e-10 * density.max()))


def fft_silverman(sample: np.ndarray) -> tuple[float, float]:
    """The critical bandwidth and the p-value, with one count a resample."""
    narrow, wide = 0.0, np.ptp(sample)
    for _ in range(20):
        middle = (narrow + wide) / 2
        narrow, wide = (middle, wide) if fft_modes(sample, middle) > 1 else (narrow, middle)
    generator, widened = np.random.default_rng(0), wide * np.hypot(1, wide / sample.std())
    more = 0
    for _ in range(RESAMPLES):
        picks = sample[generator.integers(sample.size, size=sample.size)]
        more += fft_modes(picks + wide * generator.standard_normal(sample.size), widened) > 1
    return wide, (1 + more) / (1 + RESAMPLES)


def silverman(sample: np.ndarray):
    return sl.modality_test(sample, method="silverman", resamples=RESAMPLES)


def against_r(work: str, sample: np.ndarray, ours: float) -> Iterator[Ratio]:
    rscript = shutil.which("Rscript")
    has_it = [rscript, "-e", "library(multimode)"]
    if not rscript or subprocess.run(has_it, capture_output=True).returncode:
        print("R's multimode is not installed, so it is not timed.", file=sys.stderr)
        return
    text = " ".join(map(str, sample))
    reply = subprocess.check_output([rscript, "-e", R_PROGRAM], input=text, text=True)
    seconds, bandwidth = map(float, reply.split())
    np.testing.assert_allclose(silverman(sample).critical_bandwidth, bandwidth, rtol=2e-3)
    yield Ratio(work, "R multimode", 1e3 * ours, 1e3 * seconds, "ms", 200)


def run() -> Iterator[Ratio]:
    for size, target in ((2676, 3), (300, None), (100_000, None)):
        sample, work = weakly_bimodal(size), f"Silverman, {size:,} points, 1,000 resamples"
        found, (bandwidth, p_value) = silverman(sample), fft_silverman(sample)
        np.testing.assert_allclose(found.critical_bandwidth, bandwidth, rtol=2e-3)
        np.testing.assert_allclose(found.p_value, p_value, atol=0.07)
        ours = cpu_seconds(partial(silverman, sample), 7)
        theirs = cpu_seconds(partial(fft_silverman, sample), 3 if target else 1, warm=False)
        yield Ratio(work, FFT, 1e3 * ours, 1e3 * theirs, "ms", target)
        if target:
            yield from against_r(work, sample, ours)

    samples = {seed: {"sample": pd.Series(weakly_bimodal(1700, seed))} for seed in range(30)}
    grid = {"case": samples, "method": "silverman", "resamples": RESAMPLES}
    ours = cpu_seconds(lambda: sl.sweep(sl.modality_test, grid, workers=1), 2)
    arrays = [case["sample"].to_numpy() for case in samples.values()]
    theirs = cpu_seconds(lambda: [fft_silverman(x) for x in arrays], 1, warm=False)
    yield Ratio("Silverman through sweep, 30 samples of 1,700", f"{FFT}, a loop", ours, theirs, "s")

    peak = int(subprocess.check_output([sys.executable, "-c", LARGE_RUN]))
    megabytes = peak / 1e6 * (1 if sys.platform == "darwin" else 1024)
    yield Ratio("Silverman on 10⁷ points, the whole process", "a budget", megabytes, 1000, "MB", 1)
