import numpy as np
from oracles.baseline import assert_follows, decisions, every_attack, fed, log_odds, path, rates, team
from oracles.belief_consensus import BeliefConsensus


@every_attack
def test_it_follows_the_oracle(liar):
    assert_follows(BeliefConsensus, "belief-consensus", liar)


def test_the_fixed_point_is_the_posterior_of_all_readings():
    readings = np.zeros((400, 5, 2))
    readings[:3] = np.random.default_rng(0).normal(size=(3, 5, 2))
    scenario = team("belief-consensus", [1] * 5, [*path(5), [1, 3]]).replace(prior=[0.2, 0.8])
    posterior = np.log([0.2, 0.8]) + readings.sum(axis=(0, 1))
    np.testing.assert_allclose(log_odds(fed(scenario, readings)), posterior[0] - posterior[1])


def test_the_rate_is_the_sum_of_the_divergences():
    np.testing.assert_allclose(rates(team("belief-consensus", [1, 0, 1, 0], path(4))), 1.0, rtol=0.03)


def test_one_liar_fools_everyone():
    assert (decisions(team("belief-consensus", [0.5] * 5), liars={"0": "fixed"}) == 1).all()
