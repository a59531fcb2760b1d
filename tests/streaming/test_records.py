"""What a member with a real key, or anyone without one, can do to a `ledger` agent."""

import hashlib
import struct

import msgspec
import numpy as np
import pytest
from live.teams import NAMES, altered, certainty, opened, play, readings, signed_by, team, yard
from nacl.signing import SigningKey

import veridic
from veridic.streaming.wire import Refused


@pytest.fixture
def agents():
    return team(yard())


def assert_not_sent(agent, frame, cause):
    before = agent.save()
    agent.hear({"e": frame})
    assert cause in agent.refused["e"]
    assert agent.save() == before


def test_records_forged_for_others_are_refused_and_without_keys_they_win(agents):
    def forgery(liar):
        forged = [opened(signed_by(liar, (9, certainty(0)), origin=origin)).records[0] for origin in (1, 2)]
        return altered(liar.message, records=forged)

    assert_not_sent(agents["a"], forgery(agents["e"]), "b did not sign")
    trusting = veridic.Agent(yard(), "a", mission="m")
    trusting.hear({"e": forgery(agents["e"])})
    assert trusting.decision == "low"


def test_every_part_of_a_record_is_signed(agents):
    play({"b": agents["b"]}, readings(30))
    (record,) = opened(agents["b"].message).records
    changes = [{"origin": 2}, {"checkpoint": 31}, {"signature": b""}, {"signature": bytes(64)}]
    for at in np.flatnonzero(np.frombuffer(record.values)):
        values = bytearray(record.values)
        values[8 * at] ^= 1
        changes.append({"values": bytes(values)})
    assert len(changes) > 15
    for change in changes:
        frame = altered(agents["e"].message, records=[msgspec.structs.replace(record, **change)])
        assert_not_sent(agents["a"], frame, "did not sign")


@pytest.mark.parametrize(
    ("scenario", "mission", "cause"),
    [(yard(), "earlier", "different mission"), (yard(error=0.01), "m", "different scenario")],
)
def test_a_replay_is_refused_even_in_a_fresh_envelope(scenario, mission, cause):
    keys = veridic.Keyring.generate(NAMES)
    now, then = team(yard(), keys=keys), team(scenario, mission, keys)
    old = then["b"].step(0.0)
    assert_not_sent(now["a"], old, cause)
    assert_not_sent(now["a"], altered(now["e"].message, records=opened(old).records), "did not sign")


@pytest.mark.parametrize(("row", "value"), [(0, 1e300), (0, np.inf), (3, np.nan), (-1, np.nan), (2, -1.0)])
def test_signed_values_that_no_readings_give_are_refused(agents, row, value):
    values = certainty(0)
    values[row, 0] = value
    assert_not_sent(agents["a"], signed_by(agents["e"], (40, values)), "no readings give")


def test_records_out_of_range_are_refused(agents):
    liar, last = agents["e"], agents["e"].mail.last_checkpoint
    assert_not_sent(agents["a"], signed_by(liar, (last + 1, certainty(0))), "no checkpoint")
    assert_not_sent(agents["a"], signed_by(liar, (0, certainty(0))), "malformed")
    assert_not_sent(agents["a"], signed_by(liar, (1, certainty(0)), origin=5), "no agent")
    assert_not_sent(agents["a"], signed_by(liar, (1, certainty(0)[1:])), "wrong size")
    assert_not_sent(agents["a"], signed_by(liar, *[(1, certainty(0))] * 40), "longer than")


def test_a_record_from_the_far_future_only_makes_its_signer_a_suspect(agents):
    liar = agents.pop("e")
    agents["a"].hear({"e": signed_by(liar, (liar.mail.last_checkpoint, certainty(0)))})
    play(agents, readings(150))
    assert {(agent.decision, *agent.state.suspects) for agent in agents.values()} == {("mid", "e")}


def test_two_records_for_one_checkpoint_convict_and_the_proof_travels(agents):
    for listener, hypothesis in (("a", 0), ("b", 2)):
        agents[listener].hear({"e": signed_by(agents["e"], (7, certainty(hypothesis)))})
        assert agents[listener].state.suspects == []
    agents["c"].hear({"d": agents["d"].hear({"b": agents["b"].hear({"a": agents["a"].message})})})
    assert agents["c"].state.suspects == ["e"]
    restored = veridic.Agent(yard(), "c", keys=agents["c"].keys, mission="m", saved=agents["c"].save())
    agents["a"].hear({"e": signed_by(agents["e"], (9, certainty(0)))})
    assert agents["a"].state.suspects == []
    agents["a"].hear({"c": restored.message})
    assert agents["a"].state.suspects == ["e"]


