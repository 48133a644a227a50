"""`stylised_facts`: the moments by which a model's returns are compared with a market's."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sweeplab.contract import Result, analysis
from sweeplab.contract.flags import FLAGS, join_flags
from sweeplab.errors import InputError
from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.return_moments import LAGS, TAIL, return_moments

FEWEST_RETURNS = 2 * max(LAGS)
_LEVELS = 0.9  # a first autocorrelation above this is one of prices

FACTS = {
    "return_autocorrelation": Result("First autocorrelation of the returns"),
    "mean_absolute_return": Result("Mean absolute return", ""),
    "hill_index": Result(f"Hill's tail index of the largest {TAIL:.0%} of absolute returns"),
    **{
        f"absolute_autocorrelation_{lag}": Result(
            f"Autocorrelation of absolute returns at lag {lag}"
        )
        for lag in LAGS
    },
    "observations": Result("Number of returns"),
}


def _as_numbers(returns: ArrayLike) -> Floats:
    values = np.asarray(returns)
    if values.ndim != 1 or values.dtype.kind not in "fiu" or np.isinf(values).any():
        raise InputError(
            "returns must be one series of finite numbers, such as daily_returns(prices). "
            "In a grid, wrap an array in fixed()."
        )
    if (count := np.count_nonzero(~np.isnan(values))) < FEWEST_RETURNS:
        raise InputError(f"The moments need {FEWEST_RETURNS} returns or more, and got {count}.")
    return values.astype(float)


@analysis(FACTS | {"flags": FLAGS})
def stylised_facts(returns: ArrayLike) -> dict[str, Any]:
    """Measure the fat tails and the volatility clustering of a series of returns.

    These nine moments tell a market's returns from white noise. `Model.stylised_facts` gives the
    same ones for a model.

    Parameters
    ----------
    returns : array_like
        At least 200 returns in order of time, usually daily, in the units that the model gives.
        NaN is skipped.

    Returns
    -------
    xarray.Dataset
        The moments, which can be the `target` of `match_moments`. Daily stock returns have a
        ``hill_index`` near 3, and a smaller one means fatter tails.

    References
    ----------
    The choice of moments is that of Franke and Westerhoff (2012).

    Examples
    --------
    >>> round(float(sl.stylised_facts(sl.daily_returns("SP500")).hill_index), 1)
    2.9
    """
    values = _as_numbers(returns)
    known = np.flatnonzero(~np.isnan(values))
    facts = {name: value[0] for name, value in return_moments(values[None, known]).items()}
    if facts["return_autocorrelation"] > _LEVELS and (values[known] > 0).all():
        raise InputError(
            "These look like prices, since they are all positive and barely change from one to "
            "the next. Pass their returns, as daily_returns(prices) gives them."
        )
    gaps = int(known[-1] - known[0] + 1 - len(known))
    caveats = {
        f"{gaps:,} missing returns were skipped": gaps,
        "the returns hardly vary": np.isnan([*facts.values()]).any(),
    }
    return facts | {"observations": len(known), "flags": join_flags(caveats)}
