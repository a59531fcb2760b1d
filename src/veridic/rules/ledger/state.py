"""Where a `ledger` agent keeps what it knows.

Records lie on the board, by checkpoint, story and member. Story 0 is what the rule itself signs; the
others are a liar's versions. A message holds one *handle* per member, `checkpoint · STORIES + story`, of the
newest record that the sender has. An agent reads only the entries that handles have led it to, so it makes
no difference whether the board is its own, filled from signed records, or shared in a simulation.
"""

from typing import NamedTuple

import numpy as np

from veridic.arrays import Bytes, Floats, Ints
from veridic.compiled import inlined, view
from veridic.rules.base import Me
from veridic.rules.ledger.levels import Calibrated, Levels

# Rows of `Me.values`: the agent's log-likelihoods less their greatest; the running maxima of its own evidence
# and of the team statistic; the step of each ruling, or 0; and the number of witnesses.
LIKELIHOOD, PEAK, TEAM, RULED_OUT_AT, WITNESSES, ROWS = range(6)
# Entries of `Me.notes`: the agent's latest checkpoint; how many hypotheses remain; and how many records it
# has received.
LATEST, REMAINING, RECORDS, NOTES = range(4)

STORIES = 32
# Narrow handles let one instruction compare many. The limit on steps allows fewer than 600 checkpoints.
HANDLE = np.int16
# The handle of a member that signed two records for one checkpoint. It stands for the pair, and outranks all.
CONVICTED = 2**15 - 1
# The most hypotheses that the team test tries as the alternative to another.
RIVALS = 8
MOST_COUNTED = 255


class Setup(NamedTuple):
    faults: int
    log_prior: Floats
    prior: Floats
    log_others: Floats
    """[m]: log(1 - prior)."""
    classes: Ints
    """[n, m]"""
    log_outside: Floats
    """[n, m]: the log prior mass of the hypotheses that an agent can tell from each."""
    members: Ints
    """[k]: the agents that can tell some two hypotheses apart. The others only relay."""
    member_of: Ints
    """[n]: each agent's place in `members`, or -1."""
    member_classes: Ints
    """[m, k]"""
    checkpoints: Ints
    carried: Ints
    stories: int
    stakes: Floats
    levels: Levels
    calibrated: Calibrated
    traced: bool


@inlined
def entry_at(setup: Setup, checkpoint: int, story: int, member: int) -> int:
    """Where an entry starts on the board: m log-likelihoods, m running maxima, and 1 once it is written."""
    return ((checkpoint * setup.stories + story) * len(setup.members) + member) * (2 * len(setup.prior) + 1)


@view
def ceiling(setup: Setup, me: Me, checkpoint: int) -> Floats:
    """[k + RIVALS], after the board's entries: what the team test remembers of a checkpoint, to save work."""
    width = len(setup.members) + RIVALS
    first = entry_at(setup, len(setup.checkpoints), 0, 0) + checkpoint * width
    return me.board[first : first + width]


@view
def handles(setup: Setup, me: Me) -> Ints:
    """[k], at the end of the flags: the handle of the newest record that the agent has of each member."""
    return me.flags[len(me.flags) - 2 * len(setup.members) :].view(HANDLE)


@view
def seen(setup: Setup, me: Me, checkpoint: int) -> Bytes:
    """[k + 2]: per member, 1 + the story whose values the agent keeps, or 0.

    Then 1 if any is untested, and how many of them favour some hypothesis, up to f+1 or MOST_COUNTED.
    """
    width = len(setup.members) + 2
    return me.flags[checkpoint * width : (checkpoint + 1) * width]


@view
def testimony(setup: Setup, me: Me, member: int) -> Bytes:
    """[m]: 1 where the member's evidence has reached the witness level, and 2 the level for one agent."""
    first = len(setup.checkpoints) * (len(setup.members) + 2) + member * len(setup.prior)
    return me.flags[first : first + len(setup.prior)]


@inlined
def rule_out(me: Me, hypothesis: int) -> None:
    if not me.values[RULED_OUT_AT, hypothesis]:
        me.values[RULED_OUT_AT, hypothesis] = me.step
        me.notes[REMAINING] -= 1
