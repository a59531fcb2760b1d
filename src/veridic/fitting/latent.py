"""Expectation-maximisation for mixtures and hidden chains, under all hypotheses at once."""

from dataclasses import dataclass

import numpy as np

from veridic.arrays import Floats, Ints
from veridic.compiled import kernel
from veridic.fitting.episodes import Episodes, positions
from veridic.fitting.estimates import scatter, shrunk, symbol_counts, symbol_probabilities, weighted_mean
from veridic.hmm.densities import gaussian

# Chains are learnt from pieces of at most this many steps.
PIECE = 50
# Rounds stop at this gain in nats per reading, or once they have visited this many cells.
TOLERANCE = 1e-4
CELLS = 2_500_000
ROUNDS = (6, 100)
SHRINKAGE = 0.05
STAY = 0.8


@dataclass
class Latent:
    """Parameters by hypothesis and state, in standard units."""

    shares: Floats
    transition: Floats
    means: Floats
    covariances: Floats
    probabilities: list[Floats]
    """One table per column of text."""


def fit_latent(
    numbers: Floats, codes: Floats, symbols: list[int], episodes: Episodes, states: int, chained: bool
) -> Latent:
    """Fit `states` laws per hypothesis to standard numbers [N, d] and symbols [N, len(symbols)]."""
    count, width = len(episodes.hypotheses), numbers.shape[1]
    labels = episodes.per_row(episodes.labels)
    members = [np.flatnonzero(labels == label) for label in range(count)]
    class_means = weighted_mean(numbers, np.eye(count)[labels])
    residuals = numbers - class_means[labels]
    pooled = scatter(residuals)
    model = Latent(
        np.empty((count, states)),
        np.tile(STAY * np.eye(states) + (1 - STAY) / states, (count, 1, 1)),
        np.empty((count, states, width)),
        np.empty((count, states, width, width)),
        [np.empty((count, states, size)) for size in symbols],
    )
    posterior = np.empty((len(labels), states))
    for rows in members:
        posterior[rows] = _first_guess(residuals[rows] if width else codes[rows], states)

    def maximise() -> None:
        for label, rows in enumerate(members):
            weights, own = posterior[rows], numbers[rows]
            mass = weights.sum(axis=0)
            model.shares[label] = (mass + 1) / (mass + 1).sum()
            model.means[label] = weighted_mean(own, weights, class_means[label])
            for state in range(states if width else 0):
                trust = mass[state] / (mass[state] + 2 * width)
                spread = scatter(own - model.means[label, state], weights[:, state])
                blend = trust * spread + (1 - trust) * pooled
                model.covariances[label, state] = shrunk(blend, blend, SHRINKAGE)
        for table, column, size in zip(model.probabilities, codes.T, symbols, strict=True):
            counts = np.vstack([symbol_counts(column[rows], size, posterior[rows]) for rows in members])
            table[:] = symbol_probabilities(counts).reshape(table.shape)

    def log_emissions() -> Floats:
        out = np.zeros_like(posterior)
        for label, rows in enumerate(members if width else ()):
            out[rows] = gaussian(numbers[rows], model.means[label], model.covariances[label])
        for table, column in zip(model.probabilities, codes.T, strict=True):
            present = ~np.isnan(column)
            out[present] += np.log(table[labels[present], :, column[present].astype(int)])
        return out

    smoother = Smoother(episodes) if chained else None
    previous = -np.inf
    for _ in range(np.clip(CELLS // (len(labels) * (width + len(symbols))), *ROUNDS)):
        maximise()
        logs = log_emissions()
        peaks = logs.max(axis=1, keepdims=True)
        emissions = np.exp(logs - peaks)
        if smoother:
            posterior[:], model.transition, evidence = smoother(model.shares, model.transition, emissions)
        else:
            joint = emissions * model.shares[labels]
            totals = joint.sum(axis=1, keepdims=True)
            posterior[:], evidence = joint / totals, np.log(totals).sum()
        fit = (evidence + peaks.sum()) / len(labels)
        if abs(fit - previous) < TOLERANCE:
            break
        previous = fit
    maximise()
    return model


def _first_guess(values: Floats, states: int) -> Floats:
    """Soft slices of equal size along the direction in which the readings vary most."""
    direction = np.linalg.eigh(scatter(values))[1][:, -1]
    direction *= np.sign(direction[np.abs(direction).argmax()])
    along = np.nan_to_num(values) @ direction
    ordered = np.sort(along)
    ranks = (np.searchsorted(ordered, along, "left") + np.searchsorted(ordered, along, "right")) / 2
    closeness = np.exp(-2 * (ranks[:, None] / len(along) * states - np.arange(states) - 0.5) ** 2)
    return closeness / closeness.sum(axis=1, keepdims=True)


class Smoother:
    """The forward-backward pass of Baum and Welch, over pieces of episodes."""

    def __init__(self, episodes: Episodes) -> None:
        begins = positions(episodes.lengths) % PIECE == 0
        self.bounds = np.r_[np.flatnonzero(begins), len(begins)]
        self.labels: Ints = episodes.per_row(episodes.labels)[begins].astype(np.int64)

    def __call__(
        self, initial: Floats, transition: Floats, emissions: Floats
    ) -> tuple[Floats, Floats, float]:
        """p(state | piece) [N, S], the transitions [m, S, S] that they imply, and the log-likelihood."""
        smoothed, totals = np.empty(emissions.shape), np.empty(len(emissions))
        counts, work = np.full(transition.shape, 0.5), np.empty((2, emissions.shape[1]))
        _smooth(self.bounds, self.labels, initial, transition, emissions, smoothed, totals, counts, work)
        return smoothed, counts / counts.sum(axis=2, keepdims=True), float(np.log(totals).sum())


@kernel
def _smooth(
    bounds: Ints,
    labels: Ints,
    initial: Floats,
    transition: Floats,
    emissions: Floats,
    laws: Floats,
    totals: Floats,
    counts: Floats,
    work: Floats,
) -> None:
    """`laws` takes each row's filter on the way forward, and its smoothed law on the way back."""
    states, backward, ahead = range(emissions.shape[1]), work[0], work[1]
    for piece, label in enumerate(labels):
        first, stop, matrix = bounds[piece], bounds[piece + 1], transition[label]
        for row in range(first, stop):
            totals[row] = 0.0
            for state in states:
                predicted = initial[label, state] if row == first else 0.0
                for before in range(0 if row == first else len(matrix)):
                    predicted += laws[row - 1, before] * matrix[before, state]
                laws[row, state] = predicted * emissions[row, state]
                totals[row] += laws[row, state]
            for state in states:
                laws[row, state] /= totals[row]
        for state in states:
            backward[state] = 1.0
        for row in range(stop - 1, first, -1):
            for state in states:
                ahead[state] = emissions[row, state] * backward[state] / totals[row]
            for before in states:
                backward[before] = 0.0
                for state in states:
                    move = matrix[before, state] * ahead[state]
                    backward[before] += move
                    counts[label, before, state] += laws[row - 1, before] * move
                laws[row - 1, before] *= backward[before]
