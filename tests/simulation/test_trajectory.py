import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import solve_ivp

import sweeplab as sl
from sweeplab.numerics.random.noise import normal_pairs

CELL = {
    "kappa": 0.05,
    "kappa3": 0.3,
    "beta": 0.35,
    "gamma": 5.0,
    "alpha": 0.2,
    "sigma_n": 0.04,
    "noise_ratio": 4,
}


def trajectory(**changes):
    return sl.trajectory(**CELL | changes)


def demand(mispricing, trend):
    return -0.05 * mispricing - 0.3 * mispricing**3 + 0.35 * np.tanh(5 * trend)


@pytest.mark.parametrize(
    ("settings", "dt", "lag"),
    [({"lag": 0}, 1, 0), ({"lag": 1}, 1, 1), ({"scheme": "euler", "dt": 0.1}, 0.1, 0)],
)
def test_the_path_follows_the_printed_recursion(settings, dt, lag):
    price, value, trend, changes = [4.2], [4.0], [0.01], [0.0]
    for price_draw, value_draw in normal_pairs(3, round(100 / dt)).T * np.sqrt(dt):
        changes.append(demand(price[-1] - value[-1], trend[-1]) * dt + 0.04 * price_draw)
        price.append(price[-1] + changes[-1] + 0.005 * dt)
        value.append(value[-1] + 0.01 * value_draw + 0.005 * dt)
        trend.append((1 - 0.2 * dt) * trend[-1] + 0.2 * changes[-1 - lag])
    start = {
        "start_log_price": 4.2,
        "start_log_value": 4,
        "start_trend": 0.01,
        "value_drift": 0.005,
    }
    path = trajectory(**settings, **start, months=100, seed=3)
    assert_allclose(path.time, np.arange(101))
    for name, expected in (("price", price), ("value", value), ("trend", trend)):
        assert_allclose(path[name], expected[:: round(1 / dt)], atol=1e-10)


def test_heun_converges_to_the_flow_at_second_order():
    def flow(_, state):
        return demand(*state), 0.2 * (demand(*state) - state[1])

    exact = solve_ivp(flow, (0, 60), [0.1, 0], t_eval=range(61), rtol=1e-11, atol=1e-12).y[0]
    quiet = {"sigma_n": 0, "start_log_price": 0.1, "months": 60}
    errors = [abs(trajectory(**quiet, dt=dt).mispricing - exact).max() for dt in (0.1, 0.05, None)]
    assert_allclose(errors[0] / errors[1], 4, rtol=0.1)
    assert errors[2] < 0.005


def test_every_step_size_follows_one_brownian_path():
    paths = trajectory(kappa=[0.05, 9], months=120)
    assert paths.time_step[0] > 8 * paths.time_step[1]
    assert_allclose(paths.value[0], paths.value[1], atol=1e-14)
    assert_allclose(paths.price[0], trajectory(dt=1 / 256, months=120).price, atol=0.02)


def test_a_steep_start_gets_a_finer_step():
    path = trajectory(start_log_price=10, sigma_n=0, beta=0, kappa=0, months=12)
    assert_allclose(path.mispricing, 10 / np.sqrt(1 + 60 * path.time), rtol=1e-3)


@pytest.mark.parametrize(
    ("settings", "interval"),
    [
        ({"every": 12}, 12),
        ({"every": 0.1}, 0.125),
        ({"dt": 0.3}, 0.9),
        ({"every": 0.2, "lag": 0}, 1),
    ],
)
def test_time_is_in_months_and_whole_steps(settings, interval):
    assert_allclose(trajectory(**settings, months=36).time, np.arange(0, 36.01, interval))


def test_an_escaped_path_is_missing_and_a_random_walk_is_kept():
    escaped = trajectory(lag=0, start_log_price=4, months=5)
    assert escaped.diverged
    assert_array_equal(escaped.price, [4, *[np.nan] * 5])
    walk = trajectory(kappa=0, kappa3=0, beta=0, lag=0)
    assert walk.diverged
    assert_allclose(np.diff(walk.price), 0.04 * normal_pairs(0, 1200)[0], atol=1e-12)


def test_a_swept_path_equals_the_direct_call():
    cube = sl.sweep(sl.trajectory, CELL | {"seed": range(70), "months": 24}, workers=1)
    assert_array_equal(cube.price.sel(seed=37), trajectory(seed=37, months=24).price)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"sigma_n": -1}, "sigma_n must be"),
        ({"start_log_price": np.inf}, "a finite logarithm"),
        ({"value_drift": np.nan}, "a finite rate"),
        ({"every": 0}, "every must be a positive"),
        ({"every": 5000}, "at most months"),
        ({"months": 1e9}, "Raise every"),
    ],
)
def test_bad_input_is_refused_with_its_cause(mistake, message):
    with pytest.raises(sl.InputError, match=message):
        trajectory(**mistake)
