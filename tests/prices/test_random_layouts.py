"""A known series, written in any layout, comes back the same or is refused."""

import csv
import io

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

import sweeplab as sl
from sweeplab.prices.reading import layout
from sweeplab.prices.reading.grid import Grid, columns_of

DAY_FORMATS = "%Y-%m-%d|%d/%m/%Y|%m/%d/%Y|%d.%m.%y|%m/%d/%y|%y-%m-%d|%d-%b-%y|%b %d, %Y|%Y%m%d"
MONTH_FORMATS = "%Y-%m|%YM%m|%Y%m|%b-%y|%B %Y|%Y.%m|%m/%Y"
TYPOS = ["1O1.5", "see note", "1.2.3", "#REF!"]


def write_layout(seed):
    """Return a file's bytes, the series in it, and the arguments that settle its ambiguities."""
    random = np.random.default_rng(seed)

    def pick(*choices):
        return choices[random.integers(len(choices))]

    frequency, size = pick("B", "D", "W-FRI", "MS", "ME"), pick(3, 8, 12, 30, 200)
    start = pd.Timestamp("1975-01-01") + pd.Timedelta(days=int(random.integers(11_000)))
    dates = pd.date_range(start, periods=size, freq=frequency)
    formats = DAY_FORMATS + (f"|{MONTH_FORMATS}" if frequency == "MS" else "")
    date_format = pick(*formats.split("|"))
    digits, level = pick(0, 1, 2, 3, 3, 6), pick(3, 80, 1000, 2000, 40_000, 200_000)
    values = (level * np.exp(random.normal(0, 0.03, size).cumsum())).round(digits)
    decimal, thousands = pick((".", ""), (".", ","), (",", ""), (",", "."), (",", " "), (".", "'"))
    sign, trim = pick("{}", "{}", "${}", "{} €"), pick(True, False)

    def number(value):
        text = f"{value:,.{digits}f}"
        text = text.rstrip("0").rstrip(".") if trim and digits else text
        return sign.format(text.translate({ord(","): thousands, ord("."): decimal}))

    gone = (random.random(size) < pick(0, 0.1)) & (np.arange(size) > 1)
    marker = pick("", "NA", ".", "#N/A")
    columns = {
        pick("Date", "Datum", "", "When"): dates.strftime(date_format).tolist(),
        pick("Close", "Adj Close", "Schlusskurs"): [
            marker if lost else number(value) for value, lost in zip(values, gone, strict=True)
        ],
    }
    if pick(True, False):
        columns["Open"] = [number(value + 1) for value in values]
        columns["Volume"] = random.integers(10**5, 3 * 10**5, size).tolist()
    names = list(random.permutation(list(columns))) if pick(True, False) else list(columns)
    rows = [list(row) for row in zip(*(columns[name] for name in names), strict=True)]
    rows = pick(rows, rows[::-1], rows + rows[-1:])
    if is_spoilt := random.random() < 0.15:
        rows[random.integers(size)][names.index(pick(*list(columns)[:2]))] = pick(*TYPOS)
    title = pick([], [["Prices, 1975 to date"], []], [["Updated", "2024-03-01"], ["Unit", "1"], []])
    footer = pick([], [[], ["Source: an exchange, 2024"]], [["* provisional"]])

    text = io.StringIO()
    dialect = {
        "delimiter": pick(",", ";", "\t", "|"),
        "lineterminator": pick("\n", "\r\n"),
        "quoting": pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL),
    }
    if (dialect["delimiter"], thousands) == (",", "."):
        dialect["quoting"] = csv.QUOTE_ALL  # unquoted between commas, 1.234 means what it says
    csv.writer(text, **dialect).writerows([*title, names, *rows, *footer])
    data = text.getvalue().encode(pick("utf-8", "utf-8-sig", "utf-16", "cp1252"))
    order = "".join(c for c in date_format.lower().replace("b", "m") if c in "dmy")
    hints = {"decimal": decimal, "date_column": names.index(next(iter(columns)))}
    hints |= {"date_order": order} if "d" in order else {}
    return data, pd.Series(values, dates)[~gone], None if is_spoilt else hints


def check_layout(seed, path):
    """Return whether the file was read unaided."""
    data, truth, hints = write_layout(seed)
    path.write_bytes(data)
    try:
        series, unaided = sl.read_prices(path), True
    except sl.InputError:
        if hints is None:
            return False
        series, unaided = sl.read_prices(path, **hints), False
    assert series.index.equals(truth.index)
    assert series.tolist() == truth.tolist()
    return unaided


@settings(max_examples=100)
@given(st.integers(0, 2**32))
def test_a_known_series_comes_back_or_is_refused(tmp_path_factory, seed):
    check_layout(seed, tmp_path_factory.getbasetemp() / "layout.csv")


def test_most_layouts_need_no_argument(tmp_path):
    assert sum(check_layout(seed, tmp_path / "layout.csv") for seed in range(40)) >= 28


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from(["", "Date", "Close", "Month", "7203", "#", "n/a"]), min_size=2),
    st.sampled_from([0.5, 1871.01, 200101, 20010131, 43000]),
    st.integers(2, 30),
)
def test_the_quick_path_finds_the_layout_that_the_search_does(names, level, size):
    dates = pd.date_range("2001-01-31", periods=size, freq="ME").strftime("%Y-%m-%d")
    rows = [[date, *[f"{level + i:.10g}"] * (len(names) - 1)] for i, date in enumerate(dates)]
    grid = Grid(columns_of([names, *rows], len(names)))
    if quick := layout._regular(grid):
        searched = layout._upright(grid, None)
        assert vars(quick.header) == vars(searched.header)
        np.testing.assert_equal(quick[2:], searched[2:])
    else:
        assert names[0] in ("7203", "#") or {"Date", "Month"} & {*names[1:]}
