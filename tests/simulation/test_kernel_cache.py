import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sweeplab
from sweeplab.numerics.compile import kernel_cache
from sweeplab.numerics.compile.jit import kernel
from sweeplab.numerics.random.noise import normal_pairs

DRAW = """
from sweeplab.numerics.random import noise
print(noise.normal_pairs(0, 1)[0, 0], len(noise._fill.stats.cache_hits))
"""
FIRST_DRAW = normal_pairs(0, 1)[0, 0]


def double(x):
    return 2 * x


def doubled(value):
    """The result from a new dispatcher, and whether that loaded its code."""
    compiled = kernel(double)
    return compiled(value), bool(compiled.stats.cache_hits)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SWEEPLAB_CACHE", str(tmp_path))
    return tmp_path / "kernels"


@pytest.fixture
def install(tmp_path):
    """A copy of the package beside an empty home."""
    source, skipped = Path(sweeplab.__file__).parent, shutil.ignore_patterns("__pycache__")
    shutil.copytree(source, tmp_path / "sweeplab", ignore=skipped)
    (tmp_path / "home").mkdir()
    return tmp_path


def run(install, code, *, prefix=(), **settings):
    moved = "SWEEPLAB_CACHE", "XDG_CACHE_HOME"
    inherited = {name: value for name, value in os.environ.items() if name not in moved}
    done = subprocess.run(
        [*prefix, sys.executable, "-c", code],
        cwd=install,
        env=inherited | {"HOME": str(install / "home")} | settings,
        capture_output=True,
        text=True,
    )
    return done.stdout.split(), done.stderr


def test_each_signature_gets_its_own_code_back(folder):
    assert [doubled(x) for x in (1, 1.5, 1.5, 1)] == [(2, False), (3, False), (3, True), (2, True)]


@pytest.mark.parametrize("damage", ["emptied", "truncated", "flipped"])
def test_a_damaged_file_is_compiled_again_and_replaced(folder, damage):
    doubled(1.5)
    [path] = folder.iterdir()
    stored = bytearray(path.read_bytes())
    stored[len(stored) // 2] ^= 1
    path.write_bytes({"emptied": b"", "truncated": stored[:999], "flipped": stored}[damage])
    assert [doubled(1.5), doubled(1.5)] == [(3, False), (3, True)]


@pytest.mark.parametrize(
    ("target", "value"),
    [
        ("numba.config.CPU_NAME", "another"),
        ("numba.config.BOUNDSCHECK", 1),
        ("sweeplab.numerics.compile.kernel_cache._VERSIONS", ("another",)),
    ],
)
def test_code_for_another_processor_setting_or_version_is_not_used(
    folder, monkeypatch, target, value
):
    doubled(1.5)
    monkeypatch.setattr(target, value)
    assert doubled(1.5) == (3, False)


def test_the_least_recently_used_kernels_make_room(folder):
    folder.mkdir()
    for age, name in enumerate(["new.kernel", "old.kernel", "notes.txt"]):
        with (folder / name).open("wb") as file:
            file.truncate(kernel_cache.MOST_BYTES * 2 // 3)
        os.utime(folder / name, (100 - age, 100 - age))
    doubled(1.5)
    assert {path.name for path in folder.glob("[no]*")} == {"new.kernel", "notes.txt"}


def test_an_edit_to_a_callee_is_seen_even_if_it_was_made_during_a_run(install):
    edit = """
import pathlib, sweeplab.numerics.compile.elementary as callee
path = pathlib.Path(callee.__file__)
path.write_text(path.read_text().replace("return k * _LN2 +", "return -9.0 + k * _LN2 +"))
"""
    (before, _), _ = run(install, edit + DRAW)
    (after, _), _ = run(install, DRAW)
    assert float(before) == FIRST_DRAW
    assert abs(float(after)) > abs(FIRST_DRAW) + 0.1


@pytest.mark.skipif(sys.platform != "linux", reason="relies on Linux's file permissions")
@pytest.mark.parametrize("is_filled", [False, True])
def test_kernels_run_from_a_read_only_install_and_home(install, is_filled):
    if is_filled:  # as when a container's image is built
        run(install, DRAW)
    paths = [install, *install.rglob("*")]
    for path in paths:
        path.chmod(0o555)
    # Root heeds write bits only without this capability.
    humbled = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    code = DRAW + "import os; print(os.access(noise.__file__, os.W_OK), os.access('home', os.W_OK))"
    words, errors = run(install, code, prefix=humbled if os.getuid() == 0 else ())
    for path in paths:
        path.chmod(0o755)
    assert (words, errors) == ([str(FIRST_DRAW), str(int(is_filled)), "False", "False"], "")
    assert {install, *install.rglob("*")} == {*paths}


def test_kernels_need_no_posix_module_and_refuse_to_be_interpreted(install):
    hidden = "import sys; sys.modules.update(fcntl=None, resource=None, pwd=None, grp=None)"
    assert run(install, hidden + DRAW)[0] == [str(FIRST_DRAW), "0"]
    assert "Unset NUMBA_DISABLE_JIT" in run(install, DRAW, NUMBA_DISABLE_JIT="1")[1]
