"""One series from a file of prices, as its publisher or a spreadsheet wrote it."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from sweeplab.prices.reading.series import series_of
from sweeplab.prices.reading.table import Table


def read_prices(
    path: str | os.PathLike[str],
    *,
    column: str | int | None = None,
    where: Mapping[Any, object] | None = None,
    sheet: str | int | None = None,
    table: str | int | None = None,
    date_column: str | int | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    missing: Collection[str | float] = (),
    encoding: str | None = None,
) -> "pd.Series[float]":
    """Read one dated series from a CSV, Excel or Parquet file.

    The table, its dates and its notation are found from the contents, so most files need only
    `path`. Whatever stays ambiguous is refused, and the message names the argument that settles it.

    Parameters
    ----------
    path : str or path
        The file. Text may be packed as ".gz", or alone in a ".zip".
    column : str or int, optional
        The column of prices, by its name or its position from 0. By default it is the adjusted
        close, or else the close, or else the only column that could be a price.
    where : dict, optional
        The rows to read from a file of several series, as in ``{"Country": "Japan"}``.
    sheet : str or int, optional
        A workbook's sheet, by name or position. It is needed if several hold dated numbers.
    table : str or int, optional
        One of several tables under one another, by a part of its title or by its position. The
        default is the first.
    date_column : str or int, optional
        The column of dates, if several columns hold different ones.
    date_order : {"dmy", "mdy", "ymd"}, optional
        The order of day, month and year, if dates such as 01/02/2020 do not show it.
    decimal : str, optional
        The decimal mark, "." or ",", if numbers such as 1,234 do not show it. An apostrophe reads
        bond quotes in 32nds.
    missing : list of str or float
        Further markers of a missing value, such as ``["Holiday", -99.99]``.
    encoding : str, optional
        The text's encoding, such as "cp1251", if it is not UTF-8, UTF-16 or Windows-1252.

    Returns
    -------
    pandas.Series
        The observations, oldest first, at the file's own frequency. Values are kept as written,
        zero and negative ones too, except in CRSP's PRC. ``.attrs["notes"]`` says what was assumed
        or left out.

    Examples
    --------
    >>> german = {"Datum": ["31.01.2020", "28.02.2020"], "Schluss": ["12.981,97", "11.890,35"]}
    >>> pd.DataFrame(german).to_csv("dax.csv", sep=";", index=False)
    >>> read_prices("dax.csv").tolist()
    [12981.97, 11890.35]
    """
    found = Table.read(
        Path(path).expanduser(),
        sheet=sheet,
        table=table,
        date_column=date_column,
        date_order=date_order,
        decimal=decimal,
        missing=missing,
        encoding=encoding,
    )
    rows = found.rows(where)
    return series_of(found, found.price_column(column, besides=found.filters(where)), rows)
