"""`relative_to`: the series against which a price is measured, month by month."""

from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from sweeplab.contract import Result
from sweeplab.errors import InputError
from sweeplab.prices.monthly import monthly_prices
from sweeplab.prices.months import months_of, span_name
from sweeplab.prices.sampling import dated, one_a_month

RelativeTo: TypeAlias = pd.Series | xr.Dataset | str | None

# Not named `relative_to`, or a chained sweep would take this text for the argument.
RESULTS = {"anchor": Result("What the prices are relative to; empty if nothing", "")}
GORDON = "Gordon's fundamental value"


class Anchor(NamedTuple):
    name: str
    levels: pd.Series


def check_relative_to(relative_to: RelativeTo) -> None:
    if isinstance(relative_to, pd.Series):
        dated(relative_to, "relative_to")
    elif isinstance(relative_to, xr.Dataset):
        if "fundamental" not in relative_to or relative_to["fundamental"].dims != ("time",):
            raise InputError(
                "A Dataset in relative_to must be one result of gordon_fundamental. Choose one "
                "cell of a cube with .sel(), or give a Series of levels."
            )
    elif relative_to is not None and not (
        isinstance(relative_to, str) and relative_to == "dividends"
    ):
        given = repr(relative_to) if isinstance(relative_to, str) else type(relative_to).__name__
        raise InputError(
            'relative_to must be a Series of levels by date, "dividends" for the asset\'s own, or '
            f"the whole result of gordon_fundamental; not {given}."
        )


def anchor_of(relative_to: RelativeTo, dividends: pd.Series | None) -> Anchor | None:
    if isinstance(relative_to, xr.Dataset):
        logs = relative_to["fundamental"].to_series()
        return Anchor(GORDON, pd.Series(np.exp(logs.to_numpy()), logs.index))
    if isinstance(relative_to, pd.Series):
        name = relative_to.name
        return Anchor("its anchor" if name in (None, "") else str(name), relative_to)
    if relative_to is not None and dividends is None:
        raise InputError(
            'relative_to="dividends", but this asset has none. Give dividends=, here or to '
            "read_assets."
        )
    return None if dividends is None or relative_to is None else Anchor("its dividends", dividends)


def in_shared_months(prices: pd.Series, anchor: Anchor) -> tuple[pd.Series, pd.Series]:
    """Monthly `prices` and the anchor, each spliced wherever either lacks a month."""
    known = dated(anchor.levels, "relative_to").dropna()
    months, levels, _ = one_a_month(dated(known, "relative_to"), "relative_to")
    own = months_of(prices.index.to_numpy())
    _, in_prices, in_anchor = np.intersect1d(own, months, return_indices=True)
    if not in_prices.size:
        raise InputError(
            f"The prices span {span_name(own[0], own[-1])}, and share no month with relative_to. "
            "Check the dates."
        )
    shared = prices.iloc[in_prices]
    try:
        aligned = monthly_prices(pd.Series(levels[in_anchor], shared.index))
    except InputError as error:
        is_sparse = (levels[in_anchor] > 0).all() and in_prices.size < own.size
        remedy = (
            ' Dividends or earnings may be carried forward, with .resample("ME").last().ffill().'
        )
        raise InputError(f"In relative_to: {error}{remedy * bool(is_sparse)}") from None
    return monthly_prices(shared), aligned
