import math

import numpy as np
import polars as pl
import pytest
from oracles import cusum as oracle
from oracles.harness import LIARS, play, random_world
from oracles.hidden_markov import running_log_likelihood

import veridic
from veridic.comparing.tally import Experiment
from veridic.engine.cast import run_keys, simulated_cast
from veridic.engine.simulate import simulate
from veridic.rules.cusum import Cusum


@pytest.mark.parametrize("liar", [None, *LIARS])
def test_matches_the_oracle(liar):
    alarms = 0
    for seed in range(6):
        world = random_world(seed, Cusum(false_alarm_steps=2), agents=5, liar=liar, density=0.3)
        played = play(world)
        statistics, decided = oracle.run(world, played, math.log(2 * 4 * 2))
        np.testing.assert_allclose(played.columns["statistic"], statistics, atol=1e-10)
        for agent in world.honest:
            assert (played.decision[agent], played.decided_at[agent]) == decided.get(agent, (-1, 0))
        alarms += len(decided)
    assert alarms


def team(size, faults, steps, **simulation):
    sensor = veridic.Gaussian(mean={"calm": 0, "leak": 1}, std=1)
    return veridic.Scenario(
        hypotheses=["leak", "calm"],
        faults=faults,
        rule=Cusum(before="calm", false_alarm_steps=steps),
        agents={f"a{index}": sensor for index in range(size)},
        simulation={"steps": 5000, **simulation},
    )


def watchers(size, faults, steps, **simulation):
    """Observers of one chain, whose readings have the same frequencies before and after the change."""
    moves = {"calm": [[0.5, 0.5], [0.5, 0.5]], "leak": [[0.95, 0.05], [0.05, 0.95]]}
    sensor = veridic.Categorical(symbols=[0, 1], probabilities=[[0.9, 0.1], [0.1, 0.9]], chain="pipe")
    plain = team(size, faults, steps, **simulation)
    chain = veridic.Chain(states=["low", "high"], transition=moves)
    return plain.replace(chains={"pipe": chain}, agents=dict.fromkeys(plain.agents, sensor))


def first_alarms(scenario, liars, trials):
    experiment, horizon = Experiment(scenario, liars, 0), scenario.simulation.steps
    cast = simulated_cast(scenario, run_keys(0, np.arange(trials)), liars)
    moments = simulate(experiment.job, cast, horizon).verdicts().decided_at
    return moments.min(axis=1, where=cast.honest & (moments > 0), initial=horizon)


@pytest.mark.parametrize("build", [team, watchers])
@pytest.mark.parametrize("liar", LIARS)
def test_keeps_its_time_between_false_alarms_under_every_liar(liar, build):
    scenario = build(5, 2, 40).replace(simulation={"truth": "calm", "steps": 400})
    assert first_alarms(scenario, veridic.Liar.parse(liar), 100).mean() > 40


def test_one_agent_matches_siegmunds_run_lengths():
    def approximate(drift):
        reach = 2 * drift * (math.log(50) + 1.166)
        return (math.exp(-reach) + reach - 1) / (2 * drift**2)

    for truth, drift in (("calm", -0.5), ("leak", 0.5)):
        mean = first_alarms(team(1, 0, 50, truth=truth), {}, 2000).mean()
        assert mean == pytest.approx(approximate(drift), rel=0.06)


@pytest.mark.parametrize(("size", "faults", "liar"), [(1, 0, "none"), (5, 1, "silent"), (5, 1, "fixed")])
def test_delay_follows_the_kl_rate(size, faults, liar):
    scenario = team(size, faults, 1e20, truth="leak", change=201)
    entry = veridic.compare(scenario, liars=liar, trials=200).results[0]
    assert entry.wrong == 0
    assert entry.steps_mean - 200 == pytest.approx(math.log(1e20) / 0.5, rel=0.25)


def test_delay_behind_a_chain_follows_the_kl_rate():
    symbols = np.random.default_rng(0).random((2, 20_000)) < [[0.05], [0.1]]
    readings = (symbols[0].cumsum() + symbols[1]) % 2
    emissions = np.log([[0.9, 0.1], [0.1, 0.9]])[readings]
    total = running_log_likelihood([0.5, 0.5], [[0.95, 0.05], [0.05, 0.95]], emissions)[-1]
    rate = total / len(readings) + math.log(2)
    entry = veridic.compare(watchers(1, 0, 1e20, truth="leak", change=201), trials=200).results[0]
    assert entry.steps_mean - 200 == pytest.approx(math.log(1e20) / rate, rel=0.25)


def test_an_alarm_before_the_change_counts_as_wrong():
    entry = veridic.compare(team(1, 0, 2, truth="leak", change=1000), trials=50).results[0]
    assert entry.wrong == 1


def test_a_false_start_does_not_hide_a_later_signal(tmp_path):
    """After the false start the signal's filter is in its last state, which looks like calm for ever."""
    signal, means = np.array([[0.9, 0.1, 0], [0, 0.9, 0.1], [0, 0, 1]]), np.array([3, -3, 0])
    chain = veridic.Chain(states=["rise", "fall", "over"], transition=signal, initial=[1, 0, 0])
    sensor = veridic.Gaussian(mean={"calm": 0, "leak": means}, std=1, chain="pulse")
    scenario = team(1, 0, 1e6).replace(chains={"pulse": chain}, agents={"a": sensor})
    readings = [0.0, 3, None, -3] + [0] * 296 + [3, 3, 3, -3, -3, -3]
    result = veridic.run(scenario, pl.DataFrame({"a": readings}), trace=tmp_path / "trace.csv")
    assert result.episodes[0].agents["a"].decided_at == 304
    ratios, expected = np.zeros(3), []
    for reading in readings:
        if reading is not None:
            ratios = np.maximum(ratios, [1, 0, 0]) * np.exp(reading * means - means**2 / 2)
        expected.append(max(math.log(ratios.sum()), 0))
        ratios = ratios @ signal
    statistic = pl.read_csv(tmp_path / "trace.csv").filter(hypothesis="leak")["statistic"]
    np.testing.assert_allclose(statistic, expected, rtol=1e-6)


def test_a_history_that_no_one_hypothesis_explains_is_a_change():
    sensor = veridic.Categorical(symbols=["x", "y"], probabilities={"calm": [1, 0], "leak": [0, 1]})
    result = veridic.run(team(1, 0, 100).replace(agents={"a": sensor}), pl.DataFrame({"a": list("xxxyx")}))
    assert (result.episodes[0].agents["a"].decision, result.episodes[0].agents["a"].decided_at) == ("leak", 4)


def test_the_promise_is_stated_only_where_it_holds():
    scenario = team(3, 1, 2500, truth="leak")
    assert "at least 2,500 steps" in veridic.run(scenario).statement
    assert "2,500" not in veridic.run(scenario, liars={"a0": "fixed", "a1": "fixed"}).statement
    assert veridic.run(team(3, 1, 9, truth="leak", change=5), rule="ledger").guarantee == "none"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"rule": {"name": "cusum", "before": "clam"}}, "rule: before: unknown hypothesis 'clam'"),
        ({"rule": {"name": "cusum", "false_alarm_steps": 1}}, "false_alarm_steps: must be above 1"),
        ({"simulation": {"change": 2000}}, "change must be between 1 and 1,000"),
    ],
)
def test_bad_parameters_are_refused(changes, cause):
    with pytest.raises(veridic.InputError, match=cause):
        team(1, 0, 10).replace(**changes)
