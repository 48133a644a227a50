"""No cell's result depends on another cell, on its batch or on its worker."""

import dataclasses
import functools
import os
import threading
import time
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import pytest
import scipy.stats
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import sweeplab as sl
from sweeplab.errors import ClusterError, MismatchError

sweep = functools.partial(sl.sweep, workers=1, progress=False)
RATES = [0.1, 0.2, 0.3, 0.4]


@dataclasses.dataclass
class Account:
    balance: float
    lock: object = None

    def grow(self, rate):
        self.balance *= 1 + rate
        return {"balance": self.balance}


def grow(account, rate):
    return account.grow(rate)


@pytest.mark.parametrize("lock", [None, threading.Lock()])
def test_each_cell_gets_its_own_object(lock):
    account = Account(100, lock)
    for analysis, given in [
        (grow, {"account": sl.fixed(account)}),
        (grow, {"case": {"a": {"account": account}}}),
        (functools.partial(grow, account), {}),
        (account.grow, {}),
        (lambda rate, own=Account(100): own.grow(rate), {}),  # noqa: B008
        (
            lambda rate, t: t.a[0].grow(rate),
            {"t": sl.fixed(pd.DataFrame({"a": [account], "b": "text"}))},
        ),
        (lambda rate, t: t[0].grow(rate), {"t": pd.Series([account])}),
    ]:
        cube = sweep(analysis, {"rate": RATES, **given})
        assert_allclose(cube.balance.squeeze(), [110, 120, 130, 140])
    assert account.balance == 100


def test_each_cell_gets_its_own_generator_even_by_default():
    def draw(x, rng=np.random.default_rng(1)):  # noqa: B008
        return {"y": rng.random()}

    for given in ({}, {"rng": np.random.default_rng(1)}):
        assert (sweep(draw, {"x": range(4), **given}).y == np.random.default_rng(1).random()).all()


@numba.njit("f8(f8[:], f8)")
def spoil(values, x):
    values[-1] += x
    return values[-1]


@pytest.mark.parametrize("size", [3, 10**6])
def test_a_fixed_array_is_writable_and_still_the_same_for_every_cell(size):
    values = np.ones(size)
    assert_allclose(sweep(spoil, {"values": sl.fixed(values), "x": RATES}).result, np.add(RATES, 1))
    inside = {"held": sl.fixed({"a": np.ones((size, 2), order="F")}), "x": RATES}
    cube = sweep(lambda held, x: spoil(held["a"][:, 1], x), inside)
    assert_allclose(cube.result, np.add(RATES, 1))
    assert values[-1] == 1


def legacy(seed, law):
    np.random.seed(seed)  # noqa: NPY002
    time.sleep(0.003)
    return {"y": np.random.normal(), "z": law.rvs()}  # noqa: NPY002


@sl.batched
def one_generator(seed, scale):
    return {"y": np.random.default_rng(seed).normal(size=len(seed)) * scale}


@pytest.mark.parametrize(
    "function", [one_generator, sl.batched(lambda seed, scale: seed - seed.mean())]
)
def test_a_batched_function_whose_cells_depend_on_their_batch_is_refused(function, store):
    for where in (None, store):
        with pytest.raises(sl.InputError, match=r"depend on their batch: at seed=\d"):
            sweep(function, {"seed": range(9), "scale": [1, 2]}, store=where)
    assert not store.exists()


def test_rounding_by_blas_and_a_timing_are_no_dependence():
    weights = np.random.default_rng(0).random((64, 3))

    @sl.batched
    def project(x):
        return {"y": np.sin(np.outer(x, range(64))) ** 2 @ weights, "t": x * 0 + time.time()}

    assert (sweep(project, {"x": np.linspace(1, 2, 300)}).status == 1).all()


