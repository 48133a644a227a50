"""`read_prices`, which finds the layout and checks every row, against pandas told the layout."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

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

    yield from universes()


def universe(dates: pd.DatetimeIndex, assets: int) -> pa.Table:
    walks = np.random.default_rng(0).normal(0, 0.01, (assets, len(dates))).cumsum(axis=1)
    closes = {f"S{number}": (100 * np.exp(walk)).round(4) for number, walk in enumerate(walks)}
    return pa.table({"Date": dates.date} | closes)


def prepared(work: str, path: Path) -> Ratio:
    """`read_assets` also makes each series monthly and checks it, which pandas is spared."""
    files = sorted(path.iterdir()) if path.is_dir() else [path]

    def theirs() -> list[pd.DataFrame]:
        return [pd.read_csv(file, index_col=0, parse_dates=True) for file in files]

    times = [cpu_seconds(read, 1, warm=False) for read in (partial(sl.read_assets, path), theirs)]
    return Ratio(f"Read and prepare {work}", PEER, *times, "s", None)


def universes() -> Iterator[Ratio]:
    months = pd.date_range("1990-01-31", periods=360, freq="ME")
    days = pd.bdate_range("1990-01-01", "2019-12-31")
    with tempfile.TemporaryDirectory() as name:
        table = universe(months, 2000)
        for count in (200, 2000):
            (folder := Path(name, str(count))).mkdir()
            for label in table.column_names[1 : count + 1]:
                pyarrow.csv.write_csv(table.select(["Date", label]), folder / f"{label}.csv")
            yield prepared(f"{count:,} files of 360 months", folder)
        for dates, unit in ((months, "months"), (days, "days")):
            pyarrow.csv.write_csv(universe(dates, 2000), wide := Path(name, "wide.csv"))
            yield prepared(f"one file of 2,000 columns and {len(dates):,} {unit}", wide)
