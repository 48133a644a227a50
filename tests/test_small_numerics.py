"""The pieces that several estimators share."""

import numpy as np
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal

from sweeplab.numerics.bootstrap import bootstrap_p_value


def test_bootstrap_p_value_matches_scipy_with_ties():
    sample, rng = np.array([0.0, 1.0, 1.0, 2.0]), np.random.default_rng(0)
    theirs = scipy.stats.monte_carlo_test(
        sample, lambda size: rng.poisson(1.0, size), np.sum, n_resamples=99, alternative="greater"
    )
    assert_allclose(bootstrap_p_value(4.0, theirs.null_distribution), theirs.pvalue)


def test_a_failed_resample_counts_against_rejection_and_a_failed_statistic_has_no_p_value():
    resampled = np.array([[0.0, 0.0], [np.nan, 0.0], [0.0, 0.0]])
    assert_array_equal(bootstrap_p_value([1.0, np.nan], resampled), [0.5, np.nan])
