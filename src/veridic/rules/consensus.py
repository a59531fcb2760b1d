"""`consensus`: test in blocks until the observers agree (Raghavan and Baras).

After each block of readings, observer i sends the hypothesis of least expected cost,

    D_i = argmax_θ C_i(θ) · π_i(θ),

with C_i(θ) its cost of being wrong when θ is true (their Theorem 3.1). It decides once n - f of the round's
choices, its own among them, are the same. That is the paper's rule when n = 2 and f = 0.

With richer messages each observer adds up the evidence that all sent, its own as sent too, so that all stop
together. Against each rival it leaves out the f highest and f lowest entries. It decides when that belief
makes one hypothesis the choice of n - f observers, and its log-odds reach the threshold.

A message holds an entry per observer, so choices are relayed. The first to arrive in a round stands.
"""

import math
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from veridic.arrays import Bools, Floats, Ints
from veridic.compiled import inlined, view
from veridic.errors import InputError
from veridic.limits import STEPS, require_count
from veridic.noise import derive
from veridic.rules.base import UNDECIDED, Inbox, Layout, Me
from veridic.rules.belief import LOCAL, BeliefRule
from veridic.rules.consensus_messages import (
    DECISION,
    LOG_ODDS,
    RISK,
    Code,
    cheapest,
    decode,
    encode,
    flip_bits,
    is_sound,
    log_odds,
)
from veridic.rules.ledger import INDEX_BITS, SIGNATURE_BITS
from veridic.rules.logs import accumulate, copy, fill, keep_highest, probabilities
from veridic.rules.team import Team

# `Me.notes`: the bits received, how many of this round's entries are still to come, and the entries.
RECEIVED, AWAITED, ENTRIES = range(3)
KINDS = {"decision": DECISION, "risk": RISK, "log-odds": LOG_ODDS}
MOST_BITS = 31


class Setup(NamedTuple):
    code: Code
    block: int
    log_costs: Floats
    """[n, m]"""
    faults: int
    threshold: float
    relay_bits: int
    """What it takes to say whose entry a relayed one is."""


@view
def _entry(code: Code, entries: Ints, observer: int) -> Ints:
    return entries[observer * code.words : (observer + 1) * code.words]


@inlined
def _take(setup: Setup, me: Me, message: Ints, observer: int, extra_bits: int) -> None:
    code = setup.code
    held, heard = _entry(code, me.notes[ENTRIES:], observer), _entry(code, message, observer)
    if not held[0] and is_sound(code, heard):
        copy(heard, held)
        me.notes[AWAITED] -= 1
        me.notes[RECEIVED] += code.choice_bits + (code.words - 1) * code.number_bits + extra_bits


@inlined
def _agreed_choice(setup: Setup, me: Me) -> int:
    choices = me.notes[ENTRIES:]
    own, dissent = choices[me.agent], 0
    for choice in choices:
        dissent += choice != own
    if dissent > setup.faults or log_odds(me.values[LOCAL], own - 1) < setup.threshold:
        return UNDECIDED
    return own - 1


@inlined
def _trimmed_lead(setup: Setup, me: Me, candidate: int, rival: int) -> float:
    """The pooled log-odds of `candidate` against `rival`, from the entries decoded into the scratch."""
    size, options = setup.log_costs.shape
    extremes, faults = me.scratch[(size + 1) * options :], setup.faults
    fill(extremes, -math.inf)
    # Entries that have not come take the places of the lowest.
    highest, lowest = extremes[:faults], extremes[faults : 2 * faults - me.notes[AWAITED]]
    lead = setup.code.log_prior[candidate] - setup.code.log_prior[rival]
    for row in range(size - me.notes[AWAITED]):
        term = keep_highest(
            highest, me.scratch[row * options + candidate] - me.scratch[row * options + rival]
        )
        if row >= faults:
            term = -keep_highest(lowest, -term)
            lead += term if row >= faults + len(lowest) else 0.0
    return lead


@inlined
def _pooled_choice(setup: Setup, me: Me) -> int:
    (size, options), row = setup.log_costs.shape, 0
    for observer in range(size):
        entry = _entry(setup.code, me.notes[ENTRIES:], observer)
        if entry[0]:
            decode(setup.code, entry, me.scratch[row * options : (row + 1) * options])
            row += 1
    belief = me.scratch[size * options : (size + 1) * options]
    for candidate in range(options):
        leads = True
        for rival in range(options):
            belief[rival] = 0.0 if rival == candidate else -_trimmed_lead(setup, me, candidate, rival)
            if rival != candidate and -belief[rival] < setup.threshold:
                leads = False
                break
        if leads and log_odds(belief, candidate) >= setup.threshold:
            dissent = 0
            for observer in range(size):
                dissent += cheapest(belief, setup.log_costs[observer]) != candidate
            if dissent <= setup.faults:
                return candidate
    return UNDECIDED


@inlined
def start(setup: Setup, me: Me, message: Ints) -> None:
    copy(setup.code.log_prior, me.values[LOCAL])


