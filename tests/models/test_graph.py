import json
import math
import pickle

import numpy as np
import pytest
import scipy.special
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import sweeplab as sl
from sweeplab.numerics.compile.calculus import evaluate, tangent
from sweeplab.numerics.compile.equations import read_equations
from sweeplab.numerics.compile.expression import as_expr, symbol
from sweeplab.numerics.compile.jit import kernel
from sweeplab.numerics.compile.operations import PRIMITIVES, SHORTHANDS
from sweeplab.numerics.compile.program import Formula, Program, call, run, size_of

X, Y = symbol("x"), symbol("y")
FUNCTIONS = {
    name: getattr(np, name, None) or getattr(scipy.special, name)
    for name in sorted({*PRIMITIVES, *SHORTHANDS})
    if name not in ("where", "clip", "invert", "bitwise_and", "bitwise_or")
}
ORDINARY = np.random.default_rng(0).standard_normal((2, 400)) * np.tile([0.4, 1, 3, 30], 100)
EDGES = [0, 1, -1, 2, -3, 0.5, 1e-300, 1e-310, 700, 710, -800, np.inf, -np.inf, np.nan]


@kernel
def run_once(program, tiles):
    for tile in range(len(tiles)):
        for vector in range(size_of(program, "lanes") // size_of(program, "width")):
            run(program, "step", tiles[tile], vector, tiles[tile], 0)


def in_lanes(stage, **values):
    program = Program({"step": stage}, leading=["x", "y"], lanes=8, width=4)
    cells = len(values["x"])
    tiles = program.tiles(program.fill(values, cells))
    run_once(program, tiles)
    return dict(zip(stage, program.read(tiles, stage, cells), strict=True))


def on(function, x, y):
    return function(*(x, y)[: function.nin])


def test_every_function_gives_numpys_values_in_lanes():
    edges = np.array(np.meshgrid(EDGES, EDGES)).reshape(2, -1)
    x, y = np.hstack([ORDINARY, edges])
    graphs = {name: as_expr(on(function, X, Y)) for name, function in FUNCTIONS.items()}
    found = in_lanes(graphs, x=x, y=y)
    for name, function in FUNCTIONS.items():
        # A shorthand is exact only away from zeros and infinities, and a power from 1 ** inf.
        kept = slice(None if name in PRIMITIVES and name != "power" else 400)
        with np.errstate(all="ignore"):
            expected = on(function, x, y)[kept]
        for values in (found[name], evaluate([graphs[name]], {"x": x, "y": y})[0]):
            assert_allclose(values[kept], expected, rtol=2e-12, atol=1e-14, err_msg=name)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_derivative_matches_a_difference(name):
    (x, y), function = ORDINARY[:, :200] / 3, FUNCTIONS[name]
    slope = tangent([as_expr(on(function, X, Y))], {"x": 1, "y": 0.7})
    with np.errstate(all="ignore"):
        up, down = (1.0 * on(function, x + h, y + 0.7 * h) for h in (1e-7, -1e-7))
    is_defined = np.isfinite(up - down)
    found = np.broadcast_to(evaluate(slope, {"x": x, "y": y})[0], x.shape)
    assert_allclose(found[is_defined], (up - down)[is_defined] / 2e-7, rtol=1e-4, atol=1e-5)


def tangled(x, y, a):
    shares = np.exp(np.stack([x, y, a]) - np.max(np.stack([x, y, a]), axis=0))
    mixed = np.array([[1, 2], [0.5, -1]]) @ np.stack([x, y])
    chosen = np.select([x > 1, (y < 0) & ~(x < 0)], [x**3, abs(y) ** a], default=x**-2)
    softmax = shares[0] / shares.sum(axis=0)
    either = np.any(np.stack([x > 0, y > 1]), axis=0) ^ (x > y)
    chosen = chosen + either.astype(float) + np.interp(y, [-1, 0, 2], [3, 1, 2])
    with np.errstate(invalid="ignore"):
        chosen = chosen + np.nan_to_num(np.log(x))
    return softmax + mixed[1] * np.clip(y, -a, 1) / a + chosen + 2**x + (x > y) * 3 + x % 2


@given(st.floats(0.1, 3), st.integers(0, 99))
def test_ordinary_numpy_code_is_recorded(a, seed):
    x, y = np.random.default_rng(seed).standard_normal((2, 20))
    found = in_lanes({"z": tangled(X, Y, symbol("a"))}, x=x, y=y, a=a)["z"]
    assert_allclose(found, tangled(x, y, np.full(20, a)), rtol=1e-11)


def test_a_stage_reads_old_values_only():
    found = in_lanes({"x": Y, "y": X + Y}, x=[1.0], y=[10.0])
    assert (found["x"], found["y"]) == (10, 11)


def test_a_counter_wraps_exactly():
    months = np.arange(5000.0)
    assert_array_equal(in_lanes({"z": X % symbol("n")}, x=months, y=0, n=49)["z"], months % 49)


def test_each_graph_gets_its_own_kernel():
    calling = kernel(lambda formula, x: call(formula, (x,)))
    assert [calling(Formula(["x"], [k * X]), 1.0)[0] for k in (2, 3, 2)] == [2, 3, 2]


@sl.discrete_model(states={"x": scipy.stats.norm(1, scale=2)}, shocks=["e"], uniforms=["u"])
def jumpy(x, e, u, *, phi, size=math.inf):
    return {"x": phi * x + e, "seen": np.where(u < 0.1, x / size, x)}


def test_equations_survive_as_text():
    copy = pickle.loads(pickle.dumps(jumpy)).equations
    assert copy == jumpy.equations
    assert (copy.starts, copy.parameters) == ({"x": 1}, {"phi": None, "size": math.inf})
    assert copy.start_laws == {"x": ("norm", [1], {"scale": 2})}


@pytest.mark.parametrize(
    "damage",
    [
        {"nodes": [["__import__", "os"]]},
        {"nodes": [["symbol", "nobody"]]},
        {"nodes": [["add", 0, 0]]},
        {"nodes": [["constant", 1], ["add", 0]]},
        {"name": "<script>"},
        {"changes": {}},
        {"starts": {"x": "far"}},
        {"shocks": ["x"]},
        {"time": None},
        {"parameters": 3},
    ],
)
def test_damaged_equations_are_refused(damage):
    with pytest.raises(sl.InputError, match="damaged"):
        read_equations(json.dumps(json.loads(jumpy.equations.text) | damage))
