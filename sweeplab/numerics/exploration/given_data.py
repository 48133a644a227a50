"""Sensitivity indices from any sample, by slicing it along one parameter at a time.

The first-order index regresses the output on the parameter within each slice. Borgonovo's delta
follows Plischke, Borgonovo and Smith (2013), and PAWN follows Pianosi and Wagener (2018). Each is
a function of sums, so the jackknife's leave-outs cost no second look at the sample.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.special import ndtri

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.exploration.anova import across_replicates
from sweeplab.numerics.exploration.jackknife import GROUPS, leave_outs, margin

Codes = NDArray[np.intp]

INDICES = ("first_order", "delta", "pawn")
_MOST_SLICES, _PAWN_SLICES = 48, 10
_BINS = 512  # of the output
_FEW_VALUES = 32  # an output with no more has no density, and is compared value by value
_HEAVY_TAILS = 20  # a range of so many interquartile ranges
_SHUFFLES = 32
_UNUSED_REACH = 4  # standard deviations of the shuffled indices, whose law has a long right tail


class Output:
    """An output as each index reads it. `values` are numbers, or the codes of classes."""

    def __init__(self, values: Floats, is_class: bool) -> None:
        distinct, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
        scaled = values / np.abs(values).max()
        channels = np.eye(len(distinct))[codes].T if is_class else scaled[None]
        channels = channels - channels.mean(axis=1, keepdims=True)
        self.channels = channels / math.sqrt(channels.var(axis=1).sum())
        self.is_ordered, self.is_discrete = not is_class, len(distinct) <= _FEW_VALUES
        self.ranks = self.bins = codes
        if not self.is_discrete:
            middles = (counts.cumsum() - counts / 2) / len(values)
            self.ranks = (middles * _BINS).astype(np.intp)[codes]
            # Delta is the same for any increasing function of the output, and a kernel density
            # of heavy tails would blur all the rest into one bin.
            if np.ptp(scaled) > _HEAVY_TAILS * np.ptp(np.quantile(scaled, [0.25, 0.75])):
                scaled = ndtri(middles)[codes]
            self.bins = np.rint((scaled - scaled.min()) / np.ptp(scaled) * (_BINS - 1)).astype(int)


class Slices(NamedTuple):
    codes: Codes
    offsets: Floats  # of each value from its slice's mean; zero where a slice is one value
    is_exact: bool  # each slice is one value

    def take(self, rows: Codes) -> "Slices":
        return Slices(self.codes[rows], self.offsets[rows], self.is_exact)


class Index(NamedTuple):
    estimate: float
    low: float
    high: float
    unused: float  # what a parameter without any effect stays below


class Sample:
    """`rows` number the independent draws, which several cells may share, in the order drawn."""

    def __init__(self, points: Floats, is_class: list[bool], rows: Codes, groups: int, seed: int):
        self.rows, self.seed, draws = rows, seed, int(rows.max()) + 1
        self.groups = rows * groups // draws
        exponent = 2 / (7 + math.tanh((1500 - draws) / 500))
        counts = round(draws ** (1 / 3)), math.ceil(draws**exponent), _PAWN_SLICES
        self.slices = [
            [_sliced(x, min(count, _MOST_SLICES), exact) for count in counts]
            for x, exact in zip(points, is_class, strict=True)
        ]
        # A cell of each draw, for those parameters that are the same throughout a draw.
        first = np.unique(rows, return_index=True)[1]
        self.firsts = [first if (x == x[first][rows]).all() else None for x in points]

    def indices(self, output: Output) -> list[dict[str, Index]]:
        """Each parameter's indices. Parameters that are sliced alike share their shuffles."""
        chance: dict[object, Floats] = {}
        found = []
        for slicings, first in zip(self.slices, self.firsts, strict=True):
            key = first is None, *(np.sort(np.bincount(s.codes)).tobytes() for s in slicings)
            if key not in chance:
                chance[key] = self._shuffled(output, slicings, first)
            means, spreads = chance[key].mean(axis=0), chance[key].std(axis=0, ddof=1)
            levels = means + _UNUSED_REACH * spreads
            raw = [f(output, s, self.groups) for f, s in zip(_ESTIMATORS, slicings, strict=True)]
            oversmoothed = _delta(output, slicings[1], np.zeros_like(self.groups), coarse=True)[0]
            overfit = _overfit(output, slicings[0], self.groups)
            found.append(_with_intervals(raw, means, levels, oversmoothed, overfit))
        return found

    def _shuffled(self, output: Output, slicings: list[Slices], first: Codes | None) -> Floats:
        rng, one_group = np.random.default_rng(self.seed), np.zeros_like(self.groups)
        draws = []
        for _ in range(_SHUFFLES):
            cells = rng.permutation(len(self.rows) if first is None else first)
            cells = cells if first is None else cells[self.rows]
            pairs = zip(_ESTIMATORS, slicings, strict=True)
            draws.append([f(output, slices.take(cells), one_group)[0] for f, slices in pairs])
        return np.array(draws)


