"""A study's steps that are no plain sweeps: each gives one Dataset, kept as a netCDF file."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import xarray as xr

import sweeplab
from sweeplab.errors import InputError
from sweeplab.exploration.points import check_exploration
from sweeplab.studies.entries import check_options, factors_entry, grid_entry, plain
from sweeplab.studies.schema import Exploration


class Section(NamedTuple):
    function: str
    fed: str | None  # the argument that gets the earlier sweep which `inputs` names


SECTIONS = {
    "sensitivities": Section("sensitivity", "bounds"),
    "boundaries": Section("refine", None),
    "importances": Section("importance", "cube"),
    "regions": Section("find_region", "cube"),
    "matches": Section("match_moments", "target"),
}


@dataclass
class ExplorationStep:
    settings: Exploration
    section: Section
    analysis: Callable[..., Any] | None  # None for a step that only reads a cube
    options: dict[str, Any]

    @property
    def explore(self) -> Callable[..., xr.Dataset]:
        function: Callable[..., xr.Dataset] = getattr(sweeplab, self.section.function)
        return function

    def _arguments(self, inputs: object) -> dict[str, Any]:
        arguments = {
            name: factors_entry(value) if name in ("bounds", "ranges") else value
            for name, value in self.options.items()
        }
        arguments |= {"analysis": self.analysis} if self.analysis else {}
        return arguments | ({str(self.section.fed): inputs} if self.settings.inputs else {})

    def check(self) -> None:
        """Refuse what can be known to be wrong before any step has run."""
        arguments = self._arguments(None)
        check_options(self.explore, **arguments)
        if self.analysis and arguments.get("bounds", True) is not None:
            check_exploration(self.analysis, arguments)

    def run(self, inputs: xr.Dataset | None, **sweeping: Any) -> xr.Dataset:
        """`sweeping` holds the store and the workers of a step that runs an analysis."""
        return self.explore(**self._arguments(inputs) | (sweeping if self.analysis else {}))


def exploration_step(
    section: Section, table: Exploration, analysis: Callable[..., Any] | None, base: Path
) -> ExplorationStep:
    options = plain(table.model_extra or {})
    if section.fed == "cube":
        if table.inputs is None or table.analysis or table.fixed:
            raise InputError(
                'It reads an earlier sweep, and runs nothing. Name that with inputs = "NAME", '
                "and leave out analysis and fixed."
            )
    elif analysis is None:
        raise InputError("It needs an analysis.")
    elif table.inputs is not None and section.fed in (None, *options):
        raise InputError(f"It takes inputs only in place of {section.fed or 'nothing'}.")
    else:
        options["fixed"] = {
            name: grid_entry(value, base) if isinstance(value, dict) else plain(value)
            for name, value in table.fixed.items()
        }
    return ExplorationStep(table, section, analysis, options)
