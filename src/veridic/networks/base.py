"""What every network declares, and the topology that it becomes inside a scenario."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from veridic.arrays import Ints, Keys
from veridic.context import Context
from veridic.declaration import Declaration
from veridic.errors import InputError
from veridic.networks.links import Graphs, Links

LinkStream = Callable[[Ints, int, int], Links]
"""Given the runs still going, the first step and a count of steps, their links. Called in step order."""


class Topology:
    """A network bound to a scenario."""

    @property
    def fixed(self) -> Graphs | None:
        """The one graph of a network that never changes."""
        return None

    def stream(self, keys: Keys, truth: Ints) -> LinkStream:
        """The links of B runs with these keys and truths [B, Q]; a truth of -1 is unknown."""
        raise NotImplementedError

    def links_per_step(self) -> float:
        """About how many links a step builds, which bounds how many steps are built at once."""
        return 0.0


class FixedTopology(Topology):
    def __init__(self, build: Callable[[], Graphs]) -> None:
        self._build = build

    @cached_property
    def fixed(self) -> Graphs:
        return self._build()

    def stream(self, keys: Keys, truth: Ints) -> LinkStream:
        return lambda active, first, count: Links(self.fixed, np.zeros((len(active), count), np.int64))


class Network(Declaration, frozen=True, kw_only=True):
    family: ClassVar[str] = "network"
    tag: ClassVar[str] = "kind"

    loss: float = 0.0
    """The chance that a message is dropped."""
    flip: float = 0.0
    """The chance that each bit of a message is flipped, for rules that send raw bits."""

    def __post_init__(self) -> None:
        for key, chance in (("loss", self.loss), ("flip", self.flip)):
            if not 0 <= chance <= 1:
                raise InputError(f"{key}: must be a chance from 0 to 1, not {chance}")

    def bind(self, context: Context) -> Topology:
        """Check the declaration against the scenario, and return its topology."""
        raise NotImplementedError

    @classmethod
    def parse(cls, value: Any) -> Self:
        """Also accepts a NetworkX graph, and a table with no `kind` that sets only `loss` or `flip`."""
        if hasattr(value, "is_directed"):
            value = {"kind": "edges", "edges": value}
        if isinstance(value, dict) and value.keys() <= {"loss", "flip"}:
            value = {"kind": "complete", **value}
        return super().parse(value)


def require_positive(**values: float) -> None:
    for key, value in values.items():
        if not 0 < value < np.inf:
            raise InputError(f"{key}: must be a positive number, not {value}")
