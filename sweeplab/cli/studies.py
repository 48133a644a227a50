"""`sweeplab run` and `sweeplab studies`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sweeplab.cli import options
from sweeplab.cli.printing import quoted, say, say_state, say_table

if TYPE_CHECKING:
    from sweeplab.studies.loading import Study

FAILED_CELLS = 3  # an exit status; 1 is an error, and 2 a mistyped command


def run(
    study: Annotated[str, typer.Argument(help="A TOML file, or a bundled study's name.")],
    out: Annotated[
        str | None, typer.Option(help="A folder or s3:// address.  [default: storage/STUDY]")
    ] = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    cluster: options.Cluster = None,
    jobs: options.Jobs = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="[SWEEP.]ARGUMENT=VALUE", help="Change a grid entry."),
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace existing cubes.")] = False,
    keep: Annotated[
        bool, typer.Option("--keep", help="Keep finished cells after an edit, if a sample agrees.")
    ] = False,
    unchecked: Annotated[
        list[str] | None, typer.Option(metavar="RESULT", help="A result that need not repeat.")
    ] = None,
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Fail a cell that takes longer.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Estimate cells, time and disk, and stop.")
    ] = False,
    report: Annotated[bool, typer.Option(help="Write the HTML report.")] = True,
) -> None:
    """Run a study. Running it again computes only new, pending and failed cells."""
    from sweeplab.engine.workers import Policy
    from sweeplab.store.location import is_remote
    from sweeplab.studies.catalogue import find_study
    from sweeplab.studies.loading import load_study
    from sweeplab.studies.running import cube_address, local_folder, run_study
    from sweeplab.studies.tables import study_tables, withdraw_report, write_tables

    name = find_study(study).stem
    out = out or str(Path("storage", name))
    if dry_run:
        _say_estimates(load_study(study, settings or ()), out, overwrite, keep)
        return
    withdraw_report(folder := local_folder(name, out))
    loaded = load_study(study, settings or ())
    results, any_failed, remote = {}, False, options.remote(scheduler, cluster, jobs)
    policy = Policy(keep, (*(unchecked or ()),), timeout)
    for step in run_study(
        loaded, out, workers=workers, scheduler=remote, overwrite=overwrite, policy=policy
    ):
        results[step.name] = step.result
        if step.name in loaded.sweeps:
            any_failed |= say_state(step.address, step.result, f" ({step.seconds:.1f} s)")
        else:
            say(f"{step.address} ({step.seconds:.1f} s)")
    for table in write_tables(loaded, study_tables(loaded, results), folder):
        say_table(table.title, table.rows)

    say()
    if report and not is_remote(out):
        from sweeplab.views.report import write_report

        say(f"Report:     {write_report(folder).resolve().as_uri()}")
    if not is_remote(out):
        say(f"Dashboard:  sweeplab show {quoted(folder)}")
    if loaded.sweeps:
        first = cube_address(out, next(iter(loaded.sweeps)))
        say(f"In Python:  sweeplab.open({first!r}), or xarray.open_zarr")
    if any_failed:
        raise typer.Exit(FAILED_CELLS)


def _say_estimates(study: "Study", out: str, overwrite: bool, keep: bool) -> None:
    from rich.filesize import decimal

    from sweeplab.studies.running import estimate_study

    for name, cost in estimate_study(study, out, overwrite, keep):
        if cost is None:
            say(f"{name}: can be estimated once {study.sweeps[name].settings.inputs} has results")
            continue
        size, unit = (
            (3600, "h") if cost.seconds > 7200 else (60, "min") if cost.seconds > 120 else (1, "s")
        )
        say(
            f"{name}: {cost.left:,} of {cost.cells:,} cells to compute, "
            f"about {cost.seconds / size:,.1f} {unit} on one core, up to {decimal(cost.bytes)}"
        )
    for name in study.explorations:
        say(f"{name}: chooses its cells as it runs, and is not estimated")


def studies(
    name: Annotated[str | None, typer.Argument(help="Print this study, to copy and edit.")] = None,
) -> None:
    """List the bundled studies."""
    from sweeplab.studies.catalogue import bundled_studies, find_study, read_toml

    if name:
        say(find_study(name).read_text(encoding="utf-8").rstrip())
        return
    bundled = bundled_studies()
    for study, path in bundled.items():
        say(f"{study:{max(map(len, bundled))}}  {read_toml(path)['title']}")
