"""`adht` and `adht-avg`: the update of `two_cases`, where V accumulates over steps.

V keeps each sender's latest value, and is emptied after case one uses it. Hypotheses with the same source
sets always have the same senders in V, so there is one list of senders per pattern.
"""

from typing import Any, ClassVar

from veridic.arrays import Floats
from veridic.compiled import inlined
from veridic.rules.base import Inbox, Layout, Me
from veridic.rules.belief import conclude, update_local
from veridic.rules.logs import copy
from veridic.rules.slots import find_slots, slot_of
from veridic.rules.team import Team
from veridic.rules.two_cases import Setup, TwoCaseRule, case_one, case_two, has_sources

# The first row of `Me.values` that holds a sender's latest belief.
LATEST = 3


@inlined
def step(setup: Setup, me: Me, log_likelihood: Floats, inbox: Inbox, message: Floats) -> int:
    update_local(me, log_likelihood)
    patterns, most = len(setup.set_offsets) - 1, setup.slots.most
    latest = me.values[LATEST:]
    # Per pattern, `notes` holds the size of V, its senders and their slots; `flags` marks those slots.
    for sender in inbox.senders:
        slot = slot_of(setup.slots, me.agent, sender)
        copy(inbox.messages[sender], latest[slot])
        for pattern in range(patterns):
            if not me.flags[pattern * most + slot]:
                me.flags[pattern * most + slot] = 1
                at = pattern * (1 + 2 * most)
                me.notes[at] += 1
                me.notes[at + me.notes[at]], me.notes[at + most + me.notes[at]] = sender, slot
    for pattern in range(patterns):
        at = pattern * (1 + 2 * most)
        senders = me.notes[at + 1 : at + 1 + me.notes[at]]
        if has_sources(setup, pattern, me.agent, senders):
            slots = me.notes[at + 1 + most : at + 1 + most + len(senders)]
            case_one(setup, me, pattern, senders, latest, slots)
            for slot in slots:
                me.flags[pattern * most + slot] = 0
            me.notes[at] = 0
        else:
            case_two(setup, me, pattern)
    return conclude(setup, me, message)


class Adht(TwoCaseRule, frozen=True, kw_only=True):
    kind: ClassVar[str] = "adht"
    step: ClassVar[Any] = staticmethod(step)

    def layout(self, team: Team) -> Layout:
        patterns, most = len(team.sources.offsets) - 1, find_slots(team).most
        sizes = {"rows": LATEST + most, "notes": patterns * (1 + 2 * most), "flags": patterns * most}
        return super().layout(team)._replace(**sizes)  # type: ignore[arg-type]


class AdhtAverage(Adht, frozen=True, kw_only=True):
    kind: ClassVar[str] = "adht-avg"
    averages: ClassVar[bool] = True
