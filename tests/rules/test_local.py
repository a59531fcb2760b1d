import numpy as np
from oracles.baseline import assert_follows, decisions, every_attack, rates, team, trials
from oracles.local import Local


@every_attack
def test_it_follows_the_oracle(liar):
    assert_follows(Local, "local", liar)


def test_each_agent_learns_at_its_own_divergence():
    np.testing.assert_allclose(rates(team("local", [1, 0.7, 0])), [0.5, 0.245, 0], rtol=0.04)


def test_the_error_is_just_below_wald_s_bound():
    assert 0.03 < (decisions(team("local", [0.2]), 5000, 4000) == 1).mean() < 0.053


def test_it_sends_nothing():
    assert not trials(team("local", [1, 1]), 10).bits().any()
