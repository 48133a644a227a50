import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import sweeplab as sl
from sweeplab.errors import InputError, MismatchError
from sweeplab.exploration.subdivision import crossed, subdivide

SQUARE = {"x": (-1, 1), "y": (-1, 1)}


def trace(analysis, result, ranges=SQUARE, **options):
    defaults = {"workers": 1, "progress": False, "start": 8, "resolution": 64}
    return sl.refine(analysis, ranges, result, **defaults | options)


@sl.batched
def disc(x, y):
    radius = np.hypot(x, y)
    return {"radius": radius, "inside": radius < 0.7, "name": np.where(radius < 0.7, "in", "öut")}


def logged(x, y, log):
    with open(log, "a") as file:
        file.write(".")
    return {"above": y > 0.3 * x + 0.01}


def test_the_hopf_line_is_found_to_one_cell_with_few_evaluations():
    gamma, alpha = 4.17, 0.2
    found = sl.refine(
        sl.phase,
        {"kappa": (-0.1, 0.1), "beta": (0, 0.4)},
        "phase",
        fixed={"kappa3": 0.222, "gamma": gamma, "alpha": alpha},
        workers=1,
        progress=False,
    )
    assert found.phase.shape == (1025, 1025)
    assert found.evaluations <= 0.03 * 1024**2
    hopf = found.isel(vertex=found.between == "limit cycle | stable spiral").dropna("vertex")
    miss = hopf.boundary_kappa - alpha * (hopf.boundary_beta * gamma - 1)
    cell = found.cell_size.values
    assert abs(miss / (alpha * gamma)).max() <= cell[1]
    assert abs(miss).max() <= cell[0]
    assert_allclose([hopf.boundary_kappa.min(), hopf.boundary_kappa.max()], [0, 0.1], atol=5e-4)
    assert found.may_miss.endswith("unless it holds a box of 0.00625 in kappa by 0.0125 in beta.")

    thinned = found.isel(kappa=slice(3, None, 17), beta=slice(5, None, 17))
    kappa, beta = (axis.values.ravel() for axis in xr.broadcast(thinned.kappa, thinned.beta))
    dense = sl.phase(kappa=kappa, beta=beta, kappa3=0.222, gamma=gamma, alpha=alpha)
    assert_array_equal(thinned.phase.values.ravel(), dense.phase)


@pytest.mark.parametrize("result", ["inside", "name"])
def test_a_class_fills_the_map_as_a_dense_sweep_does(tmp_path, result):
    found = trace(disc, result)
    dense = sl.sweep(disc, {"x": found.x, "y": found.y}, workers=1, progress=False)
    assert_array_equal(found[result], dense[result])
    assert found.evaluated.sum() == found.evaluations < dense.status.size / 4
    assert_allclose(np.hypot(found.boundary_x, found.boundary_y)[:-1], 0.7, atol=1 / 64)
    assert_allclose(found.area_share.min(), np.pi * 0.49 / 4, atol=0.02)
    found.to_netcdf(tmp_path / "found.nc", engine="h5netcdf")
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "found.nc"), found)
    assert all({"long_name", "units"} <= v.attrs.keys() for v in found.variables.values())


def test_levels_are_placed_within_their_cells():
    found = trace(disc, "radius", level=[0.8, 0.4])
    assert list(found.region.values) == ["radius ≤ 0.4", "0.4 < radius ≤ 0.8", "radius > 0.8"]
    vertices = found.dropna("vertex")
    expected = np.array([0.4, 0.8])[vertices.curve]
    assert_allclose(np.hypot(vertices.boundary_x, vertices.boundary_y), expected, atol=1e-3)
    exact = np.hypot(found.x, found.y)
    assert_array_equal(found.region_index, np.searchsorted([0.4, 0.8], exact))
    assert_allclose(found.radius, exact, atol=0.06)


def test_a_logarithmic_range_is_halved_in_the_logarithm():
    ranges = {"x": {"from": 0.01, "to": 100, "log": True}, "y": (0, 1)}
    found = trace(lambda x, y: {"z": np.log10(x) - y}, "z", ranges, level=0.1).dropna("vertex")
    assert_allclose(found.boundary_x, 10 ** (found.boundary_y + 0.1))
    assert_allclose(found.smallest_feature, [10**0.5, 1 / 8])


def test_a_thin_region_is_followed_from_the_one_point_that_sees_it():
    def strip(x, y):
        return 1.0 * (abs(y - 0.5 - 0.13 * (x - 0.5)) < 0.008)

    found = subdivide(strip, lambda values: values.astype(np.int8), 4, 256)
    assert_array_equal(found.values, strip(*np.mgrid[:257, :257] / 256))
    assert found.rounds < 40


@given(st.floats(0.2, 0.8), st.floats(0.2, 0.8), st.floats(0.1, 0.6), st.integers(1, 5))
def test_discs_of_any_number_of_sectors_match_the_dense_map(x0, y0, radius, sectors):
    def classes(x, y):
        sector = np.floor(np.arctan2(y - y0, x - x0) / (2 * np.pi) % 1 * sectors)
        return np.where(np.hypot(x - x0, y - y0) < radius, 1 + sector, 0.0)

    found = subdivide(classes, lambda values: values.astype(np.int8), 16, 128)
    assert (found.values != classes(*np.mgrid[:129, :129] / 128)).sum() <= 2  # at the sharp tips
    assert found.computed[:-1, :-1][crossed(found.values)].all()


