"""The regions into which a result divides a plane, and the curves between them."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import contourpy
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweeplab.errors import InputError
from sweeplab.exploration.points import Column
from sweeplab.exploration.subdivision import Codes, crossed
from sweeplab.numerics.arrays import Floats

MOST_REGIONS = 100
NO_RESULT = -1


class Curve(NamedTuple):
    sides: tuple[int, int]  # the regions that it parts
    vertices: Floats  # [vertex, axis], in cells


class Regions:
    """The bands between `levels`, or without any, the result's classes in the order first seen."""

    def __init__(self, result: str, levels: Sequence[float]) -> None:
        self.result, self.levels = result, levels
        self.classes: list[Any] = []
        self.attrs: dict[str, Any] = {}

    def encode(self, column: Column) -> Floats:
        """Numbers that can be averaged within a region; NaN where there is no result."""
        self.attrs, present = column.attrs, column.values[~column.missing]
        is_text = present.dtype == object
        if self.levels and is_text:
            raise InputError(f"{self.result} is text, so it has no levels. Leave level out.")
        if not self.levels:
            self.classes += [label for label in pd.unique(present) if label not in self.classes][
                : MOST_REGIONS + 1
            ]
            if len(self.classes) > MOST_REGIONS:
                remedy = "" if is_text else ", or give the level to trace, such as level=0.5"
                raise InputError(
                    f"{self.result} takes over {MOST_REGIONS} values, so it is no class. "
                    f"Choose another result{remedy}."
                )
            present = pd.Index(self.classes).get_indexer(pd.Index(present))
        values = np.full(len(column.values), np.nan)
        values[~column.missing] = present
        return values

    def codes(self, values: Floats) -> Codes:
        known = np.searchsorted(self.levels, values) if self.levels else values
        return np.where(np.isnan(values), NO_RESULT, known).astype(np.int8)

    def sort(self, values: Floats) -> Floats:
        """Put the classes in order, so that the outcome does not tell how they were found."""
        if self.levels:
            return values
        ordered = sorted(self.classes)
        places = np.array([*map(ordered.index, self.classes), np.nan], float)
        self.classes = ordered
        return places[self.codes(values)]

    def decode(self, values: Floats) -> NDArray[Any]:
        """The result as a dense sweep would hold it."""
        if self.levels:
            return values
        is_text = any(isinstance(label, str) for label in self.classes)
        labels = np.array([*self.classes, ""], object) if is_text else np.r_[self.classes, np.nan]
        return np.asarray(labels[self.codes(values)])

    def names(self) -> list[str]:
        if self.levels:
            bands = [f"{a:g} < {self.result} ≤ {b:g}" for a, b in itertools.pairwise(self.levels)]
            first, last = self.levels[0], self.levels[-1]
            return [f"{self.result} ≤ {first:g}", *bands, f"{self.result} > {last:g}"]
        return [c if isinstance(c, str) else f"{self.result} = {c:.12g}" for c in self.classes]

    def curves(self, values: Floats) -> Iterator[Curve]:
        """A level is placed within its cell by interpolation, and any other boundary halfway."""
        codes = self.codes(values)
        if self.levels:
            finite = np.clip(values, -1e300, 1e300)
            for band, level in enumerate(self.levels):
                yield from (Curve((band, band + 1), line) for line in _contour(finite, level))
        rows, columns = np.nonzero(crossed(codes))
        corners = [codes[rows + i, columns + j] for i in (0, 1) for j in (0, 1)]
        met = np.concatenate([np.sort(pair, 0) for pair in itertools.combinations(corners, 2)], 1)
        for one, other in np.unique(met, axis=1).T.tolist():
            if one != other and (not self.levels or one == NO_RESULT):
                field = np.select([codes == one, codes == other], [0.0, 1.0], np.nan)
                yield from (Curve((one, other), line) for line in _contour(field, 0.5))


def _contour(field: Floats, level: float) -> Iterator[Floats]:
    """Lines through the cells that hold no NaN, so each vertex is on an edge that is crossed."""
    generator = contourpy.contour_generator(z=field, line_type="Separate", corner_mask=False)
    lines: Any = generator.lines(level)
    return (line[:, ::-1] for line in lines)
