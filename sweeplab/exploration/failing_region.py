"""Saying in words where the cells without a result lie."""

import math
from collections.abc import Mapping

import numpy as np

from sweeplab.exploration.ranges import Range
from sweeplab.numerics.arrays import Bools, Floats

_MOST_BOXES = 3
_LEAST_GAIN = 1.1  # of a further side
_LEAST_HELD = 0.15  # the share of the failures that makes a box worth naming


def describe_region(shares: Floats, failing: Bools, ranges: Mapping[str, Range]) -> str:
    """Name up to three boxes that hold the failures. `shares` are [cell, parameter], 0 to 1."""
    if failing.all() or not failing.any():
        return "everywhere" if failing.any() else ""
    if boxes := _boxes(shares, failing, ranges, "failures"):
        return boxes
    # Where nearly all cells fail, no box stands out, but one may hold the others.
    if failing.mean() > 0.5 and (boxes := _boxes(shares, ~failing, ranges, "results")):
        return f"everywhere outside {boxes}"
    return "scattered over all the ranges"


def _boxes(shares: Floats, marked: Bools, ranges: Mapping[str, Range], noun: str) -> str:
    boxes: list[str] = []
    left = np.ones(len(marked), bool)
    while len(boxes) < _MOST_BOXES and (marked & left).any():
        sides, inside = _box(shares, marked, left)
        if not sides or (marked & inside).sum() < _LEAST_HELD * marked.sum():
            break
        limits = [
            f"{name} {'≥' if sign < 0 else '≤'} {_limit(span, sign * sides[column, sign])}"
            for column, (name, span) in enumerate(ranges.items())
            for sign in (-1, 1)
            if (column, sign) in sides
        ]
        boxes.append(" and ".join(limits))
        left &= ~inside
    held = (marked & ~left).sum() / marked.sum()
    return ", or ".join(boxes) + (f" ({held:.0%} of the {noun})" if 0 < held < 0.995 else "")


def _limit(span: Range, share: float) -> str:
    """Three digits, after those that the whole range has in common."""
    value = float(span.at(share))
    common = math.log10(max(abs(value) / (span.high - span.low), 1))
    return f"{value:.{3 + int(common)}g}"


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
