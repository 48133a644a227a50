"""Fractional quotes, other eras, tables by year and month, and numbers next to the table."""

import calendar

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sweeplab as sl

MONTHS = pd.date_range("2018-01-01", periods=34, freq="MS")
DAYS = pd.bdate_range("2019-12-02", "2020-03-02")
LEVELS = np.arange(100.5, 300)
PRICES = pd.Series(LEVELS[:34], MONTHS)
CLEAN = PRICES.to_csv(header=False, lineterminator="\n")


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("notations") / "prices.csv"

    def read(text, **options):
        path.write_text(text, encoding="utf-8")
        return sl.read_prices(path, **options)

    return read


def table(dates=MONTHS.date, values=LEVELS):
    return "Date,Close\n" + "".join(f"{d},{v}\n" for d, v in zip(dates, values, strict=False))


def assert_prices(series):
    assert series.index.equals(MONTHS)
    assert series.tolist() == PRICES.tolist()


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("101'16 99'08 102", [101.5, 99.25, 102]),
        ("101-16+ 99-08¼ 102-00", [101 + 16.5 / 32, 99 + 8.25 / 32, 102]),
        ("101-165 99-087 102-002", [101 + 16.5 / 32, 99 + 8.75 / 32, 102 + 0.25 / 32]),
        ("101-164 99-087 102-005", [101 + 16.5 / 32, 99 + 8.875 / 32, 102 + 0.625 / 32]),
        ("450'2 1451'6 449'0", [450.25, 1451.75, 449]),
        ("11'160 11'485 10'910", [11160, 11485, 10910]),
    ],
)
def test_fractional_quotes(read, written, meant):
    assert read(table(values=written.split())).tolist() == meant


@given(st.lists(st.integers(60 * 32, 180 * 32), min_size=2, max_size=30), st.sampled_from("'’-"))
def test_any_32nds_come_back(read, ticks, mark):
    written = [f"{n // 32}{mark}{n % 32:02d}" for n in ticks]
    assert (32 * read(table(values=written))).tolist() == ticks


def test_32nds_that_could_be_thousands_need_the_argument(read):
    text = table(values=["112'160", "112'085"])
    with pytest.raises(sl.InputError, match=r"row 2.*32nds, or thousands"):
        read(text)
    assert read(text, decimal="'").tolist() == [112.5, 112 + 8.5 / 32]
    assert read(text, decimal=".").tolist() == [112160, 112085]


@pytest.mark.parametrize("written", ["%d/%m/{}", "{}-%m-%d", "{}%m%d", "%d %b {}"])
def test_buddhist_years_with_a_leap_day(read, written):
    days = pd.date_range("2019-12-20", "2020-03-02")
    assert read(table([d.strftime(written.format(d.year + 543)) for d in days])).index.equals(days)


@pytest.mark.parametrize("written", ["{}-%m", "%b {}", "%m/{}"])
def test_buddhist_months(read, written):
    assert_prices(read(table([d.strftime(written.format(d.year + 543)) for d in MONTHS])))


def in_utc(dates, zone):
    return dates.tz_localize(zone).tz_convert("UTC")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table(values=["101'16"] * 9 + ["101'46"]), "row 11.*not a price in 32nds"),
        (table(values=[101, 102, "10-15"]), "row 4.*not a number"),
        (table(values=[f"{95 + i // 4}.{7 * i % 32:02d}" for i in range(34)]), "32nds"),
        (table(values=["1.5%", "0.016", "1.7%"]), "row 3.*unit changes"),
        (table([f"{d:%d/%m}/{d.year - 1957}" for d in DAYS]), "Buddhist era"),
        (table([f"{d.year - 621}/{d:%m/%d}" for d in MONTHS]), "another calendar"),
        (table([f"{d.year + 3760}/{d:%m/%d}" for d in MONTHS]), "another calendar"),
        (table([*MONTHS.date[:-1], "2202-10-01"]), "row 35.*year seems wrong"),
        (table(["2008-01-01", *MONTHS.date[1:]]), "row 2.*year seems wrong"),
        (table(in_utc(MONTHS, "Europe/Berlin")), "start of 2018-01-01 in another time zone"),
        (table(in_utc(DAYS, "Asia/Tokyo").as_unit("s").asi8), "start of 2019-12-02"),
        (f"Date,Close\n{CLEAN}Latest,135\n", "row 36.*'Latest' is not a date"),
        (f"Date,Close\n{CLEAN}\nProvisional\nNovember,134.5\n", "row 38.*not a date"),
        (f"Date,Close\nStart,100\n{CLEAN}", "row 2.*not a date"),
        (f",99.5\n{CLEAN}", "row 1.*date is empty"),
        ("Date,Close,Dividend\n2020-01,,1\n2020-02,,2\n", "No column is plainly"),
        ("Date,Prev.Close,LTP\n2020-01,1,2\n2020-02,2,3\n", "No column is plainly"),
        ("Date,ZN,Trades\n2020-01,101-16,7\n2020-02,101-08,9\n", "No column is plainly"),
    ],
    ids=lambda text: text[-30:],
)
def test_what_could_be_misread_is_refused(read, text, message):
    with pytest.raises(sl.InputError, match=rf"prices\.csv.*{message}"):
        read(text)


