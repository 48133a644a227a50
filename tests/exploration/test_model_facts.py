"""A model's stylised facts, and the lab on Franke and Westerhoff's market."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import sweeplab as sl
from sweeplab.errors import InputError
from sweeplab.numerics.return_moments import NAMES
from sweeplab.studies.loading import load_study
from sweeplab.studies.running import run_study

MARKET = sl.models.franke_westerhoff
QUIETLY = {"workers": 1, "progress": False}


def test_a_models_facts_are_those_of_its_path():
    path = MARKET.trajectory(duration=1500, seed=3, phi=0.2)
    expected = sl.stylised_facts(path.returns.values[501:])
    found = MARKET.stylised_facts(duration=1000, seed=[1, 2, 3], phi=0.2).isel(cell=2)
    of_price = MARKET.stylised_facts(of="price", differences=True, duration=1000, seed=3, phi=0.2)
    changes = sl.stylised_facts(np.diff(path.price.values[500:]))
    for name in (*NAMES, "observations"):
        assert_allclose([found[name], of_price[name]], [expected[name], changes[name]], rtol=1e-9)


def test_a_random_walk_has_no_stylised_facts_and_an_escape_has_none_at_all():
    @sl.continuous_model(states={"x": 0.0}, shocks=["dw"])
    def walk(x, dt, dw, *, sigma):
        return {"x": sigma * dw}

    facts = walk.stylised_facts(of="x", differences=True, sigma=2.0, duration=40_000)
    assert_allclose(facts.mean_absolute_return, 2 * np.sqrt(2 / np.pi), rtol=0.02)
    assert_allclose([facts.return_autocorrelation, facts.absolute_autocorrelation_5], 0, atol=0.02)
    with pytest.raises(InputError, match="no output named returns"):
        walk.stylised_facts(sigma=1.0)
    escaped = MARKET.stylised_facts(chi=500.0, alpha_p=0.0, alpha_0=-9.0)
    assert escaped.flags == "diverged"
    assert np.isnan(escaped.hill_index)


def test_the_length_of_the_burn_in_does_not_move_the_volatility():
    @sl.batched
    def volatility(phi, sigma_c, burn_in, seed):
        returns = MARKET.trajectory(phi=phi, sigma_c=sigma_c, seed=seed, duration=3500).returns
        days = burn_in[:, None] + np.arange(500)
        return {"volatility": np.take_along_axis(returns.values, days, axis=1).std(axis=1)}

    bounds = {"phi": (0.08, 0.16), "sigma_c": (1.8, 2.4), "burn_in": (2000, 3000, "integer")}
    found = sl.sensitivity(volatility, bounds, samples=1024, **QUIETLY).squeeze()
    assert found.noise_share > 0.5
    assert abs(found.total_order[2]) < 0.08
    assert found["rank"][2] > found["rank"][1]


def test_the_bundled_fit_finds_what_the_model_cannot_match(tmp_path):
    study = load_study("simulated-moments")
    del study.explorations["contrarian"]
    fit = [*run_study(study, str(tmp_path), workers=1)][-1].result
    gaps = (fit.observed - fit.simulated) / fit.scatter
    assert fit.j_p_value < 0.01
    assert abs(gaps).idxmax() == "return_autocorrelation"
    assert not fit.identified.loc["chi"]
    assert fit.low.loc["sigma_f"] < 0.758 < fit.high.loc["sigma_f"]  # the published estimate
