import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from SALib.analyze import morris, sobol

import sweeplab as sl
from sweeplab.errors import InputError, MismatchError
from sweeplab.exploration.boxes import describe_failures
from sweeplab.exploration.intervals import estimate_with_margins
from sweeplab.exploration.points import check_exploration
from sweeplab.exploration.ranges import Range
from validation import sensitivity as known

UNIT = {"a": (0, 1), "b": (0, 1), "c": (0, 1)}
RECHECKED = 8  # finished cells that a sweep computes again before it adds to a cube


def rank(analysis, bounds=UNIT, **options):
    return sl.sensitivity(analysis, bounds, **{"workers": 1, "progress": False} | options)


@sl.batched
def linear(a, b, c, scale=1.0):
    return {"y": scale * (3 * a - b + 0 * c)}


def logged(a, b, c, log):
    with open(log, "a") as file:
        file.write(".")
    return {"y": a + b * c}


@pytest.mark.parametrize("name", ["Ishigami", "Sobol g", "Ishigami, NaN corner", "Ishigami, noisy"])
def test_indices_match_their_closed_forms(name):
    case = known.KNOWN[name]
    found = rank(case.function, case.bounds).sel(output="y")
    shortcut, margins = known.study(case, 4096, 0)
    for index, truth in case.indices.items():
        assert_allclose(found[index], truth, atol=0.02)
        assert_allclose(found[index], shortcut[index], atol=1e-12)
        assert_allclose(found[f"{index}_high"] - found[index], margins[index], atol=1e-12)
    assert found.converged
    assert (found.dropped > 0) == ("NaN" in name)
    assert_allclose(found.noise_share, 9 / case.variance if "noisy" in name else 0, atol=0.03)


def test_intervals_cover_the_truth():
    held = [known.repeat(known.ISHIGAMI, 128, seed)[1] for seed in range(200)]
    assert np.mean(held, axis=0).min() >= 0.9


def test_second_order_finds_ishigamis_one_interaction():
    found = rank(known.ishigami, known.ISHIGAMI.bounds, second_order=True).sel(output="y")
    share = known.ISHIGAMI_INTERACTION / known.ISHIGAMI.variance
    expected = [[np.nan, 0, share], [0, np.nan, 0], [share, 0, np.nan]]
    assert_allclose(found.second_order, expected, atol=0.02)


def test_sobol_rows_are_read_as_salib_reads_its_own():
    design = known.make_design(UNIT, 64, 0, noisy=False, kind="pairs")
    values = np.exp(design.shares @ [1.0, 2.0, 3.0])
    order = [0, *range(2, 8), 1]
    problem = {"num_vars": 3, "names": list("abc")}
    theirs = sobol.analyze(problem, values[:, order].ravel(), num_resamples=2, seed=1)
    # SALib centres on all rows, where we centre on A and B.
    ours = estimate_with_margins(design, values[..., None], np.ones(64, bool))[0]
    assert_allclose(ours["total_order"], theirs["ST"])
    assert_allclose(ours["first_order"], theirs["S1"], atol=0.01)


def test_morris_matches_salib():
    design = known.make_design(UNIT, 32, 0, noisy=False, kind="morris")
    values = np.exp(design.shares @ [1.0, -2.0, 0.5])
    problem = {"num_vars": 3, "names": list("abc"), "bounds": [[0, 1]] * 3}
    theirs = morris.analyze(problem, design.shares.reshape(-1, 3), values.ravel(), num_resamples=2)
    ours = estimate_with_margins(design, values[..., None], np.ones(32, bool))[0]
    for name in ("mu_star", "mu", "sigma"):
        assert_allclose(ours[name], theirs[name])


def test_morris_effects_are_per_whole_range():
    found = rank(linear, UNIT | {"b": (0, 10)}, method="morris", samples=32).sel(output="y")
    assert_allclose(found.mu, [3, -10, 0], atol=1e-12)
    assert_allclose(found.sigma, 0, atol=1e-12)
    assert_array_equal(found["rank"], [2, 1, 3])
    assert found.converged


@pytest.mark.parametrize(("method", "index"), [("sobol", "total_order"), ("morris", "mu_star")])
def test_an_unused_input_scores_nothing_however_noisy(method, index):
    @sl.batched
    def noisy(a, b, c, seed=0):
        return {"y": a + 100 * (1 + b) * known.normal_draws(seed)}

    found = rank(noisy, samples=512, method=method).sel(output="y")
    assert found[index].sel(parameter="c") == 0
    assert found.noise_share_low < 1 < found.noise_share_high


