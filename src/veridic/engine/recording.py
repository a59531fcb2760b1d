"""A user's table as the scenario reads it: checked readings, cut into episodes."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from veridic import tables
from veridic.arrays import Floats, Ints
from veridic.errors import InputError, at, unknown
from veridic.scenario import Scenario
from veridic.scenario.setting import Group


class Stretch(NamedTuple):
    """Consecutive rows of one episode."""

    episode: str
    truth: str | None
    start: int
    stop: int


class Rows(NamedTuple):
    """A batch of the table."""

    source: tables.Batch
    readings: list[Floats]
    """Per group of the setting, [rows, agents, columns]."""
    stretches: list[Stretch]


class Recording:
    def __init__(
        self, scenario: Scenario, data: tables.Source, where: Mapping[str, Sequence[str]] | None = None
    ) -> None:
        self.setting, named = scenario.setting, scenario.data
        self.numbers: dict[str, None] = {}
        self.texts: dict[str, None] = {}
        self.symbols: set[str] = set()
        needed = []
        for group in self.setting.groups:
            for agent in group.agents:
                needed += group.columns(self.setting.agents[agent])
                for column, symbols in zip(
                    group.columns(self.setting.agents[agent]), group.model.symbols, strict=True
                ):
                    (self.numbers if symbols is None else self.texts)[column] = None
                    self.symbols.update(symbols or ())
        roles = {"time": named.time, "agent": named.agent, "value": named.value, "episode": named.episode}
        self.table = tables.open_table(data, needed=list(dict.fromkeys(needed)), where=where, **roles)
        # New data often has no label, and a single recording no episode, so both may be absent.
        self.episode, self.label = (
            name if self.table.find(name) and name not in needed else None
            for name in (named.episode or "episode", named.label or "label")
        )
        self._truths: dict[str, str] = {}

    def __iter__(self) -> Iterator[Rows]:
        texts = [*self.texts, *filter(None, (self.episode, self.label))]
        keep = {
            *self.symbols,
            *(self.setting.space.labels() if self.setting.space.options < 4096 else ()),
            "none",
        }
        for batch in self.table.batches(list(self.numbers), texts, keep=keep):
            readings = [self._readings(batch, group) for group in self.setting.groups]
            yield Rows(batch, readings, list(self._stretches(batch)))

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

    def _stretches(self, batch: tables.Batch) -> Iterator[Stretch]:
        """Cut wherever the episode or the label changes. A row with neither stays with the one before."""
        episodes, names = self._codes(batch, self.episode)
        labels, written = self._codes(batch, self.label)
        cuts = np.flatnonzero((np.diff(episodes) != 0) | (np.diff(labels) != 0)) + 1
        for start, stop in zip([0, *cuts.tolist()], [*cuts.tolist(), len(batch)], strict=True):
            label = None if labels[start] < 0 else written[labels[start]]
            if label is not None and label not in self._truths:
                with at(batch.place(start, self.label)):
                    self._truths[label] = self.setting.space.name(self.setting.space.parse(label))
            episode = names[episodes[start]] if episodes[start] >= 0 else "" if self.episode else "1"
            yield Stretch(episode, None if label is None else self._truths[label], start, stop)

    @staticmethod
    def _codes(batch: tables.Batch, column: str | None) -> tuple[Ints, list[str]]:
        return (np.full(len(batch), -1), []) if column is None else batch.texts[column]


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
