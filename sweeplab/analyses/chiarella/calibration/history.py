"""The log prices that every calibration fits: by month, and relative to any anchor."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from sweeplab.analyses.chiarella.calibration import anchors, stretches
from sweeplab.analyses.chiarella.calibration.caveats import Caveats, price_caveats
from sweeplab.analyses.chiarella.calibration.inputs import (
    Monthly,
    require_length,
    require_movement,
)
from sweeplab.analyses.chiarella.calibration.jumps import without_splits
from sweeplab.errors import InputError
from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.calibration.surrogates import first_autocorrelation
from sweeplab.prices.monthly import monthly_prices
from sweeplab.prices.splits import SPLIT_FLAG, listed, may_split, split_like

_SMOOTH = 0.4  # an autocorrelation of changes; month averages have 0.25


def is_smooth(log_anchor: Floats) -> bool:
    """Such an anchor, as dividends are, gives the ratio trends of its own, and cannot be traded."""
    changes = np.diff(log_anchor)
    return bool(np.ptp(changes) > 1e-9 and first_autocorrelation(changes) > _SMOOTH)


class History(NamedTuple):
    monthly: Monthly  # less the log anchor, if there is one
    anchor: str  # its name, or ""
    log_anchor: Floats | None  # zero in the first month, so that its unit drops out
    may_split: bool
    named_splits: dict[str, float]  # by month, among them those that only daily prices show

    @property
    def own(self) -> Monthly:
        """The price itself, in the same months."""
        dates, log_prices = self.monthly
        return (
            self.monthly
            if self.log_anchor is None
            else Monthly(dates, log_prices + self.log_anchor)
        )

    @property
    def unsplit(self) -> Floats:
        """The log prices, with those before each split-like jump divided by its ratio."""
        log_prices = self.monthly.log_prices
        if not self.may_split:
            return log_prices
        returns = np.diff(log_prices)
        taken = without_splits(returns, self.log_anchor) - returns
        adjusted: Floats = log_prices - np.append(taken[::-1].cumsum()[::-1], 0)
        return adjusted

    @property
    def has_smooth_anchor(self) -> bool:
        return self.log_anchor is not None and is_smooth(self.log_anchor)

    def between(self, start: int, stop: int) -> "History":
        """The months at these positions, as if there were no others."""
        dates, log_prices = self.monthly.dates[start:stop], self.monthly.log_prices[start:stop]
        first, last = np.datetime_as_string(dates[[0, -1]], "M")
        return self._replace(
            monthly=Monthly(dates, log_prices),
            log_anchor=None if self.log_anchor is None else self.log_anchor[start:stop],
            named_splits={m: q for m, q in self.named_splits.items() if first < m <= last},
        )

    def split_caveat(self) -> Caveats:
        """From the price itself, since a jump of the anchor is no split of this asset."""
        if self.may_split and self.named_splits:
            return {"split_like": (True, f"{SPLIT_FLAG} in {listed(self.named_splits)}")}
        is_found = self.may_split and bool(split_like(np.diff(self.own.log_prices)))
        return {"split_like": (is_found, SPLIT_FLAG)}

    def caveats(self) -> Caveats:
        """What the prices show before any fit."""
        return price_caveats(self.monthly.log_prices) | self.split_caveat()

    def require_free_prices(self) -> None:
        """The posterior refuses a peg in the price, and one between the price and its anchor."""
        stretches.require_free_prices(self.own)
        if self.anchor:
            stretches.require_free_prices(self.monthly, f"the price relative to {self.anchor}")


def history_of(
    prices: pd.Series,
    relative_to: anchors.RelativeTo = None,
    dividends: pd.Series | None = None,
    asset_class: str | None = None,
    drift_order: int | None = None,
) -> History:
    """An analysis calls this, and no check does, so that a poor overlap fails only one asset."""
    own, log_anchor = monthly_prices(prices), None
    if anchor := anchors.anchor_of(relative_to, dividends):
        own, levels = anchors.in_shared_months(own, anchor)
        log_anchor = np.log(levels.to_numpy() / levels.iloc[0])
    dates, log_prices = np.asarray(own.index.values), np.log(np.asarray(own.values))
    if anchor and log_anchor is not None:
        log_prices = log_prices - log_anchor
        try:
            require_length(log_prices.size, drift_order)
            require_movement(log_prices.round(12), drift_order)  # rounding errors are no moves
        except InputError as error:
            raise InputError(
                f"Relative to {anchor.name}, in their shared months: {error}"
            ) from None
    splits = own.attrs.get("possible_splits", {})
    name = anchor.name if anchor else ""
    return History(Monthly(dates, log_prices), name, log_anchor, may_split(asset_class), splits)
