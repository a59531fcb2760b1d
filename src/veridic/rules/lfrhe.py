"""`lfrhe`: local-filtering based resilient hypothesis elimination (Mitra, Richards and Sundaram, 2019).

For each θ, an agent that hears at least 2f+1 neighbours drops their f highest and f lowest beliefs:

    μ_i ∝ min(π_i, the beliefs that are left)

With fewer neighbours, μ_i = π_i, the local belief. Every honest agent learns the truth if the network is
strongly (2f+1)-robust with respect to every source set.
"""

import math
from typing import Any, ClassVar

from veridic.arrays import Floats
from veridic.compiled import inlined
from veridic.rules.base import Inbox, Layout, Me
from veridic.rules.belief import ACTUAL, LOCAL, BeliefRule, conclude, update_local
from veridic.rules.logs import copy, fill, keep_highest
from veridic.rules.team import Team


@inlined
def step(setup: Any, me: Me, log_likelihood: Floats, inbox: Inbox, message: Floats) -> int:
    update_local(me, log_likelihood)
    belief, lowest = me.values[ACTUAL], me.scratch
    copy(me.values[LOCAL], belief)
    if len(inbox.senders) > 2 * setup.faults:
        for hypothesis in range(len(belief)):
            # The least of those left is the (f+1)-th lowest of all.
            fill(lowest, -math.inf)
            for sender in inbox.senders:
                keep_highest(lowest, -inbox.messages[sender, hypothesis])
            belief[hypothesis] = min(belief[hypothesis], -lowest[setup.faults])
    return conclude(setup, me, message)


class Lfrhe(BeliefRule, frozen=True, kw_only=True):
    kind: ClassVar[str] = "lfrhe"
    step: ClassVar[Any] = staticmethod(step)

    def layout(self, team: Team) -> Layout:
        return Layout(rows=2, width=team.hypotheses, scratch=team.faults + 1)
