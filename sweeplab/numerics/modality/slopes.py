"""Evidence that a density rises or falls, on intervals between a sample's quantiles.

Where a density rises, the points of an interval lie towards its upper end. Where it nowhere rises,
they lie no higher than uniform points with the same probabilities would, sample by sample. So a
uniform sample bounds the evidence against every shape (Dümbgen and Walther, 2008).

Only the quantiles enter. The mean densities of the cells between them rise and fall as the density
does, so the cell at a turn belongs to the slopes on both its sides, and a gap cannot hide a mode.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.compile.jit import kernel
from sweeplab.numerics.modality.bandwidth import trim_of

_CELLS, _CELLS_PER_MODE, _MOST_CELLS = 36, 12, 120


class Scan(NamedTuple):
    """The intervals, and how their slopes are weighed. This sets the power, and not the level."""

    edges: NDArray[np.intp]  # positions in a sorted sample
    deviation: Floats  # of a uniform sample's slope, by the interval's first and last edge
    penalty: Floats  # by length in cells, since short intervals are many; infinite if left out


def quantile_edges(size: int, modes: int) -> NDArray[np.intp]:
    """Positions that cut a sorted sample into equal cells, between its 5% and 95% quantiles."""
    trim = trim_of(size)
    cells = min(max(_CELLS, _CELLS_PER_MODE * (modes + 1)), _MOST_CELLS, size - 1 - 2 * trim)
    return np.linspace(trim, size - 1 - trim, cells + 1).round().astype(np.intp)


def scan_like(uniform: Floats, edges: NDArray[np.intp]) -> Scan:
    """The scan for uniform samples like those whose quantiles at `edges` are these rows."""
    squares = np.mean([interval_slopes(row, edges) ** 2 for row in uniform], axis=0)
    deviation = np.sqrt((squares + squares.T[::-1, ::-1]) / 2)  # with the mirror images
    cells = edges.size - 1
    lengths, penalty = np.arange(2, cells // 2 + 1), np.full(edges.size, math.inf)
    penalty[lengths] = np.sqrt(2 + 2 * np.log(cells / lengths))
    return Scan(edges, deviation + 1e-9, penalty)


@kernel
def interval_slopes(quantiles: Floats, edges: NDArray[np.intp]) -> Floats:
    """At [i, j]: the mean place of the points from edge i to edge j, from −½ to ½."""
    slopes = np.zeros((edges.size, edges.size))
    for i in range(edges.size):
        moment = width = 0.0
        for j in range(i + 1, edges.size):
            before, width = width, quantiles[j] - quantiles[i]
            moment += (edges[j] - edges[j - 1]) * (before + width) / 2
            if width > 0:
                slopes[i, j] = moment / (width * (edges[j] - edges[i])) - 0.5
    return slopes


@kernel
def violations(quantiles: Floats, scan: Scan, modes: int) -> Floats:
    """For each row, and each cell that may hold its last mode: the worst slope of the wrong sign.

    The other modes, and the troughs between them, lie wherever makes that least.
    """
    cells = scan.edges.size - 1
    found = np.empty((len(quantiles), cells))
    worst = np.full((2, cells + 1, cells + 1), -math.inf)  # fall and rise, between two edges
    for row in range(len(quantiles)):
        slopes = interval_slopes(quantiles[row], scan.edges)
        for i in range(cells - 1, -1, -1):
            for j in range(i + 1, cells + 1):
                score = slopes[i, j] / scan.deviation[i, j]
                for rising in range(2):
                    own = (score if rising else -score) - scan.penalty[j - i]
                    worst[rising, i, j] = max(own, worst[rising, i + 1, j], worst[rising, i, j - 1])
        least = found[row]
        for cell in range(cells):
            least[cell] = worst[0, 0, cell + 1]
        for turn in range(1, 2 * min(modes, cells) - 1):
            for cell in range(cells - 1, 0, -1):
                for before in range(cell):
                    between = worst[turn % 2, before, cell + 1]
                    least[cell] = min(least[cell], max(least[before], between))
        for cell in range(cells):
            least[cell] = max(least[cell], worst[1, cell, cells])
    return found
