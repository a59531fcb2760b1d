import networkx as nx
import numpy as np
import pytest
from oracles.baseline import assert_follows, decisions, every_attack, fed, log_odds, path, team, trials
from oracles.belief_propagation import BeliefPropagation

RULE = "belief-propagation"


@every_attack
def test_it_follows_the_oracle(liar):
    assert_follows(BeliefPropagation, RULE, liar, steps=12, density=0.3)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_on_a_tree_it_is_the_posterior_of_every_reading_that_has_arrived(seed, directed):
    tree = nx.random_labeled_tree(9, seed=seed)
    tree = nx.DiGraph(list(tree.edges)) if directed else tree
    readings = np.random.default_rng(seed).normal(size=(12, 9, 2))
    gains = readings[..., 0] - readings[..., 1]
    expected = [
        sum(gains[: 12 - hops, j].sum() for j, hops in nx.shortest_path_length(tree, target=i).items())
        for i in range(9)
    ]
    scenario = team(RULE, [1] * 9, tree).replace(prior=[0.2, 0.8])
    np.testing.assert_allclose(log_odds(fed(scenario, readings))[0], np.log(0.25) + np.array(expected))


def test_lost_messages_only_delay_it():
    readings = np.zeros((100, 4, 2))
    readings[0, :, 0] = [1, 2, 3, 4]
    np.testing.assert_allclose(log_odds(fed(team(RULE, [1] * 4, path(4), loss=0.5), readings)), 10)


def test_a_cycle_counts_one_reading_again_and_again():
    readings = np.zeros((31, 3, 2))
    readings[0, 0, 0] = 1
    assert log_odds(fed(team(RULE, [1] * 3), readings))[0, 0] == pytest.approx(1 + 2 * 10)


def test_messages_that_overflow_around_cycles_give_no_nan():
    assert not np.isnan(log_odds(trials(team(RULE, [0.1] * 8), 1000, 5))).any()


def test_one_liar_fools_everyone():
    assert (decisions(team(RULE, [0.1] * 5, path(5)), liars={"0": "fixed"}) == 1).all()
