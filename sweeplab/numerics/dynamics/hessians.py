"""The Hessian of one series' loss in the log parameters, and its spectrum.

H = 2 JᵀJ / (N Var x), where J holds the sensitivities at N steps. The path is cut into blocks,
whose scatter gives the sampling error and shows whether the Hessian has settled.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from sweeplab.numerics.arrays import Bools, Floats, Seeds
from sweeplab.numerics.dynamics.tangents import Sensitivities, Sums, sensitivity_sums

_BLOCKS = 10
_CELLS_AT_ONCE = 64
_ROUNDING = 1e-14  # of the largest eigenvalue
AMPLIFIED = 20  # the largest eigenvalue is 1 to 4 where shocks simply decay


class Hessians(NamedTuple):
    mean: Floats  # [cell, parameter, parameter]; NaN where the path or its tangents escaped
    deviations: Floats  # each block's share of the sampling error, [cell, block, ...]
    offset: Floats  # the path's mean in standard deviations; NaN if the path escaped
    memory: Floats  # what is left of a nudge to the states after a block, in standard deviations


def hessians(
    wanted: Sensitivities,
    values: Mapping[str, Floats],
    seeds: Seeds,
    runs: Bools,
    *,
    burn_in: Floats,
    duration: Floats,
) -> Hessians:
    """Follow the cells that `runs` marks. `values` holds their parameters, starts and `dt`."""
    cells, count = len(seeds), len(wanted.parameters)
    shapes = (cells, count, count), (cells, _BLOCKS, count, count), cells, cells
    found = Hessians(*(np.full(shape, np.nan) for shape in shapes))
    plans = np.array([values["dt"], burn_in, duration])
    order = np.lexsort((seeds, *plans))  # neighbours with one seed share their draws
    order = order[runs[order]]
    for alike in np.split(order, np.flatnonzero(np.diff(plans[:, order]).any(axis=0)) + 1):
        for first in range(0, len(alike), _CELLS_AT_ONCE):
            group = alike[first : first + _CELLS_AT_ONCE]
            step, skipped, length = plans[:, group[0]]
            ends = np.r_[0, skipped + np.linspace(0, length, _BLOCKS + 1)]
            edges = np.rint(ends / step).astype(int)
            own = {name: column[group] for name, column in values.items()}
            with np.errstate(all="ignore"):  # a path that escapes gives inf or NaN
                sums = sensitivity_sums(wanted, own, seeds[group], edges.tolist())
                part = _normalise(Sums(*(table[:, 1:] for table in sums)), np.diff(edges[1:]))
            for whole, table in zip(found, part, strict=True):
                whole[group] = table
    found.mean[~np.isfinite(found.deviations).all(axis=(1, 2, 3))] = np.nan
    return found


def _total(blocks: Floats) -> Floats:
    """Add in one order, which NumPy's sum does not promise for batches of different shapes."""
    return np.cumsum(blocks, axis=1)[:, -1]


def _normalise(sums: Sums, counts: Floats) -> Hessians:
    mean = _total(sums.values)[:, None] / counts.sum()
    scatter = (sums.squares - mean * (2 * sums.values - mean * counts))[..., None, None]
    total = _total(scatter)
    hessian = 2 * _total(sums.products) / total
    deviations = (2 * sums.products - hessian[:, None] * scatter) / total[:, None]
    spread = np.sqrt(total.ravel() / counts.sum())
    memory = np.exp(_total(np.log(abs(sums.memory))) / _BLOCKS)
    return Hessians(hessian, deviations, np.abs(mean[:, 0]) / spread, memory / spread)


class Spectra(NamedTuple):
    """A parameter without influence has no mode, so the last ranks are NaN."""

    values: Floats  # [cell, mode], descending
    vectors: Floats  # [cell, mode, parameter]
    decades: Floats
    below_rounding: Bools  # the smallest eigenvalue is lost, and with it the span


def spectra(hessian: Floats, orientation: Floats) -> Spectra:
    """An eigenvector's sign makes its product with `orientation` positive.

    "The largest entry is positive" would flip between seeds where two entries are nearly opposite.
    """
    matrix = np.nan_to_num(hessian)
    diagonal = np.einsum("cii->ci", matrix)
    largest = diagonal.max(axis=1, keepdims=True)
    # A grid's zero is often 1e-17, and means the same.
    matters = diagonal > _ROUNDING**2 * 1e4 * largest
    # Idle parameters get negative eigenvalues of their own, which sort last.
    matrix = np.where(
        matters[:, None] & matters[..., None],
        matrix,
        -largest[..., None] * np.eye(len(orientation)),
    )
    values, vectors = np.linalg.eigh(matrix)
    values, vectors = values[:, ::-1].copy(), vectors.swapaxes(1, 2)[:, ::-1] * matters[:, None]
    vectors *= np.where(_total((vectors * orientation).swapaxes(1, 2)) < 0, -1, 1)[..., None]
    count = matters.sum(axis=1)
    exists = np.arange(len(orientation)) < count[:, None]
    is_known = exists & (values > _ROUNDING * values[:, :1])
    values[~is_known], vectors[~is_known] = np.nan, np.nan
    decades = np.log10(values[:, 0] / values[np.arange(len(count)), count - 1])
    return Spectra(values, vectors + 0.0, decades, (exists & ~is_known).any(axis=1))


def eigenvalue_errors(found: Hessians, vectors: Floats) -> Floats:
    """Standard errors, to first order: each block moves an eigenvalue by vᵀ·deviation·v."""
    with np.errstate(all="ignore"):
        moves = np.einsum("cbmi,cmi->cbm", vectors[:, None] @ found.deviations, vectors)
        return np.sqrt(_total(moves * moves) * _BLOCKS / (_BLOCKS - 1))


def is_precise(largest: Floats, error: Floats) -> Bools:
    """Whether another seed would give much the same largest eigenvalue.

    Phase drift on a cycle and hops between wells come in bursts, which inflate that eigenvalue and
    make its error estimate too small, so a large one must be better known.
    """
    return error < np.where(largest > AMPLIFIED, 0.08, 0.2) * largest
