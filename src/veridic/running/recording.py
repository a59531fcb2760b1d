"""A user's table as the scenario reads it: checked readings, cut into episodes."""

from bisect import bisect
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from veridic import tables
from veridic.arrays import Floats, Ints
from veridic.errors import InputError, unknown
from veridic.limits import STEPS
from veridic.scenario import Scenario
from veridic.scenario.setting import Group
from veridic.tables.symbols import identity

MOST_KEPT_LABELS = 4096


class Piece(NamedTuple):
    """The rows of one episode within a batch."""

    episode: str
    start: int
    stop: int
    first: int
    """The step of its first row."""

    @property
    def last(self) -> int:
        return self.first + self.stop - self.start - 1


class Rows(NamedTuple):
    """A batch of the table."""

    readings: list[Floats]
    """Per group of the setting, [rows, agents, columns]."""
    steps: Ints
    pieces: list[Piece]
    place: Callable[[int, str | None], str]
    """Where a row, or one of its cells, stands in the file."""


class Recording:
    """Each pass over it reads the table from the start, and yields the first `steps` rows of each episode."""

    def __init__(
        self,
        scenario: Scenario,
        data: tables.Source,
        where: Mapping[str, Sequence[str]] | None = None,
        steps: int = STEPS,
        follow: bool = False,
    ) -> None:
        self.setting, self.steps, self.follow, named = scenario.setting, steps, follow, scenario.data
        self.numbers: dict[str, None] = {}
        self.texts: dict[str, None] = {}
        space = self.setting.space
        self.symbols = set(space.labels() if space.options < MOST_KEPT_LABELS else ())
        needed: dict[str, None] = {}
        for group in self.setting.groups:
            for agent in group.agents:
                columns = group.columns(self.setting.agents[agent])
                for column, symbols in zip(columns, group.model.symbols, strict=True):
                    (self.numbers if symbols is None else self.texts)[column] = None
                    self.symbols.update(symbols or ())
        # An array's columns come in the order of the agents, which is not that of the groups.
        groups = {agent: group for group in self.setting.groups for agent in group.agents.tolist()}
        for agent, name in enumerate(self.setting.agents):
            needed |= dict.fromkeys(groups[agent].columns(name))
        roles = {"time": named.time, "agent": named.agent, "value": named.value, "episode": named.episode}
        self.table = tables.open_table(data, needed=list(needed), where=where, **roles)
        # New data often has no label, and a single recording no episode, so both may be absent.
        self.episode, self.label = (
            name if self.table.find(name) and name not in needed else None
            for name in (named.episode or "episode", named.label or "label")
        )
        self.labels: dict[str, list[tuple[int, str]]] = {}
        """For each episode read so far, the steps at which its label begins or changes."""
        self.answers: dict[str, Ints | None] = {}
        """For each label met, its hypothesis [Q], or None if it names none."""
        self._meanings: dict[str, str] = {}
        self._strangers: dict[Hashable, str] = {}

    def __iter__(self) -> Iterator[Rows]:
        texts = [*self.texts, *filter(None, (self.episode, self.label))]
        self.labels = {}
        cutter = _Cutter(self.episode)
        for batch in self.table.batches(list(self.numbers), texts, keep=self.symbols):
            readings = [self._readings(batch, group) for group in self.setting.groups]
            pieces = cutter.cut(batch)
            rows = Rows(readings, _steps(pieces), pieces, batch.place)
            kept = np.flatnonzero(rows.steps <= self.steps)
            if len(kept):
                rows = rows if len(kept) == len(batch) else self._shorten(rows, kept)
                if self.label:
                    self._note_labels(
                        rows, batch.texts[self.label].codes[kept], batch.texts[self.label].labels
                    )
                yield rows
            if self.episode is None and pieces[-1].last >= self.steps:
                return

    def _shorten(self, rows: Rows, kept: Ints) -> Rows:
        bounds = np.searchsorted(kept, [(piece.start, piece.stop) for piece in rows.pieces]).tolist()
        each = zip(rows.pieces, bounds, strict=True)
        return Rows(
            [readings[kept] for readings in rows.readings],
            rows.steps[kept],
            [piece._replace(start=start, stop=stop) for piece, (start, stop) in each if stop > start],
            lambda row, column: rows.place(kept[row], column),
        )

    def _readings(self, batch: tables.Batch, group: Group) -> Floats:
        model = group.model
        readings = np.empty((len(batch), len(group.agents), len(model.symbols)))
        for place, agent in enumerate(group.agents):
            columns = group.columns(self.setting.agents[agent])
            for index, (column, symbols) in enumerate(zip(columns, model.symbols, strict=True)):
                readings[:, place, index] = (
                    batch.numbers[column]
                    if symbols is None
                    else _symbols(batch, column, symbols, model.open_symbols)
                )
            for row, index in np.argwhere(model.outside_domain(readings[:, place]))[:1]:
                value = readings[row, place, index]
                raise InputError(f"{batch.place(row, columns[index])}: {value:g} is not {model.domain}")
        return readings

    def _note_labels(self, rows: Rows, codes: Ints, written: list[str]) -> None:
        """A row with no label keeps the one before it."""
        fresh = np.flatnonzero(((np.diff(codes, prepend=-1) != 0) | (rows.steps == 1)) & (codes >= 0))
        owners = np.searchsorted([piece.stop for piece in rows.pieces], fresh, side="right")
        for row, owner in zip(fresh.tolist(), owners.tolist(), strict=True):
            label, earlier = (
                self._meaning(written[codes[row]]),
                self.labels.setdefault(rows.pieces[owner].episode, []),
            )
            if earlier and earlier[-1][1] == label:
                continue
            if earlier and not self.follow and self.setting.baseline is None:
                raise InputError(
                    f"{rows.place(row, self.label)}: the label changes from {earlier[-1][1]!r} to {label!r} "
                    "within an episode; use --follow to track a changing truth, or add an episode column"
                )
            earlier.append((int(rows.steps[row]), label))

    def _meaning(self, written: str) -> str:
        """The hypothesis that a label names. One that names none, such as a new activity, is kept."""
        if written not in self._meanings:
            try:
                answers = self.setting.space.parse(written)
                name = self.setting.space.name(answers)
            except InputError:
                answers, name = None, self._strangers.setdefault(identity(written), written)
            self._meanings[written], self.answers[name] = name, answers
        return self._meanings[written]

    def truth(self, episode: str, steps: Ints | None = None) -> Ints:
        """What liars are shown [N, Q] at these rising steps; by default the latest label, as one row.

        It is -1 with no label, and the first hypothesis for a label that names none.
        """
        steps = np.array([STEPS]) if steps is None else steps
        labels, questions = self.labels.get(episode), self.setting.space.questions
        if not labels:
            return np.full((len(steps), questions), -1)
        low, high = (max(bisect(labels, step, key=itemgetter(0)) - 1, 0) for step in (steps[0], steps[-1]))
        since, names = zip(*labels[low : high + 1], strict=True)
        answers = [self.answers[name] for name in names]
        known = np.array([np.zeros(questions, int) if one is None else one for one in answers])
        return known[np.searchsorted(since[1:], steps, side="right")]