@pytest.mark.parametrize("method", ["sobol", "morris"])
def test_noise_that_a_block_cannot_share_is_refused(method):
    rng = np.random.default_rng(0)

    @sl.batched
    def unseeded(a, b, c):
        noise = rng.normal(size=len(a))
        return {"loud": a + 0.1 * noise, "faint": a + 1e-4 * noise}

    @sl.batched
    def seeded_by_batch(a, b, c, seed=0):
        noise = np.random.default_rng(seed).normal(size=len(a))
        return {"loud": a + 0.1 * noise, "faint": a + 1e-4 * noise}

    with pytest.warns(UserWarning, match="No indices for loud: two calls"):
        found = rank(unseeded, samples=64, method=method)
    assert_array_equal(found.refused, [True, False])
    assert found.flags[0] == "refused; not repeatable"
    assert_array_equal(found["rank"][:, 0], [np.nan, 1])
    with pytest.raises(InputError, match="depend on their batch"):
        rank(seeded_by_batch, samples=64, method=method)


@pytest.mark.parametrize("method", ["sobol", "morris"])
def test_pure_noise_ranks_no_parameter(method):
    noise = sl.batched(lambda a, b, c, seed=0: {"y": known.normal_draws(seed)})
    found = rank(noise, samples=64, method=method)
    assert found["rank"].isnull().all()
    assert found.flags.item() == "no parameter has an effect"


def test_a_huge_offset_changes_no_index():
    offset = sl.batched(lambda a, b, c: {"y": 1e13 + 3 * a - b})
    found = rank(offset, samples=256)
    assert_allclose([found.first_order[0], found.total_order[0]], [[0.9, 0.1, 0]] * 2, atol=0.01)


def test_no_index_holds_an_interaction_with_the_noise():
    @sl.batched
    def scaled_noise(a, seed=0):
        return {"y": a * np.sign(known.normal_draws(seed))}

    found = rank(scaled_noise, {"a": (-1, 1)}, samples=2048).squeeze()
    assert abs(found.first_order) < 0.1
    assert found.total_order_low < 0 < found.total_order_high
    assert found["rank"].isnull()
    assert "no parameter is seen to have an effect on the expected output" in found.flags.item()


def test_a_fixed_seed_leaves_the_noise_unmeasured():
    bounds = known.KNOWN["Ishigami, noisy"].bounds
    found = rank(known.noisy_ishigami, bounds, fixed={"seed": 3}, samples=16)
    assert found.noise_share.isnull().all()
    assert "noise not measured: seed is fixed" in found.flags.item()
    assert found.evaluations == 16 * 6 + 8


def test_a_logarithmic_range_is_even_in_the_logarithm():
    bounds = {"a": {"from": 1e-3, "to": 1e3, "log": True}, "b": (-100, -1, "log")}
    found = rank(lambda a, b: {"y": np.log10(a) + np.log10(-b)}, bounds, samples=256)
    assert_allclose(found.total_order[0], [0.9, 0.1], atol=0.01)
    assert_allclose(found["mean"], 1, atol=0.01)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_indices_do_not_depend_on_the_units(scale):
    found = rank(linear, fixed={"scale": scale}, samples=256)
    assert_allclose(found.total_order[0], [0.9, 0.1, 0], atol=0.01)


def test_each_kind_of_result_gets_its_due(tmp_path):
    def mixed(a, b, c):
        if a > 0.99:
            raise ValueError("too far")
        return {
            "y": a + b,
            "one": np.sin(a) ** 2 + np.cos(a) ** 2,
            "holed": np.nan if b > 0.6 and c < 0.5 else a,
            "side": "left" if c < 0.5 else "right",
            "vector": np.array([a, b]),
        }

    with pytest.warns(UserWarning, match="No indices for holed"):
        found = rank(mixed, samples=256)
    assert list(found.output.values) == ["y", "one", "holed", "side=left", "side=right"]
    assert found.total_order.sel(output=["one", "holed"]).isnull().all()
    assert_array_equal(found.constant, [False, True, False, False, False])
    assert_array_equal(found.refused, [False, False, True, False, False])
    assert_allclose(found.total_order.sel(output="side=left"), [0, 0, 1], atol=0.1)
    assert 4 <= found.dropped[0] <= 6  # a is drawn twice a block
    assert found.dropped_region[0].item().startswith("a ≥ 0.99")
    limits = re.search(r"b ≥ (\S+) and c ≤ (\S+)", found.flags[2].item()).groups()
    assert_allclose(np.array(limits, float), [0.6, 0.5], atol=0.01)
    found.to_netcdf(tmp_path / "found.nc", engine="h5netcdf")
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "found.nc"), found)
    assert all({"long_name", "units"} <= v.attrs.keys() for v in found.variables.values())


