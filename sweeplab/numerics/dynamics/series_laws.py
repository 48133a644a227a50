"""The moments, density and modes of every state and output, from one long run a cell."""

import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from sweeplab.numerics.arrays import Bools, Floats
from sweeplab.numerics.compile.equations import Equations
from sweeplab.numerics.compile.expression import Expr, symbol, where
from sweeplab.numerics.compile.jit import kernel
from sweeplab.numerics.compile.symmetry import odd_series
from sweeplab.numerics.dynamics.density_estimates import (
    DENSITY_BINS,
    normalise,
    pool,
    resample,
    smooth_histogram,
)
from sweeplab.numerics.dynamics.long_runs import BATCHES, Sampler
from sweeplab.numerics.dynamics.modes import count_peaks, measure_modes
from sweeplab.numerics.dynamics.rates import mean_over_points
from sweeplab.numerics.dynamics.schemes import drift_changes, next_states

BINS = 256  # a folded law uses half of them
STRETCHES = 32  # of a run, whose scatter measures the moments' sampling errors
_LEFT_OUT = 2.5e-4  # the share of samples that may lie beyond the bins before they are doubled


class Laws(NamedTuple):
    """Each is [series, cell], and the last two are [series, cell, bin]."""

    mean: Floats
    mean_se: Floats
    std: Floats
    std_se: Floats
    skewness: Floats
    kurtosis: Floats
    modes: Floats
    modes_uncertain: Floats
    independent_draws: Floats  # that would give the mean as precisely
    centres: Floats
    density: Floats

    @classmethod
    def missing(cls, series: int, cells: int) -> "Laws":
        binned = np.full((2, series, cells, DENSITY_BINS), np.nan)
        return cls(*np.full((len(cls._fields) - 2, series, cells), np.nan), *binned)


@functools.lru_cache(maxsize=64)
def twins(equations: Equations) -> dict[str, str]:
    """For each series, the one that is sampled in its place. A lagged copy has the same law."""
    named = {series.key: name for name, series in reversed(equations.series.items())}
    same = {name: named[series.key] for name, series in equations.series.items()}
    for name, change in () if equations.is_continuous else equations.changes.items():
        source = same[named.get(change.key, name)]
        same = {series: source if twin == same[name] else twin for series, twin in same.items()}
    return same


def sampled(equations: Equations) -> list[str]:
    return list(dict.fromkeys(twins(equations).values()))


@functools.lru_cache(maxsize=64)
def sampler_for(equations: Equations, scheme: str) -> Sampler:
    sums: dict[str, Expr] = {}
    binned = []
    for i, name in enumerate(sampled(equations)):
        value: Any = equations.series[name]
        if name in odd_series(equations):
            value = where(symbol("is folded"), abs(value), value)
        binned.append(value)
        deviation = value - symbol(f"centre {i}")  # lest a large mean cost the variance its digits
        sums |= {f"sum {i} {power}": deviation**power for power in (1, 2, 3, 4)}
    sums |= drift_changes(equations, next_states(equations, "euler"))
    return Sampler(equations, scheme, sums=sums, binned=binned, bins=BINS, others={})


