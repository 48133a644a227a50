"""A joint fit in plain words."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sweeplab.analyses.chiarella.calibration.anchors import GORDON
from sweeplab.analyses.chiarella.calibration.history import History
from sweeplab.analyses.chiarella.calibration.inputs import Monthly
from sweeplab.errors import some

LIKELY, SURE = 0.75, 0.95


def percent(probability: float) -> str:
    """Sampling cannot tell certainty from 99%."""
    return (
        "under 1%"
        if probability < 0.01
        else "over 99%"
        if probability > 0.99
        else f"{probability:.0%}"
    )


def verdict(fit: Mapping[str, Any], *, is_pull_assumed: bool) -> str:
    sentences = _mispricing(fit), _pull(fit, is_pull_assumed), _trend(fit)
    doubts = f" Caveats: {fit['flags']}." if fit["flags"] else ""
    return " ".join(sentences) + doubts


def framed(findings: str, history: History) -> str:
    """A verdict, after what it is relative to, and before what that anchor may have done to it."""
    if history.log_anchor is None:
        return findings
    first, last = np.datetime_as_string(history.monthly.dates[[0, -1]], "M")
    text = f"All of this is about the price relative to {history.anchor}, {first} to {last}. "
    text += findings
    if history.anchor == GORDON:
        text += (
            " Gordon's multiple of the dividends comes from the whole sample, but it drops out: the"
            " fair ratio is inferred, as it is against the dividends themselves."
        )
    if history.has_smooth_anchor:
        text += (
            " The anchor moves smoothly, so a trend may be its own and not the traders'. If it was"
            " interpolated, each of its values has seen the next one published."
        )
    return text


def gaps(monthly: Monthly) -> str:
    """A sentence to follow the verdict, if months are missing."""
    months = monthly.dates.astype("datetime64[M]")
    spans = [f"{months[i] + 1} to {months[i + 1] - 1}" for i in np.flatnonzero(monthly.skipped)]
    return f" The prices skip {some(spans)}, which widens the bands after." if spans else ""


def _mispricing(fit: Mapping[str, Any]) -> str:
    latest, low, high = (fit[f"latest_mispricing{end}"] for end in ("", "_low", "_high"))
    if np.isnan(latest):
        return "Without a pull there is no mispricing."
    form = "+.2f" if high - low > 0.1 else "+.2g"
    text = (
        f"If value pulls on this price, the latest mispricing is {latest:{form}} in logs, with a "
        f"95% band from {low:{form}} to {high:{form}}. "
    )
    if low <= 0 <= high:
        return (
            text + "The band holds zero, so these prices do not tell whether it is dear or cheap."
        )
    side = "above" if low > 0 else "below"
    if fit["outlier"] or fit["split_like"] or fit["stale"]:
        return text + f"Do not take it to be {side} its value before you have checked the prices."
    if fit["probability_reversion"] < LIKELY:
        return text + f"That would put it {side} its value, but the pull itself is in doubt."
    return text + f"It is probably {side} its value."


def _pull(fit: Mapping[str, Any], is_assumed: bool) -> str:
    chance = fit["probability_reversion"]
    if is_assumed:
        return "A pull was assumed, not tested." if chance else "κ is held at 0, so nothing pulls."
    odds = f"(probability {percent(chance)}, from 50% before the data)"
    if chance >= LIKELY:
        return f"There is {'strong' if chance >= SURE else 'some'} evidence of a pull {odds}."
    if chance <= 1 - LIKELY:
        return f"The prices lean against a pull {odds}, and without one a mispricing means nothing."
    return f"The prices say little on whether value pulls at all {odds}."


def _trend(fit: Mapping[str, Any]) -> str:
    low, high = fit["beta_gamma_low"], fit["beta_gamma_high"]
    if low == high:
        return f"βγ is held at {low:.2f}."
    interval = f"(βγ from {low:.2f} to {high:.2f})"
    if low <= 0 <= high:
        return f"There is no clear sign of trend following {interval}."
    if high < 0:
        return f"Trends tend to reverse {interval}."
    cycle = percent(fit["probability_cycle"])
    return f"Trends tend to go on {interval}, and the probability of lasting cycles is {cycle}."
