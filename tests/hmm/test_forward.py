import numpy as np
import pytest
from oracles.hidden_markov import random_laws, running_log_likelihood, sum_over_paths

from veridic.hmm import forward


def stream(initial, transition, log_emissions, pieces=1):
    filters, parts = forward.start(np.array([initial]), 1), []
    for piece in np.array_split(log_emissions, pieces):
        out = np.empty((1, len(piece), 1))
        forward.advance(np.array([transition], float), filters, piece[None, :, None].copy(), out)
        parts.append(out.ravel())
    return np.concatenate(parts)


def test_every_prefix_matches_the_sum_over_paths():
    random = np.random.default_rng(0)
    for _ in range(30):
        (initial,), transition, likelihoods = (random_laws(random, rows, 3, zeros=0.4) for rows in (1, 3, 5))
        expected = [sum_over_paths(initial, transition, likelihoods[: end + 1]) for end in range(5)]
        with np.errstate(divide="ignore"):
            totals = stream(initial, transition, np.log(likelihoods)).cumsum()
        np.testing.assert_allclose(totals, expected, rtol=1e-9)


def test_extreme_evidence_matches_the_recursion_in_logs_however_it_is_cut():
    random = np.random.default_rng(1)
    for _ in range(20):
        (initial,), transition = (random_laws(random, rows, 4, zeros=0.6) for rows in (1, 4))
        log_emissions = -random.exponential(400, (60, 4))
        whole = stream(initial, transition, log_emissions)
        expected = running_log_likelihood(initial, transition, log_emissions)
        np.testing.assert_allclose(whole.cumsum(), expected, rtol=1e-9)
        np.testing.assert_array_equal(stream(initial, transition, log_emissions, pieces=7), whole)


def test_a_missing_reading_adds_nothing_but_moves_the_chain():
    steps = stream([1, 0], [[0, 1], [1, 0]], np.log([[1, 1], [0.9, 0.2]]))
    assert steps.tolist() == [0, pytest.approx(np.log(0.2))]


def test_stays_finite_over_ten_million_readings():
    random = np.random.default_rng(2)
    block = np.log(random_laws(random, 4, 3))[random.integers(4, size=(1, 10**5, 1))]
    transition, out = random_laws(random, 3, 3)[None], np.empty((1, 10**5, 1))
    filters, totals = forward.start(np.full((1, 3), 1 / 3), 1), []
    for _ in range(100):
        forward.advance(transition, filters, block, out)
        totals.append(out.sum())
    assert np.isfinite(totals).all()
    assert totals[-1] == pytest.approx(totals[1], rel=1e-12)
