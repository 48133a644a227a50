"""How names, numbers and selections read on a page."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, SupportsFloat

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from sweeplab.views.reading.cubes import kind, recorded

SYMBOLS = {
    "kappa": ("κ", "per month"),
    "kappa3": ("κ₃", "per month per log price²"),
    "beta": ("β", "log price per month"),
    "gamma": ("γ", "months per log price"),
    "beta_gamma": ("βγ", ""),
    "alpha": ("α", "per month"),
    "sigma_n": ("σN", "log price per √month"),
    "sigma_v": ("σV", "log price per √month"),
    "noise_ratio": ("Σ", ""),
    "drift_order": ("drift order", ""),
    "dip": ("dip", ""),
    "sigma": ("σ", ""),
    "sigma_f": ("σF", ""),
    "sigma_c": ("σC", ""),
}
_LONGEST_NAME = 40


def _is_ours(data: xr.Dataset) -> bool:
    """The `alpha` of a user's function, or of sweeplab.MODEL.phase, need not be Chiarella's."""
    unswept = "" if "model" in data.attrs else "sweeplab."
    analysis = data.attrs.get("explored") or data.attrs.get("analysis", unswept)
    return bool(re.fullmatch(r"sweeplab\.\w*", str(analysis)))


def symbol(data: xr.Dataset, name: str) -> str:
    return SYMBOLS.get(name.removesuffix("_used"), (name,))[0] if _is_ours(data) else name


def axis_label(data: xr.Dataset, name: str) -> str:
    """A symbol or a short name, with its units."""
    attrs = data.variables[name].attrs if name in data.variables else {}
    long_name, units = str(attrs.get("long_name", name)), str(attrs.get("units", ""))
    text = symbol(data, name)
    if len(long_name) <= _LONGEST_NAME and not (
        _is_ours(data) and name.removesuffix("_used") in SYMBOLS
    ):
        text = long_name
    # An axis records no units, and the second paper's β has none.
    if long_name == name != text and "state_space" not in str(data.attrs.get("analysis")):
        units = SYMBOLS[name.removesuffix("_used")][1]
    return text if units in ("", "1") else f"{text} ({units})"


def units_of(data: xr.Dataset, name: str) -> str:
    units = str(data.variables[name].attrs.get("units", ""))
    return "" if units == "1" else units


def long_name(data: xr.Dataset, name: str) -> str:
    text = str(data.variables[name].attrs.get("long_name", name))
    text = f"dip: {text}" if name == "dip" != text else text
    return text if text == name or not text[:1].isascii() else text[:1].upper() + text[1:]


def number(value: float, digits: int = 3) -> str:
    """A number to so many digits. One that is near 1 gets as many as tell it from 1."""
    if value != value:
        return "–"
    if np.isinf(value):
        return "∞" if value > 0 else "−∞"
    # Probabilities, ratios and moduli all change their meaning there.
    while digits < 12 and float(f"{abs(value):.{digits}g}") == 1:
        digits += 1
    whole = abs(value) < 1e15 and (value == int(value) or 10 ** (digits - 1) <= abs(value) < 1e7)
    text = f"{value:,.0f}" if whole else f"{value:.{digits}g}"
    return "0" if value == 0 else text.replace("-", "−")


def shown(value: Any, value_kind: str = "", digits: int = 3) -> str:
    """One value as text."""
    if isinstance(value, np.datetime64):
        return "–" if np.isnat(value) else str(np.datetime_as_string(value, unit="auto"))
    if isinstance(value, bool | np.bool_) or (value_kind == "boolean" and value == value):
        return "yes" if value else "no"
    if isinstance(value, int | np.integer):
        return str(value).replace("-", "−")
    if isinstance(value, float | np.floating):
        return number(float(value), digits)
    if isinstance(value, complex | np.complexfloating):
        return f"{value:.{digits}g}"
    return "none" if value is None else str(value)


def labels(array: xr.DataArray) -> list[str]:
    """An axis's labels: short ones in full, and others with as many digits as tell them apart."""
    values, value_kind = array.to_numpy().ravel(), kind(array)
    for digits in (4, 6, 9, 17):
        texts = ["none" if v != v else shown(v, value_kind, _digits(v, digits)) for v in values]
        if len(set(texts)) == len(texts):
            break
    return texts


