import numpy as np
import pytest
from oracles.baseline import assert_follows, every_attack, rates, team
from oracles.harness import LIARS
from oracles.lfrhe import Lfrhe


@every_attack
def test_it_follows_the_oracle(liar):
    assert_follows(Lfrhe, "lfrhe", liar)


@pytest.mark.parametrize("liar", LIARS)
def test_on_a_strongly_robust_network_blind_agents_learn_at_a_source_s_rate(liar):
    found = rates(team("lfrhe", [1, 1, 1, 0, 0], faults=1), liars={"0": liar})
    np.testing.assert_allclose(found[1:], 0.5, rtol=0.06)


def test_a_blind_agent_with_only_two_f_neighbours_learns_nothing():
    assert rates(team("lfrhe", [1, 1, 0], faults=1))[2] == 0


def test_more_liars_than_f_fool_it():
    found = rates(team("lfrhe", [1, 1, 1, 0, 0], faults=1), 50, liars={"0": "fixed", "1": "fixed"})
    assert (found[2:] == -np.inf).all()
