import datetime
import gzip
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

import sweeplab as sl
from sweeplab.prices.reading import containers

DAYS = ["2020-01-30", "2020-01-31", "2020-02-03"]
MONTHS = ["2019-12-01", "2020-01-01", "2020-02-01"]


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", **options):
        path = tmp_path / "prices.csv"
        path.write_bytes(text.encode(encoding))
        return sl.read_prices(path, **options)

    return read


def table(dates=DAYS, values=(1.5, 2.5, 3.5), header="Date;Price"):
    return "\n".join([header, *(f"{d};{v}" for d, v in zip(dates, values, strict=True))])


def days(series):
    return [str(day) for day in series.index.date]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("30/01/2020|31/01/2020|03/02/2020", DAYS),
        ("1/30/20|1/31/20|2/3/20", DAYS),
        ("30JAN2020|31JAN2020|03FEB2020", DAYS),
        ("Thursday, January 30, 2020|Friday, January 31st, 2020|Monday, February 3, 2020", DAYS),
        ("30. Januar 2020|31. Januar 2020|3. Februar 2020", DAYS),
        ("30 janv. 2020|31 janv. 2020|3 févr. 2020", DAYS),
        ("2020年1月30日|2020年1月31日|2020年2月3日", DAYS),
        ("20200130|20200131|20200203", DAYS),
        ("20200130.0|20200131.0|20200203.0", DAYS),
        ("2020013016|2020013116|2020020316", DAYS),
        ("30012020|31012020|3022020", DAYS),
        ("20200130 170000|20200131 170000|20200203 170000", DAYS),
        ("30.1.2020 16.00.00|31.1.2020 16.00.00|3.2.2020 16.00.00", DAYS),
        ("122019|012020|022020", MONTHS),
        ("2019.917|2020|2020.083", MONTHS),
        ("2019.96|2020.04|2020.13", MONTHS),
        ("9-Dec|10-Jan|10-Feb", ["2009-12-01", "2010-01-01", "2010-02-01"]),
        ("Jan\xa030,\xa02020|Jan 31, 2020 4:00\u202fPM|Feb 3, 2020", DAYS),
        ("43860|43861|43864", DAYS),
        ("1580342400|1580428800|1580688000", DAYS),
        ("|".join(f"{day} 00:00:00+09:00" for day in DAYS), DAYS),
        ("1/30/2020 4:00 PM|1/31/2020 4:00 PM|2/3/2020 1:00 PM", DAYS),
        ("2019M12|2020M01|2020M02", MONTHS),
        ("201912|202001|202002", MONTHS),
        ("Dec-19|Jan-20|Feb-20", MONTHS),
        ("2019 DEC|2020 JAN|2020 FEB", MONTHS),
        ("12/2019|1/2020|2/2020", MONTHS),
        ("2019.12|2020.1|2020.2", MONTHS),
        ("1871.09|1871.1|1871.11", ["1871-09-01", "1871-10-01", "1871-11-01"]),
        ("1871,09|1871,1|1871,11", ["1871-09-01", "1871-10-01", "1871-11-01"]),
        ("1899-12-31|1/31/1900|2/28/1900", ["1899-12-31", "1900-01-31", "1900-02-28"]),
    ],
)
def test_date_formats(read, written, meant):
    assert days(read(table(written.split("|")))) == meant


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("1,5|2|1.234,5", [1.5, 2, 1234.5]),
        ("$999.50|$1,000|-$2.00", [999.5, 1000, -2]),
        ("1 234,5 €|999 €|1\u202f000 €", [1234.5, 999, 1000]),
        ("CHF 1'234.5|CHF 2|CHF 3", [1234.5, 2, 3]),
        ("(1.5)|−2.5|1E+03", [-1.5, -2.5, 1000]),
        ("1,23,456.5|1|2", [123456.5, 1, 2]),
        ("41 546,017|41 424,895|40 320,040", [41546.017, 41424.895, 40320.04]),
        ("0,123|1,234|2,345", [0.123, 1.234, 2.345]),
    ],
)
def test_number_formats(read, written, meant):
    assert read(table(values=written.split("|"))).tolist() == meant


