"""Each archive is a cube that a release wrote, with an extension and a failure. Never edit one."""

import runpy
import shutil
import sysconfig
from pathlib import Path

import numpy as np
import xarray as xr
from numpy.testing import assert_array_equal

import sweeplab as sl


def test_format_1_opens_whole(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format-1.zip"), tmp_path)
    cube = sl.open(tmp_path).compute()
    assert cube.k.values.tolist() == [1.5, 2, 3]
    assert cube.status.values.tolist() == [[1, 1, 0], [0, 1, 2]]
    assert_array_equal(cube["mean"], [[4.5, 6, np.nan], [np.nan, 8, np.nan]])
    assert sl.failures(cube).message.tolist() == ["ValueError: three"]

    cell = cube.sel(asset="US", k=2)
    names = ("count", "big", "text", "k_used", "source")
    assert [cell[name].item() for name in names] == [3, 1, "κκ", 20, "p"]
    assert_array_equal(cell.path, [np.nan, np.nan, 2, 4, 6])
    assert_array_equal(cell.prices, [np.nan, np.nan, 1, 2, 3])
    assert_array_equal(cell.pair, [2, -2])
    assert cell["last"] == cube.time[-1] == np.datetime64("2000-03-31")
    assert cube.attrs["defaults"] == {"scale": 2.0}


def test_format_1_is_extended_through_a_migration(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format-1-own.zip"), tmp_path)
    released = runpy.run_path(Path(__file__).with_name("released_model.py"), run_name="__main__")
    model, grid = released["model"], released["grid"](3)
    before = sl.open(tmp_path).compute()
    assert before.attrs["sweeplab_format"] == 1
    is_other_python = before.attrs["versions"]["python"] != sysconfig.get_python_version()
    sl.sweep(model, grid, store=tmp_path, workers=1, keep=is_other_python)

    cube = sl.open(tmp_path).compute()
    assert cube.attrs["sweeplab_format"] == 2
    assert (cube.status == 1).all()
    assert_array_equal(cube.path.sel(before.path.indexes), before.path)
    fresh = sl.sweep(model, grid, workers=1)
    for name in ("path", "table", "hour"):
        assert_array_equal(cube[name], fresh[name])
    xr.open_zarr(tmp_path).to_netcdf(tmp_path / "cube.nc")


def test_format_1_goes_on_in_utc_with_only_new_dates(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format-1-own.zip"), tmp_path)
    released = runpy.run_path(Path(__file__).with_name("released_model.py"), run_name="__main__")
    grid = released["grid"](2) | {"day": released["DAYS"][2:]}
    cube = sl.sweep(released["model"], grid, store=tmp_path, workers=1, keep=True)
    assert cube.day == np.datetime64("2020-01-02T15")
    assert (cube.hour == 0).all()
