"""Finished results are never lost, and never read from another sweep."""

import functools
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

import sweeplab as sl
from sweeplab.errors import MismatchError, StoreError, SweepError
from sweeplab.store.folder import DurableStore

sweep = functools.partial(sl.sweep, workers=1, progress=False)
pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")


def times(gain):
    return lambda x, seed=0: {"y": gain * x + seed, "never": np.nan}


@pytest.mark.parametrize("how", ["copy", "plain copy", "concat", "unconsolidated", "added to"])
def test_what_xarray_wrote_opens_and_is_refused_untouched(how, tmp_path, store, files_of):
    first, second = (
        sweep(times(10), {"x": [1, 2], "seed": [seed]}, store=tmp_path / str(seed))
        for seed in (0, 1)
    )
    if how == "added to":
        shutil.copytree(tmp_path / "0", store)
        plain = xr.open_zarr(store)
        xr.Dataset({"mine": plain.y.variable.load()}, attrs=plain.attrs).drop_encoding().to_zarr(
            store, mode="a"
        )
    else:
        cube = xr.concat([first, second], "seed").load() if how == "concat" else first
        cube = xr.open_zarr(tmp_path / "0") if how == "plain copy" else cube
        cube.to_zarr(store, consolidated=how != "unconsolidated")
    before = files_of(store)
    with pytest.raises(StoreError, match="another program, such as to_zarr, wrote"):
        sweep(times(10), {"x": [1, 2], "seed": range(4)}, store=store)
    assert files_of(store) == before
    assert sl.open(store).compute().y.sel(seed=0).values.tolist() == [10, 20]


@pytest.mark.parametrize("chunks", ["auto", None])
@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_cube_that_was_opened_before_an_overwrite_never_reads_the_new_one(
    store, chunks, is_deleted
):
    old = sweep(times(10), {"x": [1, 2]}, store=store, chunks=chunks)
    if is_deleted:
        shutil.rmtree(store)
    new = sweep(times(11), {"x": [1, 2]}, store=store, overwrite=True)
    with pytest.raises(StoreError, match="has been replaced"):
        (new - old).y.compute() if chunks else old.y.load()


def test_an_overwrite_whose_every_cell_fails_leaves_the_old_cube(store, files_of):
    sweep(times(10), {"x": [1, 2]}, store=store)
    before = files_of(store)
    with pytest.raises(SweepError, match=r"old cube is left as it is.*FileNotFoundError"):
        sweep(
            lambda n: Path(n).read_text(),
            {"n": ["no", "such", "file"]},
            store=store,
            overwrite=True,
        )
    assert files_of(store) == before


@pytest.mark.parametrize("change", ["code", "code in memory", "environment"])
def test_a_chain_is_not_extended_from_another_upstream(tmp_path, store, monkeypatch, change):
    def upstream(gain, xs):
        monkeypatch.setenv("GAIN", str(gain))
        hidden = lambda x: {"y": x * float(os.environ["GAIN"])}  # noqa: E731
        where = None if change == "code in memory" else tmp_path / "up"
        return sweep(
            hidden if change == "environment" else times(gain),
            {"x": xs},
            store=where,
            overwrite=True,
        )

    def link(inputs):
        return sweep(lambda y: {"z": y}, inputs=inputs, store=store)

    link(upstream(10, [1, 2]))
    with pytest.raises(MismatchError, match="has been replaced since"):
        link(upstream(1000, [3, 4]))
    assert link(upstream(10, [1, 2, 3])).z.values.tolist() == [10, 20, 30]


def test_a_kill_while_the_first_slow_cells_are_timed_keeps_them(spawn, wait_until, store, log):
    script = (
        "import time, sweeplab as sl\n"
        f"def slow(x):\n    open({log.path!r}, 'a').write('.')\n"
        "    time.sleep(600 if x else 1.2)\n    return {'y': x + 5}\n"
        f"sl.sweep(slow, {{'x': range(9)}}, store={str(store)!r}, workers=1)\n"
    )
    driver = spawn("python", "-c", script)
    wait_until(lambda: len(Path(log.path).read_text()) == 2)
    driver.kill()
    assert xr.open_zarr(store).y[0] == 5


