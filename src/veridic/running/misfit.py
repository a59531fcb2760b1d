"""Which agents' readings fit none of the hypotheses, in which episodes, and since when."""

from typing import get_args

import msgspec
import numpy as np

from veridic.arrays import Bools, Ints
from veridic.errors import at
from veridic.running.recording import Piece, Rows
from veridic.running.watchers import MOST_LAWS, Cause, EnvelopeWatcher, ModelWatcher
from veridic.scenario import Scenario
from veridic.scenario.setting import Group

# In rising order of how much they tell, which picks one where several apply.
CAUSES: tuple[Cause, ...] = get_args(Cause)
# A sensor is dead after this many steps, and this many of its usual intervals, without a reading.
DEAD_STEPS = 10
DEAD_INTERVALS = 25


class Misfit(msgspec.Struct, gc=False):
    """An agent's first alarm in an episode."""

    agent: str
    cause: Cause
    since: int
    """About the step at which it began."""
    noticed_at: int

    def taints(self, step: int) -> bool:
        """Whether it may have swayed a decision at `step`. A gap carries no evidence, so it sways none."""
        return self.cause != "dead" and self.since - (self.noticed_at - self.since) <= step


class Monitor:
    """Is shown every batch of a recording in order. `watched` [n] leaves out the injected liars."""

    def __init__(self, scenario: Scenario, watched: Bools) -> None:
        self.setting, self.faults, self.watched = scenario.setting, scenario.faults, watched
        with at(scenario.source):
            self.watchers = [self._watcher(scenario, group) for group in self.setting.groups]
        self._found: dict[str, dict[int, Misfit]] = {}
        self._piece: Piece | None = None
        self._last_read = np.zeros(len(watched), np.int64)
        self._times_read = np.zeros(len(watched), np.int64)

    def _watcher(self, scenario: Scenario, group: Group) -> EnvelopeWatcher | ModelWatcher | None:
        sensor, model, name = group.sensor, group.model, self.setting.agents[group.agents[0]]
        if sensor.envelope is not None:
            with at(f"agents.{name}.envelope"):
                return EnvelopeWatcher(sensor.envelope, group.columns(name))
        # A fitted law is too rough to hold readings to, and a positional one changes from step to step.
        if scenario.calibration or sensor.positional or not model.can_sample or model.laws > MOST_LAWS:
            return None
        return ModelWatcher(group, self.setting.space.options, len(self.watched) * len(model.symbols))

    def watch(self, rows: Rows) -> Bools:
        """[N, n]: where an agent cannot be trusted, since it or more than `faults` agents plainly misfit."""
        causes = np.zeros((len(rows.steps), len(self.watched)), np.int8)
        ages, present = np.zeros(causes.shape, np.int64), np.empty(causes.shape, bool)
        for group, watcher, readings in zip(self.setting.groups, self.watchers, rows.readings, strict=True):
            present[:, group.agents] = ~np.isnan(readings).all(axis=2)
            if watcher is None or not self.watched[group.agents].any():
                continue
            for cause, lengths in watcher.alarms(readings, rows.steps):
                row, place = np.nonzero(lengths)
                cells = row, group.agents[place]
                causes[cells], ages[cells] = CAUSES.index(cause), np.maximum(ages[cells], lengths[row, place])
        self._count_readings(rows, present)
        causes *= self.watched
        if not causes.any():
            return causes > 0
        unusual = causes == CAUSES.index("unusual")
        causes[unusual & (unusual.sum(axis=1, keepdims=True) <= max(self.faults, 1))] = 0
        for piece in rows.pieces:
            self._record(piece, causes[piece.start : piece.stop], ages[piece.start : piece.stop])
        # A long log has many unusual spells, so only the plainer causes are passed on.
        plain = causes > CAUSES.index("unusual")
        return plain | (plain.sum(axis=1, keepdims=True) > self.faults)

    def _record(self, piece: Piece, causes: Ints, ages: Ints) -> None:
        for agent in np.flatnonzero(causes.any(axis=0)).tolist():
            row = int(np.argmax(causes[:, agent] > 0))
            step, cause = piece.first + row, CAUSES[causes[row, agent]]
            misfit = Misfit(self.setting.agents[agent], cause, step - int(ages[row, agent]) + 1, step)
            first = self._found.setdefault(piece.episode, {}).setdefault(agent, misfit)
            # Being stuck takes longest to be sure of, and explains the earlier alarm.
            if causes[:, agent].max() == CAUSES.index("stuck"):
                first.cause = "stuck"

    def _count_readings(self, rows: Rows, present: Bools) -> None:
        starts = [piece.start for piece in rows.pieces]
        counts = np.add.reduceat(present, starts, dtype=np.int64)
        latest = np.maximum.reduceat(present * rows.steps[:, None], starts)
        for piece, count, last in zip(rows.pieces, counts, latest, strict=True):
            if piece.first == 1:
                self._end_episode()
            else:
                count, last = count + self._times_read, np.maximum(last, self._last_read)
            self._piece, self._times_read, self._last_read = piece, count, last

    def _end_episode(self) -> None:
        piece = self._piece
        if piece is None or piece.last - self._last_read.min() < DEAD_STEPS:
            return
        interval = self._last_read / np.maximum(self._times_read, 1)
        dead = piece.last - self._last_read >= np.maximum(DEAD_STEPS, DEAD_INTERVALS * interval)
        for agent in np.flatnonzero(dead & self.watched).tolist():
            misfit = Misfit(self.setting.agents[agent], "dead", int(self._last_read[agent]) + 1, piece.last)
            self._found.setdefault(piece.episode, {}).setdefault(agent, misfit)

    def misfits(self) -> dict[str, list[Misfit]]:
        """By episode, once every batch has been shown."""
        self._end_episode()
        return {name: [found[agent] for agent in sorted(found)] for name, found in self._found.items()}
