"""Shapley effects from a sample whose inputs may depend on each other.

What a set of inputs explains is the share of the variance that a polynomial in them explains. All
these regressions come from one matrix of products, so every set is affordable.
"""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import NDArray
from scipy import linalg
from scipy.spatial import KDTree
from scipy.special import comb, ndtri

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.exploration.jackknife import leave_outs, margin

MOST_INPUTS = 12
_MOST_TERMS, _DRAWS_A_TERM = 300, 24
_HIGHEST_DEGREE = 16
_SPARSITY = 0.7  # the exponent of the norm that orders the terms; below 1, it puts products later
_RIDGE = 1e-9
_LEAST_DEPENDENCE = 0.1
_MOST_NEIGHBOURS = 4096
_OWN, _OWN_SQUARE = -2, -1  # stand for the value itself, and its square, among degrees of its rank

Term = tuple[tuple[int, int], ...]  # pairs of an input and its degree


class Effects(NamedTuple):
    shares: Floats
    margins: Floats
    unexplained: float  # by all the inputs together


def _centred_ranks(points: Floats) -> Floats:
    ranks = []
    for values in points:
        _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
        ranks.append((2 * counts.cumsum() - counts)[codes] / len(values) - 1)
    return np.array(ranks)


def strongest_dependence(points: Floats, draws: int) -> tuple[int, int] | None:
    """The two inputs whose ranks, or their squares, correlate most, if by more than chance."""
    count, ranks = len(points), _centred_ranks(points)
    with np.errstate(invalid="ignore", divide="ignore"):  # the square of two ranks is constant
        correlations = np.nan_to_num(np.corrcoef([*ranks, *(ranks**2).round(12)]))
    sizes = np.triu(np.abs(correlations).reshape(2, count, 2, count).max(axis=(0, 2)), 1)
    if sizes.max() < max(_LEAST_DEPENDENCE, -ndtri(0.001 / (4 * count**2)) / math.sqrt(draws)):
        return None
    one, other = np.unravel_index(sizes.argmax(), sizes.shape)
    return int(one), int(other)


def shapley_effects(
    points: Floats, channels: Floats, groups: NDArray[np.intp], draws: int
) -> Effects:
    """`points` are [input, cell], and `channels` [channel, cell] with a variance of 1 in all."""
    count, size = points.shape
    terms = _terms(points, draws)
    products = _products(points, channels, groups, terms)
    whole, outputs = products.sum(axis=0), np.arange(len(terms), products.shape[1])
    uses = np.array([sum(1 << i for i, _ in term) for term in terms])
    subsets = np.arange(2**count)
    weights, fitted = np.zeros((len(subsets), len(channels), len(whole))), np.zeros(len(subsets))
    weights[..., outputs] = np.eye(len(channels))
    for subset in subsets:
        own = np.flatnonzero(uses & ~subset == 0)
        gram = whole[np.ix_(own, own)] + _RIDGE * size * np.eye(len(own))
        factor = linalg.cho_factor(gram, check_finite=False)
        weights[subset][:, own] = -linalg.cho_solve(factor, whole[np.ix_(own, outputs)]).T
        fitted[subset] = np.count_nonzero(np.diag(factor[0]) ** 2 > 1e3 * _RIDGE * size)
    # To first order, leaving a group out changes a fit's errors only by that group's own.
    flat = weights.reshape(-1, len(whole))
    errors = np.array(
        [((flat @ group) * flat).reshape(len(subsets), -1).sum(1) for group in products]
    )
    left = leave_outs(errors) / np.maximum(1 - fitted / draws, 1e-9)
    explained = 1 - left / left[:, :1]

    holds = (subsets[:, None] >> np.arange(count)) & 1
    others = holds.sum(axis=1, keepdims=True) - holds
    shares = explained @ ((2 * holds - 1) / (count * comb(count - 1, others)))
    unexplained = float(np.clip(1 - explained[0, -1], 0, 1))
    # An even design overfits less than the correction assumes, by at most all of it.
    correction = (fitted / draws * (1 - explained[0])) @ (holds / (count * comb(count - 1, others)))
    return Effects(shares[0], np.hypot(margin(shares), correction), unexplained)


