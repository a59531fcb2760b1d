"""`central`: the sequential test of Baum and Veeravalli (1994) on all honest readings at once.

No team can run it, since it knows who lies and needs no links. It is the limit for the others.
"""

from typing import ClassVar

from veridic.rules.local import Local


class Central(Local, frozen=True, kw_only=True):
    kind: ClassVar[str] = "central"
    pooled: ClassVar[bool] = True
