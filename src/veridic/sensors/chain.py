"""Hidden chains, which any kind of sensor may watch."""

from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from veridic.arrays import Floats, Ints
from veridic.context import by_hypothesis, distinct_names, per_hypothesis
from veridic.errors import at, unknown
from veridic.hmm.chains import stationary
from veridic.sensors.base import Model


@dataclass(frozen=True)
class ChainModel:
    initial: Floats
    """[m, S]: the law of the state behind the first reading."""
    transition: Floats
    """[m, S, S], with a row per from-state."""

    def hypothesis_classes(self, model: Model) -> Ints:
        """A label per hypothesis, equal for those under which `model` reads alike in the long run."""
        from veridic.hmm.equivalence import same_long_run_law

        emissions = model.coordinates().reshape(*self.initial.shape, -1)
        laws = list(zip(self.initial, self.transition, emissions, strict=True))
        leaders: list[int] = []
        classes = np.arange(len(laws))
        for index, law in enumerate(laws):
            classes[index] = next((other for other in leaders if same_long_run_law(laws[other], law)), index)
            if classes[index] == index:
                leaders.append(index)
        return classes


class Chain(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    states: list[str]
    transition: Any
    """Per hypothesis, p(next state | state), with a row per from-state."""
    initial: Any = "stationary"
    """The law of the state behind the first reading: "stationary", "uniform", or a list per hypothesis."""

    def bind(self, hypotheses: list[str]) -> ChainModel:
        size = len(distinct_names("states", self.states))
        transition = per_hypothesis("transition", self.transition, hypotheses, (size, size), sums_to_one=True)
        with at("initial"):
            table = (
                self.initial if isinstance(self.initial, dict) else dict.fromkeys(hypotheses, self.initial)
            )
            given = by_hypothesis(table, hypotheses)
        laws = {}
        for name, law, matrix in zip(hypotheses, given, transition, strict=True):
            with at(f"initial.{name}"):
                laws[name] = _named_law(law, matrix) if isinstance(law, str) else law
        return ChainModel(per_hypothesis("initial", laws, hypotheses, (size,), sums_to_one=True), transition)


def _named_law(name: str, transition: Floats) -> Floats:
    if name == "stationary":
        return stationary(transition)
    if name == "uniform":
        return np.full(len(transition), 1 / len(transition))
    raise unknown("initial law", name, ["stationary", "uniform"])
