"""Moving the dashboard's slider on a cube of 10⁷ cells, beside one of 10⁵ with the same slice.

A move is all that the server does: read the slice, draw it, and serialise it for the browser.
Each cube is served by a process of its own, so that their memory can be compared, and the two
take turns, so that other work on the machine slows both alike.
"""

import functools
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import psutil

import sweeplab as sl
from benchmarks.measure import Ratio

SIDE, MOVES = 100, 40


@sl.batched
def ripple(x, y, z, w):
    return {"height": np.sin(9 * x + z) * np.cos(7 * y + w)}


@functools.cache
def page_of(store):
    """A dashboard, its slider along z, and the changes that wait to be sent to its browser."""
    from bokeh.document import Document

    from sweeplab.views.dashboard.in_browser import Slider
    from sweeplab.views.dashboard.page import Dashboard

    dashboard, document, changes = Dashboard(store), Document(), []
    document.add_root(dashboard.layout.get_root(document))
    document.on_change(lambda event: changes.append(event))
    slider = next(one for one in dashboard.layout.select(Slider) if one.axis == "z")
    return (dashboard, document), slider, changes


def move(store):
    """The CPU time of one move in ms, and the memory after it in MB."""
    from bokeh.protocol import Protocol

    _, slider, changes = page_of(store)
    start = time.process_time()
    slider.value = (slider.value + 3) % (slider.end + 1)
    sent = Protocol().create("PATCH-DOC", changes)
    assert sum(len(buffer.to_bytes()) for buffer in sent.buffers) >= 8 * SIDE**2
    changes.clear()
    return 1e3 * (time.process_time() - start), psutil.Process().memory_info().rss / 1e6


def run():
    line, spawn = np.linspace(0, 1, SIDE), multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, spawn) as one,
        ProcessPoolExecutor(1, spawn) as other,
    ):
        servers = {Path(folder, "small.zarr"): one, Path(folder, "large.zarr"): other}
        for store, (z, w) in zip(servers, ((10, 1), (40, 25)), strict=True):
            grid = {"x": line, "y": line, "z": np.arange(z) / 5, "w": np.arange(w) / 5}
            sl.sweep(ripple, grid, store=store, workers=1, progress=False)
        turns = [
            [server.submit(move, store).result() for store, server in servers.items()]
            for _ in range(3 * MOVES)
        ]
    times, memory = np.moveaxis(turns, -1, 0)
    (small_time, large_time), peer = np.median(times, axis=0), "the same on 10⁵ cells"
    yield Ratio("A slider move on 10⁷ cells", peer, large_time, small_time, "ms", 1 / 1.5)
    yield Ratio("The server's memory on 10⁷ cells", peer, memory[-1, 1], memory[-1, 0], "MB", 0.9)
    work = f"That memory after {3 * MOVES} moves"
    yield Ratio(work, f"after {MOVES}", memory[-1, 1], memory[MOVES, 1], "MB", 0.9)
