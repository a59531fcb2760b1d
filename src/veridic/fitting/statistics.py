"""The ledger's statistics on recorded episodes, computed by the ledger's own functions."""

import numpy as np

from veridic.arrays import Floats, Ints
from veridic.compiled import kernel
from veridic.fitting.episodes import Episodes, positions
from veridic.rules.ledger import Ledger
from veridic.rules.ledger.calibrated import trimmed_sum
from veridic.rules.ledger.evidence import raise_peak
from veridic.rules.ledger.state import Setup
from veridic.rules.logs import accumulate, copy, fill
from veridic.rules.team import Team


@kernel
def _records(setup: Setup, evidence: Floats, lengths: Ints, kept: Ints, work: Floats, out: Floats) -> None:
    """Write each agent's log-likelihoods and running maxima to out[:, kept[row]], where that is not -1."""
    likelihood, peak, scratch = work[0], work[1], work[2]
    for agent in range(evidence.shape[1]):
        first = 0
        for length in lengths:
            fill(likelihood, 0.0)
            fill(peak, 0.0)
            for row in range(first, first + length):
                accumulate(likelihood, evidence[row, agent])
                raise_peak(setup, agent, likelihood, peak, scratch)
                if kept[row] >= 0:
                    copy(likelihood, out[0, kept[row], agent])
                    copy(peak, out[1, kept[row], agent])
            first += length


@kernel
def _trimmed_sums(ratios: Floats, floor: float, cap: float, highest: Floats, out: Floats) -> None:
    for row in range(len(ratios)):
        out[row] = trimmed_sum(ratios[row], floor, cap, highest)


class Records:
    """What the members would sign at each checkpoint and at the end of each episode: K rows in all."""

    def __init__(self, team: Team, evidence: Floats, episodes: Episodes) -> None:
        setup, self.faults, self.episodes = Ledger().setup(team), team.faults, episodes
        self.members = len(team.members)
        steps = positions(episodes.lengths) + 1
        signs = np.isin(steps, setup.checkpoints) | (steps == episodes.per_row(episodes.lengths))
        counts = np.add.reduceat(signs, episodes.starts, dtype=int)
        self.starts, self.ends = counts.cumsum() - counts, counts.cumsum() - 1
        self.labels = episodes.labels.repeat(counts)
        out = np.empty((2, len(self.labels), *evidence.shape[1:]))
        kept = np.where(signs, signs.cumsum() - 1, -1)
        _records(setup, evidence, episodes.lengths, kept, np.empty((3, team.hypotheses)), out)
        self.likelihoods, self.peaks = out[:, :, team.members]
        """[K, members, m] each."""

    def against(self, hypotheses: Ints) -> Floats:
        """Each member's log-ratio [K, m, members] of every hypothesis to the one [K] given for the row."""
        given = np.take_along_axis(self.likelihoods, hypotheses[:, None, None], axis=2)
        return np.ascontiguousarray((self.likelihoods - given).swapaxes(1, 2))

    def team(self, ratios: Floats, floor: float, cap: float) -> Floats:
        """The team statistic [...] of log-ratios [..., members]."""
        out = np.empty(ratios.shape[:-1])
        rows = np.ascontiguousarray(ratios).reshape(out.size, ratios.shape[-1])
        _trimmed_sums(rows, floor, cap, np.empty(self.faults), out.reshape(-1))
        return out

    def under_worst_liars(self) -> Floats:
        """Log-ratios [K, m, members] to the truth, where liars replace the f members that most support it."""
        ratios = np.sort(self.against(self.labels), axis=2)
        ratios[:, :, : self.faults] = np.inf
        ratios[np.arange(len(ratios)), self.labels] = -np.inf
        return ratios

    def per_episode(self, values: Floats) -> Floats:
        """The greatest of values [K, ...] in each episode."""
        return np.maximum.reduceat(values, self.starts)

    def own_against_truth(self) -> Floats:
        """Per episode, the most evidence that any one member holds against the truth.

        Liars supply f witnesses, so this is the witness test's statistic too.
        """
        return self.peaks[self.ends, :, self.episodes.labels].max(axis=1, initial=0.0)