def test_a_diverged_cell_drops_its_block_even_with_a_number():
    @sl.batched
    def escaping(a, b, c):
        return {"y": np.where(a > 0.99, 1e9, b), "diverged": a > 0.99}

    found = rank(escaping, samples=512)
    assert_allclose(found.total_order.sel(output="y"), [0, 1, 0], atol=0.03)
    assert_array_equal(found.dropped > 0, [True, False])
    assert_array_equal(found.total_order.sel(output="diverged") > 0, [True, False, False])


def test_failures_are_named_by_their_boxes_or_called_scattered():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((20_000, 2)) * [10, 1], columns=["a", "b"])
    a, b = table.to_numpy().T
    assert describe_failures(table, abs(a - 5.5) > 3.5) == "a ≤ 2, or a ≥ 9"
    assert describe_failures(table, rng.random(20_000) < 0.05).startswith("scattered")
    assert describe_failures(table, rng.random(20_000) < 0.95).startswith("scattered")
    assert describe_failures(table, (a < 8) | (b < 0.8)) == "everywhere outside a ≥ 8 and b ≥ 0.8"
    assert describe_failures(table.assign(a=1000 + a / 10), a > 7.5) == "a ≥ 1000.75"
    kinds = table.assign(kind=np.where(b < 0.3, None, 2))
    assert describe_failures(kinds[["a", "kind"]], b < 0.3) == "kind is None"


def test_convergence_is_shown_and_too_few_samples_are_flagged():
    few, many = (rank(known.ishigami, known.ISHIGAMI.bounds, samples=n) for n in (64, 256))
    assert few.flags.item() == "not converged"
    assert_allclose(many.total_order_history.sel(samples=64), few.total_order)
    assert many.margin_history[0, -1] < many.margin_history[0, 0] / 2


@pytest.mark.parametrize(("method", "cells"), [("sobol", 5), ("morris", 4)])
def test_more_samples_reuse_the_stored_ones(tmp_path, method, cells):
    log = tmp_path / "calls"
    options = {"fixed": {"log": str(log)}, "store": tmp_path / "s.zarr", "method": method}
    few = rank(logged, samples=16, **options)
    many = rank(logged, samples=64, outputs="y", **options)
    xr.testing.assert_identical(rank(logged, samples=16, **options), few)
    assert 0 <= len(log.read_text()) - (64 * cells + 8) <= 2 * RECHECKED
    xr.testing.assert_identical(rank(logged, samples=64, **options | {"store": None}), many)
    with pytest.raises(MismatchError):
        rank(logged, UNIT | {"a": (0, 2)}, samples=16, **options)


def test_second_order_adds_only_its_own_cells(tmp_path):
    options = {"fixed": {"log": str(tmp_path / "calls")}, "store": tmp_path / "s", "samples": 16}
    rank(logged, **options)
    rank(logged, second_order=True, **options)
    assert 0 <= len((tmp_path / "calls").read_text()) - (16 * 8 + 8) <= RECHECKED


def test_a_fit_gives_the_ranges_and_the_fixed_arguments():
    def positive(b):
        if b < 0:
            raise InputError("b must not be negative.")

    @sl.analysis({"y": sl.Result("Sum")}, checks=[positive])
    def model(a, b, c, d):
        return {"y": a + b + c + d}

    fit = xr.Dataset({"a": 0.0, "a_se": 1.0, "b": 1.0, "b_se": 1.0, "c": 5.0, "c_se": np.nan})
    found = rank(model, fit.assign(d=1.5, d_low=1.0, d_high=3.0), samples=64)
    assert list(found.parameter.values) == ["a", "b", "d"]
    assert_allclose([found.lower_bound, found.upper_bound], [[-1.96, 0, 1], [1.96, 2.96, 3]])
    assert_allclose(found["mean"], 1.48 + 5 + 2, atol=0.02)
    open_ended = fit.assign(d=1.5, d_low=0.0, d_high=30.0, d_unidentified=True)
    assert list(rank(model, open_ended, samples=2).parameter.values) == ["a", "b"]
    assert rank(linear, UNIT | {"a": fit}, samples=2).upper_bound[0] == 1.96
    doubtful = fit.assign(d=1.0, flags="on a boundary; unidentified")
    for bounds in (
        doubtful,
        {"a": doubtful, "b": (0, 1), "c": doubtful.assign(c_se=1.0), "d": (0, 1)},
    ):
        flags = rank(model, bounds, samples=2).flags.item()
        assert flags == "not converged; fit: on a boundary; fit: unidentified"


