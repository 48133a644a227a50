"""Figures for a paper: the same plots, drawn by matplotlib, without a browser."""

import re
import textwrap
from numbers import Real
from pathlib import Path
from typing import Any

import holoviews as hv
import holoviews.plotting.mpl
import matplotlib as mpl
from matplotlib.figure import Figure

from sweeplab.errors import InputError, unknown_name
from sweeplab.views.drawing.charts import WIDTH, Plot, charts_of
from sweeplab.views.reading.studies import PathLike, explaining_damage, find_study, writing
from sweeplab.views.summary.faults import contained
from sweeplab.views.summary.figures import figures_of

FORMATS = ("pdf", "svg", "png")
_PIXELS_PER_INCH, _POINTS_PER_INCH = 100, 72
_FONT_SIZE = 9
_SETTINGS: Any = {
    "text.parse_math": False,  # labels are text
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#EEF1F4",
}
_SAME = ("color", "alpha", "cmap", "clim", "logz", "colorbar", "clipping_colors")
_RENAMED = {"line_dash": "linestyle", "text_color": "color", "fill_color": "color"}
_MARKERS = {"square": "s", "triangle": "^", "diamond": "D"}
_AXES = (
    *("title", "xlabel", "ylabel", "xlim", "ylim", "xticks", "yticks", "xrotation"),
    *("invert_yaxis", "show_grid", "padding", "yaxis"),
)


def save_figure(
    plot: Plot,
    path: PathLike,
    *,
    size: float | tuple[float, float] | None = None,
    font_size: float = _FONT_SIZE,
    dpi: int = 200,
    caption: str = "",
) -> Path:
    """Save a view as PDF, SVG or PNG, according to the suffix of `path`.

    Parameters
    ----------
    plot
        A plot from `sweeplab.views`.
    path : str or path
        The file to write or replace.
    size : float or (float, float), optional
        The width in inches, or the width and the height. The file has exactly that size, so a
        paper can include it unscaled. A width alone keeps the view's proportions.
    font_size : float
        Of the axes' labels, in points. Titles and legends keep their proportion to it.
    dpi : int
        Pixels per inch of a PNG.
    caption : str, optional
        Text to set beneath the plot.

    Returns
    -------
    pathlib.Path
        Where the file is.

    Examples
    --------
    >>> from sweeplab import views
    >>> plot = views.phase_portrait(kappa=0.05, kappa3=0.2, beta=0.4, gamma=4.0, alpha=0.2)
    >>> save_figure(plot, "figure.pdf", size=(3.4, 2.6), font_size=8).name
    'figure.pdf'
    """
    target = Path(path)
    _check_format(target.suffix.removeprefix("."))
    if not isinstance(plot, hv.Element | hv.Overlay | hv.NdOverlay | hv.Layout):
        raise InputError(
            f"save_figure takes a plot from sweeplab.views, not a {type(plot).__name__}."
        )
    charts = charts_of(plot)
    rows, columns = plot.shape if isinstance(plot, hv.Layout) else (1, 1)
    options = [_options(chart) for chart in charts]
    width = columns * max(o.get("width") or WIDTH for o in options) / _PIXELS_PER_INCH
    height = rows * max(o.get("height") or 330 for o in options) / _PIXELS_PER_INCH
    if not (isinstance(font_size, Real) and 1 <= font_size <= 100):
        raise InputError(f"font_size must be from 1 to 100 points, not {font_size!r}.")
    if size is not None:
        width, height = _inches(size, height / width)
    lines = textwrap.wrap(caption, int(width * _POINTS_PER_INCH / (0.55 * font_size)) + 1)
    height += 1.2 * font_size * len(lines) / _POINTS_PER_INCH if size is None else 0
    with mpl.rc_context(_SETTINGS | {"font.size": font_size}):
        figure = Figure((width, height), layout="constrained")
        if lines:
            figure.supxlabel("\n".join(lines), x=0.01, ha="left", fontsize=_points(8))
        rooms = figure.subfigures(rows, columns, squeeze=False).flat
        for chart, room in zip(charts, rooms, strict=False):
            _draw(chart, room.add_subplot())
        with writing(target):
            figure.savefig(target, dpi=dpi, bbox_inches="tight" if size is None else None)
    return target


