"""Recognise how the sheets are laid out, and present them as one wide table."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from veridic.errors import InputError, listing
from veridic.tables.aligned import Aligned, Origin, Stream
from veridic.tables.cells import as_text
from veridic.tables.sheet import ROW, Chunk, Layout
from veridic.tables.symbols import find_name, fold, match_symbol
from veridic.tables.times import is_missing
from veridic.tables.where import Condition, Filtered

_USUAL = {
    "time": ("time", "timestamp", "datetime", "date_time", "step", "t", "ts", "date"),
    "agent": ("agent", "sensor", "node", "device", "agent_id", "sensor_id", "node_id", "device_id"),
    "value": ("value", "reading", "measurement", "observation"),
    "episode": ("episode",),
}
MOST_AGENTS = 10_000


@dataclass(frozen=True)
class Roles:
    """What the caller said about the columns."""

    needed: list[str]
    time: str | None
    agent: str | None
    value: str | None
    episode: str | None

    def header_words(self, where: Iterable[str]) -> list[str]:
        """Names that would mark a row as the header."""
        return [*self.needed, *where, *(getattr(self, role) or usual[0] for role, usual in _USUAL.items())]

    def find(self, role: str, sheet: Layout) -> str | None:
        given = getattr(self, role)
        return next(filter(None, map(sheet.find, [given] if given else _USUAL[role])), None)

    def require(self, role: str, sheet: Layout) -> str:
        return self.find(role, sheet) or sheet.require(getattr(self, role) or role)

    def lacking(self, sheet: Layout) -> list[str]:
        """The needed columns that `sheet` does not have. A file's name can stand in for the episode."""
        episode = [self.episode or "episode"]
        return [name for name in self.needed if not sheet.find(name) and not find_name(name, episode)]


def arrange(
    name: str, sheets: Sequence[Layout], several: bool, roles: Roles, where: Sequence[Condition]
) -> Layout:
    """One wide table of the rows that meet `where`. `several` is set for any folder or glob."""
    long = all(_is_long(sheet, roles) for sheet in sheets)
    per_agent = len(sheets) > 1 and not long and _is_per_agent(sheets, roles)
    if len(sheets) == 1 and not long and roles.lacking(sheets[0]):
        per_agent = bool(
            roles.find("time", sheets[0]) and find_name(sheets[0].stem, roles.lacking(sheets[0]))
        )
    if several and not per_agent:
        sheets = _name_episodes(sheets, roles, long)

    # A condition on a column of every file picks readings; any other picks steps once they are aligned.
    early = [c for c in where if not (long or per_agent) or all(sheet.find(c.column) for sheet in sheets)]
    late = [condition for condition in where if condition not in early]
    layout: Layout
    if long:
        layout = _from_long(name, sheets, early, roles)
    elif per_agent:
        layout = _from_agent_files(name, [_filtered(sheet, early) for sheet in sheets], roles)
    else:
        layout = (
            _filtered(sheets[0], early)
            if len(sheets) == 1
            else Stacked(name, [_filtered(s, early) for s in sheets])
        )
    return _filtered(layout, late)


def _filtered(layout: Layout, where: Sequence[Condition]) -> Layout:
    return Filtered(layout, where) if where else layout


def _is_long(sheet: Layout, roles: Roles) -> bool:
    if roles.agent:
        # A scenario written for long logs still reads a wide table.
        return bool(sheet.find(roles.agent) or roles.lacking(sheet) or not roles.needed)
    agent, value = roles.find("agent", sheet), roles.find("value", sheet)
    if not agent or not roles.find("time", sheet) or find_name(agent, roles.needed):
        return False
    return bool(roles.lacking(sheet) or (value and not find_name(value, roles.needed)))


