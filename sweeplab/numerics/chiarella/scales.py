"""How far, how fast and how slowly each cell will move, estimated before it is simulated.

The estimates come from equivalent linearisation: the cubic and the tanh are replaced by their
mean slopes under the Gaussian law that those same slopes produce. They choose steps, burn-ins and
starts, and no statistic is read from them.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweeplab.numerics.arrays import Bools, Floats
from sweeplab.numerics.chiarella.stability import Models
from sweeplab.numerics.compile.jit import inlined, kernel

_BISECTIONS = 16  # geometric, so they narrow 30 decades to a thousandth
_SLOWEST = 1e-15
LEAST_NOISE = 1e-12


class Cells(NamedTuple):
    """The model's parameters, one value a cell."""

    kappa: Floats
    kappa3: Floats
    beta: Floats
    gamma: Floats
    alpha: Floats
    sigma_n: Floats
    sigma_v: Floats

    def take(self, chosen: NDArray[np.intp]) -> "Cells":
        return Cells(*(values[chosen] for values in self))

    @property
    def models(self) -> Models:
        return Models(self.kappa, self.kappa3, self.beta, self.gamma, self.alpha)

    @property
    def is_stationary(self) -> Bools:
        return self.models.is_restored


class Scales(NamedTuple):
    spread: Floats  # of the mispricing, about its resting point
    fastest_rate: Floats  # per month
    cubic_rate: Floats  # the cubic's part in the pull towards value, per month
    frequency: Floats  # of oscillation, per month
    damping: Floats  # the rate at which an oscillation's energy settles
    relaxation: Floats  # months


@inlined
def _mean_gain(beta: float, gamma: float, trend_variance: float) -> float:
    """Nearly the mean slope of β tanh γM under a centred Gaussian; exact at both extremes."""
    return beta / math.sqrt(1 / (gamma * gamma) + math.pi / 2 * trend_variance)


@kernel
def _linearise(parameters: Floats, out: Floats) -> None:
    for cell in range(parameters.shape[1]):
        kappa, kappa3, beta = parameters[0, cell], parameters[1, cell], parameters[2, cell]
        gamma, alpha = parameters[3, cell], parameters[4, cell]
        price_noise, value_noise = parameters[5, cell] ** 2, parameters[6, cell] ** 2
        slope = kappa
        damping = variance = 0.0
        least, most = _SLOWEST, 1 / _SLOWEST
        for _ in range(_BISECTIONS if kappa3 > 0 else 1):
            added = math.sqrt(least * most)  # the cubic's share of the slope
            slope = max(kappa + (added if kappa3 > 0 else 0.0), _SLOWEST)
            forcing = alpha * (alpha * price_noise + slope * value_noise) / 2
            # The damping is slope + α(1 − gain), and the trend's variance is forcing / damping.
            low = max(min(forcing * 1e-8, slope), 1e-100)
            high = slope + alpha * (1 + min(abs(beta * gamma), 1 / _SLOWEST))
            for _ in range(_BISECTIONS):
                damping = math.sqrt(low * high)
                if damping > slope + alpha * (1 - _mean_gain(beta, gamma, forcing / damping)):
                    high = damping
                else:
                    low = damping
            unfollowed = (damping - slope) ** 2 / alpha  # α(1 − gain)²
            variance = (slope + alpha) * price_noise + (slope + unfollowed) * value_noise
            variance /= 2 * slope * damping
            if added > 3 * kappa3 * variance:
                most = added
            else:
                least = added
        out[0, cell], out[1, cell], out[2, cell] = slope, damping, variance


def estimate_scales(cells: Cells) -> Scales:
    # Where κ < 0 the path lives in wells, whose slope is −2κ.
    kappa = np.where(cells.kappa3 > 0, np.maximum(cells.kappa, -2 * cells.kappa), abs(cells.kappa))
    linear = np.empty((3, len(kappa)))
    noise = np.maximum(cells.sigma_n, LEAST_NOISE)  # a cycle is found as the limit of small noise
    _linearise(np.array(cells._replace(kappa=kappa, sigma_n=noise)), linear)
    slope, damping, variance = linear
    alpha = cells.alpha
    with np.errstate(all="ignore"):  # absurd parameters give inf or NaN, and a check refuses them
        # Noise blurs a tanh that is sharper than the trend's jitter.
        central_gain = cells.beta / np.sqrt(1 / cells.gamma**2 + noise * noise * alpha / 2)
        # Beyond the Hopf point the cycle attracts about as fast as the origin repels.
        settling = damping + np.maximum(alpha * (central_gain - 1) - kappa, 0)
        trend_rate = np.maximum(alpha * np.sqrt(np.maximum(abs(central_gain), 1)), damping - slope)
        cubic_rate = 1.5 * (slope - kappa)  # the cubic is stiffer in the tails
        slowest_rate = np.minimum(settling / 2, alpha * slope / np.maximum(damping, alpha))
        return Scales(
            spread=np.sqrt(variance),
            fastest_rate=np.maximum(kappa + cubic_rate, trend_rate),
            cubic_rate=cubic_rate,
            frequency=np.sqrt(alpha * slope),
            damping=settling,
            relaxation=1 / slowest_rate,
        )
