"""One output's indices, with what must be said about them."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sweeplab.errors import InputError
from sweeplab.exploration.failing_region import describe_region
from sweeplab.exploration.intervals import estimate_with_margins
from sweeplab.exploration.methods import Method
from sweeplab.exploration.points import Column
from sweeplab.exploration.ranges import Range

MOST_CLASSES = 32
_FEWEST_BLOCKS = 16  # in the history
_FEWEST_CONVERGED = 32  # below this, a narrow interval may be luck
_ROUNDING = 16 * np.finfo(float).eps


def numeric_outputs(columns: Mapping[str, Column], asked: bool) -> Iterator[tuple[str, Column]]:
    """A result that is text becomes one output for each of its classes, which is 0 or 1."""
    for name, column in columns.items():
        if column.values.dtype != object:
            yield name, column._replace(missing=column.missing | np.isinf(column.values))
            continue
        classes = sorted(pd.unique(column.values[~column.missing]))
        if asked and not 0 < len(classes) <= MOST_CLASSES:
            raise InputError(
                f"{name} is text with {len(classes):,} values, and indices need 1 to "
                f"{MOST_CLASSES}. Leave it out of outputs."
            )
        for label in classes if len(classes) <= MOST_CLASSES else ():
            attrs = {"long_name": f"{column.attrs.get('long_name', name)} is {label}", "units": "1"}
            yield f"{name}={label}", Column((column.values == label) * 1.0, column.missing, attrs)


class Judge(NamedTuple):
    method: Method
    ranges: Mapping[str, Range]
    max_dropped: float
    tolerance: float

    @property
    def sizes(self) -> list[int]:
        """The numbers of blocks at which convergence is shown."""
        blocks = len(self.method.shares)
        return [2**k for k in range(blocks.bit_length()) if 2**k >= min(_FEWEST_BLOCKS, blocks)]

    def assess(self, column: Column, regions: dict[bytes, str]) -> dict[str, Any]:
        """Everything that is reported of one output. `regions` remembers those already named."""
        method, (blocks, _, count) = self.method, self.method.shares.shape
        values = column.values.reshape(blocks, -1)
        kept = np.asarray(~column.missing.reshape(blocks, -1).any(axis=1))
        dropped, usable = blocks - int(kept.sum()), values[kept]
        refused = dropped > self.max_dropped * blocks or len(usable) < 2
        size = float(np.abs(usable).max(initial=0.0))
        constant = not refused and bool(not size or np.ptp(usable / size) <= _ROUNDING)
        if (key := column.missing.tobytes()) not in regions:
            shares = method.shares.reshape(-1, count)
            regions[key] = describe_region(shares, column.missing, self.ranges)

        unit = 2.0 ** (np.frexp(size)[1] - 1)  # squares of huge or tiny results would not fit
        scaled = np.where(kept[:, None], values, 0.0) / unit
        history = [
            estimate_with_margins(method, scaled, kept[:n] & (not refused and not constant))
            for n in self.sizes
        ]
        widths = [
            np.max([margins[name] for name in method.watched]) / (method.yardstick(found) or np.nan)
            for found, margins in history
        ]
        report: dict[str, Any] = {}
        for name, estimate in history[-1][0].items():
            margin, scale = history[-1][1][name], unit if name in method.dimensional else 1.0
            report[name] = estimate * scale
            report[f"{name}_low"] = (estimate - margin) * scale
            report[f"{name}_high"] = (estimate + margin) * scale
            if name in method.watched:
                report[f"{name}_history"] = scale * np.array([h[0][name] for h in history]).T

        converged = bool(widths[-1] <= self.tolerance) and len(usable) >= _FEWEST_CONVERGED
        loss = f"{dropped:,} of {blocks:,} blocks dropped: {regions[key]}"
        caveats = {
            "constant": constant,
            "refused": refused,
            "not converged": not (converged or constant or refused),
            loss: dropped,
        }
        return report | {
            "rank": pd.Series(report[method.ranking]).rank(ascending=False, method="min").values,
            "mean": np.mean(scaled[kept]) * unit if not refused else np.nan,
            "standard_deviation": np.std(scaled[kept]) * unit if not refused else np.nan,
            "margin_history": widths,
            "converged": converged,
            "constant": constant,
            "refused": refused,
            "dropped": dropped,
            "dropped_region": regions[key],
            "flags": "; ".join(phrase for phrase, applies in caveats.items() if applies),
        }
