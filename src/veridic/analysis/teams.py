"""Sets of agents as the bits of an integer, and the budget that bounds every search over them."""

from collections.abc import Iterable, Iterator
from itertools import combinations, islice

import numpy as np

from veridic.arrays import Bools

# About two seconds. It counts operations and not time, so an answer does not depend on the machine.
WORK = 4_000_000


class TooLong(Exception):
    """An exact answer would take more than the budget."""


class Budget:
    def __init__(self, work: int = WORK) -> None:
        self.left = work

    def spend(self, work: int = 1) -> None:
        self.left -= work
        if self.left < 0:
            raise TooLong


def team_of(agents: Iterable[int]) -> int:
    return sum(1 << int(agent) for agent in agents)


def teams_of(rows: Bools) -> list[int]:
    """A team per row of `rows` [K, n]."""
    return [int.from_bytes(row.tobytes(), "little") for row in np.packbits(rows, axis=1, bitorder="little")]


def members(team: int) -> Iterator[int]:
    while team:
        lowest = team & -team
        yield lowest.bit_length() - 1
        team ^= lowest


def first(team: int, count: int) -> int:
    """The team's first `count` members."""
    return team_of(islice(members(team), count))


def subsets(team: int, count: int) -> Iterator[int]:
    """Every choice of `count` members, or the whole team if it has no more."""
    return map(team_of, combinations(members(team), min(count, team.bit_count())))
