"""Rules that keep and share a belief, and decide when it is high enough. That carries no guarantee."""

import math
from typing import Any, ClassVar, NamedTuple

import numpy as np

from veridic.arrays import Bools, Floats
from veridic.compiled import inlined
from veridic.errors import InputError
from veridic.rules.base import UNDECIDED, Inbox, Layout, Me, Rule
from veridic.rules.logs import accumulate, argmax, copy, normalise, probabilities
from veridic.rules.team import Team

# The rows of `Me.values`, both log-beliefs.
LOCAL, ACTUAL = 0, 1
MOST_THRESHOLD = 700


class BeliefSetup(NamedTuple):
    """A rule with more constants has a tuple of its own that starts with these."""

    log_prior: Floats
    level: float
    """The log-belief at which an agent decides."""
    faults: int


@inlined
def start_beliefs(setup: Any, me: Me, message: Floats) -> None:
    """All that `start` needs under a rule whose first message is zeros."""
    copy(setup.log_prior, me.values[LOCAL])
    copy(setup.log_prior, me.values[ACTUAL])


@inlined
def start(setup: Any, me: Me, message: Floats) -> None:
    start_beliefs(setup, me, message)
    copy(setup.log_prior, message)


@inlined
def update_local(me: Me, log_likelihood: Floats) -> None:
    """Bayes's rule on the agent's own readings."""
    accumulate(me.values[LOCAL], log_likelihood)
    normalise(me.values[LOCAL])


@inlined
def conclude(setup: Any, me: Me, message: Floats) -> int:
    """Normalise the actual belief, send it and decide. The local belief replaces one that is all 0."""
    actual = me.values[ACTUAL]
    if not normalise(actual):
        copy(me.values[LOCAL], actual)
        normalise(actual)
    copy(actual, message)
    best = argmax(actual)
    return best if actual[best] >= setup.level else UNDECIDED


@inlined
def forge(setup: Any, me: Me, claim: Floats, story: int, message: Floats) -> None:
    copy(claim, message)


@inlined
def assess(setup: Any, me: Me, decision: int, remaining: Bools, suspects: Bools) -> int:
    actual = me.values[ACTUAL]
    for hypothesis in range(len(actual)):
        remaining[hypothesis] = actual[hypothesis] > -math.inf if decision < 0 else hypothesis == decision
    return argmax(actual) if decision < 0 else decision


class Heard(NamedTuple):
    """What a plain-Python rule is given at each step. Beliefs and likelihoods are natural logarithms."""

    own: Floats
    """[m]: the belief that the agent shared last."""
    others: Floats
    """[k, m]: the beliefs heard at this step."""
    weights: Floats
    """[k]: their Metropolis weights, or the network's own."""
    local: Floats
    """[m]: the posterior from the agent's own readings, this step's included."""
    log_likelihood: Floats
    """[m]: of this step's reading."""
    faults: int
    step: int


class BeliefRule(Rule, frozen=True, kw_only=True):
    """A compiled rule defines `step`."""

    sends_belief: ClassVar[bool] = True
    """Whether a message is a log-belief [m]."""
    always_normalises: ClassVar[bool] = True
    """If not, that belief may be scaled so that its greatest entry is 1."""

    start: ClassVar[Any] = staticmethod(start)
    forge: ClassVar[Any] = staticmethod(forge)
    assess: ClassVar[Any] = staticmethod(assess)

    threshold: float | None = None
    """The log-odds at which an agent decides; by default those of 1 - error."""

    def __post_init__(self) -> None:
        if self.threshold is not None and not abs(self.threshold) <= MOST_THRESHOLD:
            raise InputError(f"threshold: must be log-odds within ±{MOST_THRESHOLD}, not {self.threshold}")

    def setup(self, team: Team) -> Any:
        odds = self.threshold
        level = math.log1p(-team.error) if odds is None else -math.log1p(math.exp(-odds))
        return BeliefSetup(team.log_prior, level, team.faults)

    def layout(self, team: Team) -> Layout:
        return Layout(rows=2, width=team.hypotheses)

    def report(self, team: Team, values: Floats) -> dict[str, Floats]:
        return {
            "local": probabilities(values[..., LOCAL, :]),
            "actual": probabilities(values[..., ACTUAL, :]),
        }


class PythonRule(BeliefRule, frozen=True, kw_only=True):
    """A user's own rule, which defines `update`."""

    weighted: ClassVar[bool] = True

    def update(self, heard: Heard) -> Any:
        """The agent's next log-belief [m], up to a constant."""
        raise InputError(f"the rule {self.name} must define update(self, heard)")

    def step(self, setup: Any, me: Me, log_likelihood: Floats, inbox: Inbox, message: Floats) -> int:
        update_local(me, log_likelihood)
        local, own, others = me.values[LOCAL], me.values[ACTUAL].copy(), inbox.messages[inbox.senders]
        copies = inbox.weights.copy(), local.copy(), log_likelihood.copy()
        heard = Heard(own, others, *copies, setup.faults, int(me.step))
        belief = np.asarray(self.update(heard), float)
        if belief.shape != own.shape or not (belief < np.inf).all():
            raise InputError(
                f"the rule {self.name} must return {len(own)} log-beliefs below infinity and not NaN; "
                f"at step {me.step} it returned {belief}"
            )
        me.values[ACTUAL] = belief
        return conclude(setup, me, message)
