"""`min`: the min-rule (Mitra, Richards and Sundaram, 2019).

    μ_i ∝ min(π_i, μ_i, μ_j for each neighbour j)

where π_i is the local belief. Every agent rejects a false hypothesis at the rate of the best source that
reaches it, max_i KL_i, whatever the network. One liar's zero spreads to everyone.
"""

from typing import Any, ClassVar

from veridic.arrays import Floats
from veridic.compiled import inlined
from veridic.rules.base import Inbox, Me
from veridic.rules.belief import ACTUAL, LOCAL, BeliefRule, conclude, update_local


@inlined
def step(setup: Any, me: Me, log_likelihood: Floats, inbox: Inbox, message: Floats) -> int:
    update_local(me, log_likelihood)
    local, belief = me.values[LOCAL], me.values[ACTUAL]
    for hypothesis in range(len(belief)):
        least = min(local[hypothesis], belief[hypothesis])
        for sender in inbox.senders:
            least = min(least, inbox.messages[sender, hypothesis])
        belief[hypothesis] = least
    return conclude(setup, me, message)


class Minimum(BeliefRule, frozen=True, kw_only=True):
    kind: ClassVar[str] = "min"
    step: ClassVar[Any] = staticmethod(step)
