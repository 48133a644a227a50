"""The stationary law in continuous time, on a grid that is refined and widened until it converges.

A short simulation only suggests the first grid. No statistic is read from it.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import fft

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.chiarella.density_shape import DENSITY_BINS
from sweeplab.numerics.chiarella.fokker_planck import Grid, solve
from sweeplab.numerics.chiarella.model import Model
from sweeplab.numerics.chiarella.paths import path_scales, paths
from sweeplab.numerics.chiarella.scales import Cells
from sweeplab.numerics.chiarella.schedule import accurate_step, scheme_code
from sweeplab.numerics.chiarella.stability import largest_swing
from sweeplab.numerics.compile.lanes import WIDTH

TOLERANCE = 3e-4  # between two grids, of the peak density and of each moment
MOST_MEGABYTES = 400
_RIPPLE = 3e-3  # the Fourier amplitude that may remain at the shortest waves
_EDGE_MASS = 2e-5
_MASS_LEFT_OUT = 1e-6  # of the reported bins
_PILOT_STEPS = 2**16
_RAREST_HOPS = 1e6  # trend memories


class Law(NamedTuple):
    mispricing_std: float
    kurtosis: float
    trend_std: float
    modes: float
    mode_position: float
    dip: float
    resolution_error: float
    mispricing: Floats
    density: Floats


class _Marginal(NamedTuple):
    """The mispricing's density as a cosine series, with moments of the whole law."""

    width: float
    coefficients: Floats
    moments: Floats  # the mispricing's spread and kurtosis, and the trend's spread

    def mean_density(self, centres: Floats, bin_width: float = 0.0) -> Floats:
        halves = np.arange(len(self.coefficients)) / self.width
        weights = self.coefficients * np.sinc(halves * bin_width / 2)
        series = np.cos(np.pi * np.outer(centres, halves)) @ weights
        return np.where(np.abs(centres) < self.width, series, 0.0)

    def sampled(self, count: int) -> Floats:
        """The density at `count` + 1 even steps from 0 to `width`."""
        heights: Floats = (fft.dct(self.coefficients, 1, count + 1) + self.coefficients[0]) / 2
        return heights


def stationary_law(cell: Cells) -> Law | None:
    """The law of one stationary cell, or None if no grid within the memory limit resolves it."""
    model = Model(*(float(values[0]) for values in cell.models))
    with np.errstate(all="ignore"):  # a hopeless grid gives NaN, which fails every test
        grid, previous = _first_grid(cell), None
        while grid is not None and grid.megabytes <= MOST_MEGABYTES:
            masses, mixing_time = solve(model, cell.sigma_n[0], cell.sigma_v[0], grid)
            if not np.isfinite(masses).all():
                break
            if (mended := _mend(grid, masses)) != grid:
                grid, previous = mended, None
                continue
            marginal = _marginal(grid, masses, model.alpha)
            if previous is not None and (error := _distance(marginal, previous)) < TOLERANCE:
                # Rarer hops between wells and a cycle lose out to leaks through the box's edge.
                is_slow = mixing_time * model.alpha > _RAREST_HOPS
                is_trapped = is_slow and cell.models.may_circle_wells[0]
                return None if is_trapped else _describe(marginal, error)
            # The next grid differs in both box and spacing, so agreement vouches for both.
            grid, previous = _scaled(grid, (1.07, 1.07), (1.15, 1.15)), marginal
    return None


def _first_grid(cell: Cells) -> Grid | None:
    models = cell.models  # no short path from the wells would find a cycle around them
    outer = np.where(models.may_circle_wells, largest_swing(models), models.well)
    scales, heun = path_scales(cell, outer), scheme_code("heun", None)
    dt = 3 * float(accurate_step(scales, heun)[0])
    if not (0 < dt < math.inf and scales.relaxation[0] > 0):
        return None
    stride = math.ceil(min(16 * scales.relaxation[0] / dt, _PILOT_STEPS) / 256)
    pilot = paths(
        cell.take(np.zeros(WIDTH, dtype=np.intp)),
        np.arange(WIDTH, dtype=np.uint64),
        np.resize([outer[0], models.well[0]], WIDTH),
        np.zeros(WIDTH),
        scheme=heun,
        dt=dt,
        months=256 * stride * dt,
        every=stride * dt,
    )
    x, y = pilot.mispricing[:, 96:].ravel(), pilot.trend[:, 96:].ravel() / cell.alpha[0]
    x, y = x[np.isfinite(x + y)], y[np.isfinite(x + y)]
    if not x.size:
        return None
    shear = float(x @ y / (x @ x))
    # For a Gaussian these two quantiles are 1.3 deviations apart, and the farther is at 3.3.
    inner, far = np.quantile(np.abs([x, y - shear * x]), [0.95, 0.999], axis=1)
    tail = (far - inner) / 1.33
    box = far + np.array([3.4, 2.6]) * tail  # a cubic's tail is steep, and δ is cheap
    counts = np.maximum(box / tail * [1.8, 2.6], [22, 22])
    if not (counts < 1e5).all():
        return None
    return Grid(box[0], box[1], math.ceil(counts[0]), math.ceil(counts[1]), shear)


