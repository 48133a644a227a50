"""What is known of a study's cubes before they exist, so that a mistake costs no work."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import xarray as xr

from sweeplab.contract import Cases
from sweeplab.contract.functions import analysis, check_arguments, spec_of
from sweeplab.engine.entries import check_entries, defaults_of
from sweeplab.engine.sweep import checked_grid
from sweeplab.errors import unknown_name
from sweeplab.store.selection import select
from sweeplab.studies.entries import plain
from sweeplab.studies.schema import Sweep


class Outline(NamedTuple):
    axes: dict[str, Any]  # the labels of those that the grids set
    names: set[str] | None  # all that the cube could hold; unknown for a plain function

    def check(self, labels: Mapping[str, Any], names: Iterable[str]) -> None:
        """Refuse a selection or a name that the cube cannot have."""
        on_axes = {axis: label for axis, label in labels.items() if axis in self.axes}
        select(xr.Dataset(coords=self.axes), plain(on_axes))
        for name in (*labels, *names):
            if self.names is not None and name.removesuffix("_used") not in self.names:
                raise unknown_name("axis or result", name, sorted(self.names))


def checked_outline(
    function: Callable[..., Any], entries: dict[str, Any], sweep: Sweep, inputs: Outline | None
) -> Outline:
    if inputs is None:
        grid = checked_grid(function, entries, group_by=sweep.group_by)
    else:
        inputs.check(sweep.select, sweep.rename)
        check_entries(function, entries)
        grid = checked_grid(_before_inputs(function, entries), entries)
    earlier = inputs or Outline({}, {"status", "failure", "time", "input_date"})
    changed = {*entries, *sweep.select, *sweep.rename, *sweep.rename.values()}
    axes = {name: labels for name, labels in earlier.axes.items() if name not in changed}
    axes |= {name: axis.labels.tolist() for name, axis in grid.axes.items()}
    results = spec_of(function).results
    if not results or earlier.names is None:
        return Outline(axes, None)
    dims = (dim for result in results.values() for dim in result.dims)
    own = {*results, *dims, *defaults_of(function), *grid.columns, *changed}
    return Outline(axes, earlier.names | own)


def _before_inputs(function: Callable[..., Any], entries: dict[str, Any]) -> Callable[..., Any]:
    """A stand-in that has only the checks which the grid alone can answer."""
    spec = spec_of(function)
    given = {name for name, entry in entries.items() if not isinstance(entry, Cases)}
    checks = [check for check in spec.checks if given.issuperset(check_arguments(check))]
    return analysis({}, checks=checks, over=given.intersection(spec.over))(lambda **_: {})
