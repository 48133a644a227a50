"""A user's own files as the cases of an asset axis."""

import functools
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from sweeplab.contract import Cases
from sweeplab.errors import InputError, unknown_name
from sweeplab.prices.asset import ASSET_CLASSES, Asset, as_cases, matching_dividends
from sweeplab.prices.conversions import prices_from_returns, prices_from_yields
from sweeplab.prices.monthly import monthly_prices
from sweeplab.prices.reader import read_prices
from sweeplab.prices.reading.grid import Rows
from sweeplab.prices.reading.series import series_of
from sweeplab.prices.reading.table import Table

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
_FILE_KEYS = ("file", *read_prices.__kwdefaults__)  # type: ignore[misc]


class _Found(NamedTuple):
    label: str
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
    asset_class: Any = None,
    deflator: Any = None,
    dividends: Any = None,
    exclude: Any = (),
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

    Each of several files is one asset, labelled by its name. In one file, each price column is an
    asset (`columns` picks some), or each value of the column `by`. `only` keeps some labels.
    Relative paths start from `base`.

    The other arguments apply to every asset, or are mappings from label to value. `deflator` and
    `dividends` are a column of the same table, a file, a mapping of `file` and `read_prices`'s
    arguments, or a Series. `kind` is "prices", "returns", "percent_returns" or "yields" (ten-year,
    in percent). `real` and `averaged` only describe the prices. See `read_prices` for the rest.
    """
    folder = Path(base).expanduser()
    reading = {"sheet": sheet, "date_column": date_column, "date_order": date_order}
    reading |= {"decimal": decimal, "missing": missing, "encoding": encoding}
    companions = {"deflator": deflator, "dividends": dividends}
    settings = {"asset_class": asset_class, "exclude": exclude, "kind": kind, "real": real}
    settings |= {"averaged": averaged, "column": column, "where": where, **companions}
    specs = [spec for name, given in companions.items() for spec in _each(name, given)]

    files, is_one_file = _files(path, folder, besides={_file_of(spec, folder) for spec in specs})
    if is_one_file:
        ((stem, file),) = files.items()
        for name, given in {**reading, "column": column, "where": where}.items():
            if _is_per_asset(name, given) and set(given) != {stem}:
                raise InputError(f"Give {name} once for {file.name}, not for each of its assets.")
        options = {name: _own(name, given, stem) for name, given in reading.items()}
        table = Table.read(file, **options)
        # A column of this very file is no asset, even where it is named by way of the file.
        inside = [
            s for s in specs if isinstance(s, Mapping) and _file_of(s, folder) == file.resolve()
        ]
        specs += [spec.get("column") for spec in inside]
        found = list(_in_one_table(stem, table, settings, columns, by, specs))
        labels = [asset.label for asset in found]
    elif columns is not None or by is not None:
        raise InputError(
            "columns and by split one file into assets; for several files, use column."
        )
    else:
        labels = list(files)
    _check_labels(labels, only, settings | reading)
    wanted = labels if only is None else [only] if isinstance(only, str) else list(only)
    if not is_one_file:
        found = []
        for label in wanted:
            table = Table.read(files[label], **{n: _own(n, v, label) for n, v in reading.items()})
            found.append(_single(label, table, settings, specs))

    by_label = {asset.label: asset for asset in found}
    read_once = functools.cache(lambda file, options: read_prices(file, **dict(options)))
    assets = {}
    for label in wanted:
        own = {name: _own(name, given, label) for name, given in settings.items()}
        try:
            series = {
                n: _companion(n, own[n], by_label[label], folder, read_once) for n in companions
            }
            assets[label] = _asset(by_label[label], own | series, averaged is not None)
        except InputError as error:
            raise InputError(f"Asset {label!r}: {error}") from None
    return as_cases(assets)


def _is_per_asset(name: str, given: Any) -> bool:
    if not isinstance(given, Mapping):
        return False
    if name == "where":
        return any(isinstance(value, Mapping) for value in given.values())
    return name not in ("deflator", "dividends") or not {"file", "column"} & given.keys()


def _own(name: str, given: Any, label: str) -> Any:
    return given.get(label) if _is_per_asset(name, given) else given


def _each(name: str, given: Any) -> list[Any]:
    return list(given.values()) if _is_per_asset(name, given) else [given]


def _file_of(spec: Any, folder: Path) -> Path | None:
    name = spec.get("file") if isinstance(spec, Mapping) else spec
    if not isinstance(name, str | os.PathLike):
        return None
    return (folder / Path(name).expanduser()).resolve()


def _column_of(spec: Any, table: Table) -> list[int]:
    if isinstance(spec, Mapping):
        spec = None if "file" in spec else spec["column"]
    return table.layout.header.matching(spec) if isinstance(spec, str | int) else []


def _files(path: Any, folder: Path, besides: set[Path | None]) -> tuple[dict[str, Path], bool]:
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
    labels = [_stem(file) for file in paths]
    _refuse_repeats(labels, "Rename a file, or give a mapping from labels to files.")
    return dict(zip(labels, paths, strict=True)), is_single and not is_folder


def _stem(file: Path) -> str:
    while file.suffix.lower() in SUFFIXES + ARCHIVES:
        file = file.with_suffix("")
    return file.name


def _refuse_repeats(labels: list[str], remedy: str) -> None:
    for label, count in Counter(labels).items():
        if count > 1:
            raise InputError(f"{count} assets would be labelled {label!r}. {remedy}")


def _check_labels(labels: list[str], only: Collection[str] | None, given: dict[str, Any]) -> None:
    _refuse_repeats(labels, "Give columns a mapping from labels to columns.")
    named = {name: value for name, value in given.items() if _is_per_asset(name, value)}
    for name, mentioned in {"only": [only] if isinstance(only, str) else only, **named}.items():
        for label in mentioned or ():
            if label not in labels:
                raise unknown_name(f"asset in {name}", label, labels)
    if "asset_class" in named:
        for label in labels:
            if label not in named["asset_class"] and (only is None or label in only):
                raise InputError(f"asset_class gives no class for {label!r}; give one for each.")


def _reserved(table: Table, where: Any, specs: list[Any]) -> list[int]:
    """The columns that filter rows or hold a deflator or dividends, and so are no assets."""
    return table.filters(where) + [j for spec in specs for j in _column_of(spec, table)]


def _single(label: str, table: Table, settings: dict[str, Any], specs: list[Any]) -> _Found:
    where, column = (_own(name, settings[name], label) for name in ("where", "column"))
    rows = table.rows(where)
    return _Found(label, table, table.price_column(column, _reserved(table, where, specs)), rows)


def _in_one_table(
    stem: str, table: Table, settings: dict[str, Any], columns: Any, by: Any, specs: list[Any]
) -> Iterator[_Found]:
    where, column = (_own(name, settings[name], stem) for name in ("where", "column"))
    rows, reserved = table.rows(where), _reserved(table, where, specs)
    if columns is not None:
        if column is not None or by is not None:
            raise InputError("Give columns for a wide table, or by and column for a long one.")
        names = [columns] if isinstance(columns, str | int) else list(columns)
        for name in names:
            j = table.find(columns[name] if isinstance(columns, Mapping) else name, "columns")
            label = table.layout.header.labels[j] if isinstance(name, int) else name
            yield _Found(label, table, j, rows)
    elif (group := table.name_column(rows) if by is None else table.find(by, "by")) is not None:
        j = table.price_column(column, [*reserved, group])
        for label, members in table.groups(group, rows).items():
            yield _Found(label, table, j, members)
    elif column is None and len(plain := table.plain_columns(reserved)) > 1:
        for j, label in zip(plain, table.layout.header.telling_apart(plain), strict=True):
            yield _Found(label, table, j, rows)
    else:
        yield _single(stem, table, settings, specs)


def _companion(
    name: str, spec: Any, found: _Found, folder: Path, read_once: Callable[..., Any]
) -> Any:
    """The series that `deflator` or `dividends` points to."""
    if spec is None or isinstance(spec, pd.Series):
        return spec
    if not isinstance(spec, Mapping):
        file = _file_of(spec, folder)
        is_file = file is not None and (file.exists() or file.suffix.lower() in SUFFIXES)
        is_file &= not _column_of(spec, found.table)
        spec = {"file" if is_file else "column": spec}
    for key in spec.keys() - (_FILE_KEYS if "file" in spec else ("column",)):
        raise unknown_name(f"key of {name}", key, _FILE_KEYS)
    if "file" not in spec:
        return series_of(found.table, found.table.find(spec["column"], name), found.rows)
    options = {key: value for key, value in spec.items() if key != "file"}
    try:
        if all(isinstance(value, str | int) for value in options.values()):
            return read_once(_file_of(spec, folder), tuple(options.items()))
        return read_prices(folder / Path(spec["file"]).expanduser(), **options)
    except InputError as error:
        raise InputError(f"The {name} file {error}") from None


def _asset(found: _Found, own: dict[str, Any], states_averaging: bool) -> Asset:
    kind, asset_class = own["kind"] or "prices", own["asset_class"]
    if kind not in list(KINDS):
        raise unknown_name("kind", kind, KINDS)
    if asset_class is not None and asset_class not in ASSET_CLASSES:
        raise unknown_name("asset_class", asset_class, ASSET_CLASSES)
    for name in ("real", "averaged"):
        if own[name] not in (None, True, False):
            raise InputError(f"{name} must be true or false, not {own[name]!r}.")
    try:
        quoted = KINDS[kind](series_of(found.table, found.column, found.rows))
        prices = monthly_prices(quoted, deflator=own["deflator"], exclude=own["exclude"])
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
    )
