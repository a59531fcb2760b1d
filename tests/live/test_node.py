"""Live agents in one asyncio program, over real sockets on loopback."""

import asyncio
import socket
import time
from contextlib import AsyncExitStack, closing
from threading import Event

import pytest
import zmq
from live.teams import certainty, readings, relay, signed_by, yard

import veridic
from veridic import InputError, Keyring, LiveAgent
from veridic.live import node
from veridic.live.keys import split_address
from veridic.live.protocol import BURST, RATE
from veridic.live.transport import Transport


def live(scenario, key, **options):
    return LiveAgent(scenario, key, **{"mission": "m", "state": f"{key}.state", "new": True} | options)


def within_a_minute(coroutine):
    return asyncio.run(asyncio.wait_for(coroutine, 60))


async def feed(agent, values):
    for step, value in enumerate(values, 1):
        await agent.read(value, step)


async def first(agent, kind):
    return await anext(event async for event in agent.events() if event.kind == kind)


async def decide(agents, steps=200):
    table = readings(steps)
    await asyncio.gather(*(feed(agent, table[agent.keys.name]) for agent in agents))
    return {await agent.decided() for agent in agents}


def test_agents_relay_after_their_readings_end_to_one_that_joins_late(enrol):
    keys = enrol(relay())
    agents = [live(relay(), key) for key in keys.values()]

    async def mission():
        async with agents[0], agents[1], agents[2], agents[3]:
            assert await decide(agents[:4]) == {"mid"}
            async with agents[4] as blind:
                assert await blind.decided() == "mid"
        return [event.kind async for event in blind.events()]

    assert within_a_minute(mission()) == ["started", "peer_up", "ruled_out", "ruled_out", "decided"]


@pytest.mark.parametrize("late", [0, 1])
def test_consensus_runs_live(enrol, late):
    """The agent that starts first hears the other only after reconnecting, and must miss no round."""
    scenario = yard({"name": "consensus", "block": 40}, names="ab")
    agents = [live(scenario, key) for key in enrol(scenario).values()]

    async def mission():
        async with agents[1 - late]:
            await asyncio.sleep(0.3)
            async with agents[late]:
                return await decide(agents, 130)

    assert within_a_minute(mission()) == {"mid"}
    expected = veridic.run(scenario, readings(130)).episodes[0].agents
    assert [agent.agent.state.decided_at for agent in agents] == [one.decided_at for one in expected.values()]


def test_a_different_scenario_is_refused_with_the_reason(enrol):
    keys = enrol(yard())
    one, other = live(yard(), keys["a"]), live(yard(error=0.01), keys["b"])

    async def mission():
        async with one, other:
            return await first(one, "peer_refused")

    event = within_a_minute(mission())
    assert event.peer == "b"
    assert "different scenario" in event.reason


def test_state_is_needed_kept_and_held_by_one_process(enrol):
    key = enrol(yard())["a"]

    async def start(**options):
        async with live(yard(), key, **options) as agent:
            return await agent.read(0.5, 100_001), await agent.read(0.5, 100_002)

    async def mission():
        with pytest.raises(InputError, match="Add --new"):
            await start(new=False)
        assert await start() == (True, True)
        with pytest.raises(InputError, match="leave out --new"):
            await start()
        assert await start(new=False) == (False, False)
        async with live(yard(), key, new=False):
            with pytest.raises(InputError, match="already running"):
                await start(new=False)

    within_a_minute(mission())


def test_no_ruling_goes_out_before_it_is_saved_and_a_slow_disk_holds_up_no_reading(enrol):
    events, released = [], Event()
    agent = live(yard(), enrol(yard())["a"], on_event=events.append)

    async def mission():
        async with agent:
            agent.file.write = lambda state: released.wait(60)
            await feed(agent, readings(200)["a"])
            assert agent.agent.decision == "mid"
            assert {event.kind for event in events} <= {"started", "peer_down"}
            released.set()
            return await agent.decided()

    assert within_a_minute(mission()) == "mid"


