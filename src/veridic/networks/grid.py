"""A grid of cells, numbered row × width + column, and the ways across it."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from veridic.arrays import Bools, Floats, Ints
from veridic.errors import InputError, at
from veridic.limits import require_count

MOST_CELLS = 10**6
LONGEST_ROUTE = 10**6


class Grid:
    """Obstacles block motion, and neither sight nor messages."""

    def __init__(self, width: int, height: int, obstacles: Any = ()) -> None:
        require_count("width", width, MOST_CELLS)
        require_count("height", height, MOST_CELLS)
        require_count("width × height", width * height, MOST_CELLS)
        self.width, self.height, self.size = width, height, width * height
        self.free: Bools = np.ones(self.size, bool)
        with at("obstacles"):
            self.free[self.cells(obstacles)] = False

    def cells(self, value: Any) -> Ints:
        """The cells that a user gave, as one number or a list."""
        listed = value.tolist() if hasattr(value, "tolist") else value
        listed = listed if isinstance(listed, list | tuple | range) else [listed]
        for cell in listed:
            if isinstance(cell, bool) or not isinstance(cell, int | np.integer):
                raise InputError(f"expected a cell's number (row × width + column), not {cell!r}")
            if not 0 <= cell < self.size:
                raise InputError(f"cell {cell} is off the grid, whose cells are 0 to {self.size - 1}")
        return np.array(listed, np.int64)

    def free_cells(self, value: Any) -> Ints:
        """The same, with none of them an obstacle."""
        cells = self.cells(value)
        for cell in cells[~self.free[cells]][:1]:
            raise InputError(f"cell {cell} is an obstacle")
        return cells

    def separation(self, one: Ints, other: Ints) -> Ints:
        """The Chebyshev distance between cells, in which range is measured. The arrays broadcast."""
        rows, columns = one // self.width - other // self.width, one % self.width - other % self.width
        return np.maximum(np.abs(rows), np.abs(columns))

    def positions(self, cells: Ints) -> Floats:
        """The x (column) and y (row) of each cell, along a new last axis."""
        return np.stack([cells % self.width, cells // self.width], axis=-1).astype(float)

    @cached_property
    def neighbours(self) -> Ints:
        """[cells, 4]: the free cell above, below, left and right of each free cell, or -1."""
        numbered = np.where(self.free, np.arange(self.size), -1).reshape(self.height, self.width)
        framed = np.pad(numbered, 1, constant_values=-1)
        sides = np.stack([framed[:-2, 1:-1], framed[2:, 1:-1], framed[1:-1, :-2], framed[1:-1, 2:]], axis=-1)
        return np.where(self.free[:, None], sides.reshape(-1, 4), -1)

    @cached_property
    def _moves(self) -> Any:
        from scipy.sparse import csr_array

        cells, sides = np.nonzero(self.neighbours >= 0)
        return csr_array((np.ones(len(cells)), (cells, self.neighbours[cells, sides])), (self.size,) * 2)

    def moves_from(self, cells: Ints | int) -> Floats:
        """The fewest moves [..., cells] from each of `cells` to every cell; infinite if there is no way."""
        from scipy.sparse.csgraph import dijkstra

        return dijkstra(self._moves, indices=cells)

    def leg(self, start: int, goal: int) -> list[int]:
        """The cells after `start`, up to `goal`: the straight line, or a shortest way if that is blocked.

        A leg from a cell to itself waits one step.
        """
        line = self._line(start, goal) or [goal]
        if self.free[line].all():
            return line
        remaining = self.moves_from(goal)
        if np.isinf(remaining[start]):
            raise InputError(f"obstacles leave no way from cell {start} to cell {goal}")
        way = [start]
        while way[-1] != goal:
            sides = self.neighbours[way[-1]]
            way.append(int(min(sides[sides >= 0], key=remaining.__getitem__)))
        return way[1:]

    def _line(self, start: int, goal: int) -> list[int]:
        down, across = goal // self.width - start // self.width, goal % self.width - start % self.width
        rows, columns = abs(down), abs(across)
        rows_done = columns_done = 0
        line = [start]
        for _ in range(rows + columns):
            if rows_done < rows and (2 * rows_done + 1) * columns <= (2 * columns_done + 1) * rows:
                rows_done += 1
                line.append(line[-1] + self.width * down // rows)
            else:
                columns_done += 1
                line.append(line[-1] + across // columns)
        return line[1:]

    def _through(self, waypoints: Sequence[int]) -> list[int]:
        way = [waypoints[0]]
        for start, goal in pairwise(waypoints):
            way += self.leg(start, goal)
            if len(way) > LONGEST_ROUTE:
                raise InputError(f"the route is longer than the limit of {LONGEST_ROUTE:,} steps")
        return way

    def shuttle(self, waypoints: Sequence[int]) -> Ints:
        """One period of flying through the waypoints and back through the same cells, without pausing."""
        way = self._through(waypoints)
        return np.array(way + way[-2:0:-1])

    def loop(self, waypoints: Sequence[int]) -> Ints:
        """One period of flying through the waypoints and on to the first."""
        return np.array(self._through([*waypoints, waypoints[0]])[:-1])
