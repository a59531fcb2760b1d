"""A sensor whose reading is one of a few symbols."""

from typing import Any, ClassVar, Literal

import numpy as np

from veridic.arrays import Floats, Ints, Keys
from veridic.compiled import inlined, kernel
from veridic.context import Context, distinct_names
from veridic.lanes import Cut, copy_row, cut
from veridic.noise import Noise, derive, uniform
from veridic.sensors.base import Model, Sensor, equal_rows


class Categorical(Sensor, frozen=True, kw_only=True):
    kind: ClassVar[str] = "categorical"

    symbols: list[str | int]
    probabilities: Any
    """Per hypothesis, p(symbol); behind a chain, a row of them per state."""
    other_symbols: Literal["error", "missing"] = "error"
    """What a symbol that is not listed counts as."""

    def bind(self, context: Context) -> Model:
        self.require_one_column()
        symbols = distinct_names("symbols", self.symbols)
        table = context.per_law("probabilities", self.probabilities, (len(symbols),), sums_to_one=True)
        model = CategoricalModel(symbols, table)
        model.open_symbols = self.other_symbols == "missing"
        return model


class CategoricalModel(Model):
    def __init__(self, symbols: list[str], probabilities: Floats) -> None:
        self.symbols, self.probabilities, self.laws = (symbols,), probabilities, len(probabilities)
        totals = probabilities.cumsum(axis=1)
        # Dividing makes the last bound exactly 1, so a symbol of probability 0 is never drawn.
        self.bounds = np.ascontiguousarray((totals / totals[:, -1:])[:, :-1])
        with np.errstate(divide="ignore"):
            # The extra row is the missing reading.
            self.log_table = np.vstack([np.log(probabilities.T), np.zeros(self.laws)])

    def log_likelihood(self, readings: Floats, steps: Ints) -> Floats:
        symbols = np.where(np.isnan(readings[:, 0]), -1, readings[:, 0]).astype(np.intp)
        return self.log_table.take(symbols, axis=0)

    def sample(self, laws: Ints, steps: Ints, noise: Noise) -> Floats:
        readings = noise.uniform()
        _pick_all(self.bounds, np.ascontiguousarray(laws), readings)
        return readings

    def sample_along(self, keys: Keys, offsets: Ints, paths: Ints, first_step: int) -> Floats:
        """What `sample` gives, in one pass, for B streams whose laws are `offsets` [B] + `paths` [B, C]."""
        readings = np.zeros(paths.shape)
        _sample_along(self.bounds, keys, offsets, paths, first_step, np.empty(paths.shape[1]), readings)
        return readings

    def law_classes(self) -> Ints:
        return equal_rows(self.probabilities)

    def coordinates(self) -> Floats:
        return self.probabilities


@inlined
def _pick(bounds: Floats, draw: float) -> int:
    symbol = 0
    for index in range(len(bounds)):
        symbol += draw > bounds[index]
    return symbol


@kernel
def _pick_all(bounds: Floats, laws: Ints, draws: Floats) -> None:
    for row in range(len(laws)):
        draws[row, 0] = _pick(bounds[laws[row]], draws[row, 0])


@kernel
def _sample_along(
    bounds: Floats, keys: Keys, offsets: Ints, paths: Ints, first: int, draws: Floats, out: Floats
) -> None:
    for row in range(len(keys)):
        key, own_bounds = keys[row], bounds[offsets[row] :]
        # With the steps innermost, these loops run in vector registers.
        for offset in range(len(draws)):
            draws[offset] = uniform(derive(derive(key, first + offset), 0))
        for index in range(bounds.shape[1]):
            for offset in range(len(draws)):
                out[row, offset] += draws[offset] > own_bounds[np.uint64(paths[row, offset]), index]


class CategoricalBank:
    """Many agents' categorical models, sampled and scored in one pass.

    It gives what `sample` and then `log_likelihood` give, without a call per agent.
    """

    MOST_SYMBOLS = 16

    @classmethod
    def takes(cls, model: Model) -> bool:
        return type(model) is CategoricalModel and len(model.log_table) <= cls.MOST_SYMBOLS

    def __init__(self, models: list[CategoricalModel], agents: list[Ints]) -> None:
        most = max(len(model.log_table) - 1 for model in models)
        self.bounds = np.ones((len(models), models[0].laws, most - 1))
        self.log_tables = np.zeros((len(models), most, models[0].laws))
        for index, model in enumerate(models):
            self.bounds[index, :, : model.bounds.shape[1]] = model.bounds
            self.log_tables[index, : len(model.log_table) - 1] = model.log_table[:-1]
        self.agents = np.concatenate(agents)
        self.models = np.arange(len(models)).repeat([len(group) for group in agents])

    def simulate(self, keys: Keys, laws: Ints, first_step: int, out: Floats) -> None:
        """Fill `out` [B, C, n, m] for the bank's agents, given each run's and agent's key and law [B, n]."""
        bank = self.bounds, self.log_tables, self.agents, self.models
        work = np.empty(out.shape[1]), np.empty(out.shape[1], np.uint64)
        _simulate(cut(out.shape[3]), *bank, keys, laws, first_step, *work, out)


@kernel
def _simulate(
    cut: Cut,
    bounds: Floats,
    log_tables: Floats,
    agents: Ints,
    models: Ints,
    keys: Keys,
    laws: Ints,
    first: int,
    draws: Floats,
    symbols: Keys,
    out: Floats,
) -> None:
    for run in range(out.shape[0]):
        for index in range(len(agents)):
            agent, table = agents[index], log_tables[models[index]]
            key, own_bounds = keys[run, agent], bounds[models[index], laws[run, agent]]
            # With the steps innermost, the first two loops run in vector registers.
            for offset in range(len(draws)):
                draws[offset], symbols[offset] = uniform(derive(derive(key, first + offset), 0)), 0
            for bound in own_bounds:
                for offset in range(len(draws)):
                    symbols[offset] += np.uint64(draws[offset] > bound)
            for offset in range(len(draws)):
                copy_row(cut, table[symbols[offset]], out[run, offset, agent])
