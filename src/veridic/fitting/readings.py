"""Each agent's columns, and its readings in the chosen episodes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

import numpy as np

from veridic.arrays import Floats
from veridic.errors import InputError, listing
from veridic.fitting.episodes import Episodes, Vocabulary, positions
from veridic.tables import Batch, Table, Text
from veridic.tables.symbols import fold

MOST_COLUMNS = 500
MOST_SYMBOLS = 500
# Sums of squares of larger numbers could overflow.
LARGEST = 1e100
# A column of at most this many whole numbers may be a code, and not a measurement.
MOST_CODES = 16


@dataclass(frozen=True)
class Readings:
    """One agent's readings [N, columns], numbers before text. A symbol is its index, and NaN is a gap."""

    columns: list[str]
    symbols: dict[str, list[str]]
    values: Floats

    def __getitem__(self, rows: np.ndarray) -> "Readings":
        return replace(self, values=self.values[rows])

    @property
    def numeric(self) -> int:
        """How many columns hold numbers."""
        return len(self.columns) - len(self.symbols)

    def with_codes_as_symbols(self) -> "Readings | None":
        """The same, with each column of a few whole numbers read as text; None if there is none."""
        cells, symbols = dict(zip(self.columns, self.values.T, strict=True)), dict(self.symbols)
        for column in self.columns[: self.numeric]:
            values = cells[column]
            seen = np.unique(values[~np.isnan(values)])
            if 0 < len(seen) <= MOST_CODES and (seen == np.round(seen)).all() and np.abs(seen).max() < 1e15:
                symbols[column] = [str(int(code)) for code in seen]
                cells[column] = np.where(np.isnan(values), np.nan, np.searchsorted(seen, values))
        return _assemble(cells, symbols) if symbols != self.symbols else None


def _assemble(cells: Mapping[str, Floats], symbols: Mapping[str, list[str]]) -> Readings:
    columns = sorted(cells, key=lambda column: column in symbols)
    listed = {column: symbols[column] for column in columns if column in symbols}
    return Readings(columns, listed, np.column_stack([cells[column] for column in columns]))


def _is_glob(pattern: str) -> bool:
    return any(mark in pattern for mark in "*?[")


def _matches(table: Table, glob: str) -> list[str]:
    """As with plain names, letter case does not count, and a space is an underscore."""
    wanted = fold(glob).replace(" ", "_")
    return [column for column in table.columns if fnmatchcase(fold(column).replace(" ", "_"), wanted)]


def open_for(opener: Callable[..., Table], patterns: Sequence[str], again: bool) -> Table:
    """The table in the layout that has these names and globs. Standard input cannot be opened `again`."""
    names = [pattern for pattern in patterns if not _is_glob(pattern)]
    table = opener(needed=names)
    absent = [glob for glob in patterns if glob not in names and not _matches(table, glob)]
    # Needed columns that the files lack are what marks a long table, or one file per agent.
    return opener(needed=names + absent) if absent and again else table


def match_columns(table: Table, agent: str, patterns: Sequence[str], reserved: Sequence[str]) -> list[str]:
    """The columns that an agent's names and globs mean. No glob takes a `reserved` column."""
    taken = {table.find(name) for name in reserved}
    columns: list[str] = []
    for pattern in patterns:
        if table.find(pattern) or not _is_glob(pattern):
            found = [table.require(pattern)]
            if found[0] in taken:
                raise InputError(f"agent {agent}: column {found[0]} is the label, episode or group")
        else:
            found = [column for column in _matches(table, pattern) if column not in taken]
        if not found:
            raise InputError(
                f"{table.name}: no column matches {pattern!r} for agent {agent}; "
                f"the columns are {listing(table.columns)}"
            )
        columns += found
    columns = list(dict.fromkeys(columns))
    if len(columns) > MOST_COLUMNS:
        raise InputError(f"agent {agent} has {len(columns):,} columns, past the limit of {MOST_COLUMNS}")
    return columns


def read_agents(
    table: Table, agents: Mapping[str, list[str]], episodes: Episodes, notes: list[str]
) -> dict[str, Readings]:
    """Stream the table, and keep the rows of `episodes` in the columns that can inform."""
    columns = list(dict.fromkeys(column for own in agents.values() for column in own))
    vocabularies = {column: Vocabulary() for column in columns if not table.is_numeric(column)}
    numbers = [column for column in columns if column not in vocabularies]
    wanted = episodes.per_row(episodes.first_rows) + positions(episodes.lengths)
    cells = {column: np.empty(len(wanted)) for column in columns}
    first = 0
    for batch in table.batches(numbers, list(vocabularies)):
        here = slice(*np.searchsorted(wanted, [first, first + len(batch)]))
        rows = wanted[here] - first
        for column in numbers:
            cells[column][here] = _measurements(batch, column)[rows]
        for column, vocabulary in vocabularies.items():
            text = batch.texts[column]
            cells[column][here] = vocabulary.encode(Text(text.codes[rows], text.labels))
        first += len(batch)

    symbols = {}
    for column, vocabulary in vocabularies.items():
        symbols[column], places = vocabulary.in_order()
        codes = places[cells[column].astype(int)]
        cells[column] = np.where(codes < 0, np.nan, codes)
    return {name: _informative(table, name, own, cells, symbols, notes) for name, own in agents.items()}


def _measurements(batch: Batch, column: str) -> Floats:
    values = batch.numbers[column]
    for row in np.flatnonzero(np.abs(values) > LARGEST)[:1]:
        raise InputError(
            f"{batch.place(row, column)}: {values[row]:g} is not a finite number up to {LARGEST:g}; "
            "correct it, or leave the cell empty for a missing reading"
        )
    return values


def _informative(
    table: Table,
    agent: str,
    columns: list[str],
    cells: Mapping[str, Floats],
    symbols: Mapping[str, list[str]],
    notes: list[str],
) -> Readings:
    flaws = {}
    for column in columns:
        seen = cells[column][~np.isnan(cells[column])]
        if not len(seen):
            flaws[column] = "empty"
        elif len(symbols.get(column, ())) > MOST_SYMBOLS:
            flaws[column] = f"text with over {MOST_SYMBOLS} values"
        elif np.ptp(seen) <= 1 / LARGEST:
            flaws[column] = "constant"
    described = listing(f"{column} ({flaw})" for column, flaw in flaws.items())
    kept = [column for column in columns if column not in flaws]
    if not kept:
        # The agent still relays and decides, so it stays, with a model that gives no evidence.
        kept = [column for column, flaw in flaws.items() if flaw == "constant"][:1]
        if not kept:
            raise InputError(f"{table.name}: agent {agent} has no column to learn from: {described}")
        notes.append(f"{agent} gives no evidence: {described}.")
    elif flaws:
        notes.append(f"{agent} leaves out {described}.")
    return _assemble({column: cells[column] for column in kept}, symbols)
