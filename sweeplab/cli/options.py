"""The options that several commands share, and what each becomes in Python."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from sweeplab.cli.remedies import with_options
from sweeplab.errors import InputError, unknown_name

Text = str | None
Texts = list[str] | None


def option(text: str, metavar: Text = None) -> Any:
    return typer.Option(help=text, metavar=metavar)


AssetClass = Annotated[
    Text, option("Centres Σ: index, stock, commodity, currency, bond or crypto.")
]
Lag = Annotated[int, option("The trend's delay in months.", "0|1")]
Seed = Annotated[int, option("Another shows the sampling error.")]
Column = Annotated[Text, option("The prices' column, by name or position from 0.")]
Where = Annotated[Texts, option("Keep only these rows.", "COLUMN=VALUE")]
Sheet = Annotated[Text, option("A workbook's sheet.")]
Table = Annotated[Text, option("One of several tables, by title or position from 0.")]
DateColumn = Annotated[Text, option("The dates' column.")]
DateOrder = Annotated[Text, option("For ambiguous dates.", "dmy|mdy|ymd")]
Decimal = Annotated[Text, option("The decimal mark, or ' for 32nds.", ".|,|'")]
Missing = Annotated[Texts, option("A further marker of missing values.")]
Encoding = Annotated[Text, option("The text's encoding.")]
Kind = Annotated[str, option("What it holds.", "prices|returns|percent_returns|yields")]
Deflator = Annotated[Text, option("A price index: a column of FILE, or another file.")]
DeflatorColumn = Annotated[Text, option("Its column, in another file.")]
RelativeTo = Annotated[
    Text, option("Fit the price over this series: a column of FILE, or another file.")
]
RelativeToColumn = Annotated[Text, option("Its column, in another file.")]
Exclude = Annotated[Texts, option("Leave out a period, such as 1939:1945 or 2015:.", "FIRST:LAST")]
Workers = Annotated[
    int | None, typer.Option(help="Local processes; 1 needs no cluster.  [default: one a core]")
]
Scheduler = Annotated[str | None, typer.Option(help="A Dask scheduler's address.")]
Cluster = Annotated[
    str | None,
    typer.Option(metavar="slurm|pbs|…", help="Submit jobs, as Dask's configuration sets them."),
]
Jobs = Annotated[int | None, typer.Option(help="How many, with --cluster.  [default: 1]")]


@contextmanager
def naming_options() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(with_options(str(error))) from error


def layout(
    where: Texts,
    sheet: Text,
    table: Text,
    date_column: Text,
    date_order: Text,
    decimal: Text,
    missing: Texts,
    encoding: Text,
) -> dict[str, Any]:
    """The reader's arguments that say how a file is laid out."""
    return {
        "where": _filters(where),
        "sheet": sheet,
        "table": name_or_position(table),
        "date_column": name_or_position(date_column),
        "date_order": date_order,
        "decimal": decimal,
        "missing": missing or (),
        "encoding": encoding,
    }


def deflator(name: Text, column: Text) -> Any:
    if column is not None and name is None:
        raise InputError("--deflator-column chooses a column of the file that --deflator names.")
    return name if column is None else {"file": name, "column": name_or_position(column)}


def is_other_file(name: str, column: Text) -> bool:
    from sweeplab.prices.files import SUFFIXES

    return column is not None or Path(name).is_file() or Path(name).suffix.lower() in SUFFIXES


def anchor(
    name: Text, column: Text, deflator: Text, file: Path, kind: str, layout: dict[str, Any]
) -> Any:
    """Another file holds levels. A column of `file` is read as its prices are."""
    from sweeplab.prices.files import KINDS
    from sweeplab.prices.reader import read_prices

    if name is None:
        if column is not None:
            raise InputError(
                "--relative-to-column chooses a column of the file that --relative-to names."
            )
        return None
    if deflator is not None:
        raise InputError("Inflation cancels in a ratio, so --relative-to takes no --deflator.")
    if is_other_file(name, column):
        levels = read_prices(name, column=name_or_position(column))
        return levels.rename(f"{levels.name} in {Path(name).name}")
    if kind not in KINDS:
        raise unknown_name("kind", kind, KINDS)
    found = read_prices(file, column=name_or_position(name), **layout)
    return KINDS[kind](found).rename(str(found.name))


def pairs(options: list[str] | None) -> dict[str, list[str]]:
    """Gather repeated NAME=VALUE options."""
    gathered: dict[str, list[str]] = {}
    for option in options or ():
        name, equals, value = option.partition("=")
        if not equals:
            raise InputError(f"Write {option!r} as NAME=VALUE.")
        gathered.setdefault(name.strip(), []).append(value.strip())
    return gathered


def name_or_position(column: Text) -> str | int | None:
    """Long numbers are names: a year, or a share's code."""
    return int(column) if column and re.fullmatch(r"0|[1-9]\d?", column) else column


def _filters(options: Texts) -> dict[Any, str]:
    filters = {}
    for name, (value, *more) in pairs(options).items():
        if more:
            raise InputError(f"Give --where one value of {name}.")
        filters[name_or_position(name)] = value
    return filters


def splits(options: Texts) -> dict[str, float]:
    try:
        return {month: math.prod(map(float, ratios)) for month, ratios in pairs(options).items()}
    except ValueError:
        raise InputError(
            "--split takes a month and the new shares for each old one, such as 1996-09=2 or, "
            "for a reverse split, 2011-05=0.1."
        ) from None


def period(text: str) -> tuple[str, str]:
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


def remote(scheduler: str | None, cluster: str | None, jobs: int | None) -> object:
    if (cluster and scheduler) or (jobs is not None and not cluster):
        raise InputError("Give either --scheduler, or --cluster with any --jobs.")
    if not cluster:
        return scheduler
    from sweeplab.engine.batch_cluster import batch_cluster, check_batch_system

    check_batch_system(cluster, jobs := 1 if jobs is None else jobs)
    return batch_cluster(cluster, jobs)
