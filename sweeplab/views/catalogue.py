"""The views of each analysis, the results that they need, and their captions."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import xarray as xr

from sweeplab.views import (
    calibration,
    cubes,
    dynamics,
    exploration,
    inference,
    marks,
    sloppy,
    switching,
)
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
    suits_one_cell: bool = False
    most: int = 60  # cases


def _cases(cube: xr.Dataset) -> Kept:
    return [cubes.case_axis(cube)]


def _several_cases(cube: xr.Dataset) -> Kept:
    axis = cubes.case_axis(cube)
    return [axis] if axis and cube.sizes[axis] > 1 else None


def _cases_and(axis: str) -> Callable[[xr.Dataset], Kept]:
    return lambda cube: [cubes.case_axis(cube), axis] if cube.sizes.get(axis, 0) > 1 else None


_ERRORS = "Whiskers span 1.96 standard errors either side, and hollow points carry a caveat."
_FITTED = ("kappa", "beta_gamma", "value_smoothed")
_BOUNDS = ("beta_gamma", *(f"{n}_null_{end}" for n in _FITTED[:2] for end in ("low", "high")))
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
        most=marks.MOST_LINES,
    ),
    CubeView(
        "trend_response",
        "Response to the trend",
        "Months are sorted by their trend and averaged, all assets together. A tanh is fitted to "
        "each asset, and is dashed where the data do not tell its steepness γ.",
        ("trend", "next_return", *calibration.RESPONSE),
        calibration.trend_response,
        _cases,
        suits_one_cell=True,
    ),
    *(
        CubeView(
            "noise_ratio",
            "Profile of Σ",
            caption,
            (name, "trial_ratio"),
            inference.noise_ratio_profile,
            _cases,
            suits_one_cell=True,
        )
        for name, caption in (
            (
                "profile",
                "The 95% interval of Σ lies roughly where the curve is above the dashed line.",
            ),
            (
                "step2_profile",
                "De-drifting inflates this profile's Σ, so it gives no confidence interval.",
            ),
        )
    ),
    *(
        CubeView(
            "monte_carlo",
            "Monte Carlo distributions",
            "Each seed simulates the model and fits it again. Held parameters are left out.",
            (name,),
            inference.monte_carlo,
            lambda cube: ["seed"] if cube.sizes.get("seed", 0) > 1 else None,
        )
        for name in ("kappa_true", "a_true")
    ),
    CubeView(
        "spectrum",
        "Sloppy spectra",
        "The data pin down the modes near the top, and say little about those far below.",
        ("relative_eigenvalue",),
        sloppy.spectrum,
        _cases,
        suits_one_cell=True,
    ),
    CubeView(
        "indices",
        "Which parameters matter",
        "Whiskers are 95% intervals, and points are hollow where those are still too wide.",
        ("output", "rank", "refused"),
        exploration.sensitivity_indices,
        _cases,
    ),
    CubeView(
        "boundaries",
        "Regions and their boundaries",
        "The plane is sampled most finely along the boundaries.",
        ("region_index", "area_share"),
        exploration.boundary_map,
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
    CellView(
        "null",
        "The data against random walks",
        "A statistic is significant at 5% where the data's line meets the curve above the dashes.",
        ("kappa_null", "p_kappa", "quantile"),
        inference.null_distributions,
        most=1,
    ),
    CellView(
        "rolling",
        "Estimates in rolling windows",
        "An estimate within the grey band is what de-drifting makes of a random walk.",
        ("kappa", "beta_gamma", "windows", "time"),
        lambda cell: calibration.estimates_along(
            calibration.dated(cell, "kappa", *_BOUNDS), "time"
        ),
        most=4,
    ),
    CellView(
        "densities",
        "Mispricing in the data and in the model",
        "Filtering and smoothing give two readings of the mispricing, since value is not observed.",
        ("density_model", "density_smoothed"),
        dynamics.density_plot,
        most=6,
    ),
    CellView(
        "density",
        "Density of the mispricing",
        "The long-run law of log price less log value.",
        ("density", "mispricing", "modes"),
        dynamics.density_plot,
        most=4,
    ),
    CellView(
        "path",
        "Price, value and trend",
        "One path of the model, in time and in the phase plane.",
        ("price", "value", "trend", "mispricing", "time"),
        dynamics.path_in_time_and_plane,
    ),
    CellView(
        "eigenvectors",
        "Eigenvectors",
        "Each row is a direction in the logarithms of the parameters.",
        ("eigenvector", "relative_eigenvalue"),
        sloppy.eigenvectors,
        most=4,
    ),
    CellView(
        "fundamental",
        "Price and fundamental value",
        "The value is what the dividends are worth in Gordon's growth model.",
        ("log_price", "fundamental"),
        switching.price_and_fundamental,
    ),
    CellView(
        "beliefs",
        "The chartists' belief",
        "Its scale rests on the assumed share of chartists, and its shape does not.",
        ("belief", "like_random_walk"),
        switching.beliefs,
        applies=lambda cell: bool(cell["belief"].notnull().any()),
    ),
    CellView(
        "regimes",
        "Regime probabilities",
        "Which regime is the chartists' is an assumption about the variances.",
        ("filtered_probability", "smoothed_probability"),
        switching.regime_probabilities,
        most=4,
    ),
    CellView(
        "reaction",
        "The chartists' reaction",
        "β is a over the chartists' probability, and is left out where that is near zero.",
        ("filtered_probability", "beta"),
        switching.beliefs,
    ),
    CellView(
        "forecasts",
        "Forecast errors by horizon",
        "Below the dashed line, a model beats the benchmark. A dot marks a Diebold–Mariano test "
        "that rejects equal accuracy at 5%.",
        ("rmse_ratio", "mae_ratio", "dm_p", "dm_absolute_p"),
        switching.forecast_ratios,
        most=4,
    ),
]
