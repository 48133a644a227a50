"""Files that a plausible rule would read as another series."""

import numpy as np
import pandas as pd
import pytest

import sweeplab as sl

DAYS = pd.bdate_range("2018-01-02", "2018-12-31")
MONTHS = pd.date_range("2012-01-01", "2020-12-01", freq="MS")


@pytest.fixture
def read(tmp_path):
    def read(dates, header="Date,Close", row="{date},{price}", **options):
        rows = (row.format(date=date, price=i + 1.25) for i, date in enumerate(dates))
        (tmp_path / "prices.csv").write_text("\n".join([header, *rows]), encoding="utf-8")
        return sl.read_prices(tmp_path / "prices.csv", **options)

    return read


@pytest.mark.parametrize("dates", [DAYS, MONTHS, MONTHS + pd.offsets.MonthEnd(0)])
@pytest.mark.parametrize("written", ["%y%m%d", "%d%m%y", "%m%d%Y", "%Y%m%d%H%M"])
def test_dates_without_separators(read, dates, written):
    assert read(dates.strftime(written)).index.equals(dates)


def test_months_that_could_be_days_of_2020_stay_months(read):
    months = pd.date_range("2001-01-01", "2012-12-01", freq="MS")
    assert read(months.strftime("%Y%m")).index.equals(months)


def swapped(dates):
    return [f"{d:%Y-%d-%m}" if d.day <= 12 else f"{d:%Y-%m-%d}" for d in dates]


@pytest.mark.parametrize(
    ("dates", "message"),
    [
        (swapped(DAYS), "row 2: 2018-02-01 seems to be 2018-01-02"),
        (swapped(MONTHS), "row 3: 2012-01-02 seems to be 2012-02-01"),
        (MONTHS.strftime("2024-%m-%y"), "row 2: 2024-01-12 seems to be 2012-01-01"),
        (DAYS.strftime("%b %d"), "no year"),
        (DAYS.strftime("%F").str.replace("2018-01-31", "2081-01-31"), "row 23: 2081-01-31 is out"),
        ((DAYS - pd.Timestamp("1960-01-01")).days, "do not follow a calendar"),
        ([f"{d.year}{d.quarter}" for d in MONTHS[::3]], "do not follow a calendar"),
        (pd.date_range("2003-01-03", periods=400, freq="7D").strftime("%G%V"), "no known form"),
        ([f"{d.year}0{d.quarter}" for d in MONTHS[::3]], "count quarters"),
        ([d.year + (d.month - 1) / 12 for d in MONTHS[::3]], "quarterly"),
    ],
)
def test_scrambled_dates_are_refused(read, dates, message):
    with pytest.raises(sl.InputError, match=rf"prices\.csv.*{message}"):
        sl.monthly_prices(read(dates))


def test_shuffled_rows_are_not_taken_for_scrambled_dates(read):
    for dates in (DAYS, MONTHS):
        assert read(np.random.default_rng(0).permutation(dates.date)).index.equals(dates)


@pytest.mark.parametrize("written", ["%F,%H:%M", "%Y%m%d,%H%M%S", "%m/%d/%Y,%I:%M %p"])
def test_times_in_a_column_of_their_own(read, written):
    times = pd.date_range("2020-01-30", periods=20, freq="5h")
    assert read(times.strftime(written), "<DATE>,<TIME>,<CLOSE>").index.equals(times)


@pytest.mark.parametrize(
    "names",
    [
        "Close,Adj Close (USD)",
        "Close,Adjusted Closing Price",
        "Price,Adj. Price",
        "Schluss,Bereinigter Schlusskurs",
        "Clôture,Clôture ajustée",
        "GSPC.Close,GSPC.Adjusted",
        "Year,Gold",
    ],
)
def test_the_adjusted_close_is_preferred_under_any_usual_name(read, names):
    assert read(DAYS, f"Date,{names}", "{date},9,{price}").name == names.split(",")[1]


def test_an_unreadable_price_does_not_pass_the_choice_to_another_column(read):
    with pytest.raises(sl.InputError, match="one of 'Gold', 'Status'"):
        read(DAYS, "Date,Gold,Status", "{date},{price} (p),1")


def test_a_series_never_takes_the_dates_of_its_neighbour(read):
    pairs = [f"{one:%F},5,{other:%F}" for one, other in zip(DAYS, DAYS[9:], strict=False)]
    with pytest.raises(sl.InputError, match="column=3 and date_column=2"):
        read(pairs, "Date,A,Date,B", column="B", date_column=0)
    assert read(pairs, "Date,A,Date,B", column=3, date_column=2).index.equals(DAYS[9:])


def test_a_missing_code_given_as_text_matches_however_it_is_written(read):
    assert len(read(DAYS, row="{date},{price:.4f}", missing=["1.25"])) == len(DAYS) - 1


@pytest.mark.parametrize("respelt", ["crude oil", "Crude Oil.", "Crude  Oil", "\uff23rude Oil"])
def test_a_name_typed_two_ways_does_not_cut_its_series_short(read, tmp_path, respelt):
    rows = [f"{m:%F},{'Crude Oil' if m.year < 2019 else respelt}" for m in MONTHS]
    rows += [f"{m:%F},Gold" for m in MONTHS]
    with pytest.raises(sl.InputError, match=r"row 86: .* looks like 'Crude Oil' in row 2"):
        read(rows, "Date,Ticker,Close", where={"Ticker": "Crude Oil"})
    with pytest.raises(sl.InputError, match=r"row 86: .* looks like 'Crude Oil' in row 2"):
        sl.read_assets(tmp_path / "prices.csv")
    assert read(rows, "Date,Ticker,Close", where={"Ticker": "Gold"}).index.equals(MONTHS)


def test_an_accent_stored_in_two_ways_is_one_name(read, tmp_path):
    whole, split = "Nestl\u00e9", "Nestle\u0301"
    rows = [f"{m:%F},{whole if m.year < 2019 else split}" for m in MONTHS]
    rows += [f"{m:%F},Gold" for m in MONTHS]
    assert read(rows, "Date,Ticker,Close", where={"Ticker": whole}).index.equals(MONTHS)
    assets = sl.read_assets(tmp_path / "prices.csv")
    assert {name: len(case["prices"]) for name, case in assets.items()} == {whole: 108, "Gold": 108}


def test_like_names_on_the_same_dates_are_different_series(read, tmp_path):
    rows = [f"{month:%F},{name}" for name in ("GBP", "GBp") for month in MONTHS]
    assert read(rows, "Date,Ticker,Close", where={"Ticker": "GBp"}).iloc[0] == len(MONTHS) + 1.25
    assert list(sl.read_assets(tmp_path / "prices.csv")) == ["GBP", "GBp"]


def test_two_unnamed_series_are_not_blamed_on_one_row(read):
    with pytest.raises(sl.InputError, match=r"108 rows conflict .* several series"):
        read([*MONTHS.strftime("%F")] * 2)
