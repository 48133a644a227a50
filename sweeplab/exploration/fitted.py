"""A study around a fit: its intervals as ranges, and its other results held fixed."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from sweeplab.contract.flags import flag_phrases
from sweeplab.engine.inputs import NEVER_PASSED
from sweeplab.engine.sweep import checked_grid
from sweeplab.errors import InputError
from sweeplab.exploration.points import arguments_of, read_fixed
from sweeplab.exploration.ranges import Range, fitted_interval, fitted_value

_FEWEST_DRAWS = 20


def fit_caveats(bounds: object) -> list[str]:
    """The flags of the fits that give any of the ranges."""
    entries = bounds.values() if isinstance(bounds, Mapping) else ()
    fits = [fit for fit in (bounds, *entries) if isinstance(fit, xr.Dataset)]
    return [f"fit: {phrase}" for fit in fits for phrase in flag_phrases(fitted_value(fit, "flags"))]


def around_fit(
    analysis: Callable[..., Any], fit: xr.Dataset, fixed: Mapping[str, Any] | None
) -> tuple[dict[str, Range], dict[str, Any]]:
    """Return the ranges and the fixed arguments. Whatever is in `fixed` stays as given."""
    given = read_fixed(fixed)
    names = [n for n in arguments_of(analysis) if n not in {*given, *NEVER_PASSED, "seed"}]
    estimates = {n: value for n in names if (value := fitted_value(fit, n)) is not None}
    ranges = {n: found for n in names if (found := fitted_interval(fit, n)) is not None}
    if "probability_reversion" in fit and "kappa_draws" in fit:
        ranges = _within_posterior(fit, ranges, estimates | given)
    if not ranges:
        raise InputError(
            "The fit has no finite interval for any argument of the analysis. Give bounds as a "
            "dict, or a fit with results named NAME_se, or NAME_low and NAME_high."
        )
    centre = {n: (r.low + r.high) / 2 for n, r in ranges.items()} | estimates | given
    checked_grid(analysis, centre)
    for name, (low, high, _) in ranges.items():
        # A normal interval can reach below zero for a parameter that cannot, such as kappa3.
        if low < 0 < high:
            try:
                checked_grid(analysis, centre | {name: low})
            except InputError:
                ranges[name] = Range(0.0, high)
    return ranges, {name: value for name, value in centre.items() if name not in ranges}


def _within_posterior(
    fit: xr.Dataset, ranges: dict[str, Range], values: Mapping[str, Any]
) -> dict[str, Range]:
    """A box of independent ranges must stay where `calibrate`'s posterior is.

    The data tell βγ, and the corners of β's and γ's own intervals lie far from it. So γ is held,
    and β covers βγ. The pull covers its draws above zero, since without one no law exists.
    """
    ranges = dict(ranges)
    if "beta" in ranges and "gamma" in values:
        ranges.pop("gamma", None)
        del ranges["beta"]
        if gain := fitted_interval(fit, "beta_gamma"):
            ranges["beta"] = Range(gain.low / values["gamma"], gain.high / values["gamma"])
    for name in {"kappa", "kappa3"} & ranges.keys():
        draws = fit[f"{name}_draws"].to_numpy()
        if (pulled := draws[draws != 0]).size >= _FEWEST_DRAWS:
            ranges[name] = Range(*np.quantile(pulled, [0.025, 0.975]).tolist())
    return ranges
