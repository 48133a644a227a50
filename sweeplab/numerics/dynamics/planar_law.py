"""The stationary law of two states, on a grid that is refined and widened until it converges.

Points from a short simulation only suggest the first grid. No statistic is read from them.
"""

import functools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import fft

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.compile.calculus import ZERO, evaluate
from sweeplab.numerics.compile.equations import Equations
from sweeplab.numerics.compile.expression import Expr
from sweeplab.numerics.dynamics.fokker_planck import Grid, solve
from sweeplab.numerics.dynamics.marginals import Law, Marginal, moments_apart, moments_of

TOLERANCE = 3e-4  # between two grids, of the peak density and of each moment
MOST_MEGABYTES = 400
_RIPPLE = 3e-3  # the Fourier amplitude that may remain at the shortest waves
_EDGE_MASS = 2e-5
_POINTS = 2**12  # of a marginal


class Axis(NamedTuple):
    """A state as a function of the grid's coordinate u: centre + u, or ±exp(centre + u)."""

    centre: float
    sign: int = 0  # of a state that never reaches zero, and is followed in logarithms

    def state(self, u: Floats) -> Floats:
        return self.sign * np.exp(self.centre + u) if self.sign else self.centre + u

    def slope(self, u: Floats) -> Any:
        return self.state(u) if self.sign else 1.0


class Plane(NamedTuple):
    """One cell of a model, in the grid's coordinates."""

    equations: Equations
    parameters: Mapping[str, float]
    axes: tuple[Axis, Axis]

    def coefficients(self, grid: Grid) -> Floats:
        nodes = grid.x[:, None], grid.y
        states = [axis.state(u) for axis, u in zip(self.axes, nodes, strict=True)]
        values = {**self.parameters, **dict(zip(self.equations.states, states, strict=True))}
        a, b, xx, xy, yy = evaluate(_terms(self.equations), values)
        p, q = (axis.slope(u) for axis, u in zip(self.axes, nodes, strict=True))
        xx, xy, yy = xx / (p * p), xy / (p * q), yy / (q * q)
        # By Itô's lemma, a logarithm drifts down by half its variance.
        a, b = a / p - abs(self.axes[0].sign) * xx, b / q - abs(self.axes[1].sign) * yy
        table = np.empty((5, grid.columns, grid.rows))
        table[0], table[1], table[2], table[3], table[4] = a, b, xx, xy, yy
        return table


@functools.lru_cache(maxsize=64)
def _terms(equations: Equations) -> list[Expr]:
    x, y = equations.diffusion
    pairs = (x, x), (x, y), (y, y)
    return [*equations.drift, *(sum(map(Expr.__mul__, *pair), ZERO) / 2 for pair in pairs)]


def first_grid(points: Floats, *, is_folded: bool) -> Grid | None:
    """A box around `points`, which hold the two coordinates and are centred on zero."""
    x, y = points
    shear = float(x @ y / (x @ x))
    # For a Gaussian these two quantiles are 1.3 deviations apart, and the farther is at 3.3.
    inner, far = np.quantile(np.abs([x, y - shear * x]), [0.95, 0.999], axis=1)
    tail = (far - inner) / 1.33
    box = far + np.array([3.4, 2.6]) * tail  # columns are cheap
    counts = np.maximum(box / tail * [1.8, 2.6], 22) * [1 if is_folded else 2, 1]
    if not (counts < 1e5).all():
        return None
    return Grid(box[0], box[1], math.ceil(counts[0]), math.ceil(counts[1]), shear, is_folded)


def planar_law(
    plane: Plane, grid: Grid | None, *, slowest: float, is_brief: bool = False
) -> Law | None:
    """The law, or None if no grid within the memory limit resolves it.

    Hops that take longer than `slowest` lose out to leaks through the box's edge. Far tails can
    keep skewness and kurtosis from converging, and those are then NaN. `is_brief` asks for the
    first state's density and all its moments, and for no more than the second state's spread.
    """
    previous = None
    with np.errstate(all="ignore"):  # a hopeless grid gives NaN, which fails every test
        while grid is not None and grid.megabytes <= MOST_MEGABYTES:
            masses, mixing_time = solve(plane.coefficients(grid), grid)
            if not np.isfinite(masses).all():
                break
            x = np.r_[-grid.x[::-1], grid.x] if grid.is_folded else grid.x
            whole = np.vstack([masses[::-1, ::-1], masses]) / 2 if grid.is_folded else masses
            if (mended := _mend(grid, x, whole)) != grid:
                grid, previous = mended, None
                continue
            found = [
                _marginal(plane.axes[i], grid, x, whole, i, i + is_brief < 2) for i in range(2)
            ]
            if previous:
                gaps = np.array([*map(_gaps, found, previous)])
                error = np.max([*gaps[:, :3].flat, *gaps[0, 3:] * is_brief])
                if error < TOLERANCE:
                    for marginal, own in zip(found, gaps, strict=True):
                        marginal.moments[own[1:] > 10 * TOLERANCE] = np.nan
                    return Law(found, float(error)) if mixing_time < slowest else None
            # The next grid differs in both box and spacing, so agreement vouches for both.
            grid, previous = _scaled(grid, (1.07, 1.07), (1.15, 1.15)), found
    return None


