"""Long histories of four asset classes, prepared as in Sec. III of Kurth, Majewski and Bouchaud."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from sweeplab.prices.asset import PUBLIC_DOMAIN, UNSTATED, Asset, matching_dividends
from sweeplab.prices.conversions import prices_from_yields
from sweeplab.prices.downloads import fetch
from sweeplab.prices.monthly import monthly_prices
from sweeplab.prices.reader import read_prices
from sweeplab.prices.reading.series import series_of
from sweeplab.prices.reading.table import Table

SHILLER = "shiller_sp500.csv"
SHILLER_UNFINISHED = [("2023-07", None)]  # the pinned file has no later dividends
PEGGED = [(None, 1972)]  # Bretton Woods
REPUBLISHED = "copy under the Public Domain Dedication and License; the source's terms unchecked"
MARKS_PER_EURO = 1.95583

WORLD_BANK = {
    "COPPER": "Copper",
    "CORN": "Maize",
    "SUGAR": "Sugar, world",
    "WHEAT": "Wheat, US HRW",
    "BEEF": "Beef **",
}
ENERGY = {
    "CRUDE": ("eia_wti_daily.csv", "WTI crude"),
    "BRENT": ("eia_brent_daily.csv", "Brent crude"),
    "NATGAS": ("eia_henry_hub_daily.csv", "Henry Hub natural gas"),
}
COUNTRIES = {
    "CHF": "Switzerland",
    "JPY": "Japan",
    "AUD": "Australia",
    "GBP": "United Kingdom",
    "CAD": "Canada",
}


def long_assets() -> dict[str, Asset]:
    files = fetch()
    bond = prices_from_yields(read_prices(files["fed_us10y_monthly.csv"]), maturity=10)
    source = "Price index of a par bond at the Federal Reserve's 10-year Treasury yield"
    return {
        "US": _sp500(files[SHILLER], real=True),
        **_commodities(files),
        **_currencies(files),
        "USBND": Asset(bond, "bond", source, REPUBLISHED, averaged=True),
    }


def shiller_assets() -> dict[str, Asset]:
    path = fetch(SHILLER)[SHILLER]
    return {"nominal": _sp500(path, real=False), "real": _sp500(path, real=True)}


def _columns(path: Path, sheet: str | None = None) -> Callable[[str], "pd.Series[float]"]:
    table = Table.read(path, sheet=sheet)
    return lambda name: series_of(table, table.find(name), table.rows())


def _sp500(path: Path, real: bool) -> Asset:
    column = _columns(path)
    quoted = column("SP500")
    deflator = column("Consumer Price Index") if real else None
    prices = monthly_prices(quoted, deflator=deflator, exclude=SHILLER_UNFINISHED)
    dividends = matching_dividends(column("Dividend"), quoted, prices)
    source = "Robert Shiller's S&P composite"
    return Asset(prices, "index", source, REPUBLISHED, real, averaged=True, dividends=dividends)


def _commodities(files: dict[str, Path]) -> dict[str, Asset]:
    cpi = read_prices(files["us_cpi_monthly.csv"], column="Index")

    def real(prices: "pd.Series[float]", source: str, licence: str, averaged: bool) -> Asset:
        deflated = monthly_prices(prices, deflator=cpi)
        return Asset(deflated, "commodity", source, licence, real=True, averaged=averaged)

    pink_sheet = _columns(files["worldbank_pink_sheet.xlsx"], "Monthly Prices")
    assets = {}
    for label, name in WORLD_BANK.items():
        source = f"World Bank Pink Sheet: {name.strip(' *')}"
        assets[label] = real(pink_sheet(name), source, UNSTATED, averaged=True)
    for label, (file, name) in ENERGY.items():
        source = f"US Energy Information Administration: {name}"
        assets[label] = real(read_prices(files[file]), source, PUBLIC_DOMAIN, averaged=False)
    gold = monthly_prices(read_prices(files["gold_monthly.csv"]), exclude=PEGGED)
    assets["GOLD"] = real(
        gold, "World Bank: gold, from the datasets project", REPUBLISHED, averaged=True
    )
    return assets


def _currencies(files: dict[str, Path]) -> dict[str, Asset]:
    """The Federal Reserve's files quote each currency per dollar; ours are dollars per unit."""
    daily = _columns(files["fed_fx_daily_1971_2017.csv"])
    assets = {}
    for code, country in COUNTRIES.items():
        prices = monthly_prices(1 / daily(country), exclude=PEGGED)
        source = f"Federal Reserve, as dollars per {code}"
        assets[f"{code}USD"] = Asset(prices, "currency", source, REPUBLISHED)

    # Only the monthly file has the mark, which carries the euro back before 1999.
    table = Table.read(files["fed_fx_monthly.csv"])
    rate = table.find("Exchange rate")
    marks, euros = (series_of(table, rate, table.rows({"Country": c})) for c in ("Germany", "Euro"))
    per_dollar = pd.concat([marks[marks.index < euros.index[0]] / MARKS_PER_EURO, euros])
    source = "Federal Reserve, as dollars per EUR, and per 1.95583 DEM before 1999"
    prices = monthly_prices(1 / per_dollar, exclude=PEGGED)
    assets["EURUSD"] = Asset(prices, "currency", source, REPUBLISHED, averaged=True)
    return assets