def _digits(label: Any, usual: int) -> int:
    """Enough that a label as somebody typed it stays whole, and that none passes for an integer."""
    if not isinstance(label, float) or not math.isfinite(label):
        return usual
    if math.isclose(float(f"{label:.8g}"), label, rel_tol=1e-13):
        return max(usual, 9)
    return max(usual, len(f"{abs(label):.0f}") + 2) if abs(label) < 1e12 else usual


def selection(data: xr.Dataset, without: Iterable[Any] = ()) -> str:
    """The axes that have been selected away, as in "κ₃ = 0.222, γ = 4.17"."""
    hidden = {*data.dims, *without}
    chosen = [a for a in data.attrs.get("axes", ()) if a in data.coords and a not in hidden]
    return ", ".join(
        named_value(data, axis, labels(data[axis])[0]) + aside(_point(data, axis))
        for axis in chosen
    )


def _point(data: xr.Dataset, axis: str) -> str:
    """The number of a design's row or of a draw says nothing, so its parameters follow."""
    if kind(data[axis]) != "integer" or not (data[axis].attrs.get("cases") or axis == "draw"):
        return ""
    varying = recorded(data, "varying")
    fields = [
        f"{symbol(data, str(name))} = {labels(field)[0]}"
        for name, field in data.coords.items()
        if axis in varying.get(field.attrs.get("argument"), ())
        and not field.ndim
        and kind(field) != "fingerprint"
    ]
    return listed(fields, 8)


def named_value(data: xr.Dataset, axis: str, label: str) -> str:
    """An asset's name stands alone, and any other label follows its axis's symbol."""
    is_case = data[axis].attrs.get("cases") and kind(data[axis]) == "text"
    return label if is_case else f"{symbol(data, axis)} = {label}"


def phrases(*parts: str | None) -> str:
    """Join those that say something."""
    return ", ".join(filter(None, parts))


def aside(text: str) -> str:
    return f" ({text})" if text else ""


def listed(items: Sequence[str], most: int = 6) -> str:
    if len(items) > most + 1:
        items = [*items[:most], f"{len(items) - most:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def count(number: int | np.integer[Any], noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def share(part: SupportsFloat, whole: SupportsFloat) -> str:
    """A percentage that never rounds a few cells to none, or nearly all to all."""
    percent = 100 * float(part) / float(whole)
    return (
        "under 1%" if 0 < percent < 1 else "over 99%" if 99 < percent < 100 else f"{percent:.0f}%"
    )


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def told_apart(texts: Sequence[str], most: int) -> list[str]:
    """Shorten texts, keeping the place where each first differs from the one most like it."""
    ordered, short = sorted(set(texts)), {}
    for rank, text in enumerate(ordered):
        rivals = (other for other in ordered[max(rank - 1, 0) : rank + 2] if other != text)
        same = max((_shared_start(text, other) for other in rivals), default=0)
        head, tail = most // 2, most - most // 2 - 1
        start = min(same - tail // 3, len(text) - tail)
        is_hidden = len(text) > most and same >= most - 1
        short[text] = (
            f"{text[:head]}…{shortened(text[start:], tail)}" if is_hidden else shortened(text, most)
        )
    alike = Counter(short.values())
    numbered = {t: f" ({i + 1})" * (alike[short[t]] > 1) for i, t in enumerate(ordered)}
    return [short[text] + numbered[text] for text in texts]


def _shared_start(one: str, other: str) -> int:
    differences = (i for i, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def as_typed(text: str) -> str:
    """Split Bokeh's marks for maths, such as `$$`, with a space of no width."""
    return re.sub(r"(\$(?=\$)|\\(?=[(\[]))", "\\1\u200b", text)


def span(values: NDArray[Any], digits: int = 3) -> str:
    known = values[~np.isnan(values)]
    if not known.size:
        return "has no value"
    low, high = number(known.min(), digits), number(known.max(), digits)
    return f"is {low}" if low == high else f"runs from {low} to {high}"


def shares(names: NDArray[Any], noun: str = "cell") -> str:
    counted = Counter(names.tolist()).most_common()
    if len(names) == 1:
        return shortened(str(names[0]), 200)
    if len(counted) == 1:
        return f"{shortened(str(names[0]), 200) or 'empty'} in all {count(len(names), noun)}"
    parts = [f"{shortened(str(n), 200) or 'empty'} in {share(k, len(names))}" for n, k in counted]
    return f"{listed(parts)} of {count(len(names), noun)}"
