"""The tab of findings and figures: what a report says of one cube."""

from collections.abc import Mapping
from typing import Any

import xarray as xr

from sweeplab.numerics.compile.notation import describe
from sweeplab.views.dashboard.panes import card, chart_grid, explaining, pane
from sweeplab.views.drawing.charts import charts_of
from sweeplab.views.reading.wording import shortened
from sweeplab.views.subjects.stored_model import readable_equations
from sweeplab.views.summary import tables
from sweeplab.views.summary.figures import Figure, figures_of
from sweeplab.views.summary.findings import summarise
from sweeplab.views.summary.html import part


def overview(name: str, study: Mapping[str, xr.Dataset]) -> list[Any]:
    cube = study[name]
    words, found, _ = summarise(cube)
    cards = [card(pane(part("heading", name, words) + part("sentences", found)))]
    cards += map(_figure_card, figures_of(cube, study, found))
    if (equations := readable_equations(cube)) is not None:
        text = shortened(describe(equations), 10_000)
        cards.append(card(pane(part("heading", "Equations", "") + part("code", text))))
    provenance = part("heading", "Provenance", "") + part("facts", tables.provenance(cube))
    return [*cards, card(pane(provenance))]


def _figure_card(figure: Figure) -> Any:
    holder = card(pane(part("heading", figure.title, "")))
    with explaining(lambda message: holder.append(pane(message))):
        charts = chart_grid(charts_of(figure.draw()))
        holder.extend([charts, pane(part("text", figure.caption, "caption"))])
    return holder
