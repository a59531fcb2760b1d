"""`pairwise`: learning each pair of hypotheses apart, despite liars (Su and Vaidya, 2019).

For each pair, an agent drops the f highest and f lowest log-ratios that it hears. With ℓ_i its cumulative
log-likelihood,

    r_i(θ,θ') ← mean(r_i(θ,θ'), the ratios that are left) + ℓ_i(θ) - ℓ_i(θ')

Adding the whole history at each step makes r grow as t². The paper has no stopping rule. Here the log-odds
of a pair are 2r / (t+1) plus those of the prior, which in expectation is a lone agent's posterior, and an
agent decides on a hypothesis whose log-odds against every other reach the threshold.
"""

import math
from typing import Any, ClassVar, NamedTuple

from veridic.arrays import Floats
from veridic.compiled import inlined
from veridic.rules.base import UNDECIDED, Inbox, Layout, Me
from veridic.rules.belief import ACTUAL, LOCAL, BeliefRule, start_beliefs
from veridic.rules.logs import accumulate, argmax, fill, keep_highest
from veridic.rules.team import Team

# The first of the m rows of `Me.values` that hold r, above the diagonal. A message lists those row by row.
RATIOS = 2
# Stands for an infinite ratio, so that opposite certainties have a mean.
CERTAIN = 1e200
MOST_HYPOTHESES = 1024


class Setup(NamedTuple):
    log_prior: Floats
    odds: float
    faults: int


@inlined
def _bounded(ratio: float) -> float:
    return min(max(ratio, -CERTAIN), CERTAIN)


@inlined
def _log_ratio(setup: Setup, belief: Floats, one: int, other: int) -> float:
    """The log-likelihood ratio behind a log-belief; 0 if it excludes both hypotheses."""
    if belief[one] == -math.inf and belief[other] == -math.inf:
        return 0.0
    return _bounded((belief[one] - setup.log_prior[one]) - (belief[other] - setup.log_prior[other]))


@inlined
def _trimmed_mean(setup: Setup, me: Me, own: float, inbox: Inbox, pair: int) -> float:
    kept = len(inbox.senders) - 2 * setup.faults
    if kept <= 0:
        return own
    highest, lowest = me.scratch[: setup.faults], me.scratch[setup.faults :]
    fill(me.scratch, -math.inf)
    for index, sender in enumerate(inbox.senders):
        ratio = keep_highest(highest, _bounded(inbox.messages[sender, pair]))
        if index >= setup.faults:
            ratio = -keep_highest(lowest, -ratio)
            if index >= 2 * setup.faults:
                own += ratio
    return own / (kept + 1)


@inlined
def step(setup: Setup, me: Me, log_likelihood: Floats, inbox: Inbox, message: Floats) -> int:
    local, margin, ratios = me.values[LOCAL], me.values[ACTUAL], me.values[RATIOS:]
    accumulate(local, log_likelihood)
    fill(margin, math.inf)
    pair, scale = 0, 2 / (me.step + 1)
    for one in range(len(local)):
        for other in range(one + 1, len(local)):
            mean = _trimmed_mean(setup, me, ratios[one, other], inbox, pair)
            message[pair] = ratios[one, other] = _bounded(mean + _log_ratio(setup, local, one, other))
            odds = scale * message[pair] + setup.log_prior[one] - setup.log_prior[other]
            margin[one], margin[other] = min(margin[one], odds), min(margin[other], -odds)
            pair += 1
    best = argmax(margin)
    decision = best if margin[best] >= setup.odds else UNDECIDED
    # Capped at 0, the margins are a log-belief: the posterior itself, if the pairs agree with each other.
    for hypothesis in range(len(margin)):
        margin[hypothesis] = min(margin[hypothesis], 0.0)
    return decision


@inlined
def forge(setup: Setup, me: Me, claim: Floats, story: int, message: Floats) -> None:
    """The ratios that, sent at the last step, stand for the claim."""
    pair = 0
    for one in range(len(claim)):
        for other in range(one + 1, len(claim)):
            message[pair] = _bounded(me.step / 2 * _log_ratio(setup, claim, one, other))
            pair += 1


class Pairwise(BeliefRule, frozen=True, kw_only=True):
    kind: ClassVar[str] = "pairwise"
    sends_belief: ClassVar[bool] = False
    start: ClassVar[Any] = staticmethod(start_beliefs)
    step: ClassVar[Any] = staticmethod(step)
    forge: ClassVar[Any] = staticmethod(forge)

    def refusal(self, team: Team) -> str | None:
        if team.hypotheses > MOST_HYPOTHESES:
            return f"tracks every pair of hypotheses: at most {MOST_HYPOTHESES:,}, not {team.hypotheses:,}"
        return None

    def setup(self, team: Team) -> Setup:
        default = math.log((team.hypotheses - 1) * (1 - team.error) / team.error)
        return Setup(
            team.log_prior, float(default if self.threshold is None else self.threshold), team.faults
        )

    def layout(self, team: Team) -> Layout:
        options = team.hypotheses
        return Layout(rows=RATIOS + options, width=math.comb(options, 2), scratch=2 * team.faults)
