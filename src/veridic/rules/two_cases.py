"""The update that SDHT and ADHT share (Wu, Carr, Bharadwaj, Xu and Topcu, IEEE TAC 67(7), 2022).

For each θ, V holds one value per sender, the agent's own among them.

Case one, when for every θ' at least 2f+1 senders in V belong to S(θ,θ'):

    actual(θ) = min(local(θ), the least of V after dropping its f lowest)

Case two, otherwise: actual(θ) = min(local(θ), the previous actual(θ)). Then normalise over θ.

The averaging variants replace the least of V by the mean of what is left after dropping f from each end
and all above the cap: the (f+1)-th highest value among the senders in S(θ,θ'), minimised over θ'.
"""

import math
from typing import Any, ClassVar, NamedTuple

import numpy as np

from veridic.arrays import Bytes, Floats, Ints
from veridic.compiled import inlined, kernel
from veridic.rules.base import Layout, Me
from veridic.rules.belief import ACTUAL, LOCAL, BeliefRule
from veridic.rules.logs import fill, keep_highest
from veridic.rules.slots import Slots, find_slots
from veridic.rules.team import Team

# The row of `Me.values` that is 1 where this step took case one.
SHARED = 2


class Setup(NamedTuple):
    log_prior: Floats
    level: float
    faults: int
    averages: bool
    set_offsets: Ints
    members: Bytes
    """With `set_offsets`, each pattern's smallest source sets."""
    pattern_offsets: Ints
    by_pattern: Ints
    """With `pattern_offsets`, each pattern's hypotheses."""
    slots: Slots


@inlined
def has_sources(setup: Setup, pattern: int, agent: int, senders: Ints) -> bool:
    """Whether `senders` and the agent include 2f+1 members of every source set."""
    if len(senders) < 2 * setup.faults:
        return False
    for row in range(setup.set_offsets[pattern], setup.set_offsets[pattern + 1]):
        members = setup.members[row]
        count = np.int64(members[agent])
        for sender in senders:
            count += members[sender]
        if count <= 2 * setup.faults:
            return False
    return True


@inlined
def case_one(setup: Setup, me: Me, pattern: int, senders: Ints, beliefs: Floats, rows: Ints) -> None:
    """`beliefs[rows[k]]` is what `senders[k]` sent."""
    local, actual, lowest = me.values[LOCAL], me.values[ACTUAL], me.scratch
    for hypothesis in setup.by_pattern[setup.pattern_offsets[pattern] : setup.pattern_offsets[pattern + 1]]:
        fill(lowest, -math.inf)
        keep_highest(lowest, -actual[hypothesis])
        for row in rows:
            keep_highest(lowest, -beliefs[row, hypothesis])
        value = -lowest[setup.faults]
        if setup.averages:
            value = _capped_mean(setup, me, pattern, hypothesis, value, senders, beliefs, rows)
        actual[hypothesis] = min(value, local[hypothesis])
        me.values[SHARED, hypothesis] = 1.0


@inlined
def case_two(setup: Setup, me: Me, pattern: int) -> None:
    local, actual = me.values[LOCAL], me.values[ACTUAL]
    for hypothesis in setup.by_pattern[setup.pattern_offsets[pattern] : setup.pattern_offsets[pattern + 1]]:
        actual[hypothesis] = min(actual[hypothesis], local[hypothesis])
        me.values[SHARED, hypothesis] = 0.0


@kernel
def _capped_mean(
    setup: Setup,
    me: Me,
    pattern: int,
    hypothesis: int,
    low: float,
    senders: Ints,
    beliefs: Floats,
    rows: Ints,
) -> float:
    own, highest, faults = me.values[ACTUAL, hypothesis], me.scratch, setup.faults
    cap = math.inf
    for row in range(setup.set_offsets[pattern], setup.set_offsets[pattern + 1]):
        members = setup.members[row]
        fill(highest, -math.inf)
        keep_highest(highest, own if members[me.agent] else -math.inf)
        for index in range(len(senders)):
            keep_highest(highest, beliefs[rows[index], hypothesis] if members[senders[index]] else -math.inf)
        cap = min(cap, highest[faults])
    if cap <= low:
        return low
    # In sorted order the kept values are a run of `low`, those strictly between, and a run of `cap`.
    up_to_low = below_cap = up_to_cap = 0
    total = 0.0
    for index in range(len(rows) + 1):
        value = beliefs[rows[index], hypothesis] if index < len(rows) else own
        up_to_low += value <= low
        below_cap += value < cap
        up_to_cap += value <= cap
        if low < value < cap:
            total += math.exp(value - cap)
    end = min(up_to_cap, len(rows) + 1 - faults)
    total += (up_to_low - faults) * math.exp(low - cap) + (end - below_cap)
    return cap + math.log(total / (end - faults))


class TwoCaseRule(BeliefRule, frozen=True, kw_only=True):
    averages: ClassVar[bool] = False
    traced_rows: ClassVar[int] = 3

    def setup(self, team: Team) -> Any:
        pattern, set_offsets, members = team.sources
        pattern_offsets = np.cumsum(np.r_[0, np.bincount(pattern)])
        by_pattern = np.argsort(pattern, kind="stable")
        sets = (set_offsets, members, pattern_offsets, by_pattern)
        return Setup(*super().setup(team), self.averages, *sets, find_slots(team))  # type: ignore[call-arg]

    def layout(self, team: Team) -> Layout:
        return Layout(rows=3, width=team.hypotheses, scratch=team.faults + 1)

    def report(self, team: Team, values: Floats) -> dict[str, Floats]:
        return {**super().report(team, values), "shared": values[..., SHARED, :]}
