"""A user's own files as the cases of an asset axis."""

import functools
import os
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from sweeplab.contract import Cases
from sweeplab.contract.entries import FailedCase
from sweeplab.errors import InputError, unknown_name
from sweeplab.prices.asset import ASSET_CLASSES, Asset, as_cases, matching_dividends
from sweeplab.prices.conversions import prices_from_returns, prices_from_yields
from sweeplab.prices.monthly import monthly_prices
from sweeplab.prices.months import periods
from sweeplab.prices.oddities import while_listed
from sweeplab.prices.reader import read_prices
from sweeplab.prices.reading.grid import Rows
from sweeplab.prices.reading.series import series_of
from sweeplab.prices.reading.table import Table
from sweeplab.prices.settings import CHOOSING, COMPANIONS, READING, Settings
from sweeplab.prices.splits import may_split, stated_splits

Location = str | os.PathLike[str]

SUFFIXES = (".csv", ".tsv", ".txt", ".xls", ".xlsx", ".xlsm", ".xlsb", ".ods", ".parquet")
ARCHIVES = (".gz", ".zip")
KINDS: dict[str, Callable[["pd.Series[float]"], "pd.Series[float]"]] = {
    "prices": lambda prices: prices,
    "returns": functools.partial(prices_from_returns, percent=False),
    "percent_returns": functools.partial(prices_from_returns, percent=True),
    "yields": prices_from_yields,
}
# The conversions advise on their own arguments, which a file sets through its kind.
_REMEDIES = {
    "prices": (
        "convert them with prices_from_returns()",
        'set kind="returns" or "percent_returns"',
    ),
    "returns": ("set percent=True", 'set kind="percent_returns"'),
    "percent_returns": ("set percent=False", 'set kind="returns"'),
    "yields": ("set percent=False", "multiply the column by 100"),
}
_FILE_KEYS = ("file", *CHOOSING, *READING)


class _Found(NamedTuple):
    table: Table
    column: int
    rows: Rows


