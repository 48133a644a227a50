"""A fit by simulated moments: its estimates within their bounds, and what it leaves unmatched."""

from typing import Any

import numpy as np
import xarray as xr

from sweeplab.views.drawing import marks
from sweeplab.views.drawing.charts import Plot, chart, panels, row_options
from sweeplab.views.reading import cubes
from sweeplab.views.reading.wording import count, listed, number, symbol
from sweeplab.views.subjects.entries import LEVEL, CubeView, Entry, Finder, Finding, Findings


def match_plot(fit: xr.Dataset) -> Plot:
    """Draw what `match_moments` estimated, and how well the moments are matched.

    Parameters
    ----------
    fit : xarray.Dataset
        What `match_moments` returned.

    Returns
    -------
    holoviews.Layout
        The estimates within their bounds, and each observed moment's distance from the model's, in
        standard deviations of one run.

    Examples
    --------
    >>> import numpy as np
    >>> import sweeplab as sl
    >>> def sample(mu, seed):
    ...     x = np.random.default_rng(seed).normal(mu, 1.0, 100)
    ...     return {"mean": x.mean(), "median": np.median(x)}
    >>> fit = sl.match_moments(sample, {"mu": (-1, 1)}, {"mean": 0.3, "median": 0.35}, workers=1)
    >>> plot = match_plot(fit)
    """
    cubes.require(fit, "match_moments", "estimate", "observed")
    return panels([_estimates(fit), _gaps(fit)])


def _words(fit: xr.Dataset) -> list[str]:
    columns = (fit[name].to_numpy() for name in ("estimate", "low", "high", "identified"))
    return [
        number(value) + f" ({number(low)} to {number(high)})" * bool(is_known and low == low)
        for value, low, high, is_known in zip(*columns, strict=True)
    ]


def _estimates(fit: xr.Dataset) -> Plot:
    def scaled(name: str) -> Any:
        values = fit[name].to_numpy().astype(float)
        return np.log(np.abs(values), where=fit["logarithmic"].to_numpy(), out=values)

    least, most = scaled("lower_bound"), scaled("upper_bound")
    value, low, high = ((scaled(n) - least) / (most - least) for n in ("estimate", "low", "high"))
    names = [symbol(fit, name) for name in fit["parameter"].to_numpy().tolist()]
    rows, is_known = np.arange(len(names)), fit["identified"].to_numpy()
    layers = [marks.texts(value.clip(0.2, 0.8), rows - 0.32, _words(fit))]
    for own, label, colour in (
        (is_known, "identified", marks.BLUE),
        (~is_known, "not identified", marks.GREY),
    ):
        if own.any():
            layers.append(marks.whiskers(low[own], rows[own], high[own], rows[own], colour=colour))
            layers.append(marks.dots(value[own], rows[own], label, colour))
    options: dict[str, Any] = row_options(names) | {
        "height": 110 + 38 * len(names),
        "xticks": [(0, "lower bound"), (1, "upper bound")],
        "xlim": (-0.12, 1.12),
    }
    return chart(layers, "Estimates and 95% intervals", **options)


def _gaps(fit: xr.Dataset) -> Plot:
    names = fit["moment"].to_numpy().tolist()
    gaps, rows = (fit["observed"] - fit["simulated"]) / fit["scatter"], np.arange(len(names))
    tips = {"moment": names} | {
        n: map(number, fit[n].to_numpy()) for n in ("observed", "simulated")
    }
    layers = [
        marks.whiskers(-1.96, rows, 1.96, rows, "± 1.96", colour=marks.PALE, width=4),
        marks.rule(x=0),
        marks.dots(gaps, rows, "observed", marks.ORANGE, tips=tips),
    ]
    options: dict[str, Any] = row_options(names) | {"padding": 0.05}
    return chart(layers, "Moments against the model's", "standard deviations of one run", **options)


def _match(fit: xr.Dataset) -> Findings:
    known = fit.isel(parameter=fit["identified"].to_numpy())
    names = (symbol(fit, name) for name in known["parameter"].to_numpy().tolist())
    if parts := [f"{name} = {words}" for name, words in zip(names, _words(known), strict=True)]:
        yield Finding(f"The estimates are {listed(parts, 20)}.")
    if (p := fit["j_p_value"].item()) == p:
        verdict = "cannot match all" if p < LEVEL else "is not rejected on"
        spare = fit["j_degrees_of_freedom"].item()
        yield Finding(
            f"The model {verdict} these moments: J = {number(fit['j_statistic'].item())} with "
            f"{count(spare, 'degree')} of freedom, p = {number(p, 2)}."
        )
    yield Finding(fit["statement"].item(), not fit["identified"].all())


ENTRIES: list[Entry] = [
    Finder(("estimate", "identified", "j_statistic"), _match),
    CubeView(
        ("estimate", "identified", "observed"),
        name="match",
        title="The fit by simulated moments",
        caption="Moments are correlated, so the J test can reject a fit whose gaps all look small.",
        view=match_plot,
    ),
]
