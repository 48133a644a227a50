"""A cube in an S3 bucket. Credentials and the endpoint come from the AWS_* variables."""

import contextlib
import math
import os
import re
import threading
import time
import uuid
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from obstore import exceptions
from obstore.store import S3Store
from zarr.storage import ObjectStore

from sweeplab.errors import StoreError
from sweeplab.store.location import DRIVER, MARK, Location

RENEWAL_SECONDS = 1.0
LEASE_SECONDS = 15.0
_TAKEN = (exceptions.AlreadyExistsError, exceptions.PreconditionError)


class _Objects(ObjectStore):  # type: ignore[type-arg]
    """A lazy cube reads through this long after it was opened, and may be sent to workers."""

    def __init__(self, bucket: "Bucket", read_only: bool = False) -> None:
        super().__init__(bucket._client, read_only=read_only)
        self._bucket = bucket

    def with_read_only(self, read_only: bool = False) -> "_Objects":
        return _Objects(self._bucket, read_only)

    async def get(self, *args: Any, **options: Any) -> Any:
        with self._bucket.explaining_errors():
            return await super().get(*args, **options)

    def __reduce__(self) -> Any:  # the client would pickle its credentials
        return _Objects, (self._bucket, self.read_only)


class Bucket(Location):
    """Locked by a lease that its holder keeps renewing. No two clocks are ever compared."""

    def __init__(self, address: str) -> None:
        if re.match(r"s3://[^?]*[:@]|.*\?", address):
            raise StoreError(
                "An s3:// address names only a bucket and a path. "
                "Put credentials in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
            )
        self.address = address.rstrip("/")
        bucket, _, prefix = self.address.removeprefix("s3://").partition("/")
        with self.explaining_errors():
            # Not from_url, which would end the path at a #.
            patience: Any = {"retry_timeout": timedelta(seconds=30)}
            self._client = S3Store(bucket, prefix=prefix or None, retry_config=patience)
        self.store = _Objects(self)

    def __reduce__(self) -> Any:
        return Bucket, (self.address,)

    @contextlib.contextmanager
    def lock(self, token: str) -> Iterator[None]:
        with self.explaining_errors():
            self._take_lease(token)
        finished = threading.Event()
        renewing = threading.Thread(target=self._renew, args=(token, finished), daemon=True)
        renewing.start()
        try:
            yield
        finally:
            finished.set()
            renewing.join()
            with contextlib.suppress(StoreError):
                if self.is_held_by(token):
                    self.remove(DRIVER)

    def _take_lease(self, token: str) -> None:
        mode: Any = "create"
        with contextlib.suppress(FileNotFoundError):
            seen, since = self._client.head(DRIVER)["e_tag"], time.monotonic()
            while time.monotonic() - since < LEASE_SECONDS:
                time.sleep(RENEWAL_SECONDS / 2)
                if self._client.head(DRIVER)["e_tag"] != seen:
                    raise self.busy()
            mode = {"e_tag": seen}
        try:
            self._client.put(DRIVER, token.encode(), mode=mode)
        except _TAKEN:
            raise self.busy() from None
        self._client.put(MARK, b"")

    def _renew(self, token: str, finished: threading.Event) -> None:
        while not finished.wait(RENEWAL_SECONDS):
            # A missed renewal is harmless: every writer checks the lease before it writes.
            with contextlib.suppress(exceptions.BaseError, OSError):
                lease = self._client.get(DRIVER)
                mode: Any = {"e_tag": lease.meta["e_tag"]}
                if bytes(lease.bytes()).startswith(token.encode()):
                    self._client.put(DRIVER, f"{token} {uuid.uuid4()}".encode(), mode=mode)

    def children(self) -> list[str]:
        with self.explaining_errors():
            listing = self._client.list_with_delimiter()
        paths = [*listing["common_prefixes"], *(item["path"] for item in listing["objects"])]
        return [path.rsplit("/", 1)[-1] for path in paths]

    def free_bytes(self) -> float:
        return math.inf

    @contextlib.contextmanager
    def explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except (exceptions.BaseError, OSError) as error:
            # A server's answer can quote the key or the signature, so only its code is shown.
            code = re.search(r"<Code>(\w+)</Code>", str(error))
            cause = code[1] if code else re.split(r"<|\n", str(error))[0]
            for name, secret in os.environ.items():
                if secret and re.fullmatch(r"AWS_\w*(KEY|KEY_ID|TOKEN)", name):
                    cause = cause.replace(secret, "…")
            raise StoreError(
                f"Cannot use {self.address}: {cause}. Finished cells are kept. Check the bucket, "
                "AWS_ENDPOINT_URL and the credentials, then run the same sweep again."
            ) from None
