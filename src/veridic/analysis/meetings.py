"""The links that keep coming back, for each kind of network. Loss below 1 only delays them."""

import math
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from veridic.analysis.teams import TooLong, members, teams_of
from veridic.arrays import Bools, Ints
from veridic.compiled import kernel
from veridic.engine.cast import run_keys
from veridic.networks.base import Topology
from veridic.networks.complete import Complete
from veridic.networks.contacts import ContactTopology
from veridic.networks.links import Graphs
from veridic.networks.routes import RouteTopology, Tracks
from veridic.networks.waypoint import WaypointTopology
from veridic.scenario import Scenario

MOST_AGENTS = 20_000
MOST_PAIR_STEPS = 5 * 10**8
MOST_AGENT_STEPS = 10**7
PLACEMENTS = 64
WATCHED_STEPS = 1000


class Meetings:
    """Links that are all up together, again and again."""

    complete = False
    exhaustive = True
    """Whether `hears` lacks no link that recurs."""
    doubt = ""
    """Why these links may not be enough in every run, if they may not."""

    def __init__(self, size: int, senders: Iterable[int] = (), listeners: Iterable[int] = ()) -> None:
        self.size, self._links = size, (senders, listeners)

    @cached_property
    def hears(self) -> list[int]:
        """The team that each agent keeps hearing."""
        if self.size > MOST_AGENTS:
            raise TooLong
        return self._find()

    def _find(self) -> list[int]:
        hears = [0] * self.size
        for sender, listener in zip(*self._links, strict=True):
            hears[listener] |= (1 << int(sender)) & ~(1 << int(listener))
        return hears

    def gatherings(self, agent: int) -> tuple[list[int], bool]:
        """The teams that the agent keeps hearing within one step, and whether that is all of them."""
        return [self.hears[agent]], True

    def links(self) -> list[tuple[int, int]]:
        return [(sender, agent) for agent, team in enumerate(self.hears) for sender in members(team)]

    def with_links(self, links: Iterable[tuple[int, int]]) -> "Meetings":
        joined = Meetings(self.size)
        joined.hears = list(self.hears)
        for sender, listener in links:
            joined.hears[listener] |= 1 << sender
        return joined


class Everyone(Meetings):
    """A complete network; or roaming agents, any of which are sooner or later in one place."""

    complete = True

    def _find(self) -> list[int]:
        return [((1 << self.size) - 1) ^ (1 << agent) for agent in range(self.size)]


class Timetable(Meetings):
    """Links step by step: recorded contacts, or a stretch of a network whose law is not known."""

    def __init__(self, size: int, steps: Ints, senders: Ints, listeners: Ints) -> None:
        super().__init__(size, *np.divmod(np.unique(senders.astype(np.int64) * size + listeners), size))
        order = np.argsort(steps, kind="stable")
        self.steps, self.senders, self.listeners = steps[order], senders[order], listeners[order]

    @cached_property
    def timeline(self) -> list[dict[int, int]]:
        """For each step with links, the team that each listener hears."""
        steps: dict[int, dict[int, int]] = {}
        for step, sender, agent in np.column_stack([self.steps, self.senders, self.listeners]).tolist():
            heard = steps.setdefault(step, {})
            heard[agent] = heard.get(agent, 0) | (sender != agent) << sender
        return list(steps.values())

    def gatherings(self, agent: int) -> tuple[list[int], bool]:
        return list({heard[agent] for heard in self.timeline if agent in heard} | {0}), self.exhaustive


