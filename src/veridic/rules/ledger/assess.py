"""What a `ledger` agent reports beside its decision. None of it carries a guarantee."""

import math

from veridic.arrays import Bools
from veridic.compiled import kernel
from veridic.rules.base import Me
from veridic.rules.ledger.state import (
    CONVICTED,
    HELD,
    LIKELIHOOD,
    REMAINING,
    RULED_OUT_AT,
    STORIES,
    Setup,
    entry_at,
    testimony,
)
from veridic.rules.ledger.team_test import standing


@kernel
def assess(setup: Setup, me: Me, decision: int, remaining: Bools, suspects: Bools) -> int:
    """Suspects signed two records for one checkpoint, or hold evidence that alone rules out the decision.

    Without a decision, the best guess is the remaining hypothesis (any, if none remains) of best standing
    over each member's newest record. Ties go to the higher local belief.
    """
    members, held = len(setup.members), me.notes[HELD:]
    entries, highest = me.scratch[:members], me.scratch[members : members + setup.faults]
    for member, agent in enumerate(setup.members):
        handle = held[member]
        convicted = handle == CONVICTED
        if agent != me.agent and (
            convicted or (decision >= 0 and testimony(setup, me, member)[decision] == 2)
        ):
            suspects[agent] = True
        usable = handle > 0 and not convicted
        entries[member] = entry_at(setup, handle // STORIES, handle % STORIES, member) if usable else -1
    best, least, likeliest = -1, math.inf, -math.inf
    for hypothesis in range(len(remaining)):
        remaining[hypothesis] = not me.values[RULED_OUT_AT, hypothesis]
        if remaining[hypothesis] or not me.notes[REMAINING]:
            value = standing(me.board, entries, hypothesis, highest)
            local = me.values[LIKELIHOOD, hypothesis] + setup.log_prior[hypothesis]
            if best < 0 or value < least or (value == least and local > likeliest):
                best, least, likeliest = hypothesis, value, local
    return best if decision < 0 else decision
