import functools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import sweeplab as sl
from sweeplab.errors import MismatchError

sweep = functools.partial(sl.sweep, progress=False)


def total(path, scale=1):
    return {"total": scale * np.loadtxt(path).sum()}


@pytest.fixture
def files(tmp_path):
    paths = [tmp_path / f"{name}.txt" for name in "abc"]
    for number, path in enumerate(paths):
        path.write_text(f"{number}\n10\n")
    return paths


@pytest.mark.parametrize("on_workers", [False, True])
def test_an_edited_file_is_refused_and_a_touched_one_is_not(store, files, client, on_workers):
    where = {"client": client} if on_workers else {"workers": 1}
    grid = {"path": list(map(str, files)), "scale": [1]}
    sweep(total, grid, store=store, **where)
    files[0].write_text(files[0].read_text())
    wider = sweep(total, grid | {"scale": [1, 2]}, store=store, **where)
    assert wider.total.values.tolist() == [[10, 20], [11, 22], [12, 24]]
    files[2].write_text("2\n11\n")
    with pytest.raises(MismatchError, match=r"files that have changed since: \S*c\.txt\. "):
        sweep(total, grid, store=store, **where)
    sweep(total, grid, store=store, overwrite=True, **where)
    assert sweep(total, grid, store=store, **where).total.values.tolist() == [[10], [11], [13]]


@pytest.mark.parametrize("is_batched", [False, True])
def test_a_file_that_failed_its_cell_may_be_corrected(store, files, is_batched):
    paths = list(map(str, files))

    def read(number):
        totals = [np.loadtxt(paths[n]).sum() for n in np.atleast_1d(number)]
        return {"total": np.reshape(totals, np.shape(number))}

    analysis = sl.batched(read) if is_batched else read
    files[1].write_text("not a number")
    assert len(sl.failures(sweep(analysis, {"number": range(3)}, store=store, workers=1))) == 1
    files[1].write_text("7")
    cube = sweep(analysis, {"number": range(3)}, store=store, workers=1)
    assert cube.total.values.tolist() == [10, 7, 12]


def test_the_output_of_another_program_is_no_input(store, tmp_path):
    def outside(x, scratch):
        subprocess.run([sys.executable, "-c", f"open({scratch!r}, 'w').write('{x}')"], check=True)
        return {"y": float(Path(scratch).read_text())}

    grid = {"x": [1, 2], "scratch": str(tmp_path / "out.txt")}
    sweep(outside, grid, store=store, workers=1)
    cube = sweep(outside, grid | {"x": [1, 2, 3]}, store=store, workers=1)
    assert cube.y.values.tolist() == [1, 2, 3]
