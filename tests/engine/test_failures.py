import functools
import os
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import sweeplab as sl
from sweeplab.engine.pools import InProcess
from sweeplab.engine.supervisor import Lost
from sweeplab.errors import StoreError, SweepError
from sweeplab.store.folder import Folder

sweep = functools.partial(sl.sweep, workers=1, progress=False)


def fragile(x, scale):
    if np.any(x == 77):
        raise ValueError("seventy-seven")
    if np.any(x == 0):
        sys.exit()
    return {"y": x * scale}


@pytest.mark.parametrize("function", [fragile, sl.batched(fragile)])
def test_an_exception_fails_only_its_cell(function):
    cube = sweep(function, {"x": range(200), "scale": 2})
    assert sl.failures(cube).drop(columns="traceback").to_dict("records") == [
        {"x": 0, "scale": 2, "message": "SystemExit"},
        {"x": 77, "scale": 2, "message": "ValueError: seventy-seven"},
    ]
    assert (cube.y.isnull() == (cube.status == 2)).all()
    assert cube.y.sum() == 2 * (sum(range(200)) - 77)


def test_a_sweep_that_fails_alike_everywhere_stops_early(store, log):
    def broken(x, path):
        with open(path, "a") as file:
            file.write("call\n")
        raise KeyError(f"no column {x}")

    with pytest.raises(SweepError, match="KeyError: 'no column 0'") as caught:
        sweep(broken, {"x": range(10**5), "path": log.path}, store=store)
    assert "in broken" in caught.value.__notes__[0]
    assert len(log.take()) <= 64
    assert not store.exists()


def test_a_large_failing_region_does_not_stop_the_sweep():
    def mostly_bad(x, y):
        assert 70 < x < 80
        return {"z": x + y}

    assert (sweep(mostly_bad, {"x": range(100), "y": range(10)}).status == 1).sum() == 90


def test_different_failures_do_not_stop_it_and_the_fix_needs_no_overwrite(store):
    def broken(x):
        raise (KeyError if x % 2 else ValueError)()

    assert (sweep(broken, {"x": range(100)}, store=store).status == 2).all()
    cube = sweep(lambda x: {"y": x}, {"x": range(100)}, store=store)
    assert (cube.y == cube.x).all()
    assert sl.failures(cube).empty


def test_new_cells_that_all_fail_do_not_stop_a_sweep_that_once_succeeded(store):
    sweep(fragile, {"x": [1], "scale": 1}, store=store)
    assert sweep(fragile, {"x": [77], "scale": 1}, store=store).status.values.tolist() == [2]


@pytest.mark.parametrize(
    ("odd", "message"),
    [
        ({"v": np.ones(3)}, r"shape \(3,\) here, and \(2,\)"),
        ({"v": np.ones(1)}, r"shape \(1,\)"),
        ({"v": 1.0}, "dimensions"),
        ({"v": np.ones(2), "w": 1}, "Only some cells return w"),
        ({"v": np.array(["a", "b"])}, "is text here"),
        ({"v": np.array([2**60, 1])}, "too large"),
        ({"v": [object(), 1]}, "holds int, object"),
    ],
)
def test_a_result_of_another_shape_fails_its_cell(odd, message):
    cube = sweep(lambda x: odd if x == 50 else {"v": np.ones(2)}, {"x": range(100)})
    assert sl.failures(cube).x.tolist() == [50]
    assert sl.failures(cube).message.str.contains(message).all()


def test_labels_that_differ_between_cells_are_never_overwritten():
    cube = sweep(lambda x: xr.Dataset({"v": ("q", [1, 2])}, {"q": [0, x]}), {"x": [1, 2]})
    assert "labels of 'q' differ" in sl.failures(cube).message.item()


def test_a_date_outside_the_inputs_fails_its_cell():
    prices = pd.Series([1.0], pd.to_datetime(["2000-01-31"]))
    cube = sweep(lambda p, k: {"v": p.shift(k, "ME")}, {"p": prices, "k": [0, 1]})
    assert "dated 2000-02-29" in sl.failures(cube).message.item()


def test_a_batched_result_without_a_row_for_each_cell_is_refused():
    with pytest.raises(SweepError, match="one row a cell"):
        sweep(sl.batched(lambda x: {"y": x.mean()}), {"x": range(9)})


def test_a_cube_too_large_for_the_disk_is_refused(store, monkeypatch):
    monkeypatch.setattr(Folder, "free_bytes", lambda self: 1e9)
    with pytest.raises(StoreError, match=r"need up to 8\.0 GB.*room for 1\.0 GB"):
        sweep(lambda x, y: {"v": np.zeros(1000)}, {"x": range(1000), "y": range(1000)}, store=store)
    assert not store.exists()


def test_a_folder_that_cannot_be_written_is_named(tmp_path):
    # Permissions do not bind root, but nobody can make a folder inside a file.
    (tmp_path / "file").touch()
    with pytest.raises(StoreError, match=r"Cannot use .*file"):
        sweep(fragile, {"x": [1], "scale": 1}, store=tmp_path / "file" / "cube")


def test_a_cell_that_crashes_its_worker_fails_alone(client, store):
    def crashing(x):
        if x == 5:
            os._exit(1)
        return {"y": x}

    cube = sl.sweep(crashing, {"x": range(12)}, store=store, client=client)
    assert sl.failures(cube).x.tolist() == [5]
    assert "ended its worker" in sl.failures(cube).message.item()
    assert cube.y.sum() == 66 - 5


def test_a_date_that_a_cube_cannot_hold_never_becomes_another():
    old = pd.Series([1.0], pd.DatetimeIndex(np.array(["1600-01-31"], "M8[s]")))
    assert sweep(lambda p: {"year": p.index.year[0]}, {"p": old}).year == 1600
    for function in (lambda p: {"v": p}, lambda p: {"v": p.index[0]}):
        with pytest.raises(SweepError, match="dates from 1678"):
            sweep(function, {"p": old})
    with pytest.raises(sl.InputError, match="dates from 1678"):
        sweep(lambda p: 1, {"p": old.index})


@pytest.mark.parametrize("name", ["x_used", "input_date", "status"])
def test_a_result_whose_name_is_taken_is_not_dropped(name):
    with pytest.raises(SweepError, match=name):
        sweep(lambda x: {"x": 1, name: 2}, {"x": [0]})


def test_units_that_look_like_a_date_leave_numbers_as_they_are():
    attrs = {"units": "months since the peak"}
    assert sweep(lambda x: xr.Dataset({"y": ((), x, attrs)}), {"x": [3]}).y == 3


def test_a_crash_in_a_large_block_costs_few_restarts_and_no_other_cell(store, monkeypatch):
    collect, crashes = InProcess.collect, []

    def crashing(pool):
        ticket, task = pool._waiting[0]
        if not np.isin(task.cells, [20_011, 20_012, 49_999]).any():
            return collect(pool)
        crashes.append(pool._waiting.pop(0))
        return [(ticket, Lost("crash", task.cells.tolist()))]

    monkeypatch.setattr(InProcess, "collect", crashing)
    cube = sweep(sl.batched(lambda x: {"y": x}), {"x": range(50_000)}, store=store).compute()
    assert sl.failures(cube).x.tolist() == [20_011, 20_012, 49_999]
    assert (cube.y == cube.x).sum() == 50_000 - 3
    assert len(crashes) <= 25
