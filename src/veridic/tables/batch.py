"""Consecutive steps of a table, as NumPy arrays."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class Text(NamedTuple):
    """A text column: row r holds `labels[codes[r]]`, and is missing where the code is -1."""

    codes: NDArray[np.int64]
    labels: list[str]


@dataclass(frozen=True)
class Batch:
    """Columns keyed by the names that were asked for. A missing number is NaN."""

    numbers: dict[str, NDArray[np.float64]]
    texts: dict[str, Text]
    size: int
    locate: Callable[[int, str | None], str]

    def __len__(self) -> int:
        return self.size

    def place(self, row: int, column: str | None = None) -> str:
        """Where row `row` of this batch stands in its file, such as `log.csv, row 12, column gate`."""
        return self.locate(int(row), column)
