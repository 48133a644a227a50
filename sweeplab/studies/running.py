"""Running a study's sweeps in order, into one folder."""

import functools
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import xarray as xr

from sweeplab.engine.sweep import Estimate, estimate, sweep
from sweeplab.engine.workers import Policy, Workers
from sweeplab.errors import unknown_name
from sweeplab.store.addresses import locate
from sweeplab.store.export import write_whole
from sweeplab.store.layout import read_attrs
from sweeplab.store.location import is_remote
from sweeplab.store.reading import open, tally
from sweeplab.store.selection import select
from sweeplab.studies.entries import in_words, plain
from sweeplab.studies.loading import Study, located
from sweeplab.studies.schema import Link


class Finished(NamedTuple):
    name: str
    address: str
    result: xr.Dataset
    seconds: float


def local_folder(study: str, out: str) -> Path:
    """Where tables and the report go: beside the cubes, unless those are in a bucket."""
    return Path("storage", study) if is_remote(out) else Path(out).expanduser()


def cube_address(out: str, name: str) -> str:
    return f"{out.rstrip('/')}/{name}.zarr" if is_remote(out) else str(Path(out, f"{name}.zarr"))


def _inputs(link: Link, cubes: dict[str, xr.Dataset]) -> xr.Dataset | None:
    if link.inputs is None:
        return None
    cube = select(cubes[link.inputs], plain(link.select))
    for name in link.rename.keys() - cube.variables.keys():
        raise unknown_name("variable to rename", name, cube.variables)
    replaced = set(link.rename.values()) - link.rename.keys()
    return cube.drop_vars(replaced, errors="ignore").rename(link.rename)


def run_study(
    study: Study,
    out: str,
    *,
    workers: int | None = None,
    scheduler: Any = None,
    overwrite: bool = False,
    policy: Policy | None = None,
) -> Iterator[Finished]:
    """Yield each sweep as it ends. They share one cluster, which starts when first needed."""
    cubes: dict[str, xr.Dataset] = {}
    with Workers(workers, scheduler, policy) as shared:
        options: dict[str, Any] = {"client": shared, "overwrite": overwrite}
        for name, step in study.sweeps.items():
            start, address = time.monotonic(), cube_address(out, name)
            with located(f"sweeps.{name}"):
                cubes[name] = sweep(
                    step.analysis,
                    step.grid,
                    inputs=_inputs(step.settings, cubes),
                    group_by=step.settings.group_by,
                    store=address,
                    chunks=None,  # spares the command the import of Dask's arrays
                    **options,
                )
            yield Finished(name, address, cubes[name], time.monotonic() - start)
        for name, exploration in study.explorations.items():
            start, path = time.monotonic(), local_folder(study.name, out) / f"{name}.nc"
            with located(name):
                inputs = _inputs(exploration.settings, cubes)
                store = cube_address(out, f"samples/{name}")
                result = exploration.run(inputs, store=store, **options)
            if (link := exploration.settings).inputs is not None:
                result.attrs["inputs"] = f"{link.inputs}{in_words(link.select)}"
            write_whole(path, functools.partial(result.to_netcdf, engine="h5netcdf"))
            yield Finished(name, str(path), result, time.monotonic() - start)


def estimate_study(
    study: Study, out: str, overwrite: bool, keep: bool = False
) -> Iterator[tuple[str, Estimate | None]]:
    """Yield each sweep's cost, or None where its inputs are not computed yet."""
    cubes: dict[str, xr.Dataset] = {}
    for name, step in study.sweeps.items():
        address = cube_address(out, name)
        if step.settings.inputs is not None and step.settings.inputs not in cubes:
            yield name, None
            continue
        with located(f"sweeps.{name}"):
            cost = estimate(
                step.analysis,
                step.grid,
                inputs=_inputs(step.settings, cubes),
                group_by=step.settings.group_by,
                store=address,
                overwrite=overwrite,
                keep=keep,
            )
        if read_attrs(locate(address)) and tally(cube := open(address)).done:
            cubes[name] = cube
        yield name, cost