def test_a_sample_size_is_rounded_up_aloud():
    with pytest.warns(UserWarning, match="samples=100 is rounded up to 128"):
        assert rank(linear, samples=100).attrs["samples"] == 128


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": {}}, "must be a dict"),
        ({"bounds": UNIT | {"a": (1, 0)}}, "reversed"),
        ({"bounds": UNIT | {"a": (1, 1)}}, "empty"),
        ({"bounds": UNIT | {"a": (0, 1, "log")}}, "reaches zero"),
        ({"bounds": UNIT | {"a": {"from": -1, "to": 1, "log": True}}}, "reaches zero"),
        ({"bounds": UNIT | {"a": {"from": 0, "to": 1, "count": 3}}}, "Unknown key"),
        ({"bounds": UNIT | {"a": (0, np.inf)}}, "finite"),
        ({"bounds": UNIT | {"a": (0, 0.5, 1)}}, "must be"),
        ({"bounds": UNIT | {"a": 0.5}}, "must be"),
        ({"bounds": UNIT | {"aa": (0, 1)}}, "Did you mean 'a'"),
        ({"bounds": UNIT | {"log": (0, 1)}}, "also fixed"),
        ({"bounds": UNIT | {"seed": (0, 1)}}, "seed cannot"),
        ({"bounds": {"a": (0, 1)}}, "needs b, c"),
        ({"method": "sobel"}, "Did you mean 'sobol'"),
        ({"method": "morris", "second_order": True}, "Second-order"),
        ({"samples": 0}, "whole number"),
        ({"samples": 2**23}, "limits"),
        ({"seed": -1}, "whole number"),
        ({"max_dropped": 10}, "share"),
    ],
)
def test_bad_input_is_refused_before_any_work(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        rank(logged, fixed={"log": str(tmp_path / "calls")}, store=tmp_path / "s", **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": {"kappa": (1, 0), "beta": (0, 1)}}, "reversed"),
        ({"ranges": {"kapa": (0, 1), "beta": (0, 1)}}, "Did you mean 'kappa'"),
        ({"ranges": {"kappa": (0, 1), "beta": (0, 1)}, "result": "phaze"}, "Did you mean 'phase'"),
        ({"bounds": {"kappa": (0, 1), "beta": (0, 1)}, "outputs": ["phaze"]}, "mean 'phase'"),
    ],
)
def test_a_later_call_can_be_checked_beforehand(options, message):
    with pytest.raises(InputError, match=message):
        check_exploration(sl.phase, options | {"fixed": {"gamma": 4, "alpha": 0.2}})


def test_an_unknown_result_costs_a_plain_function_one_call(tmp_path):
    log = tmp_path / "calls"
    with pytest.raises(InputError, match="Did you mean 'y'"):
        rank(logged, fixed={"log": str(log)}, outputs=["yy"], store=tmp_path / "s")
    assert list(tmp_path.iterdir()) == [log]
    assert log.read_text() == "."


def test_the_linear_models_spread_is_ranked_as_its_formula_is():
    def formula(kappa, sigma_n, noise_ratio):
        return {"mispricing_std": sigma_n * np.sqrt((1 + noise_ratio**-2) / (2 * kappa))}

    bounds = {"kappa": (0.05, 0.2), "sigma_n": (0.03, 0.06), "noise_ratio": (1, 8, "log")}
    fixed = {"beta": 0, "gamma": 1, "alpha": 0.2, "months": 10_000}
    simulated = rank(sl.simulate, bounds, fixed=fixed, samples=64, outputs="mispricing_std")
    assert_allclose(simulated.total_order, rank(formula, bounds, samples=64).total_order, atol=0.02)
    assert 0 < simulated.noise_share < 0.02


@given(st.floats(1e-300, 1e300), st.floats(1.001, 1e6), st.booleans(), st.booleans())
def test_a_range_is_crossed_in_order_from_end_to_end(low, factor, log, negative):
    ends = (-low * factor, -low) if negative else (low, low * factor)
    values = Range(*ends, log).at(np.linspace(0, 1, 9))
    assert (values[0], values[-1]) == ends
    assert (np.diff(values) > 0).all()
