"""What each of sweeplab's own analyses found, in words."""

import numpy as np
import xarray as xr

from sweeplab.views import cubes
from sweeplab.views.exploration import ranked_outputs, ranking_index
from sweeplab.views.findings import (
    LEVEL,
    Finding,
    Findings,
    by_case,
    cell_name,
    done,
    finds,
    shares,
    span,
)
from sweeplab.views.inference import groups, refitted, unidentified
from sweeplab.views.switching import model_name
from sweeplab.views.wording import aside, count, listed, number, selection, share, symbol


@finds("phase", "hopf_margin", "cycle_period")
def _phases(data: xr.Dataset) -> Findings:
    yield Finding(f"Without noise, the model's phase is {shares(done(data, 'phase'))}.")
    if np.isfinite(periods := done(data, "cycle_period")).any():
        yield Finding(f"Where the price cycles, the period {span(periods)} months.")


@finds("mispricing_std", "modes", "dip")
def _densities(data: xr.Dataset) -> Findings:
    data = cubes.loaded(data, "mispricing_std", "modes", "dip", "diverged")
    modes, dips = done(data, "modes"), done(data, "dip")
    if stationary := np.count_nonzero(np.isfinite(modes)):
        several = np.count_nonzero(modes > 1)
        text = f"The mispricing has two modes or more in {share(several, stationary)} of "
        text += f"{count(stationary, 'cell')} with a stationary law"
        if len(modes) == 1:
            text = f"The mispricing has {count(int(modes[0]), 'mode')}"
        elif several:
            deepest = int(np.nanargmax(dips))
            text += f". The deepest dip is {number(dips[deepest])}, at {cell_name(data, deepest)}"
        yield Finding(text + ".")
        spread = span(done(data, "mispricing_std"))
        yield Finding(f"Its standard deviation {spread} in log price.")
    if "diverged" in data and (escaped := np.count_nonzero(done(data, "diverged") == 1)):
        text = "diverged: the path escaped, or the model has no stationary law."
        yield Finding(f"{count(escaped, 'cell')} ({share(escaped, len(modes))}) {text}", True)


@finds("kappa", "beta_gamma", "value_smoothed", "mispricing_smoothed")
def _calibrations(data: xr.Dataset) -> Findings:
    for model in cubes.models(data):
        yield Finding(_estimates(model))
        if model.sizes.get("drift_order", 0) > 1:
            along = cubes.centre(model, [axis := cubes.case_axis(data), "drift_order"])
            kappa = along[cubes.stored_name(data, "kappa")].compute()
            move = float((kappa.max("drift_order") - kappa.min("drift_order")).max())
            yield Finding(
                f"Across the drift orders{aside(selection(along, [axis]))}, κ moves by up to "
                f"{number(move)} per month."
            )
    origin = "assumed, or step 2's" if "step2_profile" in data else "assumed and not estimated"
    yield Finding(
        f"Σ is {origin} (it {span(done(data, 'noise_ratio'))}), so σV and the bands around the "
        "value follow from that choice.",
        True,
    )
    yield Finding(
        "De-drifting makes even a random walk revert, and the standard errors ignore that. "
        "Only null_test tells whether κ and βγ are more than an artefact.",
        True,
    )


def _estimates(data: xr.Dataset) -> str:
    fits, where = by_case(data, "kappa", "kappa3", "beta_gamma", "mispricing_smoothed")
    kappa, cubic, gain = (done(fits, name) for name in ("kappa", "kappa3", "beta_gamma"))
    text = f"At {where}: " * bool(where) + f"κ, the {'linear ' * cubic.any().item()}pull towards "
    text += f"value, {span(kappa)} per month"
    if len(kappa) > 1:
        least, greatest = (cell_name(fits, int(f(kappa))) for f in (np.argmin, np.argmax))
        text += f", least in {least} and greatest in {greatest}"
    if cubic.any():
        text += f"; κ₃, the cubic pull, {span(cubic)}"
    text += f". βγ, the response to a small trend, {span(gain)}."
    if (gain < 1).all() and (kappa >= 0).all():
        text += " Below 1, trend followers cannot sustain a cycle in continuous time."
    fits["spread"] = fits["mispricing_smoothed"].std("time")
    return f"{text} The smoothed mispricing's standard deviation {span(done(fits, 'spread'))}."


