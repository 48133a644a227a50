"""How the engine scales with workers and with cells. Run it on a quiet machine."""

import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import psutil

import sweeplab as sl
from benchmarks.measure import Ratio, peak_megabytes, size_lasting

CORES = 2
MODEL = {"kappa3": 0.222, "gamma": 4.17, "alpha": 0.2, "sigma_n": 0.042, "noise_ratio": 3.8}


def wall_seconds(analysis, grid, **options):
    with tempfile.TemporaryDirectory() as scratch:
        start = time.perf_counter()
        sl.sweep(analysis, grid, store=Path(scratch, "cube.zarr"), progress=False, **options)
        return time.perf_counter() - start


def plane(count):
    return {"kappa": np.linspace(-0.1, 0.1, 128), "beta": np.linspace(0, 0.4, count), **MODEL}


def two_workers():
    def in_process(count):
        return wall_seconds(sl.simulate, plane(count), workers=1)

    # A short trial overstates the cost of a cell, so this aims above a minute.
    count = size_lasting(70, in_process, 16)
    grid, one = plane(count), in_process(count)
    two = wall_seconds(sl.simulate, grid, workers=2)
    work = "A minute of simulation on two workers"
    yield Ratio(f"{work}, their start included", "one, in process", two, one, "s", 1.8)
    by_default = wall_seconds(sl.simulate, grid)
    yield Ratio("The same at the default workers", "one, in process", by_default, one, "s")
    with sl.local_cluster(2) as client:
        wall_seconds(sl.simulate, plane(2), client=client)
        two = wall_seconds(sl.simulate, grid, client=client)
    yield Ratio(f"{work} already started", "one, in process", two, one, "s", 1.8)


def quick_sweep():
    grid = {"asset": sl.assets("bundled"), "method": "likelihood"}
    wall_seconds(sl.calibrate, grid, workers=1)
    ours, theirs = (wall_seconds(sl.calibrate, grid, workers=count) for count in (None, 2))
    yield Ratio("Ten calibrations at the default workers", "on a new cluster", ours, theirs, "s")


def cheap_sweep(cells):
    def cheap(a, b, c):
        return {"y": a * b + c, "z": a - c}

    with sl.local_cluster(2) as client:
        wall_seconds(cheap, {"a": [0, 1], "b": [0, 1], "c": 0}, client=client)
        grid = {"a": range(100), "b": range(100), "c": range(cells // 10**4)}
        return wall_seconds(cheap, grid, client=client), peak_megabytes()


def growth():
    fresh = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, fresh, max_tasks_per_child=1) as pool:
        small, large = pool.map(cheap_sweep, [10**6, 10**7])
    yield Ratio("Time for 10⁷ cheap cells", "ten times 10⁶", large[0], 10 * small[0], "s", 0.9)
    yield Ratio("Driver's memory at 10⁷ cells", "at 10⁶", large[1], small[1], "MB", 0.8)


def cost_per_task():
    """Blocks last a second, so the inverse of this cost bounds the workers that can be fed."""

    def one_task(x):
        time.sleep(0.6)
        return {"y": x}

    with sl.local_cluster(2) as client:
        wall_seconds(one_task, {"x": [0, 1]}, client=client)
        costs = []
        for cells in (8, 48):
            before = sum(psutil.Process().cpu_times()[:2])
            wall_seconds(one_task, {"x": range(cells)}, client=client)
            costs.append(sum(psutil.Process().cpu_times()[:2]) - before)
    per_task = (costs[1] - costs[0]) / 40 * 1e3
    yield Ratio("Driver and scheduler CPU per task", "a block's length", per_task, 1000, "ms")


def run():
    yield from growth()
    yield from cost_per_task()
    yield from quick_sweep()
    yield from two_workers()
