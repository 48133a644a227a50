"""The box that best holds the marked points: Friedman and Fisher's (1999) PRIM.

Points are [parameter, point]. A box is [parameter, side]: its limits on -x and on x, each of
which is infinite where that side is open.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import chdtri, xlogy

from sweeplab.numerics.arrays import Bools, Floats

_SIGNS = (-1.0, 1.0)
_PEELED = 0.05  # of the box, in one step
_BINS = 512
_LEAST_COVERAGE = 0.1  # where peeling stops
_LEAST_GAIN = 1.005  # in the score, for a side to be worth naming
_CHANCE = 0.02  # that noise alone earns some side its place
_DISTINCT_CUTS = 16  # about so many of a continuous parameter's cuts are independent tests
_MOST_TURNS = 8


def best_box(points: Floats, marked: Bools) -> Floats:
    """Peel, move each side to its best place in turn, and open those that chance explains."""
    box = _peeled(points, marked)
    beyond = np.stack([sign * points > box[:, [s]] for s, sign in enumerate(_SIGNS)], axis=1)
    crossings = beyond.sum(axis=(0, 1), dtype=np.int16)
    for _ in range(_MOST_TURNS):
        before = box.copy()
        # Sides that keep out the fewest points go first, since they are the likeliest to be noise.
        for place in np.argsort(beyond.sum(axis=2), axis=None, kind="stable"):
            side = np.unravel_index(place, box.shape)
            values = _SIGNS[side[1]] * points[side[0]]
            crossings -= beyond[side]
            box[side] = _best_limit(values, marked, crossings == 0, box.size)
            beyond[side] = values > box[side]
            crossings += beyond[side]
        if np.array_equal(box, before):
            break
    return box


def _score(inside: ArrayLike, held: ArrayLike, marked: Bools) -> Floats:
    """Proportional to the correlation between being in the box and being marked."""
    size, share = np.asarray(inside, float), np.count_nonzero(marked) / marked.size
    return np.asarray((held - size * share) / np.sqrt(np.maximum(size * (marked.size - size), 1)))


def _peeled(points: Floats, marked: Bools) -> Floats:
    """The best box met while slicing off, step by step, the slab with the fewest marks."""
    count, size = points.shape
    edges = np.sort(points, axis=1)[:, np.arange(_BINS) * size // _BINS]
    bins = np.array(
        [np.searchsorted(e, x, "right") - 1 for e, x in zip(edges, points, strict=True)]
    )
    offsets = _BINS * np.arange(count)[:, None]

    def tally(rows: NDArray[np.intp]) -> Floats:
        """[all or marked, parameter, bin]"""
        codes = bins[:, rows] + offsets + count * _BINS * marked[rows]
        counts = np.bincount(codes.ravel(), minlength=2 * count * _BINS).reshape(2, count, _BINS)
        return np.stack([counts.sum(axis=0), counts[1]])

    rows, box = np.arange(size), np.full((count, 2), np.inf)
    counts, best, best_score = tally(rows), box.copy(), 0.0
    marks = held = np.count_nonzero(marked)
    while _LEAST_COVERAGE * marks <= held < len(rows):
        running = np.stack([counts, counts[..., ::-1]], axis=2).cumsum(axis=-1)
        depths = (running[0] >= _PEELED * len(rows)).argmax(axis=-1)
        slab, lost = np.take_along_axis(running, depths[None, ..., None], axis=-1)[..., 0]
        with np.errstate(invalid="ignore", divide="ignore"):
            gains = ((held - lost) / (len(rows) - slab) - held / len(rows)) / slab
        if np.isnan(gains).all():
            break
        parameter, side = np.unravel_index(np.nanargmax(gains), gains.shape)
        depth, own = depths[parameter, side], bins[parameter, rows]
        is_peeled = own >= _BINS - 1 - depth if side else own <= depth
        counts, rows = counts - tally(rows[is_peeled]), rows[~is_peeled]
        held -= lost[parameter, side]
        box[parameter, side] = (_SIGNS[side] * points[parameter, rows]).max()
        if (score := float(_score(len(rows), held, marked))) > best_score:
            best, best_score = box.copy(), score
    return best


def _best_limit(values: Floats, marked: Bools, among: Bools, sides: int) -> float:
    """The best upper limit on `values`, halfway to the first point that it keeps out."""
    order = np.argsort(values := values[among])
    values, held = values[order], marked[among][order].cumsum()
    if not (cuts := np.flatnonzero(np.diff(values))).size:
        return np.inf
    scores = _score(cuts + 1, held[cuts], marked)
    last = cuts[scores.argmax()]
    parts = [(last + 1, held[last]), (len(values) - last - 1, held[-1] - held[last])]
    evidence = sum(_log_likelihood(*part) for part in parts) - _log_likelihood(len(held), held[-1])
    is_real = 2 * evidence > chdtri(1, _CHANCE / (sides * min(cuts.size, _DISTINCT_CUTS)))
    is_better = scores.max() > _LEAST_GAIN * max(float(_score(len(values), held[-1], marked)), 0)
    return float(values[last] / 2 + values[last + 1] / 2) if is_real and is_better else np.inf


def _log_likelihood(size: int, held: int) -> float:
    return float(xlogy(held, held / size) + xlogy(size - held, 1 - held / size))
