"""One agent's step: add its reading, sign at a checkpoint, take in newer records, test, and pass them on."""

import math

import numpy as np

from veridic.arrays import Floats, Ints
from veridic.compiled import inlined, kernel
from veridic.rules.base import UNDECIDED, Inbox, Me
from veridic.rules.ledger.evidence import raise_peak
from veridic.rules.ledger.state import (
    CONVICTED,
    HANDLE,
    LATEST,
    LIKELIHOOD,
    MOST_COUNTED,
    PEAK,
    RECORDS,
    REMAINING,
    RULED_OUT_AT,
    STORIES,
    WITNESSES,
    Setup,
    entry_at,
    handles,
    rule_out,
    seen,
    testimony,
)
from veridic.rules.ledger.team_test import team_test
from veridic.rules.logs import accumulate, copy, fill


@inlined
def start(setup: Setup, me: Me, message: Ints) -> None:
    me.notes[REMAINING] = len(setup.prior)


@inlined
def _testify(setup: Setup, me: Me, member: int, peak: Floats) -> None:
    """The witness test: θ is ruled out once f+1 members' running maxima have reached the level."""
    given = testimony(setup, me, member)
    for hypothesis in range(len(peak)):
        if peak[hypothesis] >= setup.levels.witness:
            if not given[hypothesis]:
                me.values[WITNESSES, hypothesis] += 1
                if me.values[WITNESSES, hypothesis] > setup.faults:
                    rule_out(me, hypothesis)
            given[hypothesis] = max(given[hypothesis], 2 if peak[hypothesis] >= setup.levels.own else 1)


@inlined
def _read(setup: Setup, me: Me, log_likelihood: Floats, message: Ints) -> None:
    likelihood, peak, member = me.values[LIKELIHOOD], me.values[PEAK], setup.member_of[me.agent]
    accumulate(likelihood, log_likelihood)
    raise_peak(setup, me.agent, likelihood, peak, me.scratch)
    for hypothesis in range(len(peak)):
        if peak[hypothesis] >= setup.levels.own:
            rule_out(me, hypothesis)
    signs = me.step >= setup.checkpoints[me.notes[LATEST] + 1]
    me.notes[LATEST] += signs
    if member >= 0:
        _testify(setup, me, member, peak)
        if signs:
            entry = me.board[entry_at(setup, me.notes[LATEST], 0, member) :]
            copy(likelihood, entry)
            copy(peak, entry[len(peak) :])
            entry[2 * len(peak)] = 1
            message[member] = max(message[member], me.notes[LATEST] * STORIES)


@inlined
def _conflict(one: int, other: int) -> np.bool_:
    """Whether two handles are different records for one checkpoint."""
    return (one != other) & (HANDLE(one ^ other) < HANDLE(STORIES))


@inlined
def _gather(setup: Setup, held: Ints, inbox: Inbox, newest: Ints) -> None:
    """Raise `newest` to the newest handle heard of each member, or to CONVICTED."""
    for sender in inbox.senders:
        heard = inbox.messages[sender]
        for member in range(len(newest)):
            newest[member] = max(newest[member], heard[member])
    if setup.stories == 1:
        return
    for sender in inbox.senders:
        heard = inbox.messages[sender]
        for member in range(len(newest)):
            clash = _conflict(heard[member], newest[member]) | _conflict(heard[member], held[member])
            newest[member] = HANDLE(CONVICTED) if clash else newest[member]


@inlined
def _takes_sides(likelihood: Floats) -> bool:
    for value in likelihood:  # noqa: SIM110  Numba has no generators.
        if value:
            return True
    return False


@inlined
def _take(setup: Setup, me: Me, member: int, checkpoint: int, story: int) -> int:
    """Keep a record's values where the agent has none from this member. Returns the oldest such checkpoint."""
    oldest = checkpoint
    for older in setup.carried[checkpoint]:
        stories = seen(setup, me, older)
        if older and not stories[member]:
            stories[member], stories[len(setup.members)] = 1 + story, 1
            oldest = older
            if stories[-1] <= setup.faults and stories[-1] < MOST_COUNTED:
                at = entry_at(setup, older, story, member)
                stories[-1] += _takes_sides(me.board[at : at + len(setup.prior)])
    return oldest


@inlined
def step(setup: Setup, me: Me, log_likelihood: Floats, inbox: Inbox, message: Ints) -> int:
    held, tests_team = (
        handles(setup, me),
        me.notes[REMAINING] > 1 and (setup.levels.team < math.inf or setup.traced),
    )
    # Once the team test has nothing left to do, only the newest record of each member is ever read.
    keeps_values, options = tests_team or setup.calibrated.active, len(setup.prior)
    copy(held, message)
    _read(setup, me, log_likelihood, message)
    _gather(setup, held, inbox, message)
    oldest, newest = len(setup.checkpoints), 0
    for member in range(len(held)):
        handle = message[member]
        if handle != held[member]:
            held[member] = handle
            me.notes[RECORDS] += (setup.members[member] != me.agent) + (handle == CONVICTED)
            if handle != CONVICTED:
                checkpoint, story = handle // STORIES, handle % STORIES
                at = entry_at(setup, checkpoint, story, member)
                _testify(setup, me, member, me.board[at + options : at + 2 * options])
                if keeps_values:
                    oldest = min(oldest, _take(setup, me, member, checkpoint, story))
                    newest = max(newest, checkpoint)
    if tests_team:
        for checkpoint in range(newest, oldest - 1, -1):
            stories = seen(setup, me, checkpoint)
            if stories[len(held)]:
                stories[len(held)] = 0
                team_test(setup, me, checkpoint)
    if me.notes[REMAINING] == 1:
        for hypothesis in range(len(setup.prior)):
            if not me.values[RULED_OUT_AT, hypothesis]:
                return hypothesis
    return UNDECIDED


@kernel
def forge(setup: Setup, me: Me, claim: Floats, story: int, message: Ints) -> None:
    """Sign, once per checkpoint and story, the likelihoods that the claim implies, and relay nothing."""
    fill(message, 0)
    member, latest, options = setup.member_of[me.agent], me.notes[LATEST], len(claim)
    if member < 0 or not latest:
        return
    message[member] = latest * STORIES + story + 1
    for checkpoint in setup.carried[latest]:
        entry = me.board[entry_at(setup, checkpoint, story + 1, member) :]
        if checkpoint and not entry[2 * options]:
            likelihood, peak = entry[:options], entry[options : 2 * options]
            for hypothesis in range(options):
                likelihood[hypothesis], peak[hypothesis] = -setup.log_prior[hypothesis], -math.inf
            accumulate(likelihood, claim)
            raise_peak(setup, me.agent, likelihood, peak, me.scratch)
            entry[2 * options] = 1
