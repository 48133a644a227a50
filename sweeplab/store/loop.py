"""One event loop in a thread of its own, since a notebook's main thread already runs another."""

import asyncio
import functools
import os
import threading
from collections.abc import Awaitable, Coroutine, Iterable
from typing import Any, TypeVar

T = TypeVar("T")


@functools.cache
def _loop(_process: int) -> asyncio.AbstractEventLoop:
    """A forked process has lost the thread, and gets another."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="sweeplab-io", daemon=True).start()
    return loop


def wait_for(operation: Coroutine[Any, Any, T]) -> T:
    return asyncio.run_coroutine_threadsafe(operation, _loop(os.getpid())).result()


async def gathered(operations: Iterable[Awaitable[T]]) -> list[T]:
    """An error is raised only once all have ended, so that no write outlives the lock."""
    tasks = [asyncio.ensure_future(operation) for operation in operations]
    await asyncio.gather(*tasks, return_exceptions=True)
    return [task.result() for task in tasks]
