import itertools

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from SALib.analyze import delta, pawn

import sweeplab as sl
from sweeplab.errors import InputError
from sweeplab.exploration import cells
from sweeplab.views.subjects.importance import in_words
from sweeplab.views.summary.ranking import has_ranking, ranking_findings
from validation import importance as truths
from validation import sensitivity as known

UNIT = {"a": (0, 1), "b": (0, 1), "c": (0, 1)}


def sweep(analysis, grid, **options):
    return sl.sweep(analysis, grid, workers=1, progress=False, **options)


@settings(max_examples=25, deadline=None)
@given(st.lists(st.integers(2, 5), min_size=1, max_size=4), st.integers(1, 200), st.integers(0, 99))
def test_a_grid_is_split_exactly_whatever_the_blocks(shape, room, seed):
    names = list("abcd"[: len(shape)])
    coords = {name: range(size) for name, size in zip(names, shape, strict=True)}
    y = xr.DataArray(1e6 + np.random.default_rng(seed).normal(size=shape), coords)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cells, "BLOCK_VALUES", room)
        found = sl.importance(y.to_dataset(name="y"), "y", second_order=True)

    def closed(*kept):
        return y.mean([name for name in names if name not in kept]).var() / y.var()

    assert_allclose(found.first_order, [closed(name) for name in names], atol=1e-8)
    assert_allclose(found.total_order, [y.var(name).mean() / y.var() for name in names], atol=1e-8)
    for one, other in itertools.combinations(names, 2):
        pair = closed(one, other) - closed(one) - closed(other)
        assert_allclose(found.second_order.loc[one, other], pair, atol=1e-8)


def test_a_stored_grid_meets_ishigamis_closed_form(tmp_path):
    middles = (np.arange(40) + 0.5) / 20 * np.pi - np.pi
    cube = sweep(
        known.ishigami, dict.fromkeys(known.ISHIGAMI.bounds, middles), store=tmp_path / "s"
    )
    found = sl.importance(cube, "y")
    for index, truth in known.ISHIGAMI.indices.items():
        assert_allclose(found[index], truth, atol=0.005)
    xr.testing.assert_allclose(sl.importance(tmp_path / "s", "y"), found)
    found.to_netcdf(tmp_path / "found.nc", engine="h5netcdf")
    assert all({"long_name", "units"} <= v.attrs.keys() for v in found.variables.values())


def test_a_grids_seeds_are_noise_and_no_parameter():
    cube, truth = truths.noisy_grid(64, 0)
    found = sl.importance(cube, "y")
    for index, values in truth.items():
        assert_allclose(found[index], values, atol=0.02)
    assert_array_equal(found["rank"], [1, 2, 3])
    assert_array_equal(found.influential, [True, True, False])
    assert "two seeds" in sl.importance(cube.isel(seed=[0, 1]), "y").flags.item()


def test_text_and_paths_get_indices_on_grids_and_samples():
    def model(a, b, c):
        return {"side": "up" if a > 0.5 else "down", "path": np.array([1, a, a + 3 * b])}

    axis = np.arange(0.05, 1, 0.1)
    for grid in ({"a": axis, "b": axis, "c": [0, 1]}, {"point": sl.design(UNIT, 2048)}):
        cube = sweep(model, grid)
        assert_allclose(sl.importance(cube, "side").first_order, [1, 0, 0], atol=0.03)
        path = sl.importance(cube, "path")
        assert_allclose(path.first_order[0], [np.nan, 1, 0.1], atol=0.02)
        assert path.flags.values.tolist() == ["constant", "", ""]


@pytest.mark.parametrize("name", ["Ishigami", "Sobol g", "Ishigami, noisy"])
def test_a_sample_meets_the_closed_forms(name):
    case = known.KNOWN[name]
    grid = sl.design(case.bounds, 4096).assign(**{"seed": range(4096)} if "noisy" in name else {})
    found = sl.importance(sweep(case.function, {"point": grid}), "y")
    assert sorted(found.parameter.values) == sorted(case.bounds)
    found = found.sel(parameter=[*case.bounds])
    assert_allclose(found.first_order, case.indices["first_order"], atol=0.03)
    assert "shapley" not in found
    assert found.flags == ""
    if "noisy" in name:
        assert_array_equal(found["rank"], [2, 1, 3, 4])  # x3 changes only the spread
        assert_array_equal(found.influential, [True, True, True, False])