def _scaled(grid: Grid, wider: tuple[float, float], finer: tuple[float, float]) -> Grid:
    columns, rows = (math.ceil(w * f * n) for w, f, n in zip(wider, finer, grid[2:4], strict=True))
    return Grid(grid.width * wider[0], grid.height * wider[1], columns, rows, *grid[4:])


def _mend(grid: Grid, x: Floats, masses: Floats) -> Grid:
    """Refine each axis that ripples or, if neither does, widen each that has mass at its edge."""
    waves = np.abs(fft.rfft2(masses))
    ripples = (
        waves[np.abs(fft.fftfreq(len(x))) > 0.35].max(),
        waves[:, fft.rfftfreq(grid.rows) > 0.45].max(),
    )
    if (worst := max(ripples)) > _RIPPLE:
        across, up = (1.35 if ripple > max(_RIPPLE, worst / 5) else 1.0 for ripple in ripples)
        return _scaled(grid, (1.0, 1.0), (across, up))
    across = 1.2 if _reaches_edge(masses, x[:, None] / grid.width) else 1.0
    up = 1.2 if _reaches_edge(masses, grid.z / grid.height) else 1.0
    return _scaled(grid, (across, up), (1.0, 1.0))


def _reaches_edge(masses: Floats, position: Floats) -> bool:
    """Whether the outer fifth holds mass that is more than a ripple, which is half negative."""
    rim = masses * np.sin(np.pi * np.clip((np.abs(position) - 0.8) / 0.2, 0, 1)) ** 2
    return bool(rim.sum() > max(_EDGE_MASS, -2 * np.minimum(rim, 0).sum()))


def _marginal(
    axis: Axis, grid: Grid, x: Floats, masses: Floats, state: int, has_density: bool
) -> Marginal:
    """One state's density, from the Fourier waves along its direction that the grid resolves."""
    by_x, by_z = (grid.shear, 1.0) if state else (1.0, 0.0)
    moments = moments_of(axis.state(by_x * x[:, None] + by_z * grid.z), masses)
    if not has_density:
        return Marginal(np.zeros(0), np.zeros(0), np.zeros(0), moments)
    reach = abs(by_x) * grid.width + by_z * grid.height
    spacing = max(abs(by_x) * (x[1] - x[0]), by_z * (grid.z[1] - grid.z[0]))
    waves = np.arange(min(math.ceil(reach / spacing - 1e-9), _POINTS // 2))[:, None] * (
        np.pi / reach
    )
    along_x = np.exp(-1j * waves * (by_x * x + reach))
    amplitudes = np.sum(along_x @ masses * np.exp(-1j * waves * by_z * grid.z), axis=1)
    shares = fft.irfft(amplitudes, _POINTS)
    u = np.linspace(-reach, reach, _POINTS, endpoint=False)
    order = slice(None, None, axis.sign or 1)
    density = shares / (u[1] - u[0]) / abs(axis.slope(u))
    if axis.sign:  # near zero a ripple would be magnified without limit
        density[shares < max(-3 * shares.min(), 1e-7 * shares.max())] = 0
    cumulative = np.cumsum(shares[order]) - shares[order] / 2
    return Marginal(axis.state(u)[order], density[order], cumulative, moments)


def _gaps(fine: Marginal, coarse: Marginal) -> list[float]:
    """How far two grids differ in the density, relative to its peak, and then in each moment."""
    gap = 0.0
    if fine.points.size:  # in masses between close points, which suit logarithms too
        masses = np.diff(fine.cumulative[::16])
        others = np.diff(np.interp(fine.points[::16], coarse.points, coarse.cumulative))
        gap = abs(masses - others).max() / masses.max()
    return [gap, *moments_apart(fine.moments, coarse.moments)]
