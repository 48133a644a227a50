"""The commands that take a cube, or a study's folder of them."""

from pathlib import Path
from typing import Annotated

import typer

from sweeplab.cli.options import pairs
from sweeplab.cli.printing import say, say_state
from sweeplab.cli.studies import FAILED_CELLS
from sweeplab.errors import InputError, some

Cube = Annotated[str, typer.Argument(help="A cube.")]
Cubes = Annotated[str, typer.Argument(help="A cube, or a study's folder.")]


def status(path: Cubes) -> None:
    """Count done, pending and failed cells, and say why cells failed."""
    from sweeplab.store.reading import open

    failed = [say_state(cube, open(cube)) for cube in _cubes_inside(path) or [path]]
    if any(failed):
        raise typer.Exit(FAILED_CELLS)


def _cubes_inside(path: str) -> list[str]:
    """The cubes of a study's folder; none if `path` is itself a cube."""
    from sweeplab.store.addresses import locate
    from sweeplab.store.location import ROOT

    names = locate(path).children()
    inside = [f"{path.rstrip('/')}/{name}" for name in sorted(names) if name.endswith(".zarr")]
    return [] if ROOT in names else inside


def _refuse_folder(path: str) -> None:
    if inside := _cubes_inside(path):
        raise InputError(f"{path} is a folder. Name one of its cubes: {some(inside, 20)}.")


def show(
    path: Cubes,
    port: Annotated[int, typer.Option(help="0 takes a free one.", min=0, max=65535)] = 0,
    address: Annotated[str, typer.Option(help="Where to listen.")] = "127.0.0.1",
    browser: Annotated[bool, typer.Option(help="Open a browser.")] = True,
    wait: Annotated[
        bool, typer.Option("--wait", help="Wait for a sweep even if nothing is at PATH yet.")
    ] = False,
) -> None:
    """Explore results in a dashboard, even while their sweep runs."""
    from sweeplab.views.dashboard import serve

    serve(path, port=port, address=address, open_browser=browser, wait=wait)


def report(
    path: Cubes,
    output: Annotated[Path | None, typer.Option(help="[default: beside PATH]")] = None,
    figures: Annotated[
        str | None, typer.Option(metavar="pdf|svg|png", help="Also save each figure.")
    ] = None,
) -> None:
    """Write one HTML file that works offline."""
    from sweeplab.views.report import write_report

    written = write_report(path, output)
    say(f"Report: {written.resolve().as_uri()}")
    if figures:
        from sweeplab.views.figures import save_figures

        for figure in save_figures(path, written.with_name(f"{written.stem}-figures"), figures):
            say(f"Figure: {figure}")


def export(
    cube: Cube,
    file: Annotated[Path, typer.Argument(help="Ends in .csv, .parquet, .nc or .tex.")],
    results: Annotated[
        list[str] | None, typer.Option("--result", metavar="NAME[,NAME…]", help="What to write.")
    ] = None,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="AXIS=LABEL", help="Keep only this label. Repeat it to keep more."),
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file.")] = False,
) -> None:
    """Write a cube, or part of one, as CSV, Parquet, NetCDF or a LaTeX table."""
    from sweeplab.store.export import export

    _refuse_folder(cube)
    chosen = [name.strip() for names in results or () for name in names.split(",")]
    say(export(cube, file, results=chosen, where=pairs(where), overwrite=overwrite))


def merge(
    cubes: Annotated[
        list[str], typer.Argument(help="Cubes of one sweep, or folders of one study.")
    ],
    out: Annotated[
        str, typer.Option(help="Where to join them. A cube that is there is joined too.")
    ],
    unchecked: Annotated[
        list[str] | None, typer.Option(metavar="RESULT", help="A result that need not repeat.")
    ] = None,
) -> None:
    """Join cubes from several machines, and refuse ones that disagree."""
    from sweeplab.engine.merge import merge

    targets: dict[str, list[str]] = {}
    for path in cubes:
        inside = {f"{out.rstrip('/')}/{c.rpartition('/')[2]}": c for c in _cubes_inside(path)}
        for target, cube in (inside or {out: path}).items():
            targets.setdefault(target, []).append(cube)
    if out in targets and len(targets) > 1:
        raise InputError("Give either cubes or folders of cubes, not both.")
    for target, sources in targets.items():
        say_state(target, merge(sources, target, unchecked=unchecked or ()))


def repair(cube: Cube) -> None:
    """Find damaged chunks, so that the next run computes their cells again."""
    from sweeplab.store.repair import repair

    _refuse_folder(cube)
    cells = repair(cube)
    say(
        f"{cells:,} cells are pending again. Run the sweep to compute them."
        if cells
        else "No chunk is damaged."
    )
