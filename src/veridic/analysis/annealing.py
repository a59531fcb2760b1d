"""Simulated annealing over loops of waypoints."""

import math
import random
from collections.abc import Callable

from veridic.analysis.ground import Ground, Loops
from veridic.arrays import Ints

# A loop dearer by this share is taken one time in e, at the start and at the end.
HOT, COLD = 0.005, 0.0005


def anneal(
    ground: Ground, cost: Callable[[Ints], float], loops: Loops, moves: int, generator: random.Random
) -> Loops:
    """The cheapest loops found from `loops`, which like them pass every patrol cell."""
    patrol = set(ground.topology.patrol.tolist())
    least = current = cost(ground.timetable(loops))
    best = loops
    for move in range(moves):
        trial, squad = list(loops), generator.randrange(len(loops))
        trial[squad] = _changed(ground, loops[squad], generator)
        cells = ground.timetable(trial)
        if patrol and not patrol.issubset(cells.ravel().tolist()):
            continue
        value, heat = cost(cells), HOT * (COLD / HOT) ** (move / moves)
        if value <= current * (1 - heat * math.log(1 - generator.random())):
            current, loops = value, trial
            if value < least:
                least, best = value, trial
    return best


def _changed(ground: Ground, loop: list[int], generator: random.Random) -> list[int]:
    loop, draw = list(loop), generator.random()
    one, other = generator.randrange(len(loop)), generator.randrange(len(loop))
    low, high = min(one, other), max(one, other) + 1
    if draw < 0.35:
        loop[one] = _near(ground, loop[one], generator)
    elif draw < 0.55:
        on_the_way = generator.choice([loop[one], *ground.leg(loop[one], loop[(one + 1) % len(loop)])])
        loop.insert(one + 1, _near(ground, on_the_way, generator) if draw < 0.5 else on_the_way)
    elif draw < 0.75 and len(loop) > 1:
        del loop[one]
    elif draw < 0.88:
        loop[low:high] = reversed(loop[low:high])
    elif draw < 0.98:
        piece = loop[one : one + generator.randint(1, 4)]
        del loop[one : one + len(piece)]
        loop[other:other] = piece[:: generator.choice((1, -1))]
    else:
        loop = loop[one:] + loop[:one]
    return loop


def _near(ground: Ground, cell: int, generator: random.Random) -> int:
    """The end of a short random walk."""
    for _ in range(generator.choice((1, 1, 2, 3))):
        side = int(ground.grid.neighbours[cell, generator.randrange(4)])
        cell = side if side >= 0 else cell
    return cell
