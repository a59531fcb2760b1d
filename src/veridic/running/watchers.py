"""Streaming tests of whether a group's readings fit any hypothesis. They observe, and change nothing."""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from veridic.arrays import Floats, Ints
from veridic.compiled import kernel
from veridic.errors import unknown
from veridic.noise import Noise, branch, derive, name_keys, uniform
from veridic.scenario.setting import Group
from veridic.sensors.envelope import Envelope, bend, distance, magnitude

Cause = Literal["dead", "unusual", "unlikely", "range", "stuck"]

# A cause, and [N, agents]: for how many readings it has lasted, or 0 where there is no alarm.
Alarm = tuple[Cause, Ints]

DRAWS_PER_LAW = 4096
MOST_LAWS = 256
BINS = 12
# The rival forecast: the share of its counts that it keeps at each reading, and what it adds to each.
MEMORY = 1 - 1 / 32
PRIOR_COUNT = 0.1
# In nats. The alarm level grows with the step, so that a longer log has hardly more false alarms.
ALARM_LEVEL = 14.0
CHANGE_COST = 6.0
OUTLIER_DEPTH = 30.0
# Rounded to a whole standard deviation, a normal reading repeats this often once in 10^10 steps.
STUCK_AFTER = 25


class Streaks:
    """Counts equal readings in a row, across batches and gaps, and afresh in each episode."""

    def __init__(self) -> None:
        self._state: tuple[Floats, Ints] | None = None

    def count(self, readings: Floats, steps: Ints) -> Ints:
        """[N, agents] from readings [N, agents, columns]; 0 at a missing reading."""
        self._state = self._state or (np.zeros(readings.shape[1:]), np.zeros(readings.shape[1], np.int64))
        out = np.zeros(readings.shape[:2], np.int64)
        last, length = self._state
        _count_streaks(np.ascontiguousarray(readings, float), steps, last, length, out)
        return out

    def above(self, values: Floats, limit: float, steps: Ints, least: int) -> Ints:
        """The length of each streak of `values` [N, agents] above `limit`, once it reaches `least`."""
        passed = values > limit
        lengths = self.count(np.where(np.isnan(values), np.nan, passed)[..., None], steps)
        return lengths * (passed & (lengths >= least))


@kernel
def _count_streaks(readings: Floats, steps: Ints, last: Floats, length: Ints, out: Ints) -> None:
    for row in range(len(steps)):
        for agent in range(len(length)):
            if steps[row] == 1:
                length[agent] = 0
            present, same = False, True
            for column in range(last.shape[1]):
                value = readings[row, agent, column]
                if not math.isnan(value):
                    present, same = True, same and value == last[agent, column]
                    last[agent, column] = value
            if present:
                out[row, agent] = length[agent] = length[agent] + 1 if same else 1


class EnvelopeWatcher:
    """For a fitted sensor: are the readings further from the training data than any new group's were?"""

    def __init__(self, envelope: Envelope, columns: list[str]) -> None:
        for name in set(envelope.columns) - set(columns):
            raise unknown("column", name, columns)
        self.envelope, self.numeric = envelope, [columns.index(name) for name in envelope.columns]
        self.unusual, self.far, self.wild, self.faint, self.beyond, self.equal = (Streaks() for _ in range(6))

    def alarms(self, readings: Floats, steps: Ints) -> Iterator[Alarm]:
        limits = self.envelope
        if self.numeric:
            numbers = readings[..., self.numeric]
            bent = bend(numbers, np.array(limits.knee))
            distances = distance(bent, np.array(limits.mean), np.array(limits.spread))
            yield "unusual", self.unusual.above(distances, limits.unusual, steps, limits.steps)
            yield "range", self.far.above(distances, limits.far, steps, limits.steps)
            yield "range", self.wild.above(distances, limits.wild, steps, min(limits.steps, 3))
            yield "range", self.faint.above(-magnitude(numbers), -limits.faint, steps, limits.steps)
            excess = np.fmax.reduce(np.maximum(numbers - limits.high, limits.low - numbers), axis=2)
            yield "range", self.beyond.above(excess, 0, steps, limits.steps)
        if limits.repeats:
            lengths = self.equal.count(readings, steps)
            yield "stuck", lengths * (lengths >= limits.repeats)


class Bins(NamedTuple):
    """One column's law under each hypothesis, as a histogram."""

    edges: Floats
    log_chances: Floats
    """[bins, m]"""
    coarsest: float
    """The coarsest rounding that is forgiven; 0 for counts and symbols."""


class Contest(NamedTuple):
    """Where each agent's column stands against the rival forecast."""

    counts: Floats
    """[agents, bins]"""
    deficits: Floats
    """[agents, m]: by how many nats the rival leads each hypothesis."""
    ages: Ints
    last: Floats
    resolution: Floats


