import numpy as np
import pytest
from live.teams import NAMES, altered, opened, play, readings, relay, team, yard
from scipy import stats

import veridic
from veridic import Agent, InputError


def watchers(rule="ledger"):
    """Two agents on one hidden chain, and a third with two columns."""
    chain = {
        "states": ["off", "on"],
        "initial": {"calm": [1, 0], "busy": [1, 0]},
        "transition": {"calm": [[0.95, 0.05], [0.3, 0.7]], "busy": [[0.6, 0.4], [0.1, 0.9]]},
    }
    eye = veridic.Categorical(symbols=["dark", "lit"], probabilities=[[0.9, 0.1], [0.2, 0.8]], chain="lamp")
    pair = veridic.Gaussian(columns=["x", "y"], mean={"calm": [0, 0], "busy": [0.4, 0.2]}, std=1.0)
    agents = {"a": eye, "b": eye, "c": pair}
    return veridic.Scenario(
        hypotheses=["calm", "busy"], faults=0, rule=rule, chains={"lamp": chain}, agents=agents
    )


def assert_same(agents, episode):
    for name, agent in agents.items():
        state, expected = agent.state, episode.agents[name]
        assert expected.decision is not None
        assert (state.decision, state.decided_at) == (expected.decision, expected.decided_at)
        assert (state.best, state.remaining) == (expected.best, expected.remaining)


@pytest.mark.parametrize("rule", ["ledger", "sdht", "adht", "log-linear", "consensus", "local"])
def test_agents_give_the_result_of_run(rule):
    scenario, table = yard(rule), readings(260)
    agents = team(scenario)
    play(agents, table)
    assert_same(agents, veridic.run(scenario, table).episodes[0])


def test_chains_columns_and_gaps_give_the_result_of_run():
    random = np.random.default_rng(1)
    table = {name: random.choice(["dark", "lit", None], 80, p=[0.2, 0.7, 0.1]).tolist() for name in "ab"}
    table |= {name: random.normal(0.3, 1, 80).tolist() for name in "xy"}
    table["y"][::7] = [None] * 12
    agents = team(watchers())
    play(
        agents, table | {"c": [{"y": y, "X": x, "z": 0} for x, y in zip(table["x"], table["y"], strict=True)]}
    )
    assert_same(agents, veridic.run(watchers(), table).episodes[0])


def test_a_rule_in_plain_python_runs():
    class Stubborn(veridic.PythonRule):
        def update(self, heard):
            return heard.local + heard.others.sum(axis=0) / 100

    agents = team(yard(Stubborn()))
    play(agents, readings(120))
    assert_same(agents, veridic.run(yard(Stubborn()), readings(120)).episodes[0])


@pytest.mark.parametrize("rule", ["ledger", "adht"])
def test_skipped_steps_are_missing_readings_and_old_ones_are_ignored(rule):
    skipping, plain = Agent(watchers(rule), "a"), Agent(watchers(rule), "a")
    given = {3: "lit", 4: "dark", 5: "lit", 7: "lit", 90: "dark"}
    for step in range(1, 91):
        plain.step(given.get(step))
    for step, reading in given.items():
        skipping.step(reading, step=step)
        skipping.step("lit", step=step)
        skipping.step("lit", step=1)
    assert skipping.save() == plain.save()


def test_an_agent_with_no_readings_decides_and_relays():
    agents = team(relay())
    play({name: agents[name] for name in "abcd"}, readings(150))
    agents["e"].hear({"d": agents["d"].message})
    assert (agents["e"].state.decision, agents["e"].state.step) == ("mid", 0)
    assert {record.origin for record in opened(agents["e"].message).records} == {0, 1, 2, 3}


def test_a_message_to_one_listener_leaves_out_what_it_holds():
    agents = team(yard())
    play(agents, readings(5))
    agents["b"].hear({name: agents[name].message for name in "cde"})
    agents["a"].hear({"b": agents["b"].message})
    assert [record.origin for record in opened(agents["a"].message_to("b")).records] == [0]
    assert len(opened(agents["a"].message).records) == 5


@pytest.mark.parametrize(
    "values", [[np.nan, 0, -9], [-1, -1, -9], [1, -np.inf, -9], [-np.inf] * 3, [0, -np.inf]]
)
def test_a_malformed_belief_is_not_sent(values):
    hearing, deaf = Agent(yard("log-linear"), "a"), Agent(yard("log-linear"), "a")
    hearing.step(0.5, {"b": altered(hearing.message, values=np.array(values, float).tobytes())})
    deaf.step(0.5)
    assert hearing.save() == deaf.save()
    assert list(hearing.refused) == ["b"]


def test_a_belief_of_zero_is_heard():
    agent = Agent(yard("log-linear"), "a")
    agent.step(0.5, {"b": altered(agent.message, values=np.array([-np.inf, 0, -np.inf]).tobytes())})
    assert (agent.decision, agent.refused) == ("mid", {})


def test_only_neighbours_are_heard():
    agent, message = Agent(relay("adht"), "a"), Agent(relay("adht"), "c").message
    agent.step(0.5, {"c": message, "stranger": message, "b": "text"})
    assert sorted(agent.refused) == ["b", "c", "stranger"]


