"""The dashboard as it is run on a cluster: on a bucket, behind a proxy, and before its sweep."""

import re
import shutil
import socket
import subprocess

import pytest
from playwright.sync_api import expect

from sweeplab.store.addresses import locate
from tests.engine.conftest import free_port, wait_until  # noqa: F401
from tests.engine.test_buckets import server as bucket  # noqa: F401
from tests.views.browsing import click, fact, sees, showing

# The `location` is the one in docs/views.md.
NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
http {
  access_log off;
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t;
  scgi_temp_path t;
  server {
    listen 127.0.0.1:%d;
    location / { return 404; }
    location /lab/ {
      proxy_pass %s;
      proxy_http_version 1.1;
      proxy_set_header Upgrade $http_upgrade;
      proxy_set_header Connection "upgrade";
    }
  }
}
"""


def product(x, y):
    return {"z": x * y}


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.usefixtures("bucket")
def test_a_cube_in_a_bucket_is_awaited_explored_and_followed(page, quiet_sweep):
    address = "s3://cubes/shown/product.zarr"
    with showing(address, "--wait") as server:
        page.goto(server.url)
        sees(page, "There are no results here yet")
        quiet_sweep(product, {"x": range(4), "y": range(3)}, address)
        sees(page, "12 of 12 cells done")
        sees(page, f"sl.open('{address}')")
        click(page, 3, 2)
        expect(fact(page, "z")).to_have_text("6")
        quiet_sweep(product, {"x": range(6), "y": range(3)}, address)
        sees(page, "18 of 18 cells done")
        expect(fact(page, "z")).to_have_text("6")
        page.goto("about:blank")


def test_behind_a_proxy_from_a_sweeps_start_to_the_servers_end(
    page, quiet_sweep, tmp_path, request
):
    if not (nginx := shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")):
        pytest.skip("nginx is not installed")
    port, store = request.getfixturevalue("free_port")(), tmp_path / "product.zarr"
    with locate(store).lock("a sweep that is starting"):
        starting = shutil.copytree(store, tmp_path / "starting.zarr")
    with showing(starting, BOKEH_ALLOW_WS_ORIGIN=f"127.0.0.1:{port}") as server:
        (tmp_path / "nginx.conf").write_text(NGINX % (port, server.url))
        with subprocess.Popen([nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]) as proxy:
            try:
                request.getfixturevalue("wait_until")(lambda: listens(port))
                urls = []
                page.on("request", lambda sent: urls.append(sent.url))
                page.on("websocket", lambda sent: urls.append(sent.url))
                page.goto(f"http://127.0.0.1:{port}/lab/")
                sees(page, "There are no results here yet")
                quiet_sweep(product, {"x": range(4), "y": range(3)}, starting)
                click(page, 3, 2)
                expect(fact(page, "z")).to_have_text("6")
                expect(page).to_have_url(re.compile(r"/lab/\?result=z.*at\.x=3"))
                page.reload()
                expect(fact(page, "z")).to_have_text("6")
                assert f"ws://127.0.0.1:{port}/lab/ws" in urls
                assert all(f":{port}/lab/" in url for url in urls if url.startswith("http"))

                expect(page.get_by_role("alert")).to_have_count(0)
                expect(page.get_by_text("has not reached its server")).to_be_hidden()
                server.terminate()
                expect(page.get_by_role("alert")).to_contain_text("The server has stopped")
            finally:
                proxy.kill()