@finds("p_kappa", "p_trend", "p_cubic", "verdict")
def _null_tests(data: xr.Dataset) -> Findings:
    claims = {"p_kappa": "Mean reversion", "p_trend": "Trend following", "p_cubic": "A cubic pull"}
    data = cubes.loaded(data, *claims, "verdict")
    if np.isfinite(done(data, "p_cubic")).any() and cubes.setting(data, "filter") is None:
        yield Finding(
            'The test fits the cubic model with the quick "moments" filter, to the data and the '
            "walks alike, so its estimates can differ from those of calibrate.",
            True,
        )
    if len(verdicts := done(data, "verdict")) == 1:
        yield Finding(str(verdicts[0]))
        return
    for name, claim in claims.items():
        values = done(data, name)
        if not (tested := np.count_nonzero(np.isfinite(values))):
            continue
        passed = np.flatnonzero(values <= LEVEL)
        which = "; ".join(cell_name(data, int(rank)) for rank in passed[:5])
        which = aside(which + "; …" * (passed.size > 5))
        yield Finding(
            f"{claim} goes beyond random walks at the 5% level in {passed.size:,} of "
            f"{count(tested, 'cell')}{which}. Chance alone would give {tested * LEVEL:.1f}."
        )


def _texts(data: xr.Dataset, name: str, most: int = 8) -> str:
    """A text result case by case, or group by group."""
    chosen, where = by_case(data, name)
    found = {
        label: cubes.setting(one, name)
        for label, one in groups(chosen, cubes.case_axis(data)).items()
    }
    parts = [f"{text} for {label}" if label else str(text) for label, text in found.items()]
    more = f"; and {len(parts) - most} more" if len(parts) > most else ""
    return "; ".join(parts[:most]) + more + aside(where)


@finds("interval", "profile", "unbounded")
def _excess_volatility(data: xr.Dataset) -> Findings:
    yield Finding(f"The 95% interval of Σ = σN / σV is: {_texts(data, 'interval')}.")
    if (done(data, "unbounded") == 1).any():
        yield Finding("An open interval bounds Σ on one side at most, and gives no estimate.", True)


@finds("step2_interval", "step2_profile")
def _class_ratio(data: xr.Dataset) -> Findings:
    yield Finding(
        "In step 2, the log-likelihood is within 1.92 of its maximum where Σ is: "
        f"{_texts(data, 'step2_interval')}. De-drifting inflates these, and they are no "
        "confidence intervals.",
        True,
    )


@finds("reverting_share", "trending_share", "windows")
def _rolling(data: xr.Dataset) -> Findings:
    for name, claim in (
        ("reverting_share", "mean reversion"),
        ("trending_share", "trend following"),
    ):
        yield Finding(
            f"The share of windows in which {claim} goes beyond random walks "
            f"{span(done(data, name))}. Chance alone gives {LEVEL} on average, and far more at "
            "times, since windows overlap."
        )


@finds("seed", "log_likelihood", "a_true")
@finds("seed", "kappa_true")
def _refits(data: xr.Dataset) -> Findings:
    if "seed" not in data.dims:
        return
    chosen = cubes.centre(data, ["seed"])
    where = aside(selection(chosen))
    for name in refitted(data):
        values, truth = done(chosen, name), done(chosen, f"{name}_true")
        values = values[np.isfinite(values)]
        if values.size > 1 and np.ptp(values):
            doubt = unidentified(chosen, name)
            low, high = map(number, np.quantile(values, [0.025, 0.975]))
            yield Finding(
                f"{symbol(data, name)} was simulated at {number(truth[0])}{where}. "
                f"{count(values.size, 'refit')} average {number(values.mean())}, and 95% of them "
                f"lie between {low} and {high}{aside(doubt)}.",
                bool(doubt),
            )


@finds("verdict", "model_modes", "js_distance")
def _mispricing(data: xr.Dataset) -> Findings:
    yield Finding(
        f"The tests' verdict on the empirical mispricing is {shares(done(data, 'verdict'))}."
    )
    yield Finding("A verdict of unimodal says only that a single mode was not rejected.", True)
    modes = done(data, "model_modes")
    shapes = np.select([modes > 1, modes == 1], ["two modes or more", "one mode"], "no density")
    yield Finding(
        f"The fitted model has {shares(shapes)}, and its Jensen–Shannon distance from the data "
        f"{span(done(data, 'js_distance'))}."
    )


