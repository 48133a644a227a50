"""How sure an estimate is: null distributions, and the profile of Σ."""

from typing import Any

import numpy as np
import xarray as xr

from sweeplab.views.drawing import marks
from sweeplab.views.drawing.charts import Plot, chart, panels
from sweeplab.views.reading import cubes
from sweeplab.views.reading.cases import cell_name, groups, text_by_case
from sweeplab.views.reading.cubes import done
from sweeplab.views.reading.wording import aside, axis_label, count, number, phrases, selection
from sweeplab.views.subjects.entries import (
    LEVEL,
    CellView,
    CubeView,
    Entry,
    Finder,
    Finding,
    Findings,
    Headline,
    cells_at,
)
from sweeplab.views.subjects.groups import name_of

_TESTS = {"kappa_linear": "p_kappa", "beta_gamma": "p_trend", "cubic_ratio": "p_cubic"}
_RANGED = "kappa", "beta_gamma"
_RATIO_TICKS = (0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000)
_DEEPEST = 12  # of log-likelihood; below it, a profile says no more than "no"


def null_distributions(test: xr.Dataset, **where: Any) -> Plot:
    """Draw each statistic of `null_test` within the distribution that random walks give it.

    Parameters
    ----------
    test : xarray.Dataset
        A result of `null_test`, or a cube of them.
    **where
        A value of each axis that has several, such as ``asset="US"``.

    Returns
    -------
    holoviews.Overlay or holoviews.Layout
        A chart a statistic, titled with its p-value.

    Examples
    --------
    >>> import sweeplab as sl
    >>> prices = sl.assets("bundled")["CRUDE"]["prices"]
    >>> plot = null_distributions(sl.null_test(prices, resamples=19))
    """
    cubes.require(test, "null_test", "quantile", *_TESTS.values())
    cell, charts = cubes.select(test, where), []
    for name, p_name in _TESTS.items():
        data = cubes.loaded(cell, name, p_name, f"{name}_null")
        if (p_value := cubes.setting(data, p_name)) is None:
            continue
        found = float(data[name])
        layers = [
            marks.rule(y=0.95),
            marks.line(data[f"{name}_null"], data["quantile"], "random walks", marks.GREY),
            marks.line([found, found], [0, 1], "the data", width=2.4),
        ]
        title = phrases(selection(data), f"p = {number(p_value)}")
        x = axis_label(data, name)
        charts.append(chart(layers, title, x, "share that give less", 250, padding=0.04))
    return panels(charts or [chart([], "No test was made")])


def noise_ratio_profile(data: xr.Dataset, **where: Any) -> Plot:
    """Draw the profile log-likelihood of Σ = σN / σV.

    The interval of Σ is where the curve lies above the dashes.

    Parameters
    ----------
    data : xarray.Dataset
        A result of `excess_volatility` or `calibrate_class`, or a cube of them.
    **where
        A value of each axis that has several. The assets may be left in.

    Returns
    -------
    holoviews.Overlay
        One chart, with a line for each asset or class.

    Examples
    --------
    >>> import sweeplab as sl
    >>> prices = sl.assets("bundled")["CRUDE"]["prices"]
    >>> plot = noise_ratio_profile(sl.excess_volatility(prices))
    """
    name = "step2_profile" if "step2_profile" in data else "profile"
    cubes.require(data, "excess_volatility or calibrate_class", name, "trial_ratio")
    axis = cubes.case_axis(data)
    chosen = cubes.loaded(
        cubes.select(data, where, keep=[axis]), name, "interval", "profile_cutoff"
    )
    ratios = marks.floats(chosen["trial_ratio"])
    places = np.log10(np.where(ratios > 0, ratios, np.nan))
    cutoffs = "profile_cutoff" in chosen
    layers = [] if cutoffs else [marks.rule(y=-1.92)]
    for index, (label, one) in enumerate(list(groups(chosen, axis).items())[: marks.MOST_LINES]):
        layers.append(marks.line(places, one[name], label, **marks.pen(index)))
        if cutoffs:
            pen = marks.pen(index)["colour"]
            layers.append(
                marks.line(places, one["profile_cutoff"], "", pen, dash="dashed", width=1)
            )
    interval = cubes.setting(chosen, "interval")
    crowded = f"the first {marks.MOST_LINES}" * (len(groups(chosen, axis)) > marks.MOST_LINES)
    title = phrases("Profile of Σ", name_of(chosen), interval and f"Σ: {interval}", crowded)
    lowest = np.nan_to_num(marks.floats(chosen[name])).min()
    cutoff = np.nan_to_num(marks.floats(chosen["profile_cutoff"])).min() if cutoffs else -1.92
    return chart(
        layers,
        title,
        "Σ = σN / σV",
        "log-likelihood less its maximum",
        xticks=[(np.log10(ratio).item(), number(ratio)) for ratio in _RATIO_TICKS],
        ylim=(float(min(max(lowest, -_DEEPEST), cutoff - 0.6)), 0.4),
    )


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
        passed = np.argsort(values, kind="stable")[: np.count_nonzero(values <= LEVEL)]
        which = "; ".join(cell_name(data, int(rank)) for rank in passed[:5])
        which = aside(which + f"; and {passed.size - 5:,} more" * (passed.size > 5))
        yield Finding(
            f"{claim} goes beyond random walks at the 5% level in {passed.size:,} of "
            f"{count(tested, 'cell')}{which}. Chance alone would give {tested * LEVEL:.1f}.",
            cells=cells_at(data, passed[:5]),
        )


def _excess_volatility(data: xr.Dataset) -> Findings:
    yield Finding(f"The 95% interval of Σ = σN / σV is: {text_by_case(data, 'interval')}.")
    if (done(data, "unbounded") == 1).any():
        yield Finding("An open interval bounds Σ on one side at most, and gives no estimate.", True)


def _class_ratio(data: xr.Dataset) -> Findings:
    yield Finding(
        "In step 2, the log-likelihood is within 1.92 of its maximum where Σ is: "
        f"{text_by_case(data, 'step2_interval')}. De-drifting inflates these, and they are no "
        "confidence intervals.",
        True,
    )


ENTRIES: list[Entry] = [
    Headline(
        (
            *("p_kappa", "p_trend", "p_cubic"),
            *(name + end for name in _RANGED for end in ("", "_null_low", "_null_high")),
        )
    ),
    Headline(("own_interval", "interval", "noise_ratio_best")),
    Headline(("interval", "noise_ratio_best", "drift_order")),
    Finder(("p_kappa", "p_trend", "p_cubic", "verdict"), _null_tests),
    Finder(("interval", "profile", "unbounded"), _excess_volatility),
    Finder(("step2_interval", "step2_profile"), _class_ratio),
    CubeView(
        ("profile", "trial_ratio"),
        name="noise_ratio",
        title="Profile of Σ",
        caption="The 95% interval of Σ lies roughly where the curve is above the dashed line.",
        view=noise_ratio_profile,
        suits_one_cell=True,
    ),
    CubeView(
        ("step2_profile", "trial_ratio"),
        name="noise_ratio",
        title="Profile of Σ",
        caption="De-drifting inflates this profile's Σ, so it gives no confidence interval.",
        view=noise_ratio_profile,
        suits_one_cell=True,
    ),
    CellView(
        ("kappa_null", "p_kappa", "quantile"),
        name="null",
        title="The data against random walks",
        caption="A statistic is significant at 5% where the data's line meets the curve above "
        "the dashes.",
        view=null_distributions,
        most=1,
    ),
]