def first_bins(points: Floats, folded: Bools, samples: Floats) -> dict[str, Floats]:
    """The sampler's rows, from a pilot's `points` of the sampled series."""
    ordered = np.sort(np.where(folded[..., None], abs(points), points), axis=2)
    low, centre, high = ordered[..., 2], ordered[..., points.shape[2] // 2], ordered[..., -3]
    with np.errstate(all="ignore"):
        margin = np.maximum((high - low) / 2, 1e-13 * abs(centre) + 1e-150)
        origin, top = np.where(folded, 0.0, low - margin), np.where(folded, BINS // 2, BINS)
        rows = {
            "centre": centre,
            "origin": origin,
            "top": top,
            "scale": top / (high + margin - origin),
        }
    rows["spare"] = rows["allowance"] = np.broadcast_to(np.floor(_LEFT_OUT * samples), low.shape)
    return {f"{name} {i}": row for name, table in rows.items() for i, row in enumerate(table)}


def describe(
    sampler: Sampler, tallies: Floats, samples: Floats, ends: Floats, centre: Floats, folded: Bools
) -> Laws:
    """The laws of one tile, from what `Sampler.gather` left. `folded` is [series, cell]."""
    series, cells = folded.shape

    def rows(names: Iterable[str]) -> Floats:
        """As [name, cell, stretch]."""
        return ends[:, [sampler.program.rows[name] for name in names], :cells].transpose(1, 2, 0)

    with np.errstate(all="ignore"):  # lanes that have escaped, and series at rest
        powers = (
            (rows(sampler.sums[: 4 * series]) / samples)
            .reshape(series, 4, cells, -1)
            .swapaxes(0, 1)
        )
        moments, draws = _moments(powers, samples, centre, folded)
        origin, scale = (
            rows(f"{row} {i}" for i in range(series))[..., -1] for row in ("origin", "scale")
        )
        shapes, masses = (
            np.full((series, cells, 5), np.nan),
            np.full((series, cells, DENSITY_BINS), np.nan),
        )
        work, mirrored = np.empty(3 * (BATCHES + 1) * BINS), np.empty((2, 3 * BINS))
        _shapes(tallies, np.array(folded), moments[-1], work, mirrored, shapes, masses)
        modes, uncertain, middle, spacing, counted = shapes.transpose(2, 0, 1)
        offsets = (np.arange(DENSITY_BINS) - DENSITY_BINS // 2) * (spacing / scale)[..., None]
        centres = (origin + middle / scale)[..., None] + offsets
        density = masses * (counted / samples.sum() * scale / spacing)[..., None]
    return Laws._make((*moments, modes, uncertain, draws, centres, density))


def _moments(
    powers: Floats, samples: Floats, centre: Floats, folded: Bools
) -> tuple[tuple[Floats, ...], Floats]:
    """`powers` holds each stretch's mean powers of the deviation from `centre`."""
    m1, m2, m3, m4 = mean_over_points(powers * (samples / samples.mean()))

    def error(stretches: Floats) -> Floats:
        scatter = stretches - mean_over_points(stretches)[..., None]
        return np.sqrt(mean_over_points(scatter * scatter) / (len(samples) - 1))

    # A folded series has the mean zero, which lies at −centre.
    d = np.where(folded, -centre, m1)
    variance = np.maximum(m2 - d * (2 * m1 - d), 0)
    third = m3 - d * (3 * m2 - d * (3 * m1 - d))
    fourth = m4 - d * (4 * m3 - d * (6 * m2 - d * (4 * m1 - d)))
    std, mean_se = np.sqrt(variance), error(powers[0])
    std_se = np.where(std == 0, 0, error(powers[1] - 2 * d[..., None] * powers[0]) / (2 * std))
    mean, skewness = np.where(folded, 0.0, [centre + m1, third / (variance * std)])
    moments = (
        mean,
        np.where(folded, 0.0, mean_se),
        std,
        std_se,
        skewness,
        fourth / (variance * variance),
    )
    return moments, (m2 - m1 * m1) / (mean_se * mean_se)


@kernel
def _shapes(
    tallies: Floats,
    folded: Bools,
    kurtosis: Floats,
    work: Floats,
    mirrored: Floats,
    shapes: Floats,
    densities: Floats,
) -> None:
    """Fill in the modes, their doubt, the new bins' middle and spacing, and the samples counted."""
    for series in range(folded.shape[0]):
        for lane in range(folded.shape[1]):
            if not kurtosis[series, lane] < np.inf:
                continue
            is_folded, out = folded[series, lane], shapes[series, lane]
            bins = BINS // 2 if is_folded else BINS
            room = work[: 3 * (BATCHES + 1) * bins].reshape(3, BATCHES + 1, bins)
            counts, histogram, masses = room[0], room[1], room[2]
            pool(tallies, series, lane, counts)
            counted = normalise(counts, histogram)
            smoothing = smooth_histogram(histogram, mirrored, masses)
            if is_folded:
                measure_modes(masses, 2.0, smoothing, kurtosis[series, lane], out)
                out[1] = out[3]
            else:
                out[0], out[1] = count_peaks(masses, smoothing, kurtosis[series, lane])
            out[2], out[3] = resample(masses[0], is_folded, densities[series, lane])
            out[4] = counted
