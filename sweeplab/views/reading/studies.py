"""Find the cubes and tables at a path. Nothing that they name is imported or run."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import xarray as xr

from sweeplab.errors import InputError, StoreError
from sweeplab.store import reading
from sweeplab.store.addresses import locate
from sweeplab.store.attributes import for_readers
from sweeplab.store.location import ROOT

PathLike = str | os.PathLike[str]


class NoCubeYetError(StoreError):
    """There is no cube, but a sweep may be about to write one."""


class NothingThereError(NoCubeYetError):
    """Nor is there any sign of a sweep, so the path may be mistyped."""


class Table(NamedTuple):
    title: str
    rows: pd.DataFrame
    note: str = ""


@dataclass
class Study:
    """A study's folder, or a single cube."""

    title: str
    description: str = ""
    addresses: dict[str, str] = field(default_factory=dict)
    table_files: list[tuple[str, Path]] = field(default_factory=list)
    is_cube: bool = False

    def open(self, name: str) -> xr.Dataset:
        address = self.addresses[name]
        if self.is_cube or not address.endswith(".nc"):
            return reading.open(address, chunks=None)
        try:
            data = xr.load_dataset(address, engine="h5netcdf", decode_timedelta=False)
            return data.assign_attrs(for_readers(data.attrs))
        except (OSError, ValueError) as error:
            raise StoreError(f"Cannot read {address}: {error}. Run the study again.") from None

    def open_all(self) -> dict[str, xr.Dataset]:
        return {name: self.open(name) for name in self.addresses}

    def tables(self) -> list[Table]:
        try:
            # Labels such as NA and 007 must stay as they were written.
            return [
                Table(title, pd.read_csv(file, dtype=str, keep_default_na=False))
                for title, file in self.table_files
            ]
        except (OSError, ValueError) as error:
            raise StoreError(f"Cannot read a table: {error}. Run the study again.") from None


@contextmanager
def explaining_damage(path: PathLike) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if "checksum" not in str(error):  # zarr has no error of its own for this
            raise
        raise StoreError(
            f"A chunk of {path} is damaged. Run `sweeplab repair` on the cube, and sweep again."
        ) from error


@contextmanager
def writing(target: Path) -> Iterator[None]:
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}. Choose another path.") from None


def find_study(path: PathLike) -> Study:
    address = os.fspath(path).rstrip("/") or "/"
    folder = Path(address).expanduser()
    if "://" in address and ROOT not in (names := locate(address).children()):
        raise _no_cube(address, names)
    if "://" in address or (folder / ROOT).exists():
        address = address if "://" in address else str(folder)
        name = Path(os.path.abspath(address)).name.removesuffix(".zarr")
        reading.open(address, chunks=None)
        return Study(name, addresses={name: address}, is_cube=True)
    if not folder.exists():
        raise NothingThereError(f"There is nothing at {address}. Give a cube, or a study's folder.")
    found = {
        entry.stem: str(entry)
        for entry in sorted(folder.iterdir() if folder.is_dir() else [])
        if entry.suffix == ".nc" or (entry.suffix == ".zarr" and (entry / ROOT).exists())
    }
    if not found:
        raise _no_cube(address, os.listdir(folder) if folder.is_dir() else [folder.name])
    return _described(folder, found)


def _no_cube(address: str, names: list[str]) -> StoreError:
    """A sweep takes its lock, inside `status`, before it writes a cube."""
    is_remote = "://" in address
    if is_remote and not names:
        return NothingThereError(f"There is no cube at {address}.")
    is_study = not is_remote and any(
        n.endswith(".zarr") and Path(address, n).is_dir() for n in names
    )
    return (NoCubeYetError if is_study or "status" in names or not names else StoreError)(
        f"{address} is not a cube, and holds none. Give a folder that a sweep wrote, "
        "such as storage/quickstart or storage/quickstart/phases.zarr."
    )


def _described(folder: Path, found: dict[str, str]) -> Study:
    file = folder / "study.json"
    try:
        about: Any = json.loads(file.read_bytes()) if file.exists() else {}
        # The study's own cubes come first, and then any that were added to its folder.
        order = [name for name in (*about.get("sweeps", ()), *found) if name in found]
        tables = [
            (str(table.get("title") or table["name"]), (folder / table["file"]).resolve())
            for table in about.get("tables", ())
        ]
    except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
        raise StoreError(f"{file} is damaged ({error}). Run the study again.") from None
    if outside := [table for _, table in tables if not table.is_relative_to(folder.resolve())]:
        raise StoreError(f"{file} names {outside[0]}, which lies outside the study's folder.")
    return Study(
        str(about.get("title") or folder.resolve().name),
        str(about.get("description") or ""),
        {name: found[name] for name in order},
        [(title, table) for title, table in tables if table.exists()],
    )
