"""What we assume of Panel's server, checked on one that listens on loopback."""

import asyncio
import gc
import re
import shutil
import signal
import socket
import weakref
from urllib.parse import urlparse

import panel as pn
import pytest
import zarr
from bokeh.util.token import generate_jwt_token, generate_session_id
from tornado.httpclient import AsyncHTTPClient, HTTPClientError, HTTPRequest
from tornado.websocket import websocket_connect

import sweeplab as sl
from sweeplab import views
from sweeplab.errors import StoreError
from sweeplab.store.layout import DONE, PENDING
from sweeplab.views.dashboard import explorer
from sweeplab.views.dashboard.in_browser import Slider
from sweeplab.views.dashboard.page import Dashboard
from sweeplab.views.dashboard.server import listening, own_hosts


def while_serving(path, visit):
    async def run():
        with listening(path, 0, "127.0.0.1") as (server, url):
            return await visit(server, url)

    return asyncio.run(run())


async def get(url):
    return await AsyncHTTPClient().fetch(url, raise_error=False, request_timeout=120)


async def is_admitted(url, origin):
    request = HTTPRequest(f"ws{url[4:]}ws", headers={"Origin": origin})
    try:
        token = generate_jwt_token(generate_session_id())
        (await websocket_connect(request, subprotocols=["bokeh", token])).close()
    except HTTPClientError as error:
        return error.code != 403
    return True


@pytest.mark.parametrize("variable", [None, "*", "proxy.invalid:8000"])
def test_only_its_own_origin_and_named_ones_connect(study, monkeypatch, variable):
    monkeypatch.delenv("BOKEH_ALLOW_WS_ORIGIN", raising=False)
    if variable:
        monkeypatch.setenv("BOKEH_ALLOW_WS_ORIGIN", variable)

    async def visit(server, url):
        hosts = (f"{host}:{server.port}" for host in ("127.0.0.1", "localhost", "other.invalid"))
        return [await is_admitted(url, f"http://{host}") for host in (*hosts, "proxy.invalid:8000")]

    assert while_serving(study / "toy.zarr", visit) == [True, True, False, len(variable or "") > 1]


def test_origins_are_written_as_a_browser_writes_them():
    assert own_hosts("My-Laptop")[0] == "my-laptop"
    assert own_hosts("::1")[0] == "[::1]"


def test_only_the_page_and_its_own_scripts_are_served(study, monkeypatch):
    monkeypatch.setenv("BOKEH_RESOURCES", "cdn")
    monkeypatch.chdir(study)
    paths = ("study.json", "toy.zarr/zarr.json", "static/study.json", "admin", "rest/session_info")

    async def visit(_, url):
        return (await get(url + "?cube=toy")).body.decode(), {
            (await get(url + p)).code for p in paths
        }

    page, codes = while_serving(study, visit)
    assert codes == {404}
    sources = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert len(sources) > 3
    assert [source for source in sources if urlparse(source).netloc] == []
    assert "onerror=alert" not in page  # a cube's contents travel by the checked socket only


def test_a_session_that_ends_is_freed_and_stops_reading(study, monkeypatch):
    pages = []
    monkeypatch.setattr("sweeplab.views.dashboard.page._POLL_MS", 10)  # its last timer holds it
    monkeypatch.setattr(Dashboard, "_remember", lambda self, _: pages.append(weakref.ref(self)))

    async def visit(server, url):
        await get(url)
        await asyncio.sleep(0.1)
        (session,) = server.get_sessions("/")
        polls = len(session.document.session_callbacks)
        session.request_expiration()
        while server.get_sessions("/"):  # a round passes over a session whose poll is running
            await server._tornado._cleanup_sessions()
            await asyncio.sleep(0.003)
        del session
        await asyncio.sleep(0.1)
        gc.collect()
        return polls, pages[0]()

    assert while_serving(study / "toy.zarr", visit) == (1, None)


def test_an_interrupt_gives_back_the_port_and_the_handler(study, monkeypatch):
    urls, handler = [], signal.getsignal(signal.SIGINT)

    def interrupt(url):
        urls.append(url)
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr("webbrowser.open", interrupt)
    views.serve(study)
    assert signal.getsignal(signal.SIGINT) is handler
    socket.create_server(("127.0.0.1", urlparse(urls[0]).port)).close()


def test_a_place_where_it_cannot_listen_is_explained(study):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(sl.InputError, match=f"Cannot listen on 127.0.0.1, port {port}"):
            views.serve(study, port=port, open_browser=False)
    with pytest.raises(sl.InputError, match="no port 70000"):
        views.serve(study, port=70_000, open_browser=False)


def test_an_empty_address_is_refused_before_listening(study, monkeypatch):
    monkeypatch.setattr("sweeplab.views.dashboard.server.get_server", pytest.fail)
    with pytest.raises(sl.InputError, match="The address is empty"):
        views.serve(study, address="", open_browser=False)


def test_a_notebook_is_told_to_use_the_app(study):
    async def cell():
        views.serve(study, open_browser=False)

    with pytest.raises(sl.InputError, match=r"views\.app"):
        asyncio.run(cell())


def test_an_error_in_a_callback_replaces_the_old_plot(study, monkeypatch):
    page = Dashboard(study / "toy.zarr")
    monkeypatch.setattr(explorer, "read_slice", lambda *_: {}["<b>"])
    page.explorer.controls.layout.select(Slider)[1].value = 0
    assert page.explorer.plot.object is None
    shown = " ".join(pane.object for pane in page.layout.select(pn.pane.HTML))
    assert "KeyError(&#39;&lt;b&gt;&#39;)" in shown


def test_a_drawing_is_freed_once_another_is_shown(study):
    explorer = Dashboard(study / "toy.zarr").explorer
    seed = explorer.controls.layout.select(Slider)[1]
    seed.value = 0
    drawn = weakref.ref(explorer.picture.figures[0])
    seed.value = 2
    gc.collect()
    assert drawn() is None


def test_only_a_sweep_that_may_be_starting_is_waited_for(tmp_path):
    with pytest.raises(StoreError, match=r"There is nothing at .* add --wait"):
        views.serve(tmp_path / "typo.zarr", open_browser=False)
    (tmp_path / "notes.txt").touch()
    with pytest.raises(StoreError, match="is not a cube, and holds none"):
        views.serve(tmp_path, open_browser=False, wait=True)


def test_a_cube_that_cannot_be_read_says_so_and_hides_no_other(study, tmp_path):
    shutil.copytree(study / "toy.zarr", tmp_path / "toy.zarr")
    (tmp_path / "torn.nc").write_text("half a file")
    page = Dashboard(tmp_path)
    chooser = page.layout.select(pn.widgets.Select)[0]
    for name in ("torn", "toy"):
        chooser.value = name
        page.refresh()
        notice = page.layout[1].object
        assert ("Cannot read" in notice) == (name == "torn")
        assert page.layout.select(pn.widgets.RadioButtonGroup)[0].visible == (name == "toy")


def test_a_page_that_opens_on_findings_shows_how_its_sweep_ends(quiet_sweep, tmp_path):
    quiet_sweep(lambda x: {"y": 7 * x}, {"x": [6]}, path := tmp_path / "one.zarr")
    status = zarr.open_array(path / "status", mode="r+")
    status[...] = PENDING
    page = Dashboard(path)
    for state, expected in ((PENDING, "1 of 1 cells are pending"), (DONE, "y is 42")):
        status[...] = state
        page.refresh()
        assert expected in " ".join(pane.object for pane in page.layout.select(pn.pane.HTML))
