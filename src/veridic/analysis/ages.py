"""Link statistics: how old each agent's news of each other agent is. No reading enters into them."""

from typing import NamedTuple

import numpy as np

from veridic.arrays import Bools, Ints, Keys
from veridic.compiled import kernel
from veridic.limits import STEPS
from veridic.networks.contacts import ContactTopology
from veridic.networks.links import Graphs, is_lost
from veridic.noise import substream
from veridic.rules.sources import Sources
from veridic.scenario import Scenario

# Links are followed for this many steps. After that, the ages of the last few marks repeat.
WINDOW, REPEATED = 4096, 16
# Many agents are seldom in one place, so a rule that needs them to be is followed for longer.
GATHERING_WINDOW = 2**16
LINKS_AT_ONCE = 10**6


class Medium(NamedTuple):
    key: np.uint64
    agent_keys: Keys
    loss: float
    listens: Bools
    speaks: Bools


def window(scenario: Scenario, horizon: int) -> int:
    """For how many steps the links are followed. Recorded contacts do not repeat, so all of them are."""
    topology = scenario.setting.topology
    if isinstance(topology, ContactTopology):
        return min(horizon, int(topology.steps.max(initial=1)))
    return min(horizon, 2 * GATHERING_WINDOW if _needs_gatherings(scenario) else WINDOW)


def last_horizon(scenario: Scenario) -> int:
    """The step past which the links that were followed say nothing more."""
    if isinstance(scenario.setting.topology, ContactTopology) and scenario.rule.talks:
        return max(window(scenario, STEPS), scenario.simulation.steps)
    return (
        GATHERING_WINDOW if _needs_gatherings(scenario) and scenario.setting.topology.fixed is None else STEPS
    )


def _needs_gatherings(scenario: Scenario) -> bool:
    return scenario.rule.name.startswith("sdht")


def news(
    scenario: Scenario,
    keys: Keys,
    truth: Ints,
    honest: Bools,
    speaks: Bools,
    steps: Ints,
    quorums: Sources | None = None,
) -> Ints:
    """[G, P, n, n]: the step up to which agent i knows agent j's readings at each of `steps`, or 0.

    News is relayed, and P is 1. With `quorums` it is not: for each of their patterns, it is what the agent had
    heard directly when it last held 2f+1 members of every source set.
    """
    topology, size = scenario.setting.topology, len(honest)
    stream, last = topology.stream(substream(keys, "links"), truth[None]), window(scenario, int(steps[-1]))
    medium = Medium(keys[0], scenario.setting.agent_keys, float(scenario.network.loss), honest, speaks)
    shape = (1 if quorums is None else len(quorums.offsets) - 1, size, size)
    known, spare = np.zeros(shape, np.int32), np.zeros(shape, np.int32)
    out = np.zeros((len(steps), *shape), np.int32)
    chunk = max(1, int(LINKS_AT_ONCE // (topology.links_per_step() + size)))
    for first in range(1, last + 1, chunk):
        links = stream(np.arange(1), first, min(chunk, last + 1 - first))
        stretch = links.graphs, links.shown[0], first, medium, steps
        if quorums is None:
            _relay(*stretch, known[0], spare[0], out)
        else:
            accumulates = not _needs_gatherings(scenario)
            _pool(*stretch, quorums, scenario.faults, accumulates, known, spare, out)
    followed = int(np.searchsorted(steps, last, "right"))
    if isinstance(topology, ContactTopology):
        out[followed:] = known
    elif followed < len(steps):
        twins = followed - 1 - np.arange(len(steps) - followed) % REPEATED
        out[followed:] = np.where(
            out[twins], out[twins] + (steps[followed:] - steps[twins])[:, None, None, None], 0
        )
    out[:, :, np.arange(size), np.arange(size)] = steps[:, None, None]
    return out


@kernel
def _relay(
    graphs: Graphs, shown: Ints, first: int, medium: Medium, steps: Ints, known: Ints, spare: Ints, out: Ints
) -> None:
    size, mark = len(known), 0
    for now in range(first, first + len(shown)):
        links = graphs.offsets[shown[now - first] * size :]
        for agent in range(size):
            for sender in graphs.senders[links[agent] : links[agent + medium.listens[agent]]]:
                if medium.speaks[sender] and not is_lost(
                    medium.key, medium.agent_keys, now, sender, agent, medium.loss
                ):
                    ours, theirs = spare[agent], known[sender]
                    for origin in range(size):
                        ours[origin] = max(ours[origin], theirs[origin])
                    ours[sender] = now - 1
        for agent in range(size):
            if links[agent] < links[agent + 1]:
                for origin in range(size):
                    known[agent, origin] = spare[agent, origin]
        mark = _record(steps, mark, now, known, out[:, 0])


@kernel
def _pool(
    graphs: Graphs,
    shown: Ints,
    first: int,
    medium: Medium,
    steps: Ints,
    quorums: Sources,
    faults: int,
    accumulates: bool,
    pooled: Ints,
    heard: Ints,
    out: Ints,
) -> None:
    size = pooled.shape[1]
    for pattern in range(len(pooled)):
        mark, sets = 0, quorums.members[quorums.offsets[pattern] : quorums.offsets[pattern + 1]]
        for now in range(first, first + len(shown)):
            links = graphs.offsets[shown[now - first] * size :]
            for agent in range(size):
                held, complete = heard[pattern, agent], False
                for sender in graphs.senders[links[agent] : links[agent + medium.listens[agent]]]:
                    if medium.speaks[sender] and not is_lost(
                        medium.key, medium.agent_keys, now, sender, agent, medium.loss
                    ):
                        held[sender], complete = now, True
                if not complete:
                    continue
                for row in range(len(sets)):
                    count = np.int64(sets[row, agent])
                    for sender in range(size):
                        count += sets[row, sender] & (held[sender] > 0)
                    if count <= 2 * faults:
                        complete = False
                        break
                for sender in range(size):
                    if complete:
                        pooled[pattern, agent, sender] = max(held[sender] - 1, 0)
                    if complete or not accumulates:
                        held[sender] = 0
            mark = _record(steps, mark, now, pooled[pattern], out[:, pattern])


@kernel
def _record(steps: Ints, mark: int, now: int, known: Ints, out: Ints) -> int:
    """Keep `known` if `now` is one of `steps`. Returns where in them to look next time."""
    while steps[mark] < now:
        mark += 1
    if steps[mark] == now:
        for agent in range(len(known)):
            for origin in range(len(known)):
                out[mark, agent, origin] = known[agent, origin]
    return mark
