"""A sensor made of other sensors, such as one for its numbers and one for each column of text."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from veridic.arrays import Bools, Floats, Ints
from veridic.context import Context, distinct_names
from veridic.errors import InputError, at
from veridic.noise import Noise
from veridic.sensors.base import Model, Sensor, equal_rows


class Mixed(Sensor, frozen=True, kw_only=True):
    """Its parts are independent given the hypothesis and, behind a chain, the state."""

    kind: ClassVar[str] = "mixed"

    parts: list[Any]
    """Sensors, each with its own `columns`."""

    def _parts(self) -> list[Sensor]:
        return [Sensor.parse(part) for part in self.parts]

    @property
    def width(self) -> int:
        return sum(part.width for part in self._parts())

    @property
    def is_exact(self) -> bool:
        return super().is_exact and (bool(self.exact) or all(part.is_exact for part in self._parts()))

    def to_table(self) -> dict[str, Any]:
        return super().to_table() | {"parts": [part.to_table() for part in self._parts()]}

    def bind(self, context: Context) -> Model:
        if self.columns or not self.parts:
            raise InputError("a mixed sensor needs one or more parts, and only they list columns")
        models, columns = [], []
        for number, given in enumerate(self.parts, 1):
            with at(f"part {number}"):
                part = Sensor.parse(given)
                if not part.columns:
                    raise InputError("the key 'columns' is required")
                if part.chain or not part.is_unaltered or part.positional:
                    raise InputError("a part cannot have a chain, temper or clip, or depend on its agent")
                models.append(part.bind(context))
                columns += part.columns
        return MixedModel(models, distinct_names("columns", columns))


class MixedModel(Model):
    def __init__(self, parts: list[Model], columns: list[str]) -> None:
        self.parts, self.columns, self.laws = parts, columns, parts[0].laws
        self.symbols = [symbols for part in parts for symbols in part.symbols]
        textual = [part for part in parts if any(part.symbols)]
        self.open_symbols = any(part.open_symbols for part in textual)
        if self.open_symbols and not all(part.open_symbols for part in textual):
            raise InputError("other_symbols: every part that reads symbols must have the same setting")
        self.can_sample = all(part.can_sample for part in parts)
        self.domain = " or ".join(dict.fromkeys(part.domain for part in parts))

    def _shares(self, readings: Floats) -> Iterator[tuple[Model, Floats]]:
        ends = np.cumsum([len(part.symbols) for part in self.parts])
        return zip(self.parts, np.split(readings, ends[:-1], axis=1), strict=True)

    def log_likelihood(self, readings: Floats, steps: Ints) -> Floats:
        return np.sum([part.log_likelihood(own, steps) for part, own in self._shares(readings)], axis=0)

    def sample(self, laws: Ints, steps: Ints, noise: Noise) -> Floats:
        return np.hstack([part.sample(laws, steps, noise) for part in self.parts])

    def outside_domain(self, readings: Floats) -> Bools:
        return np.hstack([part.outside_domain(own) for part, own in self._shares(readings)])

    def law_classes(self) -> Ints:
        return equal_rows(*(part.law_classes().astype(float) for part in self.parts))
