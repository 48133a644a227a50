"""Where a cube lives, and how one driver keeps others out of it."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import TypeVar

import psutil
from zarr.abc.store import Store
from zarr.buffer import default_buffer_prototype
from zarr.storage import MemoryStore

from sweeplab.errors import StoreError
from sweeplab.store.loop import gathered, wait_for

ROOT = "zarr.json"
# Inside an array's folder, where no zarr reader looks for members.
DRIVER = "status/driver"
MARK = f"{DRIVER}.mark"  # tells a cube that was never finished from somebody's folder
_REMOVED_AT_ONCE = 16
T = TypeVar("T")


class Location(ABC):
    """A zarr store with a lock. Workers get its address alone, and never a credential."""

    address: str
    store: Store
    token: str | None = None  # of the driver on whose behalf this process writes

    @abstractmethod
    def __init__(self, address: str) -> None: ...

    @abstractmethod
    def lock(self, token: str) -> AbstractContextManager[None]:
        """Refuse a second driver, and show `token` to the workers that may write."""

    @abstractmethod
    def children(self) -> list[str]:
        """The names at the top of the store."""

    @abstractmethod
    def free_bytes(self) -> float: ...

    def write_for(self, token: str) -> None:
        """From now on, write only while the driver of this token holds the lock."""
        self.token = token

    def ignores_case(self) -> bool:
        return False

    def together(self, operations: Iterable[Awaitable[T]]) -> list[T]:
        """Do them at once, so that their waits for a disk or a server overlap."""
        with self.explaining_errors():
            return wait_for(gathered(operations))

    def read(self, key: str) -> bytes | None:
        with self.explaining_errors():
            found = wait_for(self.store.get(key, default_buffer_prototype()))
        return None if found is None else found.to_bytes()

    def write(self, files: Mapping[str, bytes]) -> None:
        as_buffer = default_buffer_prototype().buffer.from_bytes
        self.together(self.store.set(key, as_buffer(content)) for key, content in files.items())

    def remove(self, *keys: str) -> None:
        for start in range(0, len(keys), _REMOVED_AT_ONCE):
            self.require_lock()
            self.together(map(self.store.delete, keys[start : start + _REMOVED_AT_ONCE]))

    def keys(self, array: str) -> list[str]:
        async def listed() -> list[str]:
            return [key async for key in self.store.list_prefix(f"{array}/")]

        with self.explaining_errors():
            return wait_for(listed())

    def remove_array(self, array: str) -> None:
        # The metadata goes last, so that what a kill leaves is still known to be an array.
        keys = [key for key in self.keys(array) if not key.startswith(DRIVER)]
        self.remove(*(key for key in keys if not key.endswith(ROOT)))
        self.remove(*(key for key in keys if key.endswith(ROOT)))

    def is_held(self) -> bool:
        return self.token is None or (self.read(DRIVER) or b"").startswith(self.token.encode())

    def require_lock(self) -> None:
        """Stop a writer that has outlived its driver's lock, or that sees another disk."""
        if not self.is_held():
            raise self.busy()

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(
                f"Cannot use {self.address}: {error.strerror or error}. Finished cells are kept. "
                "Make room or give access, then run the same sweep again."
            ) from error

    def busy(self) -> StoreError:
        return StoreError(
            f"Another sweep is writing to {self.address}. Wait for it, or choose another store."
        )


class Memory(Location):
    """For a sweep without a store. A worker's copy is empty, so its results go to the driver."""

    def __init__(self, address: str = "memory") -> None:
        self.address, self.store = address, MemoryStore()

    @contextmanager
    def lock(self, token: str) -> Iterator[None]:
        self.write_for(token)
        self.write({DRIVER: token.encode()})
        yield

    def children(self) -> list[str]:
        return [ROOT] if self.read(ROOT) else []

    def free_bytes(self) -> float:
        return float(psutil.virtual_memory().available) / 2  # packed, and then loaded


def is_remote(address: str) -> bool:
    return address.startswith("s3://")
