"""Ready-made sets of real assets."""

from sweeplab.contract import Cases
from sweeplab.errors import unknown_name
from sweeplab.prices.asset import as_cases
from sweeplab.prices.bundled import bundled_assets

COLLECTIONS = {"bundled": bundled_assets}


def assets(name: str = "bundled") -> Cases:
    """Return a collection of monthly price series, as cases for a grid.

    "bundled" holds ten nominal month-end series and works offline. Each case has `prices`, and the
    optional fields `asset_class`, `source`, `licence`, `real`, `averaged` and, where they are
    known, `dividends`.
    """
    if name not in COLLECTIONS:
        raise unknown_name("collection", name, COLLECTIONS)
    return as_cases(COLLECTIONS[name]())
