import numpy as np
import pytest
from oracles.baseline import assert_follows, decisions, every_attack, fed, path, team, trials
from oracles.vote import Vote

import veridic


@every_attack
def test_it_follows_the_oracle(liar):
    assert_follows(Vote, {"name": "vote", "threshold": 2.0}, liar, agents=11, hypotheses=2, density=0.2)


def test_under_attack_evidence_grows_at_n_minus_two_f_times_the_divergence():
    scenario = team({"name": "vote", "threshold": 700.0}, [0.5] * 5, faults=1)
    steps = trials(scenario, 5000, liars={"0": "fixed"}, stops=True).steps.mean()
    # The slowest of four sensors is about one standard deviation, 7%, behind their mean.
    assert 1.0 < steps * (5 - 2) * 0.5**2 / 2 / 700 < 1.12


def test_the_default_threshold_keeps_the_error_under_attack():
    found = decisions(team("vote", [0.3] * 5, faults=1), 3000, 2000, liars={"0": "fixed"})
    assert (found >= 0).all() and 0 < (found == 1).any(axis=1).mean() < 0.05


def test_blind_agents_relay_and_decide():
    assert (
        decisions(team({"name": "vote", "threshold": 10.0}, [1, 0, 0, 1, 0, 1], path(6), faults=1)) == 0
    ).all()


def test_each_vote_is_paid_for_once_per_listener():
    batch = fed(team("vote", [1, 1, 1]), np.tile([0.0, -100.0], (10, 3, 1)))
    assert batch.bits() == 10 * 6 * (2 * 3) + 3 * 2 * (512 + 16 + 1)


def test_it_says_where_it_does_not_apply():
    with pytest.raises(veridic.InputError, match="vote needs exactly two hypotheses, not 4"):
        veridic.run("swarm-12", rule="vote")
    with pytest.raises(veridic.InputError, match="3 sensors that tell the hypotheses apart, not 2"):
        veridic.run(team("vote", [1, 1, 0], faults=1))
