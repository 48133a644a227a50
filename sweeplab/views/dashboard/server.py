"""Serve the dashboard, on loopback unless told otherwise."""

import contextlib
import socket
import webbrowser
from typing import Any

import panel as pn
from panel.io.server import get_server

from sweeplab.errors import InputError, SweeplabError
from sweeplab.views.dashboard.page import app
from sweeplab.views.dashboard.panes import pane
from sweeplab.views.reading.studies import PathLike, find_study
from sweeplab.views.summary.html import part

_PAGE = "body { background: #f5f7fa; margin: 0; }"


def start_server(path: PathLike, *, port: int = 0, address: str = "127.0.0.1") -> tuple[Any, str]:
    """Return a listening server, whose loop the caller runs, and its URL."""
    find_study(path)
    try:
        # The origins name the port, so it must be known beforehand.
        family, *_, place = socket.getaddrinfo(address, port, type=socket.SOCK_STREAM)[0]
        with socket.create_server((address, port), family=family) as probe:
            port = probe.getsockname()[1]
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot listen on {address}, port {port}: {getattr(error, 'strerror', error)}. "
            "Choose another port, or 0 for any free one."
        ) from None
    host = socket.gethostname() if place[0] in ("0.0.0.0", "::") else address
    host = "localhost" if ":" in host else host
    origins = [f"{name}:{port}" for name in {host, "localhost", "127.0.0.1"}]

    def page() -> Any:
        try:
            return app(path)
        except SweeplabError as error:
            return pane(part("text", str(error), "caveat"), margin=20)

    pn.config.raw_css.append(_PAGE)
    server = get_server(
        page, port=port, address=address, websocket_origin=origins, title="sweeplab", verbose=False
    )
    server.start()
    return server, f"http://{host}:{port}/"


def serve(
    path: PathLike, *, port: int = 0, address: str = "127.0.0.1", open_browser: bool = True
) -> None:
    """Serve the dashboard of a cube or a study until interrupted. Port 0 is any free one."""
    server, url = start_server(path, port=port, address=address)
    print(f"Showing {path} at {url} (Ctrl+C stops it)", flush=True)
    if open_browser:
        server.io_loop.run_in_executor(None, webbrowser.open, url)
    with contextlib.suppress(KeyboardInterrupt):
        server.io_loop.start()