def _with_intervals(
    raw: list[Floats], chance: Floats, levels: Floats, oversmoothed: float, overfit: float
) -> dict[str, Index]:
    """Chance adds to each raw index: all of `chance` in a random sample, less in an even one."""
    found = {}
    for name, estimates, added, level in zip(INDICES, raw, chance, levels, strict=True):
        estimate, reach = estimates[0], margin(estimates)
        low, high = estimate - added - reach, estimate + reach
        if name == "first_order":  # whose bias is known
            low, level = low / (1 - added), (level - added) / (1 - added)
            estimate -= min(overfit, added * (1 - estimate) / (1 - added))
        elif name == "delta":  # smoothing hides some, about as much as twice the smoothing adds
            high += max(estimate - oversmoothed, 0)
        found[name] = Index(*np.clip([estimate, low, high, level], 0, 1))
    return found


def _sliced(values: Floats, count: int, is_class: bool) -> Slices:
    """Slices of equal size, or one for each value if there are few."""
    distinct, codes, sizes = np.unique(values, return_inverse=True, return_counts=True)
    if is_class or len(distinct) <= count:
        return Slices(codes, np.zeros(len(values)), True)
    places = (sizes.cumsum() - sizes / 2) * count // len(values)
    codes = np.unique(places, return_inverse=True)[1][codes]
    scaled = values / np.abs(values).max()
    return Slices(codes, scaled - (np.bincount(codes, scaled) / np.bincount(codes))[codes], False)


def _tally(
    groups: Codes, slices: Slices, bins: Codes | None = None, of: Floats | None = None
) -> Floats:
    """Sums `of` something, or else counts, as [leave-out, slice, bin]."""
    shape = groups.max() + 1, slices.codes.max() + 1, 1 if bins is None else bins.max() + 1
    cells = groups * shape[1] + slices.codes
    cells = cells if bins is None else cells * shape[2] + bins
    return leave_outs(np.bincount(cells, of, math.prod(shape)).reshape(shape).astype(float))


def _ratio(above: NDArray[Any], below: NDArray[Any]) -> Floats:
    shape = np.broadcast_shapes(above.shape, below.shape)
    return np.asarray(np.divide(above, below, out=np.zeros(shape), where=below > 0))


def _first_order(output: Output, slices: Slices, groups: Codes) -> Floats:
    """The share of the variance that a line in each slice explains."""
    x = slices.offsets
    n, sum_x, sum_xx = (_tally(groups, slices, of=of)[..., 0] for of in (None, x, x * x))
    spread = sum_xx - _ratio(sum_x**2, n)
    spread = np.where((spread > 1e-9 * sum_xx[0]) & (n > 2), spread, 0)
    explained = whole = np.zeros(len(n))
    for y in output.channels:
        sum_y, sum_xy, sum_yy = (_tally(groups, slices, of=of)[..., 0] for of in (y, x * y, y * y))
        level = sum_y.sum(axis=1) ** 2 / n.sum(axis=1)
        slopes = _ratio((sum_xy - _ratio(sum_x * sum_y, n)) ** 2, spread)
        explained = explained + (_ratio(sum_y**2, n) + slopes).sum(axis=1) - level
        whole = whole + sum_yy.sum(axis=1) - level
    return _ratio(explained, whole)


