"""Sobol and Morris indices."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from sweeplab.errors import unknown_name
from sweeplab.views.drawing.charts import Plot, chart, panels
from sweeplab.views.reading import cubes
from sweeplab.views.reading.wording import listed, number, symbol
from sweeplab.views.subjects.entries import CubeView, Entry, Finder, Finding, Findings
from sweeplab.views.subjects.indices import index_chart, overall, own_dims

_MOST_OUTPUTS = 8


def _ranking_index(found: xr.Dataset) -> str:
    return "mu_star" if "mu_star" in found else "total_order"


def _moves_noise(found: xr.Dataset) -> xr.DataArray:
    if "noise_effect" not in found:  # a study from before it was measured
        return xr.zeros_like(found["rank"], bool)
    return (found["noise_effect_low"] > 0) | (found["noise_effect_high"] < 0) & ("mu" in found)


def _ranked_outputs(found: xr.Dataset) -> list[str]:
    """The outputs on which some parameter has a measured effect."""
    ranked = found["rank"].notnull() | _moves_noise(found)
    known = ranked.any([dim for dim in ranked.dims if dim != "output"]).to_numpy()
    names = map(str, found["output"].to_numpy()[known])
    return sorted(names, key=lambda name: name.endswith("_se"))


def sensitivity_indices(found: xr.Dataset, outputs: Sequence[str] | None = None) -> Plot:
    """Draw Sobol or Morris indices with their 95% intervals.

    Points are hollow where the intervals are still too wide.

    Parameters
    ----------
    found : xarray.Dataset
        What `sensitivity` returned.
    outputs : sequence of str, optional
        The default is the first eight on which some parameter has an effect.

    Returns
    -------
    holoviews.Overlay or holoviews.Layout
        A chart an output.

    Examples
    --------
    >>> import sweeplab as sl
    >>> bounds, held = {"kappa": (0.01, 0.1), "beta": (0.0, 0.5)}, {"gamma": 4.0, "alpha": 0.2}
    >>> found = sl.sensitivity(
    ...     sl.phase, bounds, fixed=held, outputs=["hopf_margin"], samples=256, workers=1
    ... )
    >>> plot = sensitivity_indices(found)
    """
    index = _ranking_index(found)
    cubes.require(found, "sensitivity", index, "output")
    known = found["output"].to_numpy().tolist()
    asked = [outputs] if isinstance(outputs, str) else outputs
    charts = []
    for output in asked or _ranked_outputs(found)[:_MOST_OUTPUTS]:
        if output not in known:
            raise unknown_name("output", output, known)
        one = found.sel(output=output)
        is_wide = not (one["converged"] | one["constant"]).all()
        shown = index, "first_order", "sigma", "noise_effect"
        x = "share of the variance" if index == "total_order" else "effect of crossing the range"
        charts.append(index_chart(one, shown, output + " (not converged)" * is_wide, x, is_wide))
    return panels(charts or [chart([], "No output depends on these parameters")])


def _sensitivity(found: xr.Dataset) -> Findings:
    index = _ranking_index(found)
    outputs = _ranked_outputs(found)
    if rest := outputs[_MOST_OUTPUTS:]:
        yield Finding(f"Neither described nor drawn here: {listed(rest, 100)}.", True)
    for output in outputs[:_MOST_OUTPUTS]:
        one = overall(found.sel(output=output))
        if (loud := _moves_noise(one)).any():
            names = [symbol(found, name) for name in one["parameter"][loud].to_numpy().tolist()]
            yield Finding(f"The size of the noise in {output} depends on {listed(names)}.")
        if one["rank"].isnull().all():
            continue
        scores = one[index] if own_dims(found) else -one["rank"]
        top = one.isel(parameter=int(np.nanargmax(scores.to_numpy())))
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
    flags = found["flags"].to_dataframe().reset_index()
    where = f" (at some values of {listed(own_dims(found))})" * bool(own_dims(found))
    for text, rows in flags[flags["flags"] != ""].groupby("flags"):
        concerned = listed(rows["output"].unique().tolist())
        yield Finding(f"{concerned}{where}: {text}.", text != "constant")
    if found.attrs.get("cell_flags"):
        yield Finding(f"The analysis flagged: {found.attrs['cell_flags']}.", True)


ENTRIES: list[Entry] = [
    Finder(("output", "rank", "refused"), _sensitivity),
    CubeView(
        ("output", "rank", "refused"),
        name="indices",
        title="Which parameters matter",
        caption="Whiskers are 95% intervals, and points are hollow where those are still too wide.",
        view=sensitivity_indices,
    ),
]
