"""The links of a stretch of steps, in the compressed form that the engine reads."""

from typing import NamedTuple

import numpy as np

from veridic.arrays import Floats, Ints, Keys
from veridic.compiled import inlined, kernel
from veridic.limits import require_memory
from veridic.noise import derive, uniform

BYTES_PER_LINK = 48
MOST_FOR_ALL_PAIRS = 256


class Graphs(NamedTuple):
    """F graphs on n agents. In graph g, agent i hears `senders[offsets[g·n + i] : offsets[g·n + i + 1]]`."""

    offsets: Ints
    senders: Ints
    weights: Floats
    """What the listener gives each sender, or empty."""

    def pairs(self, size: int) -> tuple[Ints, Ints, Ints]:
        """The graph, sender and listener of each link."""
        rows = np.arange(len(self.offsets) - 1).repeat(np.diff(self.offsets))
        return rows // size, self.senders, rows % size

    def weighted(self, size: int) -> "Graphs":
        """With Metropolis weights, 1 / (1 + the larger of the two degrees), unless it has weights already."""
        if len(self.weights):
            return self
        graphs, senders, listeners = self.pairs(size)
        degrees = np.diff(self.offsets).reshape(-1, size)
        return self._replace(
            weights=1 / (1 + np.maximum(degrees[graphs, senders], degrees[graphs, listeners]))
        )


class Links(NamedTuple):
    graphs: Graphs
    shown: Ints
    """[B, C]: which graph holds in each run at each step."""
    positions: Floats | None = None
    """[F, n, 2]: the agents' x and y in each graph, if they have any."""


def require_links(count: float) -> None:
    require_memory(count * BYTES_PER_LINK, f"a network of {count:,.0f} links", "use a sparser one")


def from_pairs(
    size: int,
    senders: Ints,
    listeners: Ints,
    graph: Ints | int = 0,
    count: int = 1,
    weights: Floats | None = None,
) -> Graphs:
    """`count` graphs from directed links. Repeats and links to oneself are dropped."""
    codes = (graph * size + listeners.astype(np.int64)) * size + senders
    kept = senders != listeners
    codes, first = np.unique(codes[kept], return_index=True)
    offsets = np.searchsorted(codes, np.arange(count * size + 1) * size)
    return Graphs(
        offsets, (codes % size).astype(np.int32), np.empty(0) if weights is None else weights[kept][first]
    )


def both_ways(size: int, one: Ints, other: Ints, graph: Ints, count: int) -> Graphs:
    """`count` graphs from undirected links."""
    return from_pairs(size, np.r_[one, other], np.r_[other, one], np.r_[graph, graph], count)


def within_range(positions: Floats, reach: float, chebyshev: bool = False) -> Graphs:
    """A graph per frame of `positions` [F, n, 2], linking the agents at most `reach` apart."""
    count, size, _ = positions.shape
    if size <= MOST_FOR_ALL_PAIRS:
        offsets, senders = np.empty(count * size + 1, np.int64), np.empty(count * size * size, np.int32)
        _all_pairs(np.ascontiguousarray(positions, float), float(reach), chebyshev, offsets, senders)
        return Graphs(offsets, senders[: offsets[-1]], np.empty(0))
    from scipy.spatial import KDTree

    norm = np.inf if chebyshev else 2
    trees = [KDTree(frame) for frame in positions]
    require_links(count * float(trees[0].count_neighbors(trees[0], reach, norm)))
    found = [tree.query_pairs(reach, norm, output_type="ndarray") for tree in trees]
    one, other = np.concatenate(found).T
    return both_ways(size, one, other, np.arange(count).repeat([len(pairs) for pairs in found]), count)


@kernel
def _all_pairs(positions: Floats, reach: float, chebyshev: bool, offsets: Ints, senders: Ints) -> None:
    count, size, _ = positions.shape
    filled = offsets[0] = 0
    for graph in range(count):
        frame = positions[graph]
        for listener in range(size):
            x, y = frame[listener, 0], frame[listener, 1]
            for sender in range(size):
                across, along = (frame[sender, 0] - x) ** 2, (frame[sender, 1] - y) ** 2
                squared = max(across, along) if chebyshev else across + along
                # Writing first and counting after avoids a branch that cannot be predicted.
                senders[np.uint64(filled)] = sender
                filled += (squared <= reach * reach) & (sender != listener)
            offsets[graph * size + listener + 1] = filled


@inlined
def link_key(run_key: np.uint64, agent_keys: Keys, step: int, sender: int, listener: int) -> np.uint64:
    """The random stream of one message."""
    return derive(derive(derive(run_key, step), agent_keys[listener]), agent_keys[sender])


@inlined
def is_lost(run_key: np.uint64, agent_keys: Keys, step: int, sender: int, listener: int, loss: float) -> bool:
    """Whether the message that `listener` would hear at `step` is dropped."""
    return loss > 0 and uniform(link_key(run_key, agent_keys, step, sender, listener)) < loss
