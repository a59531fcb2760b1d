"""The shortcuts that large teams need change no result, and a team that is too large is refused."""

import tracemalloc

import numpy as np
import pytest
from oracles.baseline import path, team

import veridic
from veridic.engine.cast import run_keys, simulated_cast
from veridic.engine.evidence import Simulator


def test_banks_give_what_each_sensor_gives():
    shared = veridic.Gaussian(mean={"x": 0.0, "y": 1.0}, std={"x": 1.0, "y": 2.0})
    agents = {
        "a": shared,
        "b": veridic.Categorical(symbols=[0, 1], probabilities={"x": [0.3, 0.7], "y": [1.0, 0.0]}),
        "c": veridic.Gaussian(mean={"x": 5.0, "y": 4.0}, std=0.5),
        "d": veridic.Categorical(
            symbols=[0, 1, 2], probabilities={"x": [0.2, 0.3, 0.5], "y": [0.5, 0.1, 0.4]}
        ),
        "e": shared,
    }
    scenario = veridic.Scenario(hypotheses=["x", "y"], faults=1, agents=agents)
    cast = simulated_cast(scenario, run_keys(0, np.arange(9)), veridic.Liar.parse("mimic"))
    simulator, runs = Simulator(scenario.setting, cast), np.array([1, 2, 5, 8])
    assert len(simulator.banks) == 2 and not simulator.others
    readings = simulator.sampler.draw(scenario.setting.groups, runs, 4, 37)
    expected = simulator.scorer.score(readings, runs, 4, simulator.scorer.empty(4, 37))
    np.testing.assert_allclose(simulator.log_likelihood(runs, 4, 37), expected, rtol=1e-12)


def test_a_new_rule_keeps_the_bound_sensors_and_is_still_checked():
    scenario = team("ledger", [1, 1, 1])
    changed = scenario.replace(rule="min", faults=1)
    assert changed.setting.groups is scenario.setting.groups
    assert (changed.rule.name, changed.faults, scenario.rule.name, scenario.faults) == ("min", 1, "ledger", 0)
    with pytest.raises(veridic.InputError, match="faults: 2 is too many"):
        scenario.replace(faults=2)
    with pytest.raises(veridic.InputError, match="simulation: truth: unknown hypothesis"):
        scenario.replace(simulation={"truth": "neither"})


def test_a_rule_that_asks_other_questions_binds_the_sensors_again():
    factored = veridic.load("uav").replace(rule="ledger")
    assert (factored.setting.space.options, factored.replace(rule="sdht").setting.space.options) == (2, 32)


@pytest.mark.parametrize(
    ("rule", "network"), [("ledger", "path"), ("vote", "path"), ("log-linear", "complete")]
)
def test_a_job_that_is_too_large_is_refused_before_it_allocates(rule, network):
    size = 40_000
    scenario = veridic.Scenario(
        hypotheses=["x", "y"],
        faults=1,
        rule=rule,
        network={"kind": "edges", "edges": path(size)} if network == "path" else network,
        agents=dict.fromkeys(map(str, range(size)), veridic.Gaussian(mean={"x": 0.0, "y": 1.0}, std=1.0)),
    )
    tracemalloc.start()
    try:
        with pytest.raises(veridic.InputError, match=r"would need [\d,.]+ GB, past the limit of 4 GB"):
            veridic.run(scenario)
        assert tracemalloc.get_traced_memory()[1] < 50 * 2**20
    finally:
        tracemalloc.stop()
