"""Which of its two estimators `calibrate` uses, and the arguments that each accepts."""

import inspect
from collections.abc import Mapping
from typing import Any

from sweeplab.analyses.chiarella.calibration import anchors, inputs
from sweeplab.analyses.chiarella.calibration.priors import RANGES, range_of
from sweeplab.analyses.dynamics.estimates import check_draws, is_distribution, require_priors
from sweeplab.analyses.requirements import check_one_seed, require_choice
from sweeplab.contract import Check
from sweeplab.errors import InputError

Given = Any  # None, a number, or a frozen scipy.stats distribution

AUTO = "auto"  # α's default, since the two-step estimator has another use for None
_TWO_STEP = "the two-step estimator, which drift_order, filter or method selects"

_STRAY = 0.01  # the share of a prior that may lie out of range, and is moved to its end
_SHARED = "alpha", "gamma", "noise_ratio"
JOINT_ONLY = tuple(name for name in RANGES if name not in _SHARED)


def is_two_step(drift_order: int | None, filter: str | None, method: str | None) -> bool:
    if method is not None:
        require_choice("method", method, ("posterior", "likelihood", "em"))
    if method == "posterior" and (drift_order is not None or filter is not None):
        raise InputError("The posterior infers the drift, so it takes no drift_order or filter.")
    return drift_order is not None or filter is not None or method in ("likelihood", "em")


def estimator(drift_order: int | None, filter: str | None, method: str | None) -> str:
    if is_two_step(drift_order, filter, method):
        return f'{_TWO_STEP} (method="likelihood" keeps its default order)'
    return "the posterior, which is the default,"


def two_step_alpha(alpha: Given) -> Given:
    return 0.2 if isinstance(alpha, str) and alpha == AUTO else alpha


def given_among(arguments: Mapping[str, Any]) -> dict[str, Given]:
    """The parameters that have a number or a prior of the user's."""
    given = {name: arguments[name] for name in RANGES if arguments[name] is not None}
    if two_step_alpha(arguments["alpha"]) is not arguments["alpha"]:
        del given["alpha"]
    return given


def _check_parameters(*values: Any) -> None:
    arguments = dict(zip(_CHECKED, values, strict=True))
    given, model = given_among(arguments), arguments["model"]
    require_priors(given)
    if is_two_step(arguments["drift_order"], arguments["filter"], arguments["method"]):
        _check_two_step(given, arguments)
        return
    if {"beta", "beta_gamma"} <= given.keys():
        raise InputError("Give beta or beta_gamma, since with gamma each settles the other.")
    if model == "linear" and given.get("kappa3", 0) != 0:
        raise InputError('The linear model has no kappa3. Choose model="cubic".')
    if "noise_ratio" not in given:
        inputs.assumed_ratio(arguments["asset_class"], None)
    for name, value in given.items():
        low, high = range_of(name, model)
        if not is_distribution(value):
            if not low <= value <= high:
                raise InputError(f"{name} must be from {low:g} to {high:g}, not {value!r}.")
        elif (stray := value.cdf(low) + value.sf(high)) > _STRAY:
            raise InputError(
                f"The prior of {name} must lie from {low:g} to {high:g}, and {stray:.0%} of it "
                "does not. Use one that does, such as scipy.stats.uniform, lognorm or truncnorm."
            )


def _check_two_step(given: Mapping[str, Given], arguments: Mapping[str, Any]) -> None:
    for name, value in given.items():
        if name in JOINT_ONLY or is_distribution(value):
            what = f"a prior for {name}" if is_distribution(value) else name
            raise InputError(f"You gave {what} to {_TWO_STEP}. Only the posterior takes it.")
    ratio, method = arguments["noise_ratio"], arguments["method"] or "likelihood"
    inputs.check_alpha(given.get("alpha"))
    inputs.check_gamma(arguments["gamma"])
    inputs.check_noise_ratio(ratio)
    inputs.check_method(method, arguments["model"], arguments["filter"], ratio)
    inputs.assumed_ratio(arguments["asset_class"], ratio)


_CHECKED = *RANGES, "model", "asset_class", "drift_order", "filter", "method"
_check_parameters.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
    [inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY) for name in _CHECKED]
)

CHECKS: tuple[Check, ...] = (
    *(inputs.check_model, inputs.check_filter, inputs.check_lag, _check_parameters),
    *(check_draws, check_one_seed, inputs.check_series, anchors.check_relative_to),
)
