"""Trials of one rule under one attack, and their sums. The sums are integers, so their order never matters."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from threading import Event
from typing import Any

import numpy as np

from veridic.arrays import Ints
from veridic.engine.batch import CHUNK_BYTES, Batch
from veridic.engine.cast import run_keys, simulated_cast, story_count
from veridic.engine.job import Job
from veridic.engine.simulate import simulate
from veridic.liars.base import Liar
from veridic.scenario import Scenario

BLOCK_BYTES = 64 * 2**20
MOST_PER_BLOCK = 4096
LEAST_CHUNK = 16
CURVE_POINTS = 40


def curve_steps(horizon: int) -> Ints:
    return np.unique(np.geomspace(1, horizon, CURVE_POINTS).round().astype(np.int64))


@dataclass
class Tally:
    trials: int = 0
    sums: Counter[str] = field(default_factory=Counter)
    """Each figure's sum over trials and, with `²` after its name, the sum of its squares."""
    curves: Any = 0
    """[3, points]: by each step, the honest agents decided, their squared count, and the trials all right."""

    def add(self, other: "Tally") -> None:
        self.trials += other.trials
        self.sums.update(other.sums)
        self.curves = self.curves + other.curves


@dataclass(frozen=True)
class Experiment:
    scenario: Scenario
    liars: Mapping[str, Liar] | Liar
    """Named liars, or a kind for `faults` agents drawn anew in each trial."""
    seed: int
    purpose: str = "trials"
    """Trials of different purposes share no random numbers."""

    def __reduce__(self) -> Any:
        return Experiment, (self.scenario, self.liars, self.seed, self.purpose)

    @property
    def kinds(self) -> tuple[Liar, ...]:
        return (
            (self.liars,) * self.scenario.faults if isinstance(self.liars, Liar) else (*self.liars.values(),)
        )

    @cached_property
    def job(self) -> Job:
        scenario = self.scenario
        return Job(scenario, scenario.simulation.steps, story_count(self.kinds, len(scenario.agents)))

    @property
    def block(self) -> int:
        """How many trials to run side by side."""
        by_chunk = CHUNK_BYTES // (LEAST_CHUNK * self.job.bytes_per_step)
        return max(1, min(MOST_PER_BLOCK, by_chunk, BLOCK_BYTES // self.job.bytes_per_run))

    def tally(self, start: int, stop: int, cancelled: Event | None = None) -> Tally:
        """Run the trials with these numbers."""
        cast = simulated_cast(
            self.scenario, run_keys(self.seed, np.arange(start, stop), self.purpose), self.liars
        )
        horizon = self.scenario.simulation.steps
        return _tally(simulate(self.job, cast, horizon, cancelled=cancelled), horizon)


def _tally(batch: Batch, horizon: int) -> Tally:
    verdicts, honest = batch.verdicts(), batch.cast.honest
    setting = batch.job.setting
    early = (verdicts.decided_at > 0) & (verdicts.decided_at < setting.change)
    truth = np.where(early[..., None], setting.baseline or 0, batch.cast.truth[:, None])
    mistaken = (verdicts.decision >= 0) & (verdicts.decision != truth)
    wrong = (mistaken.any(axis=2) & honest).any(axis=1)
    moments = np.where(verdicts.decided_at > 0, verdicts.decided_at, horizon + 1)
    last = moments.max(axis=1, where=honest, initial=0)
    sums = Counter(wrong=int(wrong.sum()), undecided=int((last > horizon).sum()))
    for name, values in (("steps", np.minimum(last, horizon)), ("bits", batch.bits())):
        whole = list(map(int, values.tolist()))
        sums[name], sums[f"{name}²"] = sum(whole), sum(value * value for value in whole)
    steps = curve_steps(horizon)
    cells = np.arange(len(honest))[:, None] * (len(steps) + 1) + np.searchsorted(steps, moments)
    newly = np.bincount(cells[honest], minlength=len(honest) * (len(steps) + 1))
    decided = newly.reshape(len(honest), -1).cumsum(axis=1)[:, :-1]
    right = np.searchsorted(np.sort(last[~wrong]), steps, side="right")
    return Tally(len(honest), sums, np.array([decided.sum(axis=0), (decided**2).sum(axis=0), right]))