@inlined
def step(setup: Setup, me: Me, log_likelihood: Floats, inbox: Inbox, message: Ints) -> int:
    size, entries, awaited = len(setup.log_costs), me.notes[ENTRIES:], me.notes[AWAITED]
    if awaited:
        for sender in inbox.senders:
            _take(setup, me, inbox.messages[sender], np.int64(sender), 0)  # type: ignore[arg-type]
        for sender in inbox.senders:
            for observer in range(size if me.notes[AWAITED] else 0):
                _take(setup, me, inbox.messages[sender], observer, setup.relay_bits)
    decision = UNDECIDED
    has_news = me.notes[AWAITED] < awaited
    if size == 1 and me.step > 1:  # Nobody else will speak.
        has_news = (me.step - 1) % setup.block == 0
    if has_news and me.notes[AWAITED] <= setup.faults:
        decision = _agreed_choice(setup, me) if setup.code.kind == DECISION else _pooled_choice(setup, me)
    accumulate(me.values[LOCAL], log_likelihood)
    if me.step % setup.block == 0:
        fill(entries, 0)
        own = _entry(setup.code, entries, me.agent)
        encode(setup.code, me.values[LOCAL], setup.log_costs[me.agent], own, me.scratch)
        me.notes[AWAITED] = size - 1
    copy(entries, message)
    return decision


@inlined
def forge(setup: Setup, me: Me, claim: Floats, story: int, message: Ints) -> None:
    fill(message, 0)
    encode(setup.code, claim, setup.log_costs[me.agent], _entry(setup.code, message, me.agent), me.scratch)


@inlined
def garble(setup: Setup, message: Ints, key: np.uint64, chance: float) -> None:
    for observer in range(len(setup.log_costs)):
        entry = _entry(setup.code, message, observer)
        if entry[0]:
            flip_bits(setup.code, entry, derive(key, observer), chance)


@inlined
def assess(setup: Setup, me: Me, decision: int, remaining: Bools, suspects: Bools) -> int:
    local = me.values[LOCAL]
    for hypothesis in range(len(local)):
        remaining[hypothesis] = local[hypothesis] > -math.inf if decision < 0 else hypothesis == decision
    return cheapest(local, setup.log_costs[me.agent]) if decision < 0 else decision


def own_choices(notes: Ints) -> Ints:
    """The hypothesis [..., n] that each observer named in this round, from its notes [..., n, K]."""
    size = notes.shape[-2]
    return np.diagonal(notes[..., ENTRIES :: (notes.shape[-1] - ENTRIES) // size], axis1=-2, axis2=-1) - 1


class Consensus(BeliefRule, frozen=True, kw_only=True):
    """Plain decisions need no `threshold`; given one, an observer's own log-odds must reach it too."""

    kind: ClassVar[str] = "consensus"
    raw_bits: ClassVar[bool] = True
    sends_belief: ClassVar[bool] = False
    traced_rows: ClassVar[int] = 1
    start: ClassVar[Any] = staticmethod(start)
    step: ClassVar[Any] = staticmethod(step)
    forge: ClassVar[Any] = staticmethod(forge)
    garble: ClassVar[Any] = staticmethod(garble)
    assess: ClassVar[Any] = staticmethod(assess)

    block: int = 50
    """The readings between two exchanges."""
    message: Literal["decision", "risk", "log-odds"] = "decision"
    precision: int = 16
    """The bits in each number of a richer message."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count("block", self.block, STEPS)
        require_count("precision", self.precision, MOST_BITS)
        if self.message not in KINDS:
            raise InputError(f"message: choose from {', '.join(KINDS)}, not {self.message!r}")

    def refusal(self, team: Team) -> str | None:
        if self.message != "risk":
            return None
        # The least risk that fits in a message bounds the evidence of each observer.
        setup, log_prior = self.setup(team), team.log_prior
        prior_odds = log_prior - np.log1p(-np.exp(log_prior))
        most = prior_odds + (team.size - 2 * team.faults) * (
            math.log(2 ** (self.precision + 1) - 1) - prior_odds
        )
        if most.min() < setup.threshold:
            return f"cannot reach its threshold with risks of {self.precision} bits; send log-odds"
        return None

    def setup(self, team: Team) -> Setup:
        kind, options = KINDS[self.message], team.hypotheses
        by_default = -math.inf if kind == DECISION else math.log(1 / team.error - 1)
        threshold = by_default if self.threshold is None else float(self.threshold)
        log_costs = np.zeros((team.size, options)) if team.costs is None else np.log(team.costs)
        # One observer at full scale can settle the matter. More bits buy both range and finer steps.
        needed = max(threshold + math.log(options - 1), np.ptp(log_costs, axis=1).max(), 1.0)
        reach = (1 + self.precision / 2) * float(needed + np.ptp(team.log_prior))
        code = Code(
            kind, self._words(team), (options - 1).bit_length(), self.precision, reach, team.log_prior
        )
        relay_bits = INDEX_BITS + SIGNATURE_BITS * (team.faults > 0)
        return Setup(code, self.block, log_costs, team.faults, threshold, relay_bits)

    def _words(self, team: Team) -> int:
        return {"decision": 1, "risk": 2, "log-odds": team.hypotheses}[self.message]

    def layout(self, team: Team) -> Layout:
        width, scratch = team.size * self._words(team), (team.size + 1) * team.hypotheses + 2 * team.faults
        return Layout(rows=1, width=width, notes=ENTRIES + width, scratch=scratch, message_type=np.int32)

    def bits(self, team: Team, messages: Ints, notes: Ints) -> Floats:
        """An entry is sent only where it is news."""
        return notes[:, RECEIVED].astype(float)

    def report(self, team: Team, values: Floats) -> dict[str, Floats]:
        return {"local": probabilities(values[..., LOCAL, :])}
