import math
from collections import Counter

import networkx as nx
import numpy as np
import pytest
from msgspec import structs
from oracles.learnability import solvable, stuck, team

import veridic
from veridic.analysis.check import counterexample
from veridic.analysis.teams import Budget
from veridic.analysis.verdict import Case

THREE_SOURCES = [[0, 1]] * 3 + [[0, 0]] * 2


def verdict(table, **changes):
    return Case.of(veridic.load(table).replace(**changes)).verdict()


def agrees_with_oracle(rule, table, classes, graphs):
    case = Case.of(veridic.load(table))
    found = case.verdict()
    assert found.solvable == solvable(rule, classes, graphs, case.faults)
    if found.failure:
        example = counterexample(case, found.failure)
        liars, pair = (
            [int(name[1:]) for name in example.liars],
            (int(example.truth[1:]), int(example.rival[1:])),
        )
        assert len(liars) <= case.faults
        assert int(example.agent[1:]) in stuck(rule, classes, graphs, case.faults, liars, *pair)
    return found.solvable


@pytest.mark.parametrize("rule", ["ledger", "vote", "adht", "lfrhe"])
def test_fixed_graphs_match_brute_force(rule):
    generator, outcomes = np.random.default_rng(0), Counter()
    for seed in range(90):
        size, faults = int(generator.integers(6, 10)), int(generator.choice([0, 1, 1, 2]))
        classes = generator.integers(
            4, size=(size, 2 if rule == "vote" else generator.integers(2, 4))
        ).tolist()
        if rule == "vote" and sum(one != other for one, other in classes) <= 2 * faults:
            continue
        density = generator.uniform(0.15, 0.6 if rule in ("ledger", "vote") else 1)
        graph = nx.gnp_random_graph(size, density, seed, directed=bool(seed % 2)).to_directed()
        outcomes[agrees_with_oracle(rule, team(classes, graph.edges, faults, rule), classes, [graph])] += 1
    assert min(outcomes[True], outcomes[False]) >= 15


@pytest.mark.parametrize("rule", ["ledger", "adht", "sdht", "pairwise"])
def test_routes_match_brute_force_over_the_joint_period(rule):
    generator, outcomes = np.random.default_rng(1), Counter()
    for _ in range(25):
        classes = generator.integers(5, size=(6, 2)).tolist()
        cells = generator.integers(3, size=6) + 7 * generator.integers(5, size=6)
        routes = {
            f"a{agent}": [int(cell), int(cell + generator.integers(1, 4))] for agent, cell in enumerate(cells)
        }
        network = {
            "kind": "routes",
            "width": 7,
            "height": 5,
            "range": int(generator.integers(1, 4)),
            "routes": routes,
        }
        table, graphs = team(classes, None, 1, rule, **network), []
        topology = veridic.load(table).setting.topology
        for row in topology.cells(np.arange(1, 1 + math.lcm(*map(len, topology.assigned)))):
            near = topology.grid.separation(row[:, None], row) <= topology.reach
            graphs.append(nx.DiGraph(near & ~np.eye(6, dtype=bool)))
        outcomes[agrees_with_oracle(rule, table, classes, graphs)] += 1
    assert min(outcomes[True], outcomes[False]) >= 3


def test_routes_that_cross_at_different_times_never_meet():
    def corridor(second):
        routes = {"a0": [0, 4], "a1": second}
        return team([[0, 1], [0, 0]], None, 0, kind="routes", width=9, height=1, range=0, routes=routes)

    assert verdict(corridor([4, 8])).solvable is False
    assert verdict(corridor([8, 4])).solvable is True


@pytest.mark.parametrize("name", ["perimeter", "uav"])
def test_ledger_passes_where_adht_fails_and_a_run_shows_it(name):
    scenario = veridic.load(name)
    if name == "uav":
        assert verdict(scenario, rule="adht").solvable
        scenario = scenario.replace(network=structs.replace(scenario.network, range=2))
    assert verdict(scenario).solvable
    example = veridic.check(scenario, rule="adht").counterexample
    staged = scenario.replace(simulation={"truth": example.truth, "steps": 2000})
    for rule, decision in (("adht", None), ("ledger", example.truth)):
        (episode,) = veridic.run(
            staged, rule=rule, liars=dict.fromkeys(example.liars, example.attack)
        ).episodes
        assert episode.agents[example.agent].decision == decision


