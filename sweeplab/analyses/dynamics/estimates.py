"""What every posterior shares: the names of its results, and the checks of its arguments."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from sweeplab.analyses.requirements import require_count, require_number
from sweeplab.contract import Result
from sweeplab.errors import InputError
from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.inference.mixtures import TAIL, Band
from sweeplab.numerics.inference.sampler import Posterior

DRAWS = 1000
_FEWEST_EFFECTIVE = 100
_MOST_EVIDENCE_ERROR = 0.5

SAMPLING = {
    "draw": Result("Number of the draw", "1", ("draw",)),
    "log_evidence": Result("Log of the data's density, averaged over the priors"),
    "log_evidence_se": Result("Sampling error of log_evidence"),
    "effective_draws": Result("Independent draws that would be as precise, at the least"),
    "converged": Result("The sampling error is small"),
    "filter_offset": Result(
        "A particle filter's log-likelihood less the fast filter's, on average"
    ),
    "filter_error": Result("Standard deviation of that difference over the posterior"),
}


def estimate_results(name: str, result: Result) -> dict[str, Result]:
    units = result.units
    return {
        name: result,
        f"{name}_se": Result(f"Posterior root mean square error of {name}", units),
        f"{name}_low": Result(f"Lower end of the 95% interval of {name}", units),
        f"{name}_high": Result(f"Upper end of the 95% interval of {name}", units),
        f"{name}_narrowing": Result(f"Share of the prior spread of {name} that the data remove"),
        f"{name}_draws": Result(f"Posterior draws of {name}", units, ("draw",)),
    }


def estimate(name: str, point: float, draws: Floats, narrowing: float) -> dict[str, Any]:
    """The results in `estimate_results`."""
    is_held = bool((draws == point).all())  # perhaps at infinity
    low, high = (point, point) if is_held else np.quantile(draws, [TAIL, 1 - TAIL])
    return {
        name: point,
        f"{name}_se": 0.0 if is_held else math.sqrt(np.mean((draws - point) ** 2)),
        f"{name}_low": float(low),
        f"{name}_high": float(high),
        f"{name}_narrowing": narrowing,
        f"{name}_draws": draws,
    }


def narrowings(free: list[str], posterior: Posterior) -> dict[str, float]:
    """One less the spread of each normal score, which is one under any prior."""
    return dict(zip(free, np.maximum(1 - posterior.scores.std(axis=1), 0).tolist(), strict=True))


def band_results(name: str, long_name: str, units: str = "1") -> dict[str, Result]:
    roles = {
        "": long_name,
        "_std": f"Standard deviation of {name}",
        "_low": f"Lower end of the 95% band of {name}",
        "_high": f"Upper end of the 95% band of {name}",
    }
    return {name + suffix: Result(text, units, ("time",)) for suffix, text in roles.items()}


def banded(name: str, band: Band) -> dict[str, Floats]:
    """The results in `band_results`."""
    return dict(zip(band_results(name, ""), band[:4], strict=True))


def is_converged(posterior: Posterior) -> bool:
    enough = min(_FEWEST_EFFECTIVE, posterior.scores.shape[1] / 4)
    return posterior.effective_draws >= enough and posterior.log_evidence_se <= _MOST_EVIDENCE_ERROR


def is_distribution(value: object) -> bool:
    return hasattr(value, "ppf")


def require_priors(given: Mapping[str, Any]) -> None:
    """Each must be one number, or a frozen continuous distribution."""
    for name, value in given.items():
        if not is_distribution(value):
            requirement = "a number, or a distribution such as scipy.stats.uniform(0, 1)"
            require_number(name, value, lambda x: ~np.isnan(x), requirement)
        elif not hasattr(getattr(value, "dist", None), "pdf"):
            raise InputError(
                f"The prior of {name} must be a continuous scipy.stats distribution with its "
                "arguments, such as scipy.stats.norm(0, 1). To compare single values, sweep them "
                "and read log_evidence."
            )
        elif np.ndim(median := value.median()) or not np.isfinite(median):
            raise InputError(
                f"The prior of {name} has no single finite median. Check its arguments: a scale "
                "must be positive, and each must be one number."
            )


def check_draws(draws: int) -> None:
    require_count("draws", draws, 200, 20_000)