@pytest.mark.parametrize("asset", [0, 1])
def test_a_lost_chunk_of_added_dates_is_an_error(store, asset, monkeypatch):
    def prices(count):
        return {"prices": pd.Series(1.0, pd.date_range("2000", periods=count, freq="ME"))}

    monkeypatch.setattr("sweeplab.engine.driver.Driver._cells_per_chunk", lambda self: 1)
    for cases in ({"a": prices(3)}, {"a": prices(3), "b": prices(9)}):
        grid = (lambda prices: {"twice": 2 * prices}), {"asset": cases}
        expected = sweep(*grid, store=store).compute()
    (store / "twice" / f"c.{asset}.2").unlink()
    with pytest.raises(StoreError, match="lost its file"):
        sl.open(store).twice.compute()
    assert sl.repair(store) == 1
    xr.testing.assert_identical(sweep(*grid, store=store).compute(), expected)


class Killed(BaseException):
    pass


def model_of(edit):
    def model(x, seed=0, scale=1):
        return {"y": edit * float(os.environ["GAIN"]) * x * scale + seed, "v": np.arange(2) * x}

    return model


class AnyHistory(RuleBasedStateMachine):
    """Whatever has happened, each done cell is the direct call of the code that the cube claims."""

    def __init__(self):
        super().__init__()
        self.folder, self.patch = Path(tempfile.mkdtemp()), pytest.MonkeyPatch()
        self.store, self.now, self.makers, self.done = self.folder / "0", (1, 1.5), [], set()

    def teardown(self):
        self.patch.undo()
        shutil.rmtree(self.folder)

    @rule(edit=st.sampled_from([1, 2]), gain=st.sampled_from([1.5, 2.25]))
    def edit(self, edit, gain):
        self.now = edit, gain

    @precondition(lambda self: self.done)
    @rule(by_xarray=st.booleans())
    def copy(self, by_xarray):
        target = Path(tempfile.mkdtemp(dir=self.folder), "cube")
        sl.open(self.store).to_zarr(target) if by_xarray else shutil.copytree(self.store, target)
        self.store = target

    @rule(
        xs=st.sets(st.sampled_from([1, 2, 3, 0.5, -4]), min_size=1),
        seeds=st.sets(st.integers(0, 3), min_size=1),
        scale=st.sampled_from([1, 1, [1, 3]]),
        overwrite=st.sampled_from([False, False, True]),
        writes=st.none() | st.integers(0, 25),
        chunk=st.integers(1, 9),
    )
    def sweep(self, xs, seeds, scale, overwrite, writes, chunk):
        replace, count = DurableStore._replace, iter(range(10**6))

        def mortal(*arguments):
            if writes is not None and next(count) >= writes:
                raise Killed
            replace(*arguments)

        self.patch.setenv("GAIN", str(self.now[1]))
        self.patch.setattr("sweeplab.engine.driver.Driver._cells_per_chunk", lambda _: chunk)
        grid = {"x": list(xs), "seed": list(seeds), "scale": scale}
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(DurableStore, "_replace", mortal)
            try:
                cube = sweep(model_of(self.now[0]), grid, store=self.store, overwrite=overwrite)
            except Killed:
                cube = None
            except StoreError as error:
                is_copy = "to_zarr" in str(error)
                assert is_copy or self.makers != [self.now]
                return
        self.done = set() if overwrite else self.done
        if cube is not None:
            assert (cube.status == 1).all()
            self.makers = [self.now]
        elif not self.done:
            self.makers = [*self.makers, self.now]

    @invariant()
    def no_cell_is_wrong_or_lost(self):
        if not (self.store / "zarr.json").exists():
            assert not self.done
            return
        cube = xr.open_zarr(self.store, chunks=None).load()
        cube = cube if "scale" in cube.dims else cube.expand_dims(scale=[1])
        table = cube[["y", "status"]].to_dataframe(["x", "seed", "scale"]).query("status == 1")

        def is_made_by(edit, gain):
            self.patch.setenv("GAIN", str(gain))
            return all(model_of(edit)(*cell)["y"] == y for cell, y in table.y.items())

        self.makers = list({maker for maker in self.makers if is_made_by(*maker)})
        assert self.makers or table.empty
        assert self.done <= set(table.index)
        self.done = set(table.index)


TestAnyHistory = AnyHistory.TestCase
TestAnyHistory.settings = settings(
    max_examples=int(os.environ.get("HISTORIES", 15)), stateful_step_count=9
)
