"""A grid of cells as a coloured map, in which a cell without a value says why."""

from collections.abc import Mapping, Sequence
from typing import Any

import holoviews as hv
import numpy as np
from bokeh.models import CustomJSHover
from bokeh.palettes import Viridis256, interp_palette
from numpy.typing import NDArray

from sweeplab.numerics.chiarella.phase_names import PHASES
from sweeplab.numerics.dynamics.attractor_names import ATTRACTORS
from sweeplab.views.drawing import marks
from sweeplab.views.drawing.charts import chart
from sweeplab.views.drawing.scales import Scale
from sweeplab.views.reading.slices import State
from sweeplab.views.reading.wording import as_typed, number, shortened

STATES = {
    State.PENDING: ("pending", "#EDEFF2"),
    State.FAILED: ("failed", "#CC3311"),
    State.DIVERGED: ("diverged", "#8D949C"),
    State.MISSING: ("no value", "#FFFFFF"),
    State.INFINITE: ("infinite", "#EE3377"),
}
# Paul Tol's light and muted colours, which stay distinct under colour blindness.
_CLASS_COLOURS = (
    *("#99DDFF", "#77AADD", "#EE8866", "#EEDD88", "#44BB99"),
    *("#FFAABB", "#AAAA00", "#AA4499", "#332288", "#882255"),
)
PHASE_COLOURS = dict(zip(PHASES, _CLASS_COLOURS, strict=True))
_ATTRACTOR_COLOURS = ("#77AADD", "#EEDD88", "#44BB99", "#AA4499", STATES[State.DIVERGED][1])
ATTRACTOR_COLOURS = dict(zip(ATTRACTORS, _ATTRACTOR_COLOURS, strict=True))
# Other classes come last to the colours that are like another, or like a failed cell's.
_OTHER_COLOURS = [_CLASS_COLOURS[i] for i in (1, 3, 4, 5, 6, 7, 8, 0, 9, 2)]
# Neither red nor grey, which mark cells without a value.
_BLUE_TO_BROWN = ("#053061", "#2166AC", "#92C5DE", "#FFFBD6", "#E9C15A", "#A87400", "#543005")
DIVERGING = list(interp_palette(_BLUE_TO_BROWN, 255))
_VALUE_AT = "if (names.length) return names[value] ?? '–'" + marks.NUMBER


def _image(x: Scale, y: Scale, values: NDArray[Any], **style: Any) -> Any:
    bounds = (x.limits[0], y.limits[0], x.limits[1], y.limits[1])
    image = hv.Image(
        values[::-1].astype(float),
        bounds=bounds,
        vdims=hv.Dimension("z", range=style["clim"]),
        rtol=1.0,
    )
    return marks.styled(image, clipping_colors={"NaN": "transparent"}, **style)


def _classes(x: Scale, y: Scale, codes: NDArray[Any], colours: Sequence[str], **style: Any) -> Any:
    palette = [*colours, colours[-1]]  # a colour map needs two entries
    return _image(x, y, codes, cmap=palette, clim=(-0.5, len(palette) - 0.5), **style)


def _colour_range(values: NDArray[Any]) -> dict[str, Any]:
    known = values[np.isfinite(values)]
    if not known.size:
        return {"cmap": list(Viridis256), "clim": (0, 1)}
    low, high = float(known.min()), float(known.max())
    reach = max(-low, high)
    if min(-low, high) > 0.1 * reach:
        return {"cmap": DIVERGING, "clim": (-reach, reach), "colorbar": True}
    if low == high:
        low, high = low - (abs(low) or 1) / 10, high + (abs(high) or 1) / 10
    is_wide = low > 0 and high > 300 * low
    return {"cmap": list(Viridis256), "clim": (low, high), "colorbar": True, "logz": is_wide}


