"""A quick estimate of the steps to a decision on given routes, for the planner to minimise.

Agents fly in *squads*, each on one loop, and all loops have one period. A truth is settled once its evidence
against each of its closest rivals, less the f strongest honest agents', passes the level; the chance of that is taken
from a normal law. Evidence counts once every two squads have met. The cost is the prior mean of the wait.
"""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from veridic.analysis.ground import FEW, Ground
from veridic.analysis.rates import detection_moments
from veridic.arrays import Bools, Floats, Ints
from veridic.compiled import inlined, kernel
from veridic.hypotheses import Named

CLOSEST = 8
# What the team test of `ledger` loses to its stakes and to absent members, in nats.
OVERHEAD = 2.5
SETTLED = 0.997
# A truth is looked at again only if it has been in range, and its evidence has changed.
SEEN, CHANGED = 1, 2
# The cost of a truth that is never settled, and of squads that never meet, in periods.
NEVER = 10_000.0


class Pairs(NamedTuple):
    """Truths with their closest rivals. Rival m has no target anywhere, and stands for the far ones."""

    truth: Ints
    rival: Ints
    dropped: Ints
    """How many of the pair's honest moving sources do not count."""
    by_truth: Ints
    """[m + 1]: pairs are in order of their truth, and those of each start here."""
    offsets: Ints
    involving: Ints
    """With `offsets`, the pairs that each hypothesis is part of."""
    by_elimination: Bools
    """[m]: whether all its rivals are listed, so that it may be settled unseen."""
    weights: Floats
    level: float


class Units(NamedTuple):
    """A unit is the agents of one squad that have the same sensor."""

    squad: Ints
    camera: Ints
    """Its place in `Ground.views`."""
    agents: Floats
    """How many of them are honest, on average."""
    mean: Floats
    variance: Floats
    """[U, 2]: of a reading that tells a pair apart, by whether the true target is in range."""


class Sights(NamedTuple):
    near: Bools
    """[V, cells, m + 1]"""
    offsets: Ints
    listed: Ints
    """With `offsets`, the hypotheses that `near` marks, by view and cell."""
    width: int
    reach: int


class Tally(NamedTuple):
    mean: Floats
    variance: Floats
    """[pairs, U]: each unit's evidence so far, per agent."""
    lead: Floats
    spread: Floats
    passed: Floats
    """[pairs]: the trimmed sum, its variance, and the chance that it is past the level."""
    settled: Floats
    timed: Floats
    """[m]: the chance that each truth is settled, and the integral of the time over that chance."""
    flags: Ints
    order: Ints
    known_at: Floats


class RouteCost:
    def __init__(self, ground: Ground, squads: list[list[int]]) -> None:
        self.ground, self.pairs, self.units = ground, _pairs(ground), _units(ground, squads)
        near = np.pad(np.array(ground.views), ((0, 0), (0, 0), (0, 1)))
        offsets = np.r_[0, near.sum(axis=2).cumsum()]
        self.sights = Sights(
            near, offsets, near.nonzero()[2].copy(), ground.grid.width, ground.topology.reach
        )
        pairs, units, options = len(self.pairs.truth), len(self.units.squad), len(self.pairs.weights)
        room = *np.empty((2, pairs, units)), *np.empty((3, pairs)), *np.empty((2, options))
        self._tally = Tally(*room, np.empty(options, np.int64), np.empty(units, np.int64), np.empty(0))  # type: ignore[call-arg]

    def __call__(self, cells: Ints) -> float:
        """`cells` [squads, period] is where each squad is at each step."""
        return _cost(
            self.pairs,
            self.units,
            self.sights,
            self._tally._replace(known_at=np.empty(cells.shape[1])),
            cells,
        )

    def work(self, period: int) -> float:
        """About how many pairs a call visits."""
        sights, pairs, units = self.sights, len(self.pairs.truth), len(self.units.squad)
        in_range = len(sights.listed) / (len(sights.offsets) - 1)
        return units * (3 * pairs + period * units * (1 + in_range * 2 * pairs / len(self.pairs.weights)) / 2)


