"""`sweep`: run an analysis over a grid, into a cube."""

import contextlib
import os
import sys
import uuid
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import xarray as xr

from sweeplab.engine.calls import Caller
from sweeplab.engine.driver import Driver
from sweeplab.engine.entries import build_grid
from sweeplab.engine.grid import Grid
from sweeplab.engine.plan import Plan
from sweeplab.engine.pools import InProcess, Pool
from sweeplab.engine.probe import Probe
from sweeplab.engine.progress import progress_bar
from sweeplab.engine.task import Hand, Job
from sweeplab.errors import InputError
from sweeplab.store.layout import DONE, read_attrs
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
    client: "Client | str | Callable[[], Client] | None" = None,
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
    client), or else on a local cluster of `workers` processes. `workers=1` runs in this process.
    `chunks` is `open`'s.
    """
    check_workers(workers, client)
    checked = checked_grid(analysis, grid or {}, inputs, group_by)
    location, token = locate(store), uuid.uuid4().hex
    read_attrs(location)  # refuses a folder that is no cube, before the lock is put in it
    with location.lock(token):
        plan = Plan(analysis, checked, location, overwrite)
        hand = Hand(Job(analysis, checked, plan.positions, token), location)
        left = int(np.count_nonzero(plan.status != DONE))
        failed = 0
        try:
            with (
                progress_bar(
                    plan.attrs["analysis"].rpartition(".")[2], left, progress and left > 0
                ) as show,
                _pool(plan, hand, 1 if not left else workers, client if left else None) as pool,
            ):

                def advance(newly_done: int, newly_failed: int) -> None:
                    nonlocal failed
                    failed += newly_failed
                    show(newly_done, newly_failed)

                Driver(plan, hand, pool).run(advance)
        except KeyboardInterrupt:
            if store is not None:
                again = "Run it again, without overwrite," if overwrite else "Run it again"
                _say(f"Stopped. Finished cells are in {location.address}. {again} to go on.")
            raise
    if failed and progress:
        _say(f"{failed:,} of {left:,} cells failed. sweeplab.failures(cube) lists them, with why.")
    return open_location(location, chunks)


def _say(message: str) -> None:
    print(message, file=sys.stderr)


def check_workers(workers: int | None, client: object) -> None:
    if workers is not None and client is not None:
        raise InputError("Give either a number of workers or a cluster, not both.")
    if workers is not None and (not isinstance(workers, int | np.integer) or workers < 1):
        raise InputError(f"workers must be a whole number from 1 up, not {workers!r}.")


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


@contextlib.contextmanager
def _pool(plan: Plan, hand: Hand, workers: int | None, client: Any) -> Iterator[Pool]:
    if workers == 1:
        yield InProcess(hand)
        return
    from sweeplab.engine.cluster import connect
    from sweeplab.engine.dask_pool import DaskPool, pack

    parcel = pack(hand.job, plan.code, plan.location)
    with connect(client, workers) as connected, DaskPool(connected, parcel) as pool:
        yield pool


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
    hand = Hand(Job(analysis, checked, plan.positions, ""), None)
    driver = Driver(plan, hand, InProcess(hand))
    if not driver.left:
        return Estimate(checked.size, 0, 0.0, 0)
    schema = Probe(driver.dispatcher).run()
    driver.refuse_if_too_large(schema)
    calls = len(checked.leaders(np.arange(checked.size))) / checked.size if group_by else 1
    seconds = driver.left * calls * driver.dispatcher.pace.seconds_per_cell
    return Estimate(checked.size, driver.left, seconds, driver.left * schema.bytes_per_cell)
