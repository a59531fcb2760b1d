"""Routes and mobile sensors, written slowly and plainly from their definitions."""

import dataclasses
import math
from fractions import Fraction

import numpy as np

from veridic.context import Context
from veridic.hypotheses import Compromised, Named
from veridic.networks.routes import Routes
from veridic.noise import name_keys


def line(start, goal, width):
    """Each move is the one whose midpoint comes first along the straight line, and a row wins a tie."""
    (row, column), (last_row, last_column) = divmod(start, width), divmod(goal, width)
    rows, columns = abs(last_row - row), abs(last_column - column)
    moves = [(Fraction(2 * i + 1, rows), 0, width if last_row > row else -width) for i in range(rows)]
    moves += [(Fraction(2 * j + 1, columns), 1, 1 if last_column > column else -1) for j in range(columns)]
    cells = [start]
    for *_, move in sorted(moves):
        cells.append(cells[-1] + move)
    return cells


def shuttle_cell(ends, width, step):
    way = line(*ends, width)
    period = way + way[::-1][1:-1]
    return period[(step - 1) % len(period)]


def apart(one, other, width):
    return max(abs(one // width - other // width), abs(one % width - other % width))


def sighting_law(own, seen, width, height, reach, sigma, miss, false_alarm):
    """p(reading) by reading, with -1 for nothing."""
    view = [cell for cell in range(width * height) if apart(own, cell, width) <= reach]
    if seen not in view:
        return {-1: 1 - false_alarm, **dict.fromkeys(view, false_alarm / len(view))}
    weights = [
        math.exp(-(math.dist(divmod(s, width), divmod(seen, width)) ** 2) / 2 / sigma**2) for s in view
    ]
    return {-1: miss, **{s: (1 - miss) * w / sum(weights) for s, w in zip(view, weights, strict=True)}}


def divergence(one, other):
    return sum(p * math.log(p / other[y]) if other[y] else math.inf for y, p in one.items() if p)


def bound(hypotheses="joint", agent=0, **network):
    """The context of one agent on these routes. `hypotheses` is a form, or a list of names."""
    names = list(network["routes"])
    if isinstance(hypotheses, str):
        space = Compromised(names, hypotheses == "factored")
    else:
        space = Named(hypotheses, np.full(len(hypotheses), 1 / len(hypotheses)))
    context = Context({name: index for index, name in enumerate(names)}, name_keys(names), space, agent=agent)
    return dataclasses.replace(context, topology=Routes(**network).bind(context))


def random_shuttles(seed, size=4, width=7, height=5, reach=2):
    generator = np.random.default_rng(seed)
    routes, alternatives = (
        {f"u{index}": generator.integers(width * height, size=2).tolist() for index in range(size)}
        for _ in "ab"
    )
    return {"width": width, "height": height, "range": reach, "routes": routes, "alternatives": alternatives}


def cell_of(network, agent, compromised, step):
    return shuttle_cell(
        network["alternatives" if compromised else "routes"][f"u{agent}"], network["width"], step
    )
