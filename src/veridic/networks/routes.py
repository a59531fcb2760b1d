"""Agents that follow periodic routes on a grid. A compromised one follows its alternative route."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from veridic.arrays import Bools, Ints, Keys
from veridic.context import Context
from veridic.errors import InputError, at, unknown
from veridic.hypotheses import Compromised, Space
from veridic.limits import require_count
from veridic.networks.base import LinkStream, Network, Topology
from veridic.networks.grid import MOST_CELLS, Grid
from veridic.networks.links import Links, within_range

SHAPES = ("shuttle", "loop")


class Routes(Network, frozen=True, kw_only=True):
    """A route is one cell, a list of waypoints to shuttle along, or a table `{ loop = [...] }`."""

    kind: ClassVar[str] = "routes"

    width: int
    height: int
    range: int
    """Agents at most this many rows and columns apart hear each other. Also the sensors' default."""
    routes: dict[str, Any]
    """Each agent's assigned route. It is on the first cell at step 1."""
    alternatives: dict[str, Any] | None = None
    """The route that an agent follows if it is compromised; by default its assigned one."""
    obstacles: Any = None
    """Cells that no route enters."""
    patrol: Any = None
    """Cells that a plan must keep on some agent's route."""

    def bind(self, context: Context) -> Topology:
        require_count("range", self.range, MOST_CELLS, least=0)
        grid = Grid(self.width, self.height, () if self.obstacles is None else self.obstacles)
        with at("patrol"):
            patrol = grid.free_cells(() if self.patrol is None else self.patrol)
        if self.alternatives and not isinstance(context.space, Compromised):
            raise InputError('alternatives: apply only with hypotheses = { kind = "compromised" }')
        assigned = _by_agent("routes", self.routes, grid, context)
        for name in context.agents:
            if name not in assigned:
                raise InputError(f"routes: the agent {name!r} has none; one cell keeps it still")
        alternative = assigned | _by_agent("alternatives", self.alternatives or {}, grid, context)
        ordered = ([routes[name] for name in context.agents] for routes in (assigned, alternative))
        return RouteTopology(grid, self.range, context.space, patrol, *ordered)


def _by_agent(key: str, routes: Mapping[str, Any], grid: Grid, context: Context) -> dict[str, Ints]:
    periods = {}
    for name, route in routes.items():
        with at(key):
            context.index(name)
        with at(f"{key}.{name}"):
            periods[name] = _one_period(route, grid)
    return periods


def _one_period(route: Any, grid: Grid) -> Ints:
    table = route if isinstance(route, Mapping) else {"shuttle": route}
    for key in table.keys() - SHAPES:
        raise unknown("key", key, SHAPES)
    if len(table) != 1:
        raise InputError("give either 'shuttle' or 'loop'")
    ((shape, cells),) = table.items()
    waypoints = grid.free_cells(cells).tolist()
    if not waypoints:
        raise InputError("a route needs at least one cell")
    return grid.loop(waypoints) if shape == "loop" else grid.shuttle(waypoints)


class Tracks(NamedTuple):
    """Every route, end to end. Track 2j is agent j's assigned route, and 2j + 1 its alternative."""

    starts: Ints
    periods: Ints
    rows: Ints
    columns: Ints


class RouteTopology(Topology):
    """`assigned` and `alternative` hold each agent's cells over one period, from step 1."""

    def __init__(
        self,
        grid: Grid,
        reach: int,
        space: Space,
        patrol: Ints,
        assigned: list[Ints],
        alternative: list[Ints],
    ) -> None:
        self.grid, self.reach, self.space, self.patrol = grid, reach, space, patrol
        self.assigned, self.alternative = assigned, alternative

    @cached_property
    def tracks(self) -> Tracks:
        routes = [route for pair in zip(self.assigned, self.alternative, strict=True) for route in pair]
        periods = np.array([len(route) for route in routes])
        return Tracks(
            periods.cumsum() - periods, periods, *np.divmod(np.concatenate(routes), self.grid.width)
        )

    def cells(self, steps: Ints, compromised: Bools | bool = False) -> Ints:
        """Where each agent is [..., T, n] at `steps` [T], given who is `compromised` [..., n]."""
        starts, periods, rows, columns = self.tracks
        track = (2 * np.arange(len(self.assigned)) + compromised)[..., None, :]
        places = starts[track] + (steps[:, None] - 1) % periods[track]
        return rows[places] * self.grid.width + columns[places]

    def unpatrolled(self) -> Ints:
        """The cells of `patrol` that no assigned route visits."""
        return np.setdiff1d(self.patrol, np.concatenate(self.assigned))

    def stream(self, keys: Keys, truth: Ints) -> LinkStream:
        size = len(self.assigned)
        members = np.zeros((len(keys), size), bool)
        if isinstance(self.space, Compromised):
            members = self.space.members(truth) & (truth >= 0)
        fleets, fleet_of_run = np.unique(members, axis=0, return_inverse=True)

        def links(active: Ints, first: int, count: int) -> Links:
            # Runs with the same compromised agents share their graphs.
            flying, shown = np.unique(fleet_of_run[active], return_inverse=True)
            cells = self.cells(np.arange(first, first + count), fleets[flying])
            frames = self.grid.positions(cells.reshape(-1, size))
            graphs = within_range(frames, self.reach, chebyshev=True)
            return Links(graphs, shown[:, None] * count + np.arange(count), frames)

        return links

    def links_per_step(self) -> float:
        # Routes crowd together, so allow for twice the links of an even spread.
        return len(self.assigned) ** 2 * min(1.0, 2 * (2 * self.reach + 1) ** 2 / self.grid.size)
