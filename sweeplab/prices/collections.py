"""Ready-made sets of real assets."""

from sweeplab.contract import Cases
from sweeplab.errors import unknown_name
from sweeplab.prices.asset import as_cases
from sweeplab.prices.bundled import bundled_assets
from sweeplab.prices.histories import long_assets, shiller_assets

COLLECTIONS = {"bundled": bundled_assets, "long": long_assets, "shiller": shiller_assets}


def assets(name: str = "bundled") -> Cases:
    """Return a collection of monthly price series, as cases for a grid.

    "bundled" holds ten nominal month-end series and works offline. "long" holds 17 long histories
    of four asset classes, and "shiller" the S&P composite with its dividends, nominal and real;
    both download their files once. Each case has `prices`, and the optional fields `asset_class`,
    `source`, `licence`, `real`, `averaged` and, where they are known, `dividends`.
    """
    if name not in COLLECTIONS:
        raise unknown_name("collection", name, COLLECTIONS)
    return as_cases(COLLECTIONS[name]())