def surely_explained(points: Floats, channels: Floats, draws: int) -> float:
    """The share of the variance that all inputs explain together, less what chance could add."""
    count = len(terms := _terms(points, draws))
    whole = _products(points, channels, np.zeros(points.shape[1], np.intp), terms)[0]
    gram, cross = whole[:count, :count], whole[:count, count:]
    weights = np.linalg.solve(gram + _RIDGE * points.shape[1] * np.eye(count), cross)
    left = 1 - (weights * cross).sum() / np.trace(whole[count:, count:])
    return float(1 - left * (1 + (count + 4 * math.sqrt(2 * count)) / (draws - count)))


def missed_share(points: Floats, channels: Floats, seed: int) -> float:
    """The variance that the polynomial leaves and that is no noise, since neighbours share it.

    Neighbours are sought along each input, in each plane of two, and in all inputs together.
    """
    rng = np.random.default_rng(seed)
    cells = rng.permutation(points.shape[1])[:_MOST_NEIGHBOURS]
    ranks, size = _centred_ranks(points[:, cells]), len(cells)
    terms = _terms(points[:, cells], size)
    columns, outputs = _columns(ranks, _standardised(points)[:, cells], terms), channels[:, cells]
    gram = columns @ columns.T + _RIDGE * size * np.eye(len(terms))
    residuals = outputs - np.linalg.solve(gram, columns @ outputs.T).T @ columns
    chance, shares = 4 * np.sum(residuals**2) / size**1.5, []
    places, inputs = ranks.T + rng.normal(0, 1e-9, ranks.T.shape), range(len(points))  # no ties
    planes = itertools.combinations(inputs, 2) if len(points) <= MOST_INPUTS else ()
    for subset in (*([i] for i in inputs), *map(list, planes), [*inputs]):
        nearest = np.ravel(KDTree(places[:, subset]).query(places[:, subset], [2], eps=1)[1])
        shares.append(float(np.sum(residuals * residuals[:, nearest])) / size)
    return max(shares) if max(shares) > chance else 0.0


def _terms(points: Floats, draws: int) -> list[Term]:
    """The simplest products of up to three inputs. Those in the values make a quadratic exact."""
    levels = [len(np.unique(x)) for x in points]
    most = min(_MOST_TERMS, max(draws // _DRAWS_A_TERM, len(points) + 1))

    def candidates() -> Iterator[tuple[float, Term]]:
        yield 0, ()
        for i, count in enumerate(levels):
            yield 0.5, ((i, _OWN),)
            if count > 2:
                yield 1.5, ((i, _OWN_SQUARE),)
        for i, j in itertools.combinations(range(len(levels)), 2):
            yield 1.9, ((i, _OWN), (j, _OWN))
        for order, highest in ((1, _HIGHEST_DEGREE), (2, 8), (3, 2)):
            for inputs in itertools.combinations(range(len(levels)), order):
                spans = [range(1, min(highest, levels[i] - 1) + 1) for i in inputs]
                for degrees in itertools.product(*spans):
                    norm = sum(degree**_SPARSITY for degree in degrees) ** (1 / _SPARSITY)
                    yield (
                        norm * (0.6 if order == 1 else 1),
                        tuple(zip(inputs, degrees, strict=True)),
                    )

    return [term for _, term in sorted(candidates())[:most]]


def _products(
    points: Floats, channels: Floats, groups: NDArray[np.intp], terms: list[Term]
) -> Floats:
    """Each group's sums of products of the terms and the channels."""
    ranks, values, products = _centred_ranks(points), _standardised(points), []
    for group in np.unique(groups):
        rows = groups == group
        columns = np.concatenate(
            [_columns(ranks[:, rows], values[:, rows], terms), channels[:, rows]]
        )
        products.append(columns @ columns.T)
    return np.array(products)


def _standardised(points: Floats) -> Floats:
    values = points / np.abs(points).max(axis=1, keepdims=True)
    return np.asarray(
        (values - values.mean(axis=1, keepdims=True)) / values.std(axis=1, keepdims=True)
    )


def _columns(ranks: Floats, values: Floats, terms: list[Term]) -> Floats:
    """Each term's value in each cell."""
    norms, own = np.sqrt(2 * np.arange(_HIGHEST_DEGREE + 1) + 1), values[..., None]
    bases = np.concatenate([legvander(ranks, _HIGHEST_DEGREE) * norms, own, own**2], -1)
    columns = np.ones((len(terms), ranks.shape[1]))
    for column, term in zip(columns, terms, strict=True):
        for i, degree in term:
            column *= bases[i, :, degree]
    return columns
