"""A lock that its holder keeps renewing, for stores that have none. No two clocks are compared."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator

from sweeplab.errors import StoreError

RENEWAL_SECONDS = 1.0
LEASE_SECONDS = 15.0


def is_renewed(version: Callable[[], object], seen: object) -> bool:
    """Watch a lease until it is renewed, or else until it is given up or has run out."""
    since = time.monotonic()
    while seen is not None and time.monotonic() - since < LEASE_SECONDS:
        time.sleep(RENEWAL_SECONDS / 2)
        if (now := version()) != seen:
            return now is not None
    return False


@contextlib.contextmanager
def renewing(renew: Callable[[], None]) -> Iterator[None]:
    finished = threading.Event()

    def keep_renewing() -> None:
        while not finished.wait(RENEWAL_SECONDS):
            # A missed renewal is harmless: a writer that has lost the lease cannot write.
            with contextlib.suppress(StoreError):
                renew()

    thread = threading.Thread(target=keep_renewing, daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()
