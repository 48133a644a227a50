"""`sweep`: run an analysis over a grid, into a cube."""

import math
import numbers
import os
import sys
import uuid
from collections.abc import Callable, Collection, Mapping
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
from sweeplab.engine.progress import progress_bar
from sweeplab.engine.recheck import Recheck
from sweeplab.engine.task import Job, Runner
from sweeplab.engine.vigil import vigil
from sweeplab.engine.witnesses import choose_witnesses
from sweeplab.engine.workers import Workers, sharing
from sweeplab.errors import InputError
from sweeplab.store.addresses import locate
from sweeplab.store.layout import FAILED, PENDING, read_root, refuse_foreign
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
    extend: bool = False,
    keep: bool = False,
    unchecked: str | Collection[str] = (),
    timeout: float | None = None,
    progress: bool = True,
    chunks: Any = "auto",
) -> xr.Dataset:
    """Run an analysis on every cell of a grid.

    Parameters
    ----------
    analysis : callable
        Takes its arguments by name, and returns a dict or an `xarray.Dataset`.
    grid : dict, optional
        A list, range or array is an axis; `Cases` or a DataFrame is an axis of cases; anything
        else is the same for every cell.
    inputs : xarray.Dataset, optional
        An earlier cube, or a reduction of one. It adds its axes, and passes its results on by name.
    group_by : str, optional
        A field of the cases. The analysis gets all cases that share it at once.
    store : str or path, optional
        A folder or an s3:// address. Running again computes only new, pending and failed cells.
        First it computes a few finished cells of your own function again, and refuses a cube that
        they contradict, or that holds results of other code, arguments or data.
    workers : int, optional
        Processes of a local cluster; by default one a core. With 1, cells run in this process. So
        does a built-in analysis by default, until a cluster is worth its start.
    client : distributed.Client, str or callable, optional
        A Dask client, a scheduler's address, or a function that returns a client.
    overwrite : bool
        Replace the cube in `store`, once a first cell has succeeded.
    extend : bool
        Compute again the cells whose dated series have gained later rows, and keep the others.
        A series whose earlier rows have changed is refused, as it is without `extend`.
    keep : bool
        Go on after an edit to the code or its files, if a larger sample of finished cells agrees.
    unchecked : str or list of str
        Results that are not meant to repeat, such as a host's name, and are never compared.
    timeout : float, optional
        Seconds after which a cell fails, even inside compiled code.
    progress : bool
        Show a progress bar, or a line now and then in a log.
    chunks
        As in `open`.

    Returns
    -------
    xarray.Dataset
        The grid's cells, with sorted axes and with cases in the order given: each result, `status`
        and `failure`. With a `store` it is lazy, and `open` gives all that the store holds.

    Examples
    --------
    >>> cube = sweep(lambda x: {"y": x**2}, {"x": [1, 2, 3]}, workers=1)
    >>> float(cube.y.sel(x=3))
    9.0
    """
    names = [unchecked] if isinstance(unchecked, str) else [*unchecked]
    if isinstance(client, Workers):
        keep, names = keep or client.policy.keep, [*names, *client.policy.unchecked]
        timeout = client.policy.timeout if timeout is None else timeout
    if timeout is not None and not (isinstance(timeout, numbers.Real) and timeout > 0):
        raise InputError(f"timeout must be a positive number of seconds, not {timeout!r}.")
    if keep and overwrite:
        raise InputError("Give either keep or overwrite, not both.")
    team, start = sharing(workers, client), Start.now()
    checked = checked_grid(analysis, grid or {}, inputs, group_by)
    location, token = locate(store), uuid.uuid4().hex
    # Refuse a folder that is no cube of ours, before the lock is put in it.
    if (root := read_root(location)) and not overwrite:
        refuse_foreign(location, root)
    with location.lock(token), team as chosen:
        plan = Plan(analysis, checked, location, overwrite, names, extend)
        is_own, key = (
            not spec_of(analysis).is_built_in,
            (location.address, plan.attrs["code_fingerprint"]),
        )
        is_due = plan.edits or (is_own and key not in chosen.checked)
        witnesses = (
            choose_witnesses(plan, keep and bool(plan.edits)) if plan.stored and is_due else None
        )
        is_watched = is_own and (store is not None or not chosen.is_local)
        job = Job(
            analysis,
            checked,
            plan.positions,
            token,
            start,
            is_watched,
            witnesses.grid if witnesses else None,
        )
        runner, title = Runner(job, location), plan.attrs["analysis"].rpartition(".")[2]
        try:
            with (
                progress_bar(title, plan.left, progress and plan.left > 0) as advance,
                chosen.pool(plan, runner, timeout is not None) as pool,
            ):
                driver = Driver(plan, runner, pool, advance, _say, timeout or math.inf)
                with vigil(driver.dispatcher, _say):
                    if witnesses:
                        Recheck(witnesses, driver.dispatcher, driver.ledger, _say).run(keep)
                    driver.run()
        except KeyboardInterrupt:
            if store is not None:
                again = "Run it again, without overwrite," if overwrite else "Run it again"
                _say(f"Stopped. Finished cells are in {location.address}. {again} to go on.")
            raise
        if is_own and store is not None and plan.left:
            plan.refuse_if_files_changed(start)
        chosen.checked.add(key)
        cube = open_location(location, chunks, plan.part(driver.ledger.schema))
    if driver.ledger.failed and progress:
        count = f"{driver.ledger.failed:,} of {plan.left:,}"
        _say(f"{count} cells failed. sweeplab.failures(cube) or `sweeplab status` says why.")
    return cube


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
    extend: bool = False,
    keep: bool = False,
) -> Estimate:
    """Time a few cells in this process, and say what the sweep would cost. Nothing is stored."""
    checked = checked_grid(analysis, grid or {}, inputs, group_by)
    plan = Plan(analysis, checked, locate(store), overwrite, extend=extend)
    plan.unchecked |= {*plan.notes.get("unchecked", ())}  # the sweep itself asks for their names
    witnesses = choose_witnesses(plan, keep) if plan.edits else None
    job = Job(
        analysis,
        checked,
        plan.positions,
        "",
        Start.now(),
        False,
        witnesses.grid if witnesses else None,
    )
    driver = Driver(plan, runner := Runner(job, None), InProcess(runner))
    if witnesses:
        Recheck(witnesses, driver.dispatcher, driver.ledger, lambda message: None).run(keep)
    if not plan.left:
        return Estimate(checked.size, 0, 0.0, 0)
    driver.status[driver.status == FAILED] = PENDING
    driver.probe.find_schema()
    driver.probe.find_pace()
    driver.ledger.refuse_if_too_large()
    calls = len(checked.leaders(np.arange(checked.size))) / checked.size if group_by else 1
    size = driver.ledger.schema.bytes_per_cell if driver.ledger.schema else 1
    return Estimate(
        checked.size, plan.left, plan.left * calls * driver.pace.typical, plan.left * size
    )
