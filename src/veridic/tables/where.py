"""Keep the rows whose cells have given values, however those are spelled."""

from collections.abc import Iterator, Sequence

import polars as pl

from veridic.errors import InputError, listing
from veridic.tables.cells import as_text
from veridic.tables.sheet import Chunk, Layout
from veridic.tables.symbols import as_number, fold
from veridic.tables.times import Calendar, day_and_month, read_moments

_SHOWN = 8


class Condition:
    """One column's wanted values. It remembers which of them it has met, across files."""

    def __init__(self, column: str, values: Sequence[str]) -> None:
        self.column = column
        self.values = [str(value).strip() for value in ([values] if isinstance(values, str) else values)]
        self._met: set[str] = set()
        self._seen: dict[str, None] = {}
        text = pl.Series(self.values, dtype=pl.String)
        day_first, month_first = read_moments(text).rows(), read_moments(text, month_first=True).rows()
        fields = day_and_month(text)
        # The moment of each value that spells just one. The others, such as 01/02/2024, match as text.
        self._moments = {
            value: moment
            for value, first, second, (day, month) in zip(
                self.values, day_first, month_first, fields.rows(), strict=True
            )
            if day is None or day == month or max(day, month) > 12
            for moment in (first, second)
            if moment[:2] != (None, None)
        }

    @property
    def has_seen_rows(self) -> bool:
        return bool(self._seen)

    def holds(self, chunk: Chunk, column: str, calendar: Calendar) -> pl.Series:
        text = as_text(chunk.frame[column]).fill_null("")
        distinct = text.unique(maintain_order=True).to_list()
        if len(self._seen) <= _SHOWN:
            self._seen |= dict.fromkeys(distinct[: _SHOWN + 1])
        by_text = {fold(value): value for value in self.values}
        by_number = {number: value for value in self.values if (number := as_number(value)) is not None}
        wanted = []
        for cell in distinct:
            value = by_text.get(fold(cell))
            if value is None and by_number and (number := as_number(cell)) is not None:
                value = by_number.get(number)
            if value is not None:
                wanted.append(cell)
                self._met.add(value)
        mask = text.is_in(pl.Series(wanted, dtype=pl.String).implode())
        if self._moments:
            cells = calendar.moments(chunk)
            for value, (day, clock, zone) in self._moments.items():
                # A day alone matches every time of that day, and a time alone matches it on every day.
                parts = {"day": day, "clock": clock, "zone": zone or None}
                same = [pl.col(part) == number for part, number in parts.items() if number is not None]
                found = cells.select(pl.all_horizontal(same).fill_null(False)).to_series()
                if found.any():
                    self._met.add(value)
                    mask |= found
        return mask

    def check_met(self, name: str) -> None:
        """A value that no row has is most likely mistyped, and would silently cost rows."""
        for value in self.values:
            if value not in self._met and not any(self._same(value, other) for other in self._met):
                seen = listing(list(self._seen)[:_SHOWN]) + ", ..." * (len(self._seen) > _SHOWN)
                hint = f"; the column holds {seen}"
                if day_and_month(pl.Series([value]))["day"][0] is not None:
                    hint += "; write dates as YYYY-MM-DD"
                raise InputError(f"{name}: no row has {self.column} = {value!r}{hint}")

    @staticmethod
    def _same(value: str, other: str) -> bool:
        return fold(value) == fold(other) or (
            as_number(value) is not None and as_number(value) == as_number(other)
        )


class Filtered(Layout):
    """The rows of `inner` that meet every condition."""

    def __init__(self, inner: Layout, wanted: Sequence[Condition]) -> None:
        self.name, self.stem, self.columns = inner.name, inner.stem, inner.columns
        self._inner = inner
        columns = [inner.require(condition.column) for condition in wanted]
        self._tests = [
            (condition, column, Calendar(inner, column))
            for condition, column in zip(wanted, columns, strict=True)
        ]

    def find(self, name: str) -> str | None:
        return self._inner.find(name)

    def readable(self, column: str) -> list[str]:
        return self._inner.readable(column)

    def chunks(self, columns: Sequence[str]) -> Iterator[Chunk]:
        for chunk in self._inner.chunks(list(dict.fromkeys([*columns, *(test[1] for test in self._tests)]))):
            masks = [condition.holds(chunk, column, calendar) for condition, column, calendar in self._tests]
            mask = pl.select(pl.all_horizontal(masks)).to_series()
            if mask.any():
                yield chunk.filter(mask)


def check_conditions(name: str, wanted: Sequence[Condition], empty: bool) -> None:
    """After the last row, report a value that was never met, or conditions that left nothing."""
    if not any(condition.has_seen_rows for condition in wanted):
        return
    for condition in wanted:
        if condition.has_seen_rows:
            condition.check_met(name)
    if empty:
        asked = " and ".join(f"{condition.column} = {listing(condition.values)}" for condition in wanted)
        raise InputError(f"{name}: no row has {asked}")
