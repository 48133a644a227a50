"""The law of one state without sampling noise, and what is reported of it."""

from typing import NamedTuple

import numpy as np

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.dynamics.density_estimates import DENSITY_BINS


class Marginal(NamedTuple):
    """A density at close points, which need not be evenly spaced."""

    points: Floats
    density: Floats
    cumulative: Floats
    moments: Floats  # mean, standard deviation, skewness and kurtosis; NaN where there is none

    def peaks(self, error: float) -> list[int]:
        """The peaks that stand out by more than twice the error, as a share of the highest."""
        heights = np.r_[0, self.density, 0]
        # A density may be infinite at a boundary, so the outer tenths of the mass set no scale.
        inner = self.density[(self.cumulative > 0.1) & (self.cumulative < 0.9)]
        prominence = 2 * max(error, 1e-6) * inner.max()
        slope = np.sign(np.diff(heights))
        turns = [*(np.flatnonzero(slope[1:] != slope[:-1]) + 1).tolist(), len(heights) - 1]
        peaks, extreme, is_climbing = [], 0, True
        for turn in turns:
            change = (heights[turn] - heights[extreme]) * (1 if is_climbing else -1)
            if change < -prominence:
                peaks += [extreme - 1] * is_climbing
                extreme, is_climbing = turn, not is_climbing
            elif change > 0:
                extreme = turn
        return peaks

    def binned(self, left_out: float, *, is_symmetric: bool = False) -> tuple[Floats, Floats]:
        """The centres of equal bins over all but so much mass, and the mean density in each."""
        rising = np.maximum.accumulate(self.cumulative)
        low, high = np.interp([left_out / 2, 1 - left_out / 2], rising, self.points)
        low = -high if is_symmetric else low
        edges = np.linspace(low, high, DENSITY_BINS + 1)
        density = np.diff(np.interp(edges, self.points, rising)) / (edges[1] - edges[0])
        centres = (edges[1:] + edges[:-1]) / 2
        if is_symmetric:
            return (centres - centres[::-1]) / 2, (density + density[::-1]) / 2
        return centres, density


class Law(NamedTuple):
    marginals: list[Marginal]
    error: float  # the largest relative change between the last two grids


def moments_of(values: Floats, masses: Floats) -> Floats:
    """The mean, standard deviation, skewness and kurtosis, where the masses sum to 1."""
    mean = np.sum(masses * values)
    deviations = values - mean
    squares = masses * deviations * deviations
    second, third, fourth = (
        squares.sum(),
        np.sum(squares * deviations),
        np.sum(squares * deviations * deviations),
    )
    return np.array([mean, np.sqrt(second), third / second**1.5, fourth / second**2])


def moments_apart(fine: Floats, coarse: Floats) -> Floats:
    """How far two sets of moments differ, each on its own scale."""
    apart: Floats = abs(fine - coarse) / [fine[1], fine[1], np.sqrt(fine[3]), fine[3]]
    return apart
