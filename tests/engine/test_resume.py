import functools
import json
import math
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr.api.asynchronous
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from numpy.testing import assert_array_equal

import sweeplab as sl
from sweeplab.engine import driver
from sweeplab.engine.pools import InProcess
from sweeplab.errors import StoreError
from sweeplab.store import folder

sweep = functools.partial(sl.sweep, workers=1, progress=False)


def logged(a, b, path):
    with open(path, "a") as file:
        file.write(f"{a} {b}\n")
    if f"{a} {b}" in os.environ.get("FAILING", "").split(";"):
        raise OSError("the network is down")
    return {"y": a * 100.0 + len(str(b)), "v": np.array([a, 1.0])}


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(driver.Driver, "_cells_per_chunk", lambda self: 4)


def test_each_cell_is_computed_once_but_for_a_few_checks(store, log):
    grid = {"a": range(300), "b": [1, 2], "path": log.path}
    sweep(logged, grid, store=store)
    assert set(calls := log.take()) == {f"{a} {b}" for a in range(300) for b in (1, 2)}
    assert len(calls) == 601
    sweep(logged, grid, store=store)
    assert len(calls := log.take()) == len(set(calls)) == 12


def test_pending_cells_come_before_failed_ones(store, log, monkeypatch):
    monkeypatch.setenv("FAILING", "1 0")
    sweep(logged, {"a": [1, 2], "b": 0, "path": log.path}, store=store)
    monkeypatch.delenv("FAILING")
    log.take()
    cube = sweep(logged, {"a": [1, 2, 3], "b": 0, "path": log.path}, store=store)
    assert log.take() == ["2 0", "3 0", "1 0"]  # the first is the check
    assert cube.y.values.tolist() == [101, 201, 301]
    assert (cube.failure == "").all()


def test_an_extension_keeps_labels_with_their_results(store, log, small_chunks):
    long = "DOGECOIN ₿ 日本語 " * 30
    sweep(logged, {"a": [5, 1], "b": ["DOG"], "path": log.path}, store=store)
    sweep(logged, {"a": np.linspace(0, 1, 11), "b": ["DOG"], "path": log.path}, store=store)
    log.take()
    sweep(logged, {"b": [long, "DOG"], "a": [0.3, 0.7], "path": log.path}, store=store)
    assert sorted(log.take()[1:]) == [f"0.3 {long}", f"0.7 {long}"]
    cube = sl.open(store)
    assert cube.a.to_index().is_monotonic_increasing
    assert cube.y.sel(a=0.3, b=long) == 30 + len(long)
    assert (cube.y.sel(b="DOG") == cube.a * 100 + 3).all()
    plain = xr.open_zarr(store)
    assert plain.status.sel(a=5, b=long) == 0
    assert plain.y.sel(a=5, b=long).isnull()  # and not zero


def test_a_label_that_differs_in_its_last_bit_is_the_same_cell(store, log):
    sweep(logged, {"a": [1 / 3], "b": 0, "path": log.path}, store=store)
    cube = sweep(logged, {"a": [1 - 2 / 3], "b": 0, "path": log.path}, store=store)
    assert len(set(log.take())) == cube.sizes["a"] == sl.open(store).sizes["a"] == 1


def months(start, count):
    return pd.Series(np.arange(count) + 1.0, pd.date_range(start, periods=count, freq="ME"))


def test_a_longer_lived_asset_extends_time_at_both_ends(store):
    def doubled(prices):
        return {"twice": 2 * prices}

    short, long = months("2000", 5), months("1999", 40)
    sweep(doubled, {"asset": {"short": {"prices": short}}}, store=store)
    sweep(doubled, {"asset": {"long": {"prices": long}}}, store=store)
    cube = sl.open(store)
    assert_array_equal(cube.time, long.index)
    assert_array_equal(cube.twice.sel(asset="long"), 2 * long)
    assert_array_equal(cube.twice.sel(asset="short"), 2 * short.reindex(long.index))
    assert_array_equal(cube.prices.sel(asset="short").dropna("input_date"), short)


def test_a_case_field_may_change_its_type_in_an_extension(store):
    def size(x=None):
        return {"size": len(str(x))}

    cases = {}
    for label, x in {"a": None, "b": 1, "c": 2.5, "d": "text", "e": (1, 2)}.items():
        cases[label] = {"x": x}
        cube = sweep(size, {"case": cases}, store=store)
    assert cube["size"].values.tolist() == [4, 1, 3, 4, 6]


