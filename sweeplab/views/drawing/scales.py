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
from sweeplab.views.reading.wording import axis_label, labels

_LABEL_AT = "return names[Math.round((value - start) / step)] ?? ''"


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
        self.values = values
        self.start = float(values[0]) if self.is_even else 0.0
        self.step = float(steps.mean()) if self.is_even else 1.0
        self.positions = self.start + self.step * np.arange(len(self.names))
        self.limits = self.start - self.step / 2, self.positions[-1] + self.step / 2

    def place(self, values: ArrayLike) -> NDArray[np.float64]:
        """Where numbers fall along the axis; NaN where that cannot be told."""
        numbers = marks.floats(values)
        if self.is_even or not self.is_ordered:
            return numbers if self.is_even else numbers * np.nan
        return marks.floats(np.interp(numbers, self.values, self.positions, np.nan, np.nan))

    def index(self, position: float) -> int | None:
        index = round((position - self.start) / self.step)
        return index if 0 <= index < len(self.names) else None

    def options(self, side: str) -> dict[str, Any]:
        options: dict[str, Any] = {f"{side}lim": self.limits}
        if self.is_even and len(self.names) > 7:
            return options
        named = ticks(self.names, 8 if self.is_ordered else 30)
        options[f"{side}ticks"] = [(self.positions[i].item(), name) for i, name in named]
        if side == "x" and len(named) * max(len(name) + 1 for _, name in named) > 50:
            options["xrotation"] = 45 if len(named) < 20 else 70
        return options

    def formatter(self) -> Any:
        arguments = {"names": self.names, "start": self.start, "step": self.step}
        return CustomJSHover(code=_LABEL_AT, args=arguments)


def scales_of(part: Slice) -> tuple[Scale, Scale]:
    x, y = (
        Scale(part.region[dim], axis_label(part.region, dim)) if dim else Scale(None)
        for dim in (part.view.x, part.view.y)
    )
    return x, y
