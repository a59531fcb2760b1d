"""`belief-propagation` (Alanyali, Venkatesh, Savas and Aeron, 2004), on a stream of readings.

With ℓ_i the agent's cumulative log-likelihood, and the latest message kept from each sender,

    m_{i→j} = ℓ_i + Σ_{k≠j} m_{k→i}        μ_i ∝ prior · exp(ℓ_i + Σ_k m_{k→i})

On a tree μ_i is the exact posterior of every reading that has had time to arrive. Around a cycle a reading
returns and is counted again, so beliefs grow certain whatever the evidence.

A message has m numbers for each listener: first for those that the sender cannot hear, and then by slot.
"""

from typing import Any, ClassVar, NamedTuple

from veridic.arrays import Floats, Ints
from veridic.compiled import inlined, view
from veridic.rules.base import Inbox, Layout, Me
from veridic.rules.belief import ACTUAL, LOCAL, BeliefRule, conclude, start_beliefs
from veridic.rules.logs import accumulate, fill
from veridic.rules.slots import Slots, find_slots, slot_of
from veridic.rules.team import Team

# The first row of `Me.values` that holds a sender's latest message.
LATEST = 2


class Setup(NamedTuple):
    log_prior: Floats
    level: float
    faults: int
    slots: Slots


@view
def _part(setup: Setup, message: Floats, index: int) -> Floats:
    return message[index * len(setup.log_prior) : (index + 1) * len(setup.log_prior)]


@inlined
def _degree(slots: Slots, agent: int) -> int:
    return slots.offsets[agent + 1] - slots.offsets[agent] if len(slots.offsets) else slots.most


@inlined
def _part_for(slots: Slots, sender: int, listener: int) -> int:
    slot = slot_of(slots, sender, listener)
    if not len(slots.offsets):
        return 1 + slot
    hears_back = slot < _degree(slots, sender) and slots.senders[slots.offsets[sender] + slot] == listener
    return 1 + slot if hears_back else 0


@inlined
def step(setup: Setup, me: Me, log_likelihood: Floats, inbox: Inbox, message: Floats) -> int:
    local, belief, latest = me.values[LOCAL], me.values[ACTUAL], me.values[LATEST:]
    accumulate(local, log_likelihood)
    for sender in inbox.senders:
        heard = _part(setup, inbox.messages[sender], _part_for(setup.slots, sender, me.agent))
        kept = latest[slot_of(setup.slots, me.agent, sender)]
        fill(kept, 0.0)
        accumulate(kept, heard)
    options, degree = len(belief), _degree(setup.slots, me.agent)
    for hypothesis in range(options):
        # "All but j" is those before j plus those after, since -inf cannot be subtracted from a total.
        before, after = local[hypothesis] - setup.log_prior[hypothesis], 0.0
        for slot in range(degree):
            message[(1 + slot) * options + hypothesis] = before
            before += latest[slot, hypothesis]
        for slot in range(degree - 1, -1, -1):
            message[(1 + slot) * options + hypothesis] += after
            after += latest[slot, hypothesis]
        message[hypothesis], belief[hypothesis] = before, local[hypothesis] + after
    return conclude(setup, me, me.scratch)


@inlined
def forge(setup: Setup, me: Me, claim: Floats, story: int, message: Floats) -> None:
    for index in range(1 + _degree(setup.slots, me.agent)):
        for hypothesis in range(len(claim)):
            message[index * len(claim) + hypothesis] = claim[hypothesis] - setup.log_prior[hypothesis]


class BeliefPropagation(BeliefRule, frozen=True, kw_only=True):
    kind: ClassVar[str] = "belief-propagation"
    sends_belief: ClassVar[bool] = False
    start: ClassVar[Any] = staticmethod(start_beliefs)
    step: ClassVar[Any] = staticmethod(step)
    forge: ClassVar[Any] = staticmethod(forge)

    def setup(self, team: Team) -> Setup:
        return Setup(team.log_prior, super().setup(team).level, team.faults, find_slots(team))

    def layout(self, team: Team) -> Layout:
        most, options = find_slots(team).most, team.hypotheses
        return Layout(rows=LATEST + most, width=(1 + most) * options, scratch=options)

    def bits(self, team: Team, messages: Ints, notes: Ints) -> Floats:
        """A listener needs only its own part."""
        return 64 * team.hypotheses * messages.astype(float)
