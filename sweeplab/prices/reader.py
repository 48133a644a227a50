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
    """Return the valid observations of a CSV, Excel or Parquet file, oldest first.

    The table, its dates and its notation are found from the contents. Whatever stays ambiguous is
    refused, with the argument that settles it: `column` and `date_column` (a name, or a position
    from 0), `where` (such as {"Country": "Japan"}), `sheet`, `date_order` ("dmy", "mdy" or "ymd"),
    `decimal` ("." or ","), `missing` (further markers) or `encoding`. Of several tables under one
    another the first is read, or the one whose title or position is `table`. Values are kept as
    written, zero and negative ones too, except in CRSP's PRC. `.attrs["notes"]` says what was
    assumed or left out.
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
