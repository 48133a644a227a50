"""A column of numbers, rounded alike so that its digits line up."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
MISSING = "--"
_STACKED = r"\begin{tabular}[t]{@{}c@{}}%s\\[-3pt]{\scriptsize$%s$}\end{tabular}"
_MOST_DECIMALS, _LARGEST = 6, 1e9


def _sizes(values: Floats) -> Floats:
    return np.asarray(abs(values[np.isfinite(values) & (values != 0)]))


def _reaching(size: float, digits: int) -> int:
    """The decimals that show so many significant digits."""
    return max(digits - 1 - math.floor(math.log10(size) + 1e-9), 0)


def _decimals(values: Floats, errors: Floats) -> int | None:
    """Two digits of the usual error, or three of the usual value. None stands for powers of ten."""
    sizes, errors = _sizes(values), _sizes(errors)
    if not sizes.size and not errors.size:
        return 0
    scale, digits = (errors, 2) if errors.size else (sizes, 3)
    # The smallest keeps a digit, lest it pass for zero.
    decimals = max(_reaching(float(np.median(scale)), digits), _reaching(scale.min(), 1))
    if not errors.size:
        exact = (d for d in range(decimals) if np.allclose(sizes.round(d), sizes, 1e-12, 0))
        decimals = next(exact, decimals)
    return None if decimals > _MOST_DECIMALS or sizes.max(initial=0) >= _LARGEST else decimals


def _writer(decimals: int | None, digits: int = 3) -> Callable[[float], str]:
    def write(value: float) -> str:
        if math.isnan(value):
            return rf"\mbox{{{MISSING}}}"
        if math.isinf(value):
            return r"\infty" if value > 0 else r"-\infty"
        if decimals is not None:
            return f"{value:z.{decimals}f}"
        mantissa, power = f"{value:.{digits - 1}e}".split("e")
        return rf"{mantissa}\times10^{{{int(power)}}}" if value else "0"

    return write


def _cells(values: Floats, write: Callable[[float], str]) -> list[str]:
    return [MISSING if math.isnan(value) else f"${write(value)}$" for value in values.tolist()]


def plain(values: Floats) -> list[str]:
    return _cells(values, _writer(_decimals(values, np.empty(0))))


def whole(values: list[Any]) -> list[str]:
    return [f"${value}$" if isinstance(value, int) else MISSING for value in values]


def labels(values: Floats) -> list[str]:
    """With as many digits as tell them apart."""
    distinct, decimals = np.unique(values), _decimals(values, np.empty(0))
    for more in range(18):
        write = _writer(None if decimals is None else decimals + more, 3 + more)
        if len(set(map(write, distinct.tolist()))) == distinct.size:
            break
    return _cells(values, write)


def probabilities(values: Floats) -> list[str]:
    """None is rounded to certainty."""

    def write(p: float) -> str:
        return "{<}0.001" if 0 < p < 0.001 else "{>}0.999" if 0.999 < p < 1 else f"{p:.3f}"

    return _cells(values, write)


def estimates(values: Floats, *spread: Floats) -> list[str]:
    """Each above its error in parentheses, or the two ends of its interval in brackets."""
    with np.errstate(invalid="ignore"):
        errors = spread[0] if len(spread) == 1 else (spread[1] - spread[0]) / 2
    write = _writer(_decimals(values, errors))
    tops = [write(value) for value in values.tolist()]
    # The cells are centred, so unseen digits and signs give every estimate the same width.
    digits = max((len(top.lstrip("-")) for top in tops if "\\" not in top), default=0)
    cells = []
    for value, top, *ends in zip(values, tops, *spread, strict=True):
        pad = "-" * bool((values < 0).any() and top[0] != "-")
        pad += "" if "\\" in top else "0" * (digits - len(top.lstrip("-")))
        line = rf"$\phantom{{{pad}}}{{{top}}}$" if pad else f"${top}$"
        is_held = ends in ([0], [value, value])
        if math.isnan(value):
            line = MISSING
        elif not np.isnan(ends).all() and not is_held:
            below = ("({})" if len(ends) == 1 else "[{}, {}]").format(*map(write, ends))
            line = _STACKED % (line, below)
        cells.append(line)
    return cells
