import numpy as np
import pytest
from msgspec.structs import replace
from oracles import consensus as oracle
from oracles.harness import LIARS, play, random_world

import veridic
from veridic.rules.consensus import Consensus


def decisions(world, played):
    each = zip(played.decision, played.decided_at, strict=True)
    return {agent: pair for agent, pair in enumerate(each) if pair[1] and agent in world.honest}


def agrees_with_the_oracle(liar, hypotheses, **options):
    decided = 0
    for seed in range(5):
        rule = Consensus(block=4, precision=31, **options)
        world = random_world(seed, rule, agents=5, hypotheses=hypotheses, liar=liar, density=0.4, steps=100)
        costs = np.random.default_rng(seed).uniform(1, 2, (5, hypotheses))
        names, sensors = world.scenario.hypotheses, world.scenario.agents.items()
        agents = {
            name: replace(sensor, costs=dict(zip(names, own, strict=True)))
            for (name, sensor), own in zip(sensors, costs, strict=True)
        }
        world.scenario = world.scenario.replace(agents=agents)
        played = play(world)
        assert decisions(world, played) == oracle.run(world, played, costs, 4, **options)
        decided += len(decisions(world, played))
    return decided > 0


@pytest.mark.parametrize("hypotheses", [2, 3])
@pytest.mark.parametrize("liar", [None, *LIARS])
def test_decisions_match_the_oracle(liar, hypotheses):
    assert agrees_with_the_oracle(liar, hypotheses)


@pytest.mark.parametrize("message", ["risk", "log-odds"])
@pytest.mark.parametrize("liar", [None, "random", "mimic", "silent"])
def test_richer_messages_match_the_oracle(liar, message):
    assert agrees_with_the_oracle(liar, 3, message=message, threshold=0.5)


def sure_team(size=2, hypotheses=2, **keys):
    """Each sensor reads the truth itself."""
    names = [f"h{index}" for index in range(hypotheses)]
    sensor = veridic.Categorical(
        symbols=names, probabilities=dict(zip(names, np.eye(hypotheses), strict=True))
    )
    keys = {"faults": 0, "rule": Consensus(block=3)} | keys
    return veridic.Scenario(hypotheses=names, agents={f"a{index}": sensor for index in range(size)}, **keys)


@pytest.mark.parametrize("message", ["decision", "risk", "log-odds"])
@pytest.mark.parametrize("size", [1, 2, 4])
def test_a_block_is_heard_at_the_step_after_it(size, message):
    entry = veridic.compare(sure_team(size, 5), [Consensus(block=3, message=message)], trials=20).results[0]
    each = {"decision": 3, "risk": 3 + 16, "log-odds": 3 + 4 * 16}[message]
    assert (entry.wrong, entry.steps_mean, entry.bits_mean) == (0, 4, size * (size - 1) * each)


def test_choices_are_relayed_along_a_line():
    line = {"kind": "edges", "edges": [["a0", "a1"], ["a1", "a2"], ["a2", "a3"]]}
    agents = veridic.run(sure_team(4, network=line)).episodes[0].agents
    assert [agent.decided_at for agent in agents.values()] == [6, 5, 5, 6]


def test_a_tie_goes_to_the_first_hypothesis():
    blind = {"sensor": "gaussian", "mean": 0, "std": 1, "costs": {"h0": 7, "h1": 3}}
    scenario = sure_team(prior=[0.3, 0.7]).replace(agents={"a": blind, "b": blind})
    assert {agent.decision for agent in veridic.run(scenario).episodes[0].agents.values()} == {"h0"}


@pytest.mark.parametrize("flip", [0.1, 0.5])
def test_the_channel_flips_a_decision_once_a_round(flip):
    """Each observer waits a geometric number of rounds for an unharmed bit."""
    entry = veridic.compare(sure_team(network={"flip": flip}), trials=4000).results[0]
    rounds = 2 / (1 - flip) - 1 / (1 - flip**2)
    assert entry.steps_mean == pytest.approx(3 * rounds + 1, rel=0.025)


@pytest.mark.parametrize("message", ["decision", "risk", "log-odds"])
def test_flips_that_name_no_hypothesis_count_as_not_sent(message):
    scenario = sure_team(3, 3, network={"flip": 0.05}, rule=Consensus(block=3, message=message))
    entry = veridic.compare(scenario, trials=300).results[0]
    assert entry.undecided == 0
    assert entry.steps_mean > 4


@pytest.mark.parametrize("message", ["decision", "risk", "log-odds"])
def test_no_liar_sways_or_stalls_honest_observers_who_are_sure(message):
    scenario = sure_team(5, 3, faults=2, rule=Consensus(block=3, message=message))
    for entry in veridic.compare(scenario, liars="all", trials=30).results:
        assert (entry.wrong, entry.undecided) == (0, 0), entry.liars


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ({"block": 0}, "block must be between 1"),
        ({"precision": 64}, "precision must be between 1 and 31"),
        ({"message": "odds"}, "message"),
        ({"message": "risk", "precision": 1}, "cannot reach its threshold"),
    ],
)
def test_bad_parameters_are_refused(rule, cause):
    with pytest.raises(veridic.InputError, match=cause):
        veridic.run(sure_team(rule={"name": "consensus", **rule}))
