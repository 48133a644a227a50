"""zarr reads a lost file as NaN, and a replaced one as if nothing had happened.

Through this store, both are errors.
"""

import copy
from typing import Any, Self

from zarr.abc.store import Store
from zarr.buffer import default_buffer_prototype
from zarr.storage import WrapperStore

from sweeplab.errors import StoreError
from sweeplab.store.location import DRIVER
from sweeplab.store.root import Root

REPAIR = "Run `sweeplab repair` on the cube, and then the same sweep again."


class DamageError(StoreError):
    """A file of the cube is lost, or does not hold what was written."""


def edition_key(naming: str) -> str:
    """This file gets new content before the chunks that are so named get another meaning."""
    return f"{DRIVER}.edition.{naming}"


class WholeCube(WrapperStore[Store]):
    def __init__(self, store: Store, address: str, root: Root) -> None:
        super().__init__(store)
        self._address, self._per_cell = address, set(root.per_cell)
        self._rank, self._naming = len(root.chunks()), root.naming()[0]
        # Format 1 wrote no chunks of added dates for the cells that were done before.
        self._has_every_date = root.attrs["sweeplab_format"] > 1
        self._editions: tuple[bytes | None, ...] = ()

    def pinned(self, edition: bytes | None) -> Self:
        """For a reader, who holds no lock."""
        self._editions = (edition,)
        return self

    def with_read_only(self, read_only: bool = False) -> Self:
        other = copy.copy(self)
        other._store = self._store.with_read_only(read_only)
        return other

    async def get(self, key: str, *args: Any, **options: Any) -> Any:
        found = await self._store.get(key, *args, **options)
        is_lost = found is None and await self._was_written(key)
        if is_lost:  # a running sweep may have finished this chunk between the two looks
            found = await self._store.get(key, *args, **options)
        for edition in self._editions:
            now = await self._store.get(edition_key(self._naming), default_buffer_prototype())
            if (None if now is None else now.to_bytes()) != edition:
                raise StoreError(
                    f"The cube at {self._address} has been replaced or rearranged since it was "
                    "opened. Open it again. To compare two runs, give each its own store, or "
                    "call .load() on the first before you overwrite it."
                )
        if is_lost and found is None:
            is_result = key.partition("/")[0] in self._per_cell
            remedy = REPAIR if is_result else "Copy the cube again, or overwrite it."
            raise DamageError(f"{self._address} has lost its file {key}. {remedy}")
        return found

    async def _was_written(self, key: str) -> bool:
        name, _, file = key.partition("/")
        if name in ("status", "failure") or not file or file.endswith(".json"):
            return False
        if name not in self._per_cell:
            return True  # labels and arguments are written whole
        # Every result is written before its status.
        parts, leading = file.split("."), self._rank + (self._naming == "default")
        is_due = self._has_every_date or set(parts[leading:]) <= {"0"}
        return is_due and await self._store.exists(f"status/{'.'.join(parts[:leading]) or 0}")
