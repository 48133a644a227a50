"""One HTML file that a co-author can open offline: findings, figures, tables and provenance."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import xarray as xr
from bokeh.document import Document
from bokeh.embed import components
from bokeh.resources import Resources

from sweeplab.errors import InputError
from sweeplab.views import cubes, marks, tables
from sweeplab.views.findings import Finding
from sweeplab.views.gallery import Figure, figures_of
from sweeplab.views.pages import render, summarise
from sweeplab.views.sources import PathLike, Study, Table, explaining_damage, find_study

_DATA_BYTES = 14_000_000  # of a file's 20 MB; the rest is for BokehJS and the tables
_CHART_BYTES = 25_000


class Section(NamedTuple):
    name: str
    about: str
    findings: list[Finding]
    figures: list[Figure]
    table: Table | None
    provenance: list[tuple[str, str]]


def write_report(path: PathLike, output: PathLike | None = None) -> Path:
    """Write the report of a cube or of a study's folder, and return where it is.

    By default `x.zarr` gives `x.html` beside it, and a folder gives `report.html` inside it.
    """
    study = find_study(path)
    target = Path(output) if output is not None else _default_output(study, path)
    if target.is_dir():
        raise InputError(f"{target} is a folder. Name a file, such as {target / 'report.html'}.")
    opened = study.open_all()
    with explaining_damage(path):
        sections = [_section(name, opened) for name in opened]
        figures, left_out = _rendered(sections)
    models = [chart for figure in figures for chart in figure["charts"]]
    document = Document()
    with document.models.freeze():  # otherwise each new root walks all the earlier ones
        for model in models:
            document.add_root(model)
    script, divs = components(models) if models else ("", [])
    holders = iter(divs)
    for figure in figures:
        figure["charts"] = [next(holders) for _ in figure["charts"]]
    saved = [tables.readable(table) for table in study.tables()]
    page = render(
        "report.html",
        study=study,
        sections=sections,
        figures=figures,
        left_out=left_out,
        saved_tables=saved,
        library=Resources(mode="inline", components=["bokeh"], log_level="warn").js_raw,
        script=script,
    )
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(page, encoding="utf-8", errors="replace")
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}. Choose another path.") from None
    return target


def _default_output(study: Study, path: PathLike) -> Path:
    if not study.is_cube:
        return Path(path).expanduser() / "report.html"
    folder = (
        Path()
        if "://" in str(path)
        else Path(os.path.normpath(Path(study.addresses[study.title], os.pardir)))
    )
    return folder / f"{study.title}.html"


def _section(name: str, study: Mapping[str, xr.Dataset]) -> Section:
    cube = study[name]
    about, found, sample = summarise(cube)
    table = tables.cube_table(cube, sample) if cubes.is_done(cube) else None
    return Section(name, about, found, figures_of(cube, study), table, tables.provenance(cube))


def _rendered(sections: list[Section]) -> tuple[list[dict[str, Any]], list[str]]:
    """Draw every cube's first figure, then its second, and so on while there is room."""
    ranked = [(i, j) for i, s in enumerate(sections) for j in range(len(s.figures))]
    drawn, left_out, room = {}, [], _DATA_BYTES
    for i, j in sorted(ranked, key=lambda place: place[1]):
        section, figure = sections[i], sections[i].figures[j]
        charts = marks.charts_of(figure.draw()) if room > 0 else []
        size = sum(_CHART_BYTES + _data_bytes(chart) for chart in charts)
        if not charts or size > room:
            left_out.append(f"{figure.title} ({section.name})")
            continue
        room -= size
        is_wide = (
            len(charts) > 1 or charts[0].opts.get("plot", "bokeh").kwargs["width"] > marks.WIDTH
        )
        drawn[figure.name != "phase", i, j] = {
            "cube": section.name,
            "title": figure.title,
            "caption": figure.caption,
            "is_wide": is_wide,
            "charts": [marks.to_bokeh(chart) for chart in charts],
        }
    return [drawn[place] for place in sorted(drawn)], left_out


def _data_bytes(chart: Any) -> int:
    """An upper estimate: each number is a double in base 64, with room for its tooltip."""
    return sum(24 * len(layer.dimension_values(0)) for layer in chart)
