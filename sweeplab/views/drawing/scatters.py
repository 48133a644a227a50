"""A sample's cells against their parameters, where a line against the row number says nothing."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from bokeh.palettes import viridis
from numpy.typing import NDArray

from sweeplab.errors import unknown_name
from sweeplab.views.drawing import maps, marks
from sweeplab.views.drawing.charts import Plot, chart, panels, ticks
from sweeplab.views.reading import cubes
from sweeplab.views.reading.slices import Slice, State
from sweeplab.views.reading.wording import axis_label, number, shown

MOST_PANELS = 12
_FEW_VALUES = 8
_BANDS = 6  # of colour
_SLICES = 16  # of the running mean


class Spread(NamedTuple):
    """Where values stand along one side of a chart. Classes are rows, and are scattered in them."""

    places: NDArray[np.float64]
    ticks: list[tuple[float, str]]
    is_number: bool

    def options(self, side: str) -> dict[str, Any]:
        return {f"{side}ticks": self.ticks} if self.ticks else {}


def spread(values: NDArray[Any], kind: str, seed: int = 0) -> Spread:
    if values.dtype.kind in "fiu" and kind != "boolean" and np.isfinite(values).all():
        numbers = values.astype(float)
        low, middle, high = np.quantile(numbers, [0, 0.5, 1]) if len(numbers) else (0, 0, 0)
        if low <= 0 or high < 30 * low or middle > high / 4:
            return Spread(numbers, [], True)
        powers = 10.0 ** np.arange(np.floor(np.log10(low)), np.log10(high) + 1)
        rounds = np.outer(powers, [1, 3] if len(powers) < 5 else [1]).ravel()
        return Spread(np.log10(numbers), [(np.log10(r), number(r)) for r in rounds], True)
    codes, classes = pd.factorize(values, sort=True, use_na_sentinel=False)
    jitter = np.random.default_rng(seed).uniform(-0.3, 0.3, len(codes))
    names = ["none" if value != value else shown(value, kind) for value in classes]
    return Spread(codes + jitter, [*ticks(names, 12, 20)], False)


def _field(part: Slice, name: str, seed: int) -> Spread:
    fields = cubes.sample_fields(part.region)
    if name not in fields:
        raise unknown_name("parameter of the sample", name, fields)
    field: xr.DataArray = part.region[name]
    return spread(field.to_numpy(), cubes.kind(field), seed)


def points(part: Slice, across: str, up: str | None) -> tuple[Spread, Spread]:
    """Every cell's place. Against one parameter, those without a value lie below the others."""
    if up is not None:
        return _field(part, across, 0), _field(part, up, 1)
    has_value = part.state[0] == State.VALUE
    known = spread(part.values[0][has_value], part.kind, 1)
    floor = known.places.min() - 0.1 * (np.ptp(known.places) or 1) if has_value.any() else 0.0
    places = np.full(len(has_value), floor)
    places[has_value] = known.places
    return _field(part, across, 0), known._replace(places=places)


def scatter(
    part: Slice, across: str, up: str | None = None, *, title: str = "", **options: Any
) -> Plot:
    """The result against one parameter, or as colours in the plane of two."""
    (x, y), has_value = points(part, across, up), part.state[0] == State.VALUE
    size = float(np.clip(120 / np.sqrt(len(has_value)), 2.5, 7))
    if up is None:
        layers = [marks.dots(x.places[has_value], y.places[has_value], "", marks.SKY, size=size)]
        if x.is_number and y.is_number and has_value.sum() >= 8 * _SLICES:
            known = pd.DataFrame({"x": x.places[has_value], "y": y.places[has_value]})
            slices = known.groupby(known["x"].rank(pct=True) * _SLICES // 1.0001)
            middle = slices.median() if y.ticks else slices.mean()
            words = f"{'median' if y.ticks else 'mean'} in slices"
            layers.append(marks.line(middle["x"], middle["y"], words, marks.INK))
    else:
        layers = [
            marks.dots(
                x.places[has_value][own], y.places[has_value][own], name, colour, size=size + 1
            )
            for name, colour, own in _colours(part.values[0][has_value], part.kind)
        ]
    for state, (name, colour) in maps.STATES.items():
        if (own := part.state[0] == state).any():
            style: dict[str, Any] = {"fill": colour, "marker": "square", "size": size + 2}
            layers.append(marks.dots(x.places[own], y.places[own], name, marks.GREY, **style))
    x_label = axis_label(part.region, across)
    y_label = axis_label(part.region, up) if up else part.label
    return chart(
        layers,
        title,
        x_label,
        y_label,
        **{"padding": 0.04, **x.options("x"), **y.options("y")} | options,
    )


def nearest(part: Slice, x: float, y: float, across: str, up: str | None = None) -> int:
    """The cell that `scatter` drew nearest to a place."""
    sides = zip(points(part, across, up), (x, y), strict=True)
    gaps = [(side.places - at) / (np.ptp(side.places) or 1) for side, at in sides]
    return int(np.hypot(*gaps).argmin())


def _colours(values: NDArray[Any], kind: str) -> list[tuple[str, str, Any]]:
    if values.dtype.kind == "f" and len(np.unique(values)) > _FEW_VALUES:
        edges = np.unique(np.quantile(values, np.linspace(0, 1, _BANDS + 1)))
        bands, colours = np.searchsorted(edges[1:-1], values), viridis(len(edges) - 1)
        return [
            (f"{number(edges[i])} to {number(edges[i + 1])}", colour, bands == i)
            for i, colour in enumerate(colours)
        ]
    names = np.array([shown(value, kind) for value in values], object)
    codes, classes = maps.as_classes(names, np.ones(len(names), bool))
    each = ((name, colour, codes == i) for i, (name, colour) in enumerate(classes.items()))
    return [entry for entry in each if entry[2].any()]


def scatters(part: Slice, title: str = "") -> Plot:
    """A panel for each parameter."""
    fields = cubes.sample_fields(part.region)[:MOST_PANELS]
    return panels([scatter(part, name, title=title, height=260) for name in fields])
