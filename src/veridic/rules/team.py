"""What a rule may know before the first step. It holds nothing of the truth or of who lies."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from veridic.arrays import Floats, Ints
from veridic.limits import STEPS
from veridic.rules.sources import Sources, find_sources


@dataclass(frozen=True)
class Team:
    """n agents facing one question with m options."""

    faults: int
    error: float
    log_prior: Floats
    """[m]"""
    classes: Ints
    """[n, m]: labels from 0, equal for the hypotheses that an agent cannot tell apart."""
    independent: bool = True
    horizon: int = STEPS
    """No step comes after this one."""
    product: bool = False
    """Whether hypotheses are bit sets, of which only those one bit apart need comparing."""
    neighbours: tuple[Ints, Ints] | None = None
    """If links never change, (offsets, senders): i hears `senders[offsets[i] : offsets[i + 1]]`, sorted."""
    costs: Floats | None = None
    """[n, m]: each agent's cost of being wrong when each hypothesis is true; None if no agent gives any."""
    calibration: Any = None
    clips: Floats | None = None
    """[n]: the most evidence that one reading of each agent can give; infinite if it has no `clip`."""
    baseline: int | None = None
    """For a rule that detects a change, the hypothesis that holds before it."""
    stories: int = 0
    """How many different lies an agent may tell at once, which a simulation must find room for."""
    traced: bool = False
    """Whether someone reads the state at each step, so that figures no decision needs are wanted too."""

    @property
    def size(self) -> int:
        return len(self.classes)

    @property
    def hypotheses(self) -> int:
        return len(self.log_prior)

    @cached_property
    def members(self) -> Ints:
        """The agents that can tell some two hypotheses apart."""
        return np.flatnonzero((self.classes != self.classes[:, :1]).any(axis=1))

    @cached_property
    def sources(self) -> Sources:
        return find_sources(self.classes, self.product)