@given(st.floats(0, 0.87), st.floats(0, 0.87))
def test_an_island_that_holds_a_box_of_one_first_cell_is_found_whole(x0, y0):
    def island(x, y):
        return 1.0 * ((x0 <= x) & (x <= x0 + 0.126) & (y0 <= y) & (y <= y0 + 0.126))

    found = subdivide(island, lambda values: values.astype(np.int8), 8, 64)
    assert_array_equal(found.values, island(*np.mgrid[:65, :65] / 64))


@pytest.mark.parametrize("level", [None, 0.5])
def test_failed_and_diverged_cells_are_a_region_of_their_own(level):
    def partial(x, y):
        if x > 0.51:
            raise ValueError("too far")
        return {"z": 1.0 * (y > 0.01), "diverged": x < -0.51}

    found = trace(partial, "z", level=level)
    assert found.region[-1] == "no result"
    assert_array_equal(found.z.isnull().all("y"), abs(found.x) > 0.51)
    edges = found.isel(vertex=found.between.str.contains("no result")).dropna("vertex")
    assert_allclose(abs(edges.boundary_x), 0.51, atol=1 / 32)


def test_a_round_in_which_every_cell_fails_does_not_end_the_search():
    def only_on_the_first_grid(x, y):
        if (x * 4) % 1 or (y * 4) % 1:
            raise ValueError("between")
        return {"z": x > 0.1}

    found = trace(only_on_the_first_grid, "z", resolution=16)
    assert found.z.sel(x=0.125).isnull().all()


def test_a_plane_without_a_boundary_costs_one_round(tmp_path):
    found = trace(disc, "radius", level=5)
    assert (found.rounds, found.evaluations, found.sizes["vertex"]) == (1, 81, 0)
    found.to_netcdf(tmp_path / "found.nc", engine="h5netcdf")
    assert_array_equal(xr.load_dataset(tmp_path / "found.nc").area_share, [1, 0])


def test_a_finer_resolution_reuses_the_stored_points(tmp_path):
    log = tmp_path / "calls"
    options = {"fixed": {"log": str(log)}, "store": tmp_path / "s.zarr"}
    trace(logged, "above", resolution=16, **options)
    fine = trace(logged, "above", **options)
    xr.testing.assert_identical(trace(logged, "above", **options), fine)
    assert fine.evaluations < len(log.read_text()) < 1.05 * fine.evaluations  # a few are checked
    xr.testing.assert_identical(trace(logged, "above", overwrite=True, **options), fine)
    assert sl.open(tmp_path / "s.zarr").status.size == fine.evaluations


@pytest.mark.parametrize(
    "ranges", [{"x": (-1, 1), "y": (-1, 1 + 1e-9)}, {"y": (-1, 1), "x": (-1, 1)}]
)
def test_other_ranges_never_mix_in_a_store(tmp_path, ranges):
    first = trace(disc, "inside", store=tmp_path / "s", resolution=8)
    with pytest.raises(MismatchError):
        trace(disc, "inside", ranges, store=tmp_path / "s")
    assert sl.open(tmp_path / "s").status.size == first.evaluations


def test_rounds_share_one_cluster_and_give_the_same_map():
    @sl.batched
    def tilted(x, y):
        return {"z": x + 0.3 * y}

    with sl.local_cluster(1) as client:
        asked = []
        options = {"workers": None, "client": lambda: asked.append(1) or client}
        found = trace(tilted, "z", level=0.1, resolution=32, **options)
    assert len(asked) == 1
    xr.testing.assert_identical(found, trace(tilted, "z", level=0.1, resolution=32))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ranges": {"kappa": (0, 1)}}, "two ranges"),
        ({"ranges": {"kappa": (1, 0), "beta": (0, 1)}}, "reversed"),
        ({"ranges": {"kapa": (0, 1), "beta": (0, 1)}}, "Did you mean 'kappa'"),
        ({"result": "phaze"}, "Did you mean 'phase'"),
        ({"result": "eigenvalue_real"}, "Unknown scalar result"),
        ({"level": np.nan}, "finite"),
        ({"resolution": 10**6}, "whole number"),
        ({"fixed": {"gamma": -1, "alpha": 0.2}}, "gamma must be"),
    ],
)
def test_bad_input_is_refused_before_any_work(tmp_path, options, message):
    usual = {"ranges": {"kappa": (0, 1), "beta": (0, 1)}, "fixed": {"gamma": 4, "alpha": 0.2}}
    with pytest.raises(InputError, match=message):
        trace(sl.phase, store=tmp_path / "s", **usual | {"result": "phase"} | options)
    assert not list(tmp_path.iterdir())


def test_a_level_must_suit_the_result():
    with pytest.raises(InputError, match="give the level"):
        trace(disc, "radius", start=32)
    with pytest.raises(InputError, match="is text"):
        trace(disc, "name", level=1)


def test_a_count_with_many_values_is_mapped_if_its_seed_changes_nothing():
    square, options = {"a": (0, 1), "b": (0, 1)}, {"workers": 1, "progress": False}
    options |= {"start": 32, "resolution": 64}
    count = sl.batched(lambda a, b, seed=0: {"y": np.floor(20 * a) + (b > 2) * (seed % 2)})
    found = sl.refine(count, square, "y", **options)
    assert (found.y == np.floor(20 * found.a)).all()
    with pytest.raises(InputError, match="noisy and takes over 12"):
        sl.refine(count, square | {"b": (0, 3)}, "y", **options)
