"""From what a user gives as `store` to a location."""

import os
import re

from sweeplab.errors import StoreError
from sweeplab.store.folder import Folder
from sweeplab.store.location import Location, Memory, is_remote


def locate(store: str | os.PathLike[str] | None) -> Location:
    """Return the location of a path, of an s3:// address, or of a cube that stays in memory."""
    if store is None:
        return Memory()
    address = os.fspath(store)
    if is_remote(address):
        from sweeplab.store.bucket import Bucket  # obstore is slow to import

        return Bucket(address)
    if scheme := re.match(r"\w+://", address):
        raise StoreError(f"A store is a folder or an s3:// address, not {scheme[0]}.")
    return Folder(address)
