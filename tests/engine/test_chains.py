import functools

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import sweeplab as sl
from sweeplab.errors import MismatchError

sweep = functools.partial(sl.sweep, workers=1, progress=False)


def months(start, count):
    return pd.Series(np.arange(count) + 1.0, pd.date_range(start, periods=count, freq="ME"))


def assets(labels="ABC"):
    everything = {
        "A": {"prices": months("2000", 3), "kind": "index"},
        "B": {"prices": months("1990", 5), "kind": "bond"},
        "C": {"prices": months("2005", 7), "kind": "index"},
        "D": {"prices": months("1980", 9), "kind": "currency"},
        "E": {"prices": -months("1980", 2), "kind": "bond"},
    }
    return sl.Cases(everything, optional=["kind"]).select(list(labels))


def fit(prices, gamma=None, lag=1, method="em"):
    if prices.min() < 0:
        raise ValueError("negative prices")
    return {"count": len(prices), "value": prices * 2, "gamma": gamma or 54.0, "ok": True}


def test_results_and_arguments_reach_the_next_analysis_with_their_types():
    def check(count, value, prices, gamma, ok, lag=None, method="own", kind=None):
        assert (type(count), ok, lag, method) == (int, True, 0, "x")
        assert kind in ("index", "bond")
        assert len(value) == len(prices) == count
        assert value.index.equals(prices.index)
        return {"product": gamma * value.iloc[-1]}

    fits = sweep(fit, {"asset": assets(), "gamma": [None, 2.0], "lag": 0, "method": "x"})
    cube = sweep(check, inputs=fits)
    assert cube["product"].sel(asset="B").values.tolist() == [20, 540]
    assert cube.kind.values.tolist() == ["index", "bond", "index"]
    # The third link gets the γ that was used, and not the axis's label.
    third = sweep(lambda gamma: {"seen": gamma}, inputs=cube)
    assert third.seen.sel(asset="A").values.tolist() == [2, 54]


def test_a_link_that_ignores_a_used_value_still_hands_it_on():
    fits = sweep(fit, {"asset": assets("A"), "gamma": [None, 2.0]})
    middle = sweep(lambda count: {"twice": 2 * count}, inputs=fits)
    assert sweep(lambda gamma: {"seen": gamma}, inputs=middle).seen.values.tolist() == [[2, 54]]


def test_the_grid_overrides_and_rename_routes_and_selection_narrows():
    fits = sweep(fit, {"asset": assets(), "lag": [0, 1]})
    inputs = fits.rename(count="n").sel(lag=1)
    cube = sweep(lambda n, gamma, lag: {"y": n * gamma * lag}, {"gamma": [1, 2]}, inputs=inputs)
    assert cube.y.sel(gamma=2).values.tolist() == [6, 10, 14]
    with pytest.raises(sl.InputError, match="axis of the inputs"):
        sweep(lambda lag: {"y": lag}, {"lag": 3}, inputs=fits)


def test_a_failed_input_fails_its_dependants_with_the_reason():
    cube = sweep(lambda count: {"y": count}, inputs=sweep(fit, {"asset": assets("AE")}))
    assert cube.status.values.tolist() == [1, 2]
    assert sl.failures(cube).message.item() == "Its input failed: ValueError: negative prices"


def test_an_argument_that_no_cube_can_hold_is_not_silently_dropped():
    first = sweep(lambda x, weights: {"y": x}, {"x": [1], "weights": sl.fixed(np.ones(3))})
    with pytest.raises(sl.InputError, match="Give weights in this grid too"):
        sweep(lambda y, weights=None: {"z": y}, inputs=first)


def test_a_chain_extends_with_its_inputs_and_refuses_changed_ones(store):
    def last(value, count):
        return {"y": value.iloc[-1] + count}

    sweep(last, inputs=sweep(fit, {"asset": assets("A")}), store=store)
    fits = sweep(fit, {"asset": assets("AD")})
    assert sweep(last, inputs=fits, store=store).y.values.tolist() == [9, 27]
    with pytest.raises(MismatchError, match=r"count was 3\.0, and is 4\.0"):
        sweep(last, inputs=fits.assign(count=fits["count"] + 1), store=store)
    with pytest.raises(MismatchError, match="value holds other data"):
        sweep(last, inputs=fits.assign(value=fits.value + 1), store=store)


def pooled(prices, kind, scale=1):
    lengths = {label: len(series) * scale for label, series in prices.items()}
    return {"own": dict(reversed(lengths.items())), "total": sum(lengths.values()), "name": kind}


def test_a_group_is_one_call_whose_results_return_to_its_cases(store):
    cube = sweep(pooled, {"asset": assets(), "scale": [1, 10]}, group_by="kind", store=store)
    assert cube.own.sel(scale=10).values.tolist() == [30, 50, 70]
    assert cube.total.sel(scale=1).values.tolist() == [10, 5, 10]
    assert (cube.name == cube.kind).all()

    cube = sweep(pooled, {"asset": assets("ABCD"), "scale": [1]}, group_by="kind", store=store)
    assert cube.total.sel(scale=1).values.tolist() == [10, 5, 10, 9]
    with pytest.raises(MismatchError, match="group of asset='B' has other members"):
        sweep(pooled, {"asset": assets("BE"), "scale": [1]}, group_by="kind", store=store)


