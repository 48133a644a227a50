"""Several tables in a file, CRSP's signs, and second sessions."""

import pytest

import sweeplab as sl

STACKED = """Returns of two made-up funds.

 Before fees
,North,South
201001,1.5,2.5
201002,-0.5,3.5
201003,0.25,4.5

 Yearly
,North,South
2010,12.0,30.0

 After fees
,North,South
201001,1.4,2.4
201002,-0.6,3.4
201003,0.15,4.4

Copyright 2012
"""
SESSIONS = """Date,Close,Volume
2010-03-01,10.0,5000
2010-03-02,12.0,{}
2010-03-02,10.5,6000
2010-03-03,11.0,7000
"""


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "prices.csv").write_text(text)
        return tmp_path / "prices.csv"

    return save


@pytest.mark.parametrize(
    ("table", "expected"),
    [(None, [1.5, -0.5, 0.25]), (1, [1.4, -0.6, 0.15]), ("after FEES", [1.4, -0.6, 0.15])],
)
def test_one_of_several_tables_is_read_and_the_others_are_named(saved, table, expected):
    series = sl.read_prices(saved(STACKED), column="North", table=table)
    assert series.tolist() == expected
    assert all(title in series.attrs["notes"][0] for title in ("0 (Before fees)", "1 (After fees)"))


def test_tables_may_differ_only_in_their_headers(saved):
    path = saved("Date,Gold\n2010-01,1\n2010-02,2\nDate,Tin\n2010-01,3\n2010-02,4\n")
    tin = sl.read_assets(path, table=1)["prices"]
    assert (tin["prices"].tolist(), tin["source"]) == ([3, 4], "prices.csv: Tin")


@pytest.mark.parametrize(
    ("text", "table", "message"),
    [
        (STACKED, "fees", "Several tables match"),
        (STACKED, 2, r"No table matches 2.*1 \(After fees\)"),
        (STACKED.replace("-0.6", "-O.6"), 1, "row 16"),
        ("Date,North\n2010-01,1\n2010-02,2\n", 1, "one table"),
        # Taking the first page for the whole would lose the rest.
        ("Date,North\n2010-01,1\n2010-02,2\nPage two\nDate,North\n2010-03,3\n", None, "row 4"),
    ],
)
def test_tables_that_are_refused(saved, text, table, message):
    with pytest.raises(sl.InputError, match=message):
        sl.read_prices(saved(text), column="North", table=table)


def test_a_minus_marks_a_midpoint_only_in_crsps_column(saved):
    rows = "7,20100129,OLD,5.5\n7,20100226,OLD,-6.5\n7,20100331,NEW,7.5\n7,20100430,NEW,0\n"
    series = sl.read_prices(saved("PERMNO,date,TICKER,PRC\n" + rows))
    assert series.tolist() == [5.5, 6.5, 7.5]
    assert any("midpoint" in note for note in series.attrs["notes"])
    assert sl.read_prices(saved("PERMNO,date,TICKER,Price\n" + rows)).min() == -6.5


def test_the_session_with_nearly_all_the_volume_gives_the_price(saved):
    series = sl.read_prices(saved(SESSIONS.format(30)))
    assert series.tolist() == [10.0, 10.5, 11.0]
    assert any("volume, from row 3" in note for note in series.attrs["notes"])


@pytest.mark.parametrize(
    "text",
    [
        SESSIONS.format(3000),
        SESSIONS.format(""),
        SESSIONS.format(30) + "2010-03-01,99.0,1\n2010-03-03,98.0,1\n",  # two series
    ],
)
def test_other_conflicts_are_still_refused(saved, text):
    with pytest.raises(sl.InputError, match="has the value"):
        sl.read_prices(saved(text))


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("stacked_tables", {"column": "Food"}, [1.1, 0.5, -0.7, 2.2]),
        ("stacked_tables", {"column": "Food", "table": "Evenly"}, [1.9, 0.1, -1.4, 2.8]),
        ("midpoint_prices", {}, [20.5, 21.25, 20.75, 22.0, 22.5]),
        ("second_session", {}, [50.0, 50.5, 51.25, 52.0]),
    ],
)
def test_reference_cases(reference_data, name, options, expected):
    path = reference_data / f"data/cases/{name}.csv"
    assert sl.read_prices(path, **options).tolist() == expected
