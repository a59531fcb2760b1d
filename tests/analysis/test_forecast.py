import math

import networkx as nx
import pytest
from oracles.learnability import team

import veridic


def measured(scenario, forecast):
    scenario = veridic.load(scenario).replace(simulation={"steps": 3000, "truth": forecast.truth})
    (entry,) = veridic.compare(scenario, liars=forecast.liars, trials=150, workers=1).results
    return (entry.steps_mean - entry.undecided * 3000) / (1 - entry.undecided)


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        ("perimeter", "ledger"),
        ("swarm-5", "adht"),
        ("search", "ledger"),
        ("uav", "ledger"),
        ("two-observers", "ledger"),
    ],
)
def test_predicted_steps_are_near_the_measured(name, rule):
    scenario = veridic.load(name).replace(rule=rule)
    for forecast in veridic.check(scenario).forecasts:
        assert forecast.steps == pytest.approx(measured(scenario, forecast), rel=0.25)


def test_a_lone_weak_sensor_takes_walds_time():
    result = veridic.check(team([[0, 0.002]], [], 0, "local"))
    assert result.predicted_steps == pytest.approx(math.log(999) / (0.002**2 / 2), rel=0.15)
    assert any("simulation.steps" in note for note in result.notes)


def test_the_bottleneck_of_a_long_line_is_its_far_end():
    line = nx.path_graph(30).to_directed().edges
    (forecast,) = veridic.check(team([[0, 3]] + [[0, 0]] * 29, line, 0, loss=0.5)).forecasts
    assert (forecast.bottleneck.agent, forecast.bottleneck.cause) == ("a29", "links")
    assert forecast.steps - forecast.steps_if_linked == pytest.approx(29 / 0.5, rel=0.1)


def test_the_bottleneck_of_a_close_pair_is_evidence():
    neck = veridic.check(team([[0, 2, 2.2]] * 3, None, 1, kind="complete")).forecasts[0].bottleneck
    assert ({neck.truth, neck.rival}, neck.cause) == ({"h1", "h2"}, "evidence")


def test_a_rule_with_no_model_gets_no_figure():
    result = veridic.check(team([[0, 1]] * 3, None, 0, "linear", kind="complete"))
    assert (result.solvable, result.predicted_steps) == (True, None)
    assert any("veridic compare" in note for note in result.notes)
