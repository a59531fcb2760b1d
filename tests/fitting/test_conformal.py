import math

import numpy as np
import pytest

from veridic.fitting.conformal import episodes_needed, level


@pytest.mark.parametrize(("error", "needed"), [(0.05, 19), (0.01, 99), (0.03, 33), (0.5, 1)])
def test_a_level_exists_exactly_from_the_episodes_needed(error, needed):
    assert episodes_needed(error) == needed
    values = np.arange(1.0, needed + 1)
    assert needed < level(values, np.arange(needed), error) < needed + 0.1
    assert level(values[1:], np.arange(needed - 1), error) == math.inf


@pytest.mark.parametrize("episodes", [12, 60, 300])
def test_a_new_episode_reaches_the_level_no_more_often_than_asked(episodes):
    generator = np.random.default_rng(1)
    # The chance that a value, uniform from 1 to 2, reaches a level is 2 less the level.
    errors = [2 - level(1 + generator.random(episodes), np.arange(episodes), 0.1) for _ in range(400)]
    assert 0.05 < np.mean(errors) <= 0.1


def test_errors_that_cluster_in_one_group_raise_the_level():
    values, spread, clustered = np.arange(400.0), np.arange(400) % 4, np.arange(400) // 100
    assert (values >= level(values, spread, 0.05)).sum() in (18, 19)
    assert (values >= level(values, clustered, 0.05)).sum() in (9, 10)


def test_ties_do_not_fire_and_the_level_is_at_least_one():
    assert level(np.full(100, 4.0), np.arange(100), 0.1) > 4
    assert level(np.full(100, -3.0), np.arange(100), 0.1) == 1
