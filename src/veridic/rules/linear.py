"""`linear`: non-Bayesian social learning (Jadbabaie, Molavi, Sandroni and Tahbaz-Salehi, 2012).

    μ_i ← a_ii · Bayes(μ_i) + Σ_j a_ij · μ_j

On a strongly connected network where every a_ii > 0, all agents learn the truth. One liar prevents that.
"""

import math
from typing import Any, ClassVar

from veridic.arrays import Floats
from veridic.compiled import inlined
from veridic.rules.base import Inbox, Me
from veridic.rules.belief import ACTUAL, LOCAL, conclude
from veridic.rules.logs import accumulate, normalise
from veridic.rules.weighted import ROUNDING, WeightedRule


@inlined
def _arithmetic_mean(belief: Floats, inbox: Inbox) -> None:
    """Replace the agent's log-belief by log Σ_j a_ij · μ_j, its own among them."""
    own = 1 - inbox.weights.sum()
    for hypothesis in range(len(belief)):
        top = mine = belief[hypothesis] if own > ROUNDING else -math.inf
        for sender in inbox.senders:
            top = max(top, inbox.messages[sender, hypothesis])
        if top > -math.inf:
            total = own * math.exp(mine - top)
            for index, sender in enumerate(inbox.senders):
                total += inbox.weights[index] * math.exp(inbox.messages[sender, hypothesis] - top)
            top += math.log(total)
        belief[hypothesis] = top


@inlined
def step(setup: Any, me: Me, log_likelihood: Floats, inbox: Inbox, message: Floats) -> int:
    belief = me.values[ACTUAL]
    accumulate(me.values[LOCAL], log_likelihood)
    accumulate(belief, log_likelihood)
    normalise(belief)
    _arithmetic_mean(belief, inbox)
    return conclude(setup, me, message)


class Linear(WeightedRule, frozen=True, kw_only=True):
    kind: ClassVar[str] = "linear"
    step: ClassVar[Any] = staticmethod(step)
