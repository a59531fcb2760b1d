"""`adaptive`: adaptive social learning (Bordignon, Matta and Sayed, 2021).

    μ_i ∝ L_i^δ · (Π_j μ_j^a_ij)^(1-δ)

It forgets readings older than about 1/δ steps, so it follows a truth that changes. The log-odds do not grow:
they hover around Σ_i v_i · KL_i, with a variance of the order of δ.
"""

from typing import Any, ClassVar, NamedTuple

from veridic.arrays import Floats
from veridic.compiled import inlined
from veridic.errors import InputError
from veridic.lanes import ANY_LENGTH
from veridic.rules.base import Inbox, Me
from veridic.rules.belief import ACTUAL, LOCAL, conclude
from veridic.rules.logs import accumulate
from veridic.rules.team import Team
from veridic.rules.weighted import WeightedRule, geometric_mean


class Setup(NamedTuple):
    log_prior: Floats
    level: float
    faults: int
    delta: float


@inlined
def step(setup: Setup, me: Me, log_likelihood: Floats, inbox: Inbox, message: Floats) -> int:
    belief, delta = me.values[ACTUAL], setup.delta
    accumulate(me.values[LOCAL], log_likelihood)
    geometric_mean(ANY_LENGTH, belief, inbox)
    for hypothesis in range(len(belief)):
        belief[hypothesis] = delta * log_likelihood[hypothesis] + (1 - delta) * belief[hypothesis]
    return conclude(setup, me, message)


class Adaptive(WeightedRule, frozen=True, kw_only=True):
    kind: ClassVar[str] = "adaptive"
    step: ClassVar[Any] = staticmethod(step)

    delta: float = 0.1
    """The step size δ. A smaller one errs less, and follows a change more slowly."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.delta < 1:
            raise InputError(f"delta: must be above 0 and below 1, not {self.delta}")

    def setup(self, team: Team) -> Setup:
        return Setup(team.log_prior, super().setup(team).level, team.faults, float(self.delta))
