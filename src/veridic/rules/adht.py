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
    most, latest = setup.slots.most, me.values[LATEST:]
    heard = me.notes[: len(inbox.senders)]
    for index, sender in enumerate(inbox.senders):
        heard[index] = slot_of(setup.slots, me.agent, sender)
        copy(inbox.messages[sender], latest[heard[index]])
    for pattern in range(len(setup.set_offsets) - 1):
        # V is its size, its senders and their slots, in `notes`, and a mark on each of those slots.
        at = most + pattern * (3 + 2 * most)
        senders, slots, marked = me.notes[at + 1 :], me.notes[at + 2 + most :], me.flags[pattern * most :]
        size = before = me.notes[at]
        for index, slot in enumerate(heard):
            # Writing first and counting after avoids a branch that cannot be predicted.
            senders[size], slots[size] = inbox.senders[index], slot
            size += 1 - marked[slot]
            marked[slot] = 1
        if (size > before or not size) and has_sources(setup, pattern, me.agent, senders[:size]):
            case_one(setup, me, pattern, senders[:size], latest, slots[:size])
            for slot in slots[:size]:
                marked[slot] = 0
            size = 0
        else:
            case_two(setup, me, pattern)
        me.notes[at] = size
    return conclude(setup, me, message)


class Adht(TwoCaseRule, frozen=True, kw_only=True):
    kind: ClassVar[str] = "adht"
    step: ClassVar[Any] = staticmethod(step)

    def layout(self, team: Team) -> Layout:
        patterns, most = len(team.sources.offsets) - 1, find_slots(team).most
        sizes = {"rows": LATEST + most, "notes": most + patterns * (3 + 2 * most), "flags": patterns * most}
        return super().layout(team)._replace(**sizes)  # type: ignore[arg-type]


class AdhtAverage(Adht, frozen=True, kw_only=True):
    kind: ClassVar[str] = "adht-avg"
    averages: ClassVar[bool] = True
