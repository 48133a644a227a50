import functools
import os
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from typer.testing import CliRunner

import sweeplab as sl
from sweeplab.cli import app
from sweeplab.engine.merge import merge
from sweeplab.errors import InputError, MismatchError

sweep = functools.partial(sl.sweep, workers=1, progress=False)


def model(prices, k, seed=0, scale=1.0):
    if k == 3:
        raise ValueError("three")
    gain = float(os.environ.get("GAIN", 1))
    return {"path": prices * k * scale + seed, "y": gain * k, "word": f"s{seed}", "k": 2.0 * k}


def asset(*labels):
    spans = {"a": ("2000", 3), "b": ("1999", 20), "c": ("2005", 2)}
    series = {
        n: pd.Series(1.5, pd.date_range(s, periods=p, freq="ME")) for n, (s, p) in spans.items()
    }
    return sl.Cases({n: {"prices": series[n], "kind": n * 2} for n in labels}, optional="kind")


GRIDS = [
    {"asset": asset("a", "c"), "k": [1, 3], "seed": [0, 1]},
    {"seed": [1, 2], "k": [1, 2.5], "asset": asset("b", "a")},
]


@pytest.fixture
def parts(tmp_path):
    for number, grid in enumerate(GRIDS):
        sweep(model, grid, store=tmp_path / str(number) / "cube.zarr")
    return [tmp_path / str(number) / "cube.zarr" for number in range(2)]


@pytest.fixture
def expected(tmp_path):
    for grid in GRIDS:
        sweep(model, grid, store=tmp_path / "one")
    return sl.open(tmp_path / "one").compute()


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("how", ["folders", "datasets", "copy", "into the first"])
def test_merged_cubes_are_the_cube_of_one_machine(parts, expected, store, tmp_path, how):
    if how == "copy":
        sl.open(parts[1]).compute().to_zarr(tmp_path / "copy")
        parts[1] = tmp_path / "copy"
    store = parts[0] if how == "into the first" else store
    cube = merge([sl.open(part) for part in parts] if how == "datasets" else parts, store)
    xr.testing.assert_identical(cube.compute(), expected)
    whole = {"asset": asset(*"abc"), "k": [1, 2.5, 3], "seed": range(4)}
    xr.testing.assert_identical(sweep(model, whole, store=store).compute(), sweep(model, whole))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"scale": 2.0}, r"scale was 1\.0, and is 2\.0"),
        ({"scale": [1.0]}, "its axes are"),
        (
            {"asset": {"a": {"prices": 2 * asset("a")["a"]["prices"]}}, "k": [9]},
            "prices is another at asset='a'",
        ),
        ({"gain": "2"}, r"at asset='a', k=1.*seed=1, y is 2\.0 there, and 1\.0 before"),
        ({"code": lambda prices, k, seed, scale=1.0: model(prices, k, seed)}, "the code changed"),
    ],
)
def test_cubes_that_disagree_are_refused(parts, store, monkeypatch, files_of, change, message):
    grid = GRIDS[1] | change
    monkeypatch.setenv("GAIN", grid.pop("gain", "1"))
    other, before = sweep(grid.pop("code", model), grid), files_of(parts[0])
    for target in (store, parts[0]):
        with pytest.raises(MismatchError, match=message):
            merge([parts[0], other], target)
    assert not store.exists()
    assert files_of(parts[0]) == before


def test_a_cube_that_was_kept_through_an_edit_joins_only_one_of_its_latest_code(tmp_path):
    for name, xs in (("old", [1]), ("new", [2])):
        sweep(lambda x: {"y": x}, {"x": xs}, store=tmp_path / name)
    edited = functools.partial(sweep, lambda x: {"y": x, "z": -x}, keep=True)
    edited({"x": [3]}, store=tmp_path / "new")
    for names in (["old", "new"], ["new", "old"]):
        with pytest.raises(MismatchError, match=r"code changed.*keep=True"):
            merge([tmp_path / name for name in names])
    edited({"x": [1]}, store=tmp_path / "old")
    cube = merge([tmp_path / "old", tmp_path / "new"])
    assert cube.code_version.values.tolist() == [0, 0, 1]
    np.testing.assert_array_equal([cube.y, cube.z], [[1, 2, 3], [np.nan, np.nan, -3]])


def test_one_result_is_no_cube(expected):
    for cubes in ([expected.y], expected.y, [3]):
        with pytest.raises(InputError, match="takes"):
            merge(cubes)


def test_the_command_joins_the_folders_of_a_study(parts, expected, tmp_path):
    folders = [str(part.parent) for part in parts]
    ran = CliRunner().invoke(app, ["merge", *folders, "--out", str(tmp_path / "all")])
    assert "11 done, 12 pending, 4 failed" in ran.output
    xr.testing.assert_identical(sl.open(tmp_path / "all/cube.zarr").compute(), expected)


def test_a_kill_at_any_write_loses_nothing(parts, expected, tmp_path, killed_at):
    before = sl.open(parts[0]).compute()
    for writes in range(0, 99, 3):
        store = shutil.copytree(parts[0], tmp_path / f"killed {writes}")
        if not killed_at(writes, functools.partial(merge, parts[1:], store)):
            break
        xr.testing.assert_equal(
            sl.open(store).y.sel(before.y.indexes).compute().variable, before.y.variable
        )
        xr.testing.assert_identical(merge(parts[1:], store).compute(), expected)
    assert 6 < writes < 96
