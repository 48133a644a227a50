"""The default calibration: the mispricing with its band, and how probable each finding is."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from sweeplab.views.drawing import maps, marks
from sweeplab.views.drawing.charts import Plot, chart, panels, row_options
from sweeplab.views.reading import cubes
from sweeplab.views.reading.cases import by_case, cell_name
from sweeplab.views.reading.cubes import done
from sweeplab.views.reading.wording import aside, count, labels, listed, phrases, selection, span
from sweeplab.views.subjects.entries import (
    CellView,
    CubeView,
    Entry,
    Finder,
    Finding,
    Findings,
    Headline,
    cells_at,
)
from sweeplab.views.subjects.histories import bands, gap_remark, limits_of_band, with_gaps
from sweeplab.views.subjects.parameters import DRIFT, lag_of

_BAND = "mispricing_filtered", "mispricing_filtered_low", "mispricing_filtered_high"
_CHANCES = {
    "probability_reversion_filtered": "value pulls",
    "probability_overvalued": "price is above value",
}
_LATEST = "latest_mispricing", "latest_mispricing_low", "latest_mispricing_high"
_LIKELY = 0.75
_MOST_VERDICTS = 2
DRAWS = tuple(f"{name}_draws" for name in DRIFT)


def mispricing_band(fit: xr.Dataset, **where: Any) -> Plot:
    """Draw the mispricing as it could be known at each date, with its 95% band.

    Parameters
    ----------
    fit : xarray.Dataset
        A posterior from `calibrate`, or a cube of them.
    **where
        A value of each axis that has several, such as ``asset="US"``.

    Returns
    -------
    holoviews.Layout
        The mispricing, and beside it the probabilities at each date that value pulls and that the
        price is above it.

    Examples
    --------
    >>> import sweeplab as sl
    >>> prices = sl.assets("bundled")["CRUDE"]["prices"]
    >>> fit = sl.calibrate(prices, draws=200)
    >>> plot = mispricing_band(fit)
    """
    cubes.require(fit, "calibrate's posterior", "log_price", *_BAND, *_CHANCES)
    cell = cubes.select(fit, where)
    history = with_gaps(cell, "log_price", *_BAND, *_CHANCES, "mispricing_smoothed")
    time, (mean, low, high) = history["time"], (history[name] for name in _BAND)
    layers = [
        *bands(time, low, high, "at the time, with 95% band"),
        marks.rule(y=0),
        marks.line(time, history["mispricing_smoothed"], "with hindsight", marks.ORANGE, width=1),
        marks.line(time, mean, "at the time, with 95% band"),
    ]
    which = phrases(selection(cell), "flagged" * bool(cubes.setting(cell, "flags")))
    titles = phrases("Mispricing", which), phrases("Probabilities at each date", which)
    y = "log mispricing, if value pulls"
    chances = [
        marks.line(time, history[name], label, colour, width=1.4)
        for (name, label), colour in zip(_CHANCES.items(), (marks.INK, marks.GREEN), strict=True)
    ]
    return panels(
        [
            chart(layers, titles[0], "year", y, 290, ylim=limits_of_band(low, high)),
            chart(
                [marks.rule(y=0.5), *chances], titles[1], "year", "probability", 290, ylim=(0, 1)
            ),
        ]
    )


def phase_shares(draws: Mapping[str, Any], lag: int | None) -> dict[str, float]:
    """The probability of each phase, the likeliest first. `draws` holds those of `DRIFT`."""
    from sweeplab.analyses.chiarella.phase import phase

    found = phase(**{name: draws[name] for name in DRIFT}, lag=lag)["phase"].to_numpy().tolist()
    return {name: cells / len(found) for name, cells in Counter(found).most_common()}


def draws_of(cell: xr.Dataset) -> dict[str, Any]:
    return {name: cell[f"{name}_draws"].to_numpy() for name in DRIFT}


def phase_probabilities(fits: xr.Dataset, **where: Any) -> Plot:
    """Draw the share of a posterior's draws that lies in each phase.

    A "neutral" draw is a price with no pull towards value.

    Parameters
    ----------
    fits : xarray.Dataset
        A posterior from `calibrate`, or a cube of them.
    **where
        A value of each axis that has several. The assets may be left in.

    Returns
    -------
    holoviews.Overlay
        One chart, with a bar an asset.

    Examples
    --------
    >>> import sweeplab as sl
    >>> prices = sl.assets("bundled")["CRUDE"]["prices"]
    >>> fit = sl.calibrate(prices, draws=200)
    >>> plot = phase_probabilities(fit)
    """
    cubes.require(fits, "calibrate's posterior", *DRAWS)
    axis = cubes.case_axis(fits)
    chosen = cubes.loaded(cubes.select(fits, where, keep=[axis]), *DRAWS, "lag")
    cells = list(cubes.members(chosen, axis if axis in chosen.dims else None))
    shares = [phase_shares(draws_of(cell), lag_of(cell)) for cell in cells]
    names = [labels(cell[axis])[0] if axis in cell.coords else "" for cell in cells]
    reached, layers = np.zeros(len(cells)), []
    for name, colour in maps.PHASE_COLOURS.items():
        if (widths := np.array([each.get(name, 0) for each in shares])).any():
            rows = np.arange(len(cells))
            layers += [
                marks.whiskers(reached, rows, reached + widths, rows, colour=colour, width=13),
                marks.swatch(name, colour),
            ]
            reached = reached + widths
    title = phrases("Probability of each phase", selection(chosen, [axis]))
    return chart(layers, title, "probability", xlim=(0, 1), **row_options(names))


def _posteriors(data: xr.Dataset) -> Findings:
    if 1 < cubes.cell_count(data) <= _MOST_VERDICTS:
        for rank, verdict in enumerate(done(data, "verdict")):
            yield Finding(f"{cell_name(data, rank)}: {verdict}", cells=cells_at(data, [rank]))
        return
    for model in cubes.models(data):
        fits, where = by_case(model, "verdict", "probability_reversion", *_LATEST)
        lead = f"At {where}: " * bool(where)
        if len(verdicts := done(fits, "verdict")) == 1:
            yield Finding(lead + str(verdicts[0]))
            continue
        pull = done(fits, "probability_reversion")
        low, high = (done(fits, name) for name in _LATEST[1:])
        likely, mispriced = pull >= _LIKELY, (pull >= _LIKELY) & ((low > 0) | (high < 0))
        yield Finding(
            f"{lead}The probability that value pulls on the price {span(pull, 2)}, from 0.5 "
            f"before the data. It reaches {_LIKELY} in {_among(fits, likely)}. The latest price is "
            f"probably away from its value in {_among(fits, mispriced)}.",
            cells=cells_at(fits, [*np.flatnonzero(mispriced)[:5], *np.flatnonzero(likely)[:5]]),
        )
        if not likely.any():
            yield Finding(
                f"{lead}These prices say little about value, so their bands are wide.", True
            )


def _among(fits: xr.Dataset, holds: Any) -> str:
    names = [cell_name(fits, int(rank)) for rank in np.flatnonzero(holds)[:5]]
    rest = int(holds.sum()) - len(names)
    which = listed([*names, *[count(rest, "other")] * bool(rest)])
    return f"{holds.sum() or 'none'} of {count(holds.size, 'fit')}{aside(which)}"


ENTRIES: list[Entry] = [
    Headline(
        (
            *(*_LATEST, "probability_reversion", "probability_trend", "probability_cycle"),
            *("kappa", "beta_gamma", "beta_gamma_low", "beta_gamma_high"),
        )
    ),
    Finder(("verdict", "probability_reversion", *_LATEST), _posteriors),
    CellView(
        (*_BAND, *_CHANCES),
        name="mispricing",
        title="Mispricing",
        caption="Each date's band and probabilities use no later price, not even for the "
        "parameters. Where the band holds zero, the prices did not tell dear from cheap.",
        view=mispricing_band,
        remark=gap_remark,
    ),
    CubeView(
        (*DRAWS, "probability_cycle"),
        name="phase_probabilities",
        title="Probability of each phase",
        caption="The share of each posterior's draws in each phase of the noiseless monthly map. "
        "Neutral and runaway draws have no pull towards value.",
        view=phase_probabilities,
        suits_one_cell=True,
    ),
]