def _is_per_agent(sheets: Sequence[Layout], roles: Roles) -> bool:
    """Whether several files hold different agents, rather than different episodes."""
    timed = [bool(roles.find("time", sheet)) for sheet in sheets]
    common = set.intersection(*({fold(column) for column in sheet.columns} for sheet in sheets))
    lacking = {name for sheet in sheets for name in roles.lacking(sheet)}
    if lacking:
        stems = [sheet.stem for sheet in sheets]
        elsewhere = any(find_name(name, stems) or any(s.find(name) for s in sheets) for name in lacking)
        # Beside a file that has everything, one that lacks a column is a faulty episode.
        complete = len(roles.needed) > 1 and any(not roles.lacking(sheet) for sheet in sheets)
        return (all(timed) or elsewhere) and not complete
    if len(roles.needed) > 1 and not roles.time:
        return False
    values = all(roles.find("value", sheet) for sheet in sheets) and not any(
        find_name(roles.find("value", sheet) or "", roles.needed) for sheet in sheets
    )
    differ = all(len(sheet.columns) > len(common) for sheet in sheets)
    return bool(roles.time or (all(timed) and (values or differ)))


def _name_episodes(sheets: Sequence[Layout], roles: Roles, long: bool) -> Sequence[Layout]:
    if long and not roles.episode and all(len(_spellings([sheet], roles)) == 1 for sheet in sheets):
        return sheets  # One file per agent, each of which names its agent in a column.
    stems = Counter(sheet.stem for sheet in sheets)
    column = roles.episode or "episode"
    return [
        sheet
        if sheet.find(column)
        else Named(sheet, column, sheet.stem if stems[sheet.stem] == 1 else Path(sheet.name).as_posix())
        for sheet in sheets
    ]


class Named(Layout):
    """A file with one more column, which holds the name of its episode."""

    def __init__(self, inner: Layout, column: str, episode: str) -> None:
        self.name, self.stem, self.columns = inner.name, inner.stem, [*inner.columns, column]
        self._inner, self._column, self._episode = inner, column, episode

    def chunks(self, columns: Sequence[str]) -> Iterator[Chunk]:
        for chunk in self._inner.chunks([column for column in columns if column != self._column]):
            yield replace(chunk, frame=chunk.frame.with_columns(pl.lit(self._episode).alias(self._column)))


class Stacked(Layout):
    """Files one after another. Each must have the columns that are read."""

    def __init__(self, name: str, sheets: Sequence[Layout]) -> None:
        self.name = self.stem = name
        self.columns = list(sheets[0].columns)
        for sheet in sheets[1:]:
            self.columns += [column for column in sheet.columns if not self.find(column)]
        self._sheets = sheets

    def readable(self, column: str) -> list[str]:
        return [name for name in self.columns if name == column or all(s.find(name) for s in self._sheets)]

    def chunks(self, columns: Sequence[str]) -> Iterator[Chunk]:
        spellings = [{column: sheet.require(column) for column in columns} for sheet in self._sheets]
        for sheet, own in zip(self._sheets, spellings, strict=True):
            for chunk in sheet.chunks(list(dict.fromkeys(own.values()))):
                cells = {column: chunk.frame[source] for column, source in own.items()}
                yield replace(chunk, frame=pl.DataFrame(cells | {ROW: chunk.frame[ROW]}))


def _spellings(sheets: Sequence[Layout], roles: Roles) -> dict[str, str]:
    """Each way that the agent column spells an agent, and the one name for it."""
    seen: dict[str, None] = {}
    for sheet in sheets:
        column = roles.require("agent", sheet)
        time = roles.require("time", sheet)
        for chunk in sheet.chunks(list(dict.fromkeys([column, time]))):
            names = as_text(chunk.frame[column]).fill_null("")
            if (nameless := (names == "") & ~is_missing(chunk.frame[time])).any():
                raise InputError(f"{chunk.locate(nameless.arg_true()[0], column)}: the agent is missing")
            seen |= dict.fromkeys(names.filter(names != "").unique(maintain_order=True))
            if len(seen) > MOST_AGENTS:
                raise InputError(f"{sheet.name}: column {column} names more than {MOST_AGENTS:,} agents")
    first: dict[str, str] = {}
    agents = {}
    for spelling in seen:
        index = match_symbol(spelling, roles.needed)
        agents[spelling] = (
            first.setdefault(fold(spelling), spelling) if index is None else roles.needed[index]
        )
    return agents


