"""What `importance` found, whether it was asked for or a report worked it out."""

import numpy as np
import xarray as xr

from sweeplab.contract.flags import flag_phrases
from sweeplab.views.drawing.charts import Plot, chart
from sweeplab.views.reading import cubes
from sweeplab.views.reading.wording import listed, share, symbol
from sweeplab.views.subjects.entries import CubeView, Entry, Finder, Finding, Findings
from sweeplab.views.subjects.indices import index_chart, overall

CAPTIONS = {
    "grid": "The variance over the grid, split exactly. With seeds, whiskers are 95% intervals.",
    "sample": "Whiskers are 95% intervals. A cross marks what an unused parameter could reach.",
}


def _ranking_index(found: xr.Dataset) -> str:
    return next(name for name in ("shapley", "total_order", "first_order") if name in found)


def importance_plot(found: xr.Dataset) -> Plot:
    """Draw the indices that `importance` gave, with their 95% intervals.

    Parameters
    ----------
    found : xarray.Dataset
        What `importance` returned.

    Returns
    -------
    holoviews.Overlay
        One chart, with a row a parameter, or a line a parameter along the result's own dimension.

    Examples
    --------
    >>> import sweeplab as sl
    >>> points = sl.design({"kappa": (0.01, 0.1), "beta": (0.0, 0.5)}, samples=256)
    >>> cube = sl.sweep(sl.phase, {"point": points, "gamma": 4.0, "alpha": 0.2}, workers=1)
    >>> plot = importance_plot(sl.importance(cube, "hopf_margin"))
    """
    cubes.require(found, "importance", "influential", "first_order")
    result = symbol(found, found.attrs["result"])
    if found["first_order"].isnull().all():
        return chart([], f"{result}: {found['flags'].to_numpy().flat[0]}", height=140)
    shown = "shapley", "total_order", "first_order", "delta", "pawn", "noise_effect"
    is_share = "delta" not in found
    return index_chart(found, shown, result, "share of the variance" if is_share else "index")


def in_words(found: xr.Dataset) -> str:
    """Empty where there are no indices."""
    index, result = _ranking_index(found), symbol(found, found.attrs["result"])
    one = overall(found)
    if one[index].isnull().all():
        return ""
    if not one["influential"].any():
        return f"No parameter is seen to move {result}."
    if found["rank"].isnull().all():
        return f"The parameters of {result} are not ranked: too much of its variance is left over."
    parts, unseen = [], []
    for place in np.argsort(-one[index].to_numpy(), kind="stable"):
        row = one.isel(parameter=place)
        name = symbol(found, row["parameter"].item())
        is_shape = index == "first_order" and row[index] <= row["first_order_unused"]
        size = "its spread or shape" if is_shape else share(np.clip(row[index], 0, 1), 1)
        parts += [f"{name} ({size})"] * bool(row["influential"])
        unseen += [name] * (not row["influential"])
    measure = {
        "shapley": "Shapley's shares of its variance",
        "total_order": "shares of its variance, with interactions",
        "first_order": "shares of its variance, each alone",
    }[index]
    within = f" in {found.attrs['cells']:,} cells" * (found.attrs["method"] == "sample")
    noise = float(one.get("noise_share", 0))
    return (
        f"{result} depends on {listed(parts)}: {measure}."
        + (f" Noise makes {share(min(noise, 1), 1)}." if noise >= 0.005 else "")
        + f" No effect of {listed(unseen)}{' on its mean' * bool(noise)} is seen{within}."
        * bool(unseen)
    )


def caveats(found: xr.Dataset) -> str:
    phrases = (p for text in found["flags"].to_numpy().flat for p in flag_phrases(text))
    return "; ".join(dict.fromkeys(phrases))


def _importance(found: xr.Dataset) -> Findings:
    if words := in_words(found):
        yield Finding(words)
    if found["flags"].ndim and (flagged := caveats(found)):  # any cube's single flags are shown
        yield Finding(f"Flagged in places: {flagged}.", True)


ENTRIES: list[Entry] = [
    Finder(("influential", "first_order"), _importance),
    *(
        CubeView(
            ("influential", needed),
            name="importance",
            title="Which parameters matter",
            caption=CAPTIONS[method],
            view=importance_plot,
        )
        for method, needed in (("grid", "total_order"), ("sample", "delta"))
    ),
]
