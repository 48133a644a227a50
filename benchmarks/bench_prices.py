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
PEER = "pandas.read_csv with its dates parsed"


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
    return Ratio(work, PEER, *times, "s", target)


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

    with tempfile.TemporaryDirectory() as folder:
        months = pd.date_range(end="2020-12-31", periods=310, freq="ME", name="Date")
        for number in range(100):
            (minute_prices(310) + number).set_index(months).to_csv(Path(folder, f"a{number}.csv"))

        def theirs() -> list[pd.DataFrame]:
            return [pd.read_csv(f, index_col=0, parse_dates=True) for f in Path(folder).iterdir()]

        times = [cpu_seconds(read, 3) for read in (partial(sl.read_assets, folder), theirs)]
        yield Ratio("Read and prepare 100 files of 310 months", PEER, *times, "s", None)
