"""Refuse prices of which a stretch is pegged or smoothed, since no one model describes them."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from sweeplab.analyses.chiarella.calibration.inputs import Monthly
from sweeplab.errors import InputError
from sweeplab.numerics.arrays import Floats

_PEG_MONTHS, _PEG_RATIO = 24, 20
_CALM_MONTHS, _CALM_RATIO = 96, 6
_FAR = 6  # months between returns that no smoothing is likely to link
_STRAIGHT_MONTHS, _STRAIGHT_REPEATS, _STRAIGHT = 24, 11, 0.03
_SMOOTH_MONTHS, _SMOOTH = 96, 0.58
_MOST_NAMED = 10


def require_free_prices(monthly: Monthly, subject: str = "the price") -> None:
    returns = np.diff(monthly.log_prices)

    def refuse(is_odd: NDArray[np.bool_], length: int, fault: str) -> None:
        _refuse(monthly, is_odd, length, f"{subject} is {fault}")

    pegged = f"pegged or stale: it moves under 1/{_PEG_RATIO} as much as usual"
    refuse(_is_calm(returns, _PEG_MONTHS, _PEG_RATIO), _PEG_MONTHS, pegged)
    interpolated = "interpolated: half of its returns repeat the one before"
    refuse(_is_interpolated(returns), _STRAIGHT_MONTHS, interpolated)
    if returns.size > max(_CALM_MONTHS, _SMOOTH_MONTHS):
        managed = f"managed or stale: it moves under 1/{_CALM_RATIO} as much as usual"
        refuse(_is_calm(returns, _CALM_MONTHS, _CALM_RATIO), _CALM_MONTHS, managed)
        smoothed = "smoothed: its returns follow each other far more closely than elsewhere"
        refuse(_is_smoothed(returns), _SMOOTH_MONTHS, smoothed)


def _is_calm(returns: Floats, length: int, ratio: float) -> NDArray[np.bool_]:
    usual = np.sort(np.square(returns - np.median(returns)))[:-2].mean()  # less one bad price
    return np.asarray(sliding_window_view(returns, length).var(axis=1) * ratio**2 < usual)


def _differences(returns: Floats, lag: int, length: int) -> Floats:
    """Between returns so far apart, within each window of `length` returns."""
    return sliding_window_view(abs(returns[lag:] - returns[:-lag]), length - lag)


def _is_interpolated(returns: Floats) -> NDArray[np.bool_]:
    near, far = (_differences(returns, lag, _STRAIGHT_MONTHS) for lag in (1, _FAR))
    repeats = near < _STRAIGHT * np.quantile(far, 0.75, axis=1, keepdims=True)
    moves = sliding_window_view(abs(returns[1:]) > 1e-12, _STRAIGHT_MONTHS - 1)
    return np.asarray((repeats & moves).sum(axis=1) >= _STRAIGHT_REPEATS)


def _is_smoothed(returns: Floats) -> NDArray[np.bool_]:
    """Roughness is 1 in a random walk, 0.85 in its month averages, and 1/3 in a line by quarters.

    Unlike an autocorrelation, it is not moved by a drift that changes. It is set against the other
    windows', since a market with little noise is smooth throughout, which the model can explain.
    """
    near, far = (_differences(returns, lag, _SMOOTH_MONTHS).mean(axis=1) for lag in (1, _FAR))
    roughness = np.divide(near, far, out=np.ones_like(far), where=far > 0)
    return np.asarray(roughness < _SMOOTH * np.quantile(roughness, 0.75))


def _refuse(monthly: Monthly, is_odd: NDArray[np.bool_], length: int, fault: str) -> None:
    """`is_odd` marks the windows of so many returns, by their first."""
    if not (starts := np.flatnonzero(is_odd)).size:
        return
    runs = np.split(starts, np.flatnonzero(np.diff(starts) > length) + 1)
    months = np.datetime_as_string(monthly.dates, "M").tolist()
    spans = [(months[run[0]], months[run[-1] + length]) for run in runs[:_MOST_NAMED]]
    raise InputError(
        f"From {' and from '.join(map(' to '.join, spans))} {fault}, and a fit would "
        "mistake that for a pull or a trend. Leave it out, with "
        f"monthly_prices(prices, exclude={spans}) or "
        f"{' '.join(f'--exclude {first}:{last}' for first, last in spans)}."
    )