def save_figures(path: PathLike, folder: PathLike, format: str = "pdf") -> list[Path]:
    """Save every figure of a report as a file of its own, with its caption beneath it.

    Parameters
    ----------
    path : str or path
        A cube, or a study's folder.
    folder : str or path
        Where the files go, as ``CUBE-FIGURE.FORMAT``.
    format : {"pdf", "svg", "png"}
        The files' format.

    Returns
    -------
    list of pathlib.Path
        The files. A figure that cannot be drawn gives a warning instead.

    Examples
    --------
    >>> import sweeplab as sl
    >>> grid = {"kappa": [0.02, 0.05], "beta": [0.1, 0.4], "gamma": 4.0, "alpha": 0.2}
    >>> cube = sl.sweep(sl.phase, grid, store="phases.zarr", workers=1, progress=False)
    >>> save_figures("phases.zarr", "figures", "svg")[0].name
    'phases-phase.svg'
    """
    _check_format(format)
    study, saved = find_study(path).open_all(), list[Path]()
    with explaining_damage(path):
        for name, cube in study.items():
            for figure in figures_of(cube, study):
                stem = re.sub(r"[^\w-]+", "_", f"{name}-{figure.name}")[:60]
                if any(file.stem.lower() == stem.lower() for file in saved):
                    stem += f"-{len(saved)}"
                file, caption = Path(folder, f"{stem}.{format}"), f"{figure.title} ({name})."
                with contained(f"The figure {stem}"):
                    saved.append(
                        save_figure(figure.draw(), file, caption=f"{caption} {figure.caption}")
                    )
    return saved


def _inches(size: Any, proportion: float) -> tuple[float, float]:
    sides: Any = [size, size * proportion] if isinstance(size, Real) else size
    is_pair = isinstance(sides, list | tuple) and len(sides) == 2
    if not (is_pair and all(isinstance(side, Real) and 0.5 <= float(side) <= 50 for side in sides)):
        raise InputError(
            f"size must be a width, or a width and a height, from 0.5 to 50 inches; not {size!r}."
        )
    return float(sides[0]), float(sides[1])


def _points(usual: float) -> float:
    """A size of text, in proportion to the chosen font size."""
    return float(usual * mpl.rcParams["font.size"] / _FONT_SIZE)


def _check_format(name: str) -> None:
    if name.lower() not in FORMATS:
        raise unknown_name("figure format", name, FORMATS)


def _options(item: Any) -> dict[str, Any]:
    return dict(item.opts.get(backend="bokeh", defaults=False).kwargs)


def _translated(layer: Any) -> Any:
    """The same mark, with its Bokeh options under matplotlib's names."""
    given = _options(layer)
    options = {name: given[name] for name in _SAME if name in given}
    options |= {new: given[old] for old, new in _RENAMED.items() if old in given}
    if "line_width" in given:
        options["linewidth"] = 0.72 * given["line_width"]
    if isinstance(layer, hv.Scatter) and "size" in given:
        options |= {"s": (0.72 * given["size"]) ** 2, "edgecolors": given.get("line_color")}
        options["marker"] = _MARKERS.get(given.get("marker", ""), "o")
    if isinstance(layer, hv.Area | hv.Histogram):  # or each would take the next colour of a cycle
        options["facecolor"] = options.get("color")
    if isinstance(layer, hv.Labels):
        options |= {"size": _points(7), "horizontalalignment": given["text_align"]}
    if isinstance(layer, hv.Image):
        options |= {"colorbar": False, "interpolation": "nearest"}
    # The legend is made from the originals. HoloViews would read a label "x" as a column's name.
    return layer.clone(label="").opts(backend="matplotlib", **options)


def _draw(chart: Plot, axes: Any) -> None:
    given = _options(chart)
    layers = list(chart) if isinstance(chart, hv.Overlay | hv.NdOverlay) else [chart]
    options = {name: given[name] for name in _AXES if name in given}
    overlay = hv.Overlay([_translated(layer) for layer in layers])
    overlay.opts(
        backend="matplotlib",
        aspect="auto",
        show_legend=False,
        fontsize={"title": _points(10)},
        **options,
    )
    renderer = hv.Store.renderers["matplotlib"]
    plot = renderer.plotting_class(overlay)(
        overlay, fig=axes.get_figure(root=True), axis=axes, renderer=renderer
    )
    plot.initialize_plot()
    if "xticks" not in given and axes.get_xscale() == "linear":
        axes.locator_params("x", nbins=5)
    entries: dict[str, tuple[Any, ...]] = {}
    for layer, drawn in zip(layers, plot.subplots.values(), strict=True):
        artist = drawn.handles.get("artist")
        if layer.label and artist is not None:
            entries[layer.label] = (*entries.get(layer.label, ()), artist)
        if (style := _options(layer)).get("colorbar"):
            numbers = "%g" if style.get("logz") else None  # its own powers of ten are maths
            bar = axes.figure.colorbar(artist, ax=axes, label=style.get("clabel"), format=numbers)
            bar.outline.set_visible(False)
    look = {
        "handles": [*entries.values()],
        "labels": [*entries],
        "frameon": False,
        "fontsize": _points(8),
    }
    if entries and given.get("legend_position") == "right":
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), **look)
    elif entries:
        for count in range(given.get("legend_cols", 3), 0, -1):  # as many columns as fit
            legend = axes.figure.legend(loc="outside lower center", ncols=count, **look)
            if count == 1 or legend.get_window_extent().width <= axes.figure.bbox.width:
                break
            legend.remove()