def _overfit(output: Output, slices: Slices, groups: Codes) -> float:
    """What the lines explain of their own residuals, once half the sample's have changed sign."""
    codes, x, _ = slices
    sizes, spreads = np.bincount(codes), np.bincount(codes, x * x)

    def lines(y: Floats) -> Floats:
        means, slopes = np.bincount(codes, y) / sizes, _ratio(np.bincount(codes, x * y), spreads)
        return np.asarray(means[codes] + slopes[codes] * x)

    quarters = 4 * groups // (groups.max() + 1)
    signs = np.array([[1, 1, -1, -1], [1, -1, 1, -1], [1, -1, -1, 1]])[:, quarters]
    residuals = [y - lines(y) for y in output.channels]
    return float(sum(lines(sign * y).var() for y in residuals for sign in signs) / len(signs))


def shared_seed_bias(output: Output, slices: Slices, seeds: Codes) -> tuple[float, float]:
    """What the sampling error of a few shared seeds adds to a first-order index, and a margin.

    The product of the lines under two different groups of seeds has no such bias.
    """
    groups = seeds * min(count := int(seeds.max()) + 1, GROUPS) // count
    codes, x, _ = slices
    own = groups * (codes.max() + 1) + codes
    sizes, spreads = np.bincount(codes), np.bincount(codes, x * x)

    def sums(of: Floats | None) -> Floats:
        shape = groups.max() + 1, len(sizes)
        return np.bincount(own, of, math.prod(shape)).reshape(shape) * 1.0

    n, products, centres, squares = sums(None), [], [], np.zeros(groups.max() + 1)
    for y in output.channels:
        centre = sums(y).sum(axis=1) / np.maximum(n.sum(axis=1), 1)
        means = _ratio(sums(y) - n * centre[:, None], n)
        slopes = _ratio(sums(x * (y - centre[groups])), sums(x * x))
        products.append((means * sizes @ means.T + slopes * spreads @ slopes.T) / len(x))
        centres.append(np.outer(centre, centre))
        squares += sums(y * y).sum(axis=1) / np.maximum(n.sum(axis=1), 1)
    explained, level = (across_replicates(np.array(p)).sum(axis=1) for p in (products, centres))
    square = (leave_outs(squares) / leave_outs(np.ones(len(squares))))[: len(level)]
    shares = _ratio(explained, square - level)
    bias = float(np.sum(products, axis=0).mean() - shares[0])
    # Two seeds give no jackknife, so the bias itself must stand for its size.
    return bias, float(margin(shares)) if len(shares) > 1 else 3 * abs(bias)


def _delta(output: Output, slices: Slices, groups: Codes, coarse: bool = False) -> Floats:
    """The mean distance in total variation between a slice's law and the whole sample's."""
    if coarse and not slices.is_exact:
        slices = slices._replace(codes=slices.codes // 2)
    counts = _tally(groups, slices, output.bins)
    counts = np.concatenate([counts.sum(axis=1, keepdims=True), counts], axis=1)
    sizes = counts.sum(axis=-1, keepdims=True)
    laws = _ratio(counts, sizes)
    if not output.is_discrete:
        places = np.arange(_BINS)
        variances = np.maximum(laws @ places**2 - (laws @ places) ** 2, 0)[..., None]
        widths = variances * (0.75 * np.maximum(sizes, 1)) ** -0.4 * (1 + 3 * coarse)  # Silverman
        kernels = np.exp(-2 * np.pi**2 * widths * fft.rfftfreq(2 * _BINS) ** 2)
        laws = fft.irfft(fft.rfft(laws, 2 * _BINS) * kernels)[..., :_BINS]
    distances = np.abs(laws[:, 1:] - laws[:, :1]).sum(axis=-1, keepdims=True) / 2
    return np.asarray((distances * sizes[:, 1:] / sizes[:, :1]).sum(axis=(1, 2)))


def _pawn(output: Output, slices: Slices, groups: Codes) -> Floats:
    """The median over the slices of Kolmogorov's distance from the whole sample's law."""
    below = _tally(groups, slices, output.ranks).cumsum(axis=-1)
    whole = below.sum(axis=1, keepdims=True)
    distances = np.abs(_ratio(below, below[..., -1:]) - whole / whole[..., -1:]).max(axis=-1)
    medians = np.nanmedian(np.where(below[..., -1] > 0, distances, np.nan), axis=1)
    return np.asarray(medians if output.is_ordered else medians * np.nan)


_ESTIMATORS: tuple[Callable[[Output, Slices, Codes], Floats], ...] = _first_order, _delta, _pawn