def _pairs(ground: Ground) -> Pairs:
    from scipy.sparse import csc_array

    scenario, classes = ground.scenario, ground.best_separation().classes
    space, moving = scenario.setting.space, np.isin(np.arange(len(classes)), list(ground.view_of))
    assert isinstance(space, Named)
    near, options = (
        csc_array(np.vstack([view[ground.region >= 0] for view in ground.views]), dtype=float),
        space.options,
    )
    shared = (near.T @ near).toarray()
    sizes, listed = shared.diagonal(), []
    by_elimination = (sizes == 0) | (options <= FEW)
    for truth in range(options):
        differences = sizes + sizes[truth] - 2 * shared[truth]
        rivals = np.flatnonzero((differences > 0) & ((shared[truth] > 0) | by_elimination[truth]))
        if not by_elimination[truth]:
            rivals = rivals[np.argsort(differences[rivals], kind="stable")[:CLOSEST]]
            listed.append((truth, options, min(scenario.faults, (moving.sum() - 1) // 2)))
        for rival in rivals.tolist():
            sources = classes[:, truth] != classes[:, rival]
            listed.append((truth, rival, max(scenario.faults - (sources & ~moving).sum() // 2, 0)))
    truths, rivals, dropped = np.array(listed, np.int64).reshape(-1, 3).T.copy()
    ends = np.r_[truths, rivals]
    order, bounds = np.argsort(ends, kind="stable"), np.arange(options + 1)
    groups = (
        np.searchsorted(truths, bounds),
        np.searchsorted(ends[order], bounds),
        order % max(len(truths), 1),
    )
    level = math.log((options - 1) / scenario.error) + OVERHEAD * bool(scenario.faults)
    return Pairs(truths, rivals, dropped, *groups, by_elimination, np.exp(space.log_prior), level)


def _units(ground: Ground, squads: list[list[int]]) -> Units:
    groups = {int(group.agents[0]): group for group in ground.scenario.setting.groups}
    counts: Counter[tuple[float, ...]] = Counter()
    for squad, agents in enumerate(squads):
        for agent in filter(ground.view_of.__contains__, agents):
            mean, deviation, hazard = detection_moments(groups[agent])
            # A reading that may convict outright counts as strong and erratic.
            strong = -math.log(ground.scenario.error) * 4
            moments = *(mean + hazard * strong), *(deviation**2 + hazard * (1 - hazard) * strong**2)
            counts[squad, ground.view_of[agent], *moments] += 1
    table = np.array(list(counts))
    squad_of, view_of = table[:, :2].T.astype(np.int64, order="C")
    honest = np.array(list(counts.values())) * (1 - ground.scenario.faults / len(ground.starts))
    return Units(squad_of, view_of, honest, table[:, 2:4].copy(), table[:, 4:].copy())


@inlined
def _chance(lead: float, spread: float, level: float) -> float:
    """Of a normal number with this mean and variance passing the level, by the logistic approximation."""
    return 1 / (1 + math.exp(1.7 * (level - lead) / math.sqrt(spread + 1))) if lead > 0 else 0.0


@inlined
def _trim(pairs: Pairs, units: Units, tally: Tally, pair: int) -> None:
    means, order = tally.mean[pair], tally.order
    for unit in range(len(means)):
        place = unit
        while place and means[order[place - 1]] < means[unit]:
            order[place] = order[place - 1]
            place -= 1
        order[place] = unit
    lead = spread = 0.0
    dropping = float(pairs.dropped[pair])
    for unit in order:
        kept = max(units.agents[unit] - dropping, 0.0)
        dropping -= units.agents[unit] - kept
        lead, spread = lead + kept * means[unit], spread + kept * tally.variance[pair, unit]
    if lead != tally.lead[pair]:
        tally.lead[pair], tally.spread[pair] = lead, spread
        tally.passed[pair] = _chance(lead, spread, pairs.level)


@kernel
def _meet(sights: Sights, cells: Ints, known_at: Floats) -> None:
    """The step by which every two squads have met after each step."""
    squads, period = cells.shape
    for step in range(period):
        known_at[step] = step + 2
    for one in range(squads):
        for other in range(one):
            meeting, nearest = math.inf, math.inf
            for step in range(2 * period - 1, -1, -1):
                ours, theirs = (
                    divmod(cells[one, step % period], sights.width),
                    divmod(cells[other, step % period], sights.width),
                )
                gap = max(abs(ours[0] - theirs[0]), abs(ours[1] - theirs[1])) - sights.reach
                nearest = min(nearest, gap)
                if step < period:
                    known_at[step] = max(known_at[step], min(meeting, NEVER * period * (1 + max(nearest, 0))))
                meeting = step + 1 if gap <= 0 else meeting


@inlined
def _later_periods(pairs: Pairs, tally: Tally, truth: int) -> float:
    """The mean number of whole periods that pass before the truth is settled."""
    total, rounds, open_chance = 0.0, 1.0, 1 - tally.settled[truth]
    while open_chance > 0.01 and rounds < NEVER:
        stride, settled = max(1.0, rounds // 3), 1.0
        total, rounds = total + open_chance * stride, rounds + stride
        for pair in range(pairs.by_truth[truth], pairs.by_truth[truth + 1]):
            if tally.passed[pair] < SETTLED:
                settled *= _chance(rounds * tally.lead[pair], rounds * tally.spread[pair], pairs.level)
        if not settled:
            return NEVER
        open_chance = 1 - settled
    return total + open_chance


@inlined
def _look(pairs: Pairs, units: Units, sights: Sights, tally: Tally, unit: int, cell: int) -> None:
    near, row = sights.near[units.camera[unit], cell], units.camera[unit] * sights.near.shape[1] + cell
    for seen in sights.listed[sights.offsets[row] : sights.offsets[row + 1]]:
        tally.flags[seen] |= SEEN
        for index in range(pairs.offsets[seen], pairs.offsets[seen + 1]):
            pair = pairs.involving[index]
            truth = pairs.truth[pair]
            if near[truth] != near[pairs.rival[pair]] and tally.passed[pair] < SETTLED:
                tally.mean[pair, unit] += units.mean[unit, np.int64(near[truth])]
                tally.variance[pair, unit] += units.variance[unit, np.int64(near[truth])]
                tally.flags[truth] |= CHANGED


@kernel
def _cost(pairs: Pairs, units: Units, sights: Sights, tally: Tally, cells: Ints) -> float:
    period, options = cells.shape[1], len(pairs.weights)
    _meet(sights, cells, tally.known_at)
    tally.mean[:] = tally.variance[:] = 0.0
    tally.lead[:] = tally.passed[:] = tally.settled[:] = tally.timed[:] = 0.0
    for truth in range(options):
        tally.flags[truth] = SEEN * pairs.by_elimination[truth]
    for step in range(period):
        for unit in range(len(units.squad)):
            _look(pairs, units, sights, tally, unit, cells[units.squad[unit], step])
        for truth in range(options):
            if tally.flags[truth] == SEEN | CHANGED:
                tally.flags[truth], settled = SEEN, 1.0
                for pair in range(pairs.by_truth[truth], pairs.by_truth[truth + 1]):
                    if tally.passed[pair] < SETTLED:
                        _trim(pairs, units, tally, pair)
                        settled *= tally.passed[pair]
                tally.timed[truth] += (settled - tally.settled[truth]) * tally.known_at[step]
                tally.settled[truth] = settled
    total = 0.0
    for truth in range(options):
        if pairs.by_truth[truth] < pairs.by_truth[truth + 1]:
            # In a later period it is settled at about the same point as it would be in the first.
            moment = (tally.timed[truth] + 1e-6 * tally.known_at[period // 2]) / (tally.settled[truth] + 1e-6)
            total += pairs.weights[truth] * (moment + period * _later_periods(pairs, tally, truth))
    return total
