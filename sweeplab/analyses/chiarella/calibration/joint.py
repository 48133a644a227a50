"""The joint posterior of `calibrate`: a model in which value pulls, weighed against one without."""

import functools
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from sweeplab.analyses.chiarella.calibration.jumps import (
    OPENING,
    as_fitted,
    capped,
    lingering,
    without_splits,
)
from sweeplab.analyses.chiarella.calibration.priors import PULL, laws_given, without_pull
from sweeplab.analyses.models.chiarella_drifting import chiarella_drifting
from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.inference.gaussian_filter import GaussianFilter
from sweeplab.numerics.inference.gaussian_sum import GaussianSumFilter
from sweeplab.numerics.inference.mixtures import Band, even_band
from sweeplab.numerics.inference.priors import Derived, Law, Prior
from sweeplab.numerics.inference.sampler import Posterior, draw_posterior, smoothed_rows
from sweeplab.numerics.inference.state_space import Sample, StateSpace, start_moments

_REPORTED = "next_mispricing", "mispricing", "drift", "next_trend"
_REGROUP = 3  # months between regroupings. The value moves slowly, but at 4 a crash outruns them


class JointFit(NamedTuple):
    filter: GaussianFilter
    prior: Prior
    pulled: Posterior
    unpulled: Posterior | None  # None where a held κ or κ₃ settles whether value pulls
    pull: float  # its probability
    running_pull: Floats  # the same at each price, from the prices so far
    filtered: Band  # the mispricing at each price, given a pull
    lingering: Floats  # what caps and gaps may have left out of it
    smoothed_lingering: Floats  # the same for the smoothed mispricing

    def draws(self, count: int, rng: np.random.Generator) -> dict[str, Floats]:
        """From both models, each in its share."""
        other = self.unpulled or self.pulled
        is_pulled = rng.permutation(count) < round(self.pull * count)
        return {
            name: np.asarray(np.where(is_pulled, value, other.values[name]), dtype=float)
            for name, value in self.pulled.values.items()
        }

    def evidence(self) -> tuple[float, float]:
        """The log evidence of the two models together, and its sampling error."""
        first, second = self.pulled, self.unpulled or self.pulled
        errors = self.pull * first.log_evidence_se, (1 - self.pull) * second.log_evidence_se
        both = np.logaddexp(first.log_evidence, second.log_evidence) - math.log(2)
        return float(both), math.hypot(*errors)

    def smoothed(self) -> tuple[Band, Floats, Floats]:
        """Given a pull: the mispricing and the trend at each price, and each return's drift."""
        rows = smoothed_rows(self.filter, self.prior, self.pulled)
        _, mispricing, drift, trend = rows.reshape(len(_REPORTED), 2, *rows.shape[1:])
        # At the last price there is nothing later to add.
        whole = Band(*np.column_stack([even_band(*mispricing), np.array(self.filtered)[:, -1]]))
        return whole, np.append(0, trend[0].mean(axis=1)), drift[0].mean(axis=1)


@functools.cache
def _space(is_cubic: bool) -> StateSpace:
    equations = chiarella_drifting.equations
    outputs = {**equations.outputs, "next_trend": equations.changes["trend"]}
    equations = replace(equations, outputs=outputs)
    return StateSpace(equations if is_cubic else equations.given(kappa3=0), "returns", _REPORTED)


def linear_filter(returns: Floats) -> GaussianFilter:
    return GaussianFilter(Sample(_space(False), returns))


def fit_jointly(
    log_prices: Floats,
    given: Mapping[str, Any],
    *,
    model: str,
    usual_ratio: float,
    draws: int,
    seed: int,
    skipped: NDArray[np.int64] | int = 0,
    may_split: bool = False,
    log_anchor: Floats | None = None,
) -> JointFit:
    """`given` holds the lag, and the numbers and priors that replace default priors.

    `log_anchor` is what has been subtracted from `log_prices`, if anything has.
    """
    returns, laws = np.diff(log_prices), laws_given(given, model, usual_ratio)

    unsplit = without_splits(returns, log_anchor) if may_split else returns
    kept = as_fitted(unsplit)
    fit = _fit(kept, laws, draws, seed, lingering(returns, kept, skipped))
    blind = capped(np.append(returns[:OPENING], unsplit[OPENING:]))
    if np.array_equal(blind[:OPENING], kept[:OPENING]):
        return fit
    # The opening's cap has seen its later months, so its own dates need a fit that has not.
    early = _fit(blind[:OPENING], laws, draws, seed, lingering(returns, blind, skipped))

    def joined(first: Floats, second: Floats) -> Floats:
        return np.concatenate([first[..., :OPENING], second[..., OPENING:]], axis=-1)

    return fit._replace(
        running_pull=joined(early.running_pull, fit.running_pull),
        filtered=Band(*joined(np.array(early.filtered), np.array(fit.filtered))),
        lingering=joined(early.lingering, fit.lingering),
        smoothed_lingering=fit.lingering,
    )


def _fit(
    returns: Floats, laws: Mapping[str, float | Law | Derived], draws: int, seed: int, reach: Floats
) -> JointFit:
    # Each part has its own random numbers, so that a longer series changes no earlier one.
    rngs = np.random.default_rng(seed).spawn(3)
    linear, prior = linear_filter(returns), Prior(laws)
    is_cubic = laws["kappa3"] != 0
    filter = GaussianSumFilter(Sample(_space(True), returns), _REGROUP) if is_cubic else linear
    pulled = draw_posterior(filter, prior, draws, rngs[0], series=1)
    is_certain = any(not callable(laws[name]) and laws[name] != 0 for name in PULL)
    unpulled, running = None, np.full(returns.size + 1, float(is_certain))
    if not is_certain and any(callable(laws[name]) for name in PULL):
        unpulled = draw_posterior(linear, without_pull(laws), draws, rngs[1], series=0)
        running = expit(np.append(0, pulled.running_evidence - unpulled.running_evidence))
    pull = expit(pulled.log_evidence - unpulled.log_evidence) if unpulled else running[-1]
    filtered = Band(*np.hstack([_before_any_return(prior, draws, rngs[2]), pulled.filtered[0]]))
    return JointFit(filter, prior, pulled, unpulled, float(pull), running, filtered, reach, reach)


def _before_any_return(prior: Prior, count: int, rng: np.random.Generator) -> Band:
    sigma_n = prior.values(rng.standard_normal((len(prior.free), count)))["sigma_n"]
    _, variance = start_moments(chiarella_drifting.equations.start_laws["gap"])
    ones = np.ones((1, count))
    return even_band(0 * ones, variance * sigma_n**2 * ones)
