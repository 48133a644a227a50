"""A process that we start ends with its parent, however that ends."""

import contextlib
import ctypes
import os
import signal
import sys
import threading
import time

import psutil

_PR_SET_PDEATHSIG = 1


def end_with(parent: int) -> None:
    """Linux goes by the thread that started this process, which must therefore last."""
    if sys.platform == "linux":  # works even while compiled code holds the GIL
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
    # Not by blocking on a pipe from the parent, which makes SciPy's import hang on Windows.
    threading.Thread(target=_watch, args=(parent,), daemon=True).start()


def _watch(parent: int) -> None:
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    os._exit(0)