def test_a_kept_value_is_never_replaced(agents):
    agent = agents["a"]
    agent.hear({"e": signed_by(agents["e"], (7, certainty(0)))})
    before = agent.seats[0].me.board.copy()
    agent.hear({"e": signed_by(agents["e"], (8, certainty(2)))})
    kept = np.isinf(before)
    assert kept.any()
    assert (agent.seats[0].me.board[kept] == before[kept]).all()


@pytest.mark.parametrize("rule", [{"name": "consensus", "block": 1}, "vote", "cusum"])
def test_other_rules_sign_what_they_relay(rule):
    sensors = dict.fromkeys(NAMES, veridic.Gaussian(mean={"low": 0.0, "high": 9.0}, std=1.0))
    scenario = yard(rule, hypotheses=["low", "high"], agents=sensors)
    agents, impostors = team(scenario), team(scenario)
    for each in (agents, impostors):
        each["a"].step(0.0)
        each["b"].step(9.0)
    agents["a"].receive("e", agents["b"].message)
    with pytest.raises(Refused, match="b did not sign"):
        agents["a"].receive("e", impostors["b"].message)
    with pytest.raises(Refused, match="do not match"):
        agents["a"].receive("e", altered(agents["b"].message, records=[]))


@pytest.mark.parametrize("signed", [True, False])
@pytest.mark.parametrize("rule", ["ledger", "adht", {"name": "consensus", "block": 4, "message": "log-odds"}])
def test_fuzzed_frames_never_crash_an_agent(rule, signed):
    scenario = yard(rule)
    agents = team(scenario) if signed else {name: veridic.Agent(scenario, name) for name in NAMES}
    play(agents, readings(10))
    random, agent, sound, refused = np.random.default_rng(0), agents["a"], agents["b"].message, 0
    for _ in range(1500):
        frame = bytearray(sound)
        for _ in range(random.integers(1, 4)):
            at = random.integers(len(frame) + 1)
            size = random.choice([1, 1, 1, 8, 200])
            frame[at : at + size] = random.bytes(random.choice([size, size, size, 0, 3]))
        agent.step(None, {"b": bytes(frame)})
        refused += len(agent.refused)
    for frame in (
        b"\x01" + b"\x91" * 100,
        b"\x01\xdd\xff\xff\xff\xff",
        b"\x01\xc6\xff\xff\xff\xff",
        b"\x01",
        b"",
    ):
        assert agent.hear({"b": frame}) and agent.refused
    assert refused > 500
    assert not any(np.isnan(array).any() for array in (agent.seats[0].me.values, agent.seats[0].me.board))
    if signed and rule == "ledger":
        assert (agent.state.remaining, agent.state.suspects) == (["low", "mid", "high"], [])


def test_a_record_is_as_the_manual_specifies(agents):
    def digest(data):
        return hashlib.blake2b(data, digest_size=16).digest()

    frame = agents["b"].step(0.0)
    mission, models, step, _, marks, [[origin, checkpoint, values, signature]] = msgspec.msgpack.decode(
        frame[1:]
    )
    assert (frame[0], mission, step, origin, checkpoint) == (1, digest(b"m"), 1, 1, 1)
    assert marks[:2] == [[0, b""], [1, digest(values)]]
    assert np.frombuffer(values, "<f8").reshape(9, 3)[0] == pytest.approx([0, -0.18, -0.72])
    seed = hashlib.blake2b(key=agents["b"].keys.secret, person=b"veridic signing", digest_size=32).digest()
    statement = b"veridic record\x01" + mission + models + struct.pack("<IQ", 1, 1) + values
    assert SigningKey(seed).verify_key.verify(statement, signature) == statement


def test_a_peer_past_the_calibrated_steps_ends_the_guarantee():
    table = readings(400) | {"episode": np.arange(400) // 5}
    table["label"] = np.where(table["episode"] % 2, "x", "y")
    for name in "abc":
        table[name] = table[name] + 2.0 * (table["label"] == "x")
    fitted = veridic.fit(table, agents={name: name for name in "abc"}, label="label", faults=1, error=0.2)
    agents = team(fitted.scenario)
    play(agents, readings(3))
    assert agents["a"].guarantee.kind == "calibrated"
    agents["a"].hear({"b": agents["b"].step(0.0, step=9)})
    assert agents["a"].guarantee.kind == "none"
