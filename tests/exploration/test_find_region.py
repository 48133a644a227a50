import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import sweeplab as sl
from sweeplab.errors import InputError
from validation.importance import PLANTED, boxed, planted_runs

EIGHT = {f"x{i}": (0, 1) for i in range(8)}


def sweep(analysis, grid):
    return sl.sweep(analysis, grid, workers=1, progress=False)


def test_a_planted_box_is_found_in_a_design(tmp_path):
    @sl.batched
    def planted(**x):
        inside = np.all([(a < x[name]) & (x[name] < b) for name, (a, b) in PLANTED.items()], axis=0)
        return {"modes": 1 + inside}

    cube = sweep(planted, {"point": sl.design(EIGHT, 4096)})
    found = sl.find_region(cube, cube.modes > 1)
    box = found.isel(parameter=found.restricted)
    assert box.parameter.values.tolist() == [*PLANTED]
    assert_allclose(np.transpose([box.low, box.high]), [*PLANTED.values()], atol=0.01)
    assert min(found.coverage, found.density) > 0.97
    assert found.flags == ""
    assert sl.find_region(cube, "modes > 1").sentence.item().startswith("modes > 1 holds in 10%")
    found.to_netcdf(tmp_path / "found.nc", engine="h5netcdf")
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "found.nc"), found)


@settings(max_examples=20, deadline=None)
@given(st.integers(0, 7), st.floats(0.05, 0.6), st.floats(0.15, 0.35), st.integers(0, 99))
def test_any_slab_is_found_and_nothing_else(place, low, width, seed):
    table = planted_runs(3000, seed)
    table["hit"] = table[f"x{place}"].between(low, low + width)
    found = sl.find_region(table, table.hit, parameters=[*EIGHT])
    assert np.flatnonzero(found.restricted).tolist() == [place]
    assert_allclose([found.low[place], found.high[place]], [low, low + width], atol=0.02)


def test_noise_seldom_brings_in_an_irrelevant_parameter():
    boxes = [boxed(planted_runs(3000, seed, flipped=0.05)) for seed in range(20)]
    assert sum(box.parameter[box.restricted].values.tolist() == [*PLANTED] for box in boxes) >= 19


def test_a_grid_gets_its_own_values_and_its_choices():
    def model(rate, kind, lag, seed):
        return {"up": rate > 0.3 and kind != "b" and lag is None}

    grid = {"rate": np.geomspace(0.01, 10, 13), "kind": list("abc"), "lag": [None, 0, 1]}
    cube = sweep(model, grid | {"seed": range(8)})
    found = sl.find_region(cube, cube.up)
    assert found.box == "rate ≥ 0.3162 and kind is one of a, c and lag is None"
    assert found.coverage == found.density == 1


def test_cells_without_a_result_count_only_when_asked_about():
    def frail(a, b):
        if b > 0.7:
            raise ValueError("too far")
        return {"y": a if b > 0.1 else np.nan}

    cube = sweep(frail, {"point": sl.design({"a": (0, 1), "b": (0, 1)}, 2048)})
    for condition in (cube.y > 0.5, ~(cube.y < 0.5), "y > 0.5"):
        found = sl.find_region(cube, condition)
        assert found.restricted.values.tolist() == [True, False]
        assert "have no result, and are left out" in found.flags.item()
    assert_allclose(sl.find_region(cube, cube.status == 2).low, [0, 0.7], atol=0.01)
    assert_allclose(sl.find_region(cube, cube.y.isnull()).low, [0, 0.7], atol=0.01)


def test_a_condition_that_no_box_explains_is_flagged():
    found = boxed(planted_runs(2000, 0, flipped=0.5))
    assert not found.restricted.any()
    assert found.flags == "no box does better than chance"


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        (lambda cube: cube.y > 9, "holds in 0 of the 100"),
        (lambda cube: cube.y > -9, "holds in 100 of the 100"),
        (lambda cube: cube.y, "true or false"),
        (lambda cube: cube.path > 0, "runs along path_dim_0"),
        (lambda cube: cube.y[:50] > 0.2, "not the cube's"),
        (lambda cube: "z > 1", "cannot be read"),
    ],
)
def test_a_condition_that_cannot_have_a_region_is_refused(condition, message):
    cube = sweep(lambda a: {"y": a, "path": np.ones(2)}, {"a": np.linspace(0, 1, 100)})
    with pytest.raises(InputError, match=message):
        sl.find_region(cube, condition(cube))


def test_an_end_keeps_the_digits_that_it_needs():
    table = sl.design({"rho": (0, 1), "b": (0, 1)}, 4096)
    table["rho"] = 1 - 10 ** (-4 * table.rho)
    assert boxed(table.assign(hit=table.rho < 0.9996)).box == "rho ≤ 0.9996"


def test_missing_results_never_shape_a_combined_condition():
    def holed(a, b):
        return {"y": np.nan if b > 12 else a, "z": 1, "up": a > 9}

    cube = sweep(holed, {"a": range(20), "b": range(20)})
    with pytest.raises(InputError, match="as text"):
        sl.find_region(cube, (cube.y > 9) & (cube.z > 0))
    assert sl.find_region(cube, "(y > 9) & (z > 0)").box == "a ≥ 10"
    assert sl.find_region(cube, "~up").box == "a ≤ 9"
    assert "only where there is no result" in sl.find_region(cube, ~(cube.y > -1)).sentence.item()
