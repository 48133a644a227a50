import asyncio
import json
import pickle
import shutil
import signal
import subprocess
import sys
import time
import uuid
from pathlib import Path

import psutil
import pytest
import xarray as xr
from obstore.exceptions import AlreadyExistsError
from obstore.store import S3Store

import sweeplab as sl
from sweeplab.errors import MismatchError, StoreError
from sweeplab.store import lease
from sweeplab.store.addresses import locate
from sweeplab.store.location import DRIVER
from sweeplab.store.profiles import profile_options
from validation.kills import survive

KEY, SECRET = "test-key-5d1c", "test-secret-90ab"


@pytest.fixture(scope="module")
def server(tmp_path_factory, free_port, wait_until):
    """SeaweedFS on loopback, with one bucket."""
    if not (weed := shutil.which("weed")):
        pytest.skip("SeaweedFS (weed) is not installed")
    folder = tmp_path_factory.mktemp("seaweed")
    identity = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}]}
    identity["actions"] = ["Admin", "Read", "Write", "List"]
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    parts = ("master", "volume", "filer", "s3")
    ports = {f"{part}.port{grpc}": free_port() for part in parts for grpc in ("", ".grpc")}
    command = [weed, "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-dir=."]
    command += ["-s3.config=s3.json", "-master.volumeSizeLimitMB=64", "-master.telemetry=false"]
    command += ["-s3.port.iceberg=0", *(f"-{name}={port}" for name, port in ports.items())]
    environment = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
        "AWS_ALLOW_HTTP": "true",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        # Whatever goes wrong, no provider asks a cloud's metadata address for credentials.
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_METADATA_ENDPOINT": f"http://127.0.0.1:{ports['s3.port']}",
    }

    def accepts_writes():
        try:
            locate("s3://cubes/ready").write({"file": b"1"})
        except StoreError:
            return False
        return True

    with (
        subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as process,
        pytest.MonkeyPatch.context() as patch,
    ):
        try:
            for name, value in environment.items():
                patch.setenv(name, value)
            wait_until(lambda: process.poll() is not None or accepts_writes())
            assert process.poll() is None
            yield
        finally:
            process.kill()


@pytest.fixture
def address(server):
    return f"s3://cubes/{uuid.uuid4().hex}/run #2 é/cube.zarr"


def square(x, scale=1):
    return {"y": scale * x * x / (x - 3)}


def test_a_bucket_resumes_extends_refuses_and_replaces(address):
    sl.sweep(square, {"x": [1, 3]}, store=address, workers=1)
    cube = sl.sweep(square, {"x": range(500)}, store=address, workers=2)
    xr.testing.assert_identical(cube.compute(), sl.sweep(square, {"x": range(500)}, workers=1))
    with pytest.raises(MismatchError):
        sl.sweep(square, {"x": [1], "scale": 2}, store=address, workers=1)

    location = locate(address)
    stored = b"".join(location.read(key) for key in ["zarr.json", *location.keys("status")])
    assert KEY.encode() not in stored
    assert SECRET.encode() not in stored
    assert "cube.zarr" in locate(address.removesuffix("cube.zarr")).children()
    sent = pickle.dumps(cube)
    assert SECRET.encode() not in sent
    assert pickle.loads(sent).y.sel(x=4) == 16
    location.write({key: b"damage" for key in location.keys("y") if "json" not in key})
    assert sl.repair(address) > 0

    cube = sl.sweep(square, {"x": [4, 3], "scale": 2}, store=address, workers=1, overwrite=True)
    assert cube.y.fillna(0).values.tolist() == [0, 32]


def test_a_live_lease_refuses_and_a_dead_one_does_not(address, monkeypatch):
    with locate(address).lock("first"), pytest.raises(StoreError, match="Another sweep"):
        sl.sweep(square, {"x": [1]}, store=address, workers=1)
    locate(address).write({DRIVER: b"a driver that died"})
    monkeypatch.setattr(lease, "LEASE_SECONDS", 1.0)
    assert sl.sweep(square, {"x": [4]}, store=address, workers=1).y == 16


def test_a_prefix_that_is_no_cube_is_never_touched(address):
    locate(address).write({"thesis.tex": b"mine"})
    with pytest.raises(StoreError, match="not a sweeplab cube"):
        sl.sweep(square, {"x": [1]}, store=address, workers=1, overwrite=True)
    assert locate(address).children() == ["thesis.tex"]


def test_no_message_shows_a_credential(address, monkeypatch):
    sent = pickle.dumps(sl.sweep(square, {"x": [1]}, store=address, workers=1))
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong-secret")
    with pytest.raises(StoreError, match="SignatureDoesNotMatch"):
        pickle.loads(sent).compute()
    for store in (address, f"s3://{KEY}:wrong-secret@cubes/x", f"s3://{KEY}:wrong/secret@cubes/x"):
        with pytest.raises(StoreError, match="credentials") as caught:
            sl.sweep(square, {"x": [1]}, store=store, workers=1)
        assert KEY not in str(caught.value)
        assert "wrong" not in str(caught.value)


