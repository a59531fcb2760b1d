"""Recorded episodes. Short ones run side by side, and a long one streams."""

from collections.abc import Iterator, Mapping

import numpy as np

from veridic.arrays import Floats, Ints
from veridic.engine.batch import CHUNK_BYTES, Batch, Observer
from veridic.engine.cast import named_cast, run_keys
from veridic.engine.evidence import Sampler, Scorer
from veridic.engine.job import Job
from veridic.engine.recording import Recording, Rows, Stretch
from veridic.errors import InputError
from veridic.liars.base import Liar
from veridic.noise import name_keys
from veridic.scenario.setting import Group

BATCH_BYTES = 64 * 2**20


class Playback:
    """Episodes that start together."""

    def __init__(
        self,
        job: Job,
        episodes: list[Stretch],
        liars: Mapping[str, Liar],
        seed: int,
        observer: Observer | None,
    ) -> None:
        setting, names = job.setting, [episode.episode for episode in episodes]
        unknown = np.full(setting.space.questions, -1)
        truth = np.array(
            [unknown if one.truth is None else setting.space.parse(one.truth) for one in episodes]
        )
        cast = named_cast(setting, run_keys(seed, name_keys(names), "episodes"), truth, liars)
        self.batch, self.sampler = Batch(job, cast, observer, names), Sampler(setting, cast)
        self.scorer = Scorer(setting, len(names), cast.honest if job.rule.pooled else None)
        self.faked = [group for group in setting.groups if self.sampler.fakes[0, group.agents].any()]
        self.sampler.require_sampling(self.faked, "its agent cannot mimic")
        self.impossible = np.zeros(
            (setting.space.questions, len(names), cast.size, setting.space.options), bool
        )
        self.first = 1

    def play(self, rows: Rows, starts: Ints, lengths: Ints) -> None:
        """Feed each episode its next `lengths` rows."""
        runs, longest = np.arange(len(starts)), int(lengths.max(initial=0))
        most = self.batch.chunk_length(len(runs))
        for done in range(0, longest, most):
            offsets = np.arange(done, min(done + most, longest))
            # A shorter episode repeats its last row, which no step then uses.
            places = starts[:, None] + np.minimum(offsets, lengths[:, None] - 1)
            out = self.scorer.empty(len(runs), len(offsets))
            self.scorer.score(self._readings(rows, places), runs, self.first, out)
            counts = np.clip(lengths - done, 0, len(offsets))
            self._require_possible(rows, places, counts, out)
            self.batch.advance(runs, self.first, counts, out, stops=False)
            self.first += len(offsets)

    def _readings(self, rows: Rows, places: Ints) -> Iterator[tuple[Group, Floats]]:
        fakes = dict(self.sampler.draw(self.faked, np.arange(len(places)), self.first, places.shape[1]))
        for group, readings in zip(self.batch.job.setting.groups, rows.readings, strict=True):
            values = readings[places]
            if group in fakes:
                values = np.where(self.sampler.fakes[0, group.agents, None], fakes[group], values)
            yield group, values

    def _require_possible(self, rows: Rows, places: Ints, counts: Ints, log_likelihood: Floats) -> None:
        if log_likelihood.min() > -np.inf:
            return
        impossible = np.logical_or.accumulate(log_likelihood == -np.inf, axis=2) | self.impossible[:, :, None]
        self.impossible = impossible[:, :, -1]
        used = (np.arange(places.shape[1]) < counts[:, None])[:, :, None] & self.batch.cast.honest[:, None]
        for run, offset, agent in np.argwhere(impossible.all(axis=-1).any(axis=0) & used)[:1]:
            job = self.batch.job
            whose = "all agents together" if job.rule.pooled else f"the agent {job.setting.agents[agent]!r}"
            raise InputError(
                f"{rows.source.place(places[run, offset])}: the readings of {whose} up to here are "
                "impossible under every hypothesis"
            )


class _Episodes:
    """Joins stretches into episodes, and checks that each is in one piece and has one label."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.current: Stretch | None = None
        self.names: set[str] = set()

    def join(self, rows: Rows) -> tuple[int, list[Stretch]]:
        """How many of the rows continue the episode before them, and the episodes that then start."""
        continued, started = 0, list[Stretch]()
        for stretch in rows.stretches:
            if self.current and stretch.episode in ("", self.current.episode):
                self._require_same_label(rows, stretch, self.current)
                self.current = self.current._replace(
                    truth=self.current.truth or stretch.truth, stop=stretch.stop
                )
                if started:
                    started[-1] = self.current
                else:
                    continued = stretch.stop
                continue
            place = (
                rows.source.place(stretch.start, self.recording.episode) if self._is_amiss(stretch) else ""
            )
            if not stretch.episode:
                raise InputError(f"{place}: the first row names no episode")
            if stretch.episode in self.names:
                raise InputError(
                    f"{place}: the episode {stretch.episode!r} comes back after another; keep each episode's "
                    "rows together, or give it another name"
                )
            self.names.add(stretch.episode)
            self.current = stretch
            started.append(stretch)
        return continued, started

    def _is_amiss(self, stretch: Stretch) -> bool:
        return not stretch.episode or stretch.episode in self.names

    def _require_same_label(self, rows: Rows, stretch: Stretch, current: Stretch) -> None:
        if None not in (stretch.truth, current.truth) and stretch.truth != current.truth:
            raise InputError(
                f"{rows.source.place(stretch.start, self.recording.label)}: the label changes from "
                f"{current.truth!r} to {stretch.truth!r} within an episode; use --follow to track a changing "
                "truth, or add an episode column"
            )


def replay(
    job: Job,
    recording: Recording,
    liars: Mapping[str, Liar],
    seed: int,
    steps: int,
    observer: Observer | None = None,
) -> Iterator[Batch]:
    """Play the first `steps` rows of every episode, and yield the finished batches in the table's order."""
    episodes, going = _Episodes(recording), None
    for rows in recording:
        continued, started = episodes.join(rows)
        if going:
            going.play(rows, np.zeros(1, int), np.array([min(continued, steps - going.first + 1)]))
        # The last episode may go on in the next rows, so it runs alone.
        for together in [*_side_by_side(job, started[:-1]), started[-1:]] if started else []:
            if going:
                yield going.batch
            going = Playback(job, together, liars, seed, observer)
            starts, stops = np.array([(one.start, one.stop) for one in together]).T
            going.play(rows, starts, np.minimum(stops - starts, steps))
    if going:
        yield going.batch


def _side_by_side(job: Job, episodes: list[Stretch]) -> Iterator[list[Stretch]]:
    """Runs of episodes that fit in one chunk, so that a trace keeps the table's order."""
    together: list[Stretch] = []
    longest = 0
    for episode in episodes:
        longest, count = max(longest, episode.stop - episode.start), len(together) + 1
        if together and (
            count * longest * job.bytes_per_step > CHUNK_BYTES or count * job.bytes_per_run > BATCH_BYTES
        ):
            yield together
            together, longest = [], episode.stop - episode.start
        together.append(episode)
    if together:
        yield together
