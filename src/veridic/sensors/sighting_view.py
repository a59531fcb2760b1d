"""The law of one sighting, compiled: what an agent at one cell reads of a UAV at another.

The view is a rectangle, so exp(-|s-x|²/2σ²) and its sum both factor into rows and columns.
"""

import math
from typing import NamedTuple

import numpy as np

from veridic.arrays import Bools, Floats, Ints
from veridic.compiled import inlined, kernel, kernel_with
from veridic.noise import derive, uniform

NOTHING = -1


class Camera(NamedTuple):
    width: int
    height: int
    reach: int
    miss: float
    false_alarm: float
    sharpness: float
    """1 / 2σ²."""
    log_nothing: tuple[float, float]
    """log p(nothing) out of range, and in range."""
    log_something: tuple[float, float]
    totals: Floats
    """totals[2·reach + d] is the sum of exp(-k²/2σ²) over -2·reach <= k < d."""


class View(NamedTuple):
    """The first and last row and column in sight."""

    top: int
    bottom: int
    left: int
    right: int


def make_camera(width: int, height: int, reach: int, miss: float, false_alarm: float, sigma: float) -> Camera:
    sharpness = 0.5 / sigma**2
    weights = np.exp(-sharpness * np.arange(-2 * reach, 2 * reach + 1) ** 2)
    with np.errstate(divide="ignore"):
        nothing, something = np.log([[1 - false_alarm, miss], [false_alarm, 1 - miss]]).tolist()
    rates, totals = (float(miss), float(false_alarm)), np.r_[0.0, weights.cumsum()]
    return Camera(width, height, reach, *rates, sharpness, tuple(nothing), tuple(something), totals)


@inlined
def view_from(camera: Camera, row: int, column: int) -> View:
    reach = camera.reach
    top, bottom = max(row - reach, 0), min(row + reach, camera.height - 1)
    return View(top, bottom, max(column - reach, 0), min(column + reach, camera.width - 1))


@inlined
def in_view(view: View, row: int, column: int) -> bool:
    return (view.top <= row) & (row <= view.bottom) & (view.left <= column) & (column <= view.right)


@inlined
def _area(view: View) -> int:
    return (view.bottom - view.top + 1) * (view.right - view.left + 1)


@inlined
def _mass(camera: Camera, low: int, high: int, centre: int) -> float:
    origin = 2 * camera.reach - centre
    return camera.totals[origin + high + 1] - camera.totals[origin + low]


@inlined
def _blurred(camera: Camera, low: int, high: int, centre: int, draw: float) -> int:
    origin = 2 * camera.reach - centre
    goal = camera.totals[origin + low] + draw * _mass(camera, low, high, centre)
    while low < high and camera.totals[origin + low + 1] < goal:
        low += 1
    return low


@inlined
def draw_sighting(camera: Camera, view: View, row: int, column: int, key: np.uint64) -> int:
    """The cell at which a UAV in this row and column is seen, or NOTHING."""
    chance = uniform(key)
    if in_view(view, row, column):
        if chance < camera.miss:
            return NOTHING
        seen_row = _blurred(camera, view.top, view.bottom, row, uniform(derive(key, 0)))
        return seen_row * camera.width + _blurred(
            camera, view.left, view.right, column, uniform(derive(key, 1))
        )
    if chance >= camera.false_alarm:
        return NOTHING
    down, across = divmod(int(uniform(derive(key, 0)) * _area(view)), view.right - view.left + 1)
    return (view.top + down) * camera.width + view.left + across


@kernel
def _log_chance_of_cell(camera: Camera, view: View, row: int, column: int, seen: int) -> float:
    seen_row, seen_column = divmod(seen, camera.width)
    if not in_view(view, seen_row, seen_column):
        # Only an agent that is off its route reads this. Its log must not stop the others' run.
        return 0.0
    if not in_view(view, row, column):
        return camera.log_something[0] - math.log(_area(view))
    mass = _mass(camera, view.top, view.bottom, row) * _mass(camera, view.left, view.right, column)
    squared = (seen_row - row) ** 2 + (seen_column - column) ** 2
    return camera.log_something[1] - camera.sharpness * squared - math.log(mass)


@inlined
def log_chance(camera: Camera, view: View, row: int, column: int, seen: int) -> float:
    """log p(seen | the UAV is in this row and column)."""
    if seen == NOTHING:
        return camera.log_nothing[1] if in_view(view, row, column) else camera.log_nothing[0]
    return _log_chance_of_cell(camera, view, row, column, seen)


@kernel
def divergence(camera: Camera, view: View, row: int, column: int, other_row: int, other_column: int) -> float:
    """The KL divergence from the law of a UAV at one cell to that of a UAV at the other."""
    if not (in_view(view, row, column) or in_view(view, other_row, other_column)):
        return 0.0
    total = 0.0
    across = view.right - view.left + 1
    for index in range(-1, _area(view)):
        seen = (
            NOTHING if index < 0 else (view.top + index // across) * camera.width + view.left + index % across
        )
        own = log_chance(camera, view, row, column, seen)
        if own > -np.inf:
            other = log_chance(camera, view, other_row, other_column, seen)
            if other == -np.inf:
                return np.inf
            total += math.exp(own) * (own - other)
    return max(total, 0.0)


@kernel_with(allocates=True)
def find_sources(
    camera: Camera, starts: Ints, periods: Ints, rows: Ints, columns: Ints, agent: int, out: Bools
) -> None:
    """Mark each UAV that has one of its two cells in the agent's range at some step when they differ.

    The three routes repeat together only after the lcm of their periods. This walks two of them, and
    asks of the third only which of its places can coincide.
    """
    own_start, own_period, shift = starts[2 * agent], periods[2 * agent], 0
    while 1 << shift < camera.reach:
        shift += 1
    # Blocks at least as wide as the range. Most places are in one that the agent never sees into.
    glimpsed = np.zeros(((camera.height >> shift) + 1, (camera.width >> shift) + 1), np.bool_)
    for place in range(own_start, own_start + own_period):
        view = view_from(camera, rows[place], columns[place])
        for row in range(view.top >> shift, (view.bottom >> shift) + 1):
            for column in range(view.left >> shift, (view.right >> shift) + 1):
                glimpsed[row, column] = True
    for track in range(len(starts)):
        start, period = starts[track], periods[track]
        twin_start, twin_period = starts[track ^ 1], periods[track ^ 1]
        together = own_period // math.gcd(own_period, period) * period
        stride = math.gcd(together, twin_period)
        for phase in range(period):
            if out[track // 2]:
                break
            row, column = rows[start + phase], columns[start + phase]
            if not glimpsed[row >> shift, column >> shift]:
                continue
            for time in range(phase, together, period):
                own = own_start + time % own_period
                if max(abs(rows[own] - row), abs(columns[own] - column)) <= camera.reach:
                    for twin in range(twin_start + time % stride, twin_start + twin_period, stride):
                        out[track // 2] |= rows[twin] != row or columns[twin] != column
                    if out[track // 2]:
                        break