def test_a_stop_at_any_write_of_an_extension_loses_nothing(
    tmp_path, log, monkeypatch, small_chunks
):
    first = {"a": [1, 2, 3], "b": [0], "path": log.path}
    wider = first | {"a": [1, 2, 2.5, 3], "b": [0, 7]}
    before = sweep(logged, first, store=tmp_path / "first").compute()
    expected = sweep(logged, wider)
    replace = folder.DurableStore._replace
    for allowed in range(100):
        store, writes = shutil.copytree(tmp_path / "first", tmp_path / str(allowed)), []

        def failing(*args, allowed=allowed, writes=writes):
            writes.append(args)
            if len(writes) > allowed:
                raise OSError(28, "No space left on device")
            replace(*args)

        with monkeypatch.context() as patch:
            patch.setattr(folder.DurableStore, "_replace", failing)
            try:
                sweep(logged, wider, store=store)
                break
            except StoreError as error:
                message = str(error)
        assert "No space left on device. Finished cells are kept" in message
        seen = xr.open_zarr(store, chunks=None)
        assert_array_equal(seen.y.sel(a=[1, 2, 3], b=[0]), before.y)
        xr.testing.assert_identical(sweep(logged, wider, store=store).compute(), expected)
    assert 5 < allowed < 99


def test_an_open_cube_sees_cells_that_finish_later(store, log, monkeypatch):
    grid = {"a": [1, 2], "b": 0, "path": log.path}
    monkeypatch.setenv("FAILING", "2 0")
    cube = sweep(logged, grid, store=store)
    direct = sl.open(store, chunks=None)
    assert np.isnan([cube.y.values[1], direct.y.values[1]]).all()
    monkeypatch.delenv("FAILING")
    sweep(logged, grid | {"a": [0, 1, 2]}, store=store)
    assert cube.y.values.tolist() == direct.y.values.tolist() == [101, 201]