def test_the_bound_against_liars_needs_keys():
    assert Agent(yard(), "a").guarantee.kind == "none"
    assert Agent(yard(faults=0), "a").guarantee.kind == "proven"
    assert team(yard())["a"].guarantee.kind == "proven"
    assert team(yard("adht"))["a"].guarantee.kind == "none"


def test_the_digest_follows_the_models_and_not_their_spelling():
    def digest(**changes):
        return Agent(yard(**changes), "a").wire.models

    def sensors(sensor):
        return dict.fromkeys(NAMES, sensor)

    def scipy(shift):
        return sensors(
            veridic.Distribution(laws={"low": stats.t(3), "mid": stats.t(3, shift), "high": stats.t(9)})
        )

    respelt = sensors(veridic.Gaussian(mean={"high": 1.2, "mid": 0.6, "low": 0}, std=1))
    assert digest() == digest(agents=respelt, simulation={"steps": 5}, network={"loss": 0.5})
    assert digest(agents=scipy(1)) == digest(agents=scipy(1))
    changes = [{}, {"error": 0.01}, {"faults": 0}, {"prior": [0.5, 0.25, 0.25]}, {"rule": "adht"}]
    changes += [{"names": NAMES[::-1]}, {"independent": False}, {"agents": scipy(1)}, {"agents": scipy(2)}]
    assert len({digest(**change) for change in changes}) == len(changes)


@pytest.mark.parametrize(
    ("name", "reading", "step", "cause"),
    [
        ("a", "lt", None, "a, step 1: unknown symbol 'lt'; did you mean 'lit'"),
        ("c", 1.0, None, r"expected 2 values \(x, y\), not 1"),
        ("c", [1, "one"], None, "'one' is not a number"),
        ("c", [1, np.inf], None, "inf is not a finite number"),
        ("c", {"x": 1}, None, "the column 'y' is absent"),
        ("a", "lit", 0, "whole number from 1"),
        ("a", "lit", 1.5, "whole number from 1"),
        ("a", "lit", 1_800_000_000, "are not times"),
    ],
)
def test_a_bad_reading_is_refused_and_changes_nothing(name, reading, step, cause):
    agent = Agent(watchers(), name)
    before = agent.save()
    with pytest.raises(InputError, match=cause):
        agent.step(reading, step=step)
    assert agent.save() == before


def test_an_impossible_history_is_refused():
    sensor = veridic.Categorical(symbols=["x", "y"], probabilities={"one": [1, 0], "other": [0, 1]})
    agent = Agent({"hypotheses": ["one", "other"], "faults": 0, "agents": {"a": sensor}}, "a")
    agent.step("x")
    with pytest.raises(InputError, match=r"a, step 2: .* impossible under every hypothesis"):
        agent.step("y")
    assert (agent.decision, agent.steps) == ("one", 1)


def test_bad_arguments_are_refused():
    keys = veridic.Keyring.generate(NAMES)
    for scenario, name, options, cause in [
        (yard("central"), "a", {}, "no agent can run it"),
        (yard(), "z", {}, "unknown agent"),
        (yard(), "a", {"keys": keys["a"]}, "mission"),
        (yard(), "a", {"keys": keys["b"], "mission": "m"}, "keys of 'b'"),
        (yard(names="abcz"), "a", {"keys": keys["a"], "mission": "m"}, "no key for z"),
    ]:
        with pytest.raises(InputError, match=cause):
            Agent(scenario, name, **options)


@pytest.mark.parametrize("rule", ["ledger", "adht", {"name": "consensus", "block": 3}])
def test_a_restored_agent_goes_on_as_if_it_had_not_stopped(rule):
    scenario, keys = watchers(rule), veridic.Keyring.generate("abc")
    steady, restarted = team(scenario, keys=keys), team(scenario, keys=keys)
    for step in range(45):
        row = {"a": ["lit"], "b": [["dark", "lit"][step % 2]], "c": [[0.3, step / 50]]}
        play(steady, row)
        play(restarted, row)
        for name, agent in restarted.items():
            restarted[name] = Agent(agent.job, name, keys=keys[name], mission="m", saved=agent.save())
            assert (restarted[name].message, restarted[name].state) == (
                steady[name].message,
                steady[name].state,
            )


def test_the_wrong_state_is_refused():
    saved = Agent(yard(), "a", mission="m").save()
    for scenario, name, options, cause in [
        (yard(), "b", {}, "of the agent 'a', not 'b'"),
        (yard(), "a", {"mission": "n"}, "of the mission 'm', not 'n'"),
        (yard(error=0.01), "a", {}, "different scenario"),
        (yard(), "a", {"keys": veridic.Keyring.generate(NAMES)["a"]}, "without keys"),
        (yard(), "a", {"saved": saved[:-1]}, "damaged"),
        (yard(), "a", {"saved": b""}, "not an agent's saved state"),
        (yard(), "a", {"saved": saved.replace(b"\n\x01", b"\n\x02", 1)}, "format 2"),
    ]:
        with pytest.raises(InputError, match=cause):
            Agent(scenario, name, **{"mission": "m", "saved": saved} | options)