def test_an_agent_that_cannot_save_stops_without_a_ruling(enrol, tmp_path):
    (tmp_path / "gone").mkdir()
    events = []
    agent = live(yard(), enrol(yard())["a"], state=tmp_path / "gone" / "state", on_event=events.append)

    async def mission():
        async with agent:
            (tmp_path / "gone").rename(tmp_path / "moved")
            await agent.read(1000.0, 1)
            await agent.decided()

    with pytest.raises(InputError, match="cannot save the state"):
        within_a_minute(mission())
    assert [event.kind for event in events] == ["started"]


def test_only_roster_keys_hear_or_are_heard(enrol):
    keys = enrol(yard())
    events, roster = [], Keyring.load(keys["a"]).roster
    agent = live(yard(), keys["a"], on_event=events.append)
    stranger = Keyring.generate("e")["e"]
    stranger.roster = {**roster, "e": stranger.roster["e"]}
    message = veridic.Agent(yard(), "e", keys=Keyring.load(keys["e"]), mission="m").message

    async def mission():
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(agent)
            ends = {}
            for name, ring in (("e", stranger), ("d", Keyring.load(keys["d"]))):
                ends[name] = stack.enter_context(closing(Transport(ring, ["a"], 10**4)))
                ends[name].listen(roster[name].address)
                ends[name].connect("a", roster["a"].address)
            plain = ends["e"].context.socket(zmq.DEALER)
            stack.callback(plain.close, 0)
            plain.probe_router = True
            plain.connect(f"tcp://{roster['a'].address}")
            stack.enter_context(socket.create_connection(split_address(roster["a"].address))).send(
                b"junk" * 99
            )
            heard = []
            while heard.count("d") < 3:
                await asyncio.sleep(0.01)
                for name, end in ends.items():
                    end.admit(), end.meet(), end.send("a", message)
                    heard += [name] * (end.receive("a") is not None)
            return set(heard), plain.poll(0)

    assert within_a_minute(mission()) == ({"d"}, 0)
    assert [event.peer for event in events if event.kind in ("peer_up", "peer_refused")] == ["d"]
    assert list(agent.transport.routes) == ["d"]


def test_a_member_that_floods_and_sends_bad_frames_starves_nobody(enrol, monkeypatch):
    monkeypatch.setattr(node, "TIMEOUT", 0.5)
    keys = enrol(yard())
    ring, agents = Keyring.load(keys["e"]), [live(yard(), keys[name]) for name in "abcd"]
    liar = veridic.Agent(yard(), "e", keys=ring, mission="m")
    lie, taken = signed_by(liar, (9, certainty(0))), []

    async def flood(end):
        for turn in range(1, 10_000):
            await asyncio.sleep(0.005)
            while end.admit() or end.meet():
                pass
            for peer, route in end.routes.items():
                for _ in range(10):
                    end.send(peer, lie)
                if peer == "b" and turn % 20 == 0:
                    end.send(peer, bytes(10**5))
                if peer == "c" and turn % 20 == 0:
                    end.mouth.send_multipart([route, lie, lie])
                if end.ears[peer].poll(0, zmq.POLLOUT):
                    end.ears[peer].send(b"junk", zmq.NOBLOCK)

    async def mission():
        async with agents[0], agents[1], agents[2], agents[3]:
            receive, started = agents[0].transport.receive, time.monotonic()
            agents[0].transport.receive = lambda peer: (frame := receive(peer), taken.append(frame == lie))[0]
            with closing(Transport(ring, "abcd", 10**4)) as end:
                end.listen(ring.roster["e"].address)
                for name in "abcd":
                    end.connect(name, ring.roster[name].address)
                flooding = asyncio.create_task(flood(end))
                await asyncio.sleep(1.5)
                decisions = await decide(agents)
                assert [(await agent.state()).suspects for agent in agents] == [["e"]] * 4
                assert not flooding.done()
                flooding.cancel()
            return decisions, time.monotonic() - started

    decisions, seconds = within_a_minute(mission())
    assert decisions == {"mid"}
    assert BURST < sum(taken) <= BURST + RATE * seconds