@pytest.mark.parametrize("damage", ["flip", "empty", "lose"])
def test_a_damaged_chunk_is_recomputed_alone(store, log, small_chunks, damage):
    grid = {"a": range(12), "b": 0, "path": log.path}
    expected = sweep(logged, grid, store=store).compute()
    chunk = store / "y" / "c.1"
    content = bytearray(chunk.read_bytes())
    content[len(content) // 2] ^= 1
    chunk.write_bytes(content if damage == "flip" else b"")
    if damage == "lose":
        chunk.unlink()
        with pytest.raises(StoreError, match=r"lost its file y/c\.1.*sweeplab repair"):
            sl.open(store).y.mean().compute()
        assert_array_equal(sl.open(store).y[:4], expected.y[:4])
    else:
        with pytest.raises(ValueError, match="checksum"):
            xr.open_zarr(store).y.compute()
    with pytest.raises(StoreError, match="sweeplab repair"):
        sweep(lambda y: {"z": y}, inputs=sl.open(store))
    log.take()
    assert sl.repair(store) == 4
    xr.testing.assert_identical(sweep(logged, grid, store=store).compute(), expected)
    assert sorted(log.take()[1:]) == ["4 0", "5 0", "6 0", "7 0"]
    assert sl.repair(store) == 0


def test_a_chunk_of_nan_is_written_whatever_another_thread_does_to_zarr(store, monkeypatch):
    open_group = zarr.api.asynchronous.open_group

    async def meanwhile(*arguments, **options):
        zarr.config.set({"array.write_empty_chunks": False})
        return await open_group(*arguments, **options)

    monkeypatch.setattr(zarr.api.asynchronous, "open_group", meanwhile)
    assert np.isnan(sweep(lambda a: {"y": np.nan}, {"a": [3, 5]}, store=store).y.values).all()


def test_lost_labels_are_not_read_as_zeros(store):
    sweep(lambda a: {"y": a}, {"a": [3, 5]}, store=store)
    (store / "a" / "0").unlink()
    with pytest.raises(StoreError, match="lost its file a/0"):
        sl.open(store)


def test_a_cube_of_a_later_format_is_left_alone(store, log, files_of):
    grid = {"a": [1], "b": 0, "path": log.path}
    sweep(logged, grid, store=store)
    root = json.loads((store / "zarr.json").read_text())
    root["attributes"]["sweeplab_format"] = 3
    (store / "zarr.json").write_text(json.dumps(root))
    before = files_of(store)
    with pytest.raises(StoreError, match=r"format 3.*Upgrade"):
        sl.open(store)
    with pytest.raises(StoreError, match="format 3"):
        sweep(logged, grid, store=store, overwrite=True)
    assert files_of(store) == before


class SweepsAgainstADictionary(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.store, self.log, self.expected = self.folder / "cube", self.folder / "log", {}
        self.patch = pytest.MonkeyPatch()

    def teardown(self):
        self.patch.undo()
        shutil.rmtree(self.folder)

    @rule(
        a=st.sets(st.sampled_from([1, 2, 3, 0.5, 0.25, -4]), min_size=1),
        b=st.sets(st.sampled_from(["p", "qq", "é"]), min_size=1),
        failing=st.sets(st.integers(1, 17)),
        chunk=st.integers(1, 9),
    )
    def run(self, a, b, failing, chunk):
        cells = [(float(x), y) for x in sorted(a) for y in sorted(b)]
        bad = {c for i, c in enumerate(cells) if i in failing and self.expected.get(c) is None}
        self.patch.setenv("FAILING", ";".join(f"{x} {y}" for x, y in bad))
        self.patch.setattr(driver.Driver, "_cells_per_chunk", lambda self: chunk)
        self.log.write_text("")
        grid = {"a": [float(x) for x in a], "b": list(b), "path": str(self.log)}
        sweep(logged, grid, store=self.store)
        needed = [cell for cell in cells if self.expected.get(cell) is None]
        calls = self.log.read_text().splitlines()
        assert {f"{x} {y}" for x, y in needed} <= set(calls)
        assert len(calls) <= len(needed) + 3  # a check for each text
        self.expected |= {(x, y): None if (x, y) in bad else x * 100 + len(y) for x, y in needed}

    @precondition(lambda self: self.expected)
    @invariant()
    def the_cube_is_the_dictionary(self):
        table = sl.open(self.store, chunks=None)[["y", "status"]].to_dataframe()
        assert set(self.expected) <= set(table.index)
        for cell, row in table.iterrows():
            value = self.expected.get(cell)
            assert row.status == (0 if cell not in self.expected else 2 if value is None else 1)
            assert np.isnan(row.y) if value is None else row.y == value


TestSweepsAgainstADictionary = SweepsAgainstADictionary.TestCase
TestSweepsAgainstADictionary.settings = settings(max_examples=8, stateful_step_count=5)


def test_a_mixed_axis_resumes_with_any_part_of_its_values(store):
    for values in (["auto"], [None], [2], ["auto", None, 2]):
        cube = sweep(lambda x: {"seen": repr(x)}, {"x": values}, store=store)
    assert cube.seen.values.tolist() == ["2", "None", "'auto'"]


def test_a_cell_that_fails_keeps_no_value_from_a_killed_run(store):
    def root(x):
        return {"y": math.sqrt(x)}

    sweep(root, {"case": {"a": {"x": 4}}}, store=store)
    (store / "status" / "c.0").unlink()  # the kill came just before this was written
    sweep(root, {"case": {"a": {"x": -4}}}, store=store)
    assert sl.open(store).y.isnull().all()


def test_a_record_that_becomes_empty_replaces_its_file(store):
    def broken(x=None):
        return {"y": 1 if x is None else 1 / x}

    sweep(broken, {"case": {"a": {"x": None}, "b": {"x": 0.0}}}, store=store)
    cube = sweep(broken, {"case": {"b": {"x": None}}}, store=store)
    assert cube.x.isnull().all()


def test_a_kill_just_before_the_lock_does_not_block_the_folder(store):
    (store / "status").mkdir(parents=True)
    assert sweep(lambda x: {"y": x}, {"x": [3]}, store=store).y == 3


def test_tasks_in_flight_are_few_and_never_share_a_chunk(store, monkeypatch):
    def add(a, b):
        return {"y": 100 * a + b}

    monkeypatch.setattr(driver.Driver, "_cells_per_chunk", lambda self: 12)
    sweep(add, {"a": range(0, 10, 2), "b": range(0, 6, 2)}, store=store)
    chunks, submit, in_flight = xr.open_zarr(store).y.encoding["chunks"], InProcess.submit, []

    def checked(pool, ticket, task):
        submit(pool, ticket, task)
        writers = [task for _, task in pool._waiting if task.layout]
        places = [pool._runner.job.stored_positions(task.cells).T for task in writers]
        owned = [chunk for at in places for chunk in set(map(tuple, at // chunks))]
        assert len(owned) == len(set(owned))
        in_flight.append(len(places))

    monkeypatch.setattr(InProcess, "submit", checked)
    monkeypatch.setattr("sweeplab.engine.probe.Probe.find_pace", lambda probe: None)
    monkeypatch.setattr(InProcess, "slots", lambda pool: 4)
    monkeypatch.setattr(driver.Driver, "_block_size", lambda self: 1)
    cube = sweep(add, {"a": range(12), "b": range(8)}, store=store)
    assert (cube.y == 100 * cube.a + cube.b).all()
    assert max(in_flight) == 4 < len(in_flight)


def test_a_write_that_is_cut_short_leaves_the_old_file(store, monkeypatch):
    location = folder.Folder(str(store))
    with location.lock("driver"):
        location.write({"y/c.0": b"old"})
        monkeypatch.setattr(os, "fsync", lambda _: os.close(-1))
        with pytest.raises(StoreError):
            location.write({"y/c.0": b"new"})
    assert (store / "y" / "c.0").read_bytes() == b"old"
