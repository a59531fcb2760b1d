"""Normal scores: each number replaced by the normal quantile of its rank among training readings."""

from statistics import NormalDist
from typing import Any

import numpy as np

from veridic.arrays import Floats
from veridic.context import numbers
from veridic.errors import InputError, at


class Ranks:
    """The map that `quantiles` defines, or the identity without them.

    Row j lists the quantiles of column j at the levels (k + ½) / K. Between them the map is linear, and
    beyond them constant, so an outlier counts for no more than an extreme training reading.
    """

    def __init__(self, quantiles: Any, columns: int) -> None:
        self.maps: list[tuple[Floats, Floats]] = []
        if quantiles is None:
            return
        with at("quantiles"):
            try:
                count = len(quantiles[0])
            except (TypeError, LookupError):
                raise InputError("expected a list of numbers per column") from None
            table = numbers(quantiles, (columns, count))
            if count < 2 or (np.diff(table) < 0).any():
                raise InputError("each row must hold two or more numbers, in rising order")
        scores = np.array([NormalDist().inv_cdf((level + 0.5) / count) for level in range(count)])
        for row in table:
            knots, tied = np.unique(row, return_inverse=True)
            self.maps.append((knots, np.bincount(tied, scores) / np.bincount(tied)))

    def scores(self, readings: Floats) -> Floats:
        """The normal scores [N, columns]. Gaps stay gaps."""
        return self._through(readings, self.maps)

    def readings(self, scores: Floats) -> Floats:
        """The inverse of `scores`."""
        return self._through(scores, [(values, knots) for knots, values in self.maps])

    @staticmethod
    def _through(values: Floats, maps: list[tuple[Floats, Floats]]) -> Floats:
        if not maps:
            return values
        mapped = np.column_stack(
            [np.interp(column, *pair) for column, pair in zip(values.T, maps, strict=True)]
        )
        # With a single knot, interpolation turns NaN into a number.
        return np.where(np.isnan(values), np.nan, mapped)
