import networkx as nx
import numpy as np
import pytest
from oracles import two_cases
from oracles.harness import LIARS, play, random_world

import veridic
from veridic.rules.sources import find_sources

RULES = ["sdht", "adht", "sdht-avg", "adht-avg"]


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("liar", [None, *LIARS])
def test_matches_the_oracle_on_changing_networks(rule, liar):
    shared = 0
    for seed, (agents, faults, zeros) in enumerate(
        [(7, 1, False), (11, 2, False), (8, 1, True), (4, 0, False)]
    ):
        world = random_world(
            seed, rule, agents=agents, faults=faults, liar=liar, zeros=zeros, steps=25, density=0.6
        )
        played = play(world)
        local, actual = two_cases.beliefs(world, played, rule)
        np.testing.assert_allclose(played.columns["local"], local, rtol=1e-9, atol=1e-250)
        np.testing.assert_allclose(played.columns["actual"], actual, rtol=1e-9, atol=1e-250)
        sure = actual.max(axis=2) >= 1 - world.scenario.error
        assert played.decided_at.tolist() == np.where(sure.any(axis=0), sure.argmax(axis=0) + 1, 0).tolist()
        shared += played.columns["shared"].mean()
    assert 0.2 < shared < 3.8, "both cases must have been exercised"


@pytest.mark.parametrize("rule", [*RULES, "ledger"])
@pytest.mark.parametrize("liar", ["random", "split", "mimic", "rival"])
def test_reordering_the_agents_changes_nothing(rule, liar):
    scenario = veridic.load("swarm-12").replace(
        network={"kind": "waypoint", "range": 0.4, "speed": 0.05, "loss": 0.2}
    )
    reordered = scenario.replace(agents=dict(reversed(scenario.agents.items())))
    one, other = (veridic.run(each, rule=rule, liars={"a3": liar}, seed=4) for each in (scenario, reordered))
    assert one.episodes == other.episodes
    assert all(agent.decision for agent in one.episodes[0].honest.values())


def test_adht_keeps_a_slot_per_neighbour_on_a_fixed_graph():
    graph = nx.relabel_nodes(nx.random_regular_graph(6, 12, seed=1), "a{}".format)
    world = random_world(3, "adht", agents=12, steps=60)
    world.hears = [
        [[j for j in row if graph.has_edge(f"a{i}", f"a{j}")] for i, row in enumerate(step)]
        for step in world.hears
    ]
    changing = play(world)
    world.scenario = world.scenario.replace(network=graph)
    assert np.array_equal(play(world).columns["actual"], changing.columns["actual"])
    assert changing.columns["shared"].any()


def test_adht_is_quicker_than_sdht_on_sparse_links_and_both_learn():
    sdht, adht = veridic.compare("swarm-12", "sdht,adht", "random", trials=60, set={"error": 1e-4}).results
    assert adht.steps_mean_ci[1] < sdht.steps_mean_ci[0]
    assert sdht.wrong == adht.wrong == sdht.undecided == adht.undecided == 0


@pytest.mark.parametrize("seed", range(5))
def test_smallest_source_sets_stand_for_all(seed):
    classes = np.random.default_rng(seed).integers(3, size=(9, 6))
    sources = find_sources(classes)
    for theta in range(6):
        every = {
            frozenset(np.flatnonzero(classes[:, theta] != classes[:, other]))
            for other in range(6)
            if other != theta
        }
        rows = sources.members[slice(*sources.offsets[sources.pattern[theta] :][:2])]
        assert {frozenset(np.flatnonzero(row)) for row in rows} == {
            one for one in every if not any(other < one for other in every)
        }
        assert sources.fewest[theta] == min(map(len, every))
