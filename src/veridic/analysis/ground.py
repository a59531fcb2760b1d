"""What the route planner knows of the map: where each agent can go, and what it would see from there."""

import math
from functools import cache
from typing import Any

import numpy as np
from msgspec import structs

from veridic.analysis.separation import FleetSeparation, Separation, separation_of
from veridic.arrays import Bools, Ints
from veridic.errors import InputError
from veridic.networks.routes import RouteTopology
from veridic.scenario import Scenario
from veridic.sensors.proximity import Proximity

MOST_CELLS = 100_000
MOST_TARGETS = 4096
MOST_SIGHTS = 10**8
# With more hypotheses than this, a plan looks at every target, and finds none by elimination.
FEW = 9

Squads = list[list[int]]
"""The agents that fly each loop together."""
Loops = list[list[int]]
"""The waypoints of each."""


class Ground:
    """An agent stays in the *region* that obstacles leave around its present route, and may start anywhere in it."""

    def __init__(self, scenario: Scenario) -> None:
        setting = scenario.setting
        if not isinstance(setting.topology, RouteTopology):
            raise InputError(
                f'network: only kind = "routes" has routes to plan, and this is "{scenario.network.name}"'
            )
        self.scenario, self.topology, self.grid = scenario, setting.topology, setting.topology.grid
        if self.grid.size > MOST_CELLS:
            raise InputError(f"network: plan takes up to {MOST_CELLS:,} cells, not {self.grid.size:,}")
        self.leg = cache(self.grid.leg)
        self.starts = [int(route[0]) for route in self.topology.assigned]
        self.region = np.full(self.grid.size, -1)
        """Per cell, the first agent that can reach it, or -1."""
        for agent, start in enumerate(self.starts):
            if self.region[start] < 0:
                self.region[np.isfinite(self.grid.moves_from(start))] = agent
        self.views: list[Bools] = []
        """[cells, m]: the hypotheses that put a target in range, for each distinct range and set of targets."""
        self.view_of: dict[int, int] = {}
        """The view of each agent that has a proximity sensor."""
        self.targets: set[int] = set()
        self._look()

    def _look(self) -> None:
        context, known = self.scenario.setting.context, dict[Any, int]()
        for agent, sensor in enumerate(self.scenario.agents.values()):
            if not isinstance(sensor, Proximity):
                continue
            key = sensor.checked_reach(context), repr(sensor.targets)
            if key not in known:
                known[key], targets = len(known), sensor.target_cells(context)
                if len(targets) > MOST_TARGETS or len(known) * len(targets) * self.grid.size > MOST_SIGHTS:
                    raise InputError(
                        f"plan takes up to {MOST_TARGETS:,} hypotheses, and up to {MOST_SIGHTS:.0e} cells × "
                        f"hypotheses × sensor ranges; this has {self.grid.size:,} × {len(targets):,} × {len(known)}"
                    )
                self.views.append(self._view(targets, key[0]))
                self.targets.update(np.concatenate(targets).tolist())
            self.view_of[agent] = known[key]

    def _view(self, targets: list[Ints], reach: int) -> Bools:
        near = np.zeros((self.grid.height, self.grid.width, len(targets)), bool)
        for hypothesis, cells in enumerate(targets):
            for row, column in zip(*np.divmod(cells, self.grid.width), strict=True):
                rows, columns = (slice(max(at - reach, 0), at + reach + 1) for at in (row, column))
                near[rows, columns, hypothesis] = True
        return near.reshape(self.grid.size, -1)

    def convoys(self) -> tuple[Squads, Loops]:
        """The agents of each region, and a greedy loop on which they see all that they can."""
        homes = self.region[self.starts]
        squads = [np.flatnonzero(homes == home).tolist() for home in np.unique(homes)]
        return squads, [self.completed(squad, [self.starts[squad[0]]], few=0) for squad in squads]

    def best_separation(self) -> Separation:
        """Who could tell what apart, if each went everywhere in its region."""
        setting = self.scenario.setting
        best = separation_of(setting)
        if isinstance(best, FleetSeparation):
            deviates = [name in self.scenario.network.alternatives for name in setting.agents]
            best.watchers = np.eye(best.size, dtype=bool) | deviates
            return best
        classes = best.classes.copy()
        for agent, view in self.view_of.items():
            classes[agent] = _classes(self.views[view][self.region == self.region[self.starts[agent]]])
        return Separation(setting.space, classes)

    def flight(self, waypoints: list[int]) -> list[int]:
        """One period of the loop through the waypoints."""
        cells = waypoints[:1]
        for start, goal in zip(waypoints, waypoints[1:] + waypoints[:1], strict=True):
            cells += self.leg(start, goal)
        return cells[:-1]

    def timetable(self, loops: Loops) -> Ints:
        """[squads, period]. A squad with a shorter loop waits at its start for the others."""
        flights = [self.flight(loop) for loop in loops]
        period = max(map(len, flights))
        return np.array([flight + flight[:1] * (period - len(flight)) for flight in flights])

    def flying(self, squads: Squads, loops: Loops) -> Scenario:
        """The scenario with that timetable as its routes. A repeated waypoint waits a step."""
        period, names = self.timetable(loops).shape[1], self.scenario.setting.agents
        padded = [loop + loop[:1] * (period - len(self.flight(loop))) for loop in loops]
        by_agent = {agent: loop for squad, loop in zip(squads, padded, strict=True) for agent in squad}
        routes = {name: {"loop": by_agent[agent]} for agent, name in enumerate(names)}
        return self.scenario.replace(network=structs.replace(self.scenario.network, routes=routes))

    def completed(self, squad: list[int], waypoints: list[int], few: int = FEW) -> list[int]:
        """The loop, with greedy detours until it passes its region's patrol cells and the squad sees all it can."""
        inside, waypoints = self.region == self.region[waypoints[0]], list(waypoints)
        views = [
            self.views[view] for view in sorted({self.view_of[one] for one in squad if one in self.view_of})
        ]
        # Telling each target from a hypothesis that has none means looking at it.
        views = [np.pad(view, ((0, 0), (0, int(view.shape[1] > few)))) for view in views]
        while True:
            flown = self.flight(waypoints)
            wanted = np.isin(np.arange(self.grid.size), np.setdiff1d(self.topology.patrol, flown)) & inside
            labels = [_classes(view[flown]) for view in views]
            if not (
                wanted.any()
                or any(_splitting(*each)[inside].any() for each in zip(views, labels, strict=True))
            ):
                return waypoints
            self._extend(waypoints, wanted, views, labels, inside)

    def _extend(
        self, waypoints: list[int], patrol: Bools, views: list[Bools], labels: list[Ints], inside: Bools
    ) -> None:
        """Keep going to the nearest cell that is to be patrolled, or that tells two hypotheses apart at last."""
        while True:
            wanted = np.logical_or.reduce([patrol, *map(_splitting, views, labels)]) & inside
            if not wanted.any():
                return
            goal = int(np.where(wanted, self.grid.moves_from(waypoints[-1]), math.inf).argmin())
            patrol[self.leg(waypoints[-1], goal)] = False
            waypoints.append(goal)
            labels = [
                np.unique(2 * old + view[goal], return_inverse=True)[1]
                for view, old in zip(views, labels, strict=True)
            ]


def _classes(near: Bools) -> Ints:
    """A label per hypothesis, equal for those that are in range at the same places of `near` [places, m]."""
    return np.unique(np.packbits(near.T, axis=1), axis=0, return_inverse=True)[1]


def _splitting(near: Bools, labels: Ints) -> Bools:
    """The cells at which two hypotheses with one label differ."""
    leaders = np.unique(labels, return_index=True)[1][labels]
    others = np.flatnonzero(leaders != np.arange(len(labels)))
    return (near[:, others] != near[:, leaders[others]]).any(axis=1)
