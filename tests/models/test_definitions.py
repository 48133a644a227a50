import math

import numpy as np
import pytest
import scipy.special
import scipy.stats

import sweeplab as sl
from sweeplab.numerics.compile.calculus import evaluate


def branching(x, dt, dw, *, a):
    if x > a:
        return {"x": dw}
    return {"x": dt}


def squashed(x):
    return math.exp(x)


def in_a_helper(x, dt, dw):
    return {"x": squashed(x) * dt}


def pythons_max(x, dt, dw):
    return {"x": max(x, 0) * dt}


def into_floats(x, dt, dw):
    terms = np.zeros(2)
    terms[0] = x
    return {"x": terms.sum() * dt}


def swept_length(x, dt, dw, *, count):
    return {"x": sum(x for _ in range(count)) * dt}


def misspelt(x, dt, dw):
    return {"X": dw}


def no_dict(x, dt, dw):
    return -x * dt


def named_seed(x, dt, dw, *, seed):
    return {"x": seed * dw}


def no_star(x, dt, dw, kappa):
    return {"x": kappa * dw}


def root_dt(x, dt, dw):
    noise = np.sqrt(dt) * dw
    return {"x": noise}


def squared_shock(x, dt, dw):
    return {"x": dw**2}


def next_value(x, dt, dw):
    return {"x": x - x * dt + dw}


def a_rate(x, dt, dw):
    return {"x": -x}


def own_noise(x, dt, dw):
    return {"x": np.random.default_rng().normal() * dt}


def increment_as_output(x, dt, dw):
    return {"x": dw, "returns": dw}


def mixed_array(x, dt, dw):
    return {"x": np.exp(np.array([x, 0.0]))[0] * dt}


def from_scipy(x, dt, dw):
    return {"x": scipy.stats.norm.cdf(x) * dt}


def unknown_function(x, dt, dw):
    return {"x": np.spacing(x) * dt}


@pytest.mark.parametrize(
    ("function", "line", "fix"),
    [
        (branching, "if x > a:", "np.where"),
        (in_a_helper, "return math.exp(x)", "np.exp for math.exp"),
        (pythons_max, "max(x, 0)", "np.maximum"),
        (into_floats, "terms[0] = x", "np.stack"),
        (swept_length, "range(count)", "a fixed number"),
        (misspelt, 'return {"X": dw}', 'Add "x"'),
        (no_dict, "return -x * dt", 'return {"x": ...}'),
        (named_seed, "def named_seed", "Rename it"),
        (no_star, "def no_star", "after a *"),
        (root_dt, "noise = np.sqrt(dt) * dw", "needs no np.sqrt(dt)"),
        (squared_shock, "dw**2", "linear in dt"),
        (next_value, "x - x * dt + dw", "neither the rate nor the next value"),
        (a_rate, '{"x": -x}', "neither the rate nor the next value"),
        (own_noise, "def own_noise", "shocks=[...]"),
        (increment_as_output, '"returns": dw', "make returns a state"),
        (mixed_array, "np.array([x, 0.0])", "np.stack"),
        (from_scipy, "norm.cdf(x)", "ndtr"),
        (unknown_function, "np.spacing(x)", "cannot use spacing"),
    ],
)
def test_a_mistake_is_shown_with_its_line_and_its_fix(function, line, fix):
    with pytest.raises(sl.InputError) as caught:
        sl.continuous_model(states={"x": 0.0}, shocks=["dw"])(function)
    place, source, advice = str(caught.value).split("\n")
    assert place.startswith(f"{__file__}, line ")
    assert line in source
    assert fix in advice


def test_terms_that_cancel_are_allowed():
    @sl.continuous_model(states={"x": 0.0}, shocks=["dw"])
    def roundabout(x, dt, dw, *, kappa):
        return {"x": (x * (1 - kappa * dt) + dw) - x}

    assert roundabout.equations.diffusion[0][0].equals(1)


def test_sixteen_states_are_the_most():
    def chain(count):
        states = {f"x{i}": 0.0 for i in range(count)}
        return sl.discrete_model(states=states)(lambda **x: {n: v / 2 for n, v in x.items()})

    assert len(chain(16).equations.states) == 16
    with pytest.raises(sl.InputError, match="up to 16 states"):
        chain(17)


@pytest.mark.parametrize("name", sl.models.__all__)
def test_the_printed_equations_give_the_models_values(name):
    equations = getattr(sl.models, name).equations
    inputs = [
        *equations.states,
        *equations.shocks,
        *equations.uniforms,
        *equations.parameters,
        "dt",
    ]
    values = dict(zip(inputs, np.random.default_rng(0).random(len(inputs)), strict=True))
    scope, printed = vars(np) | vars(scipy.special) | values, []
    for line in repr(getattr(sl.models, name)).replace("#", "part").splitlines()[1:]:
        left, right = line.strip().split(" = ")
        value = eval(right, scope)
        scope.update({left: value}) if left.startswith("part") else printed.append(value)
    roots = [*equations.changes.values(), *equations.outputs.values()]
    np.testing.assert_allclose(printed, evaluate(roots, values), rtol=1e-9)


def test_a_notebook_gets_greek_letters_and_upright_words():
    shown = sl.models.chiarella._repr_latex_()
    assert r"\frac{\sigma_{\mathrm{n}}}{\mathrm{noise\_ratio}}" in shown
    assert r"\mathrm{d}\,\mathrm{trend} &= \alpha \cdot" in shown
