"""How fast a continuous model moves along given points, and so how short its step must be."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.compile.calculus import evaluate, names_in
from sweeplab.numerics.compile.equations import Equations
from sweeplab.numerics.dynamics.schedule import accurate_step

_NOISE_TOLERANCE = 0.004  # of dt · (the volatility's slope)², which biases the higher moments
_LARGEST = 1e100


class Rates(NamedTuple):
    fastest: Floats
    accurate_step: Floats


def mean_over_points(values: Floats) -> Floats:
    """NumPy adds up each row in one order, whatever the others, only if the rows are contiguous."""
    return np.asarray(np.ascontiguousarray(values).sum(axis=-1) / values.shape[-1])


def rates_along(
    equations: Equations,
    scheme: str,
    parameters: Mapping[str, Floats],
    points: Floats,
    steps: Floats,
    extent: Floats,
    *,
    horizon: Floats | float,
    drift_changes: Floats | None = None,
) -> Rates:
    """The rates of each cell, from its states at some `points` as [state, cell, point].

    Slopes are taken across one step's move, and not as derivatives. So a jump in the drift is seen,
    and a sharp kink counts only as far as the noise leaves it sharp. `extent`, as [state, cell],
    is how far each state has ranged, and `drift_changes` the mean of `schemes.drift_changes` over
    every step. An undamped oscillation must keep its size for the time `horizon`.
    """
    count, cells, _ = points.shape
    values = {name: column[:, None] for name, column in parameters.items()}
    values |= dict(zip(equations.states, points, strict=True))
    terms = [*equations.drift, *(term for row in equations.diffusion for term in row)]
    shocks = len(equations.shocks)
    owners = np.r_[np.arange(count), np.repeat(np.arange(count), shocks)]

    def mean(term: Floats) -> Floats:
        known = np.where(np.isnan(term), 0.0, np.clip(term, -_LARGEST, _LARGEST))
        return mean_over_points(np.atleast_1d(known))  # a constant has one point

    with np.errstate(all="ignore"):
        squared_move = np.zeros((count, cells))
        for index, term in enumerate(evaluate(terms, values)):
            squared_move[owners[index]] += mean(term * term) * steps ** (2 if index < count else 1)
        size = mean_over_points(np.fmin(abs(points), _LARGEST))
        least = 1e-3 * np.minimum(extent, np.maximum(size, 1)) + 1e-8 * np.maximum(size, 1e-3)
        moves = np.fmax(np.sqrt(squared_move), least)[..., None]

        slopes, squares, noise = np.zeros((3, cells, count, count))
        reads = [names_in([term]) for term in terms]
        for column, name in enumerate(equations.states):
            used = [index for index, names in enumerate(reads) if name in names]
            around = points[column] + np.array([1, -1])[:, None, None] * moves[column]
            ends = evaluate([terms[index] for index in used], values | {name: around})
            for index, (above, below) in zip(used, ends, strict=True):
                slope = np.clip((above - below) / (2 * moves[column]), -_LARGEST, _LARGEST)
                if index < count:
                    slopes[:, index, column] = mean(slope)
                    squares[:, index, column] = mean(slope * slope)
                else:
                    noise[:, owners[index], column] += mean(slope * slope)
        if drift_changes is not None:  # what the points cannot explain counts as a state's own rate
            own = moves[..., 0].T
            expected = np.sum(np.sqrt(squares) * own[:, None], axis=2) ** 2
            excess = np.nan_to_num(np.clip(drift_changes.T - 2 * expected, 0, _LARGEST))
            diagonal = np.arange(count)
            squares[:, diagonal, diagonal] += excess / (own * own + excess * steps[:, None] ** 2)
        # The largest eigenvalue of the slopes' sizes bounds every rate, in any units of the states.
        modes, sizes, spreading = np.linalg.eigvals(np.array([slopes, np.sqrt(squares), noise]))
        fastest, noise_rate = abs(sizes).max(axis=1), abs(spreading).max(axis=1)
        damping = np.maximum(abs(modes.real), 1 / np.reshape(horizon, (-1, 1)))
        longest = accurate_step(fastest[:, None], abs(modes.imag), damping, scheme)
        step = np.minimum(longest.min(axis=1), _NOISE_TOLERANCE / noise_rate)
    return Rates(np.maximum(fastest, noise_rate), step)
