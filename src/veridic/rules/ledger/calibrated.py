"""The team test and the best guess of a calibrated scenario, whose levels come from data.

For θ against θ', member j has the term ℓ_j(θ') - ℓ_j(θ), held between -floor and cap, or -floor if its value
is not at hand. Drop the f largest and sum the rest. The sum can only fall when a value is withheld, and only
rise to that of the n - f largest honest terms when f are forged, which is what `fit` calibrates.
"""

import math

from veridic.arrays import Floats
from veridic.compiled import inlined, kernel
from veridic.rules.base import Me
from veridic.rules.ledger.state import Setup, entry_at, seen
from veridic.rules.logs import fill, keep_highest

# The most that one member counts toward the best guess while a liar may be among them, in nats.
MOST_SWAY = 2.0


@inlined
def trimmed_sum(ratios: Floats, floor: float, cap: float, highest: Floats) -> float:
    """The statistic, from each member's log-ratio. `highest` has room for the f terms that are dropped."""
    fill(highest, -math.inf)
    total = 0.0
    for ratio in ratios:
        kept = keep_highest(highest, min(max(ratio, -floor), cap))
        total += kept if kept > -math.inf else 0.0
    return total


@inlined
def pair_statistic(setup: Setup, me: Me, entries: Floats, hypothesis: int, rival: int, work: Floats) -> float:
    """`trimmed_sum` over the board's `entries` (-1 for none)."""
    highest, ratios = work[: setup.faults], work[setup.faults :][: len(entries)]
    for member in range(len(entries)):
        at = int(entries[member])
        if at < 0:
            ratios[member] = -math.inf
        else:
            own = me.board[at + hypothesis]
            ratios[member] = me.board[at + rival] - own if own > -math.inf else math.inf
    return trimmed_sum(ratios, setup.calibrated.floor, setup.calibrated.cap, highest)


@kernel
def overclaims(setup: Setup, me: Me, member: int, newest: int) -> bool:
    """Whether the member has signed more evidence than clipped readings could give by that step."""
    for checkpoint in range(1, newest + 1):
        story = seen(setup, me, checkpoint)[member]
        if story:
            at = entry_at(setup, checkpoint, story - 1, member)
            most = setup.calibrated.clips[setup.members[member]] * setup.checkpoints[checkpoint]
            for hypothesis in range(len(setup.prior)):
                if -me.board[at + hypothesis] > most * (1 + 1e-6):
                    return True
    return False


@kernel
def worst_defeat(setup: Setup, me: Me, entries: Floats, hypothesis: int) -> float:
    """The most by which the members with `entries` favour another hypothesis. Lower is likelier."""
    absent = 0
    for entry in entries:
        absent += entry < 0
    # Once f members are silent or exposed, the rest are taken at their word.
    sway = MOST_SWAY if absent < setup.faults else math.inf
    worst = -math.inf
    for rival in range(len(setup.prior)):
        total = 0.0
        for entry in entries:
            if entry >= 0:
                theirs, ours = me.board[int(entry) + rival], me.board[int(entry) + hypothesis]
                total += 0.0 if theirs == ours else min(max(theirs - ours, -sway), sway)
        if rival != hypothesis and total > worst:
            worst = total
    return worst
