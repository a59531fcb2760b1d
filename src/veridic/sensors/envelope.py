"""The range of readings that a fitted sensor was trained on, whatever model scores them."""

import math

import msgspec
import numpy as np

from veridic.arrays import Floats
from veridic.errors import InputError


class Envelope(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """A limit that is left out is never passed."""

    steps: int
    """How many readings in a row must pass a limit."""
    columns: list[str] = []
    """The sensor's columns of numbers."""
    knee: list[float] = []
    """Per column, the size above which it is measured in logarithms; 0 for a column measured as it is."""
    low: list[float] = []
    high: list[float] = []
    """Per column, the values past which its units must have changed."""
    mean: list[list[float]] = []
    spread: list[list[float]] = []
    """Per hypothesis and column, on that scale."""
    unusual: float = math.inf
    """The distance that counts only if several agents pass it at once."""
    far: float = math.inf
    wild: float = math.inf
    """The distance that needs only a few readings."""
    faint: float = 0.0
    """The size of a reading below which its units must have changed."""
    repeats: int = 0
    """How many equal readings in a row mean that it is stuck."""

    def __post_init__(self) -> None:
        rows = [self.knee, self.low, self.high, *self.mean, *self.spread]
        if len(self.mean) != len(self.spread) or any(len(row) != len(self.columns) for row in rows):
            raise InputError(
                "knee, low, high, and each row of mean and of spread, must have one number per column"
            )
        if not np.isfinite(rows).all() or (np.array(self.spread) <= 0).any() or self.steps < 1:
            raise InputError("every number must be finite, and spread and steps positive")


def bend(values: Floats, knee: Floats) -> Floats:
    """Columns [..., d] on the envelope's scale."""
    return np.where(knee > 0, np.arcsinh(values / np.where(knee > 0, knee, 1)), values)


def distance(bent: Floats, mean: Floats, spread: Floats) -> Floats:
    """The mean count of spreads from readings [..., d] to the nearest hypothesis; NaN if all are missing."""
    present = ~np.isnan(bent)
    nearest = np.full(bent.shape[:-1], np.inf)
    for centre, width in zip(mean, spread, strict=True):
        np.minimum(nearest, np.where(present, np.abs(bent - centre), 0) @ (1 / width), out=nearest)
    counts = present.sum(axis=-1)
    return nearest / np.where(counts, counts, np.nan)


def magnitude(values: Floats) -> Floats:
    """The size of readings [..., d]; NaN if any column is missing."""
    return np.abs(values).sum(axis=-1)