def test_delta_and_pawn_agree_with_salib():
    table = truths.runs(known.ISHIGAMI, 4000, 0, even=False)
    x, y, found = table.to_numpy()[:, :3], table.y.to_numpy(), truths.ranked(table)
    problem = {"num_vars": 3, "names": list("abc")}
    assert_allclose(found.pawn, pawn.analyze(problem, x, y)["median"], atol=0.005)
    grid, slices = np.linspace(y.min(), y.max(), 100), np.linspace(0, 4000, 17)
    assert_allclose(
        found.delta, [delta.calc_delta(y, grid, one, slices) for one in x.T], atol=0.005
    )


def test_heavy_tails_and_units_do_not_change_delta():
    table = truths.gaussian_runs(4000, 0, 0, np.eye(4))
    plain = truths.ranked(table)
    for y in (np.exp(3 * table.y), 1e200 * table.y):
        assert_allclose(truths.ranked(table.assign(y=y)).delta, plain.delta, atol=0.01)


@pytest.mark.parametrize("noise", [0, 2])
def test_correlated_inputs_get_shapley_effects(noise):
    table, truth = truths.gaussian_runs(4096, 0, noise), truths.gaussian_shapley(noise)
    found = truths.ranked(table)
    assert_allclose(found.shapley, truth, atol=0.03)
    assert_allclose(found.unexplained, 1 - truth.sum(), atol=0.03)
    assert "are correlated" in truths.ranked(table, shapley=False).flags.item()


def test_shapley_splits_an_interaction_evenly():
    found = truths.ranked(truths.runs(known.ISHIGAMI, 8192, 0), shapley=True)
    assert_allclose(found.shapley, np.mean([*known.ISHIGAMI.indices.values()], axis=0), atol=0.02)


def test_repeating_a_row_under_many_seeds_makes_chance_no_smaller():
    rough = sl.batched(lambda a, b, c, seed: {"y": np.sin(1e6 * (a + b + c)) + 0 * seed})
    found = sl.importance(sweep(rough, {"point": sl.design(UNIT, 128), "seed": range(32)}), "y")
    assert found["rank"].isnull().all()
    assert "no parameter is seen to have an effect" in found.flags.item()


def test_copies_of_a_draw_count_once():
    table = pd.DataFrame(np.random.default_rng(0).random((100, 3)), columns=["a", "b", "y"])
    assert not truths.ranked(table.loc[table.index.repeat(20)]).influential.any()


@pytest.mark.parametrize("is_grid", [True, False])
def test_missing_cells_are_flagged_and_many_are_refused(is_grid):
    def frail(a, b, c, limit):
        if a > limit and b > limit:
            raise ValueError("too far")
        return {"y": 3 * a + b, "one": 1.0}

    axis = np.arange(0.05, 1, 0.1)
    grid = dict.fromkeys(UNIT, axis) if is_grid else {"point": sl.design(UNIT, 1024)}
    few, many = (sweep(frail, grid | {"limit": limit}) for limit in (0.9, 0.5))
    found = sl.importance(few, "y")
    assert_allclose(found.first_order, [0.9, 0.1, 0], atol=0.03)
    assert "cells have no result: a ≥ 0." in found.flags.item()
    for cube, name, flag in ((many, "y", "refused"), (few, "one", "constant")):
        found = sl.importance(cube, name)
        assert found.flags.item().startswith(flag)
        assert found["rank"].isnull().all()
        assert found.first_order.isnull().all()


