"""Tests of equal forecast accuracy. Origins lie along the first axis."""

import math

import numpy as np
import scipy.special

from sweeplab.numerics.arrays import Floats

MCS_SIZE = 0.1
_BLOCKS_AT_A_TIME = 2**16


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


def _tails(statistic: Floats, n: int, horizon: int) -> tuple[Floats, Floats]:
    """The chance of a larger `mean_statistic`: allowing for the full overlap, and under t(n−1).

    The second is customary, but too small when forecasts differ by a lasting offset, like a drift.
    """
    factor, freedom = _overlap(n, horizon)
    adjusted = np.asarray(scipy.special.stdtr(freedom, -factor * statistic), dtype=np.float64)
    return adjusted, scipy.special.stdtr(n - 1, -statistic)


def diebold_mariano(
    benchmark_loss: Floats, loss: Floats, horizon: int
) -> tuple[Floats, Floats, Floats]:
    """The statistic, positive where the benchmark loses more, and both `_tails`, two-sided."""
    statistic = mean_statistic(benchmark_loss - loss, horizon)
    adjusted, customary = _tails(np.abs(statistic), len(loss), horizon)
    return statistic, 2 * adjusted, 2 * customary


def clark_west(
    benchmark_errors: Floats, errors: Floats, horizon: int
) -> tuple[Floats, Floats, Floats]:
    """The statistic and both `_tails`, one-sided, for a model that nests the benchmark."""
    # e_b² − e² + (e_b − e)², which spares the larger model the noise of its estimates
    statistic = mean_statistic(2 * benchmark_errors * (benchmark_errors - errors), horizon)
    return statistic, *_tails(statistic, len(errors), horizon)


def _critical_ratio(n: int, horizon: int, models: int) -> float:
    """A normal test's critical value over that of `_tails`, for all pairs at the set's size.

    The standard set takes its bootstrap variances for exact. With 24 origins 12 months ahead, it
    then drops one of five equal models nine times in ten.
    """
    factor, freedom = _overlap(n, horizon)
    tail = MCS_SIZE / (models * (models - 1))
    ratio = scipy.special.ndtri(tail) / scipy.special.stdtrit(freedom, tail)
    return float(factor * _small_sample_factor(n, horizon) * ratio)


def _resampled_means(losses: Floats, block: int, resamples: int, seed: int) -> Floats:
    """The columns' means in each circular block resample, with the blocks that arch would draw."""
    n, blocks = len(losses), math.ceil(len(losses) / block)
    running = np.vstack([np.zeros_like(losses[0]), losses, losses[:block]]).cumsum(axis=0).T
    whole, last = (
        running[:, size:][:, :n] - running[:, :n] for size in (block, n % block or block)
    )
    generator, rows, sums = np.random.default_rng(seed), _BLOCKS_AT_A_TIME // blocks + 1, []
    for done in range(0, resamples, rows):
        starts = generator.integers(n, size=(min(rows, resamples - done), blocks))
        sums.append(whole.take(starts[:, :-1], axis=1).sum(axis=2) + last[:, starts[:, -1]])
    means: Floats = np.hstack(sums).T / n
    return means


def _drop_in_turn(excess: Floats, null: Floats) -> Floats:
    """Drop the worst model in turn, by the range statistic of Hansen, Lunde and Nason (2011).

    `excess[i, j]` is the t statistic of model i's loss over model j's, and `null[i, j]` its draws.
    """
    p_values, left, p_value = np.ones(len(excess)), list(range(len(excess))), 0.0
    while len(left) > 1:
        pairs = np.ix_(left, left)
        worst = excess[pairs].max(axis=1)
        p_value = max(p_value, np.mean(null[pairs].max(axis=(0, 1)) > worst.max()))
        p_values[left.pop(worst.argmax())] = p_value
    return p_values


def confidence_set(losses: Floats, horizon: int, resamples: int, seed: int) -> Floats:
    """For each column, the largest size at which it stays in the model confidence set.

    The first row allows for few, overlapping forecasts, and the second equals arch's. NaN for a
    column with a missing loss. Models with the same losses stand or fall together.
    """
    n, p_values = len(losses), np.full((2, losses.shape[1]), np.nan)
    present = np.isfinite(losses).all(axis=0)
    if horizon >= n or not resamples or present.sum() < 2:
        return p_values
    distinct, which = np.unique(losses[:, present], axis=1, return_inverse=True)
    means = distinct.mean(axis=0)
    if means.size == 1:
        return np.where(present, 1.0, p_values)
    draws = _resampled_means(distinct - means, horizon, resamples, seed).T
    gaps = draws[:, None] - draws
    spread = np.sqrt(np.square(gaps).mean(axis=2))
    np.fill_diagonal(spread, np.inf)
    if spread.min() > 1e-14 * means.max():  # a constant difference has no variance to test against
        excess, null = (means[:, None] - means) / spread, gaps / spread[..., None]
        factors = _critical_ratio(n, horizon, means.size), 1.0
        for row, factor in zip(p_values, factors, strict=True):
            row[present] = _drop_in_turn(factor * excess, null)[which.ravel()]
    return p_values
