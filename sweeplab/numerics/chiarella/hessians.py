"""The Hessian of the mispricing's loss in the log parameters, and its spectrum.

H = 2 JᵀJ / (N Var δ), where J holds the sensitivities at N steps. The path is cut into blocks,
whose scatter gives the sampling error and shows whether the Hessian has settled.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sweeplab.numerics.arrays import Bools, Floats, Seeds
from sweeplab.numerics.chiarella.scales import Cells
from sweeplab.numerics.chiarella.tangents import Sums, tangent_sums

BURN_IN = 1000  # months
_BLOCKS = 10
_CELLS_AT_ONCE = 64
_ROUNDING = 1e-14  # of the largest eigenvalue
_AMPLIFIED = 20  # the largest eigenvalue is 1 to 4 where shocks simply decay
# An eigenvector's sign makes its product with these weights positive. "The largest entry is
# positive" would flip between seeds, since two entries of several modes are nearly opposite.
_ORIENTATION = np.array([0.3, -0.3, 0.7, 1.0, 1.5, 1.0, 0.5])

Method = Callable[[Floats, Seeds, int, list[int]], Sums]


class Hessians(NamedTuple):
    mean: Floats  # shape (cells, 7, 7); NaN where the path escaped
    deviations: Floats  # each block's share of the sampling error, shape (cells, blocks, 7, 7)
    offset: Floats  # the path's mean in standard deviations; the law's own is zero


def hessians(
    cells: Cells,
    seeds: Seeds,
    steps: Floats,
    *,
    lag: int,
    months: float,
    method: Method = tangent_sums,
) -> Hessians:
    """Follow each stationary cell from rest, with `steps` months a step."""
    # An Euler step is the monthly map with rescaled parameters, which leaves log derivatives alone.
    rates = np.array([cells.kappa, cells.beta, cells.alpha, cells.kappa3]) * steps
    noises = np.array([cells.sigma_n, cells.sigma_v]) * np.sqrt(steps)
    theta = np.array([*rates[:2], cells.gamma / steps, rates[2], *noises, rates[3]])
    shapes = (len(seeds), 7, 7), (len(seeds), _BLOCKS, 7, 7), len(seeds)
    found = Hessians(*(np.full(shape, np.nan) for shape in shapes))
    order = np.argsort(seeds, kind="stable")  # neighbours with one seed share their draws
    for step in np.unique(steps[cells.is_stationary]):
        ends = np.r_[0, BURN_IN + np.linspace(0, months, _BLOCKS + 1)]
        edges = np.rint(ends / step).astype(int)
        chosen = order[(cells.is_stationary & (steps == step))[order]]
        for group in np.split(chosen, range(_CELLS_AT_ONCE, len(chosen), _CELLS_AT_ONCE)):
            with np.errstate(all="ignore"):  # a path that escapes gives inf or NaN
                sums = method(theta[:, group], seeds[group], lag, edges.tolist())
                part = _normalise(Sums(*(values[:, 1:] for values in sums)), np.diff(edges[1:]))
            for whole, values in zip(found, part, strict=True):
                whole[group] = values
    found.mean[~np.isfinite(found.deviations).all(axis=(1, 2, 3))] = np.nan
    return found


def _total(blocks: Floats) -> Floats:
    """Add in one order, which NumPy's sum does not promise for batches of different shapes."""
    return np.cumsum(blocks, axis=1)[:, -1]


def _normalise(sums: Sums, counts: Floats) -> Hessians:
    mean = _total(sums.mispricing)[:, None] / counts.sum()
    scatter = (sums.squares - mean * (2 * sums.mispricing - mean * counts))[..., None, None]
    total = _total(scatter)
    hessian = 2 * _total(sums.products) / total
    deviations = (2 * sums.products - hessian[:, None] * scatter) / total[:, None]
    return Hessians(hessian, deviations, np.abs(mean[:, 0]) / np.sqrt(total.ravel() / counts.sum()))


class Spectra(NamedTuple):
    """A parameter without influence has no mode, so the last ranks are NaN."""

    values: Floats  # shape (cells, 7), descending
    vectors: Floats  # [cell, mode, parameter]
    decades: Floats
    below_rounding: Bools  # the smallest eigenvalue is lost, and with it the span


def spectra(hessian: Floats) -> Spectra:
    matrix = np.nan_to_num(hessian)
    diagonal = np.einsum("cii->ci", matrix)
    largest = diagonal.max(axis=1, keepdims=True)
    # A grid's zero is often 1e-17, and means the same.
    matters = diagonal > _ROUNDING**2 * 1e4 * largest
    # Idle parameters get negative eigenvalues of their own, which sort last.
    matrix = np.where(
        matters[:, None] & matters[..., None], matrix, -largest[..., None] * np.eye(7)
    )
    values, vectors = np.linalg.eigh(matrix)
    values, vectors = values[:, ::-1].copy(), vectors.swapaxes(1, 2)[:, ::-1] * matters[:, None]
    vectors *= np.where(_total((vectors * _ORIENTATION).swapaxes(1, 2)) < 0, -1, 1)[..., None]
    count = matters.sum(axis=1)
    exists = np.arange(7) < count[:, None]
    is_known = exists & (values > _ROUNDING * values[:, :1])
    values[~is_known], vectors[~is_known] = np.nan, np.nan
    decades = np.log10(values[:, 0] / values[np.arange(len(count)), count - 1])
    return Spectra(values, vectors + 0.0, decades, (exists & ~is_known).any(axis=1))


def eigenvalue_errors(found: Hessians, vectors: Floats) -> Floats:
    """Standard errors, to first order: each block moves an eigenvalue by vᵀ·deviation·v."""
    with np.errstate(all="ignore"):
        moves = np.einsum("cbmi,cmi->cbm", vectors[:, None] @ found.deviations, vectors)
        return np.sqrt(_total(moves * moves) * _BLOCKS / (_BLOCKS - 1))


def has_settled(largest: Floats, error: Floats, offset: Floats, months: float) -> Bools:
    """Whether another seed or a longer run would give much the same largest eigenvalue.

    Phase drift on a cycle and hops between wells come in bursts, which inflate that eigenvalue and
    make its error estimate too small, so a large one must be better known, and come from a run
    that is long beside it. A path that stays in one well looks steady, but its mean gives it away.
    """
    allowed = np.where(largest > _AMPLIFIED, 0.08, 0.2)
    return (error < allowed * largest) & (largest < max(months / 10, _AMPLIFIED)) & (offset < 0.5)
