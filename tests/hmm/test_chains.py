import numpy as np
import pytest
from oracles.hidden_markov import random_laws

from veridic.hmm.chains import closed_classes, stationary, walk


def test_stationary_law_is_unchanged_by_a_step():
    transition = random_laws(np.random.default_rng(0), 9, 9, zeros=0.5)
    law = stationary(transition)
    np.testing.assert_allclose(law @ transition, law, atol=1e-15)
    assert law.sum() == pytest.approx(1)


def test_stationary_law_of_a_chain_that_almost_never_switches():
    np.testing.assert_allclose(stationary(np.array([[1, 1e-20], [3e-20, 1]])), [0.75, 0.25])


def test_closed_classes_leave_out_transient_and_unreachable_states():
    transition = np.array([[0.5, 0.5, 0, 0], [0, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
    assert [list(members) for members in closed_classes(transition)] == [[1, 2], [3]]
    assert [list(members) for members in closed_classes(transition, np.eye(4)[0])] == [[1, 2]]


def test_a_walk_moves_as_often_as_its_matrix_says():
    random = np.random.default_rng(1)
    transition = np.array([[0.2, 0.8, 0], [0, 0.5, 0.5], [0.7, 0, 0.3]])
    path = np.empty((1, 60_000), np.int64)
    start = np.array([[0.0, 0, 1]])
    walk(start, transition[None], np.array([0]), np.array([-1]), random.random(path.shape), path)
    counts = np.zeros((3, 3))
    np.add.at(counts, (path[0, :-1], path[0, 1:]), 1)
    assert path[0, 0] == 2
    assert not counts[transition == 0].any()
    np.testing.assert_allclose(counts / counts.sum(axis=1, keepdims=True), transition, atol=0.012)
