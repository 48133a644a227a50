"""A model's `phase` across cells: the map of its attractors, and the orbit diagram."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from sweeplab.errors import InputError, unknown_name
from sweeplab.store.layout import DONE
from sweeplab.views.drawing import maps, marks, slice_plots
from sweeplab.views.drawing.charts import Plot, chart, panels
from sweeplab.views.drawing.scales import Scale, scales_of
from sweeplab.views.reading import cubes
from sweeplab.views.reading.cases import cell_name
from sweeplab.views.reading.cubes import done
from sweeplab.views.reading.slices import Slice, State, View, choose_view, read_slice
from sweeplab.views.reading.wording import count, listed, share, shares, shortened, span
from sweeplab.views.subjects import stored_model
from sweeplab.views.subjects.entries import Finding, Findings
from sweeplab.views.subjects.portraits import limits_of

POINT = "point"
_MOST_POINTS = 64_000
_MOST_CHANGES = 3


def _beside(part: Slice, name: str) -> NDArray[Any]:
    """Another result of the same cells."""
    sizes = {dim: part.region.sizes[dim] for dim in part.view.shown}
    values = part.region.variables[name].compute().set_dims(sizes).to_numpy()
    return np.reshape(values, part.values.shape)


def _coexisting(part: Slice) -> NDArray[np.bool_]:
    """Where the start escapes, one attractor elsewhere is already another outcome."""
    outcomes = _beside(part, "attractors") + (part.values == "diverged")
    return np.asarray((outcomes > 1) & (part.state == State.VALUE))


def is_attractor_map(part: Slice) -> bool:
    return part.view.result == "phase" and stored_model.analysis_of(part.region) == "phase"


def attractor_map(part: Slice, title: str = "", **options: Any) -> Plot:
    """Coexistence has a mark of its own, so a flagged cell is one whose phase is in doubt."""
    x, y = scales_of(part)
    if "unsettled" in part.region:
        part = part._replace(flagged=part.flagged & (_beside(part, "unsettled") == 1))
    layers = slice_plots.map_layers(part, x, y)
    rows, columns = np.nonzero(_coexisting(part))
    if rows.size:
        size = np.clip(130 / max(part.values.shape), 0.7, 4.5)
        layers.append(
            marks.dots(x.positions[columns], y.positions[rows], colour=marks.INK, size=size)
        )
        layers.append(_coexistence_key())
    plot = maps.map_chart(x, y, layers, title, **{"width": 760, "height": 480} | options)
    return _with_narrow_legend(plot)


def _with_narrow_legend(plot: Plot) -> Plot:
    """Two columns are all that a phone has room for."""
    return marks.styled(plot, legend_cols=2)


def orbit_axis(cube: xr.Dataset) -> str | None:
    """The longest axis of numbers, along which an orbit diagram runs unless another is chosen."""
    axes = [a for a in cubes.axes_of(cube) if cubes.is_numeric(cube[a]) and cube.sizes[a] > 1]
    axes = [axis for axis in axes if not cube[axis].attrs.get("cases")]
    axes = [axis for axis in axes if axis not in ("seed", cubes.sample_axis_of(cube))]
    return max(axes, key=lambda axis: cube.sizes[axis], default=None)


def is_one_axis(cube: xr.Dataset) -> bool:
    """Whether an orbit diagram shows every cell."""
    axis = orbit_axis(cube)
    return axis is not None and cube.sizes[axis] == cubes.cell_count(cube)


def is_orbit(cube: xr.Dataset, result: str) -> bool:
    return stored_model.analysis_of(cube) == "phase" and POINT in cube[result].dims


def is_orbit_diagram(part: Slice) -> bool:
    view = part.view
    return is_orbit(part.region, view.result) and view.y == POINT and not view.reduce


def orbit_charts(
    part: Slice, title: str = "", heights: tuple[int, int] = (340, 300), **options: Any
) -> list[Plot]:
    """The points of `part`, over a strip of their phases; and the exponent along the same axis."""
    x, _ = scales_of(part)
    name, equations = (
        part.view.result.removesuffix("_orbit"),
        stored_model.readable_equations(part.region),
    )
    phases = read_slice(part.region, View("phase", part.view.x))
    spots = (x.positions + 1j * marks.floats(part.values))[part.state == State.VALUE]
    spots = np.unique(spots[np.isfinite(spots)])
    low, high = limits_of(spots.imag)
    reach = high - low
    size = np.clip(500 / len(x.names), 1.1, 4)
    layers = [marks.dots(spots.real, spots.imag, colour=marks.INK, size=size)]
    layers += _strip(phases, x, low - 0.05 * reach)
    label = f"local maxima of {name}" if equations and equations.is_continuous else name
    options = x.options("x") | options
    limits = low - 0.09 * reach, high
    orbits = chart(layers, title, x.label, label, heights[0], ylim=limits, **options)

    exponents = read_slice(part.region, View("lyapunov", part.view.x))
    values = np.where(exponents.state == State.VALUE, exponents.values, np.nan)[0]
    layers = [marks.rule(y=0), marks.dots(x.positions, values, size=min(2 * size, 6))]
    layers += [marks.line(x.positions, values, width=1)] if x.is_ordered else []
    if "unsettled" in part.region and (is_guess := _beside(exponents, "unsettled")[0] == 1).any():
        guesses = x.positions[is_guess], values[is_guess]
        layers.append(marks.dots(*guesses, "flagged", marks.GREY, fill="white", size=5))
    known = values[np.isfinite(values)]
    if (phases.values == "chaos").any() and (top := known.max(initial=0)) > 0:
        # Beside a superstable cycle's exponent, which is minus infinity, chaos would not show.
        options["ylim"] = max(min(known.min(), 0), -4 * top) - top / 10, 1.2 * top
    return [
        _with_narrow_legend(orbits),
        chart(layers, "", x.label, "Lyapunov exponent", heights[1], **options),
    ]


def _strip(phases: Slice, x: Scale, height: float) -> list[Any]:
    names = np.where(phases.state == State.VALUE, phases.values, "")[0]
    kinds = [(name, colour, names == name) for name, colour in maps.ATTRACTOR_COLOURS.items()]
    kinds += [(*look, phases.state[0] == state) for state, look in maps.STATES.items()]
    layers = []
    for name, colour, is_kind in kinds:
        edges = np.flatnonzero(np.diff(is_kind, prepend=False, append=False))
        if edges.size:
            left, right = (x.limits[0] + x.step * edges).reshape(-1, 2).T
            layers.append(
                marks.whiskers(left, height, right, height, name, colour=colour, width=10)
            )
    if (several := x.positions[_coexisting(phases)[0]]).size:
        layers.append(
            marks.dots(several, np.full(several.size, height), colour=marks.INK, size=2.5)
        )
        layers.append(_coexistence_key())
    return layers


def _coexistence_key() -> Any:
    return marks.dots([np.nan], [np.nan], "depends on the start", marks.INK, size=4)


def orbit_diagram(
    cube: xr.Dataset, along: str | None = None, of: str | None = None, **labels: Any
) -> Plot:
    """Draw the attractor's points along one axis of a model's `phase` cube, over its exponent.

    The points are a map's successive values, or a flow's local maxima. A strip under them gives
    each cell's phase.

    Parameters
    ----------
    cube : xarray.Dataset
        A cube of a model's `phase`.
    along : str, optional
        An axis. The default is the longest that holds numbers.
    of : str, optional
        A state or an output. The default is the first state.
    **labels
        A value of other axes. Those left out are held at their middle, and the title says where.

    Returns
    -------
    holoviews.Layout
        The attractor's points above the Lyapunov exponent.

    Examples
    --------
    >>> import sweeplab as sl
    >>> grid = {"beta": np.linspace(40, 100, 61)}
    >>> plot = orbit_diagram(sl.sweep(sl.models.brock_hommes.phase, grid, workers=1))
    """
    cubes.require(cube, "a model's phase", "phase", "lyapunov", "attractors")
    series = stored_model.series_of(cube)
    if (of := of or next(iter(series), "")) not in series:
        raise unknown_name("series", of, series)
    along = along or orbit_axis(cube.isel(dict.fromkeys({*labels} & {*cube.dims}, 0)))
    if along is None:
        raise InputError("An orbit diagram runs along an axis of numbers. Sweep a parameter.")
    view = choose_view(cube, f"{of}_orbit", along, POINT, None, labels)
    part = read_slice(cube, replace(view, most=_MOST_POINTS))
    title = " ".join([part.caption, *part.notes(cube)[: len(part.view.steps(cube))]])
    return panels(orbit_charts(part, title, width=760), columns=1)


def _changes(data: xr.Dataset, axis: str) -> Findings:
    """The first bifurcations along a cube's only axis, between neighbours that are both done."""
    if not Scale(data[axis]).is_ordered:
        return
    phases, is_done = data["phase"].to_numpy().ravel(), data["status"].to_numpy().ravel() == DONE
    at = np.flatnonzero((phases[1:] != phases[:-1]) & is_done[1:] & is_done[:-1])
    names = Scale(data[axis]).names
    changes = [
        f"from {shortened(str(phases[i]), 40)} to {shortened(str(phases[i + 1]), 40)} between "
        f"{names[i]} and {names[i + 1]}"
        for i in at[:_MOST_CHANGES]
    ]
    more = [f"{count(at.size - len(changes), 'more time')}"] * (at.size > len(changes))
    if changes:
        yield Finding(f"As {axis} rises, the phase changes {listed(changes + more)}.")


def attractor_findings(data: xr.Dataset) -> Findings:
    data = cubes.loaded(data, "phase", "lyapunov", "period", "attractors")
    phases, exponents = done(data, "phase"), done(data, "lyapunov")
    yield Finding(f"Without noise, the phase reached from the start is {shares(phases)}.")
    if is_one_axis(data):
        yield from _changes(data, str(orbit_axis(data)))
    if (is_chaos := (phases == "chaos") & ~np.isnan(exponents)).any():
        wildest = int(np.argmax(np.where(is_chaos, exponents, -np.inf)))
        where = f", and is greatest at {cell_name(data, wildest)}" * bool(is_chaos.sum() > 1)
        yield Finding(
            f"In chaos, the largest Lyapunov exponent {span(exponents[is_chaos])}{where}."
        )
    if "period" in data and np.isfinite(periods := done(data, "period")[phases == "cycle"]).any():
        yield Finding(f"On a cycle, the period {span(periods)}.")
    if several := np.count_nonzero(done(data, "attractors") > 1):
        cells = f" in {count(several, 'cell')} ({share(several, len(phases))})" * (len(phases) > 1)
        yield Finding(f"Two attractors or more coexist{cells}.")
