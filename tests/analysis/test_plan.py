import numpy as np
import pytest
from msgspec import structs

import veridic


def field(targets, agents=3, faults=1, width=9, height=5, starts=None, reach=1, **network):
    names = [f"d{index}" for index in range(agents)]
    routes = dict(zip(names, starts or [0] * agents, strict=True))
    return {
        "hypotheses": list(map(str, targets)),
        "faults": faults,
        "network": {"kind": "routes", "width": width, "height": height, "range": 2, "routes": routes}
        | network,
        "agents": {
            name: {"sensor": "proximity", "range": reach, "miss": 0.2, "false_alarm": 0.05} for name in names
        },
    }


def measured(scenario):
    scenario = scenario.replace(simulation={"steps": 300})
    return veridic.compare(scenario, liars="silent", trials=150, workers=1).results[0].steps_mean


def test_the_search_example_is_planned_to_decide_sooner(tmp_path):
    given = veridic.load("search")
    result = veridic.plan(given, tmp_path / "out.toml", effort=0.1)
    planned = veridic.load(tmp_path / "out.toml")
    topology = planned.setting.topology
    assert [route.tolist() for route in topology.assigned] == list(result.after.routes.values())
    for route in topology.assigned:
        rows, columns = np.divmod(np.r_[route, route[0]], 8)
        assert (np.abs(np.diff(rows)) + np.abs(np.diff(columns))).max() <= 1
        assert not set(route) & set(given.network.obstacles)
    assert not len(topology.unpatrolled())
    assert planned.replace(network=given.network).to_table() == given.to_table()
    assert (
        veridic.check(planned).predicted_steps == result.after.predicted_steps < result.before.predicted_steps
    )
    assert measured(planned) < 0.8 * measured(given)


def test_a_seed_fixes_the_plan_and_replanning_never_makes_it_worse():
    first, again = (veridic.plan(field([0, 4, 8, 22, 36, 44]), effort=0.02) for _ in range(2))
    assert first.to_json() == again.to_json()
    assert (first.before.solvable, first.after.solvable) == (False, True)
    assert veridic.plan(first.scenario, effort=1e-6).after.predicted_steps <= first.after.predicted_steps


def test_a_far_patrol_cell_is_kept_at_a_cost():
    free, held = (veridic.plan(field([0, 2], **patrol), effort=0.02) for patrol in ({}, {"patrol": [44]}))
    assert 44 in held.to_frame()["cell"] and 44 not in free.to_frame()["cell"]
    assert "44" in held.reason


def test_a_likely_cell_is_visited_first():
    for prior, side in (([0.9, 0.05, 0.05], 0), ([0.05, 0.05, 0.9], 20)):
        result = veridic.plan(
            field([0, 10, 20], agents=5, width=21, height=1) | {"prior": prior}, effort=0.05
        )
        assert abs(result.after.routes["d0"][0] - side) <= 1


def test_agents_split_up_when_none_lies():
    table = field([0, 12, 24, 36], agents=4, faults=0, width=37, height=1, range=40)
    result = veridic.plan(table, effort=0.1)
    assert len(set(map(tuple, result.after.routes.values()))) > 1
    assert result.after.predicted_steps < 10


def test_agents_stay_on_their_side_of_a_wall():
    wall = list(range(4, 45, 9))
    result = veridic.plan(
        field([0, 8, 36, 44], agents=2, faults=0, starts=[0, 8], obstacles=wall), effort=0.1
    )
    assert (
        max(cell % 9 for cell in result.after.routes["d0"])
        < 4
        < min(cell % 9 for cell in result.after.routes["d1"])
    )


def test_a_fleet_that_fails_is_given_routes_that_pass():
    uav = veridic.load("uav")
    result = veridic.plan(
        uav.replace(network=structs.replace(uav.network, range=2, patrol=[0, 55])), rule="adht", effort=0.1
    )
    assert (result.before.solvable, result.after.solvable) == (False, True)
    assert {0, 55} <= set(result.to_frame()["cell"])
    assert result.scenario.network.alternatives == uav.network.alternatives


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (field([0, 1], reach=9), "nobody can tell them apart"),
        (field([0, 2], obstacles=[35, 43], patrol=[44]), "cells of patrol: 44"),
        (field([0, 44]) | {"rule": "min"}, "believes whatever it hears"),
        (
            field([0, 1], faults=0, starts=[0, 0, 8], obstacles=list(range(4, 45, 9)), range=1),
            "None of the routes",
        ),
    ],
)
def test_no_plan_says_why_and_writes_nothing(table, cause, tmp_path):
    result = veridic.plan(table, tmp_path / "out.toml", effort=0.01)
    assert not result.found and cause in str(result).replace("\n", " ")
    assert not list(tmp_path.iterdir())
