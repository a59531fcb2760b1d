"""`belief-consensus` (Olfati-Saber, Franco, Frazzoli and Shamma, 2006), on a stream of readings.

Agents run average consensus on their log-likelihoods, and multiply the average by n:

    mean_i = Σ_j a_ij · x_j        x_i ← mean_i + log L_i        μ_i ∝ prior · exp(n · mean_i) · L_i

The newest reading has not been averaged yet, so μ counts it once. With doubly stochastic weights, as
Metropolis weights on two-way links are, every μ tends to the posterior of all readings once they stop.
The message is the belief that x stands for, prior · exp(n · x).
"""

from typing import Any, ClassVar, NamedTuple

from veridic.arrays import Floats
from veridic.compiled import inlined
from veridic.lanes import ANY_LENGTH
from veridic.rules.base import Inbox, Layout, Me
from veridic.rules.belief import ACTUAL, LOCAL, conclude
from veridic.rules.belief import start as start_beliefs
from veridic.rules.logs import accumulate, copy, normalise
from veridic.rules.team import Team
from veridic.rules.weighted import WeightedRule, geometric_mean

# The row of `Me.values` that holds the last message.
SENT = 2


class Setup(NamedTuple):
    log_prior: Floats
    level: float
    faults: int
    size: int


@inlined
def start(setup: Setup, me: Me, message: Floats) -> None:
    start_beliefs(setup, me, message)
    copy(message, me.values[SENT])


@inlined
def step(setup: Setup, me: Me, log_likelihood: Floats, inbox: Inbox, message: Floats) -> int:
    belief, sent = me.values[ACTUAL], me.values[SENT]
    accumulate(me.values[LOCAL], log_likelihood)
    geometric_mean(ANY_LENGTH, sent, inbox)
    for hypothesis in range(len(belief)):
        belief[hypothesis] = sent[hypothesis] + log_likelihood[hypothesis]
        sent[hypothesis] += setup.size * log_likelihood[hypothesis]
    decision = conclude(setup, me, message)
    if not normalise(sent):
        copy(belief, sent)
    copy(sent, message)
    return decision


class BeliefConsensus(WeightedRule, frozen=True, kw_only=True):
    kind: ClassVar[str] = "belief-consensus"
    start: ClassVar[Any] = staticmethod(start)
    step: ClassVar[Any] = staticmethod(step)

    def setup(self, team: Team) -> Setup:
        return Setup(team.log_prior, super().setup(team).level, team.faults, team.size)

    def layout(self, team: Team) -> Layout:
        return Layout(rows=3, width=team.hypotheses)
