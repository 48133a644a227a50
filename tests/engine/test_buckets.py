import json
import pickle
import shutil
import subprocess
import uuid
from pathlib import Path

import pytest
import xarray as xr

import sweeplab as sl
from sweeplab.errors import MismatchError, StoreError
from sweeplab.store import bucket
from sweeplab.store.location import DRIVER, locate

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
    location.write({next(key for key in location.keys("y") if "/c." in key): b"damage"})
    assert sl.repair(address) > 0

    cube = sl.sweep(square, {"x": [4, 3], "scale": 2}, store=address, workers=1, overwrite=True)
    assert cube.y.fillna(0).values.tolist() == [0, 32]


def test_a_live_lease_refuses_and_a_dead_one_does_not(address, monkeypatch):
    with locate(address).lock("first"), pytest.raises(StoreError, match="Another sweep"):
        sl.sweep(square, {"x": [1]}, store=address, workers=1)
    locate(address).write({DRIVER: b"a driver that died"})
    monkeypatch.setattr(bucket, "LEASE_SECONDS", 1.0)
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
