"""One agent's readings, checked and turned into log-likelihoods one at a time."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from veridic.arrays import Floats
from veridic.engine.evidence import Scorer
from veridic.errors import InputError, listing, unknown
from veridic.scenario.setting import Setting
from veridic.tables.symbols import as_number, find_name, fold, match_symbol

GAP_CELLS = 2**18
_MISSING = {"", "nan", "na", "n/a", "null", "none"}
_ONLY_RUN = np.zeros(1, np.int64)


class Reader:
    def __init__(self, setting: Setting, agent: int) -> None:
        shared = next(group for group in setting.groups if agent in group.agents)
        self.group, self.agent = replace(shared, agents=np.array([agent])), agent
        self.columns = self.group.columns(setting.agents[agent])
        self.scorer = Scorer(setting, 1)
        self.possible = np.ones((setting.space.questions, setting.space.options), bool)
        self.nothing = np.full(len(self.columns), np.nan)

    def parse(self, reading: Any) -> Floats:
        """The sensor's columns, from one value, a list, a mapping by column, or None."""
        if reading is None:
            return self.nothing
        if isinstance(reading, Mapping):
            cells = [self._column(reading, column) for column in self.columns]
        else:
            reading = reading.tolist() if hasattr(reading, "tolist") else reading
            cells = list(reading) if isinstance(reading, list | tuple) else [reading]
        if len(cells) != len(self.columns):
            wanted = f"{len(self.columns)} value{'s' * (len(self.columns) > 1)} ({listing(self.columns)})"
            raise InputError(f"expected {wanted}, not {len(cells)}")
        model = self.group.model
        row = np.array([self._cell(*both) for both in zip(cells, model.symbols, strict=True)])
        outside = model.outside_domain(row[None])[0]
        if outside.any():
            raise InputError(f"{row[outside][0]:g} is not {model.domain}")
        return row

    @staticmethod
    def _column(reading: Mapping[str, Any], column: str) -> Any:
        name = column if column in reading else find_name(column, [str(key) for key in reading])
        if name is None:
            raise InputError(f"the column {column!r} is absent; a missing value is None, or null in JSON")
        return reading[name]

    def _cell(self, cell: Any, symbols: Sequence[str] | None) -> float:
        if cell is None:
            return math.nan
        if symbols is not None:
            index = match_symbol(str(cell), symbols)
            if index is None and not self.group.model.open_symbols and fold(str(cell)) not in _MISSING:
                raise unknown("symbol", str(cell)[:80], symbols)
            return math.nan if index is None else float(index)
        try:
            return float(cell)
        except (TypeError, ValueError, OverflowError):
            number = as_number(cell) if isinstance(cell, str) else None
            if number is None and fold(str(cell)) not in _MISSING:
                raise InputError(f"{str(cell)[:80]!r} is not a number") from None
            return math.nan if number is None else float(number)

    def score(self, row: Floats, step: int) -> Floats:
        """The log-likelihoods [Q, m]. A reading that is refused leaves no trace."""
        before = {key: state.copy() for key, state in self.scorer.filters.items()}
        scores = self._score(row[None], step)[:, 0]
        # Across a change, no one hypothesis need explain the whole history.
        if self.scorer.setting.baseline is None and not scores.min() > -np.inf:
            possible = self.possible & (scores > -np.inf)
            if not possible.any(axis=1).all():
                self.scorer.filters = before
                raise InputError("the readings up to here are impossible under every hypothesis")
            self.possible[:] = possible
        return scores

    def gap(self, first: int, last: int) -> Iterator[tuple[int, Floats]]:
        """Missing readings at the steps from `first` to `last`, in chunks: a first step, and [Q, C, m]."""
        most = max(1, GAP_CELLS // (self.possible.size * len(self.scorer.setting.agents) + len(self.columns)))
        for start in range(first, last + 1, most):
            count = min(most, last + 1 - start)
            if self.group.chain:
                yield start, self._score(np.tile(self.nothing, (count, 1)), start)
            else:
                yield start, np.zeros((len(self.possible), count, self.possible.shape[1]))

    def _score(self, rows: Floats, first: int) -> Floats:
        out = self.scorer.empty(1, len(rows))
        self.scorer.score([(self.group, rows[None, :, None])], _ONLY_RUN, first, out)
        return np.ascontiguousarray(out[:, 0, :, self.agent])

    def arrays(self) -> list[Any]:
        """What must be saved. A chain's filter is made at its first use, so one is made here if need be."""
        self.scorer.start(self.group, self.group, 1)
        return [self.possible, *self.scorer.filters.values()]
