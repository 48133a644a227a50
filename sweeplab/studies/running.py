"""Running a study's sweeps in order, into one folder."""

import contextlib
import functools
import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import xarray as xr

from sweeplab.engine.sweep import Estimate, check_workers, estimate, sweep
from sweeplab.errors import unknown_name
from sweeplab.store.export import write_table
from sweeplab.store.layout import read_attrs
from sweeplab.store.location import locate
from sweeplab.store.reading import open, tally
from sweeplab.store.selection import as_table, select
from sweeplab.studies.entries import plain
from sweeplab.studies.loading import Study, SweepStep, located


class Finished(NamedTuple):
    name: str
    address: str
    result: xr.Dataset
    seconds: float


def is_remote(out: str) -> bool:
    return out.startswith("s3://")


def local_folder(study: Study, out: str) -> Path:
    """Where tables and the report go: beside the cubes, unless those are in a bucket."""
    return Path("storage", study.name) if is_remote(out) else Path(out).expanduser()


def _address(out: str, name: str) -> str:
    return f"{out.rstrip('/')}/{name}.zarr" if is_remote(out) else str(Path(out, f"{name}.zarr"))


def _inputs(step: SweepStep, cubes: dict[str, xr.Dataset]) -> xr.Dataset | None:
    if step.settings.inputs is None:
        return None
    cube = select(cubes[step.settings.inputs], plain(step.settings.select))
    for name in step.settings.rename.keys() - cube.variables.keys():
        raise unknown_name("variable to rename", name, cube.variables)
    replaced = set(step.settings.rename.values()) - step.settings.rename.keys()
    return cube.drop_vars(replaced, errors="ignore").rename(step.settings.rename)


def run_study(
    study: Study,
    out: str,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
) -> Iterator[Finished]:
    """Yield each sweep as it ends. They share one cluster, which starts when first needed."""
    check_workers(workers, scheduler)
    cubes: dict[str, xr.Dataset] = {}
    with contextlib.ExitStack() as stack:

        @functools.cache
        def client() -> Any:
            from sweeplab.engine.cluster import connect

            return stack.enter_context(connect(scheduler, workers))

        options: dict[str, Any] = {"workers": 1} if workers == 1 else {"client": client}
        options["overwrite"] = overwrite
        for name, step in study.sweeps.items():
            start, address = time.monotonic(), _address(out, name)
            with located(f"sweeps.{name}"):
                cubes[name] = sweep(
                    step.analysis,
                    step.grid,
                    inputs=_inputs(step, cubes),
                    group_by=step.settings.group_by,
                    store=address,
                    chunks=None,  # spares the command the import of Dask's arrays
                    **options,
                )
            yield Finished(name, address, cubes[name], time.monotonic() - start)
        for name, exploration in study.explorations.items():
            start, path = time.monotonic(), local_folder(study, out) / f"{name}.nc"
            with located(name):
                result = exploration.explore(
                    exploration.analysis,
                    **exploration.options | options | {"store": _address(out, f"samples/{name}")},
                )
            path.parent.mkdir(parents=True, exist_ok=True)
            result.to_netcdf(path, engine="h5netcdf")
            yield Finished(name, str(path), result, time.monotonic() - start)


def estimate_study(
    study: Study, out: str, overwrite: bool
) -> Iterator[tuple[str, Estimate | None]]:
    """Yield each sweep's cost, or None where its inputs are not computed yet."""
    cubes: dict[str, xr.Dataset] = {}
    for name, step in study.sweeps.items():
        address = _address(out, name)
        if step.settings.inputs is not None and step.settings.inputs not in cubes:
            yield name, None
            continue
        with located(f"sweeps.{name}"):
            cost = estimate(
                step.analysis,
                step.grid,
                inputs=_inputs(step, cubes),
                group_by=step.settings.group_by,
                store=address,
                overwrite=overwrite,
            )
        if read_attrs(locate(address)) and tally(cube := open(address)).done:
            cubes[name] = cube
        yield name, cost


def write_tables(
    study: Study, results: dict[str, xr.Dataset], out: str
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Save each table as CSV, and the study's contents as `study.json`. Yield titles and tables."""
    folder, tables = local_folder(study, out), study.file.tables
    folder.mkdir(parents=True, exist_ok=True)
    listed: list[dict[str, str]] = []
    contents = {
        "title": study.file.title or study.name,
        "description": study.file.description,
        "sweeps": [*study.sweeps, *study.explorations],
        "tables": listed,
    }
    try:
        for name, table in tables.items():
            with located(f"tables.{name}"):
                result = results[table.sweep]
                if name in study.summaries:
                    result = study.summaries[name](result)
                # An estimate's caveats also bear on whatever was computed from it.
                is_chained = "flags" in table.columns and "input_flags" in result.coords
                columns = [*table.columns, *(["input_flags"] if is_chained else [])]
                frame = as_table(select(result, plain(table.select)), columns)
            write_table([frame], folder / f"{name}.csv")
            listed.append({"name": name, "title": table.title or name, "file": f"{name}.csv"})
            yield table.title or name, frame
    finally:
        (folder / "study.json").write_text(json.dumps(contents, indent=1), encoding="utf-8")
