"""Everyone hears everyone."""

from functools import partial
from typing import ClassVar

import numpy as np

from veridic.context import Context
from veridic.networks.base import FixedTopology, Network, Topology
from veridic.networks.links import Graphs, require_links


class Complete(Network, frozen=True, kw_only=True):
    kind: ClassVar[str] = "complete"

    def bind(self, context: Context) -> Topology:
        return FixedTopology(partial(_complete_graph, len(context.agents)))


def _complete_graph(size: int) -> Graphs:
    require_links(size * (size - 1))
    others, listeners = np.arange(size - 1, dtype=np.int32), np.arange(size, dtype=np.int32)[:, None]
    return Graphs(np.arange(size + 1) * (size - 1), (others + (others >= listeners)).ravel(), np.empty(0))
