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
from bokeh.settings import settings
from panel.io.server import get_server

from sweeplab.engine.interrupts import keeping_ctrl_c
from sweeplab.errors import InputError
from sweeplab.views.dashboard.page import app
from sweeplab.views.dashboard.panes import explaining, pane
from sweeplab.views.reading.studies import PathLike, find_study

_PAGE = {"background": "#f5f7fa", "min-height": "100vh"}


def serve(
    path: PathLike, *, port: int = 0, address: str = "127.0.0.1", open_browser: bool = True
) -> None:
    """Serve the dashboard of a cube or a study until interrupted. Port 0 is any free one."""
    with contextlib.suppress(RuntimeError):
        asyncio.get_running_loop()
        raise InputError("serve cannot run in a notebook. Display views.app(path) instead.")

    async def until_interrupted() -> None:
        with listening(path, port, address) as (_, url):
            print(f"Showing {path} at {url} (Ctrl+C stops it)", flush=True)
            if open_browser:
                threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
            await asyncio.Event().wait()

    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(until_interrupted())


@contextlib.contextmanager
def listening(path: PathLike, port: int, address: str) -> Iterator[tuple[Any, str]]:
    """A server on the running event loop, and its URL."""
    find_study(path)
    if not address:  # Tornado would listen on every interface
        raise InputError("The address is empty. Leave it out to listen on 127.0.0.1.")
    if not 0 <= port < 2**16:
        raise InputError(f"There is no port {port}. Choose 1 to 65535, or 0 for any free one.")

    def page() -> Any:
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
