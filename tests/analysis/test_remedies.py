import re

import networkx as nx
from msgspec import structs
from oracles.learnability import solvable, team

import veridic


def remedies(scenario, **options):
    return {remedy.kind: remedy for remedy in veridic.check(scenario, **options).remedies}


def test_one_link_closes_a_line_into_a_ring():
    classes, line = [[0, 0], [0, 1], [0, 1], [0, 0], [0, 1], [0, 0]], nx.path_graph(6)
    found = remedies(team(classes, line.edges, 1, directed=False))
    assert next(iter(found)) == "links" and found["links"].size == 1
    line.add_edge(*map(int, re.findall(r"a(\d)", found["links"].change)))
    assert solvable("ledger", classes, [line.to_directed()], 1)
    assert found["faults"].change == "set faults = 0"


def test_too_few_sources_need_sensors():
    found = remedies(team([[0, 1]] + [[0, 0]] * 4, None, 1, kind="complete"))
    assert (found["sensors"].size, found["sensors"].change) == (2, "give a1, a2 a sensor like that of a0")


def test_a_pair_that_nobody_sees_needs_a_new_kind_of_sensor():
    found = remedies(team([[0, 1, 1]] * 5, None, 1, kind="complete"))
    assert list(found) == ["sensors"] and found["sensors"].size == 3
    assert "from the rest" in found["sensors"].change


def test_a_fleet_is_offered_the_least_range_that_passes():
    scenario = veridic.load("uav").replace(rule="adht")

    def at_range(reach):
        return scenario.replace(network=structs.replace(scenario.network, range=reach))

    found = remedies(at_range(2))
    assert next(iter(found)) == "rule" and "routes" in found
    assert veridic.check(at_range(2 + found["range"].size)).solvable
    assert veridic.check(at_range(1 + found["range"].size)).solvable is False
