"""Many assets in one go, of which some are bad."""

import numpy as np
import pandas as pd
import pytest

import sweeplab as sl
from tests.prices.test_splits import unadjusted, walk


@pytest.fixture
def universe(tmp_path):
    table = pd.DataFrame({name: walk(seed=i) for i, name in enumerate("ABCDEFG")})
    table.loc["1995-06", "A"] = -1
    table.loc[:"2007", "C"] = np.nan
    table.loc["2003":, "D"] = np.nan
    table.loc["2003":, "E"] = table.E["2002-12-31"]
    table.loc[:"1991", "F"] = table.loc["2003":, "F"] = 0
    table.loc["1995":"1999", "G"] = 50
    table.to_csv(tmp_path / "wide.csv")
    return tmp_path / "wide.csv"


def test_a_bad_asset_keeps_its_label_and_its_reason(universe):
    cases = sl.read_assets(universe, asset_class="stock")
    assert list(cases) == list("ABCDEFG")
    assert list(cases.failures) == list(cases.select(["A", "B"]).failures) == ["A"]
    with pytest.raises(sl.InputError, match=r"1995-06 \(row 67\) is -1"):
        cases["A"]["prices"]
    with pytest.raises(sl.InputError, match="1995-06"):
        sl.read_assets(universe, only=["A"])


def test_padding_after_a_delisting_is_dropped(universe):
    cases = sl.read_assets(universe, asset_class="stock")
    assert [cases[name]["priced_until"] for name in "BDEF"] == ["2009-12", *["2002-12"] * 3]
    np.testing.assert_allclose(cases["F"]["prices"], walk(seed=5)["1992":"2002"])
    assert "delisting" in cases["E"]["prices"].attrs["notes"][-1]
    assert sl.read_assets(universe, asset_class="currency")["E"]["priced_until"] == "2009-12"


@pytest.mark.parametrize("asset_class", ["stock", "crypto"])
def test_bad_assets_fail_their_own_cells_and_the_rest_run(universe, asset_class):
    cases = sl.read_assets(universe, asset_class=asset_class)
    cube = sl.sweep(sl.calibrate, {"asset": cases, "draws": 200}, workers=1)
    failures = cube.failure.to_series()
    assert list(failures[failures != ""].index) == ["A", "C", "G"]
    for name, reason in {"A": "is -1", "C": "series has 24", "G": "pegged"}.items():
        assert reason in failures[name]
    alone = sl.calibrate(cases["D"]["prices"], asset_class=asset_class, draws=200)
    assert cube.latest_mispricing.sel(asset="D") == alone.latest_mispricing
    assert cube.mispricing_filtered.sel(asset="D").count() == 156


def test_what_no_asset_passes_is_refused_before_any_work(universe):
    with pytest.raises(sl.InputError, match="too few for drift_order"):
        sl.sweep(sl.calibrate, {"asset": sl.read_assets(universe), "drift_order": 500}, workers=1)


def months(prices, step=1):
    return {"months": len(prices) // step}


def test_a_corrected_file_is_computed_on_the_next_run(tmp_path):
    (folder := tmp_path / "prices").mkdir()
    walk().to_csv(folder / "good.csv")
    (folder / "bad.csv").write_text("<html>Too many requests</html>")

    def run():
        grid = {"step": [1, 2], "asset": sl.read_assets(folder)}
        return sl.sweep(months, grid, store=tmp_path / "cube.zarr", workers=1).sel(step=2)

    assert "web page" in str(run().failure.sel(asset="bad").values)
    walk(100).to_csv(folder / "bad.csv")
    assert run().months.to_series().to_dict() == {"bad": 50, "good": 120}


def test_a_split_neither_inflates_the_noise_nor_makes_a_confident_mispricing():
    clean = sl.calibrate(walk())
    split = sl.calibrate(unadjusted(walk(), {"1996-09": 2, "2009-10": 3}))
    assert split.sigma_n == pytest.approx(float(clean.sigma_n), rel=1e-6)
    assert split.latest_mispricing_low < -np.log(3) < 0 < split.latest_mispricing_high
    assert "split in 1996-09 (2-for-1), 2009-10 (3-for-1)" in split.verdict.item()
    assert not clean.split_like


def test_a_commodity_has_crashes_and_no_splits():
    crude = sl.assets("bundled")["CRUDE"]  # it lost a third on 17 January 1991
    assert "split" not in str([crude.keys(), crude["prices"].attrs])
    fit = sl.calibrate(unadjusted(walk(), {"1996-09": 2}), asset_class="commodity", draws=200)
    assert (fit.split_like, fit.capped_months) == (False, 1)


def test_a_split_that_only_daily_prices_show_is_remarked_by_the_fit(tmp_path):
    traded = unadjusted(walk(1500, "B", 0.025), {"1993-05-12": 1.5})
    traded.to_csv(tmp_path / "X.csv")
    grid = {"asset": sl.read_assets(tmp_path), "method": "likelihood"}
    for fit in (sl.calibrate(traded, draws=200), sl.sweep(sl.calibrate, grid, workers=1)):
        assert "1993-05 (3-for-2)" in fit.flags.item()
    assert "split" in sl.fit_switching(traded).flags.item()


def test_the_reference_case_of_two_splits(reference_data):
    prices = sl.monthly_prices(
        sl.read_prices(reference_data / "data/cases/two_splits.csv", column="traded")
    )
    assert prices.attrs["possible_splits"] == {"1996-09": 2, "2004-03": 2}
    assert sl.calibrate(prices).sigma_n == pytest.approx(0.040, abs=0.002)
    assert "split" in sl.calibrate(prices, method="likelihood").flags.item()


def test_real_crashes_are_left_as_they_are(reference_data):
    path = reference_data / "data/restricted/skfolio_20_stocks_daily.csv.gz"
    expected = pd.read_csv(path, index_col=0, parse_dates=True).resample("ME").last()[:-1]
    cases = sl.read_assets(path, asset_class="stock")
    assert list(cases) == list(expected)
    for name, case in cases.items():
        np.testing.assert_allclose(case["prices"], expected[name], rtol=1e-12)
