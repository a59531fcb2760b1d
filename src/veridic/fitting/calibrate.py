"""Set the ledger's levels from episodes scored out of group, under the worst liars."""

import math
from copy import copy
from dataclasses import dataclass
from itertools import product

import numpy as np

from veridic.arrays import Bools, Floats, Ints
from veridic.fitting.conformal import level
from veridic.fitting.statistics import Records

# The bounds tried on a member's term, in nats after tempering.
FLOORS = (0.25, 1.0, 3.0)
CAPS = (2.0, 4.0, 8.0, math.inf)
# The parts of the error tried for the tests that rest on one honest agent's evidence.
WITNESS_SHARES = (0.1, 0.5, 0.9, 0.0)
# Those tests err with no liar, and on one sensor's quirk, so a large part must earn its place.
SHARE_COST = 0.2
# The share of episodes in which an honest agent may be suspected.
FALSE_SUSPICION = 0.05
# Shapes are compared on evenly spaced rows with about this many cells.
SEARCH_CELLS = 400_000


@dataclass(frozen=True)
class Shape:
    """The constants of the tests, and each episode's statistics against its true label under them."""

    floor: float
    cap: float
    share: float
    team: Floats
    own: Floats

    def levels(self, error: float, units: Ints, among: Bools | slice = slice(None)) -> tuple[float, float]:
        """The witness level and the team level. Episodes that the first loses count against the second."""
        own, units = self.own[among], units[among]
        witness = level(own, units, self.share * error)
        spent = np.where(own >= witness, np.inf, self.team[among])
        return witness, level(spent, units, error, fitted=1 + (witness < math.inf))

    def loses(self, witness: float, team: float) -> Bools:
        """In which episodes the worst liars could get the truth ruled out."""
        return (self.own >= witness) | (self.team >= team)


class Forecast:
    """A quick estimate of how often agents decide, with the leading hypothesis as the only rival."""

    def __init__(self, records: Records) -> None:
        cells = records.likelihoods[0].size or 1
        ends, inner = (
            rows[:: -(-len(rows) * cells // SEARCH_CELLS)]
            for rows in (records.ends, np.arange(len(records.labels)))
        )
        rows, self.ends = np.concatenate([ends, inner]), len(ends)
        self.records, self.peaks = records, records.peaks[rows]
        self.ratios = -records.against(records.likelihoods.sum(axis=1).argmax(axis=1))[rows]

    def decided(self, shape: Shape, levels: tuple[float, float], silent: Ints) -> Bools:
        """Whether each member [rows, members] has decided, where the `silent` ones say nothing."""
        ratios, alone = self.ratios.copy(), self.peaks >= levels[0]
        ratios[:, :, silent], alone[:, silent] = -np.inf, False
        together = self.records.team(ratios, shape.floor, shape.cap) >= levels[1]
        together |= alone.sum(axis=1) > self.records.faults
        return np.delete((~(alone | together[:, None])).sum(axis=2) <= 1, silent, axis=1)

    def decided_in_the_end(self, shape: Shape, levels: tuple[float, float]) -> float:
        decided = self.decided(shape, levels, np.empty(0, int))[: self.ends]
        return float(decided.mean()) if decided.size else 0.0

    def without(self, member: int) -> "Forecast":
        """The same at the episodes' ends, had this member's readings been missing."""
        other = copy(self)
        other.peaks, other.ratios = self.peaks[: self.ends].copy(), self.ratios[: self.ends].copy()
        other.peaks[:, member], other.ratios[:, :, member] = 0.0, 0.0
        return other

    def merit(self, shape: Shape, levels: tuple[float, float], strongest: Ints) -> float:
        """Mostly the share decided in the end; also how early, and how often without the `strongest`."""
        shares = [self.decided(shape, levels, silent) for silent in (strongest[:0], strongest)]
        full, reduced = (s[: self.ends].mean() + s[self.ends :].mean() / 4 if s.size else 0.0 for s in shares)
        return float(2 * full + reduced)


def calibrate(records: Records, units: Ints, error: float, strongest: Ints) -> Shape:
    """The shape that decides most at this error. `units` [E] says which episodes err together."""
    worst, own, forecast = records.under_worst_liars(), records.own_against_truth(), Forecast(records)
    merits: list[tuple[float, Shape]] = []
    for floor, cap in product(FLOORS, CAPS):
        team = records.per_episode(records.team(worst, floor, cap).max(axis=1))
        tried: set[tuple[float, float]] = set()
        for share in WITNESS_SHARES:
            shape = Shape(floor, cap, share, team, own)
            levels = shape.levels(error, units)
            # Agents that hear from few others need a witness level, so doing without is a last resort.
            if levels not in tried and (share or all(math.isinf(pair[1]) for pair in tried)):
                tried.add(levels)
                merits.append((forecast.merit(shape, levels, strongest) - SHARE_COST * share, shape))
    return max(merits, key=lambda entry: entry[0])[1]


def suspect_level(own: Floats, units: Ints) -> float:
    """The evidence against a decision at which its holder is suspected."""
    return level(own, units, max(FALSE_SUSPICION, 1 / (len(own) + 1)))