def test_a_group_may_return_a_dataset_along_its_cases_and_time():
    def shares(prices):
        table = pd.DataFrame(prices).rename_axis(index="time", columns="case")
        return xr.Dataset({"half": table / 2})

    cube = sweep(shares, {"asset": assets()}, group_by="kind")
    assert cube.half.dims == ("asset", "time")
    assert cube.half.sel(asset="C").dropna("time").values.tolist() == [*np.arange(1, 8) / 2]


def test_a_failed_member_fails_its_group_only():
    fits = sweep(fit, {"asset": assets("ABCE")})
    cube = sweep(lambda count: {"total": sum(count.values())}, inputs=fits, group_by="kind")
    assert cube.status.values.tolist() == [1, 2, 1, 2]
    assert sl.failures(cube).message.str.contains("negative prices").all()


def test_a_finished_group_cannot_gain_a_member_that_comes_alone(store):
    sweep(pooled, {"asset": assets("A")}, group_by="kind", store=store)
    with pytest.raises(MismatchError, match="group of asset='A' has other members"):
        sweep(pooled, {"asset": assets("C")}, group_by="kind", store=store)


def test_a_group_may_return_a_series_or_an_array_for_each_case():
    def each(prices):
        return {
            "twice": {n: 2 * p for n, p in prices.items()},
            "ends": {n: p.to_numpy()[[0, -1]] for n, p in prices.items()},
        }

    cube = sweep(each, {"asset": assets()}, group_by="kind")
    assert (
        cube.twice.sel(asset="A").dropna("time").to_series().to_dict()
        == (2 * months("2000", 3)).to_dict()
    )
    assert cube.ends.values.tolist() == [[1, 3], [1, 5], [1, 7]]


def test_numbered_cases_are_not_taken_for_another_dimension():
    def by_lag(x, kind):
        return xr.Dataset({"y": ("lag", [10, 20])}, {"lag": [0, 1]})

    cube = sweep(by_lag, {"row": pd.DataFrame({"x": [1, 2], "kind": "a"})}, group_by="kind")
    assert cube.y.values.tolist() == [[10, 20], [10, 20]]


def test_a_selected_label_reaches_the_second_and_the_third_link():
    fits = sweep(fit, {"asset": assets("A"), "lag": [0, None], "gamma": [None]})
    for i, lag in enumerate([0, None]):
        inputs = fits.isel(lag=i, gamma=0)
        for cube in (inputs, sweep(lambda count: {"y": count}, inputs=inputs)):
            last = sweep(lambda lag=9, gamma=9: {"seen": repr((lag, gamma))}, inputs=cube)
            assert last.seen.item() == repr((lag, 54.0))


def test_the_prices_that_a_link_took_reach_the_next():
    middle = sweep(lambda prices: {"y": 1}, inputs=sweep(fit, {"asset": assets()}))
    assert sweep(lambda prices: {"n": len(prices)}, inputs=middle).n.values.tolist() == [3, 5, 7]


def test_a_result_that_merely_ends_in_used_replaces_no_default():
    first = sweep(lambda x: {"months_used": 3}, {"x": [1]})
    assert sweep(lambda months=100: {"y": months}, inputs=first).y == 100


def test_dated_results_of_any_shape_arrive_in_order_and_without_padding(store):
    def regimes(prices):
        both = xr.DataArray(np.c_[prices, -prices], {"time": prices.index}, ("time", "regime"))
        return {"both": both, "word": prices.astype(str), "value": prices}

    def check(both, word, value):
        assert both[:, 0].tolist() == word.astype(float).tolist() == value.tolist()
        assert value.index.is_monotonic_increasing
        return {"n": len(both)}

    sweep(regimes, {"asset": {"a": {"prices": months("2000-03", 2)}}}, store=store)
    sweep(regimes, {"asset": {"b": {"prices": months("2000", 6)}}}, store=store)
    assert sweep(check, inputs=xr.open_zarr(store)).n.values.tolist() == [2, 6]


def test_another_selection_of_the_inputs_is_refused(store):
    def scaled(count, lag):
        return {"y": count * lag}

    fits = sweep(fit, {"asset": assets("A"), "lag": [0, 1]}).sel(asset="A")
    for _ in range(2):
        assert sweep(scaled, inputs=fits.sel(lag=1), store=store).y == 3
    with pytest.raises(MismatchError, match=r"lag was 1\.0, and is 0\.0, at every cell"):
        sweep(scaled, inputs=fits.sel(lag=0), store=store)


def test_a_selected_text_is_kept_whole(store):
    def length(name):
        return {"n": len(name)}

    names = sweep(length, {"name": ["DOG", "DOGECOIN"]})
    for _ in range(2):
        sweep(length, inputs=names.sel(name="DOG"), store=store)
    with pytest.raises(MismatchError, match="name was DOG, and is DOGECOIN"):
        sweep(length, inputs=names.sel(name="DOGECOIN"), store=store)


def test_caveats_follow_their_cells_down_a_chain():
    first = sweep(lambda x: {"y": x, "flags": "at a boundary" * x}, {"x": [0, 1]})
    second = sweep(lambda y, k: {"z": y, "flags": "short" * k}, {"k": [0, 1]}, inputs=first)
    third = sweep(lambda z: {"w": z}, inputs=second)
    assert third.input_flags.values.tolist() == [
        ["", "short"],
        ["at a boundary", "at a boundary; short"],
    ]