class Rendezvous(Meetings):
    """Periodic routes. Only assigned ones matter, since an agent on its alternative route is a liar."""

    def __init__(self, topology: RouteTopology) -> None:
        super().__init__(len(topology.assigned))
        self.topology = topology
        self._gatherings: dict[int, tuple[list[int], bool]] = {}

    def _find(self) -> list[int]:
        meet = np.zeros((self.size, self.size), bool)
        most = max(2 * MOST_PAIR_STEPS // self.size**2, 1)
        self.exhaustive = _ever_meet(self.topology.tracks, self.topology.reach, most, meet)
        return teams_of(meet | meet.T)

    def gatherings(self, agent: int) -> tuple[list[int], bool]:
        if agent not in self._gatherings:
            others, routes = list(members(self.hears[agent])), self.topology.assigned
            period = math.lcm(*(len(routes[one]) for one in [agent, *others]))
            count = min(period, MOST_AGENT_STEPS // self.size**2 + 1)
            near, here = np.zeros((count, self.size), bool), np.resize(routes[agent], count)
            for other in others:
                distance = self.topology.grid.separation(here, np.resize(routes[other], count))
                near[:, other] = distance <= self.topology.reach
            changes = np.r_[True, (near[1:] != near[:-1]).any(axis=1)]
            teams = sorted(set(teams_of(near[changes])), key=int.bit_count, reverse=True)
            self._gatherings[agent] = teams, self.exhaustive and count == period
        return self._gatherings[agent]


@kernel
def _ever_meet(tracks: Tracks, reach: int, most: int, meet: Bools) -> bool:
    """Follow each pair for its joint period, or `most` steps. Returns whether none was cut short."""
    starts, periods, rows, columns = tracks
    exhaustive = True
    for one in range(0, len(starts), 2):
        for other in range(0, one, 2):
            together = periods[one] // math.gcd(periods[one], periods[other]) * periods[other]
            here = there = 0
            for _ in range(min(together, most)):
                ours, theirs = starts[one] + here, starts[other] + there
                if max(abs(rows[ours] - rows[theirs]), abs(columns[ours] - columns[theirs])) <= reach:
                    meet[one // 2, other // 2] = True
                    break
                here = here + 1 if here + 1 < periods[one] else 0
                there = there + 1 if there + 1 < periods[other] else 0
            exhaustive &= together <= most or meet[one // 2, other // 2]
    return exhaustive


def meetings_of(scenario: Scenario) -> list[Meetings]:
    """The scenario's links. A graph that is drawn once per trial gives a sample of several."""
    topology, size = scenario.setting.topology, len(scenario.agents)
    if scenario.network.loss == 1:
        return [Meetings(size)]
    if isinstance(scenario.network, Complete):
        return [Everyone(size)]
    if isinstance(topology, WaypointTopology):
        if topology.speed or topology.reach >= math.sqrt(2):
            return [Everyone(size)]
        count = int(np.clip(MOST_AGENT_STEPS // 100 // topology.links_per_step(), 1, PLACEMENTS))
        graphs, senders, listeners = _sample(scenario, topology, count, 1).pairs(size)
        drawn = [Meetings(size, senders[graphs == one], listeners[graphs == one]) for one in range(count)]
        for placement in drawn:
            placement.doubt = f"All {count} random placements that were tried pass, but a rarer one fails."
        return drawn
    if isinstance(topology, RouteTopology):
        return [Rendezvous(topology)]
    if topology.fixed is not None:
        return [Meetings(size, *topology.fixed.pairs(size)[1:])]
    if isinstance(topology, ContactTopology):
        steps, one, other = (
            column[topology.steps > 0] for column in (topology.steps, topology.one, topology.other)
        )
        recorded = Timetable(size, np.r_[steps, steps], np.r_[one, other], np.r_[other, one])
        recorded.doubt = (
            f"The contacts allow it, but they end at step {steps.max(initial=0):,}. Whether enough evidence "
            "has travelled by then depends on the readings."
        )
        return [recorded]
    watched = Timetable(size, *_sample(scenario, topology, 1, WATCHED_STEPS).pairs(size))
    watched.exhaustive = False
    watched.doubt = f"The links of {WATCHED_STEPS:,} sampled steps would do, if links like them keep coming."
    return [watched]


def _sample(scenario: Scenario, topology: Topology, runs: int, steps: int) -> Graphs:
    truth = np.zeros((runs, scenario.setting.space.questions), np.int64)
    return topology.stream(run_keys(0, np.arange(runs), "check"), truth)(np.arange(runs), 1, steps).graphs