def test_too_few_samples_give_no_ranking():
    found = truths.ranked(truths.runs(known.ISHIGAMI, 16, 0))
    assert found.flags.item().startswith("too few samples")
    assert found["rank"].isnull().all()
    assert "wide intervals" in truths.ranked(truths.runs(known.ISHIGAMI, 64, 0)).flags.item()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"result": "yy"}, "Did you mean 'y'"),
        ({"parameters": ["x11"]}, "Did you mean 'x1'"),
        ({"second_order": True}, "full grid"),
        ({"cube": [1, 2]}, "Give a cube"),
        ({"cube": pd.DataFrame({"y": [], "x": []})}, "is empty"),
        ({"seed_argument": ["x1"]}, "a name or False"),
        ({"cube": pd.DataFrame({"y": [1, 2], "x": [0, 0]})}, "x must vary"),
        (
            {"cube": pd.DataFrame({"y": range(99), "run": [*map(str, range(99))]})},
            "not all numbers",
        ),
    ],
)
def test_bad_input_says_what_is_wrong(options, message):
    with pytest.raises(InputError, match=message):
        sl.importance(
            **{"cube": truths.runs(known.ISHIGAMI, 64, 0)[["x1", "y"]], "result": "y"} | options
        )


def test_the_luck_of_shared_seeds_is_no_effect():
    @sl.batched
    def shifted(a, burn_in, seed=0):
        return {"y": a + 0.3 * known.normal_draws(seed * 100 + burn_in)}

    points, held = sl.design({"a": (0, 1), "burn_in": range(4)}, 256), []
    for start in range(0, 80, 8):
        found = sl.importance(sweep(shifted, {"p": points, "seed": range(start, start + 8)}), "y")
        held.append((found.first_order_low <= [0.481, 0]) & (found.first_order_high >= [0.481, 0]))
    assert np.mean(held) >= 0.85


def test_one_draw_of_the_noise_gets_no_ranking_and_no_box():
    @sl.batched
    def shifted(a, burn_in, seed=0):
        return {"y": a + known.normal_draws(seed * 100 + burn_in)}

    grid = {"a": np.linspace(0, 1, 8), "burn_in": range(8)}
    plain, seeded = sweep(shifted, grid), sweep(shifted, grid | {"seed": range(3)})
    for cube, y in (
        (plain, plain.y),
        (seeded, seeded.y.mean("seed")),
        (seeded.isel(seed=[1]), seeded.y.isel(seed=[1])),
        (
            points := sweep(shifted, {"p": sl.design({"a": (0, 1), "burn_in": range(8)}, 64)}),
            points.y,
        ),
    ):
        for question in (sl.importance, sl.find_region):
            with pytest.raises(InputError, match="one draw of its noise"):
                question(cube, y > 0.5)
    assert sl.importance(plain, "y", seed_argument=False)["rank"].notnull().all()
    assert not has_ranking(plain)
    assert has_ranking(seeded)
    assert "sweep seeds" in next(iter(ranking_findings(plain))).text


def test_a_computed_result_is_missing_where_its_source_is():
    cube = sweep(
        lambda a, c: {"y": np.nan if c > 6 else a, "z": 3, "t": "" if c > 6 else str(a)},
        {"a": range(10), "c": range(10)},
    )
    for computed in ((cube.y > 4).astype(float), cube.t == "3"):
        assert sl.importance(cube, computed).flags.item().startswith("refused")
    for combined in (cube.y > cube.z, (cube.y > cube.z) * 1.0):
        with pytest.raises(InputError, match=r"y, t can be missing.*as text"):
            sl.importance(cube, combined)
    assert sl.importance(cube, "y > z").dropped == 30
    assert sl.importance(cube, cube.y - cube.z).dropped == 30  # arithmetic keeps the NaN
    whole = cube.sel(c=range(7))
    assert_allclose(sl.importance(whole, whole.y > whole.z).total_order, [1, 0])
    assert sl.importance(cube.drop_vars(["y", "t"]), cube.a * cube.z + cube.c).dropped == 0


def test_a_tables_other_results_are_never_taken_for_parameters():
    table = sl.design(UNIT, 1024).eval("y = a + 0.5 * b").eval("square = y**2")
    for question, asked in ((sl.importance, "y"), (sl.find_region, "y > 1")):
        with pytest.raises(InputError, match=r"parameters=.*a, b, c, square"):
            question(table, asked)
    with pytest.raises(InputError, match="parameters="):
        sl.find_region(table[["a", "c", "y"]], "(y > 1) & (c > 0.2)")
    found = sl.importance(table, "y", parameters=[*UNIT])
    assert_allclose(found.first_order, [0.8, 0.2, 0], atol=0.02)


