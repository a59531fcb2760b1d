"""Agents joined in memory, on a clock of the test's own."""

import heapq
import itertools

import numpy as np
import pytest
from live.teams import NAMES, certainty, opened, readings, relay, signed_by, team, yard

import veridic
from veridic.engine.job import Job
from veridic.live.protocol import AUTOSAVE, BURST, HEARTBEAT, RATE, TIMEOUT, Protocol

TICK = 0.025


class Crash(Exception):
    pass


class World:
    """Links lose 30% of frames, and delay, reorder and repeat the rest. Agents read at unequal rates."""

    def __init__(self, scenario, seed, honest=NAMES, crashes=0.0, cut_until=0.0):
        self.job, self.keys = Job(scenario), veridic.Keyring.generate(NAMES)
        self.random, self.table = np.random.default_rng(seed), readings(2000, seed)
        self.crashes, self.cut_until, self.now, self.crashed = crashes, cut_until, 0.0, 0
        self.disks, self.protocols, self.events, self.signed = {}, {}, [], {}
        self.flying, self.order = [], itertools.count()
        self.rates = dict(zip(honest, self.random.permutation([0.25, 0.4, 0.6, 1, 1]), strict=False))
        for name in honest:
            self.start(name)

    def agent(self, name):
        return veridic.Agent(self.job, name, keys=self.keys[name], mission="m", saved=self.disks.get(name))

    def start(self, name):
        self.protocols[name] = Protocol(self.agent(name), self.now)

    def maybe_crash(self):
        if self.random.random() < self.crashes:
            raise Crash

    def send(self, sender, listener, frame):
        if self.now < self.cut_until and (sender in "ab") != (listener in "ab"):
            return
        for _ in range(self.random.choice(3, p=[0.3, 0.5, 0.2])):
            arrival = self.now + self.random.exponential(0.1)
            heapq.heappush(self.flying, (arrival, next(self.order), sender, listener, frame))

    def turn(self, name):
        protocol = self.protocols[name]
        if self.random.random() < self.rates[name] and protocol.may_read(self.now):
            # A reading taken again after a crash is a new one, so a second record would differ from the first.
            protocol.read(self.table[name].pop(), protocol.agent.steps + 1)
        output = protocol.poll(self.now)
        self.maybe_crash()
        if output.state:
            self.disks[name] = output.state
        self.maybe_crash()
        self.events += [(self.now, event) for event in output.events]
        for listener, frame in output.frames.items():
            self.send(name, listener, frame)
            for record in opened(frame).records if self.job.rule.proves else ():
                if NAMES[record.origin] == name:
                    assert self.signed.setdefault((name, record.checkpoint), record) == record

    def run(self, each_tick=lambda: None):
        while self.now < 40 and len(self.decisions) < len(self.protocols):
            self.now += TICK
            each_tick()
            while self.flying and self.flying[0][0] <= self.now:
                _, _, sender, listener, frame = heapq.heappop(self.flying)
                if listener in self.protocols:
                    self.protocols[listener].receive(sender, frame, self.now)
            for name in self.protocols:
                try:
                    self.turn(name)
                except Crash:
                    self.crashed += 1
                    self.start(name)
        return self

    def of_kind(self, kind):
        return [event for _, event in self.events if event.kind == kind]

    @property
    def decisions(self):
        return {event.agent: event.hypothesis for event in self.of_kind("decided")}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("rule", ["ledger", "sdht", "adht", {"name": "consensus", "block": 60}])
def test_agents_decide_rightly_on_bad_links(rule, seed):
    world = World(yard(rule), seed).run()
    assert world.decisions == dict.fromkeys(NAMES, "mid")
    assert not world.of_kind("suspect") + world.of_kind("peer_refused")


