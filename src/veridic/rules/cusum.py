"""`cusum`: quickest detection of a change (Page's test, as in Chen and Willett, 2000).

Against the hypothesis `before`, each agent keeps for every other θ

    W(θ) ← max(0, W(θ) + log p(y_t | θ) - log p(y_t | before)),

and raises an alarm for θ when W(θ) is its highest and reaches h. Behind a hidden chain, θ's filter restarts
too (see `hmm.restarts`). Alarms are signed and relayed, and an agent decides on θ once f + 1 agents have
raised it (Fellouris, Bayraktar and Lai, 2018).

Any f + 1 alarms include one from any n - f honest agents. With no change, the Shiryaev-Roberts sum over their
K = (n - f)(m - 1) tests is at least exp(W) and grows by at most K a step in the mean, so the first alarm
takes at least exp(h) / K steps in the mean. For dependent sensors a union bound gives half of that.

A message has a byte per agent and hypothesis, and a last one that says whether any is set.
"""

import math
from typing import Any, ClassVar, NamedTuple

import numpy as np

from veridic.arrays import Bools, Bytes, Floats, Ints
from veridic.compiled import inlined
from veridic.errors import InputError, at
from veridic.hypotheses import Space
from veridic.rules.base import UNDECIDED, Inbox, Layout, Me, Rule
from veridic.rules.ledger import INDEX_BITS, SIGNATURE_BITS
from veridic.rules.logs import accumulate, argmax, copy, fill, probabilities
from veridic.rules.team import Team

# The rows of `Me.values`, and the entry of `Me.notes` that counts the alarms received.
LOCAL, STATISTIC, ALARMS = range(3)
RECEIVED = 0


class Setup(NamedTuple):
    log_prior: Floats
    before: int
    level: float
    """h"""
    faults: int


@inlined
def page(statistic: float, after: float, before: float) -> float:
    """Page's statistic, given one more reading's log-likelihood with and without the change."""
    return 0.0 if after == -math.inf else max(statistic + (after - before), 0.0)


@inlined
def _hold(me: Me, agent: int, hypothesis: int) -> int:
    """Note an alarm; 1 if it is news."""
    place = agent * me.values.shape[1] + hypothesis
    if me.flags[place]:
        return 0
    me.flags[place] = me.flags[-1] = 1
    me.values[ALARMS, hypothesis] += 1
    return 1


@inlined
def _team_alarm(setup: Setup, me: Me) -> int:
    """The hypothesis with most alarms, if they suffice. A tie goes to the agent's own statistic."""
    alarms, statistic, best = me.values[ALARMS], me.values[STATISTIC], setup.before
    for hypothesis in range(len(alarms)):
        if (alarms[hypothesis], statistic[hypothesis]) > (alarms[best], statistic[best]):
            best = hypothesis
    return best if alarms[best] > setup.faults else UNDECIDED


@inlined
def start(setup: Setup, me: Me, message: Bytes) -> None:
    copy(setup.log_prior, me.values[LOCAL])


@inlined
def step(setup: Setup, me: Me, log_likelihood: Floats, inbox: Inbox, message: Bytes) -> int:
    statistic, options, highest = me.values[STATISTIC], len(log_likelihood), setup.level
    accumulate(me.values[LOCAL], log_likelihood)
    for hypothesis in range(options):
        statistic[hypothesis] = page(
            statistic[hypothesis], log_likelihood[hypothesis], log_likelihood[setup.before]
        )
        highest = max(highest, statistic[hypothesis])
    for hypothesis in range(options):
        if statistic[hypothesis] == highest:
            _hold(me, me.agent, hypothesis)
    for sender in inbox.senders:
        heard = inbox.messages[sender]
        for place in range(len(heard) - 1 if heard[-1] else 0):
            if heard[place] > me.flags[place]:
                agent, hypothesis = divmod(place, options)
                if agent != me.agent and hypothesis != setup.before:
                    me.notes[RECEIVED] += _hold(me, agent, hypothesis)
    if me.flags[-1] or message[-1]:  # Otherwise both are all zeros.
        copy(me.flags, message)
    return _team_alarm(setup, me) if me.flags[-1] else UNDECIDED


@inlined
def forge(setup: Setup, me: Me, claim: Floats, story: int, message: Bytes) -> None:
    """A liar can sign no alarm but its own."""
    fill(message, 0)
    if argmax(claim) != setup.before:
        message[me.agent * len(claim) + argmax(claim)] = message[-1] = 1


@inlined
def assess(setup: Setup, me: Me, decision: int, remaining: Bools, suspects: Bools) -> int:
    for hypothesis in range(len(remaining)):
        remaining[hypothesis] = decision < 0 or hypothesis == decision
    return setup.before if decision < 0 else decision


class Cusum(Rule, frozen=True, kw_only=True):
    kind: ClassVar[str] = "cusum"
    traced_rows: ClassVar[int] = 3
    start: ClassVar[Any] = staticmethod(start)
    step: ClassVar[Any] = staticmethod(step)
    forge: ClassVar[Any] = staticmethod(forge)
    assess: ClassVar[Any] = staticmethod(assess)

    before: str | None = None
    """The hypothesis that holds until the change; by default the first."""
    false_alarm_steps: float = 10_000
    """The least mean number of steps to a false alarm."""

    def __post_init__(self) -> None:
        if not 1 < self.false_alarm_steps <= 1e300:
            raise InputError(
                f"false_alarm_steps: must be above 1, at most 1e300, not {self.false_alarm_steps}"
            )

    def baseline(self, space: Space) -> int:
        with at("before"):
            return 0 if self.before is None else int(space.parse(self.before)[0])

    def promise(self) -> str:
        return (
            f"With no change, a false alarm takes at least {self.false_alarm_steps:,.12g} steps on average."
        )

    def setup(self, team: Team) -> Setup:
        tests = (team.size - team.faults) * (team.hypotheses - 1)
        level = math.log(self.false_alarm_steps) + math.log(tests * (1 if team.independent else 2))
        return Setup(team.log_prior, team.baseline or 0, level, team.faults)

    def layout(self, team: Team) -> Layout:
        width = team.size * team.hypotheses + 1
        return Layout(rows=3, width=width, notes=1, flags=width, message_type=np.uint8)

    def bits(self, team: Team, messages: Ints, notes: Ints) -> Floats:
        """Only alarms are sent, each where it is news."""
        each = SIGNATURE_BITS + INDEX_BITS + (team.hypotheses - 1).bit_length()
        return each * notes[:, RECEIVED].astype(float)

    def report(self, team: Team, values: Floats) -> dict[str, Floats]:
        return {
            "local": probabilities(values[..., LOCAL, :]),
            "statistic": values[..., STATISTIC, :],
            "alarms": values[..., ALARMS, :],
        }
