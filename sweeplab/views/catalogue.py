"""The views of each analysis, the results that they need, and their captions."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import xarray as xr

from sweeplab.views import calibration, cubes
from sweeplab.views.marks import Plot

Kept = list[str | None] | None


class CellView(NamedTuple):
    """A view of one cell. A report draws it for at most `most` cases."""

    name: str
    title: str
    caption: str
    needs: tuple[str, ...]
    view: Callable[[xr.Dataset], Plot]
    most: int = 2
    applies: Callable[[xr.Dataset], bool] = lambda cell: True


class CubeView(NamedTuple):
    """A view across cells. `keeps` names the axes that it runs along, or is None if it has none."""

    name: str
    title: str
    caption: str
    needs: tuple[str, ...]
    view: Callable[[xr.Dataset], Plot]
    keeps: Callable[[xr.Dataset], Kept]


def _cases(cube: xr.Dataset) -> Kept:
    return [cubes.case_axis(cube)]


def _several_cases(cube: xr.Dataset) -> Kept:
    axis = cubes.case_axis(cube)
    return [axis] if axis and cube.sizes[axis] > 1 else None


def _cases_and(axis: str) -> Callable[[xr.Dataset], Kept]:
    return lambda cube: [cubes.case_axis(cube), axis] if cube.sizes.get(axis, 0) > 1 else None


_ERRORS = "Whiskers span 1.96 standard errors either side, and hollow points carry a caveat."
_FITTED = ("kappa", "beta_gamma", "value_smoothed")
_TESTED = ("kappa", "beta_gamma", "kappa_null")

CUBE_VIEWS = [
    CubeView("estimates", "Estimates", _ERRORS, _FITTED, calibration.estimates, _several_cases),
    CubeView(
        "against_null",
        "Estimates against random walks",
        "An estimate within its grey range is what de-drifting makes of a random walk.",
        _TESTED,
        calibration.estimates,
        _several_cases,
    ),
    CubeView(
        "drift_order",
        "Estimates against the drift order",
        "A finding should survive a change of the polynomial that removes the drift.",
        ("kappa", "beta_gamma", "observations", "drift_order"),
        calibration.estimates_along,
        _cases_and("drift_order"),
    ),
    CubeView(
        "trend_response",
        "Response to the trend",
        "Months are sorted by their trend and averaged, all assets together. A tanh is fitted to "
        "each asset, and is dashed where the data do not tell its steepness γ.",
        ("trend", "next_return", *calibration.RESPONSE),
        calibration.trend_response,
        _cases,
    ),
]

CELL_VIEWS = [
    CellView(
        "drift",
        "Price and drift",
        "The model is fitted to what the polynomial drift leaves.",
        ("log_price", "drift"),
        calibration.price_and_drift,
        most=1,
    ),
    CellView(
        "value",
        "Price and value",
        "The filtered value uses prices up to each month, and the smoothed value all of them.",
        calibration.HISTORY,
        calibration.price_and_value,
        most=4,
    ),
    CellView(
        "value_dedrifted",
        "Price and value, without the drift",
        "The gap between price and value is the mispricing.",
        calibration.HISTORY,
        partial(calibration.price_and_value, dedrifted=True),
    ),
]
