"""Moving the dashboard's slider on a cube of 10⁷ cells, beside one of 10⁵ with the same slice.

A move is all that the server does: read the slice, draw it, and serialise it for the browser.
Each cube is served by a process of its own, so that their memory can be compared.
"""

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


def serve_moves(store):
    """The median CPU time of a move, and the memory after the first few moves and after all."""
    from bokeh.document import Document
    from bokeh.protocol import Protocol

    from sweeplab.views.dashboard.in_browser import Slider
    from sweeplab.views.dashboard.page import Dashboard

    dashboard, document, changes = Dashboard(store), Document(), []
    document.add_root(dashboard.layout.get_root(document))
    document.on_change(lambda event: changes.append(event))
    slider = next(one for one in dashboard.layout.select(Slider) if one.axis == "z")
    times, memory = [], []
    for move in range(3 * MOVES):
        start = time.process_time()
        slider.value = (slider.value + 3) % (slider.end + 1)
        sent = Protocol().create("PATCH-DOC", changes)
        assert sum(len(buffer.to_bytes()) for buffer in sent.buffers) >= 8 * SIDE**2
        times.append(time.process_time() - start)
        changes.clear()
        if move in (MOVES, 3 * MOVES - 1):
            memory.append(psutil.Process().memory_info().rss / 1e6)
    return 1e3 * float(np.median(times)), *memory


def run():
    measured = []
    with tempfile.TemporaryDirectory() as folder:
        for z, w in ((10, 1), (40, 25)):
            store, line = Path(folder, f"{z}.zarr"), np.linspace(0, 1, SIDE)
            grid = {"x": line, "y": line, "z": np.arange(z) / 5, "w": np.arange(w) / 5}
            sl.sweep(ripple, grid, store=store, workers=1, progress=False)
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                measured.append(pool.submit(serve_moves, store).result())
    (small_time, _, small_memory), (time_taken, early_memory, memory) = measured
    peer = "the same on 10⁵ cells"
    yield Ratio("A slider move on 10⁷ cells", peer, time_taken, small_time, "ms", 1 / 1.5)
    yield Ratio("The server's memory on 10⁷ cells", peer, memory, small_memory, "MB", 0.9)
    work = f"That memory after {3 * MOVES} moves"
    yield Ratio(work, f"after {MOVES}", memory, early_memory, "MB", 0.9)
