"""Whole sequences through the forward filter, when only each one's total is wanted.

That needs no logarithm and no division per reading: several sequences advance side by side
in *lanes*, unnormalised, until an entry nears underflow. A step that rescaling cannot make
safe goes to `forward.step`, so the answer is as exact as the streaming filter's.
"""

import math

import numpy as np

from veridic.arrays import Floats, Ints
from veridic.compiled import inlined, kernel
from veridic.hmm.forward import LOG_TINY, RELIABLE, step
from veridic.hmm.vector import NARROW, Tile, aligned_zeros, as_panels, exp, propagate, zero_or_above


class Lanes:
    """One chain, laid out for the lanes, with room for the likelihoods of `capacity` readings."""

    def __init__(self, transition: Floats, capacity: int) -> None:
        states = len(transition)
        padded = states + -states % (NARROW if states <= NARROW else 8 if states <= 32 else 16)
        widest = next(width for width in (32, 48, 24, 16, 8, NARROW) if padded % width == 0)
        # (lanes, width) for many sequences, then for those left over, to fit 16 registers.
        tiles = [(8, NARROW) if padded == NARROW else (6, 8), (1, widest)]
        self.transition = transition
        self.tiles = [
            (((0,) * width,) * lanes, as_panels(transition, width, padded)) for lanes, width in tiles
        ]
        self.table = aligned_zeros(capacity, padded)
        self.work = aligned_zeros(3 * tiles[0][0] * padded)

    def load(self, log_emissions: Floats, *, densities: bool) -> None:
        """Take log p(reading | state) [K, S]. `densities` may have any size, so each row is scaled to 1."""
        self.log_emissions = log_emissions
        table = self.table[: len(log_emissions)]
        self.peaks = np.empty(len(table) if densities else 0)
        if densities:
            _take_out_peaks(log_emissions, self.peaks, table)
        else:
            table[:, : len(self.transition)] = log_emissions
        _exponentiate(table.reshape(-1))
        # Where no step can take a reliable entry to underflow, a zero is a true zero.
        sparse = not densities and not (self.transition.all() and table.all())
        self.true_zeros = sparse and (
            log_emissions.min(where=log_emissions > -np.inf, initial=0.0)
            + math.log(self.transition.min(where=self.transition > 0, initial=1.0))
            > LOG_TINY - math.log(RELIABLE)
        )

    def accumulate(self, rows: Ints, bounds: Ints, predicted: Floats, totals: Floats) -> None:
        """Add the log-likelihood of each of n sequences, or of its next part, to `totals` [n].

        rows: which of the loaded rows each reading is; not checked.
        bounds: [n + 1]. Sequence i is rows[bounds[i] : bounds[i + 1]].
        predicted: [n, S], the filters, as in `forward.step`; updated in place.
        """
        cursors, stops = bounds[:-1].copy(), bounds[1:]
        for tile, panels in self.tiles:
            if np.count_nonzero(cursors < stops) >= len(tile):
                _run_lanes(
                    tile,
                    (self.transition, self.log_emissions, panels, self.table, self.peaks),
                    bool(self.true_zeros),
                    (rows, cursors, stops, predicted, totals),
                    np.full((2, len(tile)), -1),
                    self.work[: 3 * len(tile) * self.table.shape[1]].reshape(3, len(tile), -1),
                    np.empty(2 * len(self.transition)),
                )


@inlined
def _larger(a: float, b: float) -> float:
    """One instruction, where `max` spends several on NaN."""
    return a if a > b else b


@kernel
def _take_out_peaks(log_emissions: Floats, peaks: Floats, table: Floats) -> None:
    """Fill `table` with each row less its largest entry, and `peaks` with those entries."""
    states = log_emissions.shape[1]
    last = states - 1
    if states <= NARROW:
        # Written out, since a loop over so few states costs more than its arithmetic.
        second, third = np.uint64(min(1, last)), np.uint64(min(2, last))
        for row in range(len(peaks)):
            source = log_emissions[row]
            a, b, c, d = source[0], source[second], source[third], source[np.uint64(last)]
            peak = peaks[row] = _larger(_larger(a, b), _larger(c, d))
            table[row, 0], table[row, 1], table[row, 2], table[row, 3] = (
                a - peak,
                b - peak,
                c - peak,
                d - peak,
            )
        return
    for row in range(len(peaks)):
        source, target = log_emissions[row], table[row]
        even, odd = source[0], source[last]
        for pair in range(states // 2):
            even, odd = _larger(even, source[2 * pair]), _larger(odd, source[2 * pair + 1])
        peak = peaks[row] = _larger(even, odd)
        for state in range(states):
            target[state] = source[state] - peak
        for state in range(states, len(target)):
            target[state] = 0.0


@kernel
def _exponentiate(values: Floats) -> None:
    for index in range(len(values)):
        values[index] = exp(values[index])


@kernel
def _run_lanes(
    tile: Tile,
    model: tuple[Floats, Floats, Floats, Floats, Floats],
    true_zeros: bool,
    sequences: tuple[Ints, Ints, Ints, Floats, Floats],
    lanes: Ints,
    work: Floats,
    scratch: Floats,
) -> None:
    """Advance the sequences until too few are left to fill every lane."""
    transition, log_emissions, panels, table, peaks = model
    rows, cursors, stops, predicted, totals = sequences
    held, places, laws = lanes[0], lanes[1], work[0]
    states, waiting = len(transition), 0
    while True:
        for lane in range(len(tile)):
            while held[lane] < 0:
                if waiting == len(cursors):
                    return
                if cursors[waiting] < stops[waiting]:
                    held[lane] = waiting
                waiting += 1
        steps, whole = len(rows), true_zeros
        for lane in range(len(tile)):
            sequence = held[lane]
            places[lane] = cursors[sequence]
            whole = whole and zero_or_above(predicted[sequence], RELIABLE)
            steps = min(steps, stops[sequence] - cursors[sequence])
            for state in range(states):
                laws[lane, state] = max(predicted[sequence, state], 0.0)
        made = propagate(tile, panels, table, rows, places, steps, RELIABLE, whole, work)
        for lane in range(len(tile)):
            sequence = held[lane]
            law = predicted[sequence]
            if made:
                mass = 0.0
                for state in range(states):
                    mass += laws[lane, state]
                for state in range(states):
                    law[state] = laws[lane, state] / mass
                evidence = math.log(mass)
                if len(peaks):
                    for row in rows[cursors[sequence] : cursors[sequence] + made]:
                        evidence += peaks[np.uint64(row)]
                totals[sequence] += evidence
                cursors[sequence] += made
            stuck = made == 0
            while stuck and cursors[sequence] < stops[sequence]:
                totals[sequence] += step(transition, law, log_emissions[rows[cursors[sequence]]], scratch)
                cursors[sequence] += 1
                stuck = False
                for state in range(states):
                    stuck |= law[state] < RELIABLE
                stuck = stuck and not (true_zeros and zero_or_above(law, RELIABLE))
            if cursors[sequence] == stops[sequence]:
                held[lane] = -1
