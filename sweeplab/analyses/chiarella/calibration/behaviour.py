"""How probable cycles and bimodality are: the share of a posterior's draws that have them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sweeplab.analyses.chiarella.phase import phase
from sweeplab.analyses.chiarella.simulate import simulate
from sweeplab.numerics.chiarella.stability import Models, fixed_points

_MOST_SIMULATED, _MONTHS = 128, 50_000
_NEGLIGIBLE = 0.02  # of the draws; few of those that may be bimodal are, so this hides under 1%


def _models(draws: Mapping[str, Any], count: int) -> Models:
    return Models(*(np.resize(draws[name], count).astype(float) for name in Models._fields))


def cycling_share(draws: Mapping[str, Any], count: int) -> float:
    """Of draws whose monthly map, without noise, has a lasting oscillation."""
    models, lag = _models(draws, count), int(draws["lag"])
    cycles = models.is_restored & ~fixed_points(models, lag).is_stable
    if (unsure := np.flatnonzero(models.may_circle_wells & ~cycles)).size:
        cycles[unsure] = np.char.find(_phases(models.take(unsure), lag), "cycle") >= 0
    return float(cycles.mean())


def _phases(models: Models, lag: int) -> Any:
    return phase(**models._asdict(), lag=lag)["phase"].to_numpy().astype(str)


def bimodal_share(draws: Mapping[str, Any], count: int, seed: int) -> float:
    """Of draws whose monthly map gives the mispricing several modes, at a constant volatility."""
    models = _models(draws, count)
    sigma_n, noise_ratio = (np.resize(draws[name], count) for name in ("sigma_n", "noise_ratio"))
    # Noise blunts the trend response. A linear model has one mode unless what is left can cycle.
    sharpness = (models.gamma * sigma_n) ** 2 * models.alpha / (2 - models.alpha)
    gain = models.beta * models.gamma / np.sqrt(1 + np.pi / 2 * sharpness)
    candidates = np.flatnonzero(models.is_restored & ((models.kappa3 > 0) | (gain > 1)))
    if candidates.size <= _NEGLIGIBLE * count:
        return 0.0
    tried = candidates[:_MOST_SIMULATED]
    cells: dict[str, Any] = models.take(tried)._asdict() | {
        "sigma_n": sigma_n[tried],
        "noise_ratio": noise_ratio[tried],
    }
    runs = simulate(**cells, lag=int(draws["lag"]), months=_MONTHS, seed=seed)
    return float((runs["modes"] > 1).mean()) * candidates.size / count
