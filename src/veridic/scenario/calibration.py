"""The thresholds that `fit` puts in place of the proven ones, and what they cover."""

import math
from typing import Annotated

import msgspec

from veridic.errors import InputError

Count = Annotated[int, msgspec.Meta(ge=0)]


class Calibration(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The levels are in nats, and a test whose level is infinite never fires."""

    error: float
    faults: Count
    steps: Count
    """The longest episode that it covers."""
    episodes: Count = 0
    groups: Count = 0
    """How many episodes and groups it was measured on."""
    digest: str | None = None
    """`Scenario.digest` of the models that it was measured with."""
    team: float
    floor: float
    cap: float
    """The team test's level, and how far below and above 0 one member's term may go."""
    witness: float
    """For an agent's own evidence, and for that of f+1 witnesses."""
    suspect: float
    """The evidence against a decision at which its holder is suspected."""

    def __post_init__(self) -> None:
        for key in ("error", "team", "floor", "cap", "witness", "suspect"):
            if not getattr(self, key) > 0:
                raise InputError(f"{key}: must be a positive number, not {getattr(self, key)}")
        if self.floor == math.inf:
            raise InputError("floor: must be finite")

    def shortfall(self, error: float, faults: int, steps: int) -> str | None:
        """Why it does not cover a run whose longest episode has `steps`, if it does not."""
        if error < self.error or faults != self.faults:
            return (
                f"The thresholds were calibrated for error = {self.error:g} and faults = {self.faults}; "
                "run `veridic fit` again."
            )
        if steps > self.steps:
            return (
                f"The calibration covers episodes of up to {self.steps:,} steps, not {steps:,}; "
                f"use --steps {self.steps}, or fit on longer episodes."
            )
        return None
