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

from sweeplab.contract import documented, spec_of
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


@documented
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
    """Run an analysis on every cell of a grid, and collect the results in a cube.

    A cell is one combination of the arguments. An exception fails only its own cell.

    Parameters
    ----------
    analysis : callable
        A function that takes its arguments by name, and returns a dict or an `xarray.Dataset`. It
        may be built in, such as `simulate`, or your own.
    grid : dict, optional
        The arguments, as in ``{"kappa": [0.01, 0.02], "beta": 0.1}``. A list, range or array is an
        axis. `Cases` or a DataFrame is an axis whose cases set several arguments at once. Anything
        else is the same for every cell.
    inputs : xarray.Dataset, optional
        An earlier cube, or a reduction of one. The sweep takes its axes, and passes its results to
        the arguments of the same names.
    group_by : str, optional
        A field of the cases, such as "asset_class". The analysis is called once for all the cases
        that share it.
    store : str or path, optional
        A folder or an s3:// address, such as "map.zarr". With None, the cube stays in memory.
        Running again computes only new, pending and failed cells. It first computes a few finished
        cells of your own function again, and refuses a cube that they contradict, or that holds
        results of other code, arguments or data.
    workers : int, optional
        The number of processes of a local cluster; by default one a core. With 1, cells run in this
        process. So does a built-in analysis by default, until a cluster is worth its start.
    overwrite : bool
        Replace the cube in `store`, once a first cell has succeeded.
    extend : bool
        Compute again the cells whose dated series have gained later rows, as prices do from month
        to month, and keep the others. A series whose earlier rows have changed is refused.
    keep : bool
        Keep the finished cells after an edit to the code or its files, provided that a larger
        sample of them comes out the same.
    unchecked : str or list of str
        Results that are not meant to repeat, such as a host's name, and are never compared.
    timeout : float, optional
        The seconds after which a cell fails, even inside compiled code. The default is no limit.
    chunks : "auto", dict or None
        How a stored cube is cut into Dask arrays, as in `open`.

    Returns
    -------
    xarray.Dataset
        The grid's cells, with sorted axes and with cases in the order given. Beside the results,
        `status` is 0 for a pending cell, 1 for a done one and 2 for a failed one, and `failure`
        says why. With a `store` the arrays are read lazily, and `open` gives all that it holds.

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
    """Say what a sweep would cost, by timing a few of its cells in this process.

    Nothing is stored. A grid or a store that `sweep` would refuse is refused here too.

    Parameters
    ----------
    analysis : callable
        The function to sweep.
    grid : dict, optional
        Its arguments, as in `sweep`: a list is an axis, and one value is the same for every cell.
    inputs : xarray.Dataset, optional
        An earlier cube, whose axes and results the sweep starts from.
    group_by : str, optional
        A field of the cases. The analysis gets all cases that share it at once.
    store : str or path, optional
        The cube that the sweep would go on with. Its finished cells cost nothing.
    overwrite : bool
        Count every cell, as if `store` were empty.
    extend : bool
        Count the cells whose series have gained rows, which ``sweep(extend=True)`` computes again.
    keep : bool
        Count on the finished cells being kept through an edit to the code.

    Returns
    -------
    Estimate
        A named tuple. `cells` is the size of the grid, and `left` counts those still to compute.
        `seconds` is their time on one core, and `bytes` their size before compression.

    Examples
    --------
    >>> cost = estimate(lambda x, y: {"z": x * y}, {"x": range(100), "y": range(50)})
    >>> cost.cells, cost.left
    (5000, 5000)
    """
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
