import contextlib
import functools
import json
import os
import subprocess
import sys
import tempfile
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
    with pytest.raises(MismatchError, match=r"files that have changed since: \S*c\.txt[.;] "):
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


@pytest.mark.parametrize("how", ["in place", "by renaming", "read and write"])
def test_a_cache_that_the_function_keeps_is_no_input(store, tmp_path, how):
    def square(x, cache):
        with open(cache, "r+" if how == "read and write" else "r") as file:
            known = json.load(file)
            if str(x) not in known:
                known[str(x)] = x * x
                if how == "read and write":
                    file.seek(0)
                    json.dump(known, file)
        if x > 2 and how != "read and write":
            Path(cache if how == "in place" else f"{cache}.new").write_text(json.dumps(known))
            if how == "by renaming":
                os.replace(f"{cache}.new", cache)
        return {"y": known[str(x)]}

    (cache := tmp_path / "cache.json").write_text('{"1": 1, "2": 4}')
    for last in (2, 3, 4):  # the first run only reads it
        cube = sweep(square, {"x": range(1, last + 1), "cache": str(cache)}, store=store, workers=1)
    assert cube.y.values.tolist() == [1, 4, 9, 16]


def in_its_folder(path, scale):
    with contextlib.chdir(Path(path).parent):
        return total(Path(path).name, scale)


def opened_for_writing_too(path, scale):
    with open(path, "r+") as file:  # as numpy.memmap does by default
        return total(file, scale)


@pytest.mark.parametrize("analysis", [total, in_its_folder, opened_for_writing_too])
def test_an_edit_is_seen_in_a_moved_project_whatever_the_file_is_dated(tmp_path, analysis):
    (tmp_path / "old/data").mkdir(parents=True)
    (tmp_path / "old/data/a.txt").write_text("1")
    os.utime(tmp_path / "old/data/a.txt", (2e9, 4e9))  # as from an archive made under another clock
    run = functools.partial(sweep, analysis, store="cube.zarr", workers=1)
    with contextlib.chdir(tmp_path / "old"):
        run({"path": "data/a.txt", "scale": [1]})
    with contextlib.chdir((tmp_path / "old").rename(tmp_path / "new")):
        Path("cube.zarr/status/files_read/.DS_Store").write_bytes(b"\0\xff")
        assert run({"path": "data/a.txt", "scale": [1, 2]}).total.values.tolist() == [1, 2]
        Path("data/a.txt").write_text("5")
        with pytest.raises(
            MismatchError, match=r"data.a\.txt.*total was (1\.0, and is 5|2\.0, and is 10)"
        ):
            run({"path": "data/a.txt", "scale": [3]}, keep=False)
        Path("data/a.txt").write_text("# The same number.\n1")
        with pytest.raises(MismatchError, match=r"data.a\.txt.*agrees"):
            run({"path": "data/a.txt", "scale": [3]})
        for keep in (True, False):
            assert run({"path": "data/a.txt", "scale": [3]}, keep=keep).total == 3


def test_an_edit_between_two_cells_of_one_run_is_an_error(store, files):
    def interrupted(path, scale):
        if scale == 2:
            subprocess.run([sys.executable, "-c", f"open({path!r}, 'w').write('5')"], check=True)
        return total(path, scale)

    grid = {"path": str(files[0]), "scale": [1, 2]}
    with pytest.raises(MismatchError, match=r"changed during the sweep.*a\.txt"):
        sweep(interrupted, grid, store=store, workers=1)
    with pytest.raises(MismatchError, match="changed since"):
        sweep(interrupted, grid, store=store, workers=1)


def test_renewed_credentials_are_no_change(store, tmp_path, monkeypatch):
    def download(x):
        Path("~/.netrc").expanduser().read_text()
        return {"y": x}

    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    for count in (1, 2):
        (tmp_path / ".netrc").write_text(f"password {count}")
        cube = sweep(download, {"x": range(count)}, store=store, workers=1)
    assert cube.y.values.tolist() == [0, 1]


@pytest.mark.skipif(sys.platform == "win32", reason="deletes the working folder")
def test_a_function_may_end_in_a_folder_that_is_gone(store, tmp_path):
    def in_scratch(x):
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            np.savetxt("x.txt", [x])
            return total("x.txt")

    with contextlib.chdir(tmp_path):
        cube = sweep(in_scratch, {"x": [1, 2]}, store=store, workers=1)
    assert cube.total.values.tolist() == [1, 2]
