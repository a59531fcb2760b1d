"""What a liar sees, and what it must answer."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from veridic.arrays import Bools, Floats, Ints
from veridic.declaration import Declaration
from veridic.noise import Noise


@dataclass(frozen=True)
class View:
    """N messages that a liar is about to send. Hypotheses are indices."""

    hypotheses: int
    step: Ints
    """[N]: the step at which each is heard."""
    listener: Ints
    """[N]: a number for who hears it, which only a `two_faced` liar sees change."""
    truth: Ints
    """[N]: -1 on recorded data with no label."""
    target: Ints
    """[N]: the false hypothesis on which the liars collude."""
    evidence: Floats
    """[N, m]: the honest agents' joint log-posterior so far, up to a constant, for a liar that `watches`."""
    noise: Noise

    def certain(self, hypothesis: Ints) -> Floats:
        """Beliefs [N, m] that put everything on `hypothesis` [N]."""
        beliefs = np.zeros((len(hypothesis), self.hypotheses))
        beliefs[np.arange(len(hypothesis)), hypothesis] = 1
        return beliefs


class Liar(Declaration, frozen=True, kw_only=True):
    """An attack. A user's own defines `claim`."""

    family: ClassVar[str] = "liar"
    tag: ClassVar[str] = "kind"
    needs_target: ClassVar[bool] = True
    two_faced: ClassVar[bool] = False
    """Whether it tells each listener something else."""
    watches: ClassVar[bool] = False
    """Whether it reads `View.evidence`."""
    fakes_readings: ClassVar[bool] = False
    """Whether its own readings are drawn as if the target were true."""

    hypothesis: str | None = None
    """The target; by default one is drawn per trial or episode."""

    def claim(self, view: View) -> Floats:
        """The beliefs [N, m] that it claims. A row that is no probability vector is treated as not sent."""
        return np.full((len(view.step), view.hypotheses), np.nan)

    def follows_rule(self, view: View) -> Bools:
        """Where [N] it sends, in place of the claim, what the rule makes of its own readings."""
        return np.zeros(len(view.step), bool)

    @classmethod
    def parse(cls, value: Any) -> Self:
        """Also accepts `KIND:HYPOTHESIS`."""
        if isinstance(value, str) and ":" in value:
            kind, hypothesis = value.split(":", 1)
            value = {"kind": kind, "hypothesis": hypothesis.strip()}
        return super().parse(value)
