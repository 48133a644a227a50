"""Names beside points, clear of each other and of the lines that lead to them.

A place is a complex number of pixels, and a box is its centre and its half-diagonal.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweeplab.views.drawing import marks
from sweeplab.views.drawing.fitting import NARROW_FRAME, with_narrow_twin

Places = NDArray[np.complex128]

_LETTER, _HALF_HEIGHT, _DOT = 7.6, 6.5, 5 + 5j
_GAPS = np.array([7, 13, 21, 31, 43, 57, 73, 91, 111, 133, 157])
_DIRECTIONS = np.exp(2j * np.pi * np.arange(16) / 16)
# What a fault costs, in pixels of distance between a point and its name.
_HIDDEN, _STRUCK, _CROSSED = 5000, 400, 60
_MOST_TURNS = 12
_MOST_PIECES = 60  # of the curves


class Frame(NamedTuple):
    """What names must fit into, and keep clear of."""

    limits: NDArray[Any]  # two opposite corners
    pixels: tuple[float, float]  # on a wide page
    curves: NDArray[Any]  # (x, y) rows, with NaN between two curves

    def to_pixels(self, points: NDArray[Any]) -> Places:
        shares = (points - self.limits[0]) / (self.limits[1] - self.limits[0])
        places: Places = shares * self.pixels @ [1, 1j]
        return places

    def to_data(self, places: Places) -> NDArray[Any]:
        shares = np.stack([places.real, places.imag], axis=1) / self.pixels
        points: NDArray[Any] = self.limits[0] + shares * (self.limits[1] - self.limits[0])
        return points


def named_points(spots: NDArray[Any], names: Sequence[str], frame: Frame) -> list[Any]:
    """The marks that name these (x, y) rows. They also hold their places for a narrow page."""
    narrow = frame._replace(pixels=(NARROW_FRAME, frame.pixels[1]))
    return [*map(with_narrow_twin, *(_name_marks(spots, names, one) for one in (frame, narrow)))]


def _name_marks(spots: NDArray[Any], names: Sequence[str], frame: Frame) -> list[Any]:
    ends, centres, sides = place_names(frame.to_pixels(spots), names, frame)
    (x, y), (_, middles) = frame.to_data(ends).T, frame.to_data(centres).T
    # A name starts where its line ends, so the two stay together however wide the page is.
    align = np.select([sides < 0, sides > 0], ["right", "left"], "center")
    return [
        marks.whiskers(spots[:, 0], spots[:, 1], x, y, colour=marks.INK, width=0.5),
        marks.texts(x, middles, [f" {name} " for name in names], align=align),
    ]


def place_names(spots: Places, names: Sequence[str], frame: Frame) -> tuple[Places, Places, Any]:
    """Where each line ends, the centre of its name, and the side to which that name runs."""
    steps = np.outer(_GAPS, _DIRECTIONS).ravel()
    sides = np.sign(steps.real.round(6))
    halves = np.array([_LETTER * (len(name) + 0.6) / 2 + 1j * _HALF_HEIGHT for name in names])
    lift = np.where(sides == 0, 1j * _HALF_HEIGHT * np.sign(steps.imag), 0)
    ends = spots[:, None] + steps  # a row a name, and a column a place for it
    centres = ends + lift + sides * halves.real[:, None]
    middle, curve = complex(*frame.pixels) / 2, frame.to_pixels(frame.curves)
    curve = curve[np.isnan(curve) | (np.arange(curve.size) % (curve.size // _MOST_PIECES + 1) == 0)]
    alone = np.abs(steps) + _HIDDEN * ~_within(centres - middle, middle - halves[:, None])
    for i, spot in enumerate(spots):
        offsets = centres[i, :, None] - spots
        alone[i] += _HIDDEN * _within(offsets, halves[i] + _DOT).sum(axis=1)
        alone[i] += _CROSSED * np.delete(_within(offsets, halves[i] + 2 * _DOT), i, 1).sum(axis=1)
        apart = spots[np.abs(spots - spot) > abs(_DOT)]  # a line through one would seem to name it
        alone[i] += _STRUCK * _strikes(spot, ends[i, :, None], apart, _DOT / 2).sum(axis=1)
        is_cut = _strikes(curve[:-1], curve[1:], centres[i, :, None], halves[i]).any(axis=1)
        alone[i] += _CROSSED * is_cut

    chosen = np.full(len(spots), -1)
    crowded_first = np.argsort(-(np.abs(spots[:, None] - spots) < 50).sum(axis=1), kind="stable")
    waiting = crowded_first
    for turn in range(_MOST_TURNS):
        clashing = []
        for i in waiting:
            rest = np.flatnonzero((chosen >= 0) & (np.arange(len(spots)) != i))
            end, centre = ends[i, :, None], centres[i, :, None]
            its_end, its_centre = ends[rest, chosen[rest]], centres[rest, chosen[rest]]
            clashes = (
                _HIDDEN * _within(centre - its_centre, halves[i] + halves[rest])
                + _STRUCK * _strikes(spots[i], end, its_centre, halves[rest])
                + _STRUCK * _strikes(spots[rest], its_end, centre, halves[i])
            )
            costs = clashes + _CROSSED * _crosses(spots[i], end, spots[rest], its_end)
            chosen[i] = best = (alone[i] + costs.sum(axis=1)).argmin()
            if (rivals := rest[clashes[best] > 0]).size:
                # Their places get dearer, until one of them looks elsewhere.
                involved = [*rivals, i]
                alone[involved, chosen[involved]] += _CROSSED
                clashing += involved
        waiting = np.unique(clashing) if turn else crowded_first
    each = np.arange(len(spots))
    return ends[each, chosen], centres[each, chosen], sides[chosen]


def _within(offset: Any, half: Any) -> Any:
    return (abs(offset.real) < half.real) & (abs(offset.imag) < half.imag)


def _area(a: Any, b: Any) -> Any:
    return a.real * b.imag - a.imag * b.real


def _strikes(start: Any, end: Any, centre: Any, half: Any) -> Any:
    """Whether a line passes through a box: neither an axis nor the line's normal parts them."""
    arm, offset = (end - start) / 2, (end + start) / 2 - centre
    reach = abs(arm.real) + 1j * abs(arm.imag)
    is_near = abs(_area(offset, arm)) < half.real * reach.imag + half.imag * reach.real
    return _within(offset, half + reach) & is_near


def _crosses(a: Any, b: Any, c: Any, d: Any) -> Any:
    parts_second = _area(b - a, c - a) * _area(b - a, d - a) < 0
    return parts_second & (_area(d - c, a - c) * _area(d - c, b - c) < 0)
