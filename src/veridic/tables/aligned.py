"""Readings that carry a time, from a long table or from one file per agent, as one row per time.

Only equal times share a step. A reading is never repeated or interpolated.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from veridic.errors import InputError
from veridic.tables.cells import as_text, parse_numbers
from veridic.tables.sheet import ROW, Chunk, Layout, place
from veridic.tables.sorting import sorted_parts
from veridic.tables.symbols import find_name, identity
from veridic.tables.times import DAY, Calendar, is_missing

_EPISODE, _TIME, _FILE, _AGENT = " episode", " time", " file", " agent"
_CELLS_PER_CHUNK = 1 << 21
# Whole numbers from here on are not exact as floats; times in nanoseconds are among them.
_EXACT = 2**53


@dataclass(frozen=True)
class Stream:
    """A file of timed readings, and which of its columns say when, who and in which episode."""

    sheet: Layout
    time: str
    agent: str | None = None
    episode: str | None = None


@dataclass(frozen=True)
class Origin:
    """Where a wide column comes from: a column of each of some streams, and perhaps one agent's rows."""

    columns: Mapping[int, str]
    agent: str | None = None
    # A label or a time is repeated by every row of its step; a reading stands once.
    shared: bool = False


class Aligned(Layout):
    def __init__(
        self,
        name: str,
        streams: Sequence[Stream],
        origins: Mapping[str, Origin],
        aliases: Mapping[str, Origin],
        agents: Mapping[str, str],
    ) -> None:
        """`aliases` are found but not listed. `agents` maps each spelling of an agent to one name."""
        self.name = self.stem = name
        self.columns = list(origins)
        self._streams = streams
        self._origins = {**aliases, **origins}
        self._agents = agents

    def find(self, name: str) -> str | None:
        return find_name(name, self.columns) or find_name(name, list(self._origins))

    def readable(self, column: str) -> list[str]:
        return [name for name in self._origins if name == column or not self._origins[name].shared]

    def chunks(self, columns: Sequence[str]) -> Iterator[Chunk]:
        origins = {column: self._origins[column] for column in columns}
        # Each stream's columns share a few slots, so rows stay narrow however many files there are.
        slots: list[dict[str, str]] = [{} for _ in self._streams]
        for origin in origins.values():
            for file, column in origin.columns.items():
                slots[file].setdefault(column, str(len(slots[file])))
        marks: dict[int, str] = {}
        codes = {agent: code for code, agent in enumerate(dict.fromkeys(self._agents.values()))}
        size = max(256, _CELLS_PER_CHUNK // max(len(columns), 8))
        for part in sorted_parts(self._readings(slots, codes, marks), _EPISODE, _TIME):
            step = part.select(pl.struct(_EPISODE, _TIME).rle_id()).to_series().to_numpy().astype(np.int64)
            for first in range(0, step[-1] + 1, size):
                start, stop = np.searchsorted(step, [first, first + size]).tolist()
                yield self._widen(part[start:stop], step[start:stop] - first, origins, slots, codes, marks)

    def _readings(
        self, slots: list[dict[str, str]], codes: Mapping[str, int], marks: dict[int, str]
    ) -> Iterator[pl.DataFrame]:
        """Every stream's rows, keyed by episode and time. Fills in each file's decimal `marks`."""
        episodes: dict[object, int] = {}
        timer = _Timer()
        spare = [str(slot) for slot in range(max(map(len, slots)))]
        agents = {spelling: codes[agent] for spelling, agent in self._agents.items()}
        for file, stream in enumerate(self._streams):
            sheet = stream.sheet
            date = sheet.find("date")
            date = None if date in (stream.time, stream.agent) else date
            keys = [column for column in (stream.time, stream.agent, stream.episode, date) if column]
            calendars = Calendar(sheet, stream.time), Calendar(sheet, date) if date else None
            for chunk in sheet.chunks(list(dict.fromkeys([*keys, *slots[file]]))):
                marks[file] = chunk.marks(stream.time)
                chunk = _drop_empty_rows(chunk, stream)
                if not len(chunk):
                    continue
                frame = chunk.frame
                who = run = pl.zeros(len(chunk), pl.Int32, eager=True)
                if stream.agent:
                    who = as_text(frame[stream.agent]).replace_strict(
                        agents, default=-1, return_dtype=pl.Int32
                    )
                if stream.episode:
                    run = _rank(as_text(frame[stream.episode]), episodes)
                cells = dict.fromkeys(spare, pl.repeat(None, len(chunk), dtype=pl.String, eager=True))
                cells |= {slot: as_text(frame[column]) for column, slot in slots[file].items()}
                time = timer.times(chunk, stream.time, *calendars)
                keyed = pl.DataFrame({_EPISODE: run, _TIME: time, _AGENT: who, ROW: frame[ROW], **cells})
                yield keyed.with_columns(pl.lit(file, pl.Int32).alias(_FILE))

    def _widen(
        self,
        part: pl.DataFrame,
        step: NDArray[np.int64],
        origins: Mapping[str, Origin],
        slots: list[dict[str, str]],
        codes: Mapping[str, int],
        marks: Mapping[int, str],
    ) -> Chunk:
        files, agents, rows = part[_FILE].to_numpy(), part[_AGENT].to_numpy(), part[ROW].to_numpy()
        first_of_step = np.flatnonzero(np.diff(step, prepend=-1))

        def spot(index: int, column: str | None) -> str:
            file = int(files[index])
            source = origins[column].columns.get(file, column) if column and column in origins else column
            return place(self._streams[file].sheet.name, rows[index], source)

        wide, taken = {}, {}
        for column, origin in origins.items():
            mine = np.ones(len(step), bool) if origin.agent is None else agents == codes[origin.agent]
            indices, cells = _pick(part, files, mine, {f: slots[f][c] for f, c in origin.columns.items()})
            repeats = np.flatnonzero(np.diff(step[indices]) == 0)
            keys = {(stream.time, stream.episode) for stream in self._streams}
            if not (origin.shared and any(c in pair for c in origin.columns.values() for pair in keys)):
                for at in _conflicts(cells, repeats) if origin.shared else repeats[:1].tolist():
                    problem = "differs from" if origin.shared else f"is a second reading of {column} after"
                    fix = "a step has one such value" if origin.shared else "delete one, or give finer times"
                    raise InputError(
                        f"{spot(indices[at + 1], column)}: {cells[at + 1]!r} {problem} {cells[at]!r} "
                        f"at the same time ({spot(indices[at], None)}); {fix}"
                    )
            position = np.full(len(first_of_step), len(indices))
            position[step[indices][::-1]] = np.arange(len(indices))[::-1]
            wide[column] = cells.extend_constant(None, 1).gather(position)
            taken[column] = np.append(indices, -1)[position]

        def locate(row: int, column: str | None) -> str:
            if column in taken and taken[column][row] >= 0:
                return spot(taken[column][row], column)
            return spot(first_of_step[row], None) + (f", column {column}" if column else "")

        frame = pl.DataFrame(wide | {ROW: rows[first_of_step]})
        return Chunk(frame, locate, lambda column: marks.get(next(iter(origins[column].columns)), ""))


def _pick(
    part: pl.DataFrame, files: NDArray[np.int32], mine: NDArray[np.bool_], slots: Mapping[int, str]
) -> tuple[NDArray[np.int64], pl.Series]:
    """The indices, in order, and the cells of the rows in `mine` that have a value in their file's slot."""
    picks = []
    for slot in set(slots.values()):
        indices = np.flatnonzero(mine & np.isin(files, [file for file in slots if slots[file] == slot]))
        cells = part[slot].gather(indices)
        picks.append(pl.DataFrame({"index": indices, "cell": cells}).filter(~is_missing(cells)))
    picked = pl.concat(picks).sort("index")
    return picked["index"].to_numpy(), picked["cell"]


def _conflicts(cells: pl.Series, repeats: NDArray[np.int64]) -> Iterator[int]:
    """Those of `repeats` whose cell means something else than the next one."""
    differing = repeats[(cells.gather(repeats) != cells.gather(repeats + 1)).to_numpy()]
    return (at for at in differing.tolist() if identity(cells[at]) != identity(cells[at + 1]))


def _rank(labels: pl.Series, ranks: dict[object, int]) -> pl.Series:
    """Number episodes in order of first appearance."""
    seen = {
        label: ranks.setdefault(identity(label), len(ranks)) for label in labels.unique(maintain_order=True)
    }
    return labels.replace_strict(seen, return_dtype=pl.Int32)


def _drop_empty_rows(chunk: Chunk, stream: Stream) -> Chunk:
    """A row with nothing in it has no time, so it is no step. Any other row needs its keys."""
    for role, column in (("time", stream.time), ("episode", stream.episode)):
        if column and (gaps := is_missing(chunk.frame[column])).any():
            for cells in chunk.frame.drop(ROW, stream.episode or ROW):
                if (bad := gaps & ~is_missing(cells)).any():
                    raise InputError(
                        f"{chunk.locate(bad.arg_true()[0], column)}: the {role} is missing, "
                        "so the row belongs to no step; fill it in or delete the row"
                    )
            chunk = chunk.filter(~gaps)
    return chunk


class _Timer:
    """Turns time cells into sortable numbers, and insists that they are all of one kind."""

    def __init__(self) -> None:
        self._first: tuple[str, str] | None = None
        self._origin: int | None = None

    def times(self, chunk: Chunk, column: str, calendar: Calendar, dates: Calendar | None) -> pl.Series:
        text = as_text(chunk.frame[column])
        if not text.head(1).str.contains(r":|[0-9][-/][0-9]|\..*\..*[0-9]{2}$|[A-Za-z]{3}").item():
            self._agree("a number", chunk, column, 0)
            return self._numbers(chunk, column, text)
        moments = calendar.moments(chunk)
        if (bad := moments["day"].is_null() & moments["clock"].is_null()).any():
            row = bad.arg_true()[0]
            raise InputError(
                f"{chunk.locate(row, column)}: {text[row][:60]!r} is not a date or time; "
                "write it as YYYY-MM-DD HH:MM:SS, or use numbers throughout"
            )
        day = moments["day"]
        if dates and day.has_nulls():
            day = day.fill_null(dates.moments(chunk)["day"])
        for kind, rows in (("a date", day.is_not_null()), ("a time of day with no date", day.is_null())):
            if rows.any():
                self._agree(kind, chunk, column, rows.arg_true()[0])
        return (day.fill_null(0) * DAY + moments["clock"].fill_null(0) - moments["zone"]).cast(pl.Float64)

    def _numbers(self, chunk: Chunk, column: str, text: pl.Series) -> pl.Series:
        whole = text.cast(pl.Int64, strict=False)
        if self._origin is None:
            self._origin = whole[0] if abs(whole[0] or 0) >= _EXACT else 0
        if not whole.has_nulls():
            return (whole - self._origin).cast(pl.Float64)
        times = pl.Series(parse_numbers(chunk, column) - self._origin)
        if not times.is_finite().all():
            row = (~times.is_finite()).arg_true()[0]
            raise InputError(f"{chunk.locate(row, column)}: {text[row]!r} is not a time")
        return times

    def _agree(self, kind: str, chunk: Chunk, column: str, row: int) -> None:
        here = chunk.locate(row, column)
        self._first = self._first or (kind, here)
        if kind != self._first[0]:
            raise InputError(
                f"{here}: the time is {kind}, but it is {self._first[0]} in {self._first[1]}; "
                "write all times in one way"
            )
