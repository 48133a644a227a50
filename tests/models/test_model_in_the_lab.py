"""A model's analyses are ordinary ones: swept, stored, chained, explored, and run elsewhere."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sweeplab as sl
from sweeplab.errors import MismatchError
from sweeplab.numerics.compile.equations import read_equations
from tests.models import zoo


def reverting(strength, name="x"):
    def model(x, dt, dw, *, kappa, sigma=1.0):
        pull = strength * kappa * x
        return {"x": -pull * dt + sigma * dw}

    def renamed(x, dt, dw, *, kappa, sigma=1.0):
        print("a harmless edit")
        return {"x": -(strength * kappa * x) * dt + sigma * dw}

    renamed.__name__ = "model"
    return sl.continuous_model(states={"x": 0.0}, shocks=["dw"])(model if name == "x" else renamed)


def test_a_cube_follows_the_graph_and_not_the_source(tmp_path):
    def sweep(model, kappas):
        grid = {"kappa": kappas, "duration": 2000}
        return sl.sweep(model.simulate, grid, store=tmp_path / "cube.zarr", workers=1)

    first = sweep(reverting(2), [1.0, 2.0]).x_std.values
    cube = sweep(reverting(2, "renamed"), [1.0, 2.0, 4.0])
    assert_array_equal(cube.x_std[:2], first)
    assert_allclose(cube.x_std, 1 / np.sqrt(4 * cube.kappa), rtol=0.05)
    assert read_equations(sl.open(tmp_path / "cube.zarr").attrs["model"]) == reverting(2).equations
    with pytest.raises(MismatchError):
        sweep(reverting(3), [1.0, 8.0])


def test_models_that_differ_in_a_closure_do_not_share_a_kernel():
    spreads = [reverting(k).simulate(kappa=1, duration=5000).x_std for k in (2, 8)]
    assert_allclose(spreads, [0.5, 0.25], rtol=0.03)


def test_a_model_travels_to_workers_and_chains():
    model = reverting(2)
    runs = sl.sweep(model.simulate, {"kappa": [1.0, 2.0], "sigma": 3.0, "duration": 2e4}, workers=2)
    assert runs.x_std.sel(kappa=2) == model.simulate(kappa=2, sigma=3, duration=2e4).x_std
    laws = sl.sweep(model.stationary_density, {}, inputs=runs, workers=1)
    assert_allclose(laws.x_std, runs.x_std, rtol=0.02)


def test_a_model_is_refined_and_given_to_sensitivity():
    ranges = {"a": (0.1, 0.6), "b": (0.0, 0.3)}
    found = sl.refine(zoo.henon.phase, ranges, "phase", fixed={"starts": 1}, workers=1)
    lost_at = 0.75 * (1 - found.b) ** 2
    is_clear = abs(found.a - lost_at) > 0.01
    assert ((found.phase == "fixed point") == (found.a < lost_at)).where(is_clear, True).all()
    bounds = {"kappa": (1.0, 1.01), "sigma": (1.0, 2.0)}
    indices = sl.sensitivity(
        reverting(2).stationary_density, bounds, outputs="x_std", samples=32, workers=1
    )
    assert indices.total_order.sel(parameter="sigma") > 0.8


def run_python(folder, *arguments):
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_study_names_a_model_in_a_file_and_a_second_process_finds_it_compiled(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import sweeplab as sl\n"
        "@sl.discrete_model(states={'x': 0.3})\n"
        "def cubic(x, *, r):\n"
        "    return {'x': r * x - x**3}\n"
    )
    (tmp_path / "study.toml").write_text(
        '[sweeps.map]\nanalysis = "mine.py:cubic.phase"\ngrid = { r = [0.5, 2.1] }\n'
    )
    run_python(tmp_path, "-m", "sweeplab", "run", "study.toml")
    assert sl.open(tmp_path / "storage/study/map.zarr").period.values.tolist() == [1, 2]
    again = (
        "import mine; mine.cubic.phase(r=1.5)\n"
        "from sweeplab.numerics.dynamics.orbit_windows import follow\n"
        "print(len(follow.stats.cache_hits), len(follow.stats.cache_misses))"
    )
    assert run_python(tmp_path, "-c", again).split() == ["1", "0"]


EVERY_ANALYSIS = """
import json, numpy as np, pandas as pd, sweeplab as sl
from sweeplab.analyses.chiarella import definition

drift = {"kappa": KAPPA, "kappa3": 0.0, "beta": 0.05, "gamma": 4.0, "alpha": 0.2}
cell = drift | {"sigma_n": 0.04, "noise_ratio": 4.0}
slow, general = {"beta_slow": 0.01}, sl.models.chiarella
walk = pd.Series(np.exp(np.random.default_rng(0).normal(0, 0.04, 300).cumsum()),
                 pd.date_range("1990", periods=300, freq="ME"))
derived = {
    "simulate": lambda: general.simulate(**cell).mispricing_std,
    "trajectory": lambda: general.trajectory(**cell).mispricing[-1],
    "phase": lambda: general.phase(**cell).lyapunov,
    "density": lambda: general.stationary_density(**cell).mispricing_std,
    "monthly": lambda: sl.models.chiarella_monthly.sloppiness(**cell).eigenvalue[0],
    "two horizons": lambda: sl.models.chiarella_two_horizons.trajectory(**cell).mispricing[-1],
}
shortcuts = {
    "sl.simulate": lambda: sl.simulate(**cell).mispricing_std,
    "sl.trajectory": lambda: sl.trajectory(**cell).mispricing[-1],
    "sl.density": lambda: sl.stationary_density(**cell).mispricing_std,
    "sl.sloppiness": lambda: sl.sloppiness(**cell).eigenvalue[0],
}
closed = {
    "sl.phase": lambda: sl.phase(**drift).hopf_margin,
    "sl.calibrate": lambda: sl.calibrate(walk).kappa,
    "sl.calibrate, two-step": lambda: sl.calibrate(walk, method="likelihood").kappa,
    "sl.null_test": lambda: sl.null_test(walk).kappa,
    "sl.excess_volatility": lambda: sl.excess_volatility(walk).noise_ratio_best,
} if KAPPA < 0.05 else {}

def attempt(call):
    try:
        return float(call())
    except sl.SweeplabError as error:
        return str(error)

found = {name: attempt(call) for name, call in (derived | shortcuts | closed).items()}
definition.require_published = lambda *_: None
found |= {name + ", unguarded": attempt(call) for name, call in shortcuts.items()}
print(json.dumps(found))
"""


def test_an_edit_to_the_chiarella_definition_is_followed_or_refused(tmp_path):
    """Twice the value demand is the same model as twice κ."""
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(sl.__file__).parent, tmp_path / "sweeplab", ignore=ignored)
    expected = json.loads(run_python(tmp_path, "-c", EVERY_ANALYSIS.replace("KAPPA", "0.06")))
    source = tmp_path / "sweeplab/analyses/models/chiarella.py"
    source.write_text(
        source.read_text().replace("return -mispricing *", "return -2 * mispricing *")
    )
    found = json.loads(run_python(tmp_path, "-c", EVERY_ANALYSIS.replace("KAPPA", "0.03")))
    for name, value in found.items():
        if name.startswith("sl.") and not name.endswith("unguarded"):
            assert "differs from the published equations" in value
        else:
            assert value == pytest.approx(expected[name], rel=2e-3), name
