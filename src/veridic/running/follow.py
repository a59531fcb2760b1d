"""Following a truth that changes, by Lorden's device of starting the same test again and again.

A fresh run of the rule starts every STRIDE steps. One that starts at an odd multiple of 2^k lasts at
most LIFE · 2^k steps, so only a few are open at once. Each agent holds the verdict of the run that started
last among those that have reached one. That needs no more than the step count that all agents share.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import msgspec
import numpy as np

from veridic.arrays import Bools, Floats, Ints
from veridic.engine.batch import Batch
from veridic.engine.cast import Cast, named_cast
from veridic.engine.job import Job
from veridic.errors import InputError
from veridic.liars.base import Liar
from veridic.networks.links import Graphs, Links
from veridic.noise import branch, substream
from veridic.running.recording import Recording, Rows
from veridic.running.replay import BATCH_BYTES, Playback, episode_cast, next_rows
from veridic.running.result import AgentResult, Episode
from veridic.running.tracking import Change
from veridic.scenario import Scenario
from veridic.scenario.calibration import Calibration
from veridic.scenario.schema import LEAST_ERROR

STRIDE = 4
LIFE = 4
LONGEST_RUN = 2**14
LEAST_SEGMENT = 64
SEGMENT_BYTES = 32 * 2**20
# The runs that start within this many steps share the scenario's error.
ERROR_SPAN = 1000
# The share of a calibrated level that is always kept.
LEAST_LEVEL = 0.25
# A verdict is one number, 2 · start · NAMES + the decision's place in a list, so later starts are greater.
NAMES = 2**24


def follow_job(scenario: Scenario, stories: int) -> Job:
    if scenario.setting.baseline is not None:
        raise InputError(
            f"follow: {scenario.rule.name} looks for one change by itself, so leave out --follow"
        )
    error = max(scenario.error * STRIDE / ERROR_SPAN, LEAST_ERROR)
    return Job(scenario.replace(error=error, calibration=_for_many_runs(scenario)), LONGEST_RUN, stories)


def _for_many_runs(scenario: Scenario) -> Calibration | None:
    """Levels calibrated for one episode, moved by the log of how many unrelated ones fit in ERROR_SPAN.

    Sensors that `fit` had to temper drift slowly, so their runs err together and count as fewer, even
    as less than one. Dividing their number by the square of the tempering is empirical.
    """
    if (made := scenario.calibration) is None:
        return None
    temper = min(np.median([sensor.temper for sensor in scenario.agents.values()]), 1)
    shift = 2 * math.log(temper) + math.log(ERROR_SPAN / max(made.steps, 1))
    team, witness = (max(level + shift, LEAST_LEVEL * level) for level in (made.team, made.witness))
    return msgspec.structs.replace(made, team=team, witness=witness)


class Segment(NamedTuple):
    """Consecutive steps of one episode."""

    readings: list[Floats]
    doubted: Bools
    """[N, n]: where an agent is to drop its decision and every open run."""
    places: list[tuple[int, Callable[[int, None], str], int]]
    """For each part of it, its length, what locates its batch's rows, and its first row there."""

    def __len__(self) -> int:
        return len(self.doubted)

    def place(self, row: int, column: None) -> str:
        for length, locate, start in self.places:
            if row < length:
                return locate(start + row, column)
            row -= length
        raise IndexError(row)


def _joined(parts: list[Segment]) -> Segment:
    return Segment(
        [np.concatenate(readings) for readings in zip(*(part.readings for part in parts), strict=True)],
        np.concatenate([part.doubted for part in parts]),
        [place for part in parts for place in part.places],
    )


