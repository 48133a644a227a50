"""Ctrl+C must stay a KeyboardInterrupt, whatever a library would make of it."""

import contextlib
import signal
from collections.abc import Iterator


@contextlib.contextmanager
def keeping_ctrl_c() -> Iterator[None]:
    """Put the handler of Ctrl+C back, if the block replaces it."""
    handler = signal.getsignal(signal.SIGINT)
    try:
        yield
    finally:
        if signal.getsignal(signal.SIGINT) is not handler:  # only the main thread may set it
            signal.signal(signal.SIGINT, handler)
