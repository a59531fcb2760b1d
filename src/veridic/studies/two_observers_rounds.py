"""`consensus` a block at a time, for categorical observers of one chain who hear each other at once.

Between two exchanges the rule only adds up log-likelihoods. So its own step runs only at the end of a block,
on the block's sum, and at the step after. Readings, flips and decisions are those of `veridic.compare`.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from veridic.arrays import Bools, Floats, Ints
from veridic.engine.batch import Batch
from veridic.engine.cast import run_keys, simulated_cast
from veridic.engine.evidence import Sampler
from veridic.engine.job import Job
from veridic.hmm.totals import Lanes
from veridic.rules.consensus import own_choices
from veridic.scenario import Scenario
from veridic.scenario.setting import Group
from veridic.sensors.categorical import CategoricalModel

# The runs played side by side, and the readings drawn at once, which must stay in the processor's cache.
BATCH = 2**15
DRAWN = 2**16


class Outcomes(NamedTuple):
    """Of B runs of n observers."""

    truth: Ints
    first_choices: Ints
    """[B, n]: what each sent after the first block."""
    decisions: Ints
    """[B, n], -1 if undecided."""
    rounds: Ints
    """Until the last has decided."""
    bits: Floats
    false_agreement: Bools
    """Whether one stopped in a round in which their choices differed."""

    @property
    def wrong(self) -> Bools:
        """Whether any observer decided wrongly."""
        return ((self.decisions >= 0) & (self.decisions != self.truth[:, None])).any(axis=1)


class Blocks:
    """Each block's log-likelihoods in some runs. They are drawn on first use, and kept for other rules."""

    def __init__(
        self, scenario: Scenario, length: int, trials: Ints, seed: int, purpose: str = "trials"
    ) -> None:
        self.length, setting = length, scenario.setting
        self.cast = simulated_cast(scenario, run_keys(seed, trials, purpose), {})
        self.sampler, self.groups = Sampler(setting, self.cast), setting.groups
        (chain,) = setting.chains.values()
        self.lanes = [list(_lanes(group, chain.transition)) for group in self.groups]
        self.filters = np.tile(chain.initial[:, None], (len(self.groups), 1, len(trials), 1))
        self.drawn = np.zeros(len(trials), np.int64)
        self.sums: list[Floats] = []

    def log_likelihood(self, block: int, runs: Ints) -> Floats:
        """[rows, n, m] for the block of this number, from 0. Each run's blocks must be asked for in order."""
        if block == len(self.sums):
            self.sums.append(np.empty((len(self.drawn), *self.filters.shape[:2])))
        fresh, most = runs[self.drawn[runs] == block], DRAWN // self.length
        for start in range(0, len(fresh), most):
            self._draw(block, fresh[start : start + most])
        self.drawn[fresh] += 1
        return self.sums[block][runs]

    def _draw(self, block: int, runs: Ints) -> None:
        bounds, filters = np.arange(len(runs) + 1) * self.length, self.filters.take(runs, axis=2)
        totals = np.zeros(filters.shape[:3])
        drawn = self.sampler.draw(self.groups, runs, block * self.length + 1, self.length)
        for observer, (_, readings) in enumerate(drawn):
            symbols = readings.astype(np.int64).ravel()
            for hypothesis, lanes in enumerate(self.lanes[observer]):
                lanes.accumulate(symbols, bounds, filters[observer, hypothesis], totals[observer, hypothesis])
        self.filters[:, :, runs], self.sums[block][runs] = filters, totals.transpose(2, 0, 1)


def _lanes(group: Group, transitions: Floats) -> Iterator[Lanes]:
    assert isinstance(group.model, CategoricalModel)
    tables = np.split(group.model.log_table, len(transitions), axis=1)
    for transition, table in zip(transitions, tables, strict=True):
        lanes = Lanes(transition, len(table))
        lanes.load(table.copy(), densities=False)
        yield lanes


def play(scenario: Scenario, blocks: Blocks) -> Outcomes:
    """Run the scenario's rule and channel on these readings, until all decide or its steps run out."""
    job, length = Job(scenario, scenario.simulation.steps), blocks.length
    batch, runs = Batch(job, blocks.cast), np.arange(len(blocks.drawn))
    (state,), false_agreement = batch.states, np.zeros(len(runs), bool)
    first_choices = np.full_like(state.decision, -1)
    for block in range((scenario.simulation.steps - 1) // length):
        sums, end = blocks.log_likelihood(block, runs), (block + 1) * length
        steps = np.zeros((1, len(runs), 2, *sums.shape[1:]))
        steps[0, :, 0] = sums
        batch.advance(runs, end, np.full(len(runs), 2), steps, stops=True)
        choices = own_choices(state.notes[runs])
        first_choices = first_choices if block else choices
        stopped = (state.decided_at[runs] == end + 1).any(axis=1)
        false_agreement[runs] |= stopped & (choices != choices[:, :1]).any(axis=1)
        runs = runs[state.waiting[runs] > 0]
        if not len(runs):
            break
    hypotheses = (array.astype(np.int8) for array in (blocks.cast.truth[:, 0], first_choices, state.decision))
    truth, first_choices, decisions = hypotheses
    return Outcomes(truth, first_choices, decisions, state.steps // length, batch.bits(), false_agreement)


def play_all(scenarios: list[Scenario], trials: int, seed: int) -> list[Outcomes]:
    """The same runs under scenarios that differ only in rule and channel."""
    lengths, played = {scenario.rule.block for scenario in scenarios}, []
    for start in range(0, trials, BATCH):
        runs = np.arange(start, min(start + BATCH, trials))
        drawn = {length: Blocks(scenarios[0], length, runs, seed) for length in lengths}
        played.append([play(scenario, drawn[scenario.rule.block]) for scenario in scenarios])
    return [Outcomes(*map(np.concatenate, zip(*parts, strict=True))) for parts in zip(*played, strict=True)]