def test_a_bucket_remembers_the_files_that_were_read(address, tmp_path):
    def size(path):
        return {"y": len(Path(path).read_text())}

    (path := tmp_path / "data.txt").write_text("1")
    sl.sweep(size, {"path": str(path)}, store=address, workers=1)
    path.write_text("22")
    with pytest.raises(MismatchError, match=r"data\.txt"):
        sl.sweep(size, {"path": str(path)}, store=address, workers=1)
    for overwrite in (True, False):
        cube = sl.sweep(size, {"path": str(path)}, store=address, workers=1, overwrite=overwrite)
    assert cube.y == 2


STOPPED = """
import os, signal, sys, obstore, sweeplab as sl
put = obstore.put_async
def stopping(self, key, *arguments, **options):
    if key.startswith("y/") and "json" not in key and not os.path.exists(sys.argv[2]):
        open(sys.argv[2], "w").close()
        os.kill(os.getpid(), signal.SIGSTOP)
    return put(self, key, *arguments, **options)
obstore.put_async = stopping
sl.sweep(lambda x: {"y": -x}, {"x": range(4800)}, store=sys.argv[1], workers=1)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGSTOP")
def test_a_driver_that_wakes_in_mid_write_leaves_its_successors_cube_intact(
    address, spawn, wait_until, tmp_path, monkeypatch
):
    first = spawn("python", "-c", STOPPED, address, tmp_path / "stopped", stderr=subprocess.PIPE)
    wait_until(lambda: psutil.Process(first.pid).status() in ("stopped", "zombie"))
    monkeypatch.setattr(lease, "LEASE_SECONDS", 1.0)
    sl.sweep(lambda x: {"y": x}, {"x": range(4800)}, store=address, workers=1, overwrite=True)
    first.send_signal(signal.SIGCONT)
    assert b"Another sweep" in first.communicate(timeout=120)[1]
    cube = sl.open(address).compute()
    assert (cube.y == cube.x).all()


def test_kills_lose_nothing_in_a_bucket(server):
    assert survive("s3://cubes/kills", kills=1, seed=2, stages=1)["cubes"] == 1


def test_a_passing_conflict_is_tried_again(address, monkeypatch):
    refused = set()

    def conflicting(put):
        def once(self, key, *arguments, **options):
            if options.get("mode") and key not in refused and "mark" not in key:
                refused.add(key)
                raise AlreadyExistsError("409 ConditionalRequestConflict")
            return put(self, key, *arguments, **options)

        return once

    for name in ("put", "put_async"):
        monkeypatch.setattr(S3Store, name, conflicting(getattr(S3Store, name)))
    assert sl.sweep(square, {"x": [4]}, store=address, workers=1).y == 16
    assert DRIVER in refused


def test_a_renewal_that_stalls_does_not_cost_the_lease(address, monkeypatch):
    monkeypatch.setattr(lease, "LEASE_SECONDS", 5.0)
    monkeypatch.setattr(lease, "RENEWAL_SECONDS", 0.1)
    get, stalls = S3Store.get_async, [60]
    with locate(address).lock("first"):
        stalling = lambda *given: asyncio.sleep(stalls.pop()) if stalls else get(*given)  # noqa: E731
        monkeypatch.setattr(S3Store, "get_async", stalling)
        time.sleep(0.3)
        with pytest.raises(StoreError, match="Another sweep"), locate(address).lock("second"):
            pass
    assert not stalls


def test_a_server_that_ignores_conditions_is_refused(address, monkeypatch):
    put = S3Store.put
    monkeypatch.setattr(S3Store, "put", lambda *given, mode=None: put(*given))
    with pytest.raises(StoreError, match="ignores conditional writes"):
        sl.sweep(square, {"x": [4]}, store=address, workers=1)


def test_a_profile_gives_the_credentials(address, tmp_path, monkeypatch):
    (tmp_path / ".aws").mkdir()
    (tmp_path / ".aws/credentials").write_text(
        f"[lab]\naws_access_key_id = {KEY}\naws_secret_access_key = {SECRET}\n"
    )
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("AWS_PROFILE", "lab")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    assert profile_options()["credential_provider"]()["access_key_id"] == KEY
    assert sl.sweep(square, {"x": [4]}, store=address, workers=1).y == 16
    monkeypatch.setenv("AWS_PROFILE", "lba")
    with pytest.raises(StoreError, match="profile 'lba' gives no credentials"):
        sl.open(address)
