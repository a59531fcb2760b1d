"""What formats and layouts have in common: cells in chunks that remember where they came from."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from veridic.errors import InputError, at, unknown
from veridic.tables.symbols import find_name

# The row number that an editor shows. Names are stripped, so no user's column begins with a space.
ROW = " row"


def place(name: str, row: int, column: str | None = None) -> str:
    return f"{name}, row {row}" + (f", column {column}" if column else "")


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of raw cells."""

    frame: pl.DataFrame
    locate: Callable[[int, str | None], str]
    # The decimal marks that the rest of a column's file is seen to use.
    marks: Callable[[str], str]

    def __len__(self) -> int:
        return self.frame.height

    def slice(self, start: int, length: int) -> Chunk:
        frame = self.frame.slice(start, length)
        return replace(self, frame=frame, locate=lambda row, column: self.locate(start + row, column))

    def filter(self, mask: pl.Series) -> Chunk:
        kept = np.flatnonzero(mask.to_numpy())
        frame = self.frame.filter(mask)
        return replace(self, frame=frame, locate=lambda row, column: self.locate(int(kept[row]), column))


class Layout(ABC):
    """Named columns that can be streamed any number of times."""

    name: str
    # The file's name without its folder and suffixes.
    stem: str
    columns: list[str]

    @abstractmethod
    def chunks(self, columns: Sequence[str]) -> Iterator[Chunk]:
        """Every row of `columns`, which are distinct and spelled as `find` returns them."""

    def find(self, name: str) -> str | None:
        return find_name(name, self.columns)

    def require(self, name: str) -> str:
        column = self.find(name)
        if column is None:
            with at(self.name):
                raise unknown("column", name, self.columns)
        return column

    def readable(self, column: str) -> list[str]:
        """`column`, and the others that can be read along with it at no risk of an error."""
        return [column]


class Sheet(Layout):
    """One file or frame, as it stands."""

    def __init__(self, name: str, header: Sequence[str], marks: str = "") -> None:
        self.name = name
        self.stem = name
        self.marks = marks
        names = [cell.strip() for cell in header]
        self._counts = Counter(names)
        self._positions = {column: index for index, column in enumerate(names) if column}
        self.columns = list(self._positions)

    @abstractmethod
    def frames(self, positions: dict[str, int]) -> Iterator[pl.DataFrame]:
        """The columns at these positions under these names, and `ROW`."""

    def chunks(self, columns: Sequence[str]) -> Iterator[Chunk]:
        for column in columns:
            if self._counts[column] > 1:
                count = self._counts[column]
                raise InputError(f"{self.name}: {count} columns are named {column!r}; rename all but one")
        for frame in self.frames({column: self._positions[column] for column in columns}):
            if frame.height:
                yield self._chunk(frame)

    def readable(self, column: str) -> list[str]:
        return [name for name in self.columns if self._counts[name] == 1 or name == column]

    def _chunk(self, frame: pl.DataFrame) -> Chunk:
        rows = frame[ROW]
        return Chunk(frame, lambda row, column: place(self.name, rows[row], column), lambda _: self.marks)


def numbered(frame: pl.DataFrame, first: int, height: int) -> pl.DataFrame:
    """`frame`, which may have no columns, with `ROW` counting from `first`."""
    return pl.DataFrame([*frame.get_columns(), pl.Series(ROW, np.arange(first, first + height))])
