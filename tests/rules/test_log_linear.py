import numpy as np
import pytest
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

import veridic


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


def test_it_follows_the_oracle_with_more_hypotheses_than_a_register_holds():
    assert_follows(LogLinear, "log-linear", "random", hypotheses=12)


def test_live_agents_accept_each_other_s_unnormalised_beliefs():
    scenario = team("log-linear", [1, 1])
    one, other = veridic.Agent(scenario, "0"), veridic.Agent(scenario, "1")
    other.step(None, {"0": one.step(0.0)})
    assert not other.refused
    assert other.state.belief["true"] == pytest.approx(1 / (1 + np.exp(-0.25)))
