"""What the rules that average their neighbours' beliefs have in common."""

from typing import ClassVar

import numpy as np

from veridic.arrays import Floats
from veridic.compiled import inlined
from veridic.lanes import Cut, blocks, load, store, zeros
from veridic.rules.base import Inbox
from veridic.rules.belief import BeliefRule

# Weights that sum to 1 leave a remainder of about this size, of either sign.
ROUNDING = 1e-12


@inlined
def geometric_mean(cut: Cut, belief: Floats, inbox: Inbox) -> None:
    """Replace the agent's log-belief by Σ_j a_ij · log μ_j, its own among them."""
    for block in range(blocks(cut, belief)):
        total, own = zeros(cut), 1.0
        for index in range(len(inbox.senders)):
            sender, weight = inbox.senders[np.uint64(index)], inbox.weights[np.uint64(index)]
            total, own = total + weight * load(cut, inbox.messages[np.uint32(sender)], block), own - weight
        # With no weight of its own, the agent's -inf would give NaN.
        store(total + own * load(cut, belief, block) if own > ROUNDING else total, belief, block)


class WeightedRule(BeliefRule, frozen=True, kw_only=True):
    weighted: ClassVar[bool] = True
