"""What every baseline must do, whatever its update."""

import numpy as np
import pytest
from oracles.baseline import decisions, fed, path, team, trials
from oracles.harness import play, random_world

SHARING_BELIEFS = [
    "linear",
    "log-linear",
    "adaptive",
    "belief-consensus",
    "belief-propagation",
    "min",
    "lfrhe",
]
every_rule = pytest.mark.parametrize("rule", [*SHARING_BELIEFS, "pairwise", "vote"])


@every_rule
def test_a_higher_threshold_errs_less(rule):
    thresholds = {"adaptive": [0.01, 0.04, 0.1], "linear": [0.1, 0.4, 1.5]}.get(rule, [0.3, 1.5, 4.0])
    teams = [team({"name": rule, "threshold": level}, [0.4] * 4, path(4)) for level in thresholds]
    low, middle, high = ((decisions(one, count=500) == 1).any(axis=1).mean() for one in teams)
    assert low > middle > high


@every_rule
@pytest.mark.parametrize("liar", ["fixed", "split", "rival"])
def test_too_many_certain_liars_beside_zero_likelihoods_give_no_nan(rule, liar):
    world = random_world(1, rule, agents=9, hypotheses=2 if rule == "vote" else 4, zeros=True, density=0.8)
    world.liars = dict.fromkeys([1, 2, 4, 5], liar)
    played = play(world)
    assert not any(np.isnan(column).any() for column in played.columns.values())
    assert not np.isnan(played.batch.states[0].messages).any()


@every_rule
def test_agents_certain_of_opposite_things_give_no_nan(rule):
    readings = np.zeros((6, 3, 2))
    readings[0, 0, 0] = readings[0, 1, 1] = -np.inf
    state = fed(team(rule, [1, 1, 1]), readings).states[0]
    assert not np.isnan(state.values).any() and not np.isnan(state.messages).any()


@pytest.mark.parametrize(("rule", "numbers"), [*((rule, 2) for rule in SHARING_BELIEFS), ("pairwise", 1)])
def test_bits_are_64_for_each_number_that_an_honest_agent_hears(rule, numbers):
    batch = trials(team(rule, [1, 1, 1], path(3)), 10, 1, liars={"0": "silent"})
    assert batch.bits() == 10 * 2 * 64 * numbers
