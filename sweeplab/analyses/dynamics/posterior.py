"""`Model.posterior`: a discrete model's parameters and hidden states, given one observed series."""

import inspect
import math
from typing import Any

import numpy as np
import pandas as pd

from sweeplab.analyses.dynamics import estimates
from sweeplab.analyses.requirements import check_one_seed, require_choice
from sweeplab.contract import Result, analysis
from sweeplab.contract.flags import FLAGS, join_flags
from sweeplab.errors import InputError, some
from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.compile.equations import Equations
from sweeplab.numerics.inference.filter_check import (
    FilterCheck,
    check_filter,
    finer_filter,
    is_steady,
)
from sweeplab.numerics.inference.gaussian_filter import GaussianFilter
from sweeplab.numerics.inference.mixtures import Band, even_band
from sweeplab.numerics.inference.particle_filter import LUCK, ParticleFilter
from sweeplab.numerics.inference.priors import Law, Prior, law_of
from sweeplab.numerics.inference.sampler import Filter, Posterior, draw_posterior, smoothed_rows
from sweeplab.numerics.inference.state_space import Sample, StateSpace

MOST_OBSERVATIONS = 100_000
MOST_FOR_PARTICLES = 5000
_PARTICLE_DRAWS = 256
_LONGEST_CLOSURE = pd.Timedelta(days=13)  # nights, weekends and holidays are no steps
_KINDS = {"filtered": "given the data so far", "smoothed": "given all the data"}


def posterior_of(equations: Equations) -> Any:
    """The analysis behind `Model.posterior`."""

    def posterior(
        data: Any,
        *,
        observed: str | None = None,
        draws: int = estimates.DRAWS,
        seed: int = 0,
        **parameters: Any,
    ) -> dict[str, Any]:
        """Infer the model's parameters and hidden states from one observed series.

        Parameters
        ----------
        data : pandas.Series or array_like
            One number a step, at any frequency: up to 100,000. NaN marks a missing one.
        observed : str, optional
            The output or state that `data` records. A model with one output needs none.
        draws : int
            The number of posterior draws, from 200 to 20,000.
        seed : int
            Seeds the sampler. Another seed shows the sampling error.
        **parameters
            A number holds a parameter, and a frozen `scipy.stats` distribution is its prior.

        Returns
        -------
        xarray.Dataset
            Each parameter's median, 95% interval and draws. Each other state and output, filtered,
            which uses no later datum, and smoothed. ``filter`` is "Gaussian", or where that is
            inexact the slower "Gaussian sum" or "particle".

        References
        ----------
        Chopin (2002), A sequential particle filter method for static models, Biometrika 89.

        Examples
        --------
        >>> import scipy.stats
        >>> @sl.discrete_model(states={"x": 0.0}, shocks=["e"])
        ... def reverting(x, e, *, phi):
        ...     return {"x": phi * x + e}
        >>> fit = reverting.posterior([8, 4, 2, 1], observed="x", phi=scipy.stats.uniform(0, 1))
        >>> round(float(fit.phi), 1)
        0.5
        """
        return _posterior(equations, data, observed, int(draws), int(seed), parameters)

    def check_observed(observed: str | None) -> None:
        _observed(equations, observed)

    def check_priors(*values: Any) -> None:
        estimates.require_priors(dict(zip(equations.parameters, values, strict=True)))

    own = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=inspect.Parameter.empty if default is None else default,
        )
        for name, default in equations.parameters.items()
    ]
    data, *settings, _ = inspect.signature(posterior).parameters.values()
    posterior.__signature__ = inspect.Signature([data, *own, *settings])  # type: ignore[attr-defined]
    check_priors.__signature__ = inspect.Signature(own)  # type: ignore[attr-defined]
    posterior.__qualname__ = f"{equations.name}.posterior"
    checks = check_observed, check_priors, _read, estimates.check_draws, check_one_seed
    return analysis(_results(equations), checks=checks, attrs={"model": equations.text})(posterior)


def _results(equations: Equations) -> dict[str, Result]:
    results = {"time": Result("Date or step", "", ("time",)), **estimates.SAMPLING, "flags": FLAGS}
    results["filter"] = Result("The filter behind the likelihood", "")
    for name in equations.parameters:
        results |= estimates.estimate_results(name, Result(name))
    for name in equations.series:
        for kind, meaning in _KINDS.items():
            results |= estimates.band_results(f"{name}_{kind}", f"{name}, {meaning}")
    return results


def _observed(equations: Equations, observed: str | None) -> str:
    if equations.is_continuous:
        raise InputError(
            f"{equations.name} is in continuous time, and a posterior needs one step a datum. "
            "Write that step with discrete_model."
        )
    if observed is None and len(equations.outputs) != 1:
        choices = some([*equations.outputs, *equations.states], 12)
        raise InputError(f"Say which series the data record, with observed=. It has {choices}.")
    name = next(iter(equations.outputs)) if observed is None else observed
    require_choice("observed", name, equations.series)
    return name


def _read(data: Any) -> tuple[Any, Floats]:
    """The labels of the steps, and the numbers."""
    try:
        series = data.to_pandas() if hasattr(data, "to_pandas") else data
        series = pd.Series(series, dtype=float) if np.ndim(series) == 1 else None
    except (TypeError, ValueError):
        series = None
    if series is None:
        raise InputError(
            "data must be one series of numbers. In a sweep, give it as a pandas Series or wrap it "
            "in fixed(), since a list or an array is an axis."
        )
    values, index = series.to_numpy(), series.index
    if np.isinf(values).any():
        raise InputError("data holds an infinite value. Replace it with NaN to skip that step.")
    if (present := np.count_nonzero(~np.isnan(values))) < 2 or values.size > MOST_OBSERVATIONS:
        raise InputError(
            f"A posterior takes from 2 to {MOST_OBSERVATIONS:,} observations, and data has "
            f"{present if present < 2 else values.size:,}."
        )
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp(how="end").normalize()
    if not isinstance(index, pd.DatetimeIndex):
        return np.arange(values.size), values
    if not (index.is_monotonic_increasing and index.is_unique):
        raise InputError("The dates of data must rise, each once. Use data.sort_index().")
    _require_no_hole(index)
    return index.tz_localize(None).to_numpy(), values