@pytest.fixture(scope="module")
def uneven(tmp_path_factory, dask_cluster):
    """Two workers of three threads, each in a folder and an environment of its own."""
    folders = [tmp_path_factory.mktemp("node") for _ in range(2)]
    for number, folder in enumerate(folders):
        (folder / "data.txt").write_text(str(number))
    places = [{"cwd": folder, "env": {"GAIN": f"1.{n + 1}"}} for n, folder in enumerate(folders)]
    with dask_cluster(places, "--nthreads", "3") as client:
        yield client


def test_global_seeds_give_the_same_values_on_workers_with_threads(uneven):
    grid = {"seed": range(120), "law": scipy.stats.norm()}
    cube = sl.sweep(legacy, grid, client=uneven)
    xr.testing.assert_identical(cube, sweep(legacy, grid))
    assert_array_equal([cube.y[7], cube.z[7]], np.random.RandomState(7).normal(size=2))


def test_workers_with_different_copies_of_a_file_are_an_error(uneven, store):
    def read(x):
        time.sleep(0.02)
        return {"y": int(Path("data.txt").read_text())}

    for where in (None, store):
        with pytest.raises(ClusterError, match=r"different copies of data\.txt"):
            sl.sweep(read, {"x": range(200)}, client=uneven, store=where)


def test_workers_that_differ_in_what_cannot_be_seen_are_an_error(uneven, store):
    def scaled(x):
        time.sleep(0.02)
        return {"y": (x + 1) * int(os.environ["GAIN"][-1]), "pid": os.getpid()}

    with pytest.raises(ClusterError, match=r"Workers disagree: at x=\d+, y is") as caught:
        sl.sweep(scaled, {"x": range(200)}, client=uneven, store=store)
    # Whether any cell was stored depends on which worker took the first ones.
    if (store / "zarr.json").exists() and (sl.open(store).status == 1).any():
        assert "may mix their results" in str(caught.value)
        with pytest.raises(MismatchError, match="disagreed"):
            sl.sweep(scaled, {"x": range(200)}, client=uneven, store=store)
    cube = sl.sweep(scaled, {"x": range(200)}, client=uneven, unchecked="y")
    assert len(np.unique(cube.pid)) > 1


def test_a_function_that_keeps_state_outside_itself_is_refused(store):
    account, rng, calls = Account(100), np.random.default_rng(0), []
    for function in (lambda rate: account.grow(rate), lambda rate: rng.random()):
        for where in (None, store):
            with pytest.raises(sl.InputError, match="cells affect each other"):
                sweep(function, {"rate": RATES}, store=where)
    harmless = sweep(
        lambda rate: {"y": calls.append(rate) or rate, "t": time.time()}, {"rate": RATES}
    )
    assert harmless.y.values.tolist() == RATES


@pytest.mark.parametrize("first", [{"seed": [0], "scale": [1]}, {"seed": range(3), "scale": [0]}])
def test_batches_are_checked_whenever_a_cube_grows(store, first, files_of):
    sweep(one_generator, first, store=store)
    before = files_of(store)
    with pytest.raises(sl.InputError, match="depend on their batch"):
        sweep(one_generator, {"seed": range(500), "scale": [0, 1]}, store=store)
    assert files_of(store) == before


@pytest.mark.parametrize("shown", [lambda y, m: y * (m == "b"), lambda y, m: y > 2])
def test_a_dependence_that_few_cells_show_is_found(shown):
    function = sl.batched(lambda seed, m: shown(one_generator(seed, 1)["y"], m))
    with pytest.raises(sl.InputError, match="depend on their batch"):
        sweep(function, {"seed": range(500), "m": ["a", "b", "c"]})


def test_single_precision_and_a_solvers_tolerance_are_no_dependence(store):
    weights = np.random.default_rng(0).normal(size=(300, 300)).astype("f4")

    @sl.batched
    def solve(x):
        root = np.ones(len(x))
        while np.abs(root - (root := np.cos(root / x))).max() > 1e-8:
            pass
        return {"root": root, "y": np.sin(np.outer(x, range(300))).astype("f4") @ weights}

    for count in (50, 200, 200):
        assert (sweep(solve, {"x": np.arange(count) + 1.0}, store=store).status == 1).all()