def _joined_links(one: Links, other: Links, size: int) -> Links:
    if one.graphs is other.graphs:
        return Links(one.graphs, np.hstack([one.shown, other.shown]))
    first, second = one.graphs, other.graphs
    graphs = Graphs(
        np.append(first.offsets, second.offsets[1:] + first.offsets[-1]),
        np.append(first.senders, second.senders),
        np.append(first.weights, second.weights),
    )
    return Links(graphs, np.hstack([one.shown, other.shown + len(first.offsets) // size]))


class Follower:
    """One episode, a segment at a time. A segment's runs wait for the next, into which they may reach."""

    def __init__(
        self, job: Job, recording: Recording, name: str, liars: Mapping[str, Liar], seed: int
    ) -> None:
        self.job, self.recording, self.name, self.liars = job, recording, name, liars
        self.cast = episode_cast(job, seed, [name], recording.truth(name), liars)
        self.stream = job.setting.topology.stream(substream(self.cast.keys, "links"), self.cast.truth)
        row_bytes = job.bytes_per_step + 8 * (len(recording.numbers) + len(recording.texts))
        self.length = int(np.clip(2 ** (SEGMENT_BYTES // row_bytes).bit_length(), LEAST_SEGMENT, LONGEST_RUN))
        self.parts: list[Segment] = []
        self.held: tuple[Segment, Links] | None = None
        self.steps = self.settled = 0
        size = self.cast.size
        self.names: dict[str | None, int] = {None: 0}
        self.standing, self.pending = np.zeros((1, size), np.int64), np.zeros((self.length, size), np.int64)
        self.changes: list[list[Change]] = [[] for _ in range(size)]
        self.suspicions, self.concluded = np.zeros(size, np.int64), 0
        self.guesses, self.guessed_from = np.zeros((size, self.cast.truth.shape[1]), np.int64), 0

    def add(self, rows: Rows, doubted: Bools, start: int, stop: int) -> None:
        while start < stop:
            end = min(stop, start + self.length - self.steps % self.length)
            readings = [values[start:end] for values in rows.readings]
            self.parts.append(Segment(readings, doubted[start:end], [(end - start, rows.place, start)]))
            self.steps, start = self.steps + end - start, end
            if self.steps % self.length == 0:
                self._close_segment()

    def _close_segment(self) -> None:
        segment, self.parts = _joined(self.parts), []
        links = self.stream(np.zeros(1, np.int64), self.steps - len(segment) + 1, len(segment))
        if self.held:
            self._settle(_joined([self.held[0], segment]), _joined_links(self.held[1], links, self.cast.size))
        self.held = segment, links

    def _settle(self, segment: Segment, links: Links) -> None:
        """Take every run that starts in the first `length` rows, and list the changes that fall there."""
        count = min(self.length, len(segment))
        verdicts = np.concatenate([self.pending[:count], np.zeros_like(self.pending[:count])])
        if self.job.rule.weighted:
            links = Links(links.graphs.weighted(self.cast.size), links.shown)
        starts = np.arange(0, count, STRIDE)
        lives = np.where(starts, np.minimum(LIFE * (starts & -starts), self.length), self.length)
        lengths = np.minimum(lives, len(segment) - starts)
        most = max(1, BATCH_BYTES // 16 // self.job.bytes_per_run)
        for low in range(0, len(starts), most):
            chosen = slice(low, low + most)
            batch = self._test(segment, links, starts[chosen], lengths[chosen])
            self._enter(batch, starts[chosen], verdicts)
        self.pending = verdicts[count:]
        # A doubt outranks every run that has started, and so stands until a fresh one decides.
        doubts = (
            segment.doubted[:count] * ((2 * (self.settled + np.arange(1, count + 1)) + 1) * NAMES)[:, None]
        )
        held = np.maximum.accumulate(np.concatenate([self.standing, np.maximum(verdicts[:count], doubts)]))
        decisions, names = held % NAMES, list(self.names)
        for row, agent in np.argwhere(np.diff(decisions, axis=0)).tolist():
            self.changes[agent].append(Change(self.settled + row + 1, names[decisions[row + 1, agent]]))
        self.standing, self.settled = held[-1:].copy(), self.settled + count

    def _cast(self, steps: Ints) -> Cast:
        """Each run draws its own losses and lies, but liars keep their target while the truth stays."""
        truth, keys = self.recording.truth(self.name, steps), self.cast.keys.repeat(len(steps))
        return replace(named_cast(self.job.setting, keys, truth, self.liars), keys=branch(keys[:1], steps)[0])

    def _test(self, segment: Segment, links: Links, starts: Ints, lengths: Ints) -> Batch:
        clocks = self.settled + starts + 1
        playback = Playback(self.job, self._cast(clocks))
        batch, runs, lengths, done = playback.batch, np.arange(len(starts)), lengths.copy(), 0
        while len(runs):
            count = min(
                batch.chunk_length(len(runs)), max(done, LIFE * STRIDE), int(lengths[runs].max()) - done
            )
            places, counts = next_rows(starts[runs], lengths[runs], done, count)
            log_likelihood = playback.score(segment.readings, runs, places, clocks[runs] + done)
            if (impossible := playback.impossible(runs, counts, log_likelihood)) is not None:
                playback.refuse(impossible & self._impossible_alone(log_likelihood), places, segment.place)
                # Otherwise the truth has changed, and the run ends there.
                ended = np.asarray(impossible.any(axis=2))
                counts = np.where(ended.any(axis=1), ended.argmax(axis=1), counts)
                lengths[runs] = np.where(ended.any(axis=1), done, lengths[runs])
            batch.advance(
                runs, done + 1, counts, log_likelihood, True, Links(links.graphs, links.shown[0, places])
            )
            playback.first, done = playback.first + count, done + count
            runs = np.flatnonzero(batch.waiting & (lengths > done))
        return batch

    def _impossible_alone(self, log_likelihood: Floats) -> Bools:
        """[runs, C, n]: the readings that no hypothesis allows, whatever came before them."""
        alone = (log_likelihood == -np.inf).all(axis=-1).any(axis=0)
        for group in self.job.setting.groups:
            if group.chain:
                alone[:, :, slice(None) if self.job.rule.pooled else group.agents] = False
        return alone

    def _enter(self, batch: Batch, starts: Ints, verdicts: Ints) -> None:
        """Write each decision into `verdicts` [rows, n], at the row where it was reached."""
        (decision, decided_at, steps), opinions = batch.verdicts(), batch.opinions()
        run, agent = np.nonzero(decided_at)
        answers = decision[run, agent]
        # Sorting a digest of each row is far quicker than sorting the rows.
        digests = answers.astype(np.uint64) @ branch(self.cast.keys, np.arange(answers.shape[1]))[0]
        _, first, kinds = np.unique(digests, return_index=True, return_inverse=True)
        name = self.job.setting.space.name
        places = np.array([self.names.setdefault(name(one), len(self.names)) for one in answers[first]], int)
        rank = 2 * (self.settled + starts[run] + 1) * NAMES + places[kinds]
        np.maximum.at(verdicts, (starts[run] + decided_at[run, agent] - 1, agent), rank)
        concluded = (decided_at * batch.cast.honest).any(axis=1)
        self.suspicions += opinions.suspects[concluded].sum(axis=0)
        self.concluded += int(concluded.sum())
        if steps.max() >= self.guessed_from:
            self.guesses, self.guessed_from = opinions.best[steps.argmax()].copy(), int(steps.max())

    def finish(self) -> Episode:
        """A suspect is one in most of the runs that reached a verdict."""
        if self.parts:
            self._close_segment()
        assert self.held
        self._settle(*self.held)
        setting, agents = self.job.setting, {}
        everything = setting.space.names(np.ones((setting.space.questions, setting.space.options), bool))
        for index, (name, changes) in enumerate(zip(setting.agents, self.changes, strict=True)):
            decision = changes[-1].decision if changes else None
            agents[name] = AgentResult(
                honest=bool(self.cast.honest[0, index]),
                decision=decision,
                decided_at=None if decision is None else changes[-1].step,
                best=decision or setting.space.name(self.guesses[index]),
                remaining=everything if decision is None else [decision],
                changes=changes,
            )
        suspects = sorted(compress(setting.agents, 2 * self.suspicions > self.concluded))
        return Episode(self.name, None, self.steps, suspects, agents)


def follow_episodes(
    job: Job, recording: Recording, liars: Mapping[str, Liar], seed: int, doubt: Callable[[Rows], Bools]
) -> Iterator[Episode]:
    """`doubt` says where [N, n] an agent is not to be trusted."""
    follower = None
    for rows in recording:
        doubted = doubt(rows)
        for piece in rows.pieces:
            if follower is None or piece.first == 1:
                if follower:
                    yield follower.finish()
                follower = Follower(job, recording, piece.episode, liars, seed)
            follower.add(rows, doubted, piece.start, piece.stop)
    if follower:
        yield follower.finish()
