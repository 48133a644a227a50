"""The open series behind `assets("long")`, pinned by commit and checksum, and kept in a cache."""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import platformdirs

from sweeplab.errors import SweeplabError, unknown_name

TIMEOUT_SECONDS = 20  # of silence, not for the whole file
RETRIES = 2


class Pin(NamedTuple):
    repository: str
    commit: str
    path: str
    sha256: str

    @property
    def url(self) -> str:
        return f"https://raw.githubusercontent.com/{self.repository}/{self.commit}/{self.path}"


PINS = {
    "eia_brent_daily.csv": Pin(
        "datasets/oil-prices",
        "2d75ce3a792c2f152619c10272e86052be3a8390",
        "data/brent-daily.csv",
        "b5908edde7a195aca26d8bcc9993c38899fa579b0415796616a1469eee0d4dd4",
    ),
    "eia_henry_hub_daily.csv": Pin(
        "datasets/natural-gas",
        "f7771269b6241e01e6b88408da03723029e2e82d",
        "data/daily.csv",
        "f0ecf69a093f7e6053a9cbba07053a54adf85bd4c23dd1994f0732d4770905da",
    ),
    "eia_wti_daily.csv": Pin(
        "datasets/oil-prices",
        "2d75ce3a792c2f152619c10272e86052be3a8390",
        "data/wti-daily.csv",
        "e296634680fca6c045838d4c07a174383386efa8b657adb7ece4cc7464ef49a8",
    ),
    "fed_fx_daily_1971_2017.csv": Pin(
        "datasets/exchange-rates",
        "4eb22d3e74d92fa1b37f98854fcaab3feccad055",
        "data/daily.csv",
        "7d421ce778bf364f9e10154215147a9dd0bdcf1c2ebcad4427f5f1d69d9514c9",
    ),
    "fed_fx_monthly.csv": Pin(
        "datasets/exchange-rates",
        "fa7d949956d1db1d21102654b1f40d64d2568677",
        "data/monthly.csv",
        "c2b361928844addcbfe07d2cdd99bc0168062e33f40abebcf80a91d12c258c70",
    ),
    "fed_us10y_monthly.csv": Pin(
        "datasets/bond-yields-us-10y",
        "d7a459ca265d7c051de35c2617b9ebe33518a0f9",
        "data/monthly.csv",
        "bae3175414d6c36933311baa7724b237ee5b0998a3d3e744a3873c19a1e95d52",
    ),
    "gold_monthly.csv": Pin(
        "datasets/gold-prices",
        "d02264e9b728c1c0c9ecd5b74d141ef6113f752e",
        "data/monthly.csv",
        "afcb15f04abc1da9d4aed11d7582f2954b7d3f3d3f191ef2629e596cdba9cab1",
    ),
    "shiller_sp500.csv": Pin(
        "datasets/s-and-p-500",
        "f23898667d8764ea9e8a641b0b41487437e33b39",
        "data/data.csv",
        "28d16941c581bda9bdcae4e0f9e3cc4b61204f8484e8c2249abdde2efe2cc3c4",
    ),
    "us_cpi_monthly.csv": Pin(
        "datasets/cpi-us",
        "a1f785a423e22924ef9a438f8996130b1d00374f",
        "data/cpiai.csv",
        "cd0387b988df1487f7c55d7485105155db91ff29d2f7e87e89d39ea3af7b510a",
    ),
    "worldbank_pink_sheet.xlsx": Pin(
        "datasets/gold-prices",
        "1f122532465e2f49f959aea09adf4e5abb89f93f",
        "cache/monthly.xls",
        "2db583364c7ff7e52ba4635e7cad2e6848176fa0440ba288bd432128c265b8c8",
    ),
}


def cache_folder() -> Path:
    """Where the downloaded files are kept."""
    root = os.environ.get("SWEEPLAB_CACHE") or platformdirs.user_cache_dir("sweeplab")
    return Path(root).expanduser() / "data"


def fetch(names: Iterable[str] | None = None) -> dict[str, Path]:
    """Download the open series that the cache lacks, and return every file's path by its name.

    SWEEPLAB_MIRROR is the address of a folder that serves them under these names, if not GitHub.
    """
    import pooch

    wanted = list(PINS if names is None else [names] if isinstance(names, str) else names)
    for name in wanted:
        if name not in PINS:
            raise unknown_name("file", name, PINS)
    mirror = os.environ.get("SWEEPLAB_MIRROR")
    folder = cache_folder()
    urls = {name: f"{mirror.rstrip('/')}/{name}" if mirror else PINS[name].url for name in wanted}
    hashes = {name: PINS[name].sha256 for name in wanted}
    cache = pooch.create(folder, "", registry=hashes, urls=urls, retry_if_failed=RETRIES)

    def is_cached(name: str) -> bool:
        with contextlib.suppress(OSError):
            return bool(pooch.file_hash(str(folder / name)) == hashes[name])
        return False

    lacking = [name for name in wanted if not is_cached(name)]  # a full cache may be read-only
    for done, name in enumerate(lacking):
        try:
            folder.mkdir(parents=True, exist_ok=True)
            # Pooch takes no lock, and on Windows it overwrites a rival's finished file in place.
            with filelock.FileLock(folder / ".lock"):
                cache.fetch(name, _share, pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS))
        except (OSError, ValueError) as error:
            listed = "".join(f"\n  {other}  from  {urls[other]}" for other in lacking[done:])
            raise SweeplabError(
                f"Could not download {name}: {_cause(error)}. Try again, or put these files, "
                f"unedited, in {folder} (SWEEPLAB_CACHE moves that folder):{listed}"
            ) from None
    return {name: folder / name for name in wanted}


def _share(file: str, action: str, _: object) -> None:
    """Pooch's files are private to their owner; let whoever may read the folder read them."""
    if action != "fetch":
        with contextlib.suppress(OSError):  # some network drives have no permissions
            Path(file).chmod(Path(file).parent.stat().st_mode & 0o644)


def _cause(error: Exception) -> str:
    from requests import exceptions

    if isinstance(error, exceptions.HTTPError) and error.response is not None:
        return f"the server answered {error.response.status_code} {error.response.reason}"
    causes: dict[Any, str] = {
        exceptions.SSLError: f"no secure connection could be made ({error})",
        exceptions.ProxyError: "the proxy cannot be reached",
        exceptions.ReadTimeout: f"the server was silent for {TIMEOUT_SECONDS} seconds",
        exceptions.ChunkedEncodingError: "the connection broke off",
        exceptions.ConnectionError: "the server does not answer, so this machine may be offline",
        (exceptions.MissingSchema, exceptions.InvalidSchema): "SWEEPLAB_MIRROR is no web address",
        exceptions.RequestException: str(error),
        OSError: f"the cache cannot be used ({error})",
        ValueError: "what arrived does not match its checksum",
    }
    return next(cause for kind, cause in causes.items() if isinstance(error, kind))
