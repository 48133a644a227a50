"""A cube in a folder."""

import asyncio
import contextlib
import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path

import filelock
from zarr.abc.buffer import Buffer
from zarr.storage import LocalStore

from sweeplab.errors import StoreError
from sweeplab.store.location import DRIVER, MARK, Location


class DurableStore(LocalStore):
    """zarr renames files into place but never syncs them, so `status` could outlive its results."""

    async def set(self, key: str, value: Buffer) -> None:
        await asyncio.to_thread(self._replace, self.root / key, value)

    def set_sync(self, key: str, value: Buffer) -> None:  # zarr's optional pipeline writes here
        self._replace(self.root / key, value)

    def _replace(self, path: Path, value: Buffer) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = self.root / f"{DRIVER}.partial" / uuid.uuid4().hex
        try:
            with partial.open("wb") as file:
                file.write(value.as_buffer_like())
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        except OSError:
            partial.unlink(missing_ok=True)
            raise
        if os.name == "posix":  # Windows cannot open a folder
            folder = os.open(path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            except OSError as error:
                if error.errno != errno.EINVAL:  # some network shares cannot sync a folder
                    raise
            finally:
                os.close(folder)


class Folder(Location):
    """Locked through the operating system, which frees the lock when its holder dies."""

    def __init__(self, address: str) -> None:
        self.path = Path(address).expanduser().resolve()
        self.address, self.store = str(self.path), DurableStore(self.path)

    @contextlib.contextmanager
    def lock(self, token: str) -> Iterator[None]:
        partials = self.path / f"{DRIVER}.partial"
        lock = filelock.FileLock(self.path / f"{DRIVER}.lock", blocking=False)
        existed, was_empty = self.path.exists(), not self.children()
        with self.explaining_errors():
            try:
                lock.acquire()
            except filelock.Timeout:
                raise self.busy() from None
        try:
            with self.explaining_errors():
                shutil.rmtree(partials, ignore_errors=True)
                partials.mkdir(exist_ok=True)
                (self.path / MARK).touch()
            self.write({DRIVER: token.encode()})
            yield
        finally:
            with contextlib.suppress(OSError):
                (self.path / DRIVER).unlink(missing_ok=True)
                shutil.rmtree(partials)
                if was_empty and self.children() == ["status"]:  # a refusal leaves nothing behind
                    shutil.rmtree(self.path / "status" if existed else self.path)
            lock.release()

    def read(self, key: str) -> bytes | None:
        # Through zarr, a mere look would create the folder.
        with self.explaining_errors(), contextlib.suppress(FileNotFoundError, NotADirectoryError):
            return (self.path / key).read_bytes()
        return None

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
