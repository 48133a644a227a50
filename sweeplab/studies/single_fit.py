"""The study behind `sweeplab fit`: one series, its calibration, and the tables of it."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import sweeplab
from sweeplab.analyses.chiarella.calibration.verdict import percent
from sweeplab.contract import Cases
from sweeplab.engine.fingerprint import Fingerprint, short_hash
from sweeplab.studies.loading import Study, build_study
from sweeplab.studies.schema import StudyFile, Sweep
from sweeplab.studies.tables import Titled

_ROWS = {
    "kappa": ("κ, pull towards value (per month)", "p_kappa"),
    "kappa3": ("κ₃, cubic pull", "p_cubic"),
    "beta_gamma": ("βγ, response to a small trend", "p_trend"),
    "beta": ("β, largest trend demand", None),
    "gamma": ("γ, steepness", None),
    "alpha": ("α, trend's forgetting rate (set)", None),
    "sigma_n": ("σN, noise", None),
    "sigma_v": ("σV, value's volatility (from Σ)", None),
    "noise_ratio": ("Σ = σN/σV (assumed)", None),
}
_MISLEADING_ALONE = "kappa", "kappa3", "beta_gamma", "beta"  # in two steps
_POSTERIOR_ROWS = {
    **{name: title.removesuffix(" (set)") for name, (title, _) in _ROWS.items()},
    "sigma_v": "σV, value's volatility",
    "noise_ratio": "Σ = σN/σV",
    "theta": "θ, month averaging",
    "persistence": "ρ, persistence of volatility",
}
_QUESTIONS = {
    "reversion": "Value pulls on the price",
    "overvalued": "The latest price is above its value",
    "trend": "Trends go on (βγ > 0)",
    "cycle": "The market cycles without noise",
    "bimodal": "The mispricing is bimodal",
}


def fit_study(asset: Cases, options: dict[str, Any], resamples: int) -> Study:
    """Its name follows the data, the options and the code, so no fit ever replaces another."""
    (label,) = asset
    grid = {"asset": asset, **options}
    sweeps = {"calibration": Sweep(analysis="calibrate", grid=grid)}
    if resamples:
        sweeps["null_test"] = Sweep(analysis="null_test", grid=grid | {"resamples": resamples})
    notes = " ".join(asset[label]["prices"].attrs.get("notes", ()))
    title = f"The {options['model']} Chiarella model of {label}"
    file = StudyFile(title=title, description=notes, sweeps=sweeps)
    codes = [Fingerprint(getattr(sweeplab, sweep.analysis)) for sweep in sweeps.values()]
    key = short_hash(
        [c.parts for c in codes], codes[0].argument([{**asset[label]}, options, resamples])
    )
    return build_study(f"{label}-{options['model']}-{key[:6]}", file, Path.cwd())


def fit_tables(model: str, fit: xr.Dataset, null: xr.Dataset | None = None) -> list[Titled]:
    """What the terminal and the report both show. `fit` and `null` are single cells."""
    if "verdict" not in fit:
        title = f"The {model} model, at drift order {fit['drift_order'].item():.0f}"
        return [Titled("estimates", title, _two_step_table(fit, null, model == "cubic"))]
    title = f"The {model} model. Estimates assume that value pulls; intervals do not"
    return [
        Titled("probabilities", "How probable is it?", _probabilities_table(fit)),
        Titled("estimates", title, _posterior_table(fit, model == "cubic")),
    ]


def settings_table(
    reading: list[str],
    asset_class: str | None,
    options: dict[str, Any],
    fit: xr.Dataset,
    null: xr.Dataset | None = None,
) -> Titled:
    """What the fit used, whether an option or a default chose it."""
    arguments = fit.attrs["defaults"] | options
    is_posterior, rows = (
        "verdict" in fit,
        {"Prices": " ".join(line.strip(" .") + "." for line in reading)},
    )

    def used(name: str, otherwise: str) -> str:
        return f"{fit[name].item():.4g} ({'given' if name in options else otherwise})"

    two_steps = f"the paper's two steps, by {options.get('method', 'likelihood')}"
    assumed = "none given" if "noise_ratio" in options else "index (assumed; see --asset-class)"
    rows |= {
        "Model": arguments["model"],
        "Estimator": "the joint posterior" if is_posterior else two_steps,
        "Asset class": asset_class or assumed,
        "Σ": f"{fit['noise_ratio'].item():.4g} ({fit['noise_ratio_source'].item()})",
        "α": used("alpha", "inferred" if is_posterior else "the default"),
        "γ": used("gamma", "inferred" if is_posterior else "fitted to the trend response"),
        "Lag of the trend": f"{arguments['lag']} months".replace("1 months", "1 month"),
    }
    if is_posterior:
        rows["Posterior draws"] = f"{arguments['draws']:,}, with seed {arguments['seed']}"
    else:
        rows["Drift order"] = used("drift_order", "from the length of the series")
    if null is not None:
        rows["Random walks"] = f"{null.attrs['fixed']['resamples']}, with seed {arguments['seed']}"
    table = pd.DataFrame({"setting": list(rows), "value": list(rows.values())}, dtype="string")
    return Titled("settings", "The settings that were used", table)


def _probabilities_table(fit: xr.Dataset) -> pd.DataFrame:
    chances = [fit[f"probability_{name}"].to_numpy().ravel()[-1] for name in _QUESTIONS]
    return pd.DataFrame({"": list(_QUESTIONS.values()), "probability": list(map(percent, chances))})


def _posterior_table(fit: xr.Dataset, is_cubic: bool) -> pd.DataFrame:
    """Each estimate with its interval, and the share of its prior's spread that the data remove."""
    columns = {"estimate": "", "2.5%": "_low", "97.5%": "_high", "prior narrowed by": "_narrowing"}
    rows = [
        {"": title} | {heading: float(fit[name + end]) for heading, end in columns.items()}
        for name, title in _POSTERIOR_ROWS.items()
        if is_cubic or name != "kappa3"
    ]
    return pd.DataFrame(rows).round({"prior narrowed by": 2})


def _two_step_table(fit: xr.Dataset, null: xr.Dataset | None, is_cubic: bool) -> pd.DataFrame:
    """Each two-step estimate beside what random walks give."""

    def number(cube: xr.Dataset | None, name: str | None) -> float:
        return float(cube[name]) if cube is not None and name in cube else np.nan

    rows = [
        {
            "": title,
            "estimate": number(fit, name),
            "std. error": number(fit, f"{name}_se"),
            "random walks: 5%": number(null, f"{name}_null_low"),
            "95%": number(null, f"{name}_null_high"),
            "p": number(null, p_value),
        }
        for name, (title, p_value) in _ROWS.items()
        if (is_cubic or name != "kappa3") and (null is not None or name not in _MISLEADING_ALONE)
    ]
    return pd.DataFrame(rows).dropna(axis="columns", how="all")
