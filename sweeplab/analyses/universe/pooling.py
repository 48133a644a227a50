"""One group of fits, pooled: the population's parameters, and each asset's shrunk ones."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import ndtri

from sweeplab.analyses.chiarella.calibration.groups import stack_cases
from sweeplab.analyses.chiarella.calibration.joint import linear_filter
from sweeplab.analyses.chiarella.calibration.jumps import as_fitted
from sweeplab.analyses.chiarella.calibration.priors import laws_given
from sweeplab.analyses.dynamics.estimates import is_converged
from sweeplab.analyses.universe.fits import Fit
from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.inference.filter_stages import covariance_row
from sweeplab.numerics.inference.mixtures import TAIL
from sweeplab.numerics.inference.priors import Known, Law, Prior
from sweeplab.numerics.universe.comovement import independent_assets
from sweeplab.numerics.universe.population import (
    ENOUGH_POINTS,
    MOST_INDEPENDENT,
    Pooled,
    Populations,
    infer_population,
)

POOLED = "kappa", "beta_gamma", "noise_ratio"
OWN = "sigma_n", "persistence", "reaction", "lag"  # each asset keeps its estimates of these
ENDS = {"": 0.5, "_low": TAIL, "_high": 1 - TAIL}
_LEAST_SPREAD, _LEAST_OTHER_SPREAD = 0.2, 0.5  # across the assets, in deviations of the prior
_WEAKEST_PULL = 0.005  # which keeps that variance finite
# A population can tell more than a lone asset, so its priors say less. Prices hardly tell a strong
# pull with a noisy value from a weak pull with a steady one, and the priors of `calibrate` would
# rule out the first. A drift that had to wander would raise Σ.
_WIDER: dict[str, Law] = {
    "kappa": lambda score, _: np.minimum(0.03 * np.exp(1.4 * score), 1),
    "sigma_g": lambda score, known: known["sigma_n"] * 0.0005 * np.exp(2.5 * score),
}


def pool_group(
    fits: list[Fit], held: list[str], usual_ratio: float, draws: int, rng: np.random.Generator
) -> dict[str, Any]:
    """The population's results, and those with one value an asset.

    γ, α, θ and σG are pooled too, unless they are `held`. If each asset drew them from their
    priors, a truth off those priors' centres would bias every asset alike, and so the population.
    """

    def prior_with(own: Mapping[str, Any]) -> Prior:
        laws = laws_given({name: own[name] for name in (*OWN, *held)}, "linear", usual_ratio)
        return Prior(laws | {name: law for name, law in _WIDER.items() if name not in held})

    returns = [as_fitted(fit.returns) for fit in fits]
    priors = [prior_with(fit.results) for fit in fits]
    middle = {name: np.median([fit.results[name] for fit in fits]) for name in (*OWN, *held)}
    typical = prior_with(middle)

    def log_likelihoods(asset: int, points: Floats) -> Floats:
        pulled = priors[asset].values(points)
        kinds = pulled, pulled if "kappa" in held else pulled | {"kappa": 0.0}
        filter, cells = linear_filter(returns[asset]), points.shape[1]
        return np.array([filter.log_likelihood(kind | _start(kind), cells) for kind in kinds])

    counts = np.minimum(independent_assets(returns, [f.months[1:] for f in fits]), MOST_INDEPENDENT)
    least = np.where(np.isin(typical.free, POOLED), _LEAST_SPREAD, _LEAST_OTHER_SPREAD)
    both = infer_population(log_likelihoods, len(fits), least, counts.tolist(), draws, rng)
    share = float(middle["kappa"] > 0) if "kappa" in held else None
    usual, wary = (_estimates(pooled, typical, priors, share) for pooled in both)
    return (
        usual
        | {name: value for name, value in wary.items() if name.startswith("noise_ratio")}
        | {
            "assets": len(fits),
            "independent_assets": counts[0],
            "converged": all(is_converged(pooled.sampling) for pooled in both)
            and both[0].effective_points >= ENOUGH_POINTS,
        }
    )


def _estimates(
    pooled: Pooled, typical: Prior, priors: list[Prior], share: float | None
) -> dict[str, Any]:
    """A `share` is given where κ is held, and both kinds of asset then have one likelihood."""
    populations, posteriors = pooled.populations, pooled.posteriors
    if share is not None:
        populations = populations._replace(share=np.full_like(populations.share, share))
        posteriors = posteriors.sum(axis=1, keepdims=True) * np.array([[1], [0]], np.float32)
    rows = [
        _shrunk(prior.values(pooled.points), posterior)
        for prior, posterior in zip(priors, posteriors, strict=True)
    ]
    return _population(typical, populations) | stack_cases(rows)


def _start(values: Known) -> Known:
    """The first mispricing has about its long-run law.

    A lone fit starts it wider, to be safe. That charges every asset alike for a strong pull, and
    the charges would add up to a bias.
    """
    variance = (1 + 1 / values["noise_ratio"] ** 2) / (2 * values["kappa"] + _WEAKEST_PULL)
    return {covariance_row("gap", "gap"): variance}


def _population(prior: Prior, populations: Populations) -> dict[str, Any]:
    centre, spread, share = populations
    medians = prior.values(centre)
    # Assets without a pull rank lowest, so the median asset is in the lower half of the others.
    rank = np.maximum(1 - 0.5 / np.maximum(share, 0.5), 1e-9)
    median_kappa = prior.values(centre + spread * ndtri(rank))["kappa"] * (share > 0.5)
    drawn = {
        **{name: medians[name] for name in POOLED},
        "kappa": median_kappa,
        "kappa_given_pull": medians["kappa"],
        "share_reverting": share,
    }
    results: dict[str, Any] = {}
    for name, values in drawn.items():
        results |= {
            name + end: float(_quantiles(np.ravel(values), None, q)) for end, q in ENDS.items()
        }
    # Where a pull is in doubt, the draws without one would crowd out those with a strong one.
    results["kappa_high"] = max(results["kappa_high"], results["kappa_given_pull_high"])
    return results | {f"{n}_draws": np.broadcast_to(drawn[n], share.shape) for n in POOLED}


def _shrunk(values: Known, posterior: Floats) -> dict[str, float]:
    """As in `calibrate`, an estimate assumes that value pulls, and its interval does not."""
    found = {"probability_reversion_shrunk": float(posterior[0].sum() * np.any(values["kappa"]))}
    for name in POOLED:
        pulled = np.broadcast_to(values[name], posterior[0].shape)
        both = np.concatenate([pulled, 0 * pulled if name == "kappa" else pulled])
        point, *given = _quantiles(pulled, posterior[0] + 1e-30, list(ENDS.values()))
        low, high = _quantiles(both, posterior.ravel(), [TAIL, 1 - TAIL])
        ends = point, min(low, given[0]), max(high, given[1])
        found |= {f"{name}_shrunk{end}": float(x) for end, x in zip(ENDS, ends, strict=True)}
    return found


def _quantiles(values: Floats, weights: Floats | None, levels: Any) -> Any:
    return np.quantile(values, levels, weights=weights, method="inverted_cdf")
