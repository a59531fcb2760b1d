"""Small teams, their readings, and forged messages."""

import msgspec
import numpy as np

import veridic
from veridic.rules.ledger import records
from veridic.streaming.wire import Message

NAMES = list("abcde")
MEANS = {"low": 0.0, "mid": 0.6, "high": 1.2}
LINE = {"kind": "edges", "edges": [["a", "b"], ["b", "c"], ["c", "d"], ["d", "e"]]}


def yard(rule="ledger", names=NAMES, **changes):
    """Equal sensors, of which the truth is always "mid"."""
    sensor = veridic.Gaussian(mean=MEANS, std=1.0)
    table = {"hypotheses": list(MEANS), "faults": (len(names) - 1) // 3, "error": 0.001, "rule": rule}
    return veridic.Scenario(**table | {"agents": dict.fromkeys(names, sensor)} | changes)


def relay(rule="ledger"):
    """The line a - b - c - d - e, on which e is blind."""
    agents = dict(yard().agents) | {"e": veridic.Gaussian(mean=0.0, std=1.0)}
    return yard(rule, agents=agents, network=LINE)


def readings(steps, seed=0, names=NAMES):
    random = np.random.default_rng(seed)
    return {name: random.normal(MEANS["mid"], 1.0, steps).tolist() for name in names}


def team(scenario, mission="m", keys=None):
    keys = keys or veridic.Keyring.generate(scenario.agents)
    return {name: veridic.Agent(scenario, name, keys=keys[name], mission=mission) for name in scenario.agents}


def play(agents, table):
    """Everyone hears everyone, in lockstep."""
    for row in zip(*(table[name] for name in agents), strict=True):
        sent = {name: agent.message for name, agent in agents.items()}
        for agent, reading in zip(agents.values(), row, strict=True):
            agent.step(reading, sent)


def opened(frame):
    return msgspec.msgpack.decode(frame[1:], type=Message)


def altered(frame, **changes):
    return frame[:1] + msgspec.msgpack.encode(msgspec.structs.replace(opened(frame), **changes))


def certainty(hypothesis):
    """A record's values that rule out all but this one of three hypotheses."""
    values = np.full((records.ROWS, 3), -np.inf)
    values[-1] = np.inf
    values[:, hypothesis] = 0
    return values


def signed_by(agent, *claims, origin=None):
    """A message with a record per (checkpoint, values), signed with the agent's own key."""
    origin = agent.index if origin is None else origin
    made = [agent.mail.notary.sign(origin, checkpoint, values.tobytes()) for checkpoint, values in claims]
    return altered(agent.message, records=made)