@pytest.mark.parametrize("dtype", ["boolean", "Int64", "Float64", "string", "category", object])
def test_pandas_missing_values_are_cells_without_a_result(dtype):
    table = sl.design(UNIT, 256)
    table["y"] = (table.a > 0.5).astype(dtype).mask(table.index < 5, pd.NA)
    for asked in ("y", table.y):
        found = sl.importance(table, asked, parameters=[*UNIT])
        assert (found.dropped, found["rank"][0]) == (5, 1)


@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("shape", [np.sign, np.positive])
def test_parameters_that_act_only_together_outrank_a_trivial_one(shape, noise):
    table = sl.design(dict.fromkeys("abcd", (-1, 1)), 4096)
    table["y"] = shape(table.a * table.b) + 0.1 * table.c
    if noise:
        table["seed"] = range(4096)
        table["y"] += np.random.default_rng(0).normal(size=4096)
    found = truths.ranked(table)
    assert sorted(found["rank"][:2]) == [1, 2]
    assert not found.influential[3]
    alone = truths.ranked(table, shapley=False)
    assert alone["rank"].isnull().all()
    assert "not ranked" in alone.flags.item()


def test_a_variance_that_no_index_explains_gives_no_ranks():
    table = sl.design(UNIT, 2048).eval("y = sin(300 * a * b) + 0.5 * c")
    for shapley in (None, True):
        found = truths.ranked(table, shapley=shapley)
        assert found["rank"].isnull().all()
        assert "not ranked" in in_words(found)
    assert truths.ranked(table.assign(seed=range(2048)))["rank"][2] == 1  # the rest is noise


def test_a_chain_is_thinned_so_that_chance_does_not_pass_for_an_effect():
    for seed in range(5):
        found = truths.ranked(truths.chain_runs(4096, seed, 0.97))
        assert found.influential.values[2:].tolist() == [True, False]
        assert "autocorrelated" in found.flags.item()
    slow = truths.ranked(truths.chain_runs(2000, 0, 0.999))
    assert slow.first_order.isnull().all()


def test_sorted_joined_and_repeated_tables_are_no_chains():
    table = truths.gaussian_runs(512, 0, 0, np.eye(4))
    for other in (
        table.sort_values("y"),
        table.sort_values("c"),
        pd.concat([table, truths.gaussian_runs(512, 1, 0, np.eye(4)) + 2]),
        table.loc[table.index.repeat(4)],
    ):
        assert "autocorrelated" not in truths.ranked(other.reset_index(drop=True)).flags.item()


@pytest.mark.parametrize("room", [30, 10**6])
def test_holes_in_a_grid_lend_no_effect_to_an_unused_parameter(monkeypatch, room):
    monkeypatch.setattr(cells, "BLOCK_VALUES", room)
    grid = xr.Dataset(coords=dict.fromkeys("abc", np.linspace(0, 1, 7)))
    whole = (grid.a - 0.5) * (grid.b - 0.5) + 0 * grid.c
    found = sl.importance(grid.assign(y=whole.where((grid.a < 0.8) | (grid.c < 0.8))), "y")
    assert found.influential.values.tolist() == [True, True, False]
    assert found.total_order[2] == 0
    assert (found.total_order_low <= [1, 1, 0]).all()
    assert_allclose(found.total_order_high[:2], 1)


def test_seeds_do_not_turn_a_rough_effect_into_noise():
    table = sl.design(dict.fromkeys("abc", (-1, 1)), 1024).assign(seed=range(1024))
    found = truths.ranked(
        table.assign(y=table.a / 2 + np.sin(30 * table.b * table.c)), shapley=True
    )
    assert found["rank"].isnull().all()
    assert (found.shapley_high[1:] > 0.43).all()  # b and c share 86% of the variance


def test_a_column_of_few_seeds_is_shared_luck():
    rng = np.random.default_rng(0)
    table = sl.design(dict.fromkeys("ab", (-1, 1)), 1024).assign(seed=rng.integers(4, size=1024))
    luck = np.array([1.5, 0.2, -0.6, 0.4])[table.seed]
    found = truths.ranked(table.assign(y=table.a + luck * table.b))
    assert "share 4 seeds" in found.flags.item()
    assert not found.influential.sel(parameter="b")
