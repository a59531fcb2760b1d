"""Recorded meetings."""

from typing import ClassVar

import numpy as np

from veridic.arrays import Ints, Keys
from veridic.context import Context
from veridic.errors import InputError
from veridic.limits import STEPS
from veridic.networks.base import LinkStream, Network, Topology, require_positive
from veridic.networks.files import agent_column
from veridic.networks.links import Links, both_ways


class Contacts(Network, frozen=True, kw_only=True):
    """Step s covers `start + (s-1)·slot <= t < start + s·slot`. There are no links after the last row."""

    kind: ClassVar[str] = "contacts"

    file: str
    """Rows `t i j`, with or without a header."""
    slot: float = 1.0
    start: float | None = None
    """By default the first time in the file."""

    def bind(self, context: Context) -> Topology:
        from veridic.tables import read_rows

        require_positive(slot=self.slot)
        if self.start is not None and not np.isfinite(self.start):
            raise InputError(f"start: must be a finite number, not {self.start}")
        rows = read_rows(self.file, numbers=("t",), texts=("i", "j"), known=list(context.agents))
        times = rows.numbers["t"]
        for row in np.flatnonzero(~np.isfinite(times))[:1]:
            raise InputError(f"{rows.place(row, 't')}: the time is missing or not finite")
        start = times.min() if self.start is None else self.start
        # Without the slack, t = 0.3 would fall in the slot before its own at slot = 0.1.
        slack = 4 * np.spacing(np.maximum(np.abs(times), abs(start)))
        steps = np.clip((times - start + slack) // self.slot + 1, 0, STEPS + 1).astype(np.int64)
        one, other = agent_column(rows, "i", context), agent_column(rows, "j", context)
        order = np.argsort(steps, kind="stable")
        return ContactTopology(len(context.agents), steps[order], one[order], other[order])


class ContactTopology(Topology):
    def __init__(self, size: int, steps: Ints, one: Ints, other: Ints) -> None:
        self.size, self.steps, self.one, self.other = size, steps, one, other

    def stream(self, keys: Keys, truth: Ints) -> LinkStream:
        return self._links

    def _links(self, active: Ints, first: int, count: int) -> Links:
        rows = slice(*np.searchsorted(self.steps, [first, first + count]))
        graphs = both_ways(self.size, self.one[rows], self.other[rows], self.steps[rows] - first, count)
        return Links(graphs, np.tile(np.arange(count), (len(active), 1)))
