"""`read_prices`, which finds the layout and checks every row, against pandas told the layout."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import sweeplab as sl
from benchmarks.measure import Ratio, cpu_seconds

AT_MOST_THREE_TIMES = 1 / 3


def minute_prices(rows: int) -> pd.DataFrame:
    closes = 100 * np.exp(np.random.default_rng(0).normal(0, 3e-4, rows).cumsum())
    times = pd.date_range("2001-01-01", periods=rows, freq="min", name="Date")
    return pd.DataFrame({"Close": closes.round(4)}, times)


def compare(work: str, path: Path, target: float | None, **layout: object) -> Ratio:
    theirs = partial(pd.read_csv, path, index_col="Date", parse_dates=True, **layout)
    pd.testing.assert_series_equal(
        sl.read_prices(path), theirs()["Close"], check_names=False, check_index_type=False
    )
    times = [cpu_seconds(read, 2, warm=False) for read in (partial(sl.read_prices, path), theirs)]
    return Ratio(work, "pandas.read_csv with its dates parsed", *times, "s", target)


def run() -> Iterator[Ratio]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "prices.csv")
        for rows, target in ((100_000, None), (1_000_000, AT_MOST_THREE_TIMES)):
            minute_prices(rows).to_csv(path)
            yield compare(f"Read {rows:,} rows of date and close", path, target)

        table = minute_prices(1_000_000)
        table.assign(Open=table.Close, High=table.Close, Low=table.Close, Volume=7).to_csv(path)
        yield compare("Read 1,000,000 rows of six columns", path, AT_MOST_THREE_TIMES)

        german = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M"}
        table.to_csv(path, **german)
        yield compare("Read 1,000,000 rows in German notation", path, AT_MOST_THREE_TIMES, **german)