def cell_layers(
    x: Scale,
    y: Scale,
    values: NDArray[Any],
    state: NDArray[Any] | None = None,
    label: str = "",
    classes: Mapping[str, str] | None = None,
    **style: Any,
) -> list[Any]:
    """Colour `values`, which run along y and then x. With `classes`, they index its entries."""
    state = np.zeros(values.shape, np.uint8) if state is None else state
    values = np.where(state == State.VALUE, values, np.nan)
    reasons = ["", *(name for name, _ in STATES.values())]

    def formatters() -> dict[str, Any]:
        return {
            "$x": x.formatter(),
            "$y": y.formatter(),
            "@image": CustomJSHover(code=_VALUE_AT, args={"names": list(classes or ())}),
            "@state": CustomJSHover(code="return names[value]", args={"names": reasons}),
        }

    rows = [(s.label, f"${side}{{custom}}") for side, s in (("x", x), ("y", y)) if s.label]
    rows.append((label or "value", "@image{custom} @state{custom}"))
    hooks = [marks.tooltip(rows, {"state": [state.astype(np.uint8)]}, formatters)]
    if classes:
        layers = [_classes(x, y, values, list(classes.values()), hooks=hooks)]
        seen = [entry for code, entry in enumerate(classes.items()) if (values == code).any()]
    else:
        bar = {
            "width": 12,
            "title_text_font_style": "normal",
            "bar_line_color": None,
            "title_standoff": 8,
            "major_tick_line_color": None,
        }
        style = _colour_range(values) | {"clabel": as_typed(shortened(label, 70))} | style
        layers, seen = [_image(x, y, values, hooks=hooks, colorbar_opts=bar, **style)], []
    if state.any():
        codes = np.where(state == State.VALUE, np.nan, state - 1.0)
        layers.append(_classes(x, y, codes, [colour for _, colour in STATES.values()]))
        seen += [entry for code, entry in STATES.items() if (state == code).any()]
    return layers + [marks.swatch(name, colour) for name, colour in seen]


def as_classes(
    names: NDArray[Any], shown: NDArray[np.bool_], known: Sequence[str] = PHASES
) -> tuple[NDArray[Any], dict[str, str]]:
    """Code text as classes. `known` fixes their colours; the rarest of too many share one."""
    found, codes, counts = np.unique(names[shown].astype(object), False, True, True)
    known = ATTRACTORS if set(found) <= set(ATTRACTORS) else known
    order = list(known) if known and set(found) <= set(known) else found.tolist()
    if len(order) > len(_CLASS_COLOURS):
        commonest = np.sort(np.argsort(-counts, kind="stable")[: len(_CLASS_COLOURS) - 1])
        order = [*found[commonest].tolist(), f"{number(len(found) - len(commonest))} others"]
    places = {name: place for place, name in enumerate(order)}
    coded = np.full(names.shape, np.nan)
    coded[shown] = np.array([places.get(name, len(order) - 1) for name in found.tolist()])[codes]
    fixed = {PHASES: _CLASS_COLOURS, ATTRACTORS: _ATTRACTOR_COLOURS}
    colours = fixed.get(tuple(order), _OTHER_COLOURS)
    return coded, {name or "(none)": colour for name, colour in zip(order, colours, strict=False)}


def contour(x: NDArray[Any], y: NDArray[Any], field: NDArray[Any], label: str, **pen: Any) -> Any:
    """The line on which `field`, given along `y` and then `x`, changes sign; or None."""
    from contourpy import contour_generator

    across, up = np.isfinite(x), np.isfinite(y)
    if min(across.sum(), up.sum()) < 2:
        return None
    known = np.ma.masked_invalid(field[up][:, across])
    paths: Any = contour_generator(x[across], y[up], known).lines(0)
    return marks.strokes(paths, label, **pen) if paths else None


def map_chart(x: Scale, y: Scale, layers: Sequence[Any], title: str = "", **options: Any) -> Any:
    axes = x.options("x", options.get("xlim")) | y.options("y", options.get("ylim"))
    options = {"height": 400, "show_grid": False, **axes, **options}
    if not y.label:
        options |= {"yaxis": None, "height": 200}
    return chart(layers, title, x.label, y.label, **options)
