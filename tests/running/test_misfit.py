import numpy as np
import pytest
from recordings import decisions, misfits, small_batches, temperatures, thermometers, yard_log
from scipy import stats

import veridic
from veridic.running.misfit import Misfit


@pytest.mark.parametrize(
    ("agent", "spoil", "cause"),
    [
        ("heat", lambda celsius: celsius * 1.8 + 32, "range"),
        ("heat", lambda celsius: celsius * 0 + 11.5, "stuck"),
        ("heat", lambda celsius: celsius + 5, "unlikely"),
        ("heat", lambda celsius: 11.5 + (celsius - 11.5) / 10, "unlikely"),
        ("fence", lambda symbols: ["still"] * len(symbols), "unlikely"),
    ],
)
def test_one_broken_sensor_is_named_and_the_others_decide(monkeypatch, agent, spoil, cause):
    log = yard_log([2] * 600)
    log[agent] = spoil(log[agent])
    result = veridic.run("perimeter", log)
    assert misfits(result) == {agent: cause}
    assert decisions(result) == dict.fromkeys(log, "intruder") | {agent: None}
    assert result.guarantee == "none"
    assert f"the readings of {agent} fit no hypothesis" in result.statement
    assert result.to_frame()["misfit"].drop_nulls().to_list() == [cause]
    small_batches(monkeypatch, 7)
    assert veridic.run("perimeter", log).episodes == result.episodes


def test_a_new_case_leaves_everyone_undecided():
    log = temperatures(np.full(60, 5.0))
    assert set(decisions(veridic.run(thermometers(), log, checks=False)).values()) == {"warm"}
    result = veridic.run(thermometers(), log)
    assert set(misfits(result)) == set(log)
    for agent in result.episodes[0].agents.values():
        assert (agent.decision, agent.decided_at, agent.withheld) == (None, None, "warm")
        assert len(agent.remaining) == 3


def test_a_rule_with_no_guarantee_runs_as_published_with_a_warning():
    result = veridic.run(thermometers(rule="local"), temperatures(np.full(60, 5.0)))
    assert set(decisions(result).values()) == {"warm"}
    assert "s0 has readings that fit no hypothesis" in str(result)


def test_a_decision_made_before_the_fault_stands():
    log = temperatures(np.zeros(400))
    log["s0"][300:] = log["s1"][300:] = 0.5
    result = veridic.run(thermometers(), log)
    assert set(decisions(result).values()) == {"cold"}
    assert all(270 < misfit.since <= 305 for misfit in result.episodes[0].misfits)
    assert misfits(result) == {"s0": "stuck", "s1": "stuck"}


def test_a_dead_sensor_is_named_and_costs_no_guarantee():
    log = temperatures(np.zeros(400))
    log["s0"][150:] = np.nan
    log["s1"][np.arange(400) % 60 != 0] = np.nan
    result = veridic.run(thermometers(), log)
    assert result.episodes[0].misfits == [Misfit("s0", "dead", 151, 400)]
    assert (result.guarantee, set(decisions(result).values())) == ("proven", {"cold"})


def test_an_injected_liar_is_not_watched():
    log = temperatures(np.zeros(100)) | {"s0": np.full(100, 99.0)}
    result = veridic.run(thermometers(), log, liars={"s0": "fixed:warm"})
    assert (result.guarantee, misfits(result)) == ("proven", {})


def test_no_alarm_on_readings_that_follow_their_laws():
    random, steps = np.random.default_rng(0), 100_000
    covariance = [[1, 0.9], [0.9, 1]]
    agents = {
        "rounded": veridic.Gaussian(mean={"a": 0, "b": 1}, std=1),
        "rare": veridic.Categorical(symbols=[0, 1], probabilities={"a": [0.9995, 0.0005], "b": [0.9, 0.1]}),
        "counts": veridic.Poisson(rate={"a": 40, "b": 0.2}),
        "wild": veridic.Distribution({"a": stats.cauchy(), "b": stats.cauchy(1)}),
        "pair": veridic.Gaussian(columns=["x", "y"], mean={"a": [0, 0], "b": [1, 0]}, covariance=covariance),
        "sticky": veridic.Gaussian(chain="mood", mean=[[0], [4]], std=1),
    }
    mood = {"states": ["low", "high"], "transition": [[0.999, 0.001], [0.001, 0.999]]}
    scenario = veridic.Scenario(hypotheses=["a", "b"], faults=1, agents=agents, chains={"mood": mood})
    x, y = random.multivariate_normal([0, 0], covariance, steps).T
    log = {
        "rounded": random.normal(size=steps).round(),
        "rare": (random.random(steps) < 0.0005).astype(int),
        "counts": random.poisson(40, steps),
        "wild": random.standard_cauchy(steps),
        "x": np.where(random.random(steps) < 0.3, np.nan, x),
        "y": y,
        "sticky": random.normal(np.cumsum(random.random(steps) < 0.001) % 2 * 4),
    }
    result = veridic.run(scenario, log)
    assert (result.guarantee, result.notes) == ("proven", ())
    assert misfits(veridic.run(scenario, log | {"sticky": log["sticky"] * 4}, steps=500)).keys() == {"sticky"}
