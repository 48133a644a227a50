import json

import numpy as np
import pandas as pd
import pytest

import sweeplab as sl

WILD = [
    "boe_SONIA.csv",
    "bundesbank_EURUSD.csv",
    "ecb_eurofxref_hist.csv",
    "eia_wti_monthly.xls",
    "fed_H10.csv",
    "fred_old_DEXUSEU.csv",
    "french_factors.CSV",
    "investing_SP500_monthly.csv",
    "macrotrends_corn.csv",
    "nasdaq_AMD.csv",
    "oecd_share_prices_long.csv",
    "shiller_ie_data.csv",
    "snb_zimoma.csv",
    "stooq_spx_monthly.csv",
    "worldbank_pink_sheet.csv",
    "yahoo_GDAXI_nulls.csv",
    "yfinance_multiheader_GSPC.csv",
]
NEED_A_COLUMN = ("ecb", "fed_H10", "french", "shiller", "worldbank")


@pytest.fixture(scope="module")
def expected(reference_data):
    return json.loads((reference_data / "data/wild/expected.json").read_text())


@pytest.mark.parametrize("name", WILD)
def test_publishers_files_read_as_expected(reference_data, expected, name):
    facts, path = expected[name], reference_data / "data/wild" / name
    series = sl.read_prices(
        path, column=facts["price_column"], where=facts["row_filter"], sheet=facts.get("sheet")
    )
    assert len(series) == facts["n_distinct_dates"]
    assert [str(day) for day in series.index[[0, -1]].date] == [
        facts["first_date"],
        facts["last_date"],
    ]
    assert series.iloc[[0, -1]].tolist() == pytest.approx(
        [facts["first_value"], facts["last_value"]]
    )
    if name.startswith(NEED_A_COLUMN):
        with pytest.raises(sl.InputError, match="Set column to one of"):
            sl.read_prices(path)
    else:
        assert sl.read_prices(path, where=facts["row_filter"]).equals(series)


def test_a_bad_last_point_is_returned_and_pointed_out(reference_data):
    corn = sl.read_prices(reference_data / "data/wild/macrotrends_corn.csv")
    assert any("spike" in note and "2024-02-10" in note for note in corn.attrs["notes"])


def test_a_table_of_three_frequencies_gives_the_monthly_one(reference_data):
    path = reference_data / "data/restricted/oecd_share_prices.csv"
    unaided = sl.read_prices(path, where={"LOCATION": "AUS"})
    assert "by year or by quarter" in unaided.attrs["notes"][0]
    monthly = sl.read_prices(path, where={"LOCATION": "AUS", "FREQUENCY": "M"})
    assert unaided.equals(monthly)
    assert (np.diff(monthly.index.to_period("M").asi8) == 1).all()


def test_shillers_workbook_and_its_csv_copy_agree(reference_data):
    workbook = sl.read_prices(reference_data / "data/restricted/shiller_ie_data.xls", column="P")
    text = sl.read_prices(reference_data / "data/open/shiller_sp500.csv", column="SP500")
    np.testing.assert_allclose(workbook[:"2014"], text[:"2014"], atol=0.006)
    assert workbook[:"2014"].index.equals(text[:"2014"].index)


def test_the_prepared_shiller_series_matches_the_reference(reference_data, chiarella_reference):
    path, expected = reference_data / "data/open/shiller_sp500.csv", chiarella_reference["series"]
    real = sl.monthly_prices(
        sl.read_prices(path, column="SP500"),
        deflator=sl.read_prices(path, column="Consumer Price Index"),
        exclude=[(2015, None)],
    )
    logs, grid = np.log(real.to_numpy()), np.linspace(-1, 1, len(real))
    residual = logs - np.polynomial.Legendre.fit(grid, logs, expected["order"])(grid)
    assert len(real) == expected["n_prices"]
    np.testing.assert_allclose(
        [logs[0], logs[-1], *residual[:3], residual[-1], residual.std()],
        [
            expected["log_real_first"],
            expected["log_real_last"],
            *expected["dedrifted_first3"],
            expected["dedrifted_last"],
            expected["sd"],
        ],
        rtol=0,
        atol=1e-10,
    )


def test_every_open_file_reads_as_pandas_reads_it(reference_data):
    for path in (reference_data / "data/open").glob("*.csv"):
        table = pd.read_csv(path, index_col=0, parse_dates=True)
        where = {"Country": "Japan"} if "Country" in table else None
        column = (table[table.Country == "Japan"] if where else table).iloc[:, -1].dropna()
        series = sl.read_prices(path, column=column.name, where=where)
        assert series.index.equals(column.index)
        np.testing.assert_allclose(series, column, rtol=1e-14)


@pytest.mark.parametrize("name", ["investing_SP500_monthly.csv", "shiller_ie_data.csv"])
def test_a_copy_saved_by_a_german_spreadsheet_reads_the_same(
    reference_data, expected, tmp_path, name
):
    original, copy = reference_data / "data/wild" / name, tmp_path / name
    cells = pd.read_csv(original, header=None, dtype=str, keep_default_na=False)
    cells = cells.map(lambda cell: cell.translate(str.maketrans(".,", ",.")))
    cells.to_csv(copy, sep=";", header=False, index=False, encoding="utf-16", lineterminator="\r\n")
    column = expected[name]["price_column"]
    assert sl.read_prices(copy, column=column).equals(sl.read_prices(original, column=column))
