import numpy as np
import pytest
from oracles.baseline import assert_follows, decisions, every_attack, team, trials
from oracles.harness import LIARS
from oracles.pairwise import Pairwise

import veridic
from veridic.rules.pairwise import RATIOS


def growth(scenario, liars=None, steps=1000):
    """[agent]: r / (t² / 2)"""
    return trials(scenario, steps, liars=liars).states[0].values[:, :, RATIOS, 1].mean(axis=0) * 2 / steps**2


@every_attack
def test_it_follows_the_oracle(liar):
    assert_follows(Pairwise, {"name": "pairwise", "threshold": 3.0}, liar, density=0.7)


def test_ratios_grow_as_the_square_of_time():
    np.testing.assert_allclose(growth(team("pairwise", [1, 0, 1, 0])), 0.25, rtol=0.04)


@pytest.mark.parametrize("liar", LIARS)
def test_no_liar_stops_that_growth_even_for_a_blind_agent(liar):
    # A liar that is heard is trimmed in place of the blind agent, who is then a quarter of each mean.
    expected = 0.5 if liar in ("silent", "garbage") else 0.375
    found = growth(team("pairwise", [1, 1, 1, 1, 1, 0], faults=1), {"0": liar})
    np.testing.assert_allclose(found[1:], expected, rtol=0.05)


def test_more_liars_than_f_fool_it():
    assert (decisions(team("pairwise", [0.5] * 5, faults=1), liars={"0": "fixed", "1": "fixed"}) == 1).all()


def test_too_many_hypotheses_are_refused():
    scenario = {
        "hypotheses": [f"h{index}" for index in range(1025)],
        "faults": 0,
        "agents": {"a": veridic.Gaussian(mean=0.0, std=1.0)},
    }
    with pytest.raises(veridic.InputError, match="at most 1,024, not 1,025"):
        veridic.run(scenario, rule="pairwise")
