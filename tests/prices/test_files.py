import numpy as np
import pandas as pd
import pytest

import sweeplab as sl

MONTHS = pd.date_range("2000-01-31", periods=36, freq="ME", name="Date")
LEVELS = 100 * np.exp(np.random.default_rng(0).normal(0, 0.03, (36, 3)).cumsum(axis=0))
TABLE = pd.DataFrame(LEVELS, MONTHS, ["Gold", "Oil", "CPI"])
ASSETS = TABLE[["Gold", "Oil"]]
REAL = ASSETS.mul(TABLE.CPI.iloc[-1] / TABLE.CPI, axis=0)


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    base = tmp_path_factory.mktemp("study")
    TABLE.to_csv(base / "wide.csv")
    ASSETS.rename_axis(columns="Ticker").stack().rename("Close").to_csv(base / "long.csv")
    ASSETS.rename_axis(columns="Stuff").stack().rename("Amount").to_csv(base / "vague.csv")
    pd.concat({"Close": ASSETS, "Open": 2 * ASSETS}, axis=1).to_csv(base / "stacked.csv")
    (base / "folder").mkdir()
    TABLE.Gold.to_csv(base / "folder/Gold.csv.gz")
    TABLE.Oil.to_excel(base / "folder/Oil.xlsx")
    TABLE.CPI.to_csv(base / "folder/cpi.csv")
    (base / "folder/~$Oil.xlsx").write_text("a lock file")
    return base


def assert_prices(cases, expected):
    assert list(cases) == list(expected)
    for label, case in cases.items():
        assert case["prices"].index.equals(expected[label].index)
        np.testing.assert_allclose(case["prices"], expected[label], rtol=1e-14)


@pytest.mark.parametrize(
    ("path", "options"),
    [
        ("wide.csv", {"columns": ["Gold", 2]}),
        ("wide.csv", {"only": ["Gold", "Oil"]}),
        ("long.csv", {}),
        ("vague.csv", {"by": "Stuff"}),
        ("stacked.csv", {}),
        (["folder/Gold.csv.gz", "folder/Oil.xlsx"], {}),
        (
            {"Gold": "wide.csv", "Oil": "long.csv"},
            {"column": {"Gold": "Gold"}, "where": {"Oil": {"Ticker": "Oil"}}},
        ),
    ],
)
def test_every_arrangement_gives_the_same_assets(base, path, options):
    cases = sl.read_assets(path, base=base, asset_class="commodity", **options)
    assert_prices(cases, ASSETS)
    assert set(cases.fields) - cases.optional == {"prices"}
    assert (cases["Oil"]["asset_class"], cases["Oil"]["real"]) == ("commodity", False)


@pytest.mark.parametrize(
    ("path", "deflator"),
    [
        ("wide.csv", "CPI"),
        ("folder", "folder/cpi.csv"),
        ("long.csv", {"file": "wide.csv", "column": "CPI"}),
        ("long.csv", TABLE.CPI),
    ],
)
def test_a_deflator_is_applied_and_is_no_asset(base, path, deflator):
    cases = sl.read_assets(path, base=base, deflator=deflator)
    assert_prices(cases, REAL)
    assert cases["Gold"]["real"]


def test_a_deflator_in_the_same_file_may_be_named_by_that_file(base):
    assert_prices(
        sl.read_assets(
            base / "wide.csv", base=base, deflator={"file": "wide.csv", "column": "CPI"}
        ),
        REAL,
    )


def test_settings_per_asset(base):
    cases = sl.read_assets(
        base / "wide.csv",
        asset_class={"Gold": "currency", "Oil": "commodity"},
        deflator={"Oil": "CPI"},
        exclude={"Gold": [[2000, 2000]]},
    )
    assert_prices(cases, {"Gold": ASSETS.Gold["2001":], "Oil": REAL.Oil})
    assert [case["asset_class"] for case in cases.values()] == ["currency", "commodity"]


def test_dividends_are_deflated_and_spliced_with_their_prices(base):
    options = {"dividends": "Oil", "deflator": "CPI", "exclude": [(2001, 2001)]}
    case = sl.read_assets(base / "wide.csv", **options)["wide"]
    expected = (TABLE.Oil / TABLE.Gold)[case["prices"].index]
    np.testing.assert_allclose(case["dividends"] / case["prices"], expected)


def test_returns_are_compounded(tmp_path):
    (100 * ASSETS.pct_change()).to_csv(tmp_path / "returns.csv")
    cases = sl.read_assets(tmp_path / "returns.csv", kind="percent_returns")
    assert_prices(cases, 100 * ASSETS / ASSETS.iloc[0])


def test_assets_of_different_spans_feed_a_sweep(tmp_path):
    ASSETS.assign(Oil=ASSETS.Oil["2002":]).to_csv(tmp_path / "wide.csv")
    grid = {"asset": sl.read_assets(tmp_path / "wide.csv", asset_class="commodity")}
    cube = sl.sweep(lambda prices: {"months": len(prices)}, grid, workers=1)
    assert cube.months.to_series().to_dict() == {"Gold": 36, "Oil": 12}


@pytest.mark.parametrize(
    ("path", "options", "message"),
    [
        ("none.csv", {}, "no such file"),
        ("wide.csv", {"asset_class": "comodity"}, "Did you mean 'commodity'"),
        ("long.csv", {"asset_class": {"Gold": "index"}}, "no class for 'Oil'"),
        ("long.csv", {"exclude": {"Gld": []}}, "Did you mean 'Gold'"),
        ("long.csv", {"deflator": {"file": "wide.csv", "colum": "CPI"}}, "Did you mean 'column'"),
        ("long.csv", {"deflator": "cpi.csv"}, r"cpi\.csv: There is no such file"),
        ("long.csv", {"sheet": 3}, "no sheets"),
        ("vague.csv", {}, "by='Stuff'"),
        ("wide.csv", {"decimal": {"Gold": ","}}, "once for"),
        ("folder", {"columns": ["Gold"]}, "use column"),
        (["wide.csv", "folder/../wide.csv"], {}, "labelled 'wide'"),
    ],
)
def test_refusals(base, path, options, message):
    with pytest.raises(sl.InputError, match=message):
        sl.read_assets(path, base=base, **options)
