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
)
from oracles.log_linear import LogLinear


@every_attack
def test_it_follows_the_oracle(liar):
    assert_follows(LogLinear, "log-linear", liar)


def test_the_rate_weighs_each_divergence_by_the_perron_vector():
    gaps = np.array([1.0, 0.5, 0.0])
    np.testing.assert_allclose(rates(team("log-linear", gaps, **RING)), PERRON @ gaps**2 / 2, rtol=0.03)


def test_metropolis_weights_give_the_mean_divergence():
    np.testing.assert_allclose(rates(team("log-linear", [1, 0, 0, 0], path(4))), 0.5 / 4, rtol=0.04)


def test_one_liar_fools_everyone():
    assert (decisions(team("log-linear", [0.5] * 5, path(5)), liars={"0": "fixed"}) == 1).all()


def test_an_agent_that_gives_itself_no_weight_forgets_its_own_zero():
    readings = np.zeros((2, 2, 2))
    readings[0, 0, 1] = -np.inf
    odds = log_odds(fed(team("log-linear", [1, 1], path(2), weights=[1.0]), readings))
    assert odds.tolist() == [[0.0, np.inf]]