def test_closing_times_in_utc_and_a_late_last_quote_are_kept(read):
    closes = in_utc(DAYS + pd.Timedelta(hours=16), "America/New_York")
    assert read(table(closes)).index.equals(DAYS)
    assert len(read(table([*MONTHS.date, "2023-05-17"]))) == 35


@pytest.mark.parametrize(
    ("above", "below"),
    [
        ("Date,Close\n", "\nAverage,117\nMin,100.5\nMax,133.5\nNumber of months,34\n"),
        ("Date,Close\n", "Yhteensä,3978\n"),
        ("Date,Close\n", "\nBy year\n2018,106\n2019,118\n"),
        ("Date,Close\n", "\nStatistic,Value\nLatest,133.5\n"),
        ("Latest,133.5\nDate,Close\nMultiplier:,100\n", ""),
        ("Päivä,101\n", ""),
    ],
)
def test_summaries_and_metadata_are_left_out(read, above, below):
    assert_prices(read(above + CLEAN + below))


@pytest.fixture
def by_year():
    return PRICES.groupby([MONTHS.year.rename("Year"), MONTHS.month]).first().unstack()


def named(by_year):
    return by_year.rename(columns=dict(enumerate(calendar.month_abbr)))


@pytest.mark.parametrize(
    "write",
    [
        lambda t: t.to_csv(),
        lambda t: named(t)[::-1].to_csv(sep=";", decimal=","),
        lambda t: t.rename(columns="M{:02d}".format).rename_axis(None).to_csv(),
        lambda t: "Series Id:,X\nYears:,2018\n\n" + named(t).assign(Annual=7, HALF1=8).to_csv(),
        lambda t: named(t).to_csv() + "Average" + ",110" * 12 + "\n\nSource: an office\n",
        lambda t: named(t).T.to_csv(),
        lambda t: named(t).reset_index().astype(float).sort_index(axis=1).to_csv(index=False),
        lambda t: t.T.rename_axis("Month").to_csv(),
        lambda t: named(t).stack().to_csv(header=False),
        lambda t: (
            t.assign(x=7).set_axis([f"M{m:02d}" for m in range(1, 14)], axis=1).stack().to_csv()
        ),
    ],
)
def test_tables_by_year_and_month(read, by_year, write):
    assert_prices(read(write(by_year)))


def test_a_workbook_of_several_series_by_year_and_month(tmp_path, by_year):
    both = pd.concat({"A": named(by_year), "B": 2 * named(by_year)}, names=["Series"])
    both.reset_index().to_excel(tmp_path / "book.xlsx", index=False, startrow=2)
    assert_prices(sl.read_prices(tmp_path / "book.xlsx", where={"Series": "A"}))
    assert sl.read_assets(tmp_path / "book.xlsx")["B"]["prices"].tolist() == (2 * PRICES).tolist()


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda t: t.to_csv().replace("115.5", "oops"), "row 3.*'oops'"),
        (lambda t: t.T.to_csv().replace("115.5", "oops"), "column 3.*'oops'"),
        (lambda t: t.to_csv().replace("115.5", "1,115.5"), "row 3.*14 fields"),
        (lambda t: t.to_csv().replace("2020", ""), "row 4.*date is empty"),
        (lambda t: t.to_csv().replace("2020", "Now"), "row 4.*not a date"),
        (lambda t: t.to_csv(sep=" ").replace("100.5", ""), "row 2.*Spaces"),
        (lambda t: t.iloc[:, np.roll(range(12), 9)].to_csv(), "fiscal or crop year"),
    ],
)
def test_faults_in_such_tables_are_placed_in_the_file(read, by_year, write, message):
    with pytest.raises(sl.InputError, match=message):
        read(write(named(by_year)))


def test_contract_months_stay_columns(read):
    rows = (f"{d:%F},{d.year}" + f",{price}" * 12 for d, price in PRICES.items())
    header = ",".join(["Date", "Year", *np.roll(calendar.month_abbr[1:], 3)])
    assert_prices(read("\n".join([header, *rows]), column="Mar"))


def test_lines_that_a_spreadsheet_left_in_one_cell(read, tmp_path):
    lines = pd.DataFrame({"Date,Close": CLEAN.split()})
    assert_prices(read(lines.to_csv(index=False)))
    lines.to_excel(tmp_path / "book.xlsx", index=False)
    assert_prices(sl.read_prices(tmp_path / "book.xlsx"))
