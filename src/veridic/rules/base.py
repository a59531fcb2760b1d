"""What every rule declares, and the arguments of its step."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from veridic.arrays import Bytes, Floats, Ints
from veridic.compiled import inlined
from veridic.declaration import Declaration
from veridic.hypotheses import Space
from veridic.rules.team import Team

UNDECIDED = -1


class Layout(NamedTuple):
    """The sizes of the arrays in `Me`, and of a message. All start as zeros."""

    rows: int
    width: int
    notes: int = 0
    flags: int = 0
    board: int = 0
    scratch: int = 0
    message_type: type = np.float64


class Me(NamedTuple):
    """One agent's state, which its step changes in place."""

    agent: int
    step: int
    values: Floats
    """[rows, m]"""
    notes: Ints
    flags: Bytes
    board: Floats
    """Write-once data that messages point into. Simulated agents share one, to save copying it."""
    scratch: Floats
    """Holds nothing from one call to the next."""


class Inbox(NamedTuple):
    """What an agent hears at one step: `messages[sender]` for each of `senders`, which are in order."""

    senders: Ints
    weights: Floats
    """For a `weighted` rule, the weight of each of `senders`. The agent's own is what is left of 1."""
    messages: Any


@inlined
def _unharmed(setup: Any, message: Any, key: np.uint64, chance: float) -> None:
    pass


class Rule(Declaration, frozen=True, kw_only=True):
    """A rule's parameters, and its five functions. They see no clock, no randomness and no truth.

    start(setup, me, message)
        Set the state, and the message that is ready before step 1.
    step(setup, me, log_likelihood, inbox, message) -> hypothesis or UNDECIDED
        Take this step's log-likelihoods [m] and write the whole of the next message. Only an agent's
        first decision counts.
    forge(setup, me, claim, story, message)
        Write the message of a liar that claims the log-belief `claim` [m]. `story` numbers its
        different lies from 0.
    assess(setup, me, decision, remaining, suspects) -> best guess
        Fill `remaining` [m], and set the entries of `suspects` [n] that the agent suspects.
    garble(setup, message, key, chance)
        For a rule of `raw_bits`, flip each bit of a message in transit, drawing from the stream `key`.
    """

    family: ClassVar[str] = "rule"
    tag: ClassVar[str] = "name"
    proves: ClassVar[bool] = False
    """Whether its error bound is a theorem."""
    talks: ClassVar[bool] = True
    weighted: ClassVar[bool] = False
    pooled: ClassVar[bool] = False
    """Whether each agent is handed the joint log-likelihood of all honest readings."""
    raw_bits: ClassVar[bool] = False
    traced_rows: ClassVar[int] = 2
    """How many of the first rows of `Me.values` `report` reads."""

    start: ClassVar[Any]
    step: ClassVar[Any]
    forge: ClassVar[Any]
    assess: ClassVar[Any]
    garble: ClassVar[Any] = staticmethod(_unharmed)

    def refusal(self, team: Team) -> str | None:
        """Why the rule does not apply to this team, if it does not."""
        return None

    def baseline(self, space: Space) -> int | None:
        """For a rule that detects a change, the hypothesis that holds before it."""
        return None

    def promise(self) -> str | None:
        """What it proves in place of an error bound, given exact likelihoods and at most f liars."""
        return None

    def setup(self, team: Team) -> Any:
        """The constants that its functions take, as a named tuple of numbers and arrays."""
        raise NotImplementedError

    def layout(self, team: Team) -> Layout:
        raise NotImplementedError

    def bits(self, team: Team, messages: Ints, notes: Ints) -> Floats:
        """The bits [B] that honest agents received, from their count of messages and summed notes [B, K]."""
        return messages.astype(float) * 64 * self.layout(team).width

    def report(self, team: Team, values: Floats) -> dict[str, Floats]:
        """The trace's columns [..., n, m], from `values` [..., n, traced_rows, m]."""
        raise NotImplementedError