@pytest.mark.parametrize("marker", ["", ".", "…", "#N/A", "#N/A N/A", "null", "ND", "n.a.", "-"])
def test_a_missing_value_is_skipped_and_counted(read, marker):
    series = read(table(values=[1.5, marker, 3.5]))
    assert series.tolist() == [1.5, 3.5]
    assert "Skipped 1 of 3" in series.attrs["notes"][0]


def test_further_markers_of_missing_values(read):
    text = table(values=["-99.990", "Holiday", 3.5])
    assert read(text, missing=[-99.99, "holiday"]).tolist() == [3.5]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_windows_encodings(read, encoding):
    rows = (f"{day}\t9\t{price}" for day, price in zip(DAYS, ["£1,5", "…", "£3,5"], strict=True))
    series = read("\r\n".join(["Date\tOuverture\tClôture", *rows]), encoding)
    assert (series.name, series.tolist()) == ("Clôture", [1.5, 3.5])


@pytest.mark.parametrize("written", ["%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%y/%m/%d"])
def test_the_regularly_spaced_reading_wins(read, written):
    months = pd.date_range("2001-01-01", periods=60, freq="MS")
    assert read(table(months.strftime(written), range(1, 61))).index.equals(months)


@pytest.mark.parametrize("step", [1, -1])
def test_two_digit_years_run_back_over_centuries(read, step):
    months = pd.date_range("1871-01-01", "2020-12-01", freq="MS")
    assert read(table(months.strftime("%b-%y")[::step], range(1800))).index.equals(months)


def test_two_digit_years_never_land_in_the_future(read):
    year = datetime.date.today().year + 2
    series = read(table([f"{month}-{year % 100}" for month in ("Jan", "Feb", "Mar")]))
    assert set(series.index.year) == {year - 100}


AMBIGUOUS = table(["01/01/2020", "01/02/2020", "01/03/2020"])
LONG = "Date,Ticker,Close\n2020-01,A,1\n2020-01,B,5\n2020-02,A,2\n2020-02,B,6\n"
PAIRS = "Date,A,Date,B\n2020-01,1,2020-05,5\n2020-02,2,2020-06,6\n"


@pytest.mark.parametrize(
    ("text", "message", "options", "values"),
    [
        (AMBIGUOUS, "row 3.*date_order='dmy'", {"date_order": "dmy"}, [1.5, 2.5, 3.5]),
        (table(values=["1,234", 2, 3]), "row 2.*decimal=','", {"decimal": ","}, [1.234, 2, 3]),
        (table(values=["1.234", 2, 3]), "row 2.*decimal='.'", {"decimal": ","}, [1234, 2, 3]),
        ("Date,P\n2020-01,998\n2020-02,1.002", "row 3.*decimal", {"decimal": ","}, [998, 1002]),
        (LONG, r"row 3.*row 2.*where=\{'Ticker': 'A'\}", {"where": {"Ticker": "B"}}, [5, 6]),
        ("Date,A,B\n2020-01,1,5\n2020-02,2,6", "column to one of 'A', 'B'", {"column": 2}, [5, 6]),
        (PAIRS, "date_column", {"date_column": 2, "column": "B"}, [5, 6]),
        (table(values=[1.5, "x", 3.5]), r"row 3.*missing=\['x'\]", {"missing": "x"}, [1.5, 3.5]),
    ],
)
def test_a_refusal_names_the_argument_that_settles_it(read, text, message, options, values):
    with pytest.raises(sl.InputError, match=rf"prices\.csv.*{message}"):
        read(text)
    assert read(text, **options).tolist() == values


