"""Tests of equal forecast accuracy. Origins lie along the first axis."""

import math

import numpy as np
import scipy.special

from sweeplab.numerics.switching.hamilton import Floats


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
    correction = math.sqrt((n + 1 - 2 * horizon + horizon * (horizon - 1) / n) / n)
    statistic: Floats = correction * n * mean / np.sqrt(variance)
    return statistic


def diebold_mariano(benchmark_loss: Floats, loss: Floats, horizon: int) -> tuple[Floats, Floats]:
    """The statistic, positive where the benchmark loses more, and its two-sided p-value."""
    statistic = mean_statistic(benchmark_loss - loss, horizon)
    return statistic, 2 * scipy.special.stdtr(len(loss) - 1, -np.abs(statistic))


def clark_west(benchmark_errors: Floats, errors: Floats, horizon: int) -> tuple[Floats, Floats]:
    """The statistic and its one-sided p-value, for a model that nests the benchmark."""
    # e_b² − e² + (e_b − e)², which spares the larger model the noise of its estimates
    statistic = mean_statistic(2 * benchmark_errors * (benchmark_errors - errors), horizon)
    return statistic, scipy.special.stdtr(len(errors) - 1, -statistic)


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

    block = max(horizon, math.isqrt(n))
    test = MCS(distinct / distinct.mean(), 0.1, reps=resamples, block_size=block, seed=seed)
    test.compute()
    p_values[present] = test.pvalues["Pvalue"].sort_index().to_numpy()[which.ravel()]
    return p_values
