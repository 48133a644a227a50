"""Where an axis's values stand on the page, and which of them its ticks name."""

from typing import Any

import numpy as np
import xarray as xr
from bokeh.models import CustomJSHover
from numpy.typing import ArrayLike, NDArray

from sweeplab.views.drawing import marks
from sweeplab.views.drawing.charts import ticks
from sweeplab.views.reading.cubes import is_numeric
from sweeplab.views.reading.slices import Slice
from sweeplab.views.reading.wording import axis_label, labels, number

_LABEL_AT = "return names[Math.round((value - start) / step)] ?? ''"
_ROUND_DIGITS = ([1], [1, 3], [1, 2, 5], range(1, 10), [tenths / 10 for tenths in range(10, 100)])
_MOST_TICKS = 11
_MARGIN = 0.33  # of an axis


def _is_geometric(values: NDArray[np.float64]) -> bool:
    ratios = values[1:] / values[:-1] if values[0] > 0 else np.array([np.nan])
    return bool(np.allclose(ratios, ratios[0], rtol=1e-6, atol=0))


def year_ticks(dates: NDArray[Any], places: NDArray[np.float64]) -> list[tuple[float, str]]:
    """Each under its year's first date. On a ruler, 31 December would lie under the next year."""
    years, firsts = np.unique(dates.astype("M8[Y]").astype(int) + 1970, True)
    every = next(n for n in (1, 2, 5, 10, 20, 50, 100, 1000) if len(years) <= 8 * n)
    first = int(np.argmin(years[:every] % every))
    return list(zip(places[firsts].tolist(), map(str, years), strict=True))[first::every]


class Scale:
    """Places an axis's values in equally wide cells, however they are spaced."""

    def __init__(self, axis: xr.DataArray | None, label: str = "") -> None:
        axis = xr.DataArray([""]) if axis is None else axis
        self.label, self.names = label, labels(axis)
        values = marks.floats(axis) if is_numeric(axis) or axis.dtype.kind == "M" else np.zeros(0)
        steps = np.diff(values)
        self.is_ordered = bool(steps.size and (steps > 0).all())
        tolerance = 0.2 if axis.dtype.kind == "M" else 1e-6  # months differ in length
        self.is_even = self.is_ordered and np.allclose(steps, steps.mean(), rtol=tolerance, atol=0)
        if axis.dtype.kind == "M" and steps.sum() < 5:  # too short to be read in years
            self.is_even = False
        self._values, self.values = values, axis.to_numpy()
        self._is_log = self.is_ordered and not self.is_even and _is_geometric(values)
        self._is_number = is_numeric(axis)
        self.start = float(values[0]) if self.is_even else 0.0
        self.step = float(steps.mean()) if self.is_even else 1.0
        self.positions = self.start + self.step * np.arange(len(self.names))
        self.limits = self.start - self.step / 2, self.positions[-1] + self.step / 2

    def place(self, values: ArrayLike) -> NDArray[np.float64]:
        """Where numbers fall along the axis; NaN where that cannot be told."""
        numbers = marks.floats(values)
        if self.is_even or not self.is_ordered:
            return numbers if self.is_even else numbers * np.nan
        if self._is_log:
            first, last = np.log(self._values[[0, -1]])
            logs = np.log(np.where(numbers > 0, numbers, np.nan))
            return marks.floats((logs - first) / (last - first) * self.positions[-1])
        # Beyond its ends the axis goes on as it ended: in ratios if it was widening, else in steps.
        values, places = self._values, np.interp(numbers, self._values, self.positions)
        is_widening = values[0] > 0 and values[-1] - values[-2] > values[1] - values[0]
        if is_widening:
            values, numbers = np.log(values), np.log(np.where(numbers > 0, numbers, np.nan))
        places -= self._beyond((values[0] - numbers) / (values[1] - values[0]))
        places += self._beyond((numbers - values[-1]) / (values[-1] - values[-2]))
        return marks.floats(places)

    def _beyond(self, steps: NDArray[np.float64]) -> NDArray[np.float64]:
        """An uneven axis is no ruler, so all that lies past its last cell can fit in a margin."""
        past, margin = np.maximum(steps - 0.5, 0), _MARGIN * len(self.names)
        return marks.floats(np.clip(steps, 0, 0.5) + margin * past / (margin + past))

    def index(self, position: float) -> int | None:
        index = round((position - self.start) / self.step)
        return index if 0 <= index < len(self.names) else None

    def options(self, side: str, limits: tuple[float, float] | None = None) -> dict[str, Any]:
        """Of a chart. Wider `limits` than the cells' own get ticks in their margins."""
        options: dict[str, Any] = {f"{side}lim": limits or self.limits}
        if self.is_even and self.values.dtype.kind == "M":
            return options | {f"{side}ticks": year_ticks(self.values, self.positions)}
        if self.is_even and len(self.names) > 7:
            return options
        cells = ticks(self.names, 8 if self.is_ordered else 30)
        named = self._round_ticks() or [(self.positions[i].item(), name) for i, name in cells]
        options[f"{side}ticks"] = sorted(named + self._outer_ticks(limits or self.limits))
        if side == "x" and len(named) * max(len(name) + 1 for _, name in named) > 50:
            options["xrotation"] = 45 if len(named) < 20 else 70
        return options

    def _outer_ticks(self, limits: tuple[float, float]) -> list[tuple[float, str]]:
        if limits == self.limits or not self._is_number:
            return []
        power = int(np.log10(np.abs(self._values).max() or 1))
        rounds = [float(f"{n}e{power + k}") for k in range(-2, 3) for n in (1, 2, 5, -1, -2, -5)]
        named, room = list[tuple[float, str]](), (limits[1] - limits[0]) / 25
        for value in sorted(rounds, key=lambda value: abs(value - self._values.mean())):
            at = self.place(value).item()
            is_outside = limits[0] <= at < self.limits[0] or self.limits[1] < at <= limits[1]
            if is_outside and all(abs(at - other) > room for other, _ in named):
                named.append((at, number(value)))
        return named

    def _round_ticks(self) -> list[tuple[float, str]]:
        """Round numbers between the cells, where the cells' own values are long."""
        has_room = self._is_number and self.is_ordered and (self._is_log or len(self.names) > 8)
        if not has_room or all(value == float(f"{value:.3g}") for value in self._values):
            return []
        sizes = np.abs(self._values[np.isfinite(self._values) & (self._values != 0)])
        powers = range(int(np.floor(np.log10(sizes.min()))), int(np.log10(sizes.max())) + 1)
        room = (self.limits[1] - self.limits[0]) / _MOST_TICKS
        for digits in _ROUND_DIGITS:
            rounds = np.array([float(f"{digit}e{power}") for power in powers for digit in digits])
            rounds = np.concatenate([-rounds[::-1], [0], rounds])
            named: list[tuple[float, str]] = []
            for place, value in zip(self.place(rounds).tolist(), rounds.tolist(), strict=True):
                is_inside = self.limits[0] <= place <= self.limits[1]
                if is_inside and (not named or place - named[-1][0] >= room):
                    named.append((place, number(value)))
            if len(named) >= 4:
                return named
        return []

    def formatter(self) -> Any:
        arguments = {"names": self.names, "start": self.start, "step": self.step}
        return CustomJSHover(code=_LABEL_AT, args=arguments)


def scales_of(part: Slice) -> tuple[Scale, Scale]:
    x, y = (
        Scale(part.region[dim], axis_label(part.region, dim)) if dim else Scale(None)
        for dim in (part.view.x, part.view.y)
    )
    return x, y
