"""Agents that roam the unit square, each toward a random goal and then the next."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from veridic.arrays import Floats, Ints, Keys
from veridic.compiled import kernel
from veridic.context import Context
from veridic.networks.base import LinkStream, Network, Topology, require_positive
from veridic.networks.links import Links, within_range
from veridic.noise import branch, derive, substream, uniform, uniforms


class Waypoint(Network, frozen=True, kw_only=True):
    kind: ClassVar[str] = "waypoint"

    range: float
    """Agents this close hear each other."""
    speed: float
    """The distance covered in a step; 0 gives a random graph that stays."""

    def bind(self, context: Context) -> Topology:
        require_positive(range=self.range, speed=self.speed or 1)
        return WaypointTopology(context.agent_keys, float(self.range), float(self.speed))


@dataclass
class WaypointTopology(Topology):
    agent_keys: Keys
    reach: float
    speed: float

    def stream(self, keys: Keys, truth: Ints) -> LinkStream:
        keys = branch(keys, self.agent_keys)
        places = uniforms(branch(substream(keys, "start"), np.arange(4)))

        def links(active: Ints, first: int, count: int) -> Links:
            positions = np.empty((len(active), count, len(self.agent_keys), 2))
            _roam(keys, places, active, first, self.speed, positions)
            frames = positions.reshape(-1, len(self.agent_keys), 2)
            return Links(within_range(frames, self.reach), np.arange(len(frames)).reshape(-1, count), frames)

        return links

    def links_per_step(self) -> float:
        return len(self.agent_keys) ** 2 * min(1.0, 5 * self.reach**2)


@kernel
def _roam(keys: Keys, places: Floats, active: Ints, first: int, speed: float, positions: Floats) -> None:
    """`places` [B, n, 4] holds each agent's x and y, then its goal's."""
    for row, run in enumerate(active):
        for offset in range(positions.shape[1]):
            for agent in range(positions.shape[2]):
                place = places[run, agent]
                positions[row, offset, agent, 0], positions[row, offset, agent, 1] = place[0], place[1]
                across, along = place[2] - place[0], place[3] - place[1]
                distance = np.sqrt(across * across + along * along)
                if distance > speed:
                    share = speed / distance
                    place[0] += across * share
                    place[1] += along * share
                else:
                    key = derive(keys[run, agent], first + offset)
                    place[0], place[1] = place[2], place[3]
                    place[2], place[3] = uniform(derive(key, 0)), uniform(derive(key, 1))
