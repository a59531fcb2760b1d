import numpy as np
from oracles.baseline import (
    PERRON,
    RING,
    assert_follows,
    decisions,
    every_attack,
    fed,
    log_odds,
    path,
    rates,
    team,
    trials,
)
from oracles.linear import Linear


@every_attack
def test_it_follows_the_oracle(liar):
    assert_follows(Linear, "linear", liar)


def test_one_source_teaches_a_connected_team():
    assert (decisions(team("linear", [1, 0, 0, 0], path(4))) == 0).mean() > 0.95


def test_it_learns_more_slowly_than_the_geometric_mean():
    gaps = np.array([1.0, 0.5, 0.0])
    found = rates(team("linear", gaps, **RING))
    assert (found > 0).all() and (found < PERRON @ gaps**2 / 2).all()


def test_without_news_beliefs_meet_at_their_weighted_mean():
    readings = np.zeros((300, 3, 2))
    readings[0, 0] = np.log([0.9, 0.1])
    first = [0.9 * 0.9 + 0.1 * 0.5, 0.5, 0.5]
    odds = log_odds(fed(team("linear", [1, 1, 1], **RING), readings))
    np.testing.assert_allclose(1 / (1 + np.exp(-odds)), PERRON @ first)


def test_one_liar_drags_everyone_to_its_side():
    assert (log_odds(trials(team("linear", [0.5] * 5), 300, liars={"0": "fixed"}))[:, 1:] < 0).all()
