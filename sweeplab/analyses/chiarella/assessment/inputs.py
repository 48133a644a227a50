"""A calibration as `assess_mispricing` receives it: whole, or result by result from a cube."""

import inspect
import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
import xarray as xr

from sweeplab.analyses.chiarella import checks
from sweeplab.analyses.chiarella.assessment.family import as_point
from sweeplab.analyses.chiarella.calibration import inputs
from sweeplab.analyses.modality.checks import as_sample
from sweeplab.analyses.modality.modality_test import TESTS
from sweeplab.analyses.requirements import (
    check_one_seed,
    require_bool,
    require_choice,
    require_count,
    require_level,
    require_number,
)
from sweeplab.errors import InputError
from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.calibration.fit import Options, dedrift, log_likelihood, observe
from sweeplab.numerics.calibration.records import Observed, Parameters
from sweeplab.store.selection import stored_name

F = TypeVar("F", bound=Callable[..., Any])

KINDS = ("filtered", "smoothed")
_SERIES = ("log_price", "mispricing_filtered", "mispricing_smoothed", "trend")
_DRAWS = "kappa_draws", "kappa3_draws", "beta_gamma_draws", "sigma_n_draws"
_OPTIONAL: dict[str, Any] = {
    "alpha_estimate": math.nan,
    "gamma_estimate": math.nan,
    "log_likelihood": math.nan,
    "flags": "",
    "probability_bimodal": math.nan,
    **dict.fromkeys(_DRAWS, np.empty(0)),
}


class Calibration(NamedTuple):
    """The results of `calibrate` that an assessment reads."""

    log_price: Floats
    mispricing_filtered: Floats
    mispricing_smoothed: Floats
    trend: Floats
    kappa: float
    kappa3: float
    beta: float
    gamma: float
    alpha: float
    sigma_n: float
    noise_ratio: float
    v0: float
    lag: int
    drift_order: int
    alpha_estimate: float
    gamma_estimate: float
    log_likelihood: float
    flags: str
    probability_bimodal: float  # NaN, and no draws, for a two-step fit
    kappa_draws: Floats
    kappa3_draws: Floats
    beta_gamma_draws: Floats
    sigma_n_draws: Floats

    @property
    def is_posterior(self) -> bool:
        return not math.isnan(self.probability_bimodal)

    def posterior_covariance(self) -> Floats:
        """Of a point, given a pull. β moves as βγ does, since γ is held, and v0 stays."""
        beta = self.beta_gamma_draws / self.gamma
        draws = np.array([self.kappa_draws, self.kappa3_draws, beta, self.sigma_n_draws, 0 * beta])
        pulled = draws[:, draws[:2].any(axis=0)]
        return np.cov(pulled) if pulled.shape[1] > 20 else np.zeros((len(draws), len(draws)))

    @property
    def point(self) -> Floats:
        return as_point(self)

    @property
    def mispricings(self) -> dict[str, Floats]:
        return dict(zip(KINDS, (self.mispricing_filtered, self.mispricing_smoothed), strict=True))

    def options(self) -> Options:
        """How to fit a resample: whatever the calibration estimated is estimated again."""
        model = "cubic" if self.kappa3 > 0 else "linear"
        return inputs.repeating_options(model=model, filter="moments", **self._asdict())

    def likelihood(self, parameters: Parameters) -> tuple[Observed, str]:
        """What the filter saw, and which filter gives the calibration's own likelihood."""
        series = dedrift(self.log_price, self.options()._replace(alpha=self.alpha))
        observed = observe(series, self.gamma)
        misses = {
            name: abs(log_likelihood(parameters, observed, name) - self.log_likelihood)
            for name in ("grid", "moments", "unscented")
        }
        return observed, min(misses, key=misses.__getitem__)


def takes_calibration(function: F) -> F:
    """Declare a function's last parameter, `**results`, as the names that `inputs=` should set."""
    signature, kind = inspect.signature(function), inspect.Parameter.KEYWORD_ONLY
    *own, _ = signature.parameters.values()
    results = [inspect.Parameter(name, kind, default=None) for name in Calibration._fields]
    vars(function)["__signature__"] = signature.replace(parameters=own + results)
    return function


def as_calibration(fit: xr.Dataset | None, given: dict[str, Any]) -> Calibration:
    """Take each result from `given`, or else from `fit`, and check it."""
    fields = _OPTIONAL | _results_of(fit)
    fields |= {name: value for name, value in given.items() if value is not None}
    if not math.isnan(fields["probability_bimodal"]):
        fields["drift_order"] = 0  # a posterior has none
    if missing := [name for name in Calibration._fields if name not in fields]:
        raise _lacks(", ".join(missing))
    for name in _SERIES:
        fields[name] = as_sample(fields[name], name)
    if len(lengths := {fields[name].size for name in _SERIES}) > 1:
        raise InputError(f"{', '.join(_SERIES)} must be of one length, not {sorted(lengths)}.")
    inputs.require_length(fields["log_price"].size, fields["drift_order"])
    inputs.check_lag(fields["lag"])
    inputs.check_alpha(fields["alpha"])
    inputs.check_gamma(fields["gamma"])
    inputs.check_noise_ratio(fields["noise_ratio"])
    for name in ("kappa", "beta", "v0"):
        require_number(name, fields[name], np.isfinite, "a finite number")
    checks.check_kappa3(fields["kappa3"])
    checks.check_sigma_n(fields["sigma_n"])
    for name, kind in Calibration.__annotations__.items():
        fields[name] = fields[name] if name in _SERIES + _DRAWS else kind(fields[name])
    return Calibration(**fields)


def _results_of(fit: xr.Dataset | None) -> dict[str, Any]:
    """Read a direct call's Dataset, or one cell of a cube."""
    if fit is None:
        return {}
    if not isinstance(fit, xr.Dataset):
        raise InputError(
            f"fit must be the result of calibrate(), not a {type(fit).__name__}. "
            "For prices, calibrate them first; for a bare series, use modality_test()."
        )
    results: dict[str, Any] = {}
    for name in Calibration._fields:
        if (source := stored_name(fit, name)) not in fit.variables:
            continue
        values = fit[source].compute()
        if axes := [dim for dim in values.dims if dim not in ("time", "draw")]:
            raise InputError(
                f"fit holds many calibrations, along {axes[0]!r}. Choose one with .sel(), or "
                "assess them all with sweep(assess_mispricing, {}, inputs=fit)."
            )
        results[name] = values.dropna(values.dims[0]).to_numpy() if values.dims else values.item()
    return results


def _lacks(names: str) -> InputError:
    return InputError(
        f"assess_mispricing needs a calibration's {names}. Pass the result of calibrate() as the "
        "first argument, or its cube as inputs= of a sweep."
    )


def check_given(fit: xr.Dataset | None, log_price: object) -> None:
    if fit is None and log_price is None:
        raise _lacks("log_price and other results")


def check_method(method: str | None) -> None:
    if method is not None:
        require_choice("method", method, ("posterior", "filter", *TESTS))


def check_matching(matching: str) -> None:
    require_choice("matching", matching, ("standardise", "parameters"))


def check_continuous(continuous: bool) -> None:
    require_bool("continuous", continuous)


def check_level(level: float, resamples: int) -> None:
    require_count("resamples", resamples, 1, 100_000)
    require_level(level)
    if level < 1 / (resamples + 1):
        raise InputError(
            f"With resamples={resamples} no p-value can reach level={level:g}. "
            f"Use at least {math.ceil(1 / level) - 1} resamples."
        )


CHECKS = (check_given, check_method, check_matching, check_continuous, check_level, check_one_seed)
