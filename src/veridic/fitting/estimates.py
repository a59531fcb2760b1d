"""Estimates that every family of models shares. Gaps are NaN throughout."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from veridic.arrays import Floats, Ints
from veridic.sensors.ranks import Ranks

QUANTILES = 33
# Added to every variance, in units of the column's own, so that no law is a point.
LEAST_VARIANCE = 1e-4
# Added to each symbol's count, so that one never seen under a hypothesis does not rule it out.
PSEUDO_COUNT = 0.5


def rounded(values: Floats, digits: int = 7) -> Floats:
    """`values` to so many significant digits, which keeps saved scenarios short."""
    with np.errstate(all="ignore"):
        scale = 10.0 ** (digits - 1 - np.floor(np.log10(np.abs(values))))
        return np.where((scale >= 1) & (scale < 1e22), np.round(values * scale) / scale, values)


def by_name(hypotheses: Sequence[str], rows: Floats) -> dict[str, Any]:
    """A parameter as a scenario holds it."""
    return dict(zip(hypotheses, rows, strict=True))


def _filled(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """`values` [N, d] with 0 in the gaps, and the weight [L, d] of the cells that are present."""
    gaps = np.isnan(values)
    if not gaps.any():
        return values, weights.sum(axis=0)[:, None].repeat(values.shape[1], axis=1)
    return np.where(gaps, 0.0, values), weights.T @ ~gaps


def weighted_mean(values: Floats, weights: Floats, fallback: Floats | float = 0.0) -> Floats:
    """The means [L, d] of values [N, d] under each column of weights [N, L]; `fallback` where there is none."""
    filled, mass = _filled(values, weights)
    return np.where(mass > 1e-9, weights.T @ filled / np.maximum(mass, 1e-9), fallback)


def scatter(residuals: Floats, weights: Floats | None = None) -> Floats:
    """The second moments [d, d]. Gaps weaken the correlations, which keeps the matrix positive."""
    weights = np.ones(len(residuals)) if weights is None else weights
    filled, mass = _filled(residuals, weights[:, None])
    root_mass = np.sqrt(np.maximum(mass, 1e-9))
    moments = (filled.T * weights) @ filled / np.outer(root_mass, root_mass)
    return (moments + moments.T) / 2


def shrunk(covariance: Floats, pooled: Floats, shrinkage: float) -> Floats:
    """`covariance` pulled toward the sphere that has the mean variance of `pooled`."""
    sphere = shrinkage * np.trace(pooled) / len(pooled) + LEAST_VARIANCE
    return (1 - shrinkage) * covariance + sphere * np.eye(len(pooled))


def symbol_counts(codes: Floats, symbols: int, weights: Floats) -> Floats:
    """The weighted counts [L, symbols] of codes [N] under each column of weights [N, L]."""
    present = ~np.isnan(codes)
    seen = codes[present].astype(int)
    return np.array([np.bincount(seen, column, symbols) for column in weights[present].T])


def symbol_probabilities(counts: Floats) -> Floats:
    """Counts [L, symbols] as probabilities, smoothed toward the symbols' overall shares.

    So a symbol that no law has seen is about as likely under each, whatever their numbers of readings.
    """
    overall = (counts.sum(axis=0) + PSEUDO_COUNT) / (counts.sum() + PSEUDO_COUNT * counts.shape[1])
    smoothed = counts + PSEUDO_COUNT * counts.shape[1] * overall
    return smoothed / smoothed.sum(axis=1, keepdims=True)


def indicators(labels: Ints, count: int) -> Floats:
    return np.eye(count)[labels]


def quantiles_of(values: Floats) -> Floats:
    """The `quantiles` [d, K] that map columns [N, d] to their normal scores."""
    levels = (np.arange(QUANTILES) + 0.5) / QUANTILES
    seen = (np.sort(column[~np.isnan(column)]) for column in values.T)
    return np.array(
        [column[(levels * len(column)).astype(int)] if len(column) else 0 * levels for column in seen]
    )


class Standard:
    """Columns with mean 0 and variance 1, of the numbers themselves or of their normal scores."""

    def __init__(self, values: Floats, ranks: bool) -> None:
        self.quantiles = quantiles_of(values) if ranks and values.shape[1] else None
        values = Ranks(self.quantiles, values.shape[1]).scores(values)
        everything = np.ones((len(values), 1))
        self.center = weighted_mean(values, everything)[0]
        spread = np.sqrt(weighted_mean((values - self.center) ** 2, everything)[0])
        self.scale = np.where(spread > 1e-13 * np.abs(self.center), spread, 1.0)
        self.values = (values - self.center) / self.scale

    def means(self, means: Floats) -> Floats:
        """Standard means in the columns' own units."""
        lost_digits = np.log10(1 + np.abs(self.center / self.scale).max())
        return rounded(means * self.scale + self.center, 7 + int(lost_digits))

    def covariances(self, covariances: Floats) -> Floats:
        """Standard covariances in the columns' own units."""
        return rounded(covariances * np.outer(self.scale, self.scale), 8)
