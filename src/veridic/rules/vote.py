"""`vote`: sequential voting between two hypotheses (Li, Mo and Hao, IEEE TSP, 2021).

A sensor votes for a hypothesis the first time that its own log-likelihood ratio favours it by b, so in time
it may vote for both. Votes are signed and relayed. An agent decides on the first hypothesis with n - f votes,
where n counts the sensors that can tell the two apart; the others only relay.

A wrong decision needs n - 2f honest sensors to cross the wrong way, each with a chance below exp(-b). So the
team's threshold is (n - 2f) · b, and equal sensors gather evidence at (n - 2f) · KL per step.

A message has a byte per sensor, whose bit θ is its vote for θ.
"""

import math
from typing import Any, ClassVar, NamedTuple

import numpy as np

from veridic.arrays import Bools, Bytes, Floats, Ints
from veridic.compiled import inlined
from veridic.rules.base import UNDECIDED, Inbox, Layout, Me
from veridic.rules.belief import LOCAL, BeliefRule
from veridic.rules.ledger import INDEX_BITS, SIGNATURE_BITS
from veridic.rules.logs import accumulate, argmax, copy, fill, probabilities
from veridic.rules.team import Team

# The row of `Me.values` that counts the votes held, and the entry of `Me.notes` that counts those received.
VOTES, RECEIVED = 1, 0


class Setup(NamedTuple):
    log_prior: Floats
    crossing: float
    """b"""
    quorum: int
    voter_of: Ints
    """[n]: each agent's place in a message, or -1."""


@inlined
def _ballot(setup: Setup, belief: Floats) -> int:
    """The votes that the log-likelihood ratio behind a log-belief calls for."""
    ratio = (belief[1] - setup.log_prior[1]) - (belief[0] - setup.log_prior[0])
    return int(-ratio >= setup.crossing) + 2 * int(ratio >= setup.crossing)


@inlined
def _leader(me: Me) -> int:
    """The hypothesis with more votes; in a tie, the one with the higher local belief."""
    votes = me.values[VOTES]
    return argmax(me.values[LOCAL] if votes[0] == votes[1] else votes)


@inlined
def start(setup: Setup, me: Me, message: Bytes) -> None:
    copy(setup.log_prior, me.values[LOCAL])


@inlined
def step(setup: Setup, me: Me, log_likelihood: Floats, inbox: Inbox, message: Bytes) -> int:
    held, votes, own = me.flags, me.values[VOTES], setup.voter_of[me.agent]
    accumulate(me.values[LOCAL], log_likelihood)
    copy(held, message)
    for sender in inbox.senders:
        heard = inbox.messages[sender]
        for voter in range(len(held)):
            message[voter] |= heard[voter]
    if own >= 0:
        message[own] = held[own] | _ballot(setup, me.values[LOCAL])
    for voter in range(len(held)):
        if message[voter] != held[voter]:
            for hypothesis in range(2):
                is_new = (message[voter] ^ held[voter]) >> hypothesis & 1
                votes[hypothesis] += is_new
                me.notes[RECEIVED] += is_new if voter != own else 0
            held[voter] = message[voter]
    return _leader(me) if max(votes[0], votes[1]) >= setup.quorum else UNDECIDED


@inlined
def forge(setup: Setup, me: Me, claim: Floats, story: int, message: Bytes) -> None:
    """A liar can sign no vote but its own."""
    fill(message, 0)
    if setup.voter_of[me.agent] >= 0:
        message[setup.voter_of[me.agent]] = _ballot(setup, claim)


@inlined
def assess(setup: Setup, me: Me, decision: int, remaining: Bools, suspects: Bools) -> int:
    for hypothesis in range(2):
        remaining[hypothesis] = decision < 0 or hypothesis == decision
    return _leader(me) if decision < 0 else decision


class Vote(BeliefRule, frozen=True, kw_only=True):
    kind: ClassVar[str] = "vote"
    sends_belief: ClassVar[bool] = False
    start: ClassVar[Any] = staticmethod(start)
    step: ClassVar[Any] = staticmethod(step)
    forge: ClassVar[Any] = staticmethod(forge)
    assess: ClassVar[Any] = staticmethod(assess)

    def refusal(self, team: Team) -> str | None:
        if team.hypotheses != 2:
            return f"needs exactly two hypotheses, not {team.hypotheses:,}"
        if len(team.members) <= 2 * team.faults:
            needed = 2 * team.faults + 1
            return f"needs 2f+1 = {needed} sensors that tell the hypotheses apart, not {len(team.members)}"
        return None

    def setup(self, team: Team) -> Setup:
        voter_of = np.full(team.size, -1)
        voter_of[team.members] = np.arange(len(team.members))
        honest = len(team.members) - team.faults
        margin = honest - team.faults
        if self.threshold is not None:
            crossing = self.threshold / margin
        elif team.independent:  # A union bound over which honest sensors cross the wrong way.
            crossing = (math.log(math.comb(honest, margin)) - math.log(team.error)) / margin
        else:  # Markov's inequality on how many do.
            crossing = math.log(honest / margin / team.error)
        return Setup(team.log_prior, crossing, honest, voter_of)

    def layout(self, team: Team) -> Layout:
        voters = len(team.members)
        return Layout(rows=2, width=voters, notes=1, flags=voters, message_type=np.uint8)

    def bits(self, team: Team, messages: Ints, notes: Ints) -> Floats:
        """Each message says which votes the sender holds; a signed vote goes where it is news."""
        return 2.0 * len(team.members) * messages + (SIGNATURE_BITS + INDEX_BITS + 1) * notes[:, RECEIVED]

    def report(self, team: Team, values: Floats) -> dict[str, Floats]:
        return {"local": probabilities(values[..., LOCAL, :]), "votes": values[..., VOTES, :]}
