"""Maximum likelihood for the cubic model at a fixed Σ, and its standard errors."""

import math
from collections.abc import Callable

import numpy as np

from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.calibration.gaussian import SIXTH_MOMENT
from sweeplab.numerics.calibration.lattice import Lattice, needed_density
from sweeplab.numerics.calibration.linear import fit_linear
from sweeplab.numerics.calibration.records import Estimate, Observed, Parameters, spread
from sweeplab.numerics.calibration.score import climb, gaussian_score, to_parameters, to_point

Score = Callable[[Floats], tuple[float, Floats]]

# κ in units of the linear fit's, the cubic pull at one standard deviation of price in the same
# units, and v0 in standard deviations.
_STARTS = ((0.0, 0.4, 0.0), (-1.0, 1.0, 1.0), (-1.0, 1.0, -1.0), (0.0, 3.0, 0.0), (-4.0, 4.0, 0.0))
_MOST_POLISHED = 3


def fit_cubic(observed: Observed, noise_ratio: float, filter: str) -> Estimate:
    """Search with a Gaussian filter from several starts. With "grid", polish the distinct ends."""
    ends = _search(observed, noise_ratio, sixth_moment(filter))
    if filter == "grid" and noise_ratio < math.inf:
        ends = [_polish(end, observed, noise_ratio) for end in ends[:_MOST_POLISHED]]
    return max(ends, key=lambda end: end.log_likelihood)


def needs_lattice(parameters: Parameters, filter: str) -> bool:
    """With a linear demand, or a value without noise, the Gaussian filters are exact too."""
    return filter == "grid" and parameters.kappa3 > 0 and parameters.sigma_v > 0


def sixth_moment(filter: str) -> float:
    """The weight of the Gaussian filter that stands for this one."""
    return SIXTH_MOMENT.get(filter, SIXTH_MOMENT["moments"])


def observed_covariance(parameters: Parameters, observed: Observed, filter: str) -> Floats:
    """The inverse of the observed information. A κ₃ of zero is held there.

    All of it is NaN where the likelihood does not curve down in every direction.
    """
    ratio = parameters.sigma_n / parameters.sigma_v if parameters.sigma_v else math.inf
    point, free = to_point(parameters), [0, 1, 2, 3, 4] if parameters.kappa3 else [0, 2, 3, 4]
    information = gaussian_score(point, ratio, observed, sixth_moment(filter))[2]
    score = _score_of(parameters, observed, ratio, filter)
    scales, gradient = 1 / np.sqrt(information.diagonal()[free]), score(point)[1]
    nudges = 1e-4 * np.eye(5)[free] * scales[:, None]
    scaled = np.array([(gradient - score(point + nudge)[1])[free] for nudge in nudges])
    scaled *= 1e4 * scales
    scaled = (scaled + scaled.T) / 2
    covariance = np.full((5, 5), math.nan)
    if np.isfinite(scaled).all() and np.linalg.eigvalsh(scaled)[0] > 1e-7:
        scales[free.index(3)] *= parameters.sigma_n  # from log σN to σN
        covariance[np.ix_(free, free)] = np.linalg.inv(scaled) * np.outer(scales, scales)
    return covariance


def _score_of(near: Parameters, observed: Observed, noise_ratio: float, filter: str) -> Score:
    if needs_lattice(near, filter):
        lattice = Lattice(near, observed)
        return lambda point: lattice.score(to_parameters(point, noise_ratio))
    return lambda point: gaussian_score(point, noise_ratio, observed, sixth_moment(filter))[:2]


def _search(observed: Observed, noise_ratio: float, sixth: float) -> list[Estimate]:
    """The distinct maxima, best first. One start is the linear fit, so the best is no worse."""
    linear = fit_linear(observed, noise_ratio).parameters
    width, unit = spread(observed.prices), max(linear.kappa, 0.01)
    starts = [linear] + [
        linear._replace(kappa=kappa * unit, kappa3=pull * unit / width**2, v0=v0 * width)
        for kappa, pull, v0 in _STARTS
    ]
    ends: list[Estimate] = []
    for start in starts:
        point = to_point(start)
        log_likelihood, converged = climb(point, noise_ratio, observed, sixth)
        if math.isfinite(log_likelihood) and all(
            abs(log_likelihood - end.log_likelihood) > 1e-4 for end in ends
        ):
            parameters = to_parameters(point, noise_ratio)
            ends.append(Estimate(parameters, log_likelihood, converged, parameters.kappa3 == 0))
    return sorted(ends, key=lambda end: -end.log_likelihood)


def _polish(start: Estimate, observed: Observed, noise_ratio: float) -> Estimate:
    """Climb the exact likelihood, again if the climb ends where the grid should be finer."""
    for _ in range(3):
        lattice = Lattice(start.parameters, observed)
        start = _climb_lattice(start.parameters, lattice, noise_ratio)
        if start.converged and needed_density(start.parameters, observed) < 1.1 * lattice.density:
            break
    return start


def _climb_lattice(start: Parameters, lattice: Lattice, noise_ratio: float) -> Estimate:
    from scipy.optimize import minimize

    # Coordinates in which the moment filter's information is the identity, and of which only the
    # first moves κ₃, so that its bound stays a bound.
    origin, order = to_point(start), [1, 0, 2, 3, 4]
    information = gaussian_score(origin, noise_ratio, lattice.observed, sixth_moment("moments"))[2]
    scales = 1 / np.sqrt(information.diagonal())
    correlation = information * np.outer(scales, scales) + 1e-6 * np.eye(5)
    axes = scales[:, None] * np.linalg.cholesky(np.linalg.inv(correlation)[order][:, order])[order]
    floor = -start.kappa3 / axes[1, 0]

    def parameters_at(place: Floats) -> Parameters:
        point = origin + axes @ place
        point[1] = axes[1, 0] * (place[0] - floor)
        return to_parameters(point, noise_ratio)

    def objective(place: Floats) -> tuple[float, Floats]:
        log_likelihood, gradient = lattice.score(parameters_at(place))
        return -log_likelihood, -gradient @ axes

    reach = 50.0  # standard errors
    bounds = [(floor, reach)] + [(-reach, reach)] * 4
    options = {"gtol": 1e-3, "ftol": 1e-13, "maxfun": 100}
    found = minimize(  # type: ignore[call-overload]
        objective, np.zeros(5), jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    parameters = parameters_at(found.x)
    boundary = parameters.kappa3 == 0
    uphill = np.abs(found.jac[1:] if boundary and found.jac[0] > 0 else found.jac)
    return Estimate(parameters, -float(found.fun), bool(uphill.max() < 0.02), boundary)
