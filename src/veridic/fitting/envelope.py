"""Measure how far readings stray from the training data when they come from a new group."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from veridic.arrays import Floats, Ints
from veridic.fitting.episodes import Episodes, positions
from veridic.fitting.readings import Readings
from veridic.running.watchers import Streaks
from veridic.sensors.envelope import Envelope, bend, distance, magnitude

STREAK = 10
# A hypothesis's variance takes this share from the pooled one, since a new group varies more.
POOLED_SHARE = 0.3
UNUSUAL_SHARE = 0.05
OUTLYING_SHARE = 0.001
FAR_MARGIN = 1.5
# For the limits that are set by the most extreme training reading.
MARGIN = 3
# The chance at each step that independent readings like those of training pass `unusual`.
FALSE_ALARM = 1e-8


def fit_envelope(readings: Readings, episodes: Episodes, folds: Ints) -> Envelope:
    """`folds` gives each episode's fold. Every limit on distance is measured out of fold."""
    streak = int(min(STREAK, np.median(episodes.lengths)))
    numbers = readings.values[:, : readings.numeric]
    limits = _distance_limits(numbers, episodes, folds, streak) if readings.numeric else {}
    columns = readings.columns[: readings.numeric] if limits else []
    return Envelope(steps=streak, columns=columns, repeats=_most_repeats(readings.values, episodes), **limits)


def _most_repeats(values: Floats, episodes: Episodes) -> int:
    """0 if a sensor held still for a whole episode, which leaves its longest pause unknown."""
    # Windows that follow one another in the log continue one another's streaks.
    apart = np.append(True, episodes.first_rows[1:] != (episodes.first_rows + episodes.lengths)[:-1])
    begins = apart if episodes.windowed else np.ones(len(episodes), bool)
    lengths = np.add.reduceat(episodes.lengths, np.flatnonzero(begins))
    longest = int(Streaks().count(values[:, None], positions(lengths) + 1).max())
    # A slow, coarse sensor pauses for far longer on a quiet day than it did in training.
    return 0 if longest >= np.median(lengths) else max(STREAK, MARGIN * longest, longest**2 // 2)


def _distance_limits(numbers: Floats, episodes: Episodes, folds: Ints, streak: int) -> dict[str, Any]:
    labels, held_out = episodes.per_row(episodes.labels), episodes.per_row(folds)
    knee = np.array([_knee(column[~np.isnan(column)]) for column in numbers.T])
    bent = bend(numbers, knee)
    distances = np.full(len(numbers), np.nan)
    for fold in np.unique(folds):
        rows = held_out == fold
        if not rows.all():
            distances[rows] = distance(bent[rows], *_moments(bent[~rows], labels[~rows]))
    sustained = _sustained(distances, episodes, streak)
    if not len(sustained):
        return {}
    by_chance = np.nanquantile(distances, 1 - FALSE_ALARM ** (1 / streak))
    # A reading within one spread of a hypothesis is never unusual.
    unusual = max(np.quantile(sustained, 1 - UNUSUAL_SHARE), by_chance, 1.0)
    far = FAR_MARGIN * max(sustained.max(), unusual)
    sizes = -_sustained(-magnitude(numbers), episodes, streak)
    mean, spread = _moments(bent, labels)
    low, high = np.nanquantile(numbers, [OUTLYING_SHARE, 1 - OUTLYING_SHARE], axis=0)
    # A column that is nearly always the same is judged by its extremes.
    reach = np.where(high > low, high - low, np.nanmax(numbers, axis=0) - np.nanmin(numbers, axis=0))
    return {
        "knee": knee.tolist(),
        "low": (low - reach).tolist(),
        "high": (high + reach).tolist(),
        "mean": mean.tolist(),
        "spread": spread.tolist(),
        "unusual": float(unusual),
        "far": float(far),
        "wild": float(MARGIN * max(np.nanmax(distances), far)),
        "faint": float(sizes.min() / MARGIN) if len(sizes) else 0.0,
    }


def _knee(column: Floats) -> float:
    """A quantity that is never negative varies in proportion to its size."""
    return float(np.quantile(column[column > 0], 0.02)) if column.min() >= 0 and column.max() > 0 else 0.0


def _moments(bent: Floats, labels: Ints) -> tuple[Floats, Floats]:
    """The mean and spread [hypotheses seen, d]. A column that one never shows takes the overall mean."""
    cells = np.ma.masked_invalid(bent)
    parts = [cells[labels == label] for label in np.unique(labels)]
    center = cells.mean(axis=0).filled(0)
    mean = np.array([part.mean(axis=0).filled(center) for part in parts])
    overall = cells.var(axis=0).filled(0)
    variance = np.array([part.var(axis=0).filled(overall) for part in parts])
    pooled = np.maximum(variance.mean(axis=0), np.where(overall > 0, 1e-6 * overall, 1))
    return mean, np.sqrt((1 - POOLED_SHARE) * variance + POOLED_SHARE * pooled)


def _sustained(values: Floats, episodes: Episodes, streak: int) -> Floats:
    """For each episode with enough readings, the highest level that `streak` of them in a row all reach."""
    present = ~np.isnan(values)
    values, owner = values[present], episodes.per_row(np.arange(len(episodes)))[present]
    highest = np.full(len(episodes), -np.inf)
    if len(values) >= streak:
        ends = owner[streak - 1 :]
        inside = ends == owner[: len(ends)]
        np.maximum.at(highest, ends[inside], sliding_window_view(values, streak).min(axis=1)[inside])
    return highest[highest > -np.inf]
