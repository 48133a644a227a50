"""Saying in words where the cells without a result lie."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from sweeplab.exploration.ranges import Floats, Range

Bools = NDArray[np.bool_]

_MOST_BOXES = 3
_LEAST_GAIN = 1.1  # of a further side
_LEAST_HELD = 0.15  # the share of the failures that makes a box worth naming


def describe_region(shares: Floats, failing: Bools, ranges: Mapping[str, Range]) -> str:
    """Name up to three boxes that hold the failures. `shares` are [cell, parameter], 0 to 1."""
    if failing.all() or not failing.any():
        return "everywhere" if failing.any() else ""
    boxes: list[str] = []
    left = np.ones(len(failing), bool)
    while len(boxes) < _MOST_BOXES and (failing & left).any():
        sides, inside = _box(shares, failing, left)
        if not sides or (failing & inside).sum() < _LEAST_HELD * failing.sum():
            break
        limits = [
            f"{name} {'≥' if sign < 0 else '≤'} {float(span.at(sign * sides[column, sign])):.3g}"
            for column, (name, span) in enumerate(ranges.items())
            for sign in (-1, 1)
            if (column, sign) in sides
        ]
        boxes.append(" and ".join(limits))
        left &= ~inside
    if not boxes:
        return "scattered over all the ranges"
    held = (failing & ~left).sum() / failing.sum()
    return ", or ".join(boxes) + (f" ({held:.0%} of the failures)" if held < 0.995 else "")


def _box(
    shares: Floats, failing: Bools, among: Bools
) -> tuple[dict[tuple[int, int], float], Bools]:
    """Add the best side in turn, scoring a box by its failures times their density."""
    sides: dict[tuple[int, int], float] = {}
    inside = among.copy()
    while True:
        points, bad = shares[inside], failing[inside]
        cuts = {
            (column, sign): _best_cut(sign * points[:, column], bad)
            for column in range(shares.shape[1])
            for sign in (-1, 1)
        }
        column, sign = side = max(cuts, key=lambda side: cuts[side][0])
        score, limit = cuts[side]
        if score < _LEAST_GAIN * bad.sum() * bad.mean():
            return sides, inside
        sides[side] = limit
        inside &= sign * shares[:, column] <= limit


def _best_cut(values: Floats, bad: Bools) -> tuple[float, float]:
    limits, groups, counts = np.unique(values, return_inverse=True, return_counts=True)
    scores = np.bincount(groups, bad).cumsum() ** 2 / counts.cumsum()
    return float(scores.max()), float(limits[scores.argmax()])
