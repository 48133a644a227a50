"""Sloppiness: the spectrum of the Hessian, and what its eigenvectors are made of."""

from typing import Any

import numpy as np
import xarray as xr

from sweeplab.views.drawing import maps, marks
from sweeplab.views.drawing.charts import Plot, chart, ticks
from sweeplab.views.drawing.scales import Scale
from sweeplab.views.reading import cubes
from sweeplab.views.reading.cases import groups
from sweeplab.views.reading.cubes import done
from sweeplab.views.reading.slices import State
from sweeplab.views.reading.wording import aside, number, phrases, selection, shares, span, symbol
from sweeplab.views.subjects.entries import (
    CellView,
    CubeView,
    Entry,
    Finder,
    Finding,
    Findings,
    Mapped,
)
from sweeplab.views.subjects.groups import is_average, name_of, one_a_group

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_MOST_COLUMNS = 60
_AXIS = "eigenvalue over the largest"


def spectrum(data: xr.Dataset, **where: Any) -> Plot:
    """Draw the Hessian's eigenvalues over the largest, on a logarithmic scale.

    Parameters
    ----------
    data : xarray.Dataset
        A result or a cube of `sloppiness`, of any model's, or of `average_sloppiness`.
    **where
        A value of each axis that has several. The assets may be left in.

    Returns
    -------
    holoviews.Overlay
        One chart. Assets or classes that are left in are a column each.

    Examples
    --------
    >>> import sweeplab as sl
    >>> found = sl.sloppiness(
    ...     kappa=0.05, beta=0.1, gamma=2.0, alpha=0.2, sigma_n=0.04, noise_ratio=3.87
    ... )
    >>> plot = spectrum(found)
    """
    cubes.require(data, "sloppiness", "relative_eigenvalue")
    axis = cubes.case_axis(data)
    chosen = cubes.loaded(cubes.select_cases(data, where), "relative_eigenvalue", "decades")
    columns = dict(list(groups(chosen, axis).items())[:_MOST_COLUMNS])
    ratios = np.array([one["relative_eigenvalue"] for one in columns.values()], float, ndmin=2)
    heights = np.log10(np.where(ratios > 0, ratios, np.nan))
    flagged = np.array([bool(cubes.setting(one, "flags")) for one in columns.values()])
    lowest = int(np.floor(np.nan_to_num(heights).min(initial=-1)))
    powers = range(0, lowest - 1, -(-lowest // 8 + 1))
    options: dict[str, Any] = {
        "yticks": [(power, "10" + str(power).translate(_SUPERSCRIPTS)) for power in powers],
        "ylim": (lowest - 0.3, 0.3),
    }
    if axis not in chosen.dims:
        decades, flags = cubes.setting(chosen, "decades"), cubes.setting(chosen, "flags", "")
        title = "No spectrum" if decades is None else f"Spectrum, {number(decades, 2)} decades"
        modes = np.arange(1, heights.shape[1] + 1)
        layers = [
            marks.line(modes, heights[0], colour=marks.PALE),
            marks.dots(modes, heights[0], fill="white" if flags else None, size=9),
        ]
        title = phrases(title + aside(flags), name_of(chosen))
        return chart(layers, title, "mode, stiffest first", _AXIS, 290, padding=0.05, **options)
    places, layers = np.arange(len(columns)), []
    for mode, row in enumerate(heights.T):
        if np.isfinite(row).any():
            colour = (*marks.COLOURS, marks.INK)[mode % 7]
            ends = (places - 0.36, row, places + 0.36, row)
            layers.append(marks.whiskers(*ends, f"mode {mode + 1}", colour=colour, width=2.6))
    if flagged.any():
        at = places[flagged]
        layers.append(marks.dots(at, np.full(at.size, lowest), "flagged", marks.INK, fill="white"))
    if len(columns) > 8:
        options |= {"width": 900, "xrotation": 90}
    options |= {
        "xticks": ticks(list(columns), _MOST_COLUMNS),
        "xlim": (-0.6, len(places) - 0.4),
    }
    title = phrases("Averages of each group" * is_average(chosen), selection(chosen))
    return chart(layers, title, "", _AXIS, 380, **options)


def eigenvectors(data: xr.Dataset, **where: Any) -> Plot:
    """Draw each eigenvector's weight on the logarithm of each parameter.

    Parameters
    ----------
    data : xarray.Dataset
        A result or a cube of `sloppiness`, of any model's, or of `average_sloppiness`.
    **where
        A value of each axis that has several, such as ``asset="US"``.

    Returns
    -------
    holoviews.Overlay
        One map, with the stiffest direction in its top row.

    Examples
    --------
    >>> import sweeplab as sl
    >>> found = sl.sloppiness(
    ...     kappa=0.05, beta=0.1, gamma=2.0, alpha=0.2, sigma_n=0.04, noise_ratio=3.87
    ... )
    >>> plot = eigenvectors(found)
    """
    cubes.require(data, "sloppiness", "eigenvector")
    cell = cubes.loaded(cubes.select(data, where), "eigenvector")
    weights = marks.floats(cell["eigenvector"].transpose("mode", "parameter"))
    # A linear model has no κ₃, and so one mode fewer.
    matters = (np.nan_to_num(weights) != 0) | np.isnan(weights).all()
    rows, columns = matters.any(axis=1), matters.any(axis=0)
    weights = weights[rows][:, columns]
    names = [symbol(cell, name) for name in cell["parameter"].to_numpy()[columns]]
    x = Scale(xr.DataArray(names), "parameter")
    y = Scale(
        xr.DataArray([f"{mode}" for mode in cell["mode"].to_numpy()[rows]]), "mode, stiffest first"
    )
    state = np.where(np.isnan(weights), State.MISSING, State.VALUE)
    layers = maps.cell_layers(
        x,
        y,
        weights,
        state,
        "weight",
        cmap=maps.DIVERGING,
        clim=(-1, 1),
        logz=False,
        colorbar=False,
    )
    for colour, low, high in ((marks.INK, 0.05, 0.6), ("white", 0.6, 2)):
        up, across = np.nonzero((np.abs(weights) >= low) & (np.abs(weights) < high))
        if up.size:
            words = [f"{weight:.2f}".replace("-", "−") for weight in weights[up, across]]
            layers.append(marks.texts(across, up, words, colour))
    title = phrases("Eigenvectors", name_of(cell))
    flags = cubes.setting(cell, "flags", "")
    return maps.map_chart(x, y, layers, title + aside(flags), height=300, invert_yaxis=True)


def _sloppiness(data: xr.Dataset) -> Findings:
    noun, data = ("average", one_a_group(data)) if is_average(data) else ("cell", data)
    yield Finding(f"The number of decades that the spectrum spans {span(done(data, 'decades'))}.")
    weights = abs(data["eigenvector"].isel(mode=0, drop=True).compute())
    if (known := weights.notnull().any("parameter").to_numpy()).any():
        names = np.array([symbol(data, name) for name in data["parameter"].to_numpy()])
        leading = names[weights.fillna(0).to_numpy().argmax(axis=-1)[known]]
        found = shares(leading, noun)
        yield Finding(f"The parameter that weighs most in the stiffest mode is {found}.")


def entries_of(cube: xr.Dataset) -> list[Entry]:
    """Every model's Hessian has the same results."""
    is_swept = cubes.has(cube, "hessian", "parameter") and {*cubes.axes_of(cube)} & {
        *cube["parameter"].to_numpy().ravel().tolist()
    }
    return [Mapped(("decades",)), *_ENTRIES] if is_swept else _ENTRIES


_ENTRIES: list[Entry] = [
    Finder(("decades", "eigenvector"), _sloppiness),
    CubeView(
        ("relative_eigenvalue",),
        name="spectrum",
        title="Sloppy spectra",
        caption="The data pin down the modes near the top, and say little about those far below.",
        view=spectrum,
        suits_one_cell=True,
    ),
    CellView(
        ("eigenvector", "relative_eigenvalue"),
        name="eigenvectors",
        title="Eigenvectors",
        caption="Each row is a direction in the logarithms of the parameters. Weights run from −1 "
        "(blue) to 1 (brown), and those under 0.05 in size are not written.",
        view=eigenvectors,
        most=4,
    ),
]