FOUR = "2020-01-31,1\n2020-02-29,2\n2020-03-31,3\n2020-04-30,4\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("Date,Price\n", "No column holds"),
        ("Date,Price\n2020-01-31,\n2020-02-29,\n", "No column beside the dates"),
        ("<html><table><tr><td>2020-01-31</td></tr>", "web page"),
        (f"Date,Price\n2019-1O-31,9\n{FOUR}", "row 2.*not a date"),
        (f"Date,Price\nn/a,9\n{FOUR}", "row 2.*not a date"),
        (f"Date,Price\n2019-12-31,oops\n{FOUR}", "row 2.*not a number"),
        (f"Date,Price\n{FOUR}2020-05-3l,5", "row 6.*not a date"),
        (f"Date,Price\n{FOUR},5", "row 6.*date is empty"),
        (f"Date,Price\n{FOUR}2020-06-31,5", "row 6.*not a date"),
        (f"Date,Price\n{FOUR}31/05/2020,5", "row 6.*not a date"),
        (f"Date,Price\n{FOUR}2020-05-31,inf", "row 6.*not a number"),
        (f"Date,Price\n{FOUR}2020-05-31,1,234.5", "row 6.*3 fields"),
        (f"Date,Price\n{FOUR}2020-04-30,5", "row 6.*row 5"),
        (f"Date,Price\n{FOUR}Silver\n2020-05-31,5", "row 6.*not a date"),
        (f"Date,Price\n{FOUR}\nLater\nMay 2020,5", "row 8.*outside the table"),
        (
            f'Date,Price\n{FOUR}2020-05-31,5,"a\n2020-06-30,6\n2020-07-31,7,b"',
            "row 6.*never closed",
        ),
        (f'Date,Price\n{FOUR}"2020-05-31,5\n2020-06-30,6\n2020-07-31,7\n', "row 6.*never closed"),
        ("Date,Close,Note\n2020-01,1,\n2020-02,2,\n2020-03,3,\n2020-04,1,234,", "row 5.*4 fields"),
        ("Open,Close\n2020-01-31,1,2\n2020-02-29,3,4\n", "row 2.*3 fields"),
        ("Date,Price\n2020-01,1,5\n2020-02,2,5\n", "row 2.*3 fields"),
        ("Trade Date Close Volume\n2020-01 1 7\n2020-02 2 8\n", "Spaces cannot"),
        ("Date,Close,Volume\n2020-01,,7\n2020-02,,8\n", "No column is plainly"),
        ("Date,Open,Close\n2020-01,1,\n2020-02,2,\n", "No column is plainly"),
        (
            "Date,Ticker,Close\n2020-01,A,1\n2020-02,A,2\n2020-03,B,7\n2020-04,B,8",
            "different names",
        ),
        (f"Date,Price\n{FOUR}2020,5", "row 6.*not a date"),
        ("Date,Close,Close\n2020-01,1,2\n2020-02,1,3", r"'#1' \(Close\), '#2'"),
        (table(values=["$1.5", "€2.5", "$3.5"]), "row 3.*unit changes"),
        (table(values=["1.5", "2,5", "3.5"]), "row 3.*not a number"),
        (table(["2020Q1", "2020Q2", "2020Q3"]), "quarterly"),
        (table(["2019.4", "2020.1", "2020.2"]), "quarterly"),
        (table(["2018", "2019", "2020"]), "yearly"),
    ],
)
def test_faulty_files_are_refused(read, text, message):
    with pytest.raises(sl.InputError, match=rf"prices\.csv.*{message}"):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        FOUR,
        f"My prices\n2024-05-01\n\nDate,Gold\n{FOUR}\nSource: a bank\n2024-05-01\n",
        f"sep=,\nDate,Gold\n{FOUR}Total,10\n",
        f"Date,Gold\n{FOUR}\nDate,Gold\n{FOUR}",
        FOUR.replace(",", "    "),
        f"Start,1/1/2020\nEnd,4/30/2020\n\nDate,PX_LAST\n{FOUR}",
        f"Title,CPI\n2020,9\n2020 Q1,8\n{FOUR}",
        pytest.param(f"Date,Gold\n{FOUR}" + ",\n" * 100_000, id="padded with empty rows"),
        "DATE,PERIOD,Gold\n" + "".join(f"2020-0{i}-28,2020M0{i},{i}\n" for i in range(1, 5)),
        ",Date,Gold\n" + "".join(f"{i},{row}\n" for i, row in enumerate(FOUR.split())),
        "Close,Adj Close,Date\n" + "".join(f"9,{i},2020-0{i}\n" for i in range(1, 5)),
        "Year,Month,Gold\n2020,1,1\n2020,2,2\n2020,3,3\n2020,4,4\n",
        "Name,2020-01,2020-02,2020-03,2020-04\nGold,1,2,3,4\n",
        'Date,Gold,Note\n2020-01,1,"two\nlines"\n2020-02,2,\n2020-03,3\n2020-04,4,,,\n',
    ],
)
def test_layouts(read, text):
    series = read(text)
    assert series.tolist() == series.index.month.tolist() == [1, 2, 3, 4]