@finds("price", "value", "mispricing", "diverged")
def _paths(data: xr.Dataset) -> Findings:
    few = cubes.thinned(data, max(20_000_000 // data.sizes["time"], 1))
    reach = done(few.assign(reach=abs(few["mispricing"]).max("time")), "reach")
    yield Finding(f"The largest gap between log price and log value {span(reach)}.")


@finds("decades", "eigenvector")
def _sloppiness(data: xr.Dataset) -> Findings:
    noun, axis, group = "cell", cubes.case_axis(data), data.attrs.get("group_by")
    if group and axis:  # a group's average is repeated for each member, and counts once
        noun, data = "average", data.isel({axis: np.unique(data[group], return_index=True)[1]})
    yield Finding(f"The number of decades that the spectrum spans {span(done(data, 'decades'))}.")
    weights = abs(data["eigenvector"].isel(mode=0, drop=True).compute())
    if (known := weights.notnull().any("parameter").to_numpy()).any():
        names = np.array([symbol(xr.Dataset(), name) for name in data["parameter"].to_numpy()])
        leading = names[weights.fillna(0).to_numpy().argmax(axis=-1)[known]]
        found = shares(leading, noun)
        yield Finding(f"The parameter that weighs most in the stiffest mode is {found}.")


@finds("fundamental", "dividend_yield", "adf")
def _fundamental(data: xr.Dataset) -> Findings:
    spread = data.assign(spread=data["mispricing"].std("time"))
    yield Finding(
        f"The mean dividend yield {span(done(data, 'dividend_yield'))} a year, and the standard "
        f"deviation of the log price about the dividends' value {span(done(spread, 'spread'))}."
    )


@finds("a", "cycle", "like_random_walk")
def _state_space(data: xr.Dataset) -> Findings:
    yield Finding(
        f"a, the chartists' share times their reaction, {span(done(data, 'a'))}, and the cycle "
        f"that it implies is {shares(done(data, 'cycle'))}."
    )
    yield Finding("The data tell that product only, so any share or β shown is assumed.", True)


@finds("a", "duration_f", "duration_c")
def _switching(data: xr.Dataset) -> Findings:
    yield Finding(f"a, the chartists' coefficient on the last return, {span(done(data, 'a'))}.")
    yield Finding(
        f"The expected length of a fundamentalist spell {span(done(data, 'duration_f'))} months, "
        f"and that of a chartist spell {span(done(data, 'duration_c'))}."
    )


@finds("rmse_ratio", "dm", "dm_p")
def _forecasts(data: xr.Dataset) -> Findings:
    if "benchmark" in data.dims:
        walk = np.flatnonzero(data["benchmark"].to_numpy() == "random_walk")
        data = data.isel(benchmark=walk[0] if walk.size else 0)
    benchmark = model_name(cubes.setting(data, "benchmark", "benchmark"))
    data = cubes.loaded(data, "rmse_ratio", "dm", "dm_p")
    for index, model in enumerate(data["model"].to_numpy()):
        ratio, dm, p = (data[n].isel(model=index).to_numpy() for n in ("rmse_ratio", "dm", "dm_p"))
        if tests := np.count_nonzero(np.isfinite(p)):
            better, worse = (np.count_nonzero((p <= LEVEL) & side) for side in (dm > 0, dm < 0))
            yield Finding(
                f"{model_name(model)}: its RMSE over the {benchmark}'s {span(ratio.ravel())}. Of "
                f"{count(tests, 'test')} at the 5% level, it wins {better:,} and loses {worse:,}."
            )
    yield Finding(
        "The tests at different horizons overlap, and are not corrected for their number.", True
    )


@finds("output", "rank", "refused")
def _sensitivity(found: xr.Dataset) -> Findings:
    index = ranking_index(found)
    for output in ranked_outputs(found)[:8]:
        one = found.sel(output=output)
        top = one.isel(parameter=int(np.nanargmax(one[index].to_numpy())))
        low, high = (number(float(top[f"{index}_{end}"]), 2) for end in ("low", "high"))
        measure = "total index" if index == "total_order" else "μ*"
        is_close = one[f"{index}_high"] >= top[f"{index}_low"]
        close = one["parameter"][is_close & (one["parameter"] != top["parameter"].item())]
        rivals = listed([symbol(found, name) for name in close.to_numpy().tolist()])
        yield Finding(
            f"{output} depends most on {symbol(found, top['parameter'].item())}: "
            f"{measure} {number(float(top[index]), 2)} ({low} to {high})."
            + f" Its lead over {rivals} is uncertain, since the intervals overlap."
            * bool(rivals)
        )
    flags = found["flags"].to_series()
    for text, outputs in flags[flags != ""].groupby(flags):
        yield Finding(f"{listed(list(outputs.index))}: {text}.", text != "constant")
    if found.attrs.get("cell_flags"):
        yield Finding(f"The analysis flagged: {found.attrs['cell_flags']}.", True)


@finds("area_share", "region_index")
def _regions(found: xr.Dataset) -> Findings:
    areas = found["area_share"].to_series().sort_values(ascending=False)
    parts = [f"{region} ({share(area, 1)})" for region, area in areas.items()]
    yield Finding(f"The plane divides into {listed(parts, 10)}.")
    yield Finding(str(found.attrs.get("may_miss", "A narrow region can be missed.")), True)
