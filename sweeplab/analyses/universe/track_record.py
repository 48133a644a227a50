"""`track_record`: how a fit's signals would have predicted the returns that came after them."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy.signal import lfilter

from sweeplab.analyses.chiarella.calibration.jumps import OPENING, capped
from sweeplab.analyses.requirements import require_count
from sweeplab.analyses.universe.fits import Fit, read_fits, traded_returns
from sweeplab.contract import Result, documented
from sweeplab.contract.flags import FLAGS, join_flags
from sweeplab.errors import InputError, some
from sweeplab.numerics.arrays import Floats
from sweeplab.numerics.calibration.trend import trend_signal
from sweeplab.numerics.universe import trading

SIGNALS = "value", "trend", "sum"
# The priors' medians. A fit's own estimates would bring later prices into an earlier signal.
_KAPPA, _BETA_GAMMA, _ALPHA = 0.02, 0.2, 0.2
_LONGEST_HORIZON = 120

_SIGNAL = ("signal",)
_SCORES = {
    "correlation": Result("Correlation of the position with the month's return", "1", _SIGNAL),
    "sharpe": Result("Sharpe ratio over a year, before costs", "1", _SIGNAL),
    "p_value": Result("p-value of that, against a signal that predicts nothing", "1", _SIGNAL),
}
RESULTS = {
    **_SCORES,
    **{
        f"asset_{name}": Result(f"The asset's own {name}", "1", ("asset", "signal"))
        for name in _SCORES
    },
    "cumulative_gain": Result(
        "Gain so far, less the whole record's drift, over its volatility", "1", ("signal", "time")
    ),
    "months": Result("Number of months traded"),
    "flags": FLAGS,
}


class _Trades(NamedTuple):
    """In units of the asset's volatility."""

    positions: Floats  # [signal, month]
    returns: Floats

    @property
    def gains(self) -> Floats:
        return self.positions * self.returns


@documented(RESULTS)
def track_record(fit: xr.Dataset, *, horizon: int = 1) -> xr.Dataset:
    """Trade a fit's value and trend signals through history, each with only the prices so far.

    The value signal bets against the filtered mispricing, and the trend signal on the recent
    returns. Trading starts after three years, and a month after each signal, since nobody can trade
    at a month's average. A universe is traded as one portfolio, with equal risk in each asset.
    A price that was fitted relative to an index is traded against it. One that was fitted relative
    to a smooth anchor, such as dividends, is traded alone.

    Parameters
    ----------
    fit : xarray.Dataset
        The result of `calibrate` or `screen`, or a cube of `calibrate` with one fit an asset.
    horizon : int
        The number of months for which each bet is held, from 1 to 120.

    Returns
    -------
    xarray.Dataset
        Along ``signal``, which is "value", "trend" or their "sum". The results that start with
        ``asset_`` come only from a universe, and make no allowance for the number of assets.

    References
    ----------
    Stambaugh (1999), Predictive regressions.

    Examples
    --------
    >>> record = sl.track_record(sl.calibrate(sl.assets("bundled")["US"]["prices"]))
    >>> bool(record.p_value.sel(signal="value") < 0.05)
    False
    """
    require_count("horizon", horizon, 1, _LONGEST_HORIZON)
    read = read_fits(fit, ["mispricing_filtered", "split_like", "log_anchor"], "track_record")
    if any(np.isnan(each.results["mispricing_filtered"]).any() for each in read.assets):
        raise InputError("This fit holds κ at zero, so it has no value signal. Let κ be inferred.")
    end = max(each.months[-1] for each in read.assets)
    trades = [_trades(each, int(horizon), end - each.months[-1]) for each in read.assets]
    # The hedge leaves some drift in an asset that ends early. Its own mean would know why it ends.
    drift = np.concatenate([own.returns for own in trades]).mean()
    trades = [own._replace(returns=own.returns - drift) for own in trades]
    gains, is_traded = np.zeros((len(SIGNALS), read.time.size)), np.zeros(read.time.size, bool)
    for each, own in zip(read.assets, trades, strict=True):
        months = each.months[-own.returns.size :]
        gains[:, months] += own.gains
        is_traded[months] = True
    gains = gains[:, is_traded]
    together = _Trades(*(np.concatenate(parts, axis=-1) for parts in zip(*trades, strict=True)))
    split = [each.label for each in read.assets if each.results["split_like"]]
    caveats = {
        "jumps like share splits are taken out" + f" of {some(split)}" * bool(read.axis): bool(
            split
        ),
        read.left_out: bool(read.left_out),
    }
    found: dict[str, Any] = _scores(together, gains) | {
        "cumulative_gain": gains.cumsum(axis=1) / (12**0.5 * gains.std(axis=1, keepdims=True)),
        "months": gains.shape[1],
        "flags": join_flags(caveats),
    }
    coords = {"signal": list(SIGNALS), "time": read.time[is_traded]}
    if read.axis:
        coords["asset"] = read.labels.to_numpy()
        rows = [_scores(own, own.gains) for own in trades]
        fitted = read.labels.get_indexer(pd.Index([each.label for each in read.assets]))
        for name in _SCORES:
            found[f"asset_{name}"] = np.full((len(read.labels), len(SIGNALS)), np.nan)
            found[f"asset_{name}"][fitted] = [row[name] for row in rows]
    variables = {
        name: (r.dims, found[name], r.attrs) for name, r in RESULTS.items() if name in found
    }
    attrs = {"analysis": "sweeplab.track_record", "horizon": int(horizon), **read.provenance}
    return xr.Dataset(variables, coords, attrs).rename({"asset": read.axis} if read.axis else {})


def _trades(fit: Fit, horizon: int, months_left: int) -> _Trades:
    """Bets are hedged up to the universe's last month, since nobody foresees a delisting."""
    returns = traded_returns(fit.results)
    tamed, count = capped(returns), np.arange(1, returns.size + 1)
    mean = tamed.cumsum() / count
    variance = np.square(tamed).cumsum() / count - mean**2
    # Each is known at the end of that return's month, and is the model's forecast of a return.
    value = -_KAPPA * fit.results["mispricing_filtered"][1:]
    trend = _BETA_GAMMA * trend_signal(tamed - mean, _ALPHA, 0)[1:]
    bets = np.array([value, trend, value + trend])[:, OPENING:-2] / variance[OPENING:-2]
    held = np.pad(lfilter(np.full(horizon, 1 / horizon), [1], bets), [(0, 0), (0, months_left)])
    traded = returns[OPENING + 2 :]
    return _Trades(trading.hedged(held)[:, : traded.size] * traded.std(), traded / traded.std())


def _scores(trades: _Trades, gains: Floats) -> dict[str, Floats]:
    size = (
        np.linalg.norm(trades.positions, axis=1) * trades.returns.std() * trades.returns.size**0.5
    )
    return {
        "correlation": trades.gains.sum(axis=1) / size,
        "sharpe": trading.sharpe_ratio(gains),
        "p_value": trading.p_value(gains, is_slow=np.not_equal(SIGNALS, "trend")),
    }
