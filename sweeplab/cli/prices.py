"""`sweeplab fit` and `sweeplab fetch`."""

import textwrap
from pathlib import Path
from typing import Annotated, Any

import typer

from sweeplab.cli import options
from sweeplab.cli.options import Text, Texts, option
from sweeplab.cli.printing import say, say_state, say_table
from sweeplab.cli.remedies import with_options
from sweeplab.cli.studies import FAILED_CELLS

_LINE = 100


def fit(
    file: Annotated[Path, typer.Argument(help="Prices in a CSV, Excel or Parquet file.")],
    model: Annotated[str, option("The pull towards value.", "linear|cubic")] = "linear",
    asset_class: options.AssetClass = None,
    noise_ratio: Annotated[float | None, option("Hold Σ. [default: inferred]")] = None,
    alpha: Annotated[float | None, option("Hold the trend's forgetting rate.")] = None,
    gamma: Annotated[float | None, option("Hold the trend response's steepness.")] = None,
    lag: options.Lag = 1,
    seed: options.Seed = 0,
    method: Annotated[Text, option("The paper's two-step estimator.", "likelihood|em")] = None,
    drift_order: Annotated[int | None, option("Two steps, with this polynomial.")] = None,
    resamples: Annotated[int, option("Random walks to set two-step estimates beside.")] = 199,
    column: options.Column = None,
    where: options.Where = None,
    sheet: options.Sheet = None,
    table: options.Table = None,
    date_column: options.DateColumn = None,
    date_order: options.DateOrder = None,
    decimal: options.Decimal = None,
    missing: options.Missing = None,
    encoding: options.Encoding = None,
    kind: options.Kind = "prices",
    deflator: options.Deflator = None,
    deflator_column: options.DeflatorColumn = None,
    relative_to: options.RelativeTo = None,
    relative_to_column: options.RelativeToColumn = None,
    exclude: options.Exclude = None,
    split: Annotated[Texts, option("Adjust for a split, as in 1996-09=2.", "MONTH=RATIO")] = None,
    out: Annotated[Text, option("[default: a new folder in storage/fit]")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace cubes in --out.")] = False,
    report: Annotated[bool, option("Write the HTML report, with price and value.")] = True,
) -> None:
    """Infer the mispricing of the prices in one file, and say whether to believe it."""
    from sweeplab.analyses.chiarella.calibration.estimators import is_two_step
    from sweeplab.analyses.chiarella.calibration.history import history_of
    from sweeplab.analyses.chiarella.calibration.inputs import FEWEST_MONTHS
    from sweeplab.prices.files import read_assets
    from sweeplab.studies.running import local_folder, run_study
    from sweeplab.studies.single_fit import fit_study, fit_tables, settings_table
    from sweeplab.studies.tables import withdraw_report, write_tables

    layout = options.layout(
        where, sheet, table, date_column, date_order, decimal, missing, encoding
    )
    with options.naming_options():
        anchor = options.anchor(relative_to, relative_to_column, deflator, file, kind, layout)
        asset = read_assets(
            {file.stem: file},
            column=options.name_or_position(column),
            splits=options.splits(split),
            kind=kind,
            deflator=options.deflator(deflator, deflator_column),
            exclude=[options.period(period) for period in exclude or ()],
            asset_class=asset_class,
            **layout,
        )
    prices = asset[file.stem]["prices"]
    span = f"{prices.index[0]:%Y-%m} to {prices.index[-1]:%Y-%m}"
    source = f"{asset[file.stem]['source']}, {len(prices):,} months, {span}"
    reading = [source, *(f"  {with_options(note)}" for note in prices.attrs.get("notes", ()))]
    if anchor is not None:
        reading.append(f"Relative to {anchor.name}")

    given = {"alpha": alpha, "gamma": gamma, "noise_ratio": noise_ratio}
    given |= {"drift_order": drift_order, "relative_to": anchor}
    chosen = {"model": model, "lag": lag, "seed": seed, "method": method, **given}
    chosen = {name: value for name, value in chosen.items() if value is not None}
    in_two_steps = is_two_step(drift_order, None, method)
    try:
        if not in_two_steps and len(prices) >= FEWEST_MONTHS:
            history_of(prices, anchor).require_free_prices()  # first: it names what to exclude
        study = fit_study(asset, chosen, resamples if in_two_steps else 0)
        out = out or str(Path("storage", "fit", study.name))
        withdraw_report(folder := local_folder(study.name, out))
        cubes = {s.name: s.result for s in run_study(study, out, workers=1, overwrite=overwrite)}
        cells = {name: cube.sel(asset=file.stem).compute() for name, cube in cubes.items()}
        if any(say_state(name, cell) for name, cell in cells.items() if cell["failure"].item()):
            raise typer.Exit(FAILED_CELLS)
        if not in_two_steps:
            say(textwrap.fill(cells["calibration"]["verdict"].item(), _LINE) + "\n")
    finally:  # how the file was read bears on a failure too
        for line in reading:
            say(line)
    tables = fit_tables(model, *cells.values())
    for shown in tables:
        say_table(shown.title, shown.rows)
    if in_two_steps:
        _explain_two_steps(model, *cells.values())
    say(f"\nΣ is {cells['calibration']['noise_ratio_source'].item()}.")
    if asset_class is None and noise_ratio is None:
        say("If this is not a stock index, set --asset-class or --noise-ratio.")

    settings = settings_table(reading, asset_class, chosen, *cells.values())
    list(write_tables(study, [*tables, settings], folder))
    say(f"\nResults: {folder}")
    if report:
        from sweeplab.views.report import write_report

        say(f"Report:  {write_report(folder).resolve().as_uri()}")


def _explain_two_steps(model: str, fit: Any, null: Any = None) -> None:
    if null is None:
        say(
            "κ and βγ are left out, since de-drifting inflates them. Raise --resamples to see them."
        )
    else:
        if model == "cubic":
            say(
                "The p-value for κ tests the linear model's κ, and that for κ₃ the gain in "
                "likelihood. The test fits the prices and the walks alike with the quicker moment "
                f"filter, which gives κ = {null['kappa'].item():.3g} and "
                f"κ₃ = {null['kappa3'].item():.3g} here."
            )
        say(null["verdict"].item())
    if flags := fit["flags"].item():
        say(f"Caveats: {flags}.")


def fetch() -> None:
    """Download the public series behind assets("long"), and check them."""
    from sweeplab.prices.downloads import fetch

    for path in fetch().values():
        say(path)
