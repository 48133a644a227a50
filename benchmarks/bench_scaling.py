"""How the engine scales with workers and with cells. Run it on a quiet machine."""

import asyncio
import logging
import math
import multiprocessing
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest import mock

import dask
import numpy as np
from distributed import Client, LocalCluster, Worker

import sweeplab as sl
from benchmarks.measure import Ratio, peak_megabytes, size_lasting
from sweeplab.engine.cluster import _SETTINGS
from sweeplab.engine.dask_pool import DaskPool

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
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
    two = statistics.median(wall_seconds(sl.simulate, grid, workers=2) for _ in range(3))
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


def files_and_seconds(analysis, grid, store):
    start = time.perf_counter()
    sl.sweep(analysis, grid, store=store, workers=1, progress=False, chunks=None)
    seconds = time.perf_counter() - start
    return sum(path.is_file() for path in Path(store).rglob("*")), seconds


def histories():
    """A cube's past should not show in its cost."""

    def six(a, b, c, d, e, f, pause=0):
        time.sleep(pause * (a == 299))
        return {"y": a + b + c + d + e + f, "z": a - b}

    cheap, one = sl.batched(lambda a, b: {"y": a * b, "z": a - b}), {name: [0] for name in "abcdef"}
    large, row = {"a": range(10**4), "b": range(10**3)}, one | {"a": range(300), "pause": 2}
    scans = [one | {name: range(30)} for name in one]
    cases = {
        "A trial of 4 cells extended to 10⁷": (cheap, [{"a": [0, 1], "b": [0, 1]}], large, large),
        "300 cells, the last slow": (six, [], row, row | {"pause": 0}),
        "One finished cell after six scans of 30": (six, scans, one, one),
    }
    for work, (analysis, earlier, grid, plain) in cases.items():
        with tempfile.TemporaryDirectory() as scratch:
            files_and_seconds(analysis, plain, f"{scratch}/warm")
            for first in earlier:
                files_and_seconds(analysis, first, f"{scratch}/used")
            ours = files_and_seconds(analysis, grid, f"{scratch}/used")
            fresh = files_and_seconds(analysis, plain, f"{scratch}/fresh")
        files = fresh[0] * max(len(earlier), 1)  # each scan would have a cube of its own
        yield Ratio(f"{work}: files", "fresh", ours[0], files, "files", 1 / 3)
        yield Ratio(f"{work}: time", "fresh", ours[1], fresh[1] + grid.get("pause", 0), "s", 1 / 3)


def adaptive():
    def seconds(work):
        with (
            LocalCluster(n_workers=0, threads_per_worker=1, **LOOPBACK) as cluster,
            Client(cluster, set_as_default=False) as client,
        ):
            cluster.adapt(minimum=0, maximum=8)
            start = time.perf_counter()
            work(client)
            return time.perf_counter() - start

    def one_second(x):
        time.sleep(1)
        return {"y": x}

    ours = seconds(lambda client: sl.sweep(one_second, {"x": range(48)}, client=client))
    theirs = seconds(lambda client: client.gather(client.map(one_second, range(48))))
    yield Ratio(
        "48 one-second cells on an adaptive cluster", "client.map", ours, theirs, "s", 1 / 1.3
    )


async def _host(address, count):
    options = {"nthreads": 1, "memory_limit": 0, "dashboard": False, **LOOPBACK}
    workers = [await Worker(address, **options) for _ in range(count)]
    await asyncio.gather(*(worker.finished() for worker in workers))


def host(address, count):
    dask.config.set(_SETTINGS)
    logging.disable(logging.WARNING)
    asyncio.run(_host(address, count))


def many_workers(counts=(16, 32, 64, 128), nap=4.0, rounds=10):
    """Real Dask workers that write their own chunks, 32 to a process so that they fit in memory.

    The cells count as built-in, since a user's function would need a process for each worker.
    They are long, so that the writes of so many workers fit in two cores.
    """

    def cell(x, seconds):
        start = time.time()
        time.sleep(seconds)
        return {"start": start}

    cell.__module__ = "sweeplab.benchmark"
    analysis = sl.analysis({"start": sl.Result("Start", "s")})(cell)
    fresh, submit, tasks = multiprocessing.get_context("spawn"), DaskPool.submit, []
    for count in counts:
        with (
            dask.config.set(_SETTINGS),
            LocalCluster(n_workers=0, **LOOPBACK) as cluster,
            Client(cluster, set_as_default=False) as client,
            tempfile.TemporaryDirectory() as scratch,
            mock.patch.object(DaskPool, "submit", lambda *a: tasks.append(1) or submit(*a)),
        ):
            for _ in range(math.ceil(count / 32)):
                orders = cluster.scheduler_address, min(count, 32)
                fresh.Process(target=host, args=orders, daemon=True).start()
            client.wait_for_workers(count)
            sl.sweep(analysis, {"x": range(count), "seconds": 0.5}, client=client, progress=False)
            tasks.clear()
            grid, before = {"x": range(rounds * count), "seconds": nap}, time.process_time()
            cube = sl.sweep(analysis, grid, client=client, store=f"{scratch}/cube", progress=False)
            cpu, starts = time.process_time() - before, cube.start.values
        busy = 100 * nap * len(starts) / (count * (np.ptp(starts) + nap))
        first, last = starts.min() + np.array([0.25, 0.75]) * np.ptp(starts)
        overlap = np.clip(starts + nap, first, last) - np.clip(starts, first, last)
        steady = 100 * overlap.sum() / (count * (last - first))
        yield Ratio(f"{count} sleeping workers: time busy", "all of it", 100, busy, "%")
        yield Ratio("  in the middle half of the run", "all of it", 100, steady, "%", 0.9)
        yield Ratio(
            "  driver and scheduler CPU a task", "a second", 1e3 * cpu / len(tasks), 1e3, "ms"
        )


def run():
    yield from growth()
    yield from histories()
    yield from adaptive()
    yield from many_workers()
    yield from quick_sweep()
    yield from two_workers()
