"""The engine's own cost per cell, on nearly free work, all the way to a cube on disk."""

import contextlib
import io
import tempfile
from pathlib import Path

import numpy as np
import xarray as xr
import xyzpy

import sweeplab as sl
from benchmarks.measure import Ratio, cpu_seconds

GRID = {"a": np.arange(100.0), "b": np.arange(25.0), "c": np.arange(40.0)}
CELLS, BINS = 10**5, np.arange(64.0)
NAMES = ("s0", "s1", "s2", "s3", "hist")


def as_tuple(a, b, c):
    return a + b, b * c, a - c, a * b * c, BINS * a + b + c


def plain(a, b, c):
    return {"s0": a + b, "s1": b * c, "s2": a - c, "s3": a * b * c, "hist": BINS * a + b + c}


@sl.batched
def batched(a, b, c):
    hist = BINS * a[:, None] + b[:, None] + c[:, None]
    return {"s0": a + b, "s1": b * c, "s2": a - c, "s3": a * b * c, "hist": hist}


def with_xyzpy(store):
    """Batches of 1,000, grown in this process so that the peer pays for no pool."""
    runner = xyzpy.Runner(as_tuple, NAMES, var_dims={"hist": ["bin"]}, var_coords={"bin": BINS})
    crop = runner.Crop(name="job", parent_dir=str(store.parent), batchsize=1000)
    crop.sow_combos(GRID, verbosity=0)
    for batch in crop.missing_results():
        xyzpy.grow(batch, crop=crop, verbosity=0)
    with contextlib.redirect_stderr(io.StringIO()):
        crop.reap(clean_up=False).to_zarr(store, consolidated=False)


def microseconds(write):
    with tempfile.TemporaryDirectory() as scratch:

        def work():
            work.store = Path(tempfile.mkdtemp(dir=scratch), "cube.zarr")
            write(work.store)

        seconds = cpu_seconds(work)
        cube = xr.open_zarr(work.store, consolidated=False, chunks=None)
        assert (cube["hist"][..., 2] == 2 * cube.a + cube.b + cube.c).all()
    return seconds / CELLS * 1e6


def run():
    peer = microseconds(with_xyzpy)
    for function, target in ((batched, 8), (plain, 3)):
        ours = microseconds(lambda store, f=function: sl.sweep(f, GRID, store=store, workers=1))
        work = f"10⁵ cheap cells to disk, {function.__name__} function"
        yield Ratio(work, "xyzpy Crop", ours, peer, "µs", target)
