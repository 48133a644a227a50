"""One HTML file that a co-author can open offline: findings, figures, tables and provenance."""

import os
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import xarray as xr
from bokeh.embed import components
from bokeh.resources import Resources

from sweeplab.errors import InputError
from sweeplab.store.export import write_whole
from sweeplab.store.reading import Tally, tally
from sweeplab.views.drawing.charts import WIDTH, charts_of, to_bokeh
from sweeplab.views.reading import cubes
from sweeplab.views.reading.studies import (
    PathLike,
    Study,
    Table,
    explaining_damage,
    find_study,
    writing,
)
from sweeplab.views.reading.wording import aside
from sweeplab.views.subjects.entries import Finding
from sweeplab.views.summary import tables
from sweeplab.views.summary.faults import contained
from sweeplab.views.summary.figures import Figure, figures_of
from sweeplab.views.summary.findings import summarise
from sweeplab.views.summary.html import part, render

_MOST_BYTES = 19_500_000  # which leaves room to name what is left out


class Section(NamedTuple):
    name: str
    about: str
    cells: Tally
    findings: list[Finding]
    figures: list[Figure]
    tables: list[Table]
    provenance: list[tuple[str, str]]


def write_report(path: PathLike, output: PathLike | None = None) -> Path:
    """Write the report of a cube or of a study: one HTML file that needs no network.

    Parameters
    ----------
    path : str or path
        A cube, or a folder of cubes such as ``sweeplab run`` writes.
    output : str or path, optional
        The file to write or replace, whose name must end in ``.html``. By default ``x.zarr`` gives
        ``x.html`` beside it, and a folder gives ``report.html`` inside it.

    Returns
    -------
    pathlib.Path
        Where the report is.

    Examples
    --------
    >>> import sweeplab as sl
    >>> grid = {"kappa": [0.02, 0.05], "beta": [0.1, 0.4], "gamma": 4.0, "alpha": 0.2}
    >>> cube = sl.sweep(sl.phase, grid, store="phases.zarr", workers=1, progress=False)
    >>> write_report("phases.zarr").name
    'phases.html'
    """
    study = find_study(path)
    target = _default_output(study, path) if output is None else _checked(Path(output))
    opened = study.open_all()
    with explaining_damage(path):
        sections = [_section(name, opened) for name in opened]
        page_with = partial(
            render,
            "report.html",
            study=study,
            sections=sections,
            # Cells without results qualify everything else, so their cubes lead the findings.
            troubled_first=sorted(sections, key=lambda s: (-s.cells.failed, not s.cells.pending)),
            library=Resources(mode="inline", components=["bokeh"], log_level="warn").js_raw,
            written=f"{datetime.now(UTC):%Y-%m-%d at %H:%M} UTC by sweeplab {version('sweeplab')}",
        )
        room = _MOST_BYTES - _size(page_with(tables=[], figures=[], left_out=[]))
        cards, unlisted = _tables(study, sections, room // 2)
        figures, undrawn = _figures(sections, room - _size(*cards))
    page = page_with(tables=cards, figures=figures, left_out=undrawn + unlisted)
    with writing(target):
        write_whole(target, lambda file: file.write_text(page, "utf-8", "replace"))
    return target


def _checked(target: Path) -> Path:
    if target.is_dir():
        raise InputError(f"{target} is a folder. Name a file, such as {target / 'report.html'}.")
    if target.suffix.lower() not in (".html", ".htm"):
        raise InputError(
            f"A report is a web page, so its name must end in .html, which {target} does not. For "
            "a PDF, print the page from a browser. For the numbers, use `sweeplab export`."
        )
    return target.expanduser()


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
    listed: list[Table] = []
    with contained("A table", lambda sentence: found.append(Finding(sentence, True))):
        listed += tables.cube_tables(cube, sample) if cubes.is_done(cube) else ()
    cells = tally(cube) if "status" in cube else Tally(1, 0, 0)
    figures = figures_of(cube, study, found)
    return Section(name, about, cells, found, figures, listed, tables.provenance(cube))


def _size(*texts: str) -> int:
    return sum(len(text.encode(errors="replace")) for text in texts)


def _tables(study: Study, sections: list[Section], room: int) -> tuple[list[str], list[str]]:
    """The HTML of the tables that fit, and the titles of the others."""
    found: list[tuple[Table, str]] = [(tables.readable(table), "") for table in study.tables()]
    found += [(table, section.name) for section in sections for table in section.tables]
    cards, left_out = [], []
    for table, cube in found:
        card = part("table", table, cube)
        if _size(card) > room:
            left_out.append(table.title + aside(cube))
        else:
            cards.append(card)
            room -= _size(card)
    return cards, left_out


def _figures(sections: list[Section], room: int) -> tuple[list[str], list[str]]:
    """Draw every cube's first figure, then its second, and so on until one does not fit."""
    places = [(i, j) for i, s in enumerate(sections) for j in range(len(s.figures))]
    drawn, left_out = {}, []
    for i, j in sorted(places, key=lambda place: place[1]):
        cube, figure = sections[i].name, sections[i].figures[j]
        card = _card(figure, cube) if room > 0 else ""
        room -= _size(card)
        if room > 0:
            drawn[figure.name != "phase", i, j] = card
        else:
            left_out.append(figure.title + aside(cube))
    return [drawn[place] for place in sorted(drawn)], left_out


def _card(figure: Figure, cube: str) -> str:
    faults: list[str] = []
    with contained("This figure", faults.append):
        charts = charts_of(figure.draw())
        is_wide = len(charts) > 1 or charts[0].opts.get("plot", "bokeh").kwargs["width"] > WIDTH
        script, holders = components([to_bokeh(chart) for chart in charts])
        return part("figure", figure, cube, is_wide, holders, script)
    return part("figure", figure._replace(caption=faults[0]), cube, False, [], "")
