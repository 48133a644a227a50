import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba.core.errors import TypingError
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from sweeplab.numerics.compile.elementary import exp, log, tanh
from sweeplab.numerics.compile.jit import kernel
from sweeplab.numerics.compile.lanes import WIDTH, load, store
from sweeplab.numerics.random.brownian import brownian, draw_chunk
from sweeplab.numerics.random.noise import normal_pairs, random_words
from sweeplab.numerics.random.numpy_normals import fill_normal, first_state


def test_tanh_matches_the_c_library():
    points = [*np.linspace(-25, 25, 5001), *np.geomspace(1e-300, 1, 500), math.inf, -math.inf]
    assert_allclose([tanh(x) for x in points], np.tanh(points), rtol=4e-15)
    assert math.isnan(tanh(math.nan))


@kernel
def tanh_in_lanes(rows):
    for row in range(len(rows)):
        store(rows, row, tanh(load(rows, row)))


@pytest.mark.parametrize("neighbour", [0, 0.1732, 0.1733, 30, math.nan])
def test_a_lanes_tanh_ignores_the_other_lanes(neighbour):
    points = np.r_[np.linspace(-0.2, 0.2, 4001), 1e-200, 5, math.inf, math.nan]
    rows = np.full((len(points), WIDTH), float(neighbour))
    rows[:, 3] = points
    tanh_in_lanes(rows)
    assert_array_equal(rows[:, 3], [tanh(x) for x in points])


def test_lanes_refuse_an_array_with_gaps():
    with pytest.raises(TypingError, match="C-contiguous"):
        tanh_in_lanes(np.zeros((4, 2 * WIDTH))[:, ::2])


@pytest.mark.parametrize("seed", [0, 2**53])
def test_numpys_normal_draws_are_reproduced_in_pieces(seed):
    states, pieces = first_state(seed)[None], np.empty((2, 1, 500_000))
    for piece in pieces:
        fill_normal(states, piece, piece.size)
    # A fused multiplication may change the last bit of a draw in the tail.
    assert_allclose(pieces.ravel(), np.random.default_rng(seed).standard_normal(10**6), rtol=3e-16)


@given(st.floats(1e-300, 1e300) | st.floats(0.5, 2))
def test_log_matches_the_c_library(x):
    assert log(x) == pytest.approx(math.log(x), rel=1e-15, abs=0)


def test_exp_matches_the_c_library_within_its_bounds():
    points = np.r_[np.linspace(-310, 310, 5001), np.linspace(-1, 1, 501), math.inf, -math.inf]
    assert_allclose([exp(x) for x in points], np.exp(points.clip(-300, 300)), rtol=4e-14)


def test_philox_gives_its_published_answers():
    assert random_words(0, 0, 0) == (0xE169C58D_6627E8D5, 0x9B00DBD8_BC57AC4C)
    assert random_words(-1, -1, -1) == (0x41C83B0E_408F276D, 0x6D5451FD_A20BC7C6)


def test_draws_are_independent_standard_normals():
    draws = np.vstack(
        [normal_pairs(0, 10**5), normal_pairs(1, 10**5), normal_pairs(0, 10**5, start=1)]
    )
    assert min(stats.kstest(row, "norm").pvalue for row in draws) > 0.001
    for series in (draws, draws**2):
        assert_allclose(np.corrcoef(series), np.eye(6), atol=4 / np.sqrt(10**5))


def increments_of(seeds, level, start, stop, motions=None):
    """[motion, step] for the first lane. Without a number of motions, they are one pair."""
    noise = brownian(np.array(seeds, np.uint64), level, motions or 2, in_pairs=not motions)
    chunk, chunks = 1 << noise.chunk_bits, []
    for origin in range(start, stop, chunk):
        draw_chunk(noise, origin)
        chunks.append(noise.draws[:, int(noise.path_of_lane[0]) :: noise.paths][:, :chunk].copy())
    return np.hstack(chunks)


@pytest.mark.parametrize("level", [1, 3, 12])
def test_finer_steps_subdivide_the_same_increments(level):
    fine = increments_of([7] * WIDTH, level, -8192, 8192)
    coarse = normal_pairs(7, 16384 >> level, start=-8192 >> level)
    assert_allclose(fine.reshape(2, -1, 2**level).sum(2) / 2 ** (level / 2), coarse, atol=1e-12)
    assert stats.kstest(fine.ravel(), "norm").pvalue > 0.001
    assert abs(np.corrcoef(fine[0, 1:], fine[0, :-1])[0, 1]) < 4 / 128


@pytest.mark.parametrize("others", [2, 15, 16, 40, 63])
@pytest.mark.parametrize(("level", "motions"), [(6, None), (0, 1), (1, 3), (6, 3), (13, 2)])
def test_a_lanes_increments_ignore_the_other_lanes(others, level, motions):
    seeds = [7, *(np.arange(63) % others + 8)]
    alone = increments_of([7] * WIDTH, level, -1024, 1024, motions)
    assert_array_equal(increments_of(seeds, level, -1024, 1024, motions), alone)


def test_quads_are_box_and_mullers_transform_of_philox():
    words = np.array([random_words(7, index, 1 << 32) for index in range(1024)], np.uint64)
    first, second = np.stack([words & (2**32 - 1), words >> 32], axis=1).T
    radius = np.sqrt(-2 * np.log((first + 0.5) / 2**32))
    angle = np.pi * (((second >> 9) + 0.5) / 2**23 - 0.5)
    pairs = radius * [np.cos(angle) * (1 - 2.0 * (second & 1)), np.sin(angle)]
    assert_allclose(increments_of([7] * WIDTH, 0, 0, 4096, 1)[0], pairs.T.ravel(), atol=1e-5)


def test_quads_have_normal_tails():
    draws = increments_of([0] * WIDTH, 0, 0, 2**22, 2).ravel()
    edges = np.array([-np.inf, -4.5, *np.linspace(-4, 4, 65), 4.5, np.inf])
    expected = len(draws) * np.diff(stats.norm.cdf(edges))
    assert stats.chisquare(np.histogram(draws, edges)[0], expected).pvalue > 0.001


@pytest.mark.parametrize("motions", [1, 5])
def test_any_number_of_motions_are_independent_at_every_level(motions):
    coarse, fine = (increments_of([7] * WIDTH, n, 0, 4096 << n, motions) for n in (0, 3))
    assert_allclose(fine.reshape(motions, -1, 8).sum(2) / 8**0.5, coarse, atol=1e-12)
    lagged = np.vstack([fine[:, lag : lag + 30_000] for lag in range(3)])
    assert_allclose(np.cov(lagged), np.eye(3 * motions), atol=0.03)
    assert_allclose(np.corrcoef(lagged**2), np.eye(3 * motions), atol=0.03)
