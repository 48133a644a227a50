"""`sweeplab fit` and `sweeplab fetch`."""

import math
import re
import textwrap
from pathlib import Path
from typing import Annotated, Any

import typer

from sweeplab.cli.cubes import pairs
from sweeplab.cli.printing import say, say_state, say_table
from sweeplab.cli.remedies import with_options
from sweeplab.cli.studies import FAILED_CELLS
from sweeplab.errors import InputError

Text = str | None
Texts = list[str] | None

_LINE = 100


def _option(text: str, metavar: Text = None) -> Any:
    return typer.Option(help=text, metavar=metavar)


def fit(
    file: Annotated[Path, typer.Argument(help="Prices in a CSV, Excel or Parquet file.")],
    model: Annotated[str, _option("The pull towards value.", "linear|cubic")] = "linear",
    asset_class: Annotated[
        Text, _option("Centres Σ: index, stock, commodity, currency, bond or crypto.")
    ] = None,
    noise_ratio: Annotated[float | None, _option("Hold Σ. [default: inferred]")] = None,
    alpha: Annotated[float | None, _option("Hold the trend's forgetting rate.")] = None,
    gamma: Annotated[float | None, _option("Hold the trend response's steepness.")] = None,
    lag: Annotated[int, _option("The trend's delay in months.", "0|1")] = 1,
    seed: Annotated[int, _option("Another shows the sampling error.")] = 0,
    method: Annotated[Text, _option("The paper's two-step estimator.", "likelihood|em")] = None,
    drift_order: Annotated[int | None, _option("Two steps, with this polynomial.")] = None,
    resamples: Annotated[int, _option("Random walks to set two-step estimates beside.")] = 199,
    column: Annotated[Text, _option("The prices' column, by name or position from 0.")] = None,
    where: Annotated[Texts, _option("Keep only these rows.", "COLUMN=VALUE")] = None,
    sheet: Annotated[Text, _option("A workbook's sheet.")] = None,
    table: Annotated[Text, _option("One of several tables, by title or position from 0.")] = None,
    date_column: Annotated[Text, _option("The dates' column.")] = None,
    date_order: Annotated[Text, _option("For ambiguous dates.", "dmy|mdy|ymd")] = None,
    decimal: Annotated[Text, _option("The decimal mark, or ' for 32nds.", ".|,|'")] = None,
    missing: Annotated[Texts, _option("A further marker of missing values.")] = None,
    encoding: Annotated[Text, _option("The text's encoding.")] = None,
    kind: Annotated[
        str, _option("What it holds.", "prices|returns|percent_returns|yields")
    ] = "prices",
    deflator: Annotated[Text, _option("A price index: a column of FILE, or another file.")] = None,
    deflator_column: Annotated[Text, _option("Its column, in another file.")] = None,
    relative_to: Annotated[
        Text, _option("Fit the price over this series: a column of FILE, or another file.")
    ] = None,
    relative_to_column: Annotated[Text, _option("Its column, in another file.")] = None,
    exclude: Annotated[
        Texts, _option("Leave out a period, such as 1939:1945 or 2015:.", "FIRST:LAST")
    ] = None,
    split: Annotated[Texts, _option("Adjust for a split, as in 1996-09=2.", "MONTH=RATIO")] = None,
    out: Annotated[Text, _option("[default: a new folder in storage/fit]")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace cubes in --out.")] = False,
    report: Annotated[bool, _option("Write the HTML report, with price and value.")] = True,
) -> None:
    """Infer the mispricing of the prices in one file, and say whether to believe it."""
    from sweeplab.analyses.chiarella.calibration.estimators import is_two_step
    from sweeplab.analyses.chiarella.calibration.history import history_of
    from sweeplab.analyses.chiarella.calibration.inputs import FEWEST_MONTHS
    from sweeplab.prices.files import read_assets
    from sweeplab.studies.running import local_folder, run_study
    from sweeplab.studies.single_fit import fit_study, fit_tables, settings_table
    from sweeplab.studies.tables import withdraw_report, write_tables

    if deflator_column is not None and deflator is None:
        raise InputError("--deflator-column chooses a column of the file that --deflator names.")
    if relative_to_column is not None and relative_to is None:
        raise InputError(
            "--relative-to-column chooses a column of the file that --relative-to names."
        )
    if relative_to is not None and deflator is not None:
        raise InputError("Inflation cancels in a ratio, so --relative-to takes no --deflator.")
    in_file = {"file": deflator, "column": _name_or_position(deflator_column)}
    try:
        layout: dict[str, Any] = {
            "where": _filters(where),
            "sheet": sheet,
            "table": _name_or_position(table),
            "date_column": _name_or_position(date_column),
            "date_order": date_order,
            "decimal": decimal,
            "missing": missing or (),
            "encoding": encoding,
        }
        asset = read_assets(
            {file.stem: file},
            column=_name_or_position(column),
            splits=_splits(split),
            kind=kind,
            deflator=deflator if deflator_column is None else in_file,
            exclude=[_period(period) for period in exclude or ()],
            asset_class=asset_class,
            **layout,
        )
        anchor = _anchor(relative_to, relative_to_column, file, kind, layout)
    except InputError as error:
        raise InputError(with_options(str(error))) from error
    prices = asset[file.stem]["prices"]
    span = f"{prices.index[0]:%Y-%m} to {prices.index[-1]:%Y-%m}"
    source = f"{asset[file.stem]['source']}, {len(prices):,} months, {span}"
    reading = [source, *(f"  {with_options(note)}" for note in prices.attrs.get("notes", ()))]
    if anchor is not None:
        reading.append(f"Relative to {anchor.name}")

    given = {"alpha": alpha, "gamma": gamma, "noise_ratio": noise_ratio}
    given |= {"drift_order": drift_order, "relative_to": anchor}
    options = {"model": model, "lag": lag, "seed": seed, "method": method, **given}
    options = {name: value for name, value in options.items() if value is not None}
    in_two_steps = is_two_step(drift_order, None, method)
    try:
        if not in_two_steps and len(prices) >= FEWEST_MONTHS:
            history_of(prices, anchor).require_free_prices()  # first: it names what to exclude
        study = fit_study(asset, options, resamples if in_two_steps else 0)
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

    settings = settings_table(reading, asset_class, options, *cells.values())
    list(write_tables(study, [*tables, settings], folder))
    say(f"\nResults: {folder}")
    if report:
        from sweeplab.views.report import write_report

        say(f"Report:  {write_report(folder).resolve().as_uri()}")


def _anchor(name: Text, column: Text, file: Path, kind: str, layout: dict[str, Any]) -> Any:
    """Another file holds levels. A column of `file` is read as its prices are."""
    from sweeplab.prices.files import KINDS, SUFFIXES
    from sweeplab.prices.reader import read_prices

    if name is None:
        return None
    if column is not None or (other := Path(name)).is_file() or other.suffix.lower() in SUFFIXES:
        levels = read_prices(name, column=_name_or_position(column))
        return levels.rename(f"{levels.name} in {Path(name).name}")
    found = read_prices(file, column=_name_or_position(name), **layout)
    return KINDS[kind](found).rename(str(found.name))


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


def _name_or_position(column: Text) -> str | int | None:
    """Long numbers are names: a year, or a share's code."""
    return int(column) if column and re.fullmatch(r"0|[1-9]\d?", column) else column


def _filters(options: Texts) -> dict[Any, str]:
    filters = {}
    for name, (value, *more) in pairs(options).items():
        if more:
            raise InputError(f"A fit takes one series, so give --where one value of {name}.")
        filters[_name_or_position(name)] = value
    return filters


def _splits(options: Texts) -> dict[str, float]:
    try:
        return {month: math.prod(map(float, ratios)) for month, ratios in pairs(options).items()}
    except ValueError:
        raise InputError(
            "--split takes a month and the new shares for each old one, such as 1996-09=2 or, "
            "for a reverse split, 2011-05=0.1."
        ) from None


def _period(text: str) -> tuple[str, str]:
    from sweeplab.prices.months import periods

    first, colon, last = map(str.strip, text.partition(":"))
    period = first, last if colon else first
    try:
        periods([period])
    except InputError:
        raise InputError(
            "--exclude takes years or months as FIRST:LAST, such as 1939:1945-08 or, with an open "
            f"end, 2015: or :1972; not {text!r}."
        ) from None
    return period


def fetch() -> None:
    """Download the public series behind assets("long"), and check them."""
    from sweeplab.prices.downloads import fetch

    for path in fetch().values():
        say(path)
