"""What a `ledger` agent reports beside its decision. None of it carries a guarantee."""

import math

from veridic.arrays import Bools
from veridic.compiled import kernel
from veridic.rules.base import Me
from veridic.rules.ledger.calibrated import overclaims, worst_defeat
from veridic.rules.ledger.state import (
    CONVICTED,
    LIKELIHOOD,
    REMAINING,
    RULED_OUT_AT,
    STORIES,
    Setup,
    entry_at,
    handles,
    testimony,
)
from veridic.rules.ledger.team_test import standing


@kernel
def assess(setup: Setup, me: Me, decision: int, remaining: Bools, suspects: Bools) -> int:
    """Suspects are proven liars, and members whose own evidence against the decision is strong.

    Without a decision, the best guess is the remaining hypothesis (any, if none remains) that does best
    over the newest record of each member that is no proven liar. Ties go to the higher local belief.
    """
    members, held, calibrated = len(setup.members), handles(setup, me), setup.calibrated
    entries, highest = me.scratch[:members], me.scratch[members : members + setup.faults]
    for member, agent in enumerate(setup.members):
        checkpoint, story = held[member] // STORIES, held[member] % STORIES
        lied = held[member] == CONVICTED or (calibrated.active and overclaims(setup, me, member, checkpoint))
        entry = entry_at(setup, checkpoint, story, member) if checkpoint and not lied else -1
        entries[member] = entry
        dissents = decision >= 0 and testimony(setup, me, member)[decision] == 2
        if calibrated.active and decision >= 0 and entry >= 0:
            dissents |= me.board[entry + len(remaining) + decision] >= calibrated.suspect
        if agent != me.agent and (lied or dissents):
            suspects[agent] = True
    best, least, likeliest = decision, math.inf, -math.inf
    for hypothesis in range(len(remaining)):
        remaining[hypothesis] = not me.values[RULED_OUT_AT, hypothesis]
        if decision < 0 and (remaining[hypothesis] or not me.notes[REMAINING]):
            if calibrated.active:
                value = worst_defeat(setup, me, entries, hypothesis)
            else:
                value = standing(me.board, entries, hypothesis, highest)
            local = me.values[LIKELIHOOD, hypothesis] + setup.log_prior[hypothesis]
            if best < 0 or value < least or (value == least and local > likeliest):
                best, least, likeliest = hypothesis, value, local
    return best
