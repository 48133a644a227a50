"""A cube in an S3 bucket. Credentials and the endpoint come from AWS's variables and files."""

import asyncio
import contextlib
import functools
import math
import os
import re
import time
import uuid
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from obstore import exceptions
from obstore.store import S3Store
from zarr.abc.buffer import Buffer
from zarr.storage import ObjectStore

from sweeplab.errors import StoreError
from sweeplab.store import lease
from sweeplab.store.location import DRIVER, MARK, Location
from sweeplab.store.profiles import profile_options

# S3 also answers so when two requests merely overlap, and then asks for another try.
_REFUSED = (exceptions.AlreadyExistsError, exceptions.PreconditionError, FileNotFoundError)
_PAUSES = (0.0, 0.1, 0.3, 1.0, 2.0)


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

    async def set(self, key: str, value: Buffer) -> None:
        """Replace only the version that was there while the lease was still ours.

        A process can be stopped between any check and its write, so the server has to decide.
        """
        client, content = self._bucket._client, value.as_buffer_like()
        for pause in _PAUSES:
            await asyncio.sleep(pause)
            mode: Any = "create"
            with contextlib.suppress(FileNotFoundError):
                mode = {"e_tag": (await client.head_async(key))["e_tag"]}
            if not await self._is_held():
                break
            with contextlib.suppress(*_REFUSED):
                await client.put_async(key, content, mode=mode)
                if mode != "create" or await self._is_held():
                    return
                # The next driver had no file of this name, and must not find ours.
                if bytes(await (await client.get_async(key)).bytes_async()) == bytes(content):
                    await client.delete_async(key)
        raise self._bucket.busy()

    async def _is_held(self) -> bool:
        if (token := self._bucket.token) is None:
            return True
        with contextlib.suppress(FileNotFoundError):
            found = await self._bucket._client.get_async(DRIVER)
            return bytes(await found.bytes_async()).startswith(token.encode())
        return False

    def __reduce__(self) -> Any:  # the client would pickle its credentials
        return _Objects, (self._bucket, self.read_only)


class Bucket(Location):
    """Locked by a lease, and guarded by conditional writes."""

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
            options = {"retry_config": patience, **profile_options()}
            self._client = S3Store(bucket, prefix=prefix or None, **options)
        self.store = _Objects(self)

    def __reduce__(self) -> Any:
        return Bucket, (self.address,)

    @contextlib.contextmanager
    def lock(self, token: str) -> Iterator[None]:
        self.write_for(token)
        try:
            with self.explaining_errors():
                self._require_conditional_writes()
                self._take_lease(token)
            with lease.renewing(functools.partial(self._renew, token)):
                yield
        finally:
            with contextlib.suppress(StoreError):
                self.remove(DRIVER)

    def _require_conditional_writes(self) -> None:
        self._client.put(MARK, b"")
        modes: Any = ("create", {"e_tag": f'"{uuid.uuid4().hex}"'})
        for mode in modes:
            with contextlib.suppress(*_REFUSED):
                self._client.put(MARK, b"", mode=mode)
                raise StoreError(
                    f"The server of {self.address} ignores conditional writes, so it cannot keep "
                    "two sweeps apart. Upgrade it, or sweep into a folder and upload that."
                )

    def _version(self) -> str | None:
        with contextlib.suppress(FileNotFoundError):
            return self._client.head(DRIVER)["e_tag"]
        return None

    def _take_lease(self, token: str) -> None:
        if lease.is_renewed(self._version, seen := self._version()):
            raise self.busy()
        for pause in _PAUSES:
            time.sleep(pause)
            if (now := self._version()) not in (seen, None):
                break
            mode: Any = "create" if now is None else {"e_tag": now}
            with contextlib.suppress(*_REFUSED):
                self._client.put(DRIVER, token.encode(), mode=mode)
                break
        self.require_lock()

    def _renew(self, token: str) -> None:
        async def renew() -> None:
            held = await self._client.get_async(DRIVER)
            mode: Any = {"e_tag": held.meta["e_tag"]}
            if bytes(await held.bytes_async()).startswith(token.encode()):
                await self._client.put_async(DRIVER, f"{token} {uuid.uuid4()}".encode(), mode=mode)

        # One that stalls is given up in time for several more.
        self.together([asyncio.wait_for(renew(), lease.LEASE_SECONDS / 5)])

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
