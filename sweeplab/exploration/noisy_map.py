"""Mapping a noisy result: its expected value, or its likeliest class, with their uncertainty.

Each point is run under several seeds of its own. The runs are dealt into groups, each of which
fills a map alone, so the scatter between the maps measures the error of any smoothing of them.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.special import stdtrit

from sweeplab.errors import InputError
from sweeplab.exploration.subdivision import Codes, Map, corners, crossed, halved
from sweeplab.numerics.arrays import Bools, Floats
from sweeplab.numerics.exploration.jackknife import CONFIDENCE, leave_outs, margin

FEWEST_REPEATS = 8
MOST_CLASSES = 12
_FINEST = 512  # cells a side
_WIDEST_BAND = 1.5  # cells; where the noise blurs more, finer ones show nothing new
_MOST_FOLLOW_UPS = 3


class TooManyClassesError(InputError):
    """Each class takes a map of its own for each group of runs."""


class NoisyMap(NamedTuple):
    map: Map
    cells: int  # a side, of the finest grid that was run
    uncertain: Bools  # the interval does not settle the point's region
    area_margins: dict[int, float]  # by the code of the region
    lost: int  # runs without a result


def trace_noisy(
    compute: Callable[[Floats, Floats], Floats],
    regions_of: Callable[[Floats], Codes],
    levels: Sequence[float],
    start: int,
    resolution: int,
) -> NoisyMap:
    """As `subdivide`, where `compute` gives [point, run]. Without `levels`, values are classes."""
    reader = _Reader(regions_of, levels)
    # [group, channel, x, y]
    maps: NDArray[Any] = np.zeros((FEWEST_REPEATS, 2, start + 1, start + 1), np.float32)
    computed = np.zeros(maps.shape[2:], bool)
    wanted, rounds, lost = ~computed, 0, 0
    while True:
        cells = len(computed) - 1
        for _ in range(_MOST_FOLLOW_UPS):
            rows, columns = np.nonzero(wanted)
            if rows.size:
                runs = compute(rows / cells, columns / cells)
                scores = reader.scores(runs, maps.shape[1])
                maps = np.pad(maps, [(0, 0), (0, scores.shape[1] - maps.shape[1]), (0, 0), (0, 0)])
                maps[..., rows, columns] = scores
                rounds, lost = rounds + 1, lost + int((~np.isfinite(runs)).sum())
            computed |= wanted
            width = _bandwidth(reader, maps, computed)
            smooth = _smoothed(reader.filled(maps), width)
            band = reader.uncertain(smooth)
            boundary = crossed(reader.codes(smooth.mean(axis=0)))
            if not (wanted := (corners(boundary) | band) & ~computed).any():
                break
        is_blurred = band.sum() > _WIDEST_BAND * boundary.sum()
        if cells >= min(resolution, _FINEST) or is_blurred or not boundary.any():
            break
        near = boundary | (band[1:, 1:] | band[1:, :-1] | band[:-1, 1:] | band[:-1, :-1])
        maps, coarse = _resized(maps, 2 * cells), computed
        computed = np.zeros(maps.shape[2:], bool)
        computed[::2, ::2] = coarse
        wanted = corners(near.repeat(2, axis=0).repeat(2, axis=1)) & ~computed

    evaluated = np.zeros((resolution + 1, resolution + 1), bool)
    evaluated[:: resolution // cells, :: resolution // cells] = computed
    values = reader.values(_resized(smooth.mean(axis=0), resolution))
    oversmoothed = _smoothed(reader.filled(maps).mean(axis=0), 2 * max(width, 0.7))
    fine, oversmoothed = (
        _resized(field, min(resolution, _FINEST)) for field in (smooth, oversmoothed)
    )
    band = _resized(reader.uncertain(fine, oversmoothed).astype(np.float32), resolution) > 0
    return NoisyMap(
        Map(values, evaluated, rounds), cells, band, _area_margins(reader, fine, oversmoothed), lost
    )


class _Reader:
    """The channels are the share of runs without a result, then the value or each class's share."""

    def __init__(self, regions_of: Callable[[Floats], Codes], levels: Sequence[float]) -> None:
        self.regions_of, self.levels = regions_of, np.array(levels)
        self.origin, self.unit = (float(levels[0]) if levels else 0.0), 0.0

    def scores(self, runs: Floats, channels: int) -> Floats:
        """[group, channel, point]"""
        known = np.isfinite(runs)
        if self.levels.size:
            offsets = np.where(known, runs - self.origin, 0)
            self.unit = self.unit or float(np.abs(offsets).max()) or 1.0  # to fit in 32 bits
            means = offsets.sum(axis=1) / np.maximum(known.sum(axis=1), 1)
            found = [np.clip(np.where(known, offsets, means[:, None]) / self.unit, -1e9, 1e9)]
        else:
            if (count := int(runs[known].max(initial=0)) + 1) > MOST_CLASSES:
                raise TooManyClassesError(
                    f"The result is noisy and takes over {MOST_CLASSES} values. Give the level "
                    "at which to trace its mean, such as level=0.5, or put the seed in fixed."
                )
            found = [runs == code for code in range(max(count, channels - 1))]
        stacked = np.array([~known, *found], float)
        groups = [stacked[..., g::FEWEST_REPEATS].mean(axis=-1) for g in range(FEWEST_REPEATS)]
        return np.array(groups)

    def filled(self, maps: Floats) -> Floats:
        """A point where no run gave a value takes its neighbour's, so as not to skew the others."""
        is_empty = maps[:, 0].mean(axis=0) > 0.5
        if not self.levels.size or not is_empty.any() or is_empty.all():
            return maps
        rows, columns = ndimage.distance_transform_edt(is_empty, return_indices=True)[1]
        return np.stack([maps[:, 0], maps[:, 1][:, rows, columns]], axis=1)

    def values(self, mean: Floats) -> Floats:
        if self.levels.size:
            return np.where(mean[0] > 0.5, np.nan, self.origin + self.unit * mean[1].astype(float))
        return np.where((best := mean.argmax(axis=0)) == 0, np.nan, best - 1.0)

    def codes(self, mean: Floats) -> Codes:
        return self.regions_of(self.values(mean))

    def leads(self, maps: Floats, mean: Floats) -> Floats:
        """[map, x, y]: by how much each map is on the side that `mean` is on."""
        if self.levels.size:
            levels = (self.levels - self.origin) / self.unit
            nearest = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, mean[1])]
            above = (maps[:, 1] - nearest) * np.sign(mean[1] - nearest)
            return np.where(mean[0] > 0.5, maps[:, 0] - 0.5, above)
        likeliest = np.take_along_axis(maps, mean.argsort(axis=0)[None, -2:], axis=1)
        return np.asarray(likeliest[:, 1] - likeliest[:, 0])

    def uncertain(self, maps: Floats, oversmoothed: Floats | None = None) -> Bools:
        """With an `oversmoothed` map to compare, the band allows for smoothing's bias too."""
        leads, groups = self.leads(maps, mean := maps.mean(axis=0)), len(maps)
        # The scatter of a few groups is itself noisy, and neighbours have nearly the same.
        variance = ndimage.uniform_filter(leads.var(axis=0, ddof=1) / groups, 3, mode="nearest")
        reach = stdtrit(groups - 1, (1 + CONFIDENCE) / 2) * np.sqrt(np.maximum(variance, 0))
        if oversmoothed is not None:
            reach = np.hypot(reach, self.leads(oversmoothed[None], mean)[0] - leads.mean(axis=0))
        return np.asarray(leads.mean(axis=0) < reach)


