import itertools

import numpy as np
import pytest
from oracles.hidden_markov import random_laws, sum_over_paths

from veridic.hmm.chains import stationary
from veridic.hmm.equivalence import same_long_run_law

SEEN = np.eye(2)


def random_model(random, states, symbols=2):
    return tuple(
        random_laws(random, *shape).squeeze() for shape in ((1, states), (states,) * 2, (states, symbols))
    )


@pytest.mark.parametrize("states", [2, 5, 30])
def test_names_of_states_and_initial_laws_do_not_count(states):
    random = np.random.default_rng(states)
    _, transition, emission = model = random_model(random, states)
    order = random.permutation(states)
    assert same_long_run_law(model, (np.eye(states)[0], transition[np.ix_(order, order)], emission[order]))


def test_a_small_change_counts():
    initial, transition, emission = model = random_model(np.random.default_rng(0), 4)
    assert not same_long_run_law(model, (initial, 0.9999 * transition + 0.0001 * np.eye(4), emission))


def test_split_and_transient_states_do_not_count():
    plain = np.array([0.5, 0.5]), np.array([[0.8, 0.2], [0.4, 0.6]]), SEEN
    moves = [[0.8, 0.1, 0.1, 0], [0.4, 0.6, 0, 0], [0.4, 0.2, 0.4, 0], [0.1, 0, 0, 0.9]]
    assert same_long_run_law(plain, (np.eye(4)[3], np.array(moves), SEEN[[0, 1, 1, 0]]))


def test_memory_counts_although_single_readings_agree():
    half = np.array([0.5, 0.5])
    assert not same_long_run_law(
        (half, np.array([[0.9, 0.1], [0.1, 0.9]]), SEEN), (half, np.tile(half, (2, 1)), SEEN)
    )


def test_cycles_that_differ_only_in_long_words_count():
    def cycle(word):
        return np.eye(len(word))[0], np.roll(np.eye(len(word)), 1, axis=1), SEEN[list(map(int, word))]

    assert not same_long_run_law(cycle("00010111"), cycle("00011101"))
    assert same_long_run_law(cycle("00010111"), cycle("01110001"))


def test_a_regime_that_only_one_model_reaches_counts():
    emission = np.array([[0.9, 0.1], [0.2, 0.8]])
    either, likelier, one = (
        (np.array(law), np.eye(2), emission) for law in ([0.5, 0.5], [0.9, 0.1], [1.0, 0])
    )
    assert same_long_run_law(either, likelier)
    assert not same_long_run_law(either, one)


def test_agrees_with_comparing_every_word():
    """Two-state models are the same exactly when they agree on words of three readings."""
    rows = [[0.25, 0.75], [0.5, 0.5], [0.75, 0.25]]
    matrices = [np.array(pair) for pair in itertools.product(rows, repeat=2)]
    models = [(stationary(moves), moves, emission) for moves in matrices for emission in matrices[:5]]
    words = list(itertools.product(range(2), repeat=3))
    laws = [[sum_over_paths(*model[:2], model[2].T[list(word)]) for word in words] for model in models]
    verdicts = []
    for a, b in list(itertools.combinations(range(len(models)), 2))[::3]:
        verdicts.append(same_long_run_law(models[a], models[b]))
        assert verdicts[-1] == np.allclose(laws[a], laws[b], rtol=1e-12)
    assert 10 < sum(verdicts) < len(verdicts) - 10
