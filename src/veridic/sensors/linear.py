"""A linear classifier, kept as plain numbers."""

from collections.abc import Sequence
from typing import Any, ClassVar

import msgspec
import numpy as np

from veridic.arrays import Floats, Ints
from veridic.context import Context, distinct_names, numbers, per_hypothesis
from veridic.errors import InputError, at, unknown
from veridic.sensors.base import Model, Sensor, equal_rows
from veridic.sensors.ranks import Ranks

# Features stop here, so that a wild reading cannot overflow.
_FARTHEST = 1e150


class Linear(Sensor, frozen=True, kw_only=True):
    """Scores a hypothesis as bias + weights · (features - center), for classes of equal prior weight.

    The features are the columns of numbers, then an indicator per listed symbol. A gap, or a symbol that
    is not listed, sits at the center. A reading with nothing in it gives no evidence.
    """

    kind: ClassVar[str] = "linear"
    exact_by_default: ClassVar[bool] = False

    symbols: dict[str, list[str]] = msgspec.field(default_factory=dict)
    """The symbols of each column of text."""
    quantiles: Any = None
    """Per column of numbers, evenly spaced quantiles. With them, the features are normal scores."""
    center: Any = 0.0
    weights: Any
    bias: Any = 0.0

    def bind(self, context: Context) -> Model:
        if context.states:
            raise InputError("chain: a classifier scores hypotheses, so it cannot watch a chain")
        features = Features(column_symbols(self.columns, self.symbols), self.quantiles)
        with at("center"):
            center = numbers(self.center, (features.size,))
        weights = per_hypothesis("weights", self.weights, context.hypotheses, (features.size,))
        return LinearModel(features, center, weights, per_hypothesis("bias", self.bias, context.hypotheses))


def column_symbols(columns: list[str] | None, symbols: dict[str, list[str]]) -> list[list[str] | None]:
    """Per column, its symbols, or None for a column of numbers."""
    for column, listed in symbols.items():
        with at("symbols"):
            if column not in (columns or ()):
                raise unknown("column", column, columns) if columns else InputError("needs the key 'columns'")
            if not distinct_names(column, listed):
                raise InputError(f"{column}: the list is empty")
    return [symbols.get(column) for column in columns or [""]]


class Features:
    """Turns readings into the features of `Linear`."""

    def __init__(self, symbols: Sequence[Sequence[str] | None], quantiles: Any) -> None:
        self.symbols = symbols
        self.numeric = [column for column, listed in enumerate(symbols) if listed is None]
        self.ranks = Ranks(quantiles, len(self.numeric))
        self.size = sum(1 if listed is None else len(listed) for listed in symbols)

    def __call__(self, readings: Floats) -> Floats:
        """Features [N, size], NaN where the column is missing."""
        blocks = [self.ranks.scores(readings[:, self.numeric])]
        for codes, listed in zip(readings.T[:, :, None], self.symbols, strict=True):
            if listed is not None:
                blocks.append(np.where(np.isnan(codes), np.nan, codes == np.arange(len(listed))))
        return np.hstack(blocks)


class LinearModel(Model):
    can_sample = False
    open_symbols = True

    def __init__(self, features: Features, center: Floats, weights: Floats, bias: Floats) -> None:
        self.features, self.center, self.weights, self.bias = features, center, weights, bias
        self.laws, self.symbols = len(weights), features.symbols

    def log_likelihood(self, readings: Floats, steps: Ints) -> Floats:
        offsets = np.nan_to_num(self.features(readings) - self.center).clip(-_FARTHEST, _FARTHEST)
        # Unlike a BLAS product, einsum gives a row the same bits whatever the batch.
        scores = np.einsum("nf,hf->nh", np.ascontiguousarray(offsets), self.weights) + self.bias
        scores -= scores.max(axis=1, keepdims=True)
        scores[np.isnan(readings).all(axis=1)] = 0.0
        return scores

    def law_classes(self) -> Ints:
        return equal_rows(self.weights, self.bias)
