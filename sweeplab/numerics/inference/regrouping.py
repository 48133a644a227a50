"""Keep the components of a Gaussian sum narrow along one state, the one in which a model is curved.

Imagine that state observed with some noise, on an even grid across the mixture. Each component, a
source, then splits into one part for each grid point, by Kalman's update. The parts at one point
merge into a new component, a target, which has their mean and covariance. So the whole mixture
keeps its mean and covariance exactly.
"""

import functools
import itertools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.compile.expression import Expr, apply, symbol
from sweeplab.numerics.compile.program import Program
from sweeplab.numerics.inference.gaussian_filter import LANES

COMPONENTS = 12
_GRID = np.arange(COMPONENTS) - (COMPONENTS - 1) / 2
_SPACING = 0.6  # in standard deviations of the mixture, so the grid reaches 3.3 of them
_NOISE = 0.3  # in spacings. More blurs the components, and under 0.25 a variance can turn negative
_TINY = 1e-40  # keeps a component without weight, or a state without variance, finite


class Layout(NamedTuple):
    """The rows of a Gaussian filter's tile. The curved state comes first."""

    size: int
    log_weight: int
    means: tuple[int, ...]
    covariances: tuple[tuple[int, ...], ...]
    others: tuple[int, ...]  # states that have no variance, yet differ between components


class _Parts(NamedTuple):
    """A source's parts. Its `links` are its covariances with the curved state.

    A part's mean is the source's, plus `gain` (point − `middle`) links. Its covariance is the
    source's, less `square` links linksᵀ.
    """

    shares: list[Any]
    gain: Any
    middle: Any
    square: Any


def _total(terms: Any) -> Any:
    return functools.reduce(operator.add, terms)


def _grid(weights: Any, means: Any, variances: Any) -> tuple[Any, Any]:
    """The grid's centre and spacing. Here and in `_split`, values are symbols or arrays."""
    mass = _total(weights)
    centre = _total(w * m for w, m in zip(weights, means, strict=True)) / mass
    moments = zip(weights, means, variances, strict=True)
    variance = _total(w * ((m - centre) ** 2 + v) for w, m, v in moments) / mass
    return centre, _SPACING * np.sqrt(np.maximum(variance, _TINY**2))


