"""Ready-made sets of real assets."""

from sweeplab.contract import Cases
from sweeplab.errors import unknown_name
from sweeplab.prices.asset import as_cases
from sweeplab.prices.bundled import bundled_assets
from sweeplab.prices.histories import long_assets, shiller_assets

COLLECTIONS = {"bundled": bundled_assets, "long": long_assets, "shiller": shiller_assets}


def assets(name: str = "bundled") -> Cases:
    """Return a ready-made collection of monthly price series, as cases for a grid.

    Parameters
    ----------
    name : {"bundled", "long", "shiller"}
        "bundled" holds ten nominal month-end series, and works offline. "long" holds 17 long
        histories of four asset classes. "shiller" holds the S&P composite with its dividends, both
        nominal and real. The last two download about 4 MB when they are first used.

    Returns
    -------
    Cases
        One case an asset. `prices` is its monthly Series. The optional fields are `asset_class`,
        `source`, `licence`, `real` (adjusted for inflation), `averaged` (month averages, not
        closes) and, where they are known, `dividends`.

    Examples
    --------
    >>> us = assets("bundled")["US"]
    >>> us["asset_class"], f"{us['prices'].index[0]:%Y-%m}"
    ('index', '1926-06')

    References
    ----------
    Kurth, Majewski and Bouchaud, "Revisiting the Excess Volatility Puzzle Through the Lens of the
    Chiarella Model", arXiv:2505.07820, Sec. III, for how the long histories are prepared.
    """
    if name not in COLLECTIONS:
        raise unknown_name("collection", name, COLLECTIONS)
    return as_cases(COLLECTIONS[name]())
