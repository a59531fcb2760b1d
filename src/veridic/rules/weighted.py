"""What the rules that average their neighbours' beliefs have in common."""

from typing import ClassVar

from veridic.arrays import Floats
from veridic.compiled import inlined
from veridic.rules.base import Inbox
from veridic.rules.belief import BeliefRule

# Weights that sum to 1 leave a remainder of about this size, of either sign.
ROUNDING = 1e-12


@inlined
def own_weight(inbox: Inbox) -> float:
    """a_ii: what the senders leave of 1, so the weight of a lost message falls to the listener."""
    left = 1.0
    for index in range(len(inbox.senders)):
        left -= inbox.weights[index]
    return left if left > ROUNDING else 0.0


@inlined
def geometric_mean(belief: Floats, inbox: Inbox) -> None:
    """Replace the agent's log-belief by Σ_j a_ij · log μ_j, its own among them."""
    own = own_weight(inbox)
    for hypothesis in range(len(belief)):
        total = own * belief[hypothesis] if own else 0.0
        for index in range(len(inbox.senders)):
            total += inbox.weights[index] * inbox.messages[inbox.senders[index], hypothesis]
        belief[hypothesis] = total


class WeightedRule(BeliefRule, frozen=True, kw_only=True):
    weighted: ClassVar[bool] = True