def _split(weight: Any, deviation: Any, variance: Any, spacing: Any) -> _Parts:
    place = np.minimum(np.maximum(deviation * (1 / spacing), _GRID[0]), _GRID[-1])
    precision = 1 / (np.maximum(variance, 0) * (1 / spacing) ** 2 + _NOISE**2)
    # Normal densities at the grid points. Ratios outwards from the middle save most exponentials.
    densities: list[Any] = []
    ratio = np.exp(-precision)
    for side in (-1, 1):
        density = np.exp(-precision / 2 * (side / 2 - place) ** 2)
        step, half = np.exp(precision * (side * place - 1)), []
        for _ in range(COMPONENTS // 2):
            half.append(density + _TINY)
            density, step = density * step, step * ratio
        densities += half[::side]
    pairs, scale = list(zip(densities, _GRID.tolist(), strict=True)), 1 / _total(densities)
    middle = _total(density * point for density, point in pairs) * scale
    scatter = _total(density * point**2 for density, point in pairs) * scale - middle**2
    gain = precision * (1 / spacing)
    shares = [density * ((weight + _TINY) * scale) for density in densities]
    return _Parts(shares, gain, middle, gain**2 * scatter)


@functools.cache
def regrouping(rows: Layout) -> Program:
    """Its stage "regroup" runs on all the components' tiles, one above the other."""
    names = [[f"{row} of {each}" for row in range(rows.size)] for each in range(COMPONENTS)]
    sources = [[*map(symbol, own)] for own in names]
    top = functools.reduce(
        lambda a, b: apply("maximum", a, b), (s[rows.log_weight] for s in sources)
    )
    weights = [np.exp(source[rows.log_weight] - top) for source in sources]
    means, variances = (
        [s[row] for s in sources] for row in (rows.means[0], rows.covariances[0][0])
    )
    centre, spacing = _grid(weights, means, variances)
    parts = [
        _split(weight, mean - centre, variance, spacing)
        for weight, mean, variance in zip(weights, means, variances, strict=True)
    ]
    stage: dict[str, Expr] = {}
    for target, own in enumerate(names):
        merged = _merged(sources, parts, target, rows)
        merged[rows.log_weight] = top + np.log(merged[rows.log_weight])
        stage |= {own[row]: value for row, value in merged.items()}
    leading = [*itertools.chain(*names)]
    return Program({"regroup": stage}, leading=leading, lanes=LANES, width=8)


def _merged(
    sources: Sequence[list[Expr]], parts: Sequence[_Parts], target: int, rows: Layout
) -> dict[int, Expr]:
    """A target's rows, with its weight in place of the logarithm."""
    pairs = list(itertools.combinations_with_replacement(range(len(rows.means)), 2))
    origin, terms = sources[COMPONENTS // 2], []  # moments about a near point lose no digits
    for source, (shares, gain, middle, square) in zip(sources, parts, strict=True):
        share, links = shares[target], [source[row] for row in rows.covariances[0]]
        apart = [
            (source[row] - origin[row] - gain * link * middle) + gain * link * _GRID[target].item()
            for row, link in zip(rows.means, links, strict=True)
        ]
        term = {rows.log_weight: share}
        term |= {row: share * x for row, x in zip(rows.means, apart, strict=True)}
        term |= {row: share * (source[row] - origin[row]) for row in rows.others}
        for a, b in pairs:
            within = source[rows.covariances[a][b]] - square * links[a] * links[b]
            term[rows.covariances[a][b]] = share * (within + apart[a] * apart[b])
        terms.append(term)
    sums = {row: _total(term[row] for term in terms) for row in terms[0]}
    merged = {row: value * (1 / sums[rows.log_weight]) for row, value in sums.items()}
    for a, b in pairs:
        merged[rows.covariances[a][b]] -= merged[rows.means[a]] * merged[rows.means[b]]
    merged |= {row: origin[row] + merged[row] for row in (*rows.means, *rows.others)}
    return merged | {rows.log_weight: sums[rows.log_weight]}


class Hindsight(NamedTuple):
    """What later data tell of each component, along [cell, component]."""

    weight: Floats  # its probability, given all the data
    score: Floats  # the slope of their log-likelihood in its mean
    information: Floats  # minus the curvature


def before_regrouping(later: Hindsight, sources: Floats, rows: Layout) -> Hindsight:
    """Carry hindsight back from the targets to `sources`, which are [cell, component, row]."""
    means, links = sources[..., rows.means], sources[..., rows.covariances[0]]
    moments = softmax(sources[..., rows.log_weight], axis=1).T, means[..., 0].T, links[..., 0].T
    centre, spacing = _grid(*moments)
    parts = _split(moments[0], moments[1] - centre, moments[2], spacing)
    offsets = parts.gain.T[..., None] * (_GRID - parts.middle.T[..., None])
    # From here to the weights, arrays are [cell, target, source].
    shares = np.moveaxis(np.array(parts.shares), -1, 0)
    shares = shares / shares.sum(axis=2, keepdims=True)
    apart = means[:, None] + offsets.mT[..., None] * links[:, None]
    apart -= shares[:, :, None] @ apart
    # A part is narrower than its target, by the scatter of the parts' means.
    identity, scatter = np.eye(len(rows.means)), (shares[..., None] * apart).mT @ apart
    narrowing = np.linalg.inv(identity - later.information @ scatter)
    information, score = narrowing @ later.information, (narrowing @ later.score[..., None]).mT
    scores = score - apart @ information
    gains = np.log(shares) + np.vecdot(apart, score + scores) / 2
    weights = softmax(gains, axis=2) * later.weight[..., None] + _TINY
    weight = weights.sum(axis=1)
    given = weights.mT / weight[..., None]  # [cell, source, target]
    # Undo the imagined observation, as de Jong's recursion undoes a real one.
    first, square = identity[:, :1], parts.square.T[..., None, None]
    carried = identity - square * first * links[:, :, None]
    scores = scores.swapaxes(1, 2) @ carried.mT + offsets[..., None] * first.T
    score = given[:, :, None] @ scores
    usual = (given @ information.reshape(*weight.shape, -1)).reshape(information.shape)
    scatter = (given[..., None] * (scores - score)).mT @ (scores - score)
    information = square * first * first.T + carried @ usual @ carried.mT - scatter
    return Hindsight(weight, score[:, :, 0], _bounded(information, sources[..., rows.covariances]))


def _bounded(information: Floats, covariance: Floats) -> Floats:
    """Let hindsight neither widen a component nor remove all its variance.

    A log-likelihood that curves upwards would favour the farthest parts, and feed on that.
    """
    scale = np.sqrt(np.maximum(np.diagonal(covariance, axis1=-2, axis2=-1), _TINY))[..., None]
    spreads, axes = np.linalg.eigh(covariance / scale / scale.mT)
    spreads = np.sqrt(np.maximum(spreads, 1e-12))[..., None, :]
    root, inverse = scale * axes * spreads, axes / spreads / scale
    removed, axes = np.linalg.eigh(root.mT @ information @ root)
    inverse = inverse @ axes
    bounded: Floats = inverse * removed.clip(0, 1 - 1e-6)[..., None, :] @ inverse.mT
    return bounded
