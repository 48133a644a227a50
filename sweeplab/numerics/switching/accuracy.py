"""Tests of equal forecast accuracy. Origins lie along the first axis."""

import math

import numpy as np
import scipy.special

from sweeplab.numerics.switching.hamilton import Floats

MCS_SIZE = 0.1


def mean_statistic(differences: Floats, horizon: int) -> Floats:
    """The t statistic of the mean of loss differences from overlapping forecasts.

    Its variance takes `horizon` − 1 lags with Bartlett's weights, and the correction of Harvey,
    Leybourne and Newbold. It is NaN unless the differences vary and outnumber the horizon.
    """
    n = len(differences)
    mean = differences.mean(axis=0)
    if horizon >= n:
        return np.full(np.shape(mean), np.nan)
    centred = differences - mean
    variance = np.square(centred).sum(axis=0)
    for lag in range(1, horizon):
        variance += 2 * (1 - lag / horizon) * (centred[lag:] * centred[:-lag]).sum(axis=0)
    variance = np.where(variance > 1e-24 * n * mean**2, variance, np.nan)  # else mere rounding
    statistic: Floats = _small_sample_factor(n, horizon) * n * mean / np.sqrt(variance)
    return statistic


def _small_sample_factor(n: int, horizon: int) -> float:
    return math.sqrt((n + 1 - 2 * horizon + horizon * (horizon - 1) / n) / n)


def _overlap(n: int, horizon: int) -> tuple[float, float]:
    """What Bartlett's weights leave undone, when losses are correlated as their months overlap.

    Returns the factor that takes the remaining bias out of a t statistic, and the degrees of
    freedom of its variance. Both follow from the sum of the squared weights.
    """
    squared_weights = (2 * horizon**2 + 1) / (3 * horizon)
    return math.sqrt(squared_weights / horizon), (n - 1) / squared_weights


def _tail(statistic: Floats, n: int, horizon: int) -> Floats:
    """The chance of a larger `mean_statistic`, allowing for the full overlap of the forecasts."""
    factor, freedom = _overlap(n, horizon)
    return np.asarray(scipy.special.stdtr(freedom, -factor * statistic), dtype=np.float64)


def diebold_mariano(
    benchmark_loss: Floats, loss: Floats, horizon: int
) -> tuple[Floats, Floats, Floats]:
    """The statistic, positive where the benchmark loses more, and two two-sided p-values.

    The first allows for the full overlap. The second is the customary one, against t(n−1), which
    rejects too often when the forecasts differ by a lasting offset, such as a drift.
    """
    statistic, n = mean_statistic(benchmark_loss - loss, horizon), len(loss)
    size = np.abs(statistic)
    return statistic, 2 * _tail(size, n, horizon), 2 * scipy.special.stdtr(n - 1, -size)


def clark_west(benchmark_errors: Floats, errors: Floats, horizon: int) -> tuple[Floats, Floats]:
    """The statistic and its one-sided p-value, for a model that nests the benchmark."""
    # e_b² − e² + (e_b − e)², which spares the larger model the noise of its estimates
    statistic = mean_statistic(2 * benchmark_errors * (benchmark_errors - errors), horizon)
    return statistic, _tail(statistic, len(errors), horizon)


def confidence_set(losses: Floats, horizon: int, resamples: int, seed: int) -> Floats:
    """For each column, the largest size at which it stays in the model confidence set.

    NaN for a column with a missing loss. Models with the same losses stand or fall together.
    """
    n, p_values = len(losses), np.full(losses.shape[1], np.nan)
    present = np.isfinite(losses).all(axis=0)
    if horizon >= n or not resamples or present.sum() < 2:
        return p_values
    distinct, which = np.unique(losses[:, present], axis=1, return_inverse=True)
    if distinct.shape[1] == 1:
        return np.where(present, 1.0, np.nan)
    gaps = distinct[:, :, None] - distinct[:, None, :]
    if np.count_nonzero(np.ptp(gaps, axis=0) == 0) > distinct.shape[1]:
        return p_values  # a constant difference has no variance to test against

    from arch.bootstrap import MCS

    # arch takes its bootstrap variances for exact. With 24 origins 12 months ahead, it then drops
    # one of five equal models nine times in ten. So the gaps in mean loss are first shrunk by as
    # much as a t test would raise its bar, at the size for which the set is meant.
    count, (factor, freedom) = distinct.shape[1], _overlap(n, horizon)
    tail = MCS_SIZE / (count * (count - 1))
    factor *= _small_sample_factor(n, horizon)
    factor *= scipy.special.ndtri(tail) / scipy.special.stdtrit(freedom, tail)
    shrunk = (distinct - (1 - factor) * distinct.mean(axis=0)) / distinct.mean()
    test = MCS(shrunk, MCS_SIZE, resamples, block_size=horizon, bootstrap="circular", seed=seed)
    test.compute()
    p_values[present] = test.pvalues["Pvalue"].sort_index().to_numpy()[which.ravel()]
    return p_values
