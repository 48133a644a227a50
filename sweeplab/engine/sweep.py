"""`sweep`: run an analysis over a grid, into a cube."""

import os
import sys
import uuid
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import xarray as xr

from sweeplab.contract import spec_of
from sweeplab.engine.calls import Caller
from sweeplab.engine.driver import Driver
from sweeplab.engine.entries import build_grid
from sweeplab.engine.files_read import Start
from sweeplab.engine.grid import Grid
from sweeplab.engine.plan import Plan
from sweeplab.engine.pools import InProcess
from sweeplab.engine.probe import Probe
from sweeplab.engine.progress import progress_bar
from sweeplab.engine.task import Job, Runner
from sweeplab.engine.workers import Workers, sharing
from sweeplab.store.layout import read_attrs
from sweeplab.store.location import locate
from sweeplab.store.reading import open_location

if TYPE_CHECKING:
    from distributed import Client


def sweep(
    analysis: Callable[..., Any],
    grid: Mapping[str, Any] | None = None,
    *,
    inputs: xr.Dataset | None = None,
    group_by: str | None = None,
    store: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    client: "Client | str | Callable[[], Client] | Workers | None" = None,
    overwrite: bool = False,
    progress: bool = True,
    chunks: Any = "auto",
) -> xr.Dataset:
    """Run `analysis` on every cell of `grid`, and return the cube.

    In `grid`, a list, range or array is an axis, `Cases` or a DataFrame is an axis of cases, and
    anything else is fixed. `inputs` adds an earlier cube's axes, and passes its results on by
    name. `group_by` hands the analysis all cases that share that field at once.

    With a `store` (a folder or an s3:// address) the cube is lazy, and running again computes only
    new, pending and failed cells. A cube of other code or data is refused, unless `overwrite`.

    Cells run on `client` (a Dask client, a scheduler's address, or a function that returns a
    client), or else on a local cluster of `workers` processes. `workers=1` runs in this process,
    as does a built-in analysis by default, until a cluster is worth its start. `chunks` is as in
    `open`.
    """
    team, start = sharing(workers, client), Start.now()
    is_watched = store is not None and not spec_of(analysis).is_built_in
    checked = checked_grid(analysis, grid or {}, inputs, group_by)
    location, token = locate(store), uuid.uuid4().hex
    read_attrs(location)  # refuses a folder that is no cube, before the lock is put in it
    with location.lock(token):
        plan = Plan(analysis, checked, location, overwrite)
        runner = Runner(Job(analysis, checked, plan.positions, token, start, is_watched), location)
        title = plan.attrs["analysis"].rpartition(".")[2]
        try:
            with (
                progress_bar(title, plan.left, progress and plan.left > 0) as advance,
                team as chosen,
                chosen.pool(plan, runner) as pool,
            ):
                (driver := Driver(plan, runner, pool)).run(advance)
        except KeyboardInterrupt:
            if store is not None:
                again = "Run it again, without overwrite," if overwrite else "Run it again"
                _say(f"Stopped. Finished cells are in {location.address}. {again} to go on.")
            raise
        if is_watched and plan.left:
            plan.refuse_if_files_changed(start)
    if driver.failed and progress:
        count = f"{driver.failed:,} of {plan.left:,}"
        _say(f"{count} cells failed. sweeplab.failures(cube) or `sweeplab status` says why.")
    return open_location(location, chunks)


def _say(message: str) -> None:
    print(message, file=sys.stderr)


def checked_grid(
    analysis: Callable[..., Any],
    entries: Mapping[str, Any],
    inputs: xr.Dataset | None = None,
    group_by: str | None = None,
) -> Grid:
    """Refuse whatever can be known to be wrong before any work starts."""
    grid = build_grid(analysis, entries, inputs, group_by)
    Caller(analysis, grid).check_beforehand()
    return grid


class Estimate(NamedTuple):
    cells: int
    left: int  # not done yet
    seconds: float  # on one core
    bytes: int  # before compression


def estimate(
    analysis: Callable[..., Any],
    grid: Mapping[str, Any] | None = None,
    *,
    inputs: xr.Dataset | None = None,
    group_by: str | None = None,
    store: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
) -> Estimate:
    """Time a few cells in this process, and say what the sweep would cost. Nothing is stored."""
    checked = checked_grid(analysis, grid or {}, inputs, group_by)
    plan = Plan(analysis, checked, locate(store), overwrite)
    runner = Runner(Job(analysis, checked, plan.positions, "", Start.now()), None)
    driver = Driver(plan, runner, InProcess(runner))
    if not driver.left:
        return Estimate(checked.size, 0, 0.0, 0)
    schema = Probe(driver.dispatcher).run()
    driver.refuse_if_too_large(schema)
    calls = len(checked.leaders(np.arange(checked.size))) / checked.size if group_by else 1
    seconds = driver.left * calls * driver.dispatcher.pace.seconds_per_cell
    return Estimate(checked.size, driver.left, seconds, driver.left * schema.bytes_per_cell)
