"""File systems that lack locks, or that refuse to rename over an open file. Both are mocked."""

import errno
import os

import pytest

import sweeplab as sl
from sweeplab.errors import StoreError
from sweeplab.store import folder, lease
from sweeplab.store.addresses import locate
from sweeplab.store.location import DRIVER


def run(store, xs):
    return sl.sweep(lambda x: {"y": x}, {"x": xs}, store=store, workers=1).y.values.tolist()


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK])
def test_without_locks_a_live_driver_refuses_and_a_dead_one_does_not(tmp_path, monkeypatch, code):
    def no_locks(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", no_locks)
    monkeypatch.setattr(lease, "RENEWAL_SECONDS", 0.05)
    assert run(tmp_path, [1]) == [1]
    with locate(tmp_path).lock("first"), pytest.raises(StoreError, match="Another sweep"):
        run(tmp_path, [2])
    (tmp_path / DRIVER).write_text("a driver that was killed on another node")
    monkeypatch.setattr(lease, "LEASE_SECONDS", 0.3)
    assert run(tmp_path, [1, 2]) == [1, 2]


def test_a_writer_whose_driver_was_replaced_cannot_write(tmp_path):
    with (stale := locate(tmp_path)).lock("first"):
        stale.write({"status/c.0": b"old"})
    with locate(tmp_path).lock("second"), pytest.raises(StoreError):
        stale.write({"status/c.0": b"late"})


def test_a_rename_over_an_open_file_is_tried_again_on_windows(tmp_path, monkeypatch):
    replace, refused = os.replace, set()

    def reluctant(source, target):
        if source not in refused:
            refused.add(source)
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(folder, "_IS_WINDOWS", True)
    monkeypatch.setattr(os, "replace", reluctant)
    assert run(tmp_path, [1, 2]) == [1, 2]
    assert refused