def read_assets(
    path: Location | Sequence[Location] | Mapping[str, Location],
    *,
    base: Location = ".",
    column: Any = None,
    columns: Sequence[str | int] | Mapping[str, str | int] | None = None,
    by: str | int | None = None,
    only: Collection[str] | None = None,
    where: Mapping[Any, Any] | None = None,
    sheet: Any = None,
    table: Any = None,
    asset_class: Any = None,
    deflator: Any = None,
    dividends: Any = None,
    exclude: Any = (),
    splits: Any = None,
    kind: Any = "prices",
    real: Any = False,
    averaged: Any = None,
    date_column: Any = None,
    date_order: Any = None,
    decimal: Any = None,
    missing: Any = (),
    encoding: Any = None,
) -> Cases:
    """Read a file, a folder or several files into monthly series, as cases for a grid.

    Each argument from `column` on, except `columns`, `by` and `only`, is either one value for all
    assets or a dict from their labels to values.

    Parameters
    ----------
    path : str, path, list or dict
        A folder, a list of files or a dict from labels to files gives one asset a file. A single
        file gives one for each column of prices, or for each ticker of a long table.
    base : str or path
        The folder that relative paths start from.
    column : str or int, optional
        The column of prices in each file, or in a long table.
    columns : list or dict, optional
        The columns of a wide file to read, or a dict from labels to columns.
    by : str or int, optional
        The column that names the assets of a long table. One headed like a ticker is found unaided.
    only : list of str, optional
        The labels to keep.
    where, sheet, table, date_column, date_order, decimal, missing, encoding
        They settle how a file is read, as in `read_prices`.
    asset_class : {"index", "commodity", "currency", "bond", "stock", "crypto"}, optional
        The kind of asset. Stocks, crypto assets and assets without a class are checked for splits,
        and for padding after a delisting.
    deflator : str, path, dict or pandas.Series, optional
        A price index by which to adjust for inflation: a column of the same table, a file, a dict
        of `file` and `read_prices`'s arguments, or a Series.
    dividends : str, path, dict or pandas.Series, optional
        The annual dividend in every month, in the prices' units. It is given as `deflator` is.
    exclude : list of pairs
        Periods to leave out, as in ``[("1939-09", "1945-08")]``.
    splits : dict, optional
        Share splits to adjust for, as in ``{"AAPL": {"2014-06": 7}}``.
    kind : {"prices", "returns", "percent_returns", "yields"}
        What the file holds. Yields are of ten-year bonds, in percent.
    real : bool
        Says that the prices are already adjusted for inflation.
    averaged : bool, optional
        Says that the prices are month averages, whose returns are autocorrelated by construction.

    Returns
    -------
    Cases
        One case an asset, with the monthly Series `prices` and fields that describe it. An asset
        that cannot be read keeps its label, and ``.failures`` gives the reason: a sweep makes it a
        failed cell and runs the others. If none can be read, the first reason is raised.

    Examples
    --------
    >>> months = pd.date_range("2020-01-31", periods=3, freq="ME", name="Date")
    >>> pd.DataFrame({"ABC": [10, 11, 12], "XYZ": [50, 49, 51]}, months).to_csv("stocks.csv")
    >>> stocks = read_assets("stocks.csv", asset_class="stock")
    >>> list(stocks), stocks["XYZ"]["prices"].tolist()
    (['ABC', 'XYZ'], [50.0, 49.0, 51.0])
    """
    settings = Settings(
        Path(base).expanduser(),
        column=column,
        where=where,
        sheet=sheet,
        table=table,
        date_column=date_column,
        date_order=date_order,
        decimal=decimal,
        missing=missing,
        encoding=encoding,
        asset_class=asset_class,
        deflator=deflator,
        dividends=dividends,
        exclude=exclude,
        splits=splits,
        kind=kind,
        real=real,
        averaged=averaged,
    )
    files, is_one_file = _files(path, settings)
    shared: dict[str, _Found] = {}
    if is_one_file:
        shared = _in_one_file(*files.popitem(), settings, columns=columns, by=by)
    elif columns is not None or by is not None:
        raise InputError(
            "columns and by split one file into assets; for several files, use column."
        )

    read_once = functools.cache(lambda file, options: read_prices(file, **dict(options)))
    assets: dict[str, Asset | FailedCase] = {}
    for label in settings.wanted(shared or files, only):
        own = settings.of(label)
        _check(own)
        try:
            found = shared.get(label) or _single(settings.table(files[label], label), own, settings)
            for name in COMPANIONS:
                own[name] = _companion(name, own[name], found, settings, read_once)
            assets[label] = _asset(found, own, states_averaging=averaged is not None)
        except InputError as error:
            known = {"asset_class": own["asset_class"]} if own["asset_class"] else {}
            assets[label] = FailedCase(known, f"Asset {label!r}: {error}")
    cases = as_cases(assets)
    if cases and len(cases.failures) == len(cases):
        first, *others = cases.failures.values()
        raise InputError(first + (f" The other {len(others):,} assets fail too." if others else ""))
    return cases


def _files(path: Any, settings: Settings) -> tuple[dict[str, Path], bool]:
    """The files by label, and whether `path` names just one, which may hold several assets."""
    folder, besides = settings.folder, set(map(settings.file_of, settings.companions))
    if isinstance(path, Mapping):
        return {str(label): folder / Path(p).expanduser() for label, p in path.items()}, False
    is_single = isinstance(path, str | os.PathLike)
    paths = [folder / Path(p).expanduser() for p in ([path] if is_single else path)]
    is_folder = is_single and paths[0].is_dir()
    if is_folder:
        paths = [
            file
            for file in sorted(paths[0].iterdir())
            if file.name.lower().endswith(SUFFIXES + ARCHIVES)
            and not file.name.lower().startswith((".", "~$", "readme", "licen"))
            and file.resolve() not in besides
        ]
    if not paths:
        raise InputError(f"There is no file ending in {', '.join(SUFFIXES)} in {path}.")
    remedy = "Rename a file, or give a mapping from labels to files."
    return _by_label(
        [(label_of(file), file) for file in paths], remedy
    ), is_single and not is_folder


def label_of(file: Path) -> str:
    while file.suffix.lower() in SUFFIXES + ARCHIVES:
        file = file.with_suffix("")
    return file.name


def _by_label(pairs: list[tuple[str, Any]], remedy: str) -> dict[str, Any]:
    for label, count in Counter(label for label, _ in pairs).items():
        if count > 1:
            raise InputError(f"{count} assets would be labelled {label!r}. {remedy}")
    return dict(pairs)


