"""Where an agent keeps what it remembers of each sender: a slot per neighbour, or per agent if links change."""

from typing import NamedTuple

import numpy as np

from veridic.arrays import Ints
from veridic.compiled import inlined
from veridic.rules.team import Team


class Slots(NamedTuple):
    most: int
    offsets: Ints
    """Empty if a sender's slot is its index."""
    senders: Ints


def find_slots(team: Team) -> Slots:
    if team.neighbours is None:
        return Slots(team.size, np.empty(0, np.int64), np.empty(0, np.int32))
    offsets, senders = team.neighbours
    return Slots(int(np.diff(offsets).max()), offsets, senders)


@inlined
def slot_of(slots: Slots, agent: int, sender: int) -> int:
    if not len(slots.offsets):
        return np.int64(sender)  # type: ignore[return-value]
    first = low = slots.offsets[agent]
    high = slots.offsets[agent + 1]
    while low < high:
        middle = (low + high) >> 1
        if slots.senders[middle] < sender:
            low = middle + 1
        else:
            high = middle
    return low - first
