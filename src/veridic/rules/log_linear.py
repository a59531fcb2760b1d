"""`log-linear` (Lalitha, Javidi and Sarwate, 2018; Nedić, Olshevsky and Uribe, 2017).

    μ_i ∝ L_i · Π_j μ_j^a_ij

Bayes steps and weighted geometric means alternate. A message takes a step to arrive, so μ is the belief just
after the Bayes step. A false belief decays at the rate Σ_i v_i · KL_i, where v is the Perron vector of the
weights. One liar's zero spreads to everyone.

The update does not depend on the scale of any μ_j, so a belief is normalised only when a decision is near.
"""

import math
from typing import Any, ClassVar, NamedTuple

from veridic.arrays import Floats
from veridic.compiled import inlined
from veridic.lanes import Cut, add_and_shift, copy_row, count_above, cut
from veridic.rules.base import Inbox, Layout, Me
from veridic.rules.belief import ACTUAL, LOCAL, conclude
from veridic.rules.team import Team
from veridic.rules.weighted import WeightedRule, geometric_mean

# The entry of `Me.notes` that holds 1 + the agent's decision.
DECISION = 0


class Setup(NamedTuple):
    log_prior: Floats
    level: float
    faults: int
    odds: float
    """The level as log-odds. No belief reaches it while another is within this of it."""
    cut: Cut


@inlined
def step(setup: Setup, me: Me, log_likelihood: Floats, inbox: Inbox, message: Floats) -> int:
    local, belief, cut = me.values[LOCAL], me.values[ACTUAL], setup.cut
    add_and_shift(cut, local, log_likelihood)
    geometric_mean(cut, belief, inbox)
    if not add_and_shift(cut, belief, log_likelihood):
        copy_row(cut, local, belief)
    contenders = count_above(cut, belief, -setup.odds)
    copy_row(cut, belief, message)
    if me.notes[DECISION] == 0 and contenders <= 1:
        me.notes[DECISION] = 1 + conclude(setup, me, message)
    return me.notes[DECISION] - 1


class LogLinear(WeightedRule, frozen=True, kw_only=True):
    kind: ClassVar[str] = "log-linear"
    always_normalises: ClassVar[bool] = False
    step: ClassVar[Any] = staticmethod(step)

    def setup(self, team: Team) -> Setup:
        level = super().setup(team).level
        return Setup(
            team.log_prior, level, team.faults, level - math.log(-math.expm1(level)), cut(team.hypotheses)
        )

    def layout(self, team: Team) -> Layout:
        return Layout(rows=2, width=team.hypotheses, notes=1)
