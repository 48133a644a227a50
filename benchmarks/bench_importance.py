"""`importance` against SALib's delta, `find_region` against PRIM, and a grid of 10⁸ cells."""

import logging
import subprocess
import sys
import tempfile
from collections.abc import Iterator

import numpy as np
import prim
from SALib.analyze import delta

import sweeplab as sl
from benchmarks.measure import Ratio, cpu_seconds
from validation.importance import PLANTED, boxed, planted_runs, ranked, runs
from validation.sensitivity import ISHIGAMI, ishigami

SAMPLES = 100_000
RESAMPLES = 16  # as many as our jackknife's groups; SALib's default is 100
SIDES = (500, 500, 400)
_MEASURED = """
import sys, sweeplab as sl
from benchmarks.measure import peak_megabytes
found = sl.importance(sl.open(sys.argv[1]), "y")
print(peak_megabytes(), *found.total_order.values)
"""


def with_salib(table) -> list[float]:
    """Only the plain delta, of the three that `delta.analyze` computes."""
    y, slices = table.y.to_numpy(), np.linspace(0, len(table), 28)
    grid = np.linspace(y.min(), y.max(), 100)
    options = RESAMPLES, 0.95, len(y), "raw", None, "x", 10
    columns = (table[name].to_numpy() for name in ISHIGAMI.bounds)
    return [delta.bias_reduced_delta(y, grid, x, slices, *options)[0] for x in columns]


def sampled() -> Ratio:
    table, theirs = runs(ISHIGAMI, SAMPLES, 0, even=False), []
    peer = cpu_seconds(lambda: theirs.extend(with_salib(table)), repeats=1, warm=False)
    np.testing.assert_allclose(ranked(table).delta, theirs, atol=0.01)
    return Ratio(
        "`importance` of 10⁵ samples of 3 parameters: first-order, delta and PAWN",
        f"SALib's delta alone, {RESAMPLES} resamples",
        cpu_seconds(lambda: ranked(table)),
        peer,
        "s",
        5,
    )


def region(samples: int) -> Ratio:
    table = planted_runs(samples, 0)

    def with_prim():
        return prim.Prim(table.drop(columns="hit"), table.hit * 1.0, threshold=0.5).find_box()

    found = boxed(table)
    assert found.parameter[found.restricted].values.tolist() == [*PLANTED]
    assert with_prim().density > 0.9
    return Ratio(
        f"`find_region` in {samples:,} samples of 8 parameters",
        "Project Platypus's `prim`",
        cpu_seconds(lambda: boxed(table)),
        cpu_seconds(with_prim, repeats=1, warm=False),
        "s",
        3,
    )


def large_grid() -> Ratio:
    axes = [(np.arange(side) + 0.5) / side * 2 * np.pi - np.pi for side in SIDES]
    with tempfile.TemporaryDirectory() as folder:
        grid = dict(zip(ISHIGAMI.bounds, axes, strict=True))
        sl.sweep(ishigami, grid, store=folder, workers=1, progress=False)
        command = [sys.executable, "-c", _MEASURED, folder]
        peak, *totals = map(float, subprocess.check_output(command).split())
    np.testing.assert_allclose(totals, ISHIGAMI.indices["total_order"], atol=1e-3)
    return Ratio("Peak memory of `importance`, 10⁸-cell grid", "The budget", peak, 1000, "MB", 1)


def run() -> Iterator[Ratio]:
    logging.disable()
    yield sampled()
    yield region(4096)
    yield region(SAMPLES)
    yield large_grid()