def _require_no_hole(dates: pd.DatetimeIndex) -> None:
    steps = pd.Series(dates[1:] - dates[:-1])
    if (holes := np.flatnonzero(steps > max(1.5 * steps.median(), _LONGEST_CLOSURE))).size:
        raise InputError(
            f"The dates of data jump from {dates[holes[0]]:%Y-%m-%d} to "
            f"{dates[holes[0] + 1]:%Y-%m-%d}, and each row is one step. Give the missing steps as "
            "NaN, with data.asfreq(...), or join the rows as they are, with data.to_numpy()."
        )


def _posterior(
    equations: Equations,
    data: Any,
    observed: str | None,
    draws: int,
    seed: int,
    parameters: dict[str, Any],
) -> dict[str, Any]:
    name, (time, values) = _observed(equations, observed), _read(data)
    # An observed state starts at its first datum, so the others are inferred from the next on.
    skipped = int(np.isnan(values).argmin()) + 1 if name in equations.states else 0
    known = {name: float(values[skipped - 1])} if skipped else {}
    # A term that is switched off should not make a linear model look curved.
    zeros = {n: 0 for n, x in parameters.items() if not estimates.is_distribution(x) and x == 0}
    reported = tuple(other for other in equations.series if other != name)
    has_gaps = bool(np.isnan(values[skipped:]).any())
    space = StateSpace(equations.given(**zeros), name, reported, has_gaps)
    space.require_likelihood()
    laws = {
        n: law_of(x) if estimates.is_distribution(x) else float(x) for n, x in parameters.items()
    }
    sample, rng = Sample(space, values[skipped:], known), np.random.default_rng(seed)
    filter, prior, found, check = _with_a_sound_filter(sample, laws, draws, rng)
    is_converged, narrowing = estimates.is_converged(found), estimates.narrowings(prior.free, found)
    results = {"time": time, "draw": np.arange(draws)}
    for each in parameters:
        drawn = np.resize(found.values[each], draws)
        results |= estimates.estimate(
            each, float(np.median(drawn)), drawn, narrowing.get(each, math.nan)
        )
    rows = smoothed_rows(filter, prior, found)
    smoothed = list(map(even_band, rows[::2], rows[1::2]))
    for kind, bands in zip(_KINDS, (found.filtered, smoothed), strict=True):
        for each, band in zip(reported, bands, strict=True):
            padded = Band(*np.pad(band, ((0, 0), (skipped, 0)), constant_values=math.nan))
            results |= estimates.banded(f"{each}_{kind}", padded)
    return results | {
        "log_evidence": found.log_evidence,
        "log_evidence_se": found.log_evidence_se,
        "effective_draws": min(found.effective_draws, float(draws)),
        "converged": is_converged,
        "filter": filter.name,
        "filter_offset": check.offset,
        "filter_error": check.error,
        "flags": join_flags({"sampling error is large": not is_converged}),
    }


def _with_a_sound_filter(
    sample: Sample, laws: dict[str, float | Law], draws: int, rng: np.random.Generator
) -> tuple[Filter, Prior, Posterior, FilterCheck]:
    """Try the Gaussian filter, then a sum of them, and where those fail the particle filter."""
    space, steps, check = sample.space, sample.data.size, FilterCheck(math.nan, math.nan)
    reason = "it follows neither uniform draws nor a volatility with shocks of its own"
    # A Gaussian filter would let a state stray beyond the bounds of its start.
    has_odd_start = any(law[0] != "norm" for law in sample.start_laws.values())
    if not space.defeats_gaussian_filter and not (has_odd_start and steps <= MOST_FOR_PARTICLES):
        gaussian, prior = GaussianFilter(sample), Prior(laws)
        found = draw_posterior(gaussian, prior, draws, rng, len(space.reported))
        if finer := finer_filter(gaussian, found.values):
            gaussian, found = finer, draw_posterior(finer, prior, draws, rng, len(space.reported))
        if (check := check_filter(gaussian, found.values, rng)).is_passed:
            return gaussian, prior, found, check
        reason = f"its log-likelihood is off by {check.offset:.1f} ± {check.error:.1f}"
        if math.isnan(check.error):
            reason = "a particle filter is too noisy here to check it"
    if steps > MOST_FOR_PARTICLES:
        raise InputError(
            f"The Gaussian filter fails on {space.equations.name}, since {reason}. The particle "
            f"filter takes up to {MOST_FOR_PARTICLES:,} observations, and data has {steps:,}. Use "
            "a part of the series."
        )
    # The likelihood's noise grows with the series, and the particles must keep up.
    exact = ParticleFilter(sample, min(max(steps // 4, 256), 1024), rng)
    prior = Prior({**laws, LUCK: lambda score, _: score})
    found = draw_posterior(exact, prior, min(draws, _PARTICLE_DRAWS), rng, len(space.reported))
    if not is_steady(exact, found.values, rng):
        raise InputError(
            f"No filter can be trusted on {space.equations.name}. It is not linear, and the "
            "particle filter loses track of the data. That happens when the observation has little "
            "noise beside the spread of the hidden states, or when the model cannot produce some "
            "datum. Observe a transform that is linear in the states, such as a logarithm, or "
            "narrow their starts."
        )
    return exact, prior, found, check
