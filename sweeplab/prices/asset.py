"""One asset as a case of a grid, with the same fields wherever it came from."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from sweeplab.contract import Cases

ASSET_CLASSES = ("index", "commodity", "currency", "bond")


class Asset(NamedTuple):
    prices: "pd.Series[float]"
    asset_class: str | None
    source: str
    licence: str | None = None
    real: bool = False
    averaged: bool | None = False
    dividends: "pd.Series[float] | None" = None


def as_cases(assets: Mapping[str, Asset]) -> Cases:
    """Every field but `prices` is optional, and one that is None is left out."""
    cases: dict[str, dict[str, Any]] = {}
    for label, asset in assets.items():
        fields = asset._replace(prices=asset.prices.rename(label))._asdict()
        cases[label] = {name: value for name, value in fields.items() if value is not None}
    return Cases(cases, optional=Asset._fields[1:])
