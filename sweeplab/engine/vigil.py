"""Saying what a sweep is waiting for, from a thread of its own, since the driver may be stuck."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator

from sweeplab.engine.dispatch import Dispatcher
from sweeplab.errors import some

_LOOK_SECONDS = 1.0
_AGAIN = 6  # each reminder comes after this many times the wait so far
_REMEDY = "To fail such cells, stop the sweep and run it again with timeout= (--timeout)."


@contextlib.contextmanager
def vigil(dispatcher: Dispatcher, say: Callable[[str], None]) -> Iterator[None]:
    ended = threading.Event()

    def watch() -> None:
        due: dict[object, float] = {}
        while not ended.wait(_LOOK_SECONDS):
            now, patience = time.monotonic(), dispatcher.pace.patience
            stuck = [b for b in list(dispatcher.stragglers) if now >= due.get(b, 0)]
            for block in stuck:
                due[block] = now + _AGAIN * (now - block.since)
            if stuck:
                names = _names(dispatcher, [int(block.parts[0][0]) for block in stuck])
                say(f"Still computing {names}, far longer than other cells take. {_REMEDY}")
            news = dispatcher.last_news
            if dispatcher.flying and now >= due.get(news, news + 1.5 * patience):
                due[news] = news + _AGAIN * (now - news)
                with contextlib.suppress(Exception):  # the sweep may be ending
                    say(f"No cell has ended for {now - news:,.0f} s. {_cause(dispatcher)}")

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        ended.set()


def _cause(dispatcher: Dispatcher) -> str:
    cells, amiss = dispatcher.pool.waiting_for()
    if amiss:
        return f"Waiting for {amiss}. Finished cells are kept if you stop."
    running = list(dispatcher.flying)[: dispatcher.pool.slots()]
    if any(block.is_of_witnesses for block in running):
        return "Still computing finished cells again, to check them."
    cells = cells or [cell for block in running for cell in block.parts[0].tolist()]
    doing = "Still computing" if dispatcher.pace.typical else "Still starting, or computing"
    return f"{doing} {_names(dispatcher, cells)}. {_REMEDY}"


def _names(dispatcher: Dispatcher, cells: list[int]) -> str:
    named = [f"({dispatcher.grid.describe(cell)})" for cell in cells[:5]]
    return some([*named, *cells[5:]]) if dispatcher.grid.axes else "the only cell"
