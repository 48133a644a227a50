"""zarr reads a lost file as NaN, which a mean would skip. Through this store it is an error."""

from collections.abc import Mapping
from typing import Any, Self

from zarr.abc.store import Store
from zarr.storage import WrapperStore

from sweeplab.errors import StoreError

REPAIR = "Run `sweeplab repair` on the cube, and then the same sweep again."


class DamageError(StoreError):
    """A file of the cube is lost, or does not hold what was written."""


class WholeCube(WrapperStore[Store]):
    def __init__(self, store: Store, address: str, attrs: Mapping[str, Any]) -> None:
        super().__init__(store)
        self._address, self._attrs = address, {key: attrs[key] for key in ("axes", "results")}

    def with_read_only(self, read_only: bool = False) -> Self:
        return type(self)(self._store.with_read_only(read_only), self._address, self._attrs)

    async def get(self, key: str, *args: Any, **options: Any) -> Any:
        found = await self._store.get(key, *args, **options)
        if found is not None or not await self._was_written(key):
            return found
        # A running sweep may have finished this chunk between the two looks.
        if (found := await self._store.get(key, *args, **options)) is None:
            is_result = key.partition("/")[0] in self._attrs["results"]
            remedy = REPAIR if is_result else "Copy the cube again, or overwrite it."
            raise DamageError(f"{self._address} has lost its file {key}. {remedy}")
        return found

    async def _was_written(self, key: str) -> bool:
        name, _, file = key.partition("/")
        if name in ("status", "failure") or not file or file.endswith(".json"):
            return False
        if name not in self._attrs["results"]:
            return True  # labels and arguments are written whole
        # Every result is written before its status, but only as far as `time` then reached.
        parts, leading = file.split("."), 1 + len(self._attrs["axes"])
        is_first = set(parts[leading:]) <= {"0"}
        return is_first and await self._store.exists(f"status/{'.'.join(parts[:leading])}")
