"""`fetch` against a loopback server that misbehaves as networks do."""

import hashlib
import http.server
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

import sweeplab as sl
from sweeplab.prices import downloads

NAME = "gold_monthly.csv"
BODY = b"Date,Price\n" + b"2020-01,1\n" * 1000


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        fault = self.server.faults.pop(0) if self.server.faults else None
        if fault == "silent":
            self.rfile.read(1)  # until the client hangs up
        elif isinstance(fault, int):
            self.send_error(fault)
        else:
            body = b"<html>Please log in</html>" if fault == "other" else BODY
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[:5000] if fault == "cut" else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.faults, server.file = 0, [], tmp_path / "data" / NAME
        monkeypatch.setenv("SWEEPLAB_CACHE", str(tmp_path))
        monkeypatch.setenv("SWEEPLAB_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        pin = downloads.PINS[NAME]._replace(sha256=hashlib.sha256(BODY).hexdigest())
        monkeypatch.setitem(downloads.PINS, NAME, pin)
        monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda _: None))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_a_file_is_downloaded_once_and_again_if_damaged(server):
    assert downloads.fetch(NAME) == downloads.fetch([NAME]) == {NAME: server.file}
    assert server.requests == 1
    server.file.write_text("edited")
    assert downloads.fetch(NAME)[NAME].read_bytes() == BODY


def test_passing_faults_are_retried(server):
    server.faults = [503, "cut"]
    assert downloads.fetch(NAME)[NAME].read_bytes() == BODY


@pytest.mark.parametrize(
    ("fault", "cause"),
    [(404, "answered 404"), ("cut", "broke off"), ("other", "checksum"), ("silent", "silent")],
)
def test_a_lasting_fault_is_named_and_leaves_no_file(server, monkeypatch, fault, cause):
    server.faults = [fault] * 3
    if fault == "silent":
        monkeypatch.setattr(downloads, "TIMEOUT_SECONDS", 0.05)
    with pytest.raises(sl.SweeplabError, match=f"download {NAME}: [^.]*{cause}"):
        downloads.fetch(NAME)
    assert {file.name for file in server.file.parent.iterdir()} <= {".lock"}


def test_offline_the_message_lists_the_files_and_their_folder(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(sl.SweeplabError, match="offline") as failure:
        downloads.fetch()
    assert all(str(part) in str(failure.value) for part in (server.file.parent, *downloads.PINS))


def test_a_folder_is_no_mirror(server, tmp_path, monkeypatch):
    monkeypatch.setenv("SWEEPLAB_MIRROR", str(tmp_path))
    with pytest.raises(sl.SweeplabError, match="MIRROR is no web address"):
        downloads.fetch(NAME)


def test_rivals_share_one_download(server):
    with ThreadPoolExecutor(4) as pool:
        read = pool.map(lambda _: downloads.fetch(NAME)[NAME].read_bytes(), range(4))
    assert (set(read), server.requests) == ({BODY}, 1)


@pytest.mark.skipif(os.name != "posix", reason="POSIX permissions")
@pytest.mark.parametrize(("folder", "file"), [(0o755, 0o644), (0o700, 0o600)])
def test_a_file_is_as_readable_as_its_folder(server, folder, file):
    server.file.parent.mkdir()
    server.file.parent.chmod(folder)
    assert downloads.fetch(NAME)[NAME].stat().st_mode & 0o777 == file


def test_a_full_cache_is_only_read(server):
    server.file.parent.mkdir()
    server.file.write_bytes(BODY)
    os.utime(server.file.parent, (0, 0))
    downloads.fetch(NAME)
    assert (server.requests, server.file.parent.stat().st_mtime) == (0, 0)


def test_a_cache_that_cannot_be_made_is_named(server):
    server.file.parent.write_text("a file in the folder's place")
    with pytest.raises(sl.SweeplabError, match=r"cache cannot be used.*SWEEPLAB_CACHE"):
        downloads.fetch(NAME)
