"""One output's indices, with what must be said about them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from sweeplab.contract.flags import join_flags
from sweeplab.errors import InputError
from sweeplab.exploration.boxes import describe_failures
from sweeplab.exploration.intervals import estimate_with_margins
from sweeplab.exploration.methods import Method
from sweeplab.exploration.points import Column
from sweeplab.numerics.arrays import Bools, Floats

MOST_CLASSES = 32
_FEWEST_BLOCKS = 16  # in the history
_FEWEST_CONVERGED = 32  # below this, a narrow interval may be luck
ROUNDING = 16 * np.finfo(float).eps
_MOST_UNSHARED = 0.002  # of the variance; noise that a block does not share adds to every index
NOT_REPEATABLE = "not repeatable"


def numeric_outputs(columns: Mapping[str, Column], asked: bool) -> Iterator[tuple[str, Column]]:
    """A result that is text becomes one output for each of its classes, which is 0 or 1."""
    for name, column in columns.items():
        if column.values.dtype != object:
            yield name, column._replace(missing=column.missing | np.isinf(column.values))
            continue
        classes = sorted(pd.unique(column.values[~column.missing]))
        if asked and not 0 < len(classes) <= MOST_CLASSES:
            raise too_many_classes(name)
        for label in classes if len(classes) <= MOST_CLASSES else ():
            attrs = {"long_name": f"{column.attrs.get('long_name', name)} is {label}", "units": "1"}
            yield f"{name}={label}", Column((column.values == label) * 1.0, column.missing, attrs)


def too_many_classes(name: str) -> InputError:
    return InputError(
        f"{name} is text, and indices need it to take 1 to {MOST_CLASSES} values. "
        "Choose another result."
    )


def own_dimensions(cell: xr.DataArray, taken: Collection[str]) -> xr.DataArray:
    """One cell of a result, with only the labels of its dimensions, under names that are free."""
    cell = cell.reset_coords(drop=True).drop_encoding()
    taken = {*taken, "output", "parameter", "partner", "samples"}
    return cell.rename({dim: f"{dim}_" for dim in cell.dims if dim in taken})


class Judge(NamedTuple):
    method: Method
    table: pd.DataFrame  # each cell's parameters
    max_dropped: float
    tolerance: float
    caveats: Sequence[str]  # those that hold for every output

    @property
    def sizes(self) -> list[int]:
        """The numbers of blocks at which convergence is shown."""
        blocks = len(self.method.shares)
        return [2**k for k in range(blocks.bit_length()) if 2**k >= min(_FEWEST_BLOCKS, blocks)]

    def assess(self, column: Column, regions: dict[bytes, str]) -> dict[str, Any]:
        """Everything that is reported of one output. `regions` remembers those already named."""
        method, blocks = self.method, len(self.method.shares)
        (values, again), (missing, lost) = method.split(column.values), method.split(column.missing)
        kept = np.asarray(~missing.any(axis=(1, 2)))
        dropped = blocks - int(kept.sum())
        if (key := missing.tobytes()) not in regions:
            regions[key] = describe_failures(self.table[: missing.size], missing.ravel())

        # Squares of huge or tiny results would not fit.
        unit = 2.0 ** (np.frexp(np.abs(values[kept]).max(initial=0.0))[1] - 1)
        scaled = np.where(kept[:, None, None], values, 0.0) / unit
        usable, twice = scaled[kept], np.flatnonzero(kept[: len(again)] & ~lost)
        too_few = dropped > self.max_dropped * blocks or len(usable) < 2
        erratic = _is_erratic(again[twice] / unit - scaled[twice, 0, 0], usable)
        refused = too_few or erratic
        constant = not refused and bool(np.ptp(usable) <= ROUNDING * np.abs(usable).max())

        report = self._indices(scaled, kept & (not refused and not constant), unit)
        ranking = pd.Series(report[method.ranking])
        is_narrow = bool(report["margin_history"][-1] <= self.tolerance)
        # With noise, an estimate of nothing is not zero, and its rank would be a matter of chance.
        is_unseen = (report[f"{method.ranking}_low"] <= 0) & (method.seeds > 1)
        idle = bool((ranking == 0).all() or is_unseen.all())
        moves_noise = ((report["noise_effect_low"] > 0) | (report["noise_effect_high"] < 0)).any()
        verdict = "has an effect" if (ranking == 0).all() else "is seen to have an effect"
        converged = (is_narrow or bool((ranking == 0).all())) and len(usable) >= _FEWEST_CONVERGED
        caveats = {
            "constant": constant,
            "refused": refused,
            NOT_REPEATABLE: erratic,
            f"no parameter {verdict}" + " on the expected output" * bool(moves_noise): idle,
            "not converged": not (converged or constant or refused),
            f"{dropped:,} of {blocks:,} blocks dropped: {regions[key]}": dropped,
            **dict.fromkeys(self.caveats, True),
        }
        return report | {
            "rank": ranking.mask(is_unseen, -np.inf).rank(ascending=False, method="min").to_numpy()
            * (np.nan if idle else 1),
            "mean": np.nan if too_few else np.mean(usable) * unit,
            "standard_deviation": np.nan if too_few else np.std(usable) * unit,
            "converged": converged,
            "constant": constant,
            "refused": refused,
            "dropped": dropped,
            "dropped_region": regions[key],
            "flags": join_flags(caveats),
        }

    def _indices(self, scaled: Floats, kept: Bools, unit: float) -> dict[str, Any]:
        """Each index of the `kept` blocks, with its interval and its history."""
        method = self.method
        history = [estimate_with_margins(method, scaled, kept[:n]) for n in self.sizes]
        report: dict[str, Any] = {}
        report["margin_history"] = [
            np.max([margins[name] for name in method.watched]) / (method.yardstick(found) or np.nan)
            for found, margins in history
        ]
        estimates, margins = history[-1]
        for name, estimate in estimates.items():
            scale = unit if name in method.dimensional else 1.0
            report[name] = estimate * scale
            report[f"{name}_low"] = (estimate - margins[name]) * scale
            report[f"{name}_high"] = (estimate + margins[name]) * scale
            if name in method.watched:
                report[f"{name}_history"] = scale * np.array([h[0][name] for h in history]).T
        return report


def _is_erratic(changes: Floats, values: Floats) -> bool:
    """Whether results change between two calls with the same arguments, enough to matter."""
    if not (np.abs(changes) > ROUNDING).any():
        return False
    return bool(np.mean(changes * changes) / 2 > _MOST_UNSHARED * values.var())
