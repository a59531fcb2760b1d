import json

import numpy as np
import polars as pl
import pytest
from recordings import decisions, small_batches, temperatures, thermometers

import veridic
from veridic import InputError
from veridic.running import follow
from veridic.running.tracking import Change, Tracking, track

NAMES = np.array(["cold", "mild", "warm"])


def labelled(truth, seed=0):
    return temperatures(np.asarray(truth, float), seed=seed) | {"label": NAMES[truth]}


def plain_follow(scenario_from, log, longest):
    """Run the rule once per start, and at each step hold the verdict of the latest start that has one."""
    steps, verdicts = len(log), {}
    for start in range(0, steps, 4):
        life = 4
        while life < longest and start % (life // 2) == 0:
            life *= 2
        scenario = scenario_from(start).replace(error=0.05 * 4 / 1000)
        for name, agent in (
            veridic.run(scenario, log[start : start + life], checks=False).episodes[0].agents.items()
        ):
            if agent.decision:
                verdicts.setdefault(name, []).append((start + agent.decided_at, agent.decision))
    changes = {name: [] for name in verdicts}
    for name, own in verdicts.items():
        for step in range(1, steps + 1):
            reached = [decision for moment, decision in own if moment <= step]
            if reached and (not changes[name] or changes[name][-1].decision != reached[-1]):
                changes[name].append(Change(step, reached[-1]))
    return changes


@pytest.mark.parametrize("rule", ["ledger", "local"])
def test_matches_one_plain_run_per_start_on_changing_links(monkeypatch, tmp_path, rule):
    random = np.random.default_rng(1)
    meetings = [(time, *random.choice(5, 2, replace=False)) for time in np.arange(230).repeat(2)]
    (tmp_path / "met.txt").write_text("".join(f"{time} s{one} s{other}\n" for time, one, other in meetings))

    def scenario_from(start):
        network = {"kind": "contacts", "file": str(tmp_path / "met.txt"), "start": start}
        return thermometers(rule=rule, network=network)

    log = pl.DataFrame(temperatures(np.repeat([0.0, 2, 1], [70, 55, 105])))
    expected = plain_follow(scenario_from, log, 64)
    assert min(map(len, expected.values())) >= 3
    monkeypatch.setattr(follow, "LONGEST_RUN", 64)
    small_batches(monkeypatch, 37)
    agents = veridic.run(scenario_from(0), log, follow=True).episodes[0].agents
    assert {name: agent.changes for name, agent in agents.items()} == expected


@pytest.mark.parametrize(
    "kind", ["silent", "random", "fixed", "mimic", "split", "sleeper", "rival", "garbage"]
)
def test_keeps_up_under_every_liar_and_claims_no_bound(kind):
    log = labelled(np.repeat([0, 1, 2, 1, 0], 300))
    result = veridic.run(thermometers(), log, follow=True, liars={"s4": kind})
    assert result.guarantee == "none"
    assert result.tracking.accuracy > 0.92
    assert (result.tracking.missed, result.tracking.false_switches) == (0, 0)
    assert [change.step for change in result.episodes[0].changes] == [1, 301, 601, 901, 1201]
    if kind == "fixed":
        assert result.episodes[0].suspects == ["s4"]


def test_false_switches_under_a_steady_truth_stay_within_the_stated_chance(monkeypatch):
    log = temperatures(np.ones(20_000)) | {"episode": np.arange(20_000) // 1000}

    def share_that_switch():
        result = veridic.run(thermometers(error=0.2), log, follow=True, liars={"s4": "fixed:warm"})
        changes = [[c for own in one.honest.values() for c in own.changes] for one in result.episodes]
        return np.mean([any(change.decision != "mild" for change in own) for own in changes])

    assert share_that_switch() <= 0.2
    monkeypatch.setattr(follow, "ERROR_SPAN", follow.STRIDE)
    assert share_that_switch() > 0.5


def test_a_broken_sensor_drops_its_own_decision_until_it_recovers():
    log = labelled(np.repeat([0, 2], 400))
    log["s0"][100:200] = 0.25
    result = veridic.run(thermometers(), log, follow=True)
    agents = result.episodes[0].agents
    assert [change.decision for change in agents["s0"].changes][:3] == ["cold", None, "cold"]
    assert 100 < agents["s0"].changes[1].step <= 125 < 200 < agents["s0"].changes[2].step < 260
    assert None not in [change.decision for change in agents["s1"].changes]
    assert set(decisions(result).values()) == {"warm"}


def test_changes_of_the_truth_are_no_misfit_but_a_new_state_is():
    assert not veridic.run(thermometers(), labelled(np.tile([0, 2], 50).repeat(40)), follow=True).notes
    result = veridic.run(thermometers(), temperatures(np.repeat([0.0, 6], 100)), follow=True)
    assert set(decisions(result).values()) == {None}
    assert "(misfit)" in str(result)


def test_a_history_need_be_possible_only_between_changes():
    chances = {"a": [0.5, 0, 0.5, 0], "b": [0, 0.5, 0.5, 0]}
    lamp = veridic.Categorical(symbols=["r", "g", "y", "x"], probabilities=chances)
    scenario = veridic.Scenario(hypotheses=["a", "b"], faults=0, agents={"lamp": lamp})
    result = veridic.run(scenario, {"lamp": list("ryryrygygygy")}, follow=True)
    assert result.to_frame().select("step", "decision").rows() == [(1, "a"), (9, "b")]
    with pytest.raises(InputError, match="row 3: the readings of the agent 'lamp'"):
        veridic.run(scenario, {"lamp": list("ryxy")}, follow=True)


def test_command_line(cli, tmp_path):
    pl.DataFrame(labelled(np.repeat([0, 1], 100))).write_csv(tmp_path / "log.csv")
    thermometers().save(tmp_path / "team.toml")
    command = ["run", tmp_path / "team.toml", tmp_path / "log.csv", "--follow"]
    agent = json.loads(cli(*command, "--json").out)["episodes"][0]["agents"]["s1"]
    assert [change["decision"] for change in agent["changes"]] == ["cold", "mild"]
    assert agent["decided_at"] == agent["changes"][1]["step"] > 100
    assert f"{agent['decided_at']}: mild" in cli(*command).out
    assert "no one state" in cli(*command, "--trace", tmp_path / "trace.csv").err
    assert "no data was given" in cli("run", "perimeter", "--follow").err


def test_tracking_figures():
    labels = [Change(1, "a"), Change(11, "b"), Change(21, "c"), Change(26, "a")]
    changes = [Change(3, "a"), Change(13, "c"), Change(15, "b"), Change(22, None), Change(28, "a")]
    assert track([(labels, changes, 30)]) == Tracking(17 / 30, 8 / 30, 3.0, 1, 1)
    assert track([([], changes, 30)]) is None


def test_occupancy_log_is_fitted_and_followed_as_it_is(shared):
    log = shared / "data/occupancy/Occupancy_Estimation.csv"
    agents = {f"S{node}": f"S{node}_*" for node in range(1, 8)}
    options = {"label": "Room_Occupancy_Count", "faults": 1, "models": "gaussian"}
    scenario = veridic.fit(log, agents=agents, where={"Date": ["2017/12/22"]}, **options).scenario
    result = veridic.run(scenario, log, where={"Date": ["2017-12-23"]}, follow=True)
    assert result.episodes[0].steps == 2779
    assert result.tracking.missed < 3
    assert result.tracking.accuracy > 0.6


def test_a_fitted_team_does_not_flap_under_a_liar():
    training = labelled(np.repeat(np.arange(18) % 3, 200))
    scenario = veridic.fit(training, agents=list(training)[:5], faults=1, models="gaussian").scenario
    log = labelled(np.repeat([0, 1, 2, 1], 500), seed=1)
    tracking = veridic.run(scenario, log, follow=True, liars={"s4": "fixed"}).tracking
    assert tracking.accuracy > 0.95
    assert tracking.false_switches <= 2