class _Cutter:
    """Cuts batches into episodes, whose rows must be together. A row that names none continues the last."""

    def __init__(self, column: str | None) -> None:
        self.column = column
        self.latest: Piece | None = None
        self.seen: set[Hashable] = set()

    def cut(self, batch: tables.Batch) -> list[Piece]:
        codes, names = batch.texts[self.column] if self.column else (np.zeros(len(batch), int), ["1"])
        starts = np.flatnonzero(np.diff(codes, prepend=-2)).tolist()
        pieces: list[Piece] = []
        for start, stop in zip(starts, [*starts[1:], len(batch)], strict=True):
            name, latest = None if codes[start] < 0 else names[codes[start]], self.latest
            if name is not None and (latest is None or identity(name) != identity(latest.episode)):
                self._require_new(name, batch, start)
                self.latest = Piece(name, start, stop, 1)
            elif latest is None:
                raise InputError(f"{batch.place(start, self.column)}: the first row names no episode")
            elif pieces:
                self.latest = pieces.pop()._replace(stop=stop)
            else:
                self.latest = Piece(latest.episode, start, stop, latest.last + 1)
            pieces.append(self.latest)
        return pieces

    def _require_new(self, name: str, batch: tables.Batch, row: int) -> None:
        if identity(name) in self.seen:
            raise InputError(
                f"{batch.place(row, self.column)}: the episode {name!r} comes back after another; "
                "keep each episode's rows together, or give it another name"
            )
        self.seen.add(identity(name))


def _steps(pieces: list[Piece]) -> Ints:
    starts, stops, firsts = np.array([piece[1:] for piece in pieces]).T
    return np.arange(stops[-1]) + (firsts - starts).repeat(stops - starts)


def _symbols(batch: tables.Batch, column: str, symbols: Sequence[str], is_open: bool) -> Floats:
    codes, labels = batch.texts[column]
    indices = np.full(len(labels) + 1, np.nan)
    for code, label in enumerate(labels):
        index = tables.match_symbol(label, symbols)
        if index is not None:
            indices[code] = index
        elif not is_open and (codes == code).any():
            raise InputError(
                f"{batch.place(int(np.argmax(codes == code)), column)}: {unknown('symbol', label, symbols)}"
            )
    return indices[codes]
