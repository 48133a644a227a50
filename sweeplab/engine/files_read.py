"""The files that a user's function reads. They are input data too, so a change is refused.

Python reports each file that it opens. One that a compiled library opens by itself goes unseen.
"""

import contextlib
import contextvars
import functools
import hashlib
import json
import math
import os
import stat
import sys
from pathlib import Path
from typing import Any, Self

from sweeplab.engine.fingerprint import short_hash
from sweeplab.engine.installed import library_folders
from sweeplab.store.location import Location

FOLDER = "status/files_read"
_CODE = (".py", ".pyc", ".nbi", ".nbc")  # sources, and what Python and numba make of them
_SYSTEM = ("/proc", "/sys", "/etc")
_watch: contextvars.ContextVar["Watch | None"] = contextvars.ContextVar("watch", default=None)


class Watch:
    """Notes what this thread opens. A file that only failed cells read may still be corrected."""

    def __init__(self) -> None:
        self.recent: set[str] = set()
        self._used: set[str] = set()

    def __enter__(self) -> Self:
        _listen()
        self._token = _watch.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _watch.reset(self._token)

    def end_call(self, succeeded: bool) -> None:
        if succeeded:
            self._used |= self.recent
        self.recent.clear()

    def hashes(self, since: float) -> dict[str, str]:
        """A file that was written `since` the sweep began is the function's own, and no input."""
        found = {path: _hash(path, since) for path in sorted(self._used) if _is_data(path)}
        return {path: digest for path, digest in found.items() if digest}


@functools.cache
def _listen() -> None:
    def note(event: str, details: tuple[Any, ...]) -> None:
        if event == "open" and (watch := _watch.get()):
            path, _, flags = details
            if not isinstance(path, int) and not flags & (os.O_WRONLY | os.O_RDWR):
                watch.recent.add(os.fsdecode(path))

    sys.addaudithook(note)


def _is_data(path: str) -> bool:
    is_installed = any(map(Path(path).absolute().is_relative_to, (*library_folders(), *_SYSTEM)))
    return not is_installed and not path.endswith(_CODE)


def _hash(path: str, written_before: float = math.inf) -> str | None:
    with contextlib.suppress(OSError):
        state = os.stat(path)
        if stat.S_ISREG(state.st_mode) and state.st_mtime < written_before:
            return _hash_once(path, (state.st_ino, state.st_size, state.st_mtime_ns))
    return None


@functools.lru_cache(maxsize=4096)
def _hash_once(path: str, _state: object) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def record_files(location: Location, hashes: dict[str, str]) -> None:
    """The record is named after its content, so that no writer replaces another's."""
    if hashes and location.read(key := f"{FOLDER}/{short_hash(hashes)}") is None:
        location.write({key: json.dumps(hashes).encode()})


def changed_files(location: Location) -> list[str]:
    """A file that is not on this machine cannot be compared."""
    records = (json.loads(location.read(key) or "{}") for key in location.keys(FOLDER))
    known = {pair for record in records for pair in record.items()}
    return sorted({path for path, digest in known if _hash(path) not in (digest, None)})
