"""Simulated annealing over loops of waypoints."""

import math
import random
from collections.abc import Callable

from veridic.analysis.ground import Ground, Loops
from veridic.arrays import Ints

# Each stage's share of the moves; its heat, the share by which a loop taken one time in e may be dearer; and its
# charge per step of the period. Without a charge, loops wander on after nearly every truth is settled.
STAGES = ((0.8, 0.006, 0.12), (0.2, 0.0005, 0.02))
COOLING = 0.1
# A waypoint is joined to the nearest of this many others.
PARTNERS = 6


def anneal(
    ground: Ground, cost: Callable[[Ints], float], loops: Loops, moves: int, generator: random.Random
) -> Loops:
    """The cheapest loops found from `loops`, which like them pass every patrol cell."""
    patrol, best = set(ground.topology.patrol.tolist()), loops
    for share, heat, charge in STAGES:
        loops, cells, count = best, ground.timetable(best), int(share * moves)
        least = current = cost(cells) + charge * cells.shape[1]
        for move in range(count):
            trial, squad = list(loops), generator.randrange(len(loops))
            trial[squad] = _changed(ground, loops[squad], generator)
            cells = ground.timetable(trial)
            if patrol and not patrol.issubset(cells.ravel().tolist()):
                continue
            value = cost(cells) + charge * cells.shape[1]
            if value <= current * (1 - heat * COOLING ** (move / count) * math.log(1 - generator.random())):
                current, loops = value, trial
                if value < least:
                    least, best = value, trial
    return best


def _changed(ground: Ground, loop: list[int], generator: random.Random) -> list[int]:
    """Move, add or drop a waypoint; turn a stretch round or move it; or start elsewhere."""
    loop, draw, one = list(loop), generator.random(), generator.randrange(len(loop))
    if draw < 0.25:
        loop[one] = _near(ground, loop[one], generator)
    elif draw < 0.45:
        on_the_way = generator.choice([loop[one], *ground.leg(loop[one], loop[(one + 1) % len(loop)])])
        loop.insert(one + 1, _near(ground, on_the_way, generator) if draw < 0.38 else on_the_way)
    elif draw < 0.6 and len(loop) > 1:
        del loop[one]
    elif draw < 0.78:
        low, high = sorted((one + 1, _partner(ground, loop, one, generator) + 1))
        loop[low:high] = reversed(loop[low:high])
    elif draw < 0.92:
        other, piece = _partner(ground, loop, one, generator), loop[one : one + generator.randint(1, 4)]
        del loop[one : one + len(piece)]
        other = max(other - len(piece) * (other > one), 0)
        loop[other:other] = piece[:: generator.choice((1, -1))]
    elif draw < 0.97:
        loop[: one + 1] = reversed(loop[: one + 1])
    else:
        loop = loop[one:] + loop[:one]
    return loop


def _partner(ground: Ground, loop: list[int], one: int, generator: random.Random) -> int:
    """A waypoint that is near this one on the map, and not next to it in the loop."""
    row, column = divmod(loop[one], ground.grid.width)

    def remoteness(other: int) -> tuple[bool, int]:
        down, across = divmod(loop[other], ground.grid.width)
        return abs(other - one) < 2, abs(down - row) + abs(across - column)

    return min((generator.randrange(len(loop)) for _ in range(PARTNERS)), key=remoteness)


def _near(ground: Ground, cell: int, generator: random.Random) -> int:
    """The end of a short random walk."""
    for _ in range(generator.choice((1, 1, 2, 3))):
        side = int(ground.grid.neighbours[cell, generator.randrange(4)])
        cell = side if side >= 0 else cell
    return cell
