"""Kill a sweep's driver and workers at random moments, and compare the cube with an unbroken one.

Run `python -m validation.kills [KILLS [s3://BUCKET/NEW-PATH]]`.
"""

import contextlib
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import psutil
import xarray as xr
from obstore.store import S3Store
from zarr.storage import ObjectStore

import sweeplab as sl
from sweeplab.store import lease
from sweeplab.store.addresses import locate
from sweeplab.store.location import is_remote

# Each stage extends the one before, along another axis or in another way.
STAGES = [
    {"a": range(12), "b": [0.1, 0.3], "name": ["p"]},
    {"a": range(20), "b": [0.1, 0.3], "name": ["p"]},
    {"a": range(20), "b": [0.1, 0.2, 0.3], "name": ["p", "日本"]},
    {"a": [*range(20), -1.5, 2.5], "b": [0.05, 0.1, 0.2, 0.3], "name": ["a", "p", "日本"]},
]
STAGES.append(STAGES[-1] | {"gain": [1, 2]})  # a default becomes an axis, so the cube is rearranged


def model(a, b, name, gain=1):
    time.sleep(0.01)
    noise = np.random.default_rng([abs(int(a * 10)), int(b * 100), len(name)]).random(50)
    return {"total": gain * a + b, "noise": noise, "label": f"{name}:{float(a)}"}


def drive(store: str, stage: int, workers: int) -> None:
    sweep, lease.LEASE_SECONDS = sl.sweep, 3.0  # each restart waits out the dead driver's lease
    print(flush=True)  # the imports are over, so a kill from now on hits the sweep
    sweep(model, STAGES[stage], store=store, workers=workers, progress=False)


def finished_cells(store: str, expected: xr.Dataset) -> int:
    """Check that plain xarray opens the cube, and that each done cell is right."""
    if locate(store).read("zarr.json") is None:
        return 0
    plain = ObjectStore(S3Store.from_url(store), read_only=True) if is_remote(store) else store
    cube = xr.open_zarr(plain, chunks=None).load()
    if "gain" not in cube.dims:
        expected = expected.sel(gain=1, drop=True)
    wanted = expected.sel({axis: cube[axis].values.tolist() for axis in cube.status.dims})
    done = cube.status.values == 1
    for name in ("total", "noise", "label"):
        assert (cube[name].values[done] == wanted[name].values[done]).all(), name
    return int(done.sum())


def survive(folder: str | Path, kills: int, seed: int = 0, stages: int = len(STAGES)) -> Counter:
    """Run the stages into one cube after another, until so many processes have been killed."""
    rng, counts = random.Random(seed), Counter()
    expected = sl.sweep(model, STAGES[stages - 1] | {"gain": [1, 2]}, workers=1, progress=False)
    while counts["drivers"] + counts["workers"] < kills:
        store, done = f"{folder}/{counts['cubes']}.zarr", 0
        for stage in range(stages):
            while True:
                is_due = counts["drivers"] + counts["workers"] < kills
                ended = attempt(store, stage, rng, counts if is_due else None)
                before, done = done, finished_cells(store, expected)
                assert done >= before, "a finished cell was lost"
                if ended and not len(sl.failures(store)):
                    break
        whole = expected if stages == len(STAGES) else expected.sel(gain=1, drop=True)
        xr.testing.assert_equal(sl.open(store).compute(), whole)
        counts["cubes"] += 1
    return counts


def attempt(store: str, stage: int, rng: random.Random, counts: Counter | None) -> bool:
    """Run one stage, kill something unless `counts` is None, and return whether the sweep ended."""
    workers = rng.choice([1, 2]) if counts is not None else 1
    code = f"from validation.kills import drive; drive({store!r}, {stage}, {workers})"
    root = Path(__file__).parents[1]
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, cwd=root) as driver:
        driver.stdout.readline()
        if counts is not None:
            await_write(store, driver, rng)
            with contextlib.suppress(psutil.NoSuchProcess):
                children = psutil.Process(driver.pid).children(recursive=True)
                victim = rng.choice([driver, driver, *children])
                if driver.poll() is None:
                    victim.kill()
                    counts["drivers" if victim is driver else "workers"] += 1
        assert driver.wait() in (0, -9), "the sweep raised"
    return driver.returncode == 0


def await_write(store: str, driver: subprocess.Popen, rng: random.Random) -> None:
    """Wait for a random one of the next files to be written, since that is when a kill can hurt."""
    seen, wanted, before = set(), rng.randint(2, 20), being_written(store)
    while driver.poll() is None and len(seen) < wanted:
        seen |= being_written(store) - before
        time.sleep(0.0003)
    time.sleep(rng.choice([0, rng.random()]))


def being_written(store: str) -> set:
    """A bucket shows a file only once it has arrived, with others close behind."""
    if is_remote(store):
        files = (file for page in S3Store.from_url(store).list() for file in page)
        return {(file["path"], file["e_tag"]) for file in files if "driver" not in file["path"]}
    with contextlib.suppress(FileNotFoundError):
        return set(Path(store).glob("status/driver.partial/*/*"))
    return set()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        totals = survive(
            sys.argv[2] if sys.argv[2:] else scratch, int(sys.argv[1]) if sys.argv[1:] else 100
        )
    print(
        "| Drivers killed | Workers killed | Cubes, each equal to an unbroken one |\n|---|---|---|"
    )
    print(f"| {totals['drivers']} | {totals['workers']} | {totals['cubes']} |")
