"""`log-linear` (Lalitha, Javidi and Sarwate, 2018; Nedić, Olshevsky and Uribe, 2017).

    μ_i ∝ L_i · Π_j μ_j^a_ij

Bayes steps and weighted geometric means alternate. A message takes a step to arrive, so μ is the belief just
after the Bayes step. A false belief decays at the rate Σ_i v_i · KL_i, where v is the Perron vector of the
weights. One liar's zero spreads to everyone.
"""

from typing import Any, ClassVar

from veridic.arrays import Floats
from veridic.compiled import inlined
from veridic.rules.base import Inbox, Me
from veridic.rules.belief import ACTUAL, LOCAL, conclude
from veridic.rules.logs import accumulate
from veridic.rules.weighted import WeightedRule, geometric_mean


@inlined
def step(setup: Any, me: Me, log_likelihood: Floats, inbox: Inbox, message: Floats) -> int:
    belief = me.values[ACTUAL]
    accumulate(me.values[LOCAL], log_likelihood)
    geometric_mean(belief, inbox)
    for hypothesis in range(len(belief)):
        belief[hypothesis] += log_likelihood[hypothesis]
    return conclude(setup, me, message)


class LogLinear(WeightedRule, frozen=True, kw_only=True):
    kind: ClassVar[str] = "log-linear"
    step: ClassVar[Any] = staticmethod(step)
