"""Each archive is a cube that a release wrote, with an extension and a failure. Never edit one."""

import shutil
from pathlib import Path

import numpy as np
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