def _single(table: Table, own: dict[str, Any], settings: Settings) -> _Found:
    rows, reserved = table.rows(own["where"]), settings.reserved(table, own["where"])
    return _Found(table, table.price_column(own["column"], reserved), rows)


def _in_one_file(
    stem: str, file: Path, settings: Settings, *, columns: Any, by: Any
) -> dict[str, _Found]:
    for name in (*CHOOSING, *READING):
        if set(settings.per_asset.get(name, [stem])) != {stem}:
            raise InputError(f"Give {name} once for {file.name}, not for each of its assets.")
    table, own = settings.table(file, stem), settings.of(stem)
    header, column = table.layout.header, own["column"]
    rows, reserved = table.rows(own["where"]), settings.reserved(table, own["where"])
    chosen = []
    if columns is not None:
        if column is not None or by is not None:
            raise InputError("Give columns for a wide table, or by and column for a long one.")
        for key in [columns] if isinstance(columns, str | int) else columns:
            j = table.find(columns[key] if isinstance(columns, Mapping) else key, "columns")
            chosen.append((header.labels[j] if isinstance(key, int) else key, j))
    elif (group := table.name_column(rows) if by is None else table.find(by, "by")) is not None:
        j = table.price_column(column, [*reserved, group])
        return {label: _Found(table, j, part) for label, part in table.groups(group, rows).items()}
    elif column is None and len(plain := table.plain_columns(reserved)) > 1:
        chosen = list(zip(header.telling_apart(plain), plain, strict=True))
    else:
        return {stem: _single(table, own, settings)}
    found = [(label, _Found(table, j, rows)) for label, j in chosen]
    return _by_label(found, "Give columns a mapping from labels to columns.")


def _companion(name: str, spec: Any, found: _Found, settings: Settings, read_once: Any) -> Any:
    """The series that `deflator` or `dividends` points to."""
    if spec is None or isinstance(spec, pd.Series):
        return spec
    file = settings.file_of(spec)
    if not isinstance(spec, Mapping):
        is_file = file is not None and (file.exists() or file.suffix.lower() in SUFFIXES)
        is_file &= not found.table.layout.header.matching(spec)
        spec = {"file" if is_file else "column": spec}
    for key in spec.keys() - (_FILE_KEYS if "file" in spec else ("column",)):
        raise unknown_name(f"key of {name}", key, _FILE_KEYS)
    if "file" not in spec:
        return series_of(found.table, found.table.find(spec["column"], name), found.rows)
    options = {key: value for key, value in spec.items() if key != "file"}
    try:
        is_hashable = all(isinstance(value, str | int) for value in options.values())
        read = read_once if is_hashable else read_once.__wrapped__
        return read(file, tuple(options.items()))
    except InputError as error:
        raise InputError(f"The {name} file {error}") from None


def _check(own: dict[str, Any]) -> None:
    """A mistake in an argument is no fault of an asset, and is raised."""
    periods(own["exclude"])
    stated_splits(own["splits"])
    kind, asset_class = own["kind"] or "prices", own["asset_class"]
    if kind not in list(KINDS):
        raise unknown_name("kind", kind, KINDS)
    if asset_class is not None and asset_class not in ASSET_CLASSES:
        raise unknown_name("asset_class", asset_class, ASSET_CLASSES)
    for name in ("real", "averaged"):
        if own[name] not in (None, True, False):
            raise InputError(f"{name} must be true or false, not {own[name]!r}.")


def _asset(found: _Found, own: dict[str, Any], states_averaging: bool) -> Asset:
    kind, asset_class = own["kind"] or "prices", own["asset_class"]
    try:
        quoted = KINDS[kind](series_of(found.table, found.column, found.rows))
        quoted = while_listed(quoted) if may_split(asset_class) else quoted
        prices = monthly_prices(
            quoted, deflator=own["deflator"], exclude=own["exclude"], splits=own["splits"]
        )
    except InputError as error:
        raise InputError(str(error).replace(*_REMEDIES[kind])) from None
    paid = own["dividends"]
    return Asset(
        prices,
        asset_class,
        source=f"{found.table.path.name}: {found.table.layout.header.labels[found.column]}",
        real=bool(own["real"]) or own["deflator"] is not None,
        averaged=bool(own["averaged"]) if states_averaging else None,
        dividends=None if paid is None else matching_dividends(paid, quoted, prices),
        priced_until=f"{prices.index[-1]:%Y-%m}",
    )
