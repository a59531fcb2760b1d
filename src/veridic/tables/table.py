"""A wide table with one row per step, read in batches."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING

from veridic.errors import InputError
from veridic.tables.batch import Batch

if TYPE_CHECKING:
    from veridic.tables.sheet import Layout
    from veridic.tables.where import Condition


class Table:
    """What `open_table` returns. `name` is for messages."""

    def __init__(self, name: str, layout: Layout, where: Sequence[Condition] = ()) -> None:
        self.name = name
        self.columns = list(layout.columns)
        self._layout = layout
        self._where = where
        self._numeric: dict[str, bool] = {}

    def find(self, name: str) -> str | None:
        """The column that `name` means, ignoring padding and letter case unless that is ambiguous."""
        return self._layout.find(name)

    def require(self, name: str) -> str:
        """As `find`, but an absent column is an error that suggests the nearest one."""
        return self._layout.require(name)

    def batches(
        self, numbers: Sequence[str], texts: Sequence[str], rows: int = 65536, *, keep: Collection[str] = ()
    ) -> Iterator[Batch]:
        """Stream the named columns from the start, at most `rows` steps at a time.

        `keep` lists symbols that stay text although they spell a missing value, such as "NA".
        """
        from veridic.tables.cells import to_batch
        from veridic.tables.where import check_conditions

        actual = {name: self.require(name) for name in (*numbers, *texts)}

        def stream() -> Iterator[Batch]:
            empty = True
            for chunk in self._layout.chunks(list(dict.fromkeys(actual.values()))):
                for start in range(0, len(chunk), rows):
                    empty = False
                    yield to_batch(chunk.slice(start, rows), numbers, texts, actual, keep)
            check_conditions(self.name, self._where, empty)
            if empty:
                raise InputError(f"{self.name}: the table is empty: it has a header but no rows")

        return stream()

    def is_numeric(self, name: str) -> bool:
        """Whether most readings of the column are numbers.

        A stray word does not turn a column of numbers into symbols: reading it reports the cell.
        """
        from veridic.tables.cells import numeric_columns

        column = self.require(name)
        if column not in self._numeric:
            # One pass settles every column, since callers ask about most of them.
            columns = self._layout.readable(column)
            self._numeric |= numeric_columns(self._layout.chunks(columns), columns)
        return self._numeric[column]
