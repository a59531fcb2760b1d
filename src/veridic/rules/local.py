"""`local`: each agent decides from its own readings alone."""

from typing import Any, ClassVar

from veridic.arrays import Floats
from veridic.compiled import inlined
from veridic.rules.base import Inbox, Me
from veridic.rules.belief import ACTUAL, LOCAL, BeliefRule, conclude
from veridic.rules.logs import accumulate, copy


@inlined
def step(setup: Any, me: Me, log_likelihood: Floats, inbox: Inbox, message: Floats) -> int:
    accumulate(me.values[LOCAL], log_likelihood)
    copy(me.values[LOCAL], me.values[ACTUAL])
    return conclude(setup, me, message)


class Local(BeliefRule, frozen=True, kw_only=True):
    kind: ClassVar[str] = "local"
    talks: ClassVar[bool] = False
    step: ClassVar[Any] = staticmethod(step)