def _streams(sheets: Sequence[Layout], roles: Roles, long: bool) -> list[Stream]:
    episodes = [roles.find("episode", sheet) for sheet in sheets]
    if any(episodes) and not all(episodes):
        episodes = [roles.require("episode", sheet) for sheet in sheets]
    return [
        Stream(sheet, roles.require("time", sheet), roles.require("agent", sheet) if long else None, episode)
        for sheet, episode in zip(sheets, episodes, strict=True)
    ]


def _by_name(streams: Sequence[Stream]) -> dict[str, dict[int, str]]:
    """For each column name, the files that have it and how they spell it."""
    names: dict[str, str] = {}
    found: dict[str, dict[int, str]] = defaultdict(dict)
    for file, stream in enumerate(streams):
        for column in stream.sheet.columns:
            name = names.setdefault(fold(column), column)
            found[column if file in found[name] else name][file] = column
    return found


def _describes_step(column: str, stream: Stream, roles: Roles) -> bool:
    """Whether a column is about the step, rather than a reading."""
    return column in (stream.time, stream.episode) or bool(
        find_name(column, ["label", "date", *roles.needed])
    )


def _from_long(name: str, sheets: Sequence[Layout], where: Sequence[Condition], roles: Roles) -> Layout:
    """Each agent's `value` becomes a column of its name; any other column x also gives `agent_x`."""
    agents = _spellings(sheets, roles)
    if not agents:
        raise InputError(f"{name}: the table is empty: it has a header but no rows")
    streams = _streams([_filtered(sheet, where) for sheet in sheets], roles, long=True)
    first = streams[0]
    columns = {key: files for key, files in _by_name(streams).items() if key != first.agent}
    readings = [column for column in columns if not _describes_step(column, first, roles)]
    value = roles.require("value", first.sheet) if roles.value else roles.find("value", first.sheet)
    if value is None and len(readings) == 1:
        value = readings[0]
    origins = {
        column: Origin(files, shared=True)
        for column, files in columns.items()
        if column != value and (value or column not in readings)
    }
    aliases = {column: Origin(columns[column], shared=True) for column in readings if column != value}
    for agent in dict.fromkeys(agents.values()):
        if value:
            origins[agent] = Origin(columns[value], agent)
        (aliases if value else origins).update({f"{agent}_{c}": Origin(columns[c], agent) for c in readings})
    return Aligned(name, streams, origins, aliases, agents)


def _from_agent_files(name: str, sheets: Sequence[Layout], roles: Roles) -> Layout:
    """A file's lone reading is named by its stem. A name x in several files becomes `stem_x`."""
    streams = _streams(sheets, roles, long=False)
    columns = _by_name(streams)
    origins: dict[str, Origin] = {}
    aliases = {column: Origin(files, shared=True) for column, files in columns.items()}
    for file, stream in enumerate(streams):
        sheet = stream.sheet
        own = {column: files for column, files in columns.items() if file in files}
        readings = [
            column for column, files in own.items() if not _describes_step(files[file], stream, roles)
        ]
        value = roles.find("value", sheet)
        lone = next((column for column in readings if own[column][file] == value), None)
        if lone is None and len(readings) == 1 and (len(own[readings[0]]) > 1 or not sheet.find(sheet.stem)):
            others = [c for c in own if c not in readings and len(own[c]) == 1 and find_name(c, roles.needed)]
            lone = None if others and not find_name(sheet.stem, roles.needed) else readings[0]
        for column, files in own.items():
            origin = Origin({file: files[file]})
            aliases[f"{sheet.stem}_{column}"] = origin
            if column not in readings:
                keyed = files[file] in (stream.time, stream.episode)
                origins[column] = Origin(files, shared=keyed or len(files) > 1)
                continue
            wide = sheet.stem if column == lone else column if len(files) == 1 else f"{sheet.stem}_{column}"
            if wide in origins:
                twins = listing(s.name for s in sheets if s.stem == sheet.stem or s.find(wide))
                raise InputError(f"{twins}: two columns would be named {wide!r}; rename a file or a column")
            origins[wide] = origin
    return Aligned(name, streams, origins, aliases, {})
