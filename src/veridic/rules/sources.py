"""Source sets S(θ,θ'): the agents that can tell θ from θ'. The m × m × n table is never built."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from veridic.arrays import Bools, Bytes, Ints
from veridic.errors import InputError

MOST_COMPARISONS = 2 * 10**9


class Sources(NamedTuple):
    """For each θ, the smallest of its source sets: whatever holds of enough members of those holds of all.

    Hypotheses with the same smallest sets share a *pattern*.
    """

    pattern: Ints
    """[m]"""
    offsets: Ints
    """[P + 1]: pattern p has the rows `offsets[p] : offsets[p + 1]` of `members`."""
    members: Bytes
    """[G, n]: 1 for the agents in each set."""

    @property
    def fewest(self) -> Ints:
        """[m]: the size of each hypothesis's smallest source set."""
        return np.minimum.reduceat(self.members.sum(axis=1, dtype=np.int64), self.offsets[:-1])[self.pattern]


def find_sources(classes: Ints, product: bool = False) -> Sources:
    """From each agent's classes [n, m] of hypotheses that it cannot tell apart."""
    size, hypotheses = classes.shape
    if not product and size * hypotheses**2 > MOST_COMPARISONS:
        raise InputError(
            f"finding which of {size:,} agents can tell which of {hypotheses:,} hypotheses apart would take "
            f"{size * hypotheses**2:.1e} comparisons, past the limit of {MOST_COMPARISONS:.0e}"
        )
    everything, flips = np.arange(hypotheses), 1 << np.arange(hypotheses.bit_length() - 1)
    by_hypothesis = np.ascontiguousarray(classes.T)
    patterns: dict[tuple[int, ...], int] = {}
    known: dict[bytes, int] = {}
    pattern = np.empty(hypotheses, np.int64)
    for hypothesis in range(hypotheses):
        rivals = hypothesis ^ flips if product else everything != hypothesis
        differs: Bools = by_hypothesis[rivals] != by_hypothesis[hypothesis]
        packed = np.packbits(differs, axis=1, bitorder="little")
        key = packed.tobytes()
        if key not in known:
            rows = packed.view(f"V{packed.shape[1]}").ravel().tolist()
            smallest = _smallest(int.from_bytes(row, "little") for row in set(rows))
            known[key] = patterns.setdefault(smallest, len(patterns))
        pattern[hypothesis] = known[key]
    width = -(-size // 8)
    sets = b"".join(bits.to_bytes(width, "little") for smallest in patterns for bits in smallest)
    members = np.unpackbits(np.frombuffer(sets, np.uint8).reshape(-1, width), 1, size, bitorder="little")
    return Sources(pattern, np.cumsum([0, *map(len, patterns)]), members)


def _smallest(sets: Iterable[int]) -> tuple[int, ...]:
    """The bit sets that contain no other."""
    kept: list[int] = []
    for bits in sorted(sets):
        if not any(other & bits == other for other in kept):
            kept.append(bits)
    return tuple(kept)
