"""The files that a user's function reads. They are input data too, so a change is refused.

Python reports each file that it opens. One that a compiled library opens is left to `recheck`.
"""

import contextlib
import contextvars
import functools
import hashlib
import json
import os
import stat
import sys
import time
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple, Self

from sweeplab.engine.fingerprint import short_hash
from sweeplab.engine.installed import library_folders
from sweeplab.store.location import Location

FOLDER = "status/files_read"
OWN = ""  # in place of the hash of a file that the function writes: its cache, log or scratch
_CODE = (".py", ".pyc", ".nbi", ".nbc", ".kernel")  # sources, and what is compiled from them
_SYSTEM = ("/proc", "/sys", "/etc", "/usr/share", f"{sys.base_prefix}/share")
_CREDENTIALS_AND_FONTS = (".aws", ".netrc", ".ssh", ".matplotlib", ".cache/matplotlib")
_watch: contextvars.ContextVar["Watch | None"] = contextvars.ContextVar("watch", default=None)


class Start(NamedTuple):
    """When a sweep began, and in which working folder."""

    time: float
    folder: str

    @classmethod
    def now(cls) -> Self:
        return cls(time.time(), _working_folder())


class _State(NamedTuple):
    inode: int
    size: int
    changed: float


class Watch:
    """Notes what this thread opens. A file that only failed cells read may still be corrected."""

    def __init__(self, start: Start) -> None:
        self._start = start
        self.recent: set[str] = set()
        self._used: set[str] = set()
        self._before_writing: dict[str, _State | None] = {}

    def __enter__(self) -> Self:
        _listen()
        self._token = _watch.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _watch.reset(self._token)

    def note(self, path: Any, flags: int) -> None:
        name = os.fsdecode(path)
        if not os.path.isabs(name):  # it stays relative if it can, since a project may be moved
            name = os.path.join(_working_folder(), name)
            name = name.removeprefix(os.path.join(self._start.folder, ""))
        if not flags & os.O_WRONLY:
            self.recent.add(name)
        if flags & (os.O_WRONLY | os.O_RDWR) and name not in self._before_writing:
            self._before_writing[name] = _state(Path(self._start.folder, name))

    def end_call(self, succeeded: bool) -> None:
        if succeeded:
            self._used |= self.recent
        self.recent.clear()

    def hashes(self) -> dict[str, str]:
        found: dict[str, str | None] = {}
        ignored = _places_without_data()
        for name in sorted({*self._used, *self._before_writing}):
            path = Path(self._start.folder, name)
            is_data = not f"{path}{os.sep}".startswith(ignored) and not name.endswith(_CODE)
            if not is_data or (state := _state(path)) is None:
                continue
            if self._before_writing.get(name, state) != state:
                found[name] = OWN
            # A newer file is taken for the output of a program that the function ran.
            elif name in self._used and state.changed < self._start.time:
                found[name] = _hash(path, state)
        return {name: digest for name, digest in found.items() if digest is not None}


@functools.cache
def _listen() -> None:
    def note(event: str, details: tuple[Any, ...]) -> None:
        if event in ("open", "os.rename") and (watch := _watch.get()):
            path, flags = details[::2] if event == "open" else (details[1], os.O_WRONLY)
            if not isinstance(path, int):
                watch.note(path, flags)

    sys.addaudithook(note)


def _working_folder() -> str:
    with contextlib.suppress(OSError):  # it may have been deleted
        return os.getcwd()
    return ""


def _places_without_data() -> tuple[str, ...]:
    """Each ends in a separator, so that it is no prefix of a longer name."""
    at_home = (os.path.expanduser(f"~/{name}") for name in _CREDENTIALS_AND_FONTS)
    return tuple(f"{Path(place)}{os.sep}" for place in (*library_folders(), *_SYSTEM, *at_home))


def _state(path: Path) -> _State | None:
    with contextlib.suppress(OSError):
        if stat.S_ISREG((found := path.stat()).st_mode):
            # Copies and archives set the mtime, even to the future. On Windows, ctime is birth.
            changed = found.st_ctime if os.name == "posix" else found.st_mtime
            return _State(found.st_ino, found.st_size, changed)
    return None


@functools.lru_cache(maxsize=4096)
def _hash(path: Path, state: _State | None) -> str | None:
    if state is not None:
        with contextlib.suppress(OSError), path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    return None


def record_files(location: Location, hashes: dict[str, str]) -> None:
    """The record is named after its content, so that no writer replaces another's."""
    if hashes and location.read(key := f"{FOLDER}/{short_hash(hashes)}") is None:
        location.write({key: json.dumps(hashes).encode()})


def file_records(location: Location) -> dict[str, dict[str, str]]:
    # A file manager may have left its own hidden files among the records.
    keys = (key for key in location.keys(FOLDER) if "/." not in key)
    return {key: json.loads(location.read(key) or "{}") for key in keys}


def changed_files(location: Location, start: Start) -> list[str]:
    """A file that is not on this machine can only be compared between the cells that read it."""
    known: dict[str, set[str]] = defaultdict(set)
    for record in file_records(location).values():
        for name, digest in record.items():
            known[name].add(digest)
    paths = {name: Path(start.folder, name) for name in known}
    own = {paths[name] for name, digests in known.items() if OWN in digests}
    return sorted(
        name
        for name, path in paths.items()
        if path not in own and len(known[name] | {_hash(path, _state(path))} - {None}) > 1
    )


def accept_files(location: Location, names: list[str], start: Start) -> None:
    """From now on, compare these files with what they hold today."""
    paths = {name: Path(start.folder, name) for name in names}
    today = {name: digest for name, p in paths.items() if (digest := _hash(p, _state(p)))}
    record_files(location, today)
    for key, record in file_records(location).items():
        if record != today and record.keys() & paths.keys():
            record_files(location, {n: h for n, h in record.items() if n not in paths})
            location.remove(key)
