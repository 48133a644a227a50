"""`sweeplab screen`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from sweeplab.cli import options
from sweeplab.cli.options import Text, Texts, option
from sweeplab.cli.printing import quoted, say, say_state, say_table
from sweeplab.cli.studies import FAILED_CELLS
from sweeplab.errors import InputError, some

_PRINTED = {
    "asset": "asset",
    "last_month": "as of",
    "mispricing": "mispricing",
    "mispricing_low": "2.5%",
    "mispricing_high": "97.5%",
    "probability_reversion": "P(pull)",
    "probability_trend": "P(trend)",
    "findings": "findings",
    "flags": "flags",
}


def screen(
    path: Annotated[Path, typer.Argument(help="A folder of price files, or one file of many.")],
    false_discovery_rate: Annotated[float, option("The share of false findings to allow.")] = 0.1,
    asset_class: options.AssetClass = None,
    relative_to: options.RelativeTo = None,
    relative_to_column: options.RelativeToColumn = None,
    pool: Annotated[bool, option("Also estimate what the assets have in common.")] = False,
    lag: options.Lag = 1,
    seed: options.Seed = 0,
    only: Annotated[Texts, option("Screen only this asset; may be repeated.", "NAME")] = None,
    by: Annotated[Text, option("In a long table, the column that names the assets.")] = None,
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
    exclude: options.Exclude = None,
    split: Annotated[Texts, option("Adjust, as in AAPL:2000-06=2.", "NAME:MONTH=RATIO")] = None,
    out: Annotated[
        Text, option("A folder or s3:// address.  [default: storage/screen/NAME]")
    ] = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    cluster: options.Cluster = None,
    jobs: options.Jobs = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Fit every asset anew.")] = False,
    report: Annotated[bool, option("Write the HTML report.")] = True,
) -> None:
    """Say what is mispriced today among many assets. Run again, it fits those that have grown."""
    import sweeplab
    from sweeplab.analyses.universe.findings import check_rate
    from sweeplab.prices.files import label_of
    from sweeplab.store.location import is_remote
    from sweeplab.studies.running import cube_address, local_folder
    from sweeplab.studies.tables import withdraw_report
    from sweeplab.studies.universe import save_screen

    name = label_of(path.resolve()) or "prices"
    default = Path("screen", name + "-relative" * (relative_to is not None))
    out = out or str("storage" / default)
    folder = local_folder(str(default), out)
    if folder.resolve() in (path.resolve(), path.resolve().parent):
        raise InputError("--out is where the prices are. Give the results a folder of their own.")
    check_rate(false_discovery_rate)
    withdraw_report(folder)
    layout = options.layout(
        where, sheet, table, date_column, date_order, decimal, missing, encoding
    )
    with options.naming_options():
        assets = sweeplab.read_assets(
            path,
            by=options.name_or_position(by),
            column=options.name_or_position(column),
            splits=_splits_by_asset(split),
            kind=kind,
            deflator=options.deflator(deflator, deflator_column),
            exclude=[options.period(period) for period in exclude or ()],
            asset_class=asset_class,
            **layout,
        )
        own = _anchor_among(assets, relative_to, path) if relative_to else None
        if own is not None and relative_to_column is None and deflator is None:
            anchor = assets[own]["prices"]
        else:
            anchor = options.anchor(relative_to, relative_to_column, deflator, path, kind, layout)
    labels = [
        label for label in only or assets if label not in (own, getattr(anchor, "name", None))
    ]
    found = sweeplab.screen(
        assets.select(labels),
        false_discovery_rate,
        relative_to=anchor,
        lag=lag,
        seed=seed,
        store=cube_address(out, "samples/screen"),
        workers=workers,
        client=options.remote(scheduler, cluster, jobs),
        overwrite=overwrite,
        chunks=None,
    ).load()
    any_failed = say_state(str(path), found)
    _say_findings(save_screen(found, folder, path.resolve().name, pool), false_discovery_rate)
    say(f"\nTable:      {folder / 'screen.csv'}")
    if report:
        from sweeplab.views.report import write_report

        say(f"Report:     {write_report(folder).resolve().as_uri()}")
    if not is_remote(out):
        say(f"Dashboard:  sweeplab show {quoted(folder)}")
    if any_failed:
        raise typer.Exit(FAILED_CELLS)


def _anchor_among(assets: Any, relative_to: str, path: Path) -> str | None:
    """The anchor may be one of the file's assets or of the folder's, and is then not screened."""
    from sweeplab.prices.files import label_of

    file = Path(relative_to).resolve()
    label = label_of(file) if file.parent == path.resolve() else relative_to
    alike = [label] if label in assets else [n for n in assets if n.casefold() == label.casefold()]
    if not alike and path.is_dir() and not file.is_file():
        raise InputError(f"--relative-to must name a file, or one of the assets: {some(assets)}.")
    return next(iter(alike), None)


def _splits_by_asset(given: Texts) -> dict[str, dict[str, float]] | None:
    by_asset: dict[str, list[str]] = {}
    for text in given or ():
        name, colon, split = text.rpartition(":")
        if not colon:
            raise InputError(f"--split must name its asset, as in AAPL:{text}.")
        by_asset.setdefault(name, []).append(split)
    return {name: options.splits(own) for name, own in by_asset.items()} or None


def _say_findings(table: Any, rate: float) -> None:
    from sweeplab.analyses.chiarella.calibration.verdict import percent

    kinds = table[["reverting", "trending"]]
    findings = [", ".join(kinds.columns[row]) for row in kinds.to_numpy()]
    shown = table.assign(findings=findings)[list(_PRINTED)]
    for name in shown.select_dtypes(float):
        written = percent if name.startswith("probability") else "{:+z.2f}".format
        shown[name] = shown[name].map(written, na_action="ignore")
    shown = shown.rename(columns=_PRINTED)
    say_table("The latest mispricing in logs, if value pulls, with its 95% band", shown)
    say(f"\nAt a false discovery rate of {100 * rate:g}%:")
    for kind, text in (("reverting", "Value pulls on"), ("trending", "Trends go on in")):
        names = table["asset"][table[kind]].tolist()
        say(f"  {text} {len(names) or 'none'} of the assets" + f": {some(names, 10)}" * bool(names))
    if not table["reverting"].any():
        say("A mispricing means something only where value pulls, so none is shown to be real.")
