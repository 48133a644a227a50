"""Any model at one set of parameters: its series in time, and its states against each other."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from sweeplab.errors import InputError, unknown_name
from sweeplab.numerics.compile.calculus import evaluate
from sweeplab.numerics.compile.equations import Equations
from sweeplab.views.drawing import maps, marks
from sweeplab.views.drawing.charts import Plot, chart, panels
from sweeplab.views.reading import cubes
from sweeplab.views.reading.wording import phrases, selection
from sweeplab.views.subjects import stored_model
from sweeplab.views.subjects.cell_paths import Path, Paths, paths_of, without_noise

_ARROWS = 15
_MOST_POINTS = 20_000
_MOST_SERIES = 3
_QUIET_STEPS = 200  # of a map, in time: more would be a blur
_ONLY, _FIRST, _LAST, _OTHERS = "path", "from the start", "in the long run", "other starts"
_COLOURS = {_ONLY: marks.BLUE, _FIRST: "#A9B4BF", _LAST: marks.BLUE, _OTHERS: marks.PINK}
Limits = tuple[float, float]


def flow_layers(
    equations: Equations,
    parameters: Mapping[str, Any],
    limits: Sequence[Limits],
    names: Sequence[str],
) -> list[Any]:
    """The direction of a flow of two states, and both of its nullclines."""
    x, y = (np.linspace(low, high, 4 * _ARROWS + 1) for low, high in limits)
    plane = np.stack(np.meshgrid(x, y), axis=-1)
    at = {**parameters, **dict(zip(equations.states, np.moveaxis(plane, -1, 0), strict=True))}
    rates = np.stack(
        [np.broadcast_to(r, plane.shape[:2]) for r in evaluate(equations.drift, at)], -1
    )
    pens = {"colour": marks.ORANGE, "dash": "dashed"}, {"colour": marks.GREEN, "dash": "dotted"}
    nullclines = [
        maps.contour(x, y, rates[..., i], f"{name} stands still", **pen)
        for i, (name, pen) in enumerate(zip(names, pens, strict=True))
    ]
    arrows = _arrows(plane, np.nan_to_num(rates, posinf=0, neginf=0), np.ptp(limits, axis=1) / 2)
    return [marks.strokes(arrows, colour=marks.PALE, width=1), *nullclines]


def _arrows(plane: NDArray[Any], rates: NDArray[Any], half: NDArray[Any]) -> NDArray[Any]:
    """The direction of the flow, as arrows of one length on the page."""
    centres, flow = plane[2::4, 2::4].reshape(-1, 2), rates[2::4, 2::4].reshape(-1, 2)
    flow = (
        flow / np.abs(flow).max(axis=1, keepdims=True).clip(1) / half
    )  # a huge rate would overflow
    heading = 0.04 * np.exp(1j * np.angle(flow @ [1, 1j]))[flow.any(axis=1), None]
    outline = heading * np.array([-1, 1, 0.3 + 0.35j, 1, 0.3 - 0.35j])
    offsets = np.stack([outline.real, outline.imag], axis=-1) * half
    arrows: NDArray[Any] = centres[flow.any(axis=1), None] + offsets
    return arrows


def few_points(path: xr.Dataset) -> xr.Dataset:
    return path.isel(time=slice(None, None, -(-path.sizes["time"] // _MOST_POINTS)))


def cell_paths(cell: xr.Dataset) -> Paths:
    """The path that a `trajectory` stored, or else a new one."""
    if stored_model.analysis_of(cell) != "trajectory":
        return paths_of(cell)
    names = stored_model.series_of(cell)
    stored = cubes.loaded(few_points(cell), *names)
    series = {name: marks.floats(stored[name]) for name in names}
    return Paths(Path(marks.floats(stored["time"]), series))


def limits_of(*values: NDArray[Any]) -> Limits:
    known = np.concatenate(values)
    known = known[np.isfinite(known)]
    low, high = (float(known.min()), float(known.max())) if known.size else (0.0, 0.0)
    # What never moves would otherwise be drawn at the scale of rounding.
    is_still = high - low < 1e-5 * abs(high) or max(high, -low) < 1e-12
    margin = (abs(high) if abs(high) > 1e-12 else 1) / 10 if is_still else (high - low) / 16
    return low - margin, high + margin


def _title(cell: xr.Dataset, subject: str) -> str:
    is_quiet = stored_model.analysis_of(cell) == "phase"
    where = selection(cell) if len(selection(cell)) < 30 else ""
    diverged = "diverged" * bool(cubes.setting(cell, "diverged"))
    return phrases(subject + " without noise" * is_quiet, where, diverged)


def series_charts(cell: xr.Dataset, paths: Paths, of: str | None = None) -> list[Plot]:
    """One chart a series, since their scales differ."""
    held, equations = paths.first.series, stored_model.readable_equations(cell)
    if of is not None and of not in held:
        raise unknown_name("series", of, held)
    names = [
        n for n in (stored_model.distinct_series(equations) if equations else held) if n in held
    ]
    is_map = equations is not None and not equations.is_continuous
    part = slice(_QUIET_STEPS + 1 if is_map and stored_model.analysis_of(cell) == "phase" else None)
    charts = []
    for name in [of] if of else names[:_MOST_SERIES]:
        lines = {
            label: (path.time[part], path.series[name][part])
            for label, [path, *_] in _groups(paths).items()
            if label != _OTHERS
        }
        layers = [
            marks.line(*line, label * (label != _ONLY), _COLOURS[label], width=1.1)
            for label, line in lines.items()
        ]
        limits = limits_of(*(values for _, values in lines.values()))
        charts.append(chart(layers, _title(cell, "Path"), "time", name, 290, ylim=limits))
    return charts


def portrait_chart(
    cell: xr.Dataset, paths: Paths, x: str | None = None, y: str | None = None
) -> Plot:
    equations, held = stored_model.equations_of(cell), paths.first.series
    for name in (x, y):
        if name is not None and name not in held:
            raise unknown_name("series", name, held)
    states = [state for state in equations.states if state in held]
    if not states:
        raise InputError("The stored equations are not those of these results.")
    x = x or next((state for state in states if state != y), states[0])
    y = y or next((state for state in states if state != x), None)
    parameters = _recorded_parameters(cell, equations)
    if y is None:
        return _one_state(cell, paths, without_noise(equations), x, parameters)
    spots = {
        label: (_joined(group, x), _joined(group, y)) for label, group in _groups(paths).items()
    }
    limits = [limits_of(*values) for values in zip(*spots.values(), strict=True)]
    layers = []
    if equations.is_continuous and (x, y) == equations.states and parameters is not None:
        layers = flow_layers(equations, parameters, limits, (x, y))
    layers += _orbit_layers(spots, is_joined=equations.is_continuous)
    return chart(layers, _title(cell, "Portrait"), x, y, 290, xlim=limits[0], ylim=limits[1])


def _recorded_parameters(cell: xr.Dataset, equations: Equations) -> dict[str, float] | None:
    """A direct call records none, and its path is then drawn alone."""
    try:
        return stored_model.arguments_of(cell, equations).parameters
    except InputError:
        return None


def _groups(paths: Paths) -> dict[str, Sequence[Path]]:
    """The paths under each entry of a legend, from the bottom layer up."""
    if paths.last is None:
        return {_ONLY: [paths.first]}
    groups = {_FIRST: [paths.first], _OTHERS: paths.others, _LAST: [paths.last]}
    return {label: group for label, group in groups.items() if group}


def _joined(paths: Sequence[Path], name: str) -> NDArray[Any]:
    return np.concatenate([np.append(path.series[name], np.nan) for path in paths])


def _orbit_layers(spots: Mapping[str, tuple[Any, Any]], *, is_joined: bool) -> list[Any]:
    layers = []
    for label, (x, y) in spots.items():
        colour, is_large = _COLOURS[label], np.zeros(len(x), bool)
        if label in (_LAST, _OTHERS):  # a point that is visited again and again must not be missed
            _, kinds, visits = np.unique(np.round(x + 1j * y, 9), False, True, True)
            is_large = visits[kinds] > 25
        if is_joined:
            line = np.stack([x, y], axis=1)
            layers.append(marks.strokes([line], label, colour=colour, width=1))
        else:
            layers.append(marks.dots(x, y, label, colour, size=2))
        if (large := np.unique(np.round(x + 1j * y, 9)[is_large])).size:
            layers.append(marks.dots(large.real, large.imag, colour=colour, size=7))
    return layers


def _one_state(
    cell: xr.Dataset,
    paths: Paths,
    quiet: Equations,
    name: str,
    parameters: Mapping[str, float] | None,
) -> Plot:
    """A map's next value against this one, or a flow's drift against its state."""
    values = {label: _joined(group, name) for label, group in _groups(paths).items()}
    limits = limits_of(*values.values())
    grid, is_flow = np.linspace(*limits, 400), quiet.is_continuous
    knows_rule = parameters is not None and quiet.states == (name,)

    def rule(at: NDArray[Any]) -> NDArray[Any]:
        moves = quiet.drift if is_flow else quiet.changes.values()
        return np.broadcast_to(evaluate(moves, {**(parameters or {}), name: at})[0], at.shape)

    if is_flow and knows_rule:
        layers = [marks.rule(y=0), marks.line(grid, rule(grid), "drift", marks.ORANGE)]
        layers += _orbit_layers({k: (v, rule(v)) for k, v in values.items()}, is_joined=False)
        return chart(layers, _title(cell, "Phase line"), name, f"drift of {name}", 290, xlim=limits)
    layers = [marks.line(grid, grid, colour=marks.GREY, dash="dashed", width=1)]
    if knows_rule:
        layers.append(marks.line(grid, rule(grid), "the map", marks.ORANGE, width=1))
    layers += _orbit_layers({k: (v[:-1], v[1:]) for k, v in values.items()}, is_joined=False)
    title = _title(cell, "Return map")
    return chart(layers, title, name, f"next {name}", 290, xlim=limits, ylim=limits)


def chosen_cell(data: xr.Dataset, labels: Mapping[str, Any]) -> xr.Dataset:
    if stored_model.analysis_of(data) is None:
        raise InputError(
            "This view shows a cube of a model's phase, simulate, trajectory, stationary_density "
            "or sloppiness, and these results are none of those."
        )
    return cubes.select(data, labels)


def portrait(data: xr.Dataset, x: str | None = None, y: str | None = None, **labels: Any) -> Plot:
    """Draw one cell of any model's cube in the plane of two of its series.

    A flow of two states gets its arrows and nullclines. With one state, a map gets its return map,
    and a flow its drift.

    Parameters
    ----------
    data : xarray.Dataset
        A cube of one of a model's analyses, or the result of its `trajectory`. Unless it holds a
        path, the cell is run again from its start, without noise for a cube of `phase`.
    x, y : str, optional
        States or outputs. The default is the first two states.
    **labels
        A value of each axis that has several.

    Returns
    -------
    holoviews.Overlay
        One chart.

    Examples
    --------
    >>> import sweeplab as sl
    >>> plot = portrait(sl.models.brock_hommes.trajectory(beta=90, sigma=0), "x", "x_lag2")
    """
    cell = chosen_cell(data, labels)
    return portrait_chart(cell, cell_paths(cell), x, y)


def path_and_portrait(cell: xr.Dataset) -> Plot:
    """What a `trajectory` stored, which is worth seeing even if its equations are damaged."""
    paths = cell_paths(cell)
    charts = series_charts(cell, paths)
    equations = stored_model.readable_equations(cell)
    if equations is not None and {*equations.states} & {*paths.first.series}:
        charts.append(portrait_chart(cell, paths))
    return panels(charts)
