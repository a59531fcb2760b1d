"""What a sensor or network is told about the scenario around it, and how it reads its numbers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from veridic.arrays import Floats, Keys
from veridic.errors import InputError, at, unknown
from veridic.hypotheses import Named, Space

# Wide enough for thirds typed as 0.333333; what passes is renormalised.
SUM_TOLERANCE = 1e-5


@dataclass(frozen=True)
class Context:
    """The scenario as one of its parts sees it."""

    agents: Mapping[str, int]
    """Each agent's index, by name."""
    agent_keys: Keys
    space: Space
    topology: Any = None
    """The bound network, for sensors that depend on where their agent is."""
    agent: int = 0
    """The sensor's own agent. Only sensors that are `positional` may depend on it."""
    states: int = 0
    """The number of states of the chain behind the sensor, or 0 without one."""

    @property
    def hypotheses(self) -> list[str]:
        if not isinstance(self.space, Named):
            raise InputError("this needs named hypotheses, and here they are sets of compromised agents")
        return self.space.hypotheses

    def index(self, agent: object) -> int:
        """The index of the agent of this name."""
        if str(agent) not in self.agents:
            raise unknown("agent", str(agent), self.agents)
        return self.agents[str(agent)]

    def per_law(self, key: str, value: Any, shape: tuple[int, ...] = (), sums_to_one: bool = False) -> Floats:
        """A sensor's parameter with a row per law: per hypothesis, and within that per hidden state."""
        full = (self.states, *shape) if self.states else shape
        return per_hypothesis(key, value, self.hypotheses, full, sums_to_one).reshape(-1, *shape)


def numbers(value: Any, shape: tuple[int, ...], sums_to_one: bool = False) -> Floats:
    """Finite numbers of this shape. Leading axes along which nothing changes may be left out."""
    try:
        array = np.asarray(value)
    except ValueError:
        raise InputError("the rows differ in length") from None
    if array.dtype.kind not in "iuf":
        raise InputError(f"expected numbers, not {value!r}")
    if not np.isfinite(array).all():
        raise InputError(f"{array[~np.isfinite(array)].flat[0]} is not a finite number".replace("nan", "NaN"))
    if array.shape == tuple(size for size in shape if size != 1):
        array = array.reshape(shape)
    if array.shape != shape[len(shape) - array.ndim :] or array.ndim > len(shape):
        raise InputError(f"expected {_describe(shape)}, not {_describe(array.shape)}")
    full = np.empty(shape)
    full[...] = array
    return _normalised(full) if sums_to_one else full


def _describe(shape: tuple[int, ...]) -> str:
    return " × ".join(map(str, shape)) + " numbers" if np.prod(shape) != 1 else "one number"


def _normalised(probabilities: Floats) -> Floats:
    if (probabilities < 0).any():
        raise InputError(f"the probability {probabilities.min():g} is negative")
    totals = probabilities.sum(axis=-1, keepdims=True)
    off = np.flatnonzero(np.abs(totals - 1) > SUM_TOLERANCE)
    if len(off):
        row = f" in row {off[0] + 1}" if totals.size > 1 else ""
        raise InputError(f"the probabilities{row} sum to {totals.flat[off[0]]:.7g}, not 1")
    return probabilities / totals


def by_hypothesis(value: Mapping[str, Any], hypotheses: list[str]) -> list[Any]:
    """The entries of a table that must have exactly one per hypothesis, in their order."""
    for name in value.keys() - set(hypotheses):
        raise unknown("hypothesis", name, hypotheses)
    for name in hypotheses:
        if name not in value:
            raise InputError(f"there is no entry for the hypothesis {name!r}")
    return [value[name] for name in hypotheses]


def per_hypothesis(
    key: str, value: Any, hypotheses: list[str], shape: tuple[int, ...] = (), sums_to_one: bool = False
) -> Floats:
    """An array [m, *shape] from a table by hypothesis, or from one value that holds under all."""
    with at(key):
        if not isinstance(value, Mapping):
            return np.repeat(numbers(value, shape, sums_to_one)[None], len(hypotheses), axis=0)
        entries = by_hypothesis(value, hypotheses)
    rows = np.empty((len(hypotheses), *shape))
    for index, entry in enumerate(entries):
        with at(f"{key}.{hypotheses[index]}"):
            rows[index] = numbers(entry, shape, sums_to_one)
    return rows


def distinct_names(key: str, names: Any) -> list[str]:
    """Names as text, none blank or repeated."""
    seen: dict[str, None] = {}
    for name in map(str, names):
        if not name.strip() or name in seen:
            raise InputError(f"{key}: {name!r} is {'listed twice' if name.strip() else 'blank'}")
        seen[name] = None
    return list(seen)