def _smoothed(maps: Floats, width: float) -> Floats:
    """Local quadratic regression along each axis, under a Gaussian kernel `width` cells wide."""
    if not width:
        return maps
    places = np.arange(maps.shape[-1])
    offsets = (places - places[:, None]) / width
    powers, weights = offsets[..., None] ** np.arange(3), np.exp(-(offsets**2) / 2)
    weighted = (powers * weights[..., None]).mT
    smoother = np.linalg.solve(weighted @ powers, weighted)[:, 0]
    smoother = np.where(np.abs(smoother) < 1e-9, 0, smoother).astype(np.float32)
    return np.asarray(smoother @ maps @ smoother.T)


def _bandwidth(reader: _Reader, maps: Floats, computed: Bools) -> float:
    """The width at which half the runs best predict the other half, near the boundaries."""
    maps = reader.filled(maps)
    halves = np.stack([maps[::2].mean(axis=0), maps[1::2].mean(axis=0)])
    near = corners(crossed(reader.codes(halves.mean(axis=0)))) & computed
    if len(computed) < 5 or not near.any():
        return 0.0
    widths = [0.0, *(w for w in 2 ** np.arange(-0.5, 4.5, 0.5) if w <= len(computed) / 3)]
    errors = [((_smoothed(halves, w) - halves[::-1])[..., near] ** 2).mean() for w in widths]
    # A little more smoothing than the best removes the specks that chance leaves in the band.
    best = int(np.argmin(errors))
    while best + 1 < len(widths) and widths[best] and _has_specks(reader, maps, widths[best]):
        if errors[best + 1] > 1.1 * min(errors):
            break
        best += 1
    return float(widths[best])


def _has_specks(reader: _Reader, maps: Floats, width: float) -> bool:
    """Whether some patch of a region holds no point that is surely in it."""
    smooth = _smoothed(maps, width)
    codes, is_sure = reader.codes(smooth.mean(axis=0)), ~reader.uncertain(smooth)
    for code in np.unique(codes):
        patches, count = ndimage.label(codes == code)
        if len(np.unique(patches[is_sure & (patches > 0)])) < count:
            return True
    return False


def _resized(maps: Floats, cells: int) -> Floats:
    while maps.shape[-1] <= cells:
        maps = halved(halved(maps).mT).mT
    return maps


def _area_margins(reader: _Reader, maps: Floats, oversmoothed: Floats) -> dict[int, float]:
    """The jackknife's margin, and in quadrature what twice the smoothing would change."""
    means = leave_outs(maps) / leave_outs(np.ones(len(maps), np.float32))[:, None, None, None]
    codes = np.array([reader.codes(mean) for mean in (*means, oversmoothed)])
    grain = 0.5 / maps.shape[-1]  # an area is a count of points
    margins = {}
    for code in np.unique(codes[0]).tolist():
        areas = (codes == code).mean(axis=(1, 2))
        margins[code] = float(np.linalg.norm([margin(areas[:-1]), areas[-1] - areas[0], grain]))
    return margins
