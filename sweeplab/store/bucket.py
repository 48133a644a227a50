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


class Bucket(Location):
    """Locked by a lease that its holder keeps renewing. No two clocks are ever compared."""

    def __init__(self, address: str) -> None:
        if re.match(r"s3://[^?]*[:@]|.*\?", address):
            raise StoreError(
                "An s3:// address names only a bucket and a path. "
                "Put credentials in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
            )
        self.address = address.rstrip("/")
        with self.explaining_errors():
            self._client = S3Store.from_url(
                self.address, retry_config={"retry_timeout": timedelta(seconds=30)}
            )
        self.store = ObjectStore(self._client)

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
