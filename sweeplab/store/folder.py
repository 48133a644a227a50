"""A cube in a folder."""

import asyncio
import contextlib
import errno
import os
import shutil
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

import filelock
from zarr.abc.buffer import Buffer
from zarr.storage import LocalStore

from sweeplab.errors import StoreError
from sweeplab.store import lease
from sweeplab.store.location import DRIVER, MARK, Location

PARTIALS = f"{DRIVER}.partial"
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
_RENAME_PAUSES = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0)
_IS_WINDOWS = os.name == "nt"


class DurableStore(LocalStore):
    """zarr renames files into place but never syncs them, so `status` could outlive its results.

    Files are prepared in a folder named after the driver. The next driver removes that folder,
    and so nothing that an earlier one began can still arrive.
    """

    token: str | None = None

    async def set(self, key: str, value: Buffer) -> None:
        await asyncio.to_thread(self._replace, self.root / key, value)

    def set_sync(self, key: str, value: Buffer) -> None:  # zarr's optional pipeline writes here
        self._replace(self.root / key, value)

    def _replace(self, path: Path, value: Buffer) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = self.root / PARTIALS / str(self.token) / uuid.uuid4().hex
        try:
            with partial.open("wb") as file:
                file.write(value.as_buffer_like())
                file.flush()
                os.fsync(file.fileno())
            _rename(partial, path)
        except OSError:
            partial.unlink(missing_ok=True)
            raise
        if not _IS_WINDOWS:  # which cannot open a folder
            folder = os.open(path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            except OSError as error:
                if error.errno != errno.EINVAL:  # some network shares cannot sync a folder
                    raise
            finally:
                os.close(folder)


def _rename(partial: Path, path: Path) -> None:
    """Windows refuses while a reader or a virus scanner has the old file open."""
    for pause in _RENAME_PAUSES if _IS_WINDOWS else ():
        with contextlib.suppress(PermissionError):
            return os.replace(partial, path)
        time.sleep(pause)
    return os.replace(partial, path)


class Folder(Location):
    """Locked through the operating system, which frees the lock when its holder dies.

    Where the file system has no locks, a lease takes their place.
    """

    store: DurableStore

    def __init__(self, address: str) -> None:
        self.path = Path(address).expanduser().resolve()
        self.address, self.store = str(self.path), DurableStore(self.path)

    def write_for(self, token: str) -> None:
        self.token = self.store.token = token

    @contextlib.contextmanager
    def lock(self, token: str) -> Iterator[None]:
        existed, was_empty = self.path.exists(), not self.children()
        with contextlib.ExitStack() as stack:
            with self.explaining_errors():
                is_locked = self._acquire(stack)
                if not is_locked and lease.is_renewed(lambda: self.read(DRIVER), self.read(DRIVER)):
                    raise self.busy()
                self.write_for(token)
                stack.callback(self._leave, was_empty, existed)
                shutil.rmtree(self.path / PARTIALS, ignore_errors=True)
                (self.path / PARTIALS / token).mkdir(parents=True, exist_ok=True)
                (self.path / MARK).touch()
            self.write({DRIVER: token.encode()})
            if not is_locked:
                stack.enter_context(lease.renewing(self._renew))
            yield

    def _acquire(self, stack: contextlib.ExitStack) -> bool:
        # filelock's own fallback leaves a marker that only the dead driver's host would clear.
        lock = filelock.FileLock(self.path / f"{DRIVER}.lock", fallback_to_soft=False)
        try:
            stack.enter_context(lock.acquire(blocking=False))
        except filelock.Timeout:
            raise self.busy() from None
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
        return lock.is_locked

    def _renew(self) -> None:
        self.require_lock()
        self.write({DRIVER: f"{self.token} {uuid.uuid4()}".encode()})

    def _leave(self, was_empty: bool, existed: bool) -> None:
        with contextlib.suppress(OSError, StoreError):
            if self.is_held() or self.read(DRIVER) is None:
                shutil.rmtree(self.path / PARTIALS, ignore_errors=True)
                (self.path / DRIVER).unlink(missing_ok=True)
                if was_empty and self.children() == ["status"]:  # a refusal leaves nothing behind
                    shutil.rmtree(self.path / "status" if existed else self.path)

    def read(self, key: str) -> bytes | None:
        # Through zarr, a mere look would create the folder.
        with self.explaining_errors(), contextlib.suppress(FileNotFoundError, NotADirectoryError):
            return (self.path / key).read_bytes()
        return None

    def keys(self, array: str) -> list[str]:
        # zarr makes a Path of each file and asks the disk about it, which takes ten times as long.
        start = len(os.path.join(self.address, ""))
        return [
            f"{folder[start:].replace(os.sep, '/')}/{name}"
            for folder, _, names in os.walk(self.path / array)
            for name in names
        ]

    def children(self) -> list[str]:
        with self.explaining_errors():
            if self.path.is_file():
                raise StoreError(f"{self.address} is a file, not a cube. Choose another store.")
            return os.listdir(self.path) if self.path.exists() else []

    def free_bytes(self) -> float:
        return shutil.disk_usage(
            next(p for p in (self.path, *self.path.parents) if p.exists())
        ).free

    def ignores_case(self) -> bool:
        return (self.path / "STATUS").exists()