def test_silence_stalls_adht_where_its_published_condition_holds():
    table = team(THREE_SOURCES, None, 1, "adht", kind="complete")
    example = veridic.check(table).counterexample
    for attack, decides in (("silent", False), ("random", True)):
        (episode,) = veridic.run(table, liars=dict.fromkeys(example.liars, attack)).episodes
        assert (episode.agents[example.agent].decision == episode.truth) == decides


@pytest.mark.parametrize(
    ("rule", "tolerated"),
    [
        ("ledger", 1),
        ("central", 2),
        ("local", None),
        ("adht-avg", 0),
        ("sdht-avg", 0),
        ("vote", 1),
        ("cusum", 1),
    ]
    + [(rule, 0) for rule in ("linear", "log-linear", "belief-consensus", "min")]
    + [("consensus", None), ({"name": "consensus", "message": "log-odds"}, 1), ("adaptive", None)],
)
def test_largest_f_of_each_rule(rule, tolerated):
    for faults in (0, 1, 2):
        case = Case.of(veridic.load(team(THREE_SOURCES, None, faults, rule, kind="complete")))
        assert case.tolerated(case.verdict()) == tolerated


def test_a_rule_that_trusts_everyone_fails_with_one_liar():
    example = veridic.check(team([[0, 1]] * 3, None, 1, "min", kind="complete")).counterexample
    assert (len(example.liars), example.attack) == (1, "fixed")


def test_belief_propagation_is_proven_only_without_cycles():
    for graph, expected in ((nx.path_graph(5), True), (nx.cycle_graph(5), None)):
        assert (
            verdict(team(THREE_SOURCES, graph.to_directed().edges, 0, "belief-propagation")).solvable
            is expected
        )


def test_a_users_rule_is_refuted_or_left_open():
    class Own(veridic.PythonRule, frozen=True):
        def update(self, heard):
            return heard.local

    assert verdict(team(THREE_SOURCES, None, 1, Own(), kind="complete")).solvable is None
    assert verdict(team(THREE_SOURCES, [], 1, Own())).solvable is False


def test_contacts_must_come_in_order(tmp_path):
    def recorded(rows, classes=([0, 1], [0, 0], [0, 0])):
        (tmp_path / "contacts.txt").write_text(rows)
        return team(classes, None, 0, kind="contacts", file=str(tmp_path / "contacts.txt"), start=1)

    assert "before the contacts end" in verdict(recorded("100 a1 a2\n200 a0 a1\n")).failure.reason
    assert verdict(recorded("100 a0 a1\n100 a1 a2\n")).solvable is False
    assert verdict(recorded("1 a0 a1\n", [[0, 1]] * 3)).solvable is True
    late, early = (veridic.check(recorded(rows)) for rows in ("100 a0 a1\n200 a1 a2\n", "2 a0 a1\n3 a1 a2\n"))
    assert (late.solvable, early.solvable) == (None, False)
    assert late.predicted_steps == pytest.approx(200, rel=0.03)
    assert early.forecasts[0].finished < 0.05 and early.counterexample.agent != "a0"


def test_other_networks():
    def roaming(**network):
        return verdict(team(THREE_SOURCES, None, 1, kind="waypoint", **network)).solvable

    assert roaming(range=0.1, speed=0.01) is True
    assert roaming(range=0.1, speed=0.01, loss=1.0) is False
    assert [roaming(range=reach, speed=0) for reach in (0.3, 1.4, 1.5)] == [False, None, True]


def test_large_teams_get_exact_answers_or_an_honest_none():
    graph = nx.connected_watts_strogatz_graph(400, 12, 0.1, seed=0).to_directed()
    classes = [[0, agent % 20 == 0] for agent in range(400)]
    case = Case.of(veridic.load(team(classes, graph.edges, 3)))
    assert case.verdict().solvable is True
    assert case.verdict(Budget(100)).solvable is None
    ring = nx.cycle_graph(400).to_directed().edges
    assert [verdict(team(classes, ring, faults)).solvable for faults in (1, 2)] == [True, False]