class ModelWatcher:
    """For a sensor with a stated law: does a forecast that only counts recent readings beat every hypothesis?

    The rival's likelihood ratio against the true law has mean 1, so Page's statistic on it passes h
    with a chance of about exp(-h) at each step. A change of hypothesis is allowed, at a cost.
    """

    def __init__(self, group: Group, hypotheses: int, columns_watched: int) -> None:
        self.model, self.level = group.model, ALARM_LEVEL + math.log(columns_watched)
        laws = np.arange(self.model.laws).repeat(DRAWS_PER_LAW)
        steps = np.arange(len(laws)) + 1
        draws = self.model.sample(laws, steps, Noise(branch(name_keys(["misfit"]), steps)))
        self.bins = [_histogram(column.reshape(hypotheses, -1, DRAWS_PER_LAW)) for column in draws.T]
        self.contests = [_new_contest(bins, len(group.agents)) for bins in self.bins]
        self.low, self.high = draws.min(axis=0), draws.max(axis=0)
        self.floor = self.model.log_likelihood(draws[::16], steps[::16]).max(axis=1).min() - OUTLIER_DEPTH
        self.continuous = [index for index, bins in enumerate(self.bins) if bins.coarsest]
        self.equal = Streaks()

    def alarms(self, readings: Floats, steps: Ints) -> Iterator[Alarm]:
        ages = np.zeros(readings.shape[:2], np.int64)
        for index, (bins, contest) in enumerate(zip(self.bins, self.contests, strict=True)):
            _compete(np.ascontiguousarray(readings[..., index]), steps, bins, contest, self.level, ages)
        yield "unlikely", ages
        outside = ((readings < self.low) | (readings > self.high)).any(axis=2)
        if outside.any():
            outside &= ~np.isnan(readings).any(axis=2)
            scores = self.model.log_likelihood(readings[outside], steps[np.nonzero(outside)[0]])
            outside[outside] = scores.max(axis=1) < self.floor
            yield "range", outside.astype(np.int64)
        if self.continuous:
            lengths = self.equal.count(readings[..., self.continuous], steps)
            yield "stuck", lengths * (lengths >= STUCK_AFTER)


def _histogram(draws: Floats) -> Bins:
    """From draws [m, states, K]. Behind a chain each bin gets its highest chance in any state."""
    ordered = np.sort(draws, axis=None)
    distinct = np.unique(ordered)
    cuts = distinct if len(distinct) <= BINS else ordered[len(ordered) * np.arange(1, BINS) // BINS]
    # Whatever lies beyond every draw has a bin of its own, on each side.
    edges = np.unique([distinct[0], *cuts, np.nextafter(distinct[-1], np.inf)])
    places = np.searchsorted(edges, draws, side="right").reshape(-1, draws.shape[2])
    counts = np.array([np.bincount(row, minlength=len(edges) + 1) for row in places])
    chances = (counts.reshape(*draws.shape[:2], -1).max(axis=1) + 1) / draws.shape[2]
    quartiles = np.quantile(draws, [0.25, 0.75], axis=2)
    is_continuous = len(distinct) > 0.99 * len(ordered) and (distinct != np.round(distinct)).any()
    coarsest = float((quartiles[1] - quartiles[0]).min()) if is_continuous else 0.0
    return Bins(edges, np.ascontiguousarray(np.log(chances).T), coarsest)


def _new_contest(bins: Bins, agents: int) -> Contest:
    size, hypotheses = bins.log_chances.shape
    return Contest(
        np.zeros((agents, size)),
        np.zeros((agents, hypotheses)),
        np.zeros(agents, np.int64),
        np.full(agents, np.inf),
        np.full(agents, bins.coarsest),
    )


@kernel
def _compete(values: Floats, steps: Ints, bins: Bins, contest: Contest, level: float, out: Ints) -> None:
    for agent in range(values.shape[1]):
        counts, deficits = contest.counts[agent], contest.deficits[agent]
        for row in range(len(steps)):
            if steps[row] == 1:
                counts[:], deficits[:], contest.ages[agent] = 0.0, 0.0, 0
            value = values[row, agent]
            if math.isnan(value):
                continue
            # A rounded reading is spread over its cell, or bins that hold no round number would look empty.
            if 0 < abs(value - contest.last[agent]) < contest.resolution[agent]:
                contest.resolution[agent] = abs(value - contest.last[agent])
            contest.last[agent] = value
            value += contest.resolution[agent] * (uniform(derive(np.uint64(0), steps[row])) - 0.5)
            place, total = 0, 0.0
            for index in range(len(bins.edges)):
                place += value >= bins.edges[index]
            for index in range(len(counts)):
                counts[index] *= MEMORY
                total += counts[index] + PRIOR_COUNT
            forecast = math.log((counts[place] + PRIOR_COUNT) / total)
            counts[place] += 1
            least = math.inf
            for hypothesis in range(len(deficits)):
                deficits[hypothesis] += forecast - bins.log_chances[place, hypothesis]
                least = min(least, deficits[hypothesis])
            if least > level:
                alarm = level + math.log(steps[row])
                if least > alarm:
                    out[row, agent] = max(out[row, agent], contest.ages[agent] + 1)
                # Bounded, so that the alarm ends soon after the readings fit again.
                least = min(least, alarm)
            for hypothesis in range(len(deficits)):
                deficits[hypothesis] = max(0.0, min(deficits[hypothesis], max(least, 0.0) + CHANGE_COST))
            contest.ages[agent] = contest.ages[agent] + 1 if least > 0 else 0
