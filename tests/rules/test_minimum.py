import numpy as np
from oracles.baseline import RING, assert_follows, decisions, every_attack, path, rates, team
from oracles.minimum import Minimum


@every_attack
def test_it_follows_the_oracle(liar):
    assert_follows(Minimum, "min", liar)


def test_everyone_learns_at_the_best_source_s_rate_whatever_the_network():
    for network in [RING, {"edges": path(3)}, {}]:
        np.testing.assert_allclose(rates(team("min", [0.5, 0, 1], **network)), 0.5, rtol=0.03)


def test_one_liar_fools_everyone():
    assert (decisions(team("min", [0.1] * 5, path(5)), liars={"0": "fixed"}) == 1).all()
