"""A fixed graph."""

from typing import Any, ClassVar

import msgspec
import numpy as np

from veridic.arrays import Ints
from veridic.context import Context, numbers
from veridic.errors import InputError, at
from veridic.networks.base import FixedTopology, Network, Topology
from veridic.networks.files import agent_column
from veridic.networks.links import from_pairs


class Edges(Network, frozen=True, kw_only=True):
    kind: ClassVar[str] = "edges"

    edges: Any = None
    """Pairs of names, or a NetworkX graph. In a directed network the second hears the first."""
    file: str | None = None
    """A file with one pair per row, in place of `edges`."""
    directed: bool = False
    weights: list[float] | None = None
    """Per edge, the weight that its listener gives it in the averaging rules; by default Metropolis."""

    def bind(self, context: Context) -> Topology:
        size = len(context.agents)
        senders, listeners = self._pairs(context)
        with at("weights"):
            weights = None if self.weights is None else numbers(self.weights, (len(senders),))
        if not (self.directed or (hasattr(self.edges, "is_directed") and self.edges.is_directed())):
            senders, listeners = np.r_[senders, listeners], np.r_[listeners, senders]
            weights = None if weights is None else np.r_[weights, weights]
        graph = from_pairs(size, senders, listeners, weights=weights)
        if len(graph.weights):
            totals = np.bincount(graph.pairs(size)[2], graph.weights)
            if graph.weights.min() <= 0 or totals.max() > 1 + 1e-9:
                raise InputError("weights: must be positive, and sum to at most 1 for each listener")
        return FixedTopology(lambda: graph)

    def _pairs(self, context: Context) -> tuple[Ints, Ints]:
        if (self.edges is None) == (self.file is None):
            raise InputError("give either 'edges' or 'file'")
        if self.file is not None:
            from veridic.tables import read_rows

            rows = read_rows(self.file, numbers=(), texts=("i", "j"), known=list(context.agents))
            return agent_column(rows, "i", context), agent_column(rows, "j", context)
        with at("edges"):
            edges = self._listed()
            for edge in edges:
                if not isinstance(edge, list | tuple | np.ndarray) or len(edge) != 2:
                    raise InputError(f"expected a pair of names, not {edge!r}")
            pairs = np.array([context.index(name) for edge in edges for name in edge], np.int64)
        return pairs[0::2], pairs[1::2]

    def _listed(self) -> list[Any]:
        if hasattr(self.edges, "is_directed"):
            return [[str(one), str(other)] for one, other in self.edges.edges()]
        return list(self.edges) if isinstance(self.edges, list | tuple | np.ndarray) else [self.edges]

    def to_table(self) -> dict[str, Any]:
        if not hasattr(self.edges, "is_directed"):
            return super().to_table()
        changes = {"edges": self._listed(), "directed": self.directed or self.edges.is_directed()}
        return msgspec.structs.replace(self, **changes).to_table()