def _scaled(grid: Grid, wider: tuple[float, float], finer: tuple[float, float]) -> Grid:
    columns, rows = np.ceil(np.multiply(wider, finer) * (grid.columns, grid.rows))
    return Grid(grid.width * wider[0], grid.height * wider[1], int(columns), int(rows), grid.shear)


def _mend(grid: Grid, masses: Floats) -> Grid:
    """Refine each axis that ripples or, if neither does, widen each that has mass at its edge."""
    waves = np.abs(fft.fft2(np.vstack([masses[::-1, ::-1], masses]))) / 2
    ripples = (
        waves[np.abs(fft.fftfreq(2 * grid.columns)) > 0.35].max(),
        waves[:, np.abs(fft.fftfreq(grid.rows)) > 0.45].max(),
    )
    if (worst := max(ripples)) > _RIPPLE:
        x, z = (1.35 if ripple > max(_RIPPLE, worst / 5) else 1.0 for ripple in ripples)
        return _scaled(grid, (1.0, 1.0), (x, z))
    x = 1.2 if _reaches_edge(masses, grid.mispricing[:, None] / grid.width) else 1.0
    z = 1.2 if _reaches_edge(masses, grid.sheared / grid.height) else 1.0
    return _scaled(grid, (x, z), (1.0, 1.0))


def _reaches_edge(masses: Floats, position: Floats) -> bool:
    """Whether the outer fifth holds mass that is more than a ripple, which is half negative."""
    rim = masses * np.sin(np.pi * np.clip((np.abs(position) - 0.8) / 0.2, 0, 1)) ** 2
    return bool(rim.sum() > max(_EDGE_MASS, -2 * np.minimum(rim, 0).sum()))


def _marginal(grid: Grid, masses: Floats, alpha: float) -> _Marginal:
    x, weights = grid.mispricing, masses.sum(axis=1)
    coefficients = fft.dct(weights, 2) / (2 * grid.width)
    coefficients[0] /= 2
    variance = weights @ x**2
    trend_variance = np.sum(masses * (alpha * (grid.sheared + grid.shear * x[:, None])) ** 2)
    moments = [np.sqrt(variance), weights @ x**4 / variance**2, np.sqrt(trend_variance)]
    return _Marginal(grid.width, coefficients, np.array(moments))


def _distance(fine: _Marginal, coarse: _Marginal) -> float:
    count = 2 * len(fine.coefficients)
    density = fine.sampled(count)
    gap = np.abs(density - coarse.mean_density(np.linspace(0, fine.width, count + 1))).max()
    return float(np.max([gap / density.max(), *np.abs(fine.moments / coarse.moments - 1)]))


def _describe(marginal: _Marginal, error: float) -> Law:
    count = 128 * len(marginal.coefficients)
    density = marginal.sampled(count)
    x = np.linspace(0, marginal.width, count + 1)
    peaks = _peaks(density / density.max(), 2 * max(error, 1e-6))
    top = max(peaks, key=lambda index: density[index])
    outside = np.cumsum(density[::-1])[::-1] / density.sum()
    reach = x[np.argmax(outside < max(_MASS_LEFT_OUT, error / 30))]
    centres = np.linspace(-reach, reach, DENSITY_BINS)
    binned = np.maximum(marginal.mean_density(centres, centres[1] - centres[0]), 0)
    return Law(
        mispricing_std=marginal.moments[0],
        kurtosis=marginal.moments[1],
        trend_std=marginal.moments[2],
        modes=sum(2 if index else 1 for index in peaks),
        mode_position=x[top],
        dip=1 - max(density[0], 0) / density[top],
        resolution_error=error,
        mispricing=centres,
        density=binned / (binned.sum() * (centres[1] - centres[0])),
    )


def _peaks(heights: Floats, prominence: float) -> list[int]:
    """Walk outwards from zero, and turn only at a rise or a fall greater than `prominence`."""
    slope = np.sign(np.diff(heights))
    turns = [*(np.flatnonzero(slope[1:] != slope[:-1]) + 1).tolist(), len(heights) - 1]
    peaks, extreme, is_climbing = [], 0, True
    for turn in turns:
        change = (heights[turn] - heights[extreme]) * (1 if is_climbing else -1)
        if change < -prominence:
            peaks += [extreme] * is_climbing
            extreme, is_climbing = turn, not is_climbing
        elif change > (prominence if is_climbing and extreme == 0 else 0):
            extreme = turn
    return peaks
