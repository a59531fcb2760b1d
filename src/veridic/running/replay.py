"""Recorded episodes. Short ones run side by side, and a long one streams."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from veridic.arrays import Bools, Floats, Ints
from veridic.engine.batch import CHUNK_BYTES, Batch, Observer
from veridic.engine.cast import Cast, named_cast, run_keys
from veridic.engine.evidence import Sampler, Scorer
from veridic.engine.job import Job
from veridic.errors import InputError
from veridic.liars.base import Liar
from veridic.noise import name_keys
from veridic.running.recording import Piece, Recording, Rows

BATCH_BYTES = 64 * 2**20


class Playback:
    """Runs on recorded readings that take their first step together."""

    def __init__(
        self, job: Job, cast: Cast, observer: Observer | None = None, names: list[str] | None = None
    ) -> None:
        self.job, setting, runs = job, job.setting, len(cast.keys)
        self.batch, self.sampler = Batch(job, cast, observer, names), Sampler(setting, cast)
        self.scorer = Scorer(setting, runs, cast.honest if job.rule.pooled else None)
        self.faked = [group for group in setting.groups if self.sampler.fakes[0, group.agents].any()]
        self.sampler.require_sampling(self.faked, "its agent cannot mimic")
        self.ruled_out = np.zeros((setting.space.questions, runs, cast.size, setting.space.options), bool)
        self.first = 1

    def score(self, readings: list[Floats], runs: Ints, places: Ints, clock: Ints | int) -> Floats:
        """The log-likelihoods of the rows `places` [runs, C], the first of which is read at `clock`."""
        fakes = dict(self.sampler.draw(self.faked, runs, self.first, places.shape[1]))
        chosen = []
        for group, values in zip(self.job.setting.groups, readings, strict=True):
            values = values[places]
            if group in fakes:
                values = np.where(self.sampler.fakes[0, group.agents, None], fakes[group], values)
            chosen.append((group, values))
        return self.scorer.score(chosen, runs, clock, self.scorer.empty(*places.shape))

    def impossible(self, runs: Ints, counts: Ints, log_likelihood: Floats) -> Bools | None:
        """[runs, C, n]: where an honest agent's readings so far are impossible under every hypothesis."""
        if log_likelihood.min() > -np.inf:
            return None
        ruled_out, setting = log_likelihood == -np.inf, self.job.setting
        if setting.baseline is None:
            ruled_out = np.logical_or.accumulate(ruled_out, axis=2) | self.ruled_out[:, runs, None]
        elif (
            setting.chains
        ):  # Across a change no hypothesis need explain the history, nor a filter a reading.
            return None
        self.ruled_out[:, runs] = ruled_out[:, :, -1]
        used = np.arange(log_likelihood.shape[2]) < counts[:, None]
        return ruled_out.all(axis=-1).any(axis=0) & used[:, :, None] & self.batch.cast.honest[runs, None]

    def refuse(self, impossible: Bools, places: Ints, place: Callable[[int, None], str]) -> None:
        for run, offset, agent in np.argwhere(impossible)[:1]:
            name = self.job.setting.agents[agent]
            raise InputError(
                f"{place(places[run, offset], None)}: the readings of "
                f"{'all agents together' if self.job.rule.pooled else f'the agent {name!r}'} "
                "up to here are impossible under every hypothesis"
            )

    def play(self, rows: Rows, pieces: list[Piece]) -> None:
        """Feed each run its piece."""
        starts, lengths = np.array([(piece.start, piece.stop - piece.start) for piece in pieces]).T
        runs, longest = np.arange(len(pieces)), int(lengths.max())
        most = self.batch.chunk_length(len(runs))
        for done in range(0, longest, most):
            places, counts = next_rows(starts, lengths, done, min(most, longest - done))
            log_likelihood = self.score(rows.readings, runs, places, self.first)
            if (impossible := self.impossible(runs, counts, log_likelihood)) is not None:
                self.refuse(impossible, places, rows.place)
            self.batch.advance(runs, self.first, counts, log_likelihood, stops=False)
            self.first += places.shape[1]


def next_rows(starts: Ints, lengths: Ints, done: int, count: int) -> tuple[Ints, Ints]:
    """Each run's `count` rows after the first `done`, and how many it has. A short run repeats its last."""
    places = starts[:, None] + np.minimum(np.arange(done, done + count), lengths[:, None] - 1)
    return places, np.clip(lengths - done, 0, count)


def episode_cast(job: Job, seed: int, names: list[str], truth: Ints, liars: Mapping[str, Liar]) -> Cast:
    return named_cast(job.setting, run_keys(seed, name_keys(names), "episodes"), truth, liars)


def replay(
    job: Job,
    recording: Recording,
    liars: Mapping[str, Liar],
    seed: int,
    observer: Observer | None = None,
    watch: Callable[[Rows], object] = id,
) -> Iterator[Batch]:
    """Play every episode, and yield the finished batches in the table's order. `watch` sees every row."""
    going = None
    for rows in recording:
        watch(rows)
        started = [piece for piece in rows.pieces if piece.first == 1]
        if going and len(started) < len(rows.pieces):
            going.play(rows, rows.pieces[:1])
        # The last episode may go on in the next rows, so it runs alone.
        for together in [*_side_by_side(job, started[:-1]), started[-1:]] if started else []:
            if going:
                yield going.batch
            names = [piece.episode for piece in together]
            truth = np.concatenate([recording.truth(name) for name in names])
            going = Playback(job, episode_cast(job, seed, names, truth, liars), observer, names)
            going.play(rows, together)
    if going:
        yield going.batch


def _side_by_side(job: Job, episodes: list[Piece]) -> Iterator[list[Piece]]:
    """Runs of episodes that fit in one chunk, so that a trace keeps the table's order."""
    together: list[Piece] = []
    longest = 0
    for episode in episodes:
        longest, count = max(longest, episode.last), len(together) + 1
        if together and (
            count * longest * job.bytes_per_step > CHUNK_BYTES or count * job.bytes_per_run > BATCH_BYTES
        ):
            yield together
            together, longest = [], episode.last
        together.append(episode)
    if together:
        yield together