def test_a_blind_agent_decides_once_a_partition_heals():
    blind = dict.fromkeys("cde", relay().agents["e"])
    world = World(relay().replace(agents=relay().agents | blind), 0, cut_until=TIMEOUT + 3).run()
    assert world.decisions == dict.fromkeys(NAMES, "mid")
    story = [
        (now, event.kind)
        for now, event in world.events
        if event.agent == "c" and getattr(event, "peer", "b") == "b"
    ]
    assert [kind for _, kind in story] == [
        "started",
        "peer_down",
        "peer_up",
        "ruled_out",
        "ruled_out",
        "decided",
    ]
    assert story[2][0] > TIMEOUT + 3


@pytest.mark.parametrize("seed", range(3))
def test_crashes_at_any_moment_never_lead_to_two_records_or_a_changed_ruling(seed):
    world = World(relay(), seed, crashes=0.03).run()
    assert world.crashed > 10
    assert world.decisions == dict.fromkeys(NAMES, "mid")
    assert not world.of_kind("suspect")
    for event in world.of_kind("ruled_out"):
        assert event.hypothesis not in world.agent(event.agent).state.remaining


def test_a_two_faced_flooder_is_named_and_changes_nothing():
    world = World(yard(), 0, honest="abcd")
    liar = world.agent("e")
    lies = [signed_by(liar, (50, certainty(0))), signed_by(liar, (50, certainty(2)))]
    junk = [signed_by(liar, (60, certainty(0)), origin=1), b"\x01junk", bytes(10**5)]

    def flood():
        for index, protocol in enumerate(world.protocols.values()):
            for frame in [lies[index % 2], *junk] * 10:
                protocol.receive("e", frame, world.now)

    assert world.run(flood).decisions == dict.fromkeys("abcd", "mid")
    suspicions = [event for event in world.of_kind("suspect") if event.step < 30]
    assert sorted((event.agent, event.peer) for event in suspicions) == [(name, "e") for name in "abcd"]
    assert len(world.of_kind("peer_refused")) <= 4 * len(junk)


def test_each_peer_has_an_allowance_of_its_own():
    agents, taken = team(yard()), []
    protocol = Protocol(agents["a"], 0.0)
    agents["a"].receive = lambda peer, frame: taken.append(peer)
    for now in np.linspace(0, 1, 5000):
        protocol.receive("e", b"", now)
    protocol.receive("b", b"", 1.0)
    assert taken.count("e") == pytest.approx(RATE + BURST, abs=1)
    assert taken[-1] == "b"


def test_frames_and_saves_are_paced():
    protocol = Protocol(team(yard())["a"], 0.0)
    assert list(protocol.poll(0.0).frames) == list("bcde")
    assert (protocol.due(), protocol.poll(HEARTBEAT / 2)) == (HEARTBEAT, (None, [], {}))
    protocol.agent.read(None, step=100_000)
    assert protocol.due() == protocol.gap < HEARTBEAT
    assert protocol.poll(1.0).state
    protocol.agent.read(0.5)
    assert not protocol.poll(2.0).state
    assert protocol.poll(1.0 + AUTOSAVE).state


def test_consensus_waits_for_its_peers_and_never_mixes_rounds():
    agents = team(yard({"name": "consensus", "block": 2}, names="ab"))
    fast, slow = (Protocol(agent, 0.0) for agent in agents.values())
    for reading in (-5, -5):
        fast.agent.read(reading)
    assert not fast.may_read(10 * TIMEOUT)
    slow.receive("a", fast.agent.message, 0.0)
    for reading in (5, 5):
        slow.agent.read(reading)
    fast.receive("b", slow.agent.message, 0.0)
    # It would wait for word that its entry was heard, and here goes on as it does past a late peer.
    for may_read in (True, False):
        assert fast.may_read(0.0) == may_read
        fast.agent.read(20)
    slow.receive("a", fast.agent.message, 0.0)
    for reading, decision in ((5, None), (5, None), (5, "high")):
        assert slow.may_read(0.0)
        slow.agent.read(reading)
        assert slow.agent.decision == decision
