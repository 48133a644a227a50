"""The sweeplab command. Each command imports its libraries when it runs, so that help is quick."""

import atexit
import gc
import os
import sys
import warnings
from typing import Annotated

import typer

from sweeplab.cli import cubes, prices, screen, studies
from sweeplab.cli.printing import printable, say
from sweeplab.errors import SweeplabError

app = typer.Typer(
    help="Sweep, calibrate and test models of trend followers and value investors.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    studies.run,
    studies.studies,
    prices.fit,
    screen.screen,
    prices.fetch,
    cubes.status,
    cubes.show,
    cubes.report,
    cubes.export,
    cubes.merge,
    cubes.repair,
):
    app.command()(command)


def _say_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        say(f"sweeplab {version('sweeplab')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_say_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # Imports make a million objects that live to the end; collecting among them is wasted time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {printable(message)}\n"
    try:
        app()
    except (SweeplabError, OSError) as error:
        if os.environ.get("SWEEPLAB_TRACEBACK"):
            raise
        sys.exit(f"Error: {printable(error)}")