def test_prices_that_look_like_dates_stay_prices(read):
    assert read("Price,Date\n2020.01,20200130\n2020.02,20200131").tolist() == [2020.01, 2020.02]


def test_times_are_kept_only_where_a_day_has_several(read):
    series = read("Time,Last\n1/31/2020 1:00 PM,2\n1/31/2020 12:30 AM,1\n2/3/2020 12:00 PM,3")
    assert series.index.strftime("%d %H:%M").tolist() == ["31 00:30", "31 13:00", "03 12:00"]


def test_a_non_positive_month_end_is_traced_to_its_row(read):
    with pytest.raises(sl.InputError, match=r"prices\.csv.*2020-05 \(row 6\) is 0.*exclude"):
        sl.monthly_prices(read(f"Date,Price\n{FOUR}2020-05-31,0\n"))


def test_quarterly_dates_are_traced_to_their_file(read):
    with pytest.raises(sl.InputError, match=r"prices\.csv.*quarterly"):
        sl.monthly_prices(read(table(["2020-03-31", "2020-06-30", "2020-09-30"])))


@pytest.fixture
def frame():
    return pd.DataFrame({"Gold": [1.234, 2.345, 3.456]}, pd.DatetimeIndex(DAYS, name="Date"))


@pytest.mark.parametrize(
    "save",
    [
        lambda frame, path: frame.to_parquet(path),
        lambda frame, path: frame.tz_localize("Asia/Tokyo").to_parquet(path),
        lambda frame, path: frame.to_period("D").astype("float32").to_parquet(path),
        lambda frame, path: frame.reset_index().iloc[[2, 0, 1]].to_parquet(path),
        lambda frame, path: frame.to_excel(path, startrow=3, startcol=2),
        lambda frame, path: frame.to_csv(path, compression="zip"),
        lambda frame, path: frame.to_csv(path, compression="gzip"),
    ],
)
def test_the_contents_decide_the_kind_of_file(tmp_path, frame, save):
    save(frame, tmp_path / "prices.xlsx")
    series = sl.read_prices(tmp_path / "prices.xlsx")
    assert (days(series), series.tolist()) == (DAYS, frame.Gold.tolist())


def test_sheets(tmp_path, frame):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame().to_excel(book, sheet_name="Blank")
        frame.to_excel(book, sheet_name="Gold")
        (2 * frame).to_excel(book, sheet_name="Twice")
    with pytest.raises(sl.InputError, match=r"Set sheet to one of 'Gold', 'Twice'\."):
        sl.read_prices(path)
    with pytest.raises(sl.InputError, match="Did you mean 'Twice'"):
        sl.read_prices(path, sheet="Twise")
    np.testing.assert_array_equal(sl.read_prices(path, sheet="Twice"), 2 * frame.Gold)


def test_one_far_cell_is_refused_before_the_sheet_is_filled(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "Date", 1
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(sl.InputError, match="limits are 20,000,000 cells"):
        sl.read_prices(tmp_path / "far.xlsx")


def test_the_size_limit_applies_after_unpacking(tmp_path, monkeypatch):
    monkeypatch.setattr(containers, "MAX_BYTES", 10**6)
    data = FOUR.encode() * 30_000
    (tmp_path / "a.csv").write_bytes(data)
    (tmp_path / "a.gz").write_bytes(gzip.compress(data))
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", data)
    for name in ("a.csv", "a.gz", "a.zip"):
        with pytest.raises(sl.InputError, match="limit of 1 MB"):
            sl.read_prices(tmp_path / name)


@pytest.mark.parametrize("start", [b"PK\x03\x04", b"PAR1", b"\x1f\x8b", b"\xd0\xcf\x11\xe0", b""])
def test_damaged_files_are_refused(tmp_path, start):
    (tmp_path / "broken").write_bytes(start + bytes(range(256)) * 4)
    with pytest.raises(sl.InputError, match="broken"):
        sl.read_prices(tmp_path / "broken")
