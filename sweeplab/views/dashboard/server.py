"""Serve the dashboard, on loopback unless told otherwise."""

import asyncio
import contextlib
import socket
import threading
import webbrowser
from collections.abc import Iterator
from typing import Any

import panel as pn
import psutil
from bokeh.io import curdoc
from bokeh.settings import settings
from panel.io.server import get_server

from sweeplab.engine.interrupts import keeping_ctrl_c
from sweeplab.errors import InputError, StoreError
from sweeplab.views.dashboard.page import app
from sweeplab.views.dashboard.panes import explaining, pane
from sweeplab.views.reading.studies import NoCubeYetError, NothingThereError, PathLike, find_study

_PAGE = {"background": "#f5f7fa", "min-height": "100vh"}
# A page that the server has refused can only speak for itself, once it has stayed empty a while.
_TEMPLATE = """
{% block postamble %}
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
@keyframes late { from { visibility: hidden; } to { visibility: hidden; } }
#unconnected { animation: late 10s; font: 15px/1.5 system-ui; margin: 20px; }
body:has([data-root-id] > *) #unconnected { display: none; }
</style>
{% endblock %}
{% block contents %}
<p id="unconnected">This page has not reached its server yet. Behind a proxy, or at another port
than the server's own, start it with BOKEH_ALLOW_WS_ORIGIN set to the host and port in the address
bar, and let the proxy pass WebSockets.</p>
{{ super() }}
{% endblock %}
"""


def serve(
    path: PathLike,
    *,
    port: int = 0,
    address: str = "127.0.0.1",
    open_browser: bool = True,
    wait: bool = False,
) -> None:
    """Serve the dashboard of a cube or a study until interrupted, as `sweeplab show` does.

    Parameters
    ----------
    path : str or path
        A cube, on disk or at an ``s3://`` address, or a study's folder. If its sweep is only
        starting, the page says so and waits.
    port : int
        The port to listen on, such as 5006. 0 takes any free one.
    address : str
        The address to listen on. There is no password, so any other than 127.0.0.1 shows the
        results to whoever can reach it.
    open_browser : bool
        Whether to open the page in the default browser.
    wait : bool
        Whether to wait even if nothing is at `path` yet, as for a job in a cluster's queue.

    Returns
    -------
    None
        After Ctrl+C.

    Examples
    --------
    >>> serve("storage/quickstart", port=5006)  # doctest: +SKIP
    """
    with contextlib.suppress(RuntimeError):
        asyncio.get_running_loop()
        raise InputError("serve cannot run in a notebook. Display views.app(path) instead.")

    async def until_interrupted() -> None:
        with listening(path, port, address, wait=wait) as (_, url):
            print(f"Showing {path} at {url} (Ctrl+C stops it)", flush=True)
            if open_browser:
                threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
            await asyncio.Event().wait()

    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(until_interrupted())


@contextlib.contextmanager
def listening(
    path: PathLike, port: int, address: str, *, wait: bool = False
) -> Iterator[tuple[Any, str]]:
    """A server on the running event loop, and its URL."""
    with contextlib.suppress(NoCubeYetError):
        try:
            find_study(path)
        except NothingThereError as error:
            if not wait:
                raise StoreError(f"{error} To wait for a sweep to start, add --wait.") from None
    if not address:  # Tornado would listen on every interface
        raise InputError("The address is empty. Leave it out to listen on 127.0.0.1.")
    if not 0 <= port < 2**16:
        raise InputError(f"There is no port {port}. Choose 1 to 65535, or 0 for any free one.")

    def page() -> Any:
        curdoc().template = _TEMPLATE  # type: ignore[assignment]  # it also takes text
        holder = pn.Column(sizing_mode="stretch_width", styles=_PAGE)
        with explaining(lambda message: holder.append(pane(message, margin=20))):
            holder.append(app(path))
        return holder

    try:
        with keeping_ctrl_c():  # Panel takes it for good
            server = get_server(page, port=port, address=address, title="sweeplab")
    except OSError as error:
        raise InputError(
            f"Cannot listen on {address}, port {port}: {error.strerror}. "
            "Choose an address of this machine, and another port or 0 for any free one."
        ) from None
    # Bokeh's environment variables overrule a server's arguments, and its settings overrule those.
    origins = [f"{host}:{server.port}" for host in own_hosts(address)]
    named = [origin for origin in settings.allowed_ws_origin() if "*" not in origin]
    settings.allowed_ws_origin.set_value([*origins, *named])
    settings.resources.set_value("server")
    try:
        server.start()
        yield server, f"http://{origins[0]}/"
    finally:
        server.stop()
        settings.allowed_ws_origin.unset_value()
        settings.resources.unset_value()


def own_hosts(address: str) -> list[str]:
    """The names by which a browser may know this server, the one to print first."""
    hosts = [address]
    if address in ("0.0.0.0", "::"):
        found = [entry for card in psutil.net_if_addrs().values() for entry in card]
        numbers = [e.address for e in found if e.family in (socket.AF_INET, socket.AF_INET6)]
        hosts = [socket.gethostname(), *numbers]
    hosts += ["localhost", "127.0.0.1"]  # the near end of a tunnel
    return [f"[{host}]" if ":" in host else host.lower() for host in hosts]
