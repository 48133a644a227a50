"""The pieces that several estimators share."""

import numpy as np
import scipy.optimize
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sweeplab.numerics.bootstrap import bootstrap_p_value
from sweeplab.numerics.small_matrices import (
    bfgs_update,
    damped_step,
    least_squares,
    log_determinant,
)


def test_bootstrap_p_value_matches_scipy_with_ties():
    sample, rng = np.array([0.0, 1.0, 1.0, 2.0]), np.random.default_rng(0)
    theirs = scipy.stats.monte_carlo_test(
        sample, lambda size: rng.poisson(1.0, size), np.sum, n_resamples=99, alternative="greater"
    )
    assert_allclose(bootstrap_p_value(4.0, theirs.null_distribution), theirs.pvalue)


def test_a_failed_resample_counts_against_rejection_and_a_failed_statistic_has_no_p_value():
    resampled = np.array([[0.0, 0.0], [np.nan, 0.0], [0.0, 0.0]])
    assert_array_equal(bootstrap_p_value([1.0, np.nan], resampled), [0.5, np.nan])


@given(st.integers(0, 10**6), st.integers(0, 8))
def test_elimination_matches_lapack(seed, regressors):
    table = np.random.default_rng(seed).standard_normal((30, regressors + 1))
    x, y, products = table[:, :-1], table[:, -1], np.triu(table.T @ table)
    least_squares(products, 0.0)
    coefficients = np.linalg.lstsq(x, y)[0]
    assert_allclose(products[:, -1], [*coefficients, np.sum((y - x @ coefficients) ** 2)])
    assert_allclose(log_determinant(products), np.linalg.slogdet(x.T @ x)[1])
    damped = x.T @ x * (1 + 0.3 * np.eye(regressors))
    assert_allclose(damped_step(x.T @ x, x.T @ y, 0.3), np.linalg.solve(damped, x.T @ y))


def test_an_absent_or_repeated_regressor_gets_no_coefficient():
    a, b, y = np.random.default_rng(0).standard_normal((3, 30))
    table = np.array([a, 0 * a, 2 * a, b, y])
    least_squares(products := table @ table.T, 1e-10)
    (first, second), (squares,), *_ = np.linalg.lstsq(np.column_stack([a, b]), y)
    assert_allclose(products[:, -1], [first, 0, 0, second, squares])


@given(st.integers(0, 10**6))
def test_bfgs_update_matches_scipy_and_skips_a_convex_step(seed):
    theirs, ours = scipy.optimize.BFGS(init_scale=1.0), np.eye(4)
    theirs.initialize(4, "hess")
    for step in np.random.default_rng(seed).standard_normal((5, 4)):
        fall = step * [1.0, 2.0, 5.0, 0.3]
        theirs.update(step, fall)
        assert bfgs_update(ours, step, fall, 0.0)
        assert not bfgs_update(ours, step, -fall, 0.0)
    assert_allclose(ours, theirs.get_matrix(), atol=1e-10)
