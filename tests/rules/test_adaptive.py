import numpy as np
import pytest
from oracles.adaptive import Adaptive
from oracles.baseline import PERRON, RING, assert_follows, every_attack, fed, log_odds, team, trials

import veridic

GAPS = np.array([1.0, 0.5, 0.0])


@every_attack
def test_it_follows_the_oracle(liar):
    assert_follows(Adaptive, {"name": "adaptive", "delta": 0.3}, liar)


def test_log_odds_hover_at_the_weighted_divergence_with_a_variance_of_order_delta():
    delta = 0.002
    odds = log_odds(trials(team({"name": "adaptive", "delta": delta}, GAPS, **RING), 3000, 200))
    np.testing.assert_allclose(odds.mean(axis=0), PERRON @ GAPS**2 / 2, rtol=0.04)
    np.testing.assert_allclose(odds.var(axis=0), delta / 2 * PERRON**2 @ GAPS**2, rtol=0.3)


@pytest.mark.parametrize("delta", [0.01, 0.1])
def test_it_follows_a_change_after_log_two_over_delta_steps(delta):
    scenario, delay = team({"name": "adaptive", "delta": delta}, [1, 1, 1]), np.log(2) / delta
    readings = np.tile([0.0, -1.0], (3000, 3, 1))
    readings[2000:] *= -1
    assert (log_odds(fed(scenario, readings[: 2000 + int(0.9 * delay)])) > 0).all()
    assert (log_odds(fed(scenario, readings[: 2001 + int(1.1 * delay)])) < 0).all()


@pytest.mark.parametrize("delta", [0.0, 1.0, float("nan")])
def test_a_step_size_outside_its_range_is_refused(delta):
    with pytest.raises(veridic.InputError, match="delta: must be above 0 and below 1"):
        team({"name": "adaptive", "delta": delta}, GAPS)
