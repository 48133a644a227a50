"""What may vary and how, which argument is the seed, and what the noise does to a ranking."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import sweeplab as sl
from sweeplab.errors import InputError, MismatchError
from sweeplab.exploration.factors import read_factors
from validation import boundaries
from validation import sensitivity as known

QUIETLY = {"workers": 1, "progress": False}


def rank(analysis, bounds, **options):
    return sl.sensitivity(analysis, bounds, **QUIETLY | options)


def outbreak(r0, random_state=0):
    return {"size": r0 + np.sqrt(0.75) * known.normal_draws(random_state).item()}


def test_a_parameter_that_only_shifts_the_random_stream_scores_nothing():
    case = known.KNOWN["Ishigami, restless"]
    found = rank(case.function, case.bounds).sel(output="y")
    assert_allclose(found.total_order, case.indices["total_order"], atol=0.03)
    assert_allclose(found.first_order, case.indices["first_order"], atol=0.03)
    assert_allclose(found.noise_effect, [0, 0, 0, 3 / case.variance, 0], atol=0.03)
    assert_array_equal(found.noise_effect_low > 0, [False, False, False, True, False])
    assert_array_equal(found["rank"], [1, 2, 3, 4, 4])
    screened = rank(case.function, case.bounds, method="morris").sel(output="y")
    burn_in = screened.sel(parameter="burn_in")
    assert burn_in.mu_star_low < 0 < burn_in.mu_star_high < screened.mu_star[0] / 4
    assert screened.noise_effect_low[3] < 6 < screened.noise_effect_high[3]


def test_a_seed_under_another_name_is_refused_until_it_is_named():
    with pytest.raises(InputError, match='seed_argument="random_state"'):
        rank(outbreak, {"r0": (0, 1)})
    with pytest.raises(InputError, match="Did you mean 'random_state'"):
        rank(outbreak, {"r0": (0, 1)}, seed_argument="randomstate")
    with pytest.raises(InputError, match="rng"):
        sl.refine(lambda a, b, rng=None: {"y": a}, {"a": (0, 1), "b": (0, 1)}, "y", **QUIETLY)
    found = rank(outbreak, {"r0": (0, 1)}, seed_argument="random_state", samples=1024).squeeze()
    assert_allclose([found.noise_share, found.total_order], [0.9, 0.1], atol=0.02)
    assert rank(outbreak, {"r0": (0, 1)}, seed_argument=False, samples=64).noise_share == 0


def test_a_seed_behind_keywords_is_passed_only_when_named():
    def wrapper(r0, **options):
        return outbreak(r0, **options)

    with pytest.warns(UserWarning, match="noise was not measured"):
        blind = rank(wrapper, {"r0": (0, 1)}, samples=64)
    assert blind.noise_share.isnull().all()
    assert "noise not measured" in blind.flags.item()
    named = rank(wrapper, {"r0": (0, 1)}, samples=256, seed_argument="random_state")
    assert_allclose(named.noise_share, 0.9, atol=0.05)


@pytest.mark.parametrize("written", [[0, 1], np.array([0, 1]), [0.5, 2.0, "log"]])
def test_a_list_that_could_be_a_range_is_refused(written):
    with pytest.raises(InputError, match=r'Write \(0.*\) for the range, or \{"choices": \[0'):
        rank(lambda switching: {"y": switching}, {"switching": written})


def test_each_kind_of_factor_gets_its_share_of_the_variance():
    def model(switching, lag, kind, count, shock, trials):
        assert (type(count), type(trials), type(switching)) == (int, int, int)
        terms = 2 * (switching == 1), 2 * (lag is None), 3 * (kind == "b"), count, shock, trials
        return {"y": sum(terms)}

    bounds = {
        "switching": {"choices": [0, 1]},
        "lag": [None, 1],
        "kind": ["a", "b", "c"],
        "count": (1, 5, "integer"),
        "shock": stats.norm(3, 2),
        "trials": stats.poisson(2),
    }
    found = rank(model, bounds, samples=1024).sel(output="y")
    assert_allclose(found.total_order, np.array([1, 1, 2, 2, 4, 2]) / 12, atol=0.02)
    assert found.varied.values[2:5].tolist() == [
        *("one of a, b, c", "whole numbers from 1 to 5", "norm(3, 2)")
    ]
    screened = rank(model, bounds, samples=128, method="morris").sel(output="y")
    assert_allclose(screened.mu_star[:3], [2, 2, 2], atol=0.3)


@pytest.mark.parametrize("method", ["sobol", "morris"])
def test_a_group_gets_one_index(method):
    groups = {"outer": ["x1", "x3"]}
    found = rank(known.ishigami, known.ISHIGAMI.bounds, groups=groups, method=method).squeeze()
    assert found.parameter.values.tolist() == ["outer", "x2"]
    if method == "sobol":  # the group holds the only interaction
        share = known.ISHIGAMI.indices["total_order"][0]
        assert_allclose([found.first_order, found.total_order], [[share, 1 - share]] * 2, atol=0.01)
    else:
        assert_allclose(found.mu_star[1], 7 * 0.75 * 1.5)
        assert found.mu.isnull().values.tolist() == [True, False]


def test_an_output_along_time_gets_indices_along_it(tmp_path):
    time = np.arange(4.0)

    def path(a, b):
        return {"x": xr.DataArray(time * a + np.sign(time) * b, {"time": time}), "a": a}

    found = rank(path, {"a": (0, 1), "b": (0, 1)}, samples=256, outputs=["x", "a"])
    assert found.total_order.dims == ("output", "parameter", "time")
    assert_allclose(found.total_order[0, 0], [np.nan, 0.5, 0.8, 0.9], atol=0.02)
    assert_allclose(found.total_order[1, 0], 1, atol=0.02)
    assert found.flags[0, 0] == "constant"
    found.to_netcdf(tmp_path / "found.nc", engine="h5netcdf")
    alone = rank(lambda a, b: path(a, b)["x"], {"a": (0, 1), "b": (0, 1)}, samples=256)
    assert_array_equal(alone.total_order[0], found.total_order[0])


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (["a"], "two or more"),
        ([1, 1, 2], "all differ"),
        ([len, max], "Give each a name"),
        ((0.5, 3, "integer"), "whole numbers"),
        (("a", "b"), "Choices go in a list"),
        (stats.norm(0, -1), "no quantiles"),
        (stats.norm([0, 1]), "no quantiles"),
        ({"distribution": "nrom"}, "Did you mean 'norm'"),
        ({"distribution": "beta", "a": 1}, "takes a, b"),
    ],
)
def test_a_factor_that_cannot_be_used_says_why(entry, message):
    with pytest.raises(InputError, match=message):
        read_factors({"x": entry})


@given(st.integers(-50, 50), st.integers(2, 40), st.integers(1, 5))
def test_whole_numbers_are_drawn_evenly(start, count, step):
    values = range(start, start + count * step, step)
    drawn = read_factors({"n": values})["n"].at((np.arange(4 * count) + 0.5) / (4 * count))
    assert drawn.tolist() == np.repeat(values, 4).tolist()


def test_a_design_follows_its_factors():
    bounds = {"a": (1, 100, "log"), "b": stats.Normal(mu=1, sigma=2), "c": ["x", "y"]}
    for method in ("sobol", "latin"):
        cases = sl.design(bounds, 64, method)
        assert sorted((np.log10(cases.a) * 32).astype(int)) == [*range(64)]
        assert sorted((stats.norm(1, 2).cdf(cases.b) * 64).astype(int)) == [*range(64)]
        assert (cases.c == "x").sum() == 32


@pytest.mark.parametrize("where", [None, "a + b < 0.5", lambda a, b: a + b < 0.5 and a > 0])
def test_a_larger_design_computes_only_its_new_rows(tmp_path, where):
    def logged(a, b, log):
        with open(log, "a") as file:
            file.write(f"{a}\n")
        return {"y": a + b}

    def run(samples, seed=0):
        cases = sl.design({"a": (0, 1), "b": (0, 1)}, samples, where=where, seed=seed)
        grid = {"point": cases, "log": str(tmp_path / "calls")}
        return sl.sweep(logged, grid, store=tmp_path / "cube", **QUIETLY)

    run(100)
    cube = run(300)
    calls = (tmp_path / "calls").read_text().split()
    assert len(set(calls)) == cube.sizes["point"] == 300
    assert len(calls) < 320  # a few finished cells are checked again
    assert_allclose(cube.y.mean(), 1 / 3 if where else 1, atol=0.01)
    with pytest.raises(MismatchError):
        run(300, seed=1)


@pytest.mark.parametrize(
    ("where", "message"),
    [("a > 2", "holds at 0 of"), ("a < z", "cannot be read"), ("a + 1", "true or false")],
)
def test_a_constraint_that_cannot_be_met_says_so(where, message):
    with pytest.raises(InputError, match=message):
        sl.design({"a": (0, 1)}, 16, where=where)


@pytest.mark.parametrize("name", ["Outbreak, as a class", "Outbreak, at a chance of 0.2"])
def test_a_noisy_plane_has_one_boundary_with_its_uncertainty(name):
    found = boundaries.study(boundaries.PLANES[name], seed=0, resolution=64)
    assert found["one curve"]
    assert found["error"] < 0.015
    assert 0.002 < found["margin"] < 0.04
    assert found["boundary held"] > 0.7


def test_failures_in_a_noisy_plane_are_a_region_and_are_counted(tmp_path):
    @sl.batched
    def frail(x, y, seed=0):
        return {"z": np.where(y > 0.76, np.nan, x + 0.05 * known.normal_draws(seed))}

    options = {"level": 0.5, "start": 8, "resolution": 32, "repeats": 8, **QUIETLY}
    found = sl.refine(frail, {"x": (0, 1), "y": (0, 1)}, "z", store=tmp_path / "s", **options)
    assert_allclose(found.area_share, [0.38, 0.38, 0.24], atol=0.03)
    assert "runs gave no result" in found.flags
    found.to_netcdf(tmp_path / "found.nc", engine="h5netcdf")
