"""`sweeplab screen`, from a folder of files to the report, beside the same assets' bare fits."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import sweeplab as sl
from benchmarks.measure import Ratio, cpu_seconds
from validation.posterior_paths import as_prices
from validation.universe_paths import Market, log_prices, population

MONTHS = 360


def universe(assets: int) -> list:
    """A quarter of them have a pull, since strong evidence takes the most random walks."""
    rng = np.random.default_rng(assets)
    truth = population(rng, assets, kappa=0.1 * (np.arange(assets) % 4 == 0))
    paths = log_prices(truth, Market(), MONTHS, rng)
    return [(100 * as_prices(path)).shift(2300, "ME") for path in paths]


def screened(prices: list) -> tuple[float, float]:
    """The CPU seconds and peak megabytes of the command, in a new process."""
    with tempfile.TemporaryDirectory() as folder:
        (files := Path(folder, "prices")).mkdir()
        for number, series in enumerate(prices):
            series.rename("close").rename_axis("date").to_csv(files / f"A{number}.csv")
        command = [sys.executable, "-m", "sweeplab", "screen", str(files), "--workers", "1"]
        child = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        _, status, used = os.wait4(child.pid, 0)
        assert status == 0
    return used.ru_utime + used.ru_stime, used.ru_maxrss / 1024


def run() -> Iterator[Ratio]:
    screened(universe(4))  # compiles
    prices, bare = universe(500), sl.calibrate.__sweeplab__.bare
    bare(prices[0])
    fits = cpu_seconds(lambda: [bare(series)["kappa"] for series in prices], 1, warm=False)
    work = "Screen of 500 assets, from files to report"
    yield Ratio(work, "Its bare fits", screened(prices)[0], fits, "s", 1 / 1.3)
    (few, _), (many, megabytes) = (screened(universe(assets)) for assets in (200, 2000))
    yield Ratio("Time an asset, among 2,000", "Among 200", many / 2, few * 5, "ms", 1 / 1.1)
    yield Ratio("Memory, 2,000 assets", "The limit", megabytes, 2000, "MB", 1)
