"""`sdht` and `sdht-avg`: the update of `two_cases`, where V holds this step's neighbours."""

from typing import Any, ClassVar

from veridic.arrays import Floats
from veridic.compiled import inlined
from veridic.rules.base import Inbox, Me
from veridic.rules.belief import conclude, update_local
from veridic.rules.two_cases import Setup, TwoCaseRule, case_one, case_two, has_sources


@inlined
def step(setup: Setup, me: Me, log_likelihood: Floats, inbox: Inbox, message: Floats) -> int:
    update_local(me, log_likelihood)
    for pattern in range(len(setup.set_offsets) - 1):
        if has_sources(setup, pattern, me.agent, inbox.senders):
            case_one(setup, me, pattern, inbox.senders, inbox.messages, inbox.senders)
        else:
            case_two(setup, me, pattern)
    return conclude(setup, me, message)


class Sdht(TwoCaseRule, frozen=True, kw_only=True):
    kind: ClassVar[str] = "sdht"
    step: ClassVar[Any] = staticmethod(step)


class SdhtAverage(Sdht, frozen=True, kw_only=True):
    kind: ClassVar[str] = "sdht-avg"
    averages: ClassVar[bool] = True
