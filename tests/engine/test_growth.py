"""A cube outlives edits to its code, gains axes and results, and returns what was asked for."""

import functools
import importlib
import os
import shutil
import sys
import time

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import sweeplab as sl
from sweeplab.errors import MismatchError
from sweeplab.store.folder import DurableStore

sweep = functools.partial(sl.sweep, workers=1, progress=False)

CODE = """
from pathlib import Path
HERE = Path(__file__).parent
GAIN = 1.5
def model(x, path):
    with open(path, "a") as file:
        file.write(f"{x}\\n")
    if x > 196:
        raise ValueError("too large")
    total = GAIN * x + float((HERE / "data.txt").read_text())
    return {"y": total}
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def load(code, folder="project"):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "data.txt").write_text("7")
        (tmp_path / folder / "grown.py").write_text(code)
        monkeypatch.syspath_prepend(tmp_path / folder)
        monkeypatch.delitem(sys.modules, "grown", raising=False)
        return importlib.import_module("grown").model

    return load


@pytest.mark.parametrize(
    ("old", "new", "folder"),
    [
        ("total", "result", "project"),
        ("    total =", "    print(x)\n    total =", "project"),
        ("too large", "too big", "project"),
        ("x > 196", "x > 1000", "project"),
        ("path):", "path, verbose=False):", "project"),
        ("", "", "moved"),
    ],
)
def test_a_harmless_edit_keeps_the_finished_cells(project, store, log, old, new, folder):
    grid = {"x": range(200), "path": log.path}
    sweep(project(CODE), grid, store=store)
    edited, grid = project(CODE.replace(old, new), folder), grid | {"x": range(-1, 200)}
    with pytest.raises(MismatchError, match=r"code changed.*All 3 cells .* agree.*keep=True"):
        sweep(edited, grid, store=store)
    log.take()
    sweep(edited, grid, store=store, keep=True)
    assert len(log.take()) == 197 + 1 + 3
    cube = sweep(edited, grid, store=store).compute()
    done = cube.where(cube.status == 1, drop=True)
    assert (done.y == 1.5 * done.x + 7).all()
    assert done.x[done.code_version == 1].values.tolist() == [
        -1,
        *[197, 198, 199] * ("1000" in new),
    ]
    before, after = (version["source"] for version in cube.attrs["code_versions"])
    assert "GAIN = 1.5" in before
    assert CODE[CODE.index("def") :] in before
    assert CODE[CODE.index("def") :].replace(old, new) in after


def test_keep_refuses_an_edit_that_changes_a_tenth_of_the_cells(project, store, log, files_of):
    grid = {"x": range(200), "path": log.path}
    sweep(project(CODE), grid, store=store)
    before = files_of(store)
    with pytest.raises(MismatchError, match="came out differently"):
        sweep(
            project(CODE.replace("GAIN * x", "GAIN * x + (40 < x < 60)")),
            grid,
            store=store,
            keep=True,
        )
    assert files_of(store) == before


def test_keep_never_accepts_another_value_of_an_argument(store):
    sweep(lambda x, unused: {"y": x}, {"x": [1], "unused": 1}, store=store)
    with pytest.raises(MismatchError, match="unused was 1, and is 2"):
        sweep(lambda x, unused: {"y": x}, {"x": [1], "unused": 2}, store=store, keep=True)


def test_a_source_that_was_edited_after_its_import_is_marked(project, tmp_path, log):
    model = project(CODE)
    (tmp_path / "project/grown.py").write_text(CODE.replace("GAIN * x", "GAIN - x"))
    assert (
        "has been edited" in sweep(model, {"x": [1], "path": log.path}).code_versions[0]["source"]
    )


def test_keep_serves_an_upgrade_of_sweeplab(store):
    grid = {"kappa": [0.05], "beta": 0.1, "gamma": 4.0, "alpha": 0.2}
    fingerprint = sweep(sl.phase, grid, store=store).code_fingerprint
    root = store / "zarr.json"
    root.write_text(root.read_text().replace(fingerprint, "an earlier release"))
    with pytest.raises(MismatchError, match="agrees"):
        sweep(sl.phase, grid, store=store)
    cube = sweep(sl.phase, grid | {"kappa": [0.05, 0.1]}, store=store, keep=True)
    assert cube.code_version.values.tolist() == [0, 1]


def model(x, gamma=None, name="a", path=os.devnull):
    with open(path, "a") as file:
        file.write(f"{x} {gamma} {name}\n")
    return {"y": x * (gamma or 9), "gamma": gamma or 9, "v": [x, len(name)]}


def wider(x, gamma=None, name="a", path=os.devnull):
    return model(x, gamma, name, path) | {"w": pd.Series([x, -x], ["up", "down"])}


def test_a_fixed_or_default_argument_becomes_an_axis(store, log):
    grid = {"x": range(40), "name": "bb", "path": log.path}
    trial = sweep(model, grid, store=store)
    log.take()
    larger = grid | {"gamma": [2.0, None], "name": ["a", "bb"]}
    cube = sweep(model, larger, store=store).compute()
    assert len(log.take()) == 1 + 3 * 40
    xr.testing.assert_equal(cube.transpose("x", "name", "gamma", ...), sweep(model, larger))
    assert trial.y.values.tolist() == [9 * x for x in range(40)]
    log.take()
    assert_array_equal(sweep(model, grid, store=store).y, trial.y)
    assert len(log.take()) == 3


def test_the_old_value_keeps_its_place_even_if_the_new_axis_lacks_it(store):
    sweep(model, {"x": [1], "gamma": 3}, store=store)
    assert sweep(model, {"x": [1], "gamma": [5]}, store=store).y.values.tolist() == [[5]]
    assert sl.open(store).y.values.tolist() == [[3, 5]]


@pytest.mark.parametrize("link", [lambda y: {"z": y}, lambda y, gamma: {"z": y + 0 * gamma}])
def test_a_chain_gains_the_axis_of_its_inputs(tmp_path, store, link):
    for gamma in (3, [2, 3]):
        inputs = sweep(model, {"x": [1, 2], "gamma": gamma}, store=tmp_path / "up")
        cube = sweep(link, inputs=inputs, store=store)
    assert cube.z.values.tolist() == [[2, 3], [4, 6]]


def test_a_function_gains_a_result_that_old_cells_lack(store):
    sweep(model, {"x": [1, 2]}, store=store)
    sweep(wider, {"x": [3]}, store=store, keep=True)
    cube = sweep(wider, {"x": [1, 2, 3, 4]}, store=store)
    assert_array_equal(cube.w.sel(w_dim_0="down"), [np.nan, np.nan, -3, -4])
    with pytest.raises(MismatchError, match="Only some cells return w"):
        sweep(
            lambda x, gamma=None, name="a", path=os.devnull: model(x),
            {"x": [1]},
            store=store,
            keep=True,
        )


def complex_later(x):
    return {"y": x if x < 4 else x * 1j}


OPERATIONS = {
    "axis": (model, model, {"x": range(4), "gamma": [None, 2.0]}),
    "result": (model, wider, {"x": range(6)}),
    "kind": (complex_later, complex_later, {"x": range(6)}),
    "chunks": (complex_later, complex_later, {"x": range(-300, 4)}),
}


@pytest.mark.parametrize("operation", OPERATIONS)
def test_a_kill_at_any_write_of_a_rearrangement_loses_nothing(operation, tmp_path, killed_at):
    first, second, grid = OPERATIONS[operation]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sweeplab.engine.driver.Driver._cells_per_chunk", lambda self: 2)
        before = sweep(first, {"x": range(4)}, store=tmp_path / "first").y.values
    expected = sweep(second, grid).y
    for writes in range(0, 99, 2):
        store = shutil.copytree(tmp_path / "first", tmp_path / str(writes))
        run = functools.partial(sweep, second, grid, store=store, keep=True, chunks=None)
        if not killed_at(writes, run):
            break
        for seen in (xr.open_zarr(store, chunks=None), sl.open(store, chunks=None)):
            old = seen.sel(x=range(4), **({"gamma": np.nan} if "gamma" in seen.dims else {}))
            assert (old.status == 1).all()
            assert_array_equal(old.y, before)
        assert_array_equal(run().y, expected)
    assert 8 < writes < 98


def test_a_sweep_returns_its_own_grid_with_cases_as_given(store):
    def case(*labels):
        dates = {"z": "2000", "a": "1990", "m": "2010"}
        return {
            n: {"p": pd.Series(1.0, pd.date_range(dates[n], periods=2, freq="ME"))} for n in labels
        }

    def path(p, seed):
        return {"y": seed, "path": p}

    sweep(path, {"case": case("a", "m", "z"), "seed": range(50)}, store=store)
    grid = {"case": case("z", "m"), "seed": [4, 2, 0]}
    cube = sweep(path, grid, store=store)
    xr.testing.assert_equal(cube.compute(), sweep(path, grid))
    assert cube.y.mean("seed").to_series().to_dict() == {"z": 2, "m": 2}
    assert (
        cube.case.values.tolist()
        == sweep(lambda y: y, inputs=cube).case.values.tolist()
        == ["z", "m"]
    )
    assert sl.open(store).status.shape == (3, 50)


@pytest.mark.parametrize("how", ["mean", "std", "selected"])
def test_a_reduced_cube_serves_as_inputs(store, how):
    def noisy(x, seed, scale):
        return {"y": 2 * seed / x, "word": "text"}

    cube = sweep(noisy, {"x": [0, 1, 2], "seed": [0, 1], "scale": 10}, store=store)
    inputs = cube[["y"]].mean("seed") if how == "selected" else getattr(cube, how)("seed")
    chained = sweep(lambda y, x, scale: {"z": y * x * scale}, inputs=inputs)
    assert_array_equal(chained.z, [np.nan, 10, 10])
    assert sl.failures(chained).message.tolist() == ["Its input is missing."]


def test_inputs_that_have_lost_their_fixed_arguments_are_refused():
    cube = sweep(lambda x, seed, k: {"y": x}, {"x": [1], "seed": [0, 1], "k": 2})
    link, mean = functools.partial(sweep, lambda y, k=0: {"z": y + k}), cube.y.mean("seed")
    for inputs in (mean, mean.to_dataset()):
        with pytest.raises(sl.InputError, match=r'cube\[\["y"\]\]'):
            link(inputs=inputs)
    assert link(inputs=cube[["y"]].mean("seed")).z == 3
    assert link(inputs=mean.to_dataset().assign_attrs(cube.attrs)).z == 3
    assert link({"k": 5}, inputs=mean.to_dataset()).z == 6
    assert link(inputs=mean.to_dataset().drop_attrs()).z == 1


def count_files(store):
    return sum(len(files) for _, _, files in os.walk(store))


def test_a_trial_that_is_extended_gets_the_chunks_of_a_fresh_sweep(tmp_path):
    add, grid = sl.batched(lambda a, b: {"y": a + b}), {"a": range(1000), "b": range(1000)}
    sweep(add, {"a": [0, 1], "b": [0, 1]}, store=tmp_path / "trial")
    for name in ("trial", "fresh"):
        cube = sweep(add, grid, store=tmp_path / name)
        assert (cube.y == cube.a + cube.b).all()
    assert count_files(tmp_path / "trial") <= 3 * count_files(tmp_path / "fresh")


def test_one_slow_cell_does_not_set_the_chunks(tmp_path):
    def work(x, pause):
        time.sleep(pause * (x == 299))
        return dict.fromkeys("abcde", x)

    for pause in (0, 1.1):
        sweep(work, {"x": range(300), "pause": pause}, store=tmp_path / str(pause))
    assert count_files(tmp_path / "1.1") <= 1.5 * count_files(tmp_path / "0")


def test_a_sparse_cube_is_read_only_where_it_has_cells(store, monkeypatch):
    def total(a, b, c, d, e, f):
        return {"y": a + b + c + d + e + f}

    centre = {name: [0] for name in "abcdef"}
    for name in centre:
        sweep(total, centre | {name: range(30)}, store=store)
    reads, get = [], DurableStore.get
    monkeypatch.setattr(DurableStore, "get", lambda *a, **k: reads.append(1) or get(*a, **k))
    assert sweep(total, centre | {"c": [7]}, store=store).y.values.item() == 7
    assert len(reads) < 500
