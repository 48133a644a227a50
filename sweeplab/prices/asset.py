"""One asset as a case of a grid, with the same fields wherever it came from."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from sweeplab.contract import Cases
from sweeplab.contract.entries import FailedCase
from sweeplab.contract.growth import growth_attrs
from sweeplab.errors import InputError
from sweeplab.prices.months import month_name, months_of
from sweeplab.prices.sampling import dated, one_a_month
from sweeplab.prices.splits import listed, may_split, without_split_notes

ASSET_CLASSES = ("index", "commodity", "currency", "bond", "stock", "crypto")
PUBLIC_DOMAIN = "public domain; the US Energy Information Administration asks to be cited"
UNSTATED = "unchecked; see the publisher's terms"


class Asset(NamedTuple):
    prices: "pd.Series[float]"
    asset_class: str | None
    source: str
    licence: str | None = None
    real: bool = False
    averaged: bool | None = False
    dividends: "pd.Series[float] | None" = None
    priced_until: str | None = None
    possible_splits: str | None = None


def as_cases(assets: Mapping[str, Asset | FailedCase]) -> Cases:
    """Every field but `prices` is optional, and one that is None is left out."""
    cases: dict[str, dict[str, Any]] = {}
    for label, asset in assets.items():
        if isinstance(asset, FailedCase):
            cases[label] = asset
            continue
        prices = asset.prices if may_split(asset.asset_class) else without_split_notes(asset.prices)
        splits = listed(prices.attrs.get("possible_splits", {})) or None
        fields = asset._replace(prices=prices.rename(label), possible_splits=splits)._asdict()
        cases[label] = {name: value for name, value in fields.items() if value is not None}
    return Cases(cases, optional=Asset._fields[1:])


def matching_dividends(
    dividends: "pd.Series[float]", quoted: "pd.Series[float]", prepared: "pd.Series[float]"
) -> "pd.Series[float]":
    """Deflate and splice dividends as `quoted` became `prepared`, which keeps the yield."""
    months = months_of(prepared.index.to_numpy())

    def in_those_months(series: "pd.Series[float]", what: str) -> "pd.Series[float]":
        sampled = one_a_month(dated(series, what), what)
        return pd.Series(sampled.values, sampled.months).reindex(months)

    paid = in_those_months(dividends, "dividends").to_numpy()
    lacking = months[~(paid > 0)]
    if lacking.size:
        raise InputError(
            f"dividends is missing or not positive in {lacking.size} months, from "
            f"{month_name(lacking[0])}. Give the annual rate for every month, or leave those "
            "months out with exclude."
        )
    scale = prepared.to_numpy() / in_those_months(quoted, "prices").to_numpy()
    matched = pd.Series(paid * scale, prepared.index, name="dividends")
    matched.attrs = growth_attrs(prepared)
    return matched
