import numpy as np
import pytest
from oracles.harness import play, random_world

import veridic


def lies(kind, seed=0):
    """The world, and what its liar tells each listener at each step."""
    world = random_world(seed, "sdht", hypotheses=4, liar=kind, steps=30)
    played, (liar,) = play(world), world.liars
    return world, [[played.lie(step, liar, listener) for listener in world.honest] for step in range(1, 31)]


@pytest.mark.parametrize("kind", ["silent", "garbage"])
def test_nothing_arrives(kind):
    assert all(said is None for step in lies(kind)[1] for said in step)


def test_fixed_backs_one_false_hypothesis_or_the_named_one():
    for seed in range(8):
        world, said = lies("fixed", seed)
        assert np.unique(np.reshape(said, (-1, 4)), axis=0).tolist() == [said[0][0].tolist()]
        assert said[0][0].max() == 1
        assert said[0][0][world.truth] == 0
    assert lies("fixed:h2")[1][0][0].tolist() == [0, 0, 1, 0]


def test_random_is_fresh_each_step_and_split_differs_by_listener():
    assert len(np.unique(np.array(lies("random")[1])[:, 0], axis=0)) == 30
    world, said = lies("split")
    assert len(np.unique(said[0], axis=0)) == len(world.honest)
    assert world.truth not in np.argmax(said[0], axis=1)


def test_sleeper_wakes_after_ten_steps():
    assert [isinstance(step[0], str) for step in lies("sleeper")[1]] == [True] * 10 + [False] * 20


def test_rival_backs_the_strongest_false_hypothesis():
    world, said = lies("rival")
    posterior = np.log(world.prior) + world.log_likelihood[:-1, world.honest].sum(axis=1).cumsum(axis=0)
    posterior[:, world.truth] = -np.inf
    assert np.array_equal(np.array(said)[1:, 0].argmax(axis=1), posterior.argmax(axis=1))


def test_mimic_believes_its_target():
    liar = veridic.run("perimeter", liars={"gate": "mimic:quiet"}, steps=400).episodes[0].agents["gate"]
    assert liar.remaining == ["quiet", "animal"]


def test_more_liars_than_faults_void_the_guarantee():
    assert veridic.run("perimeter", liars={"gate": "fixed", "heat": "fixed"}).guarantee == "none"
