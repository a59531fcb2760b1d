"""The loop over runs, steps and agents. It is written once, and compiled around each rule's functions."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from veridic.arrays import Bools, Bytes, Floats, Ints, Keys
from veridic.compiled import inlined, specialise
from veridic.lanes import part
from veridic.networks.links import Graphs, is_lost, link_key
from veridic.noise import derive
from veridic.rules.base import Inbox, Me, Rule
from veridic.rules.logs import copy

# What a liar does at a step.
MUTE, CLAIMS, FOLLOWS_RULE = range(3)

# `specialise` binds these names to a rule's functions.
start: Any = None
step: Any = None
forge: Any = None
garble: Any = None
assess: Any = None


class State(NamedTuple):
    """B runs of n agents on one question."""

    values: Floats
    notes: Ints
    flags: Bytes
    board: Floats
    scratch: Floats
    messages: Any
    """[B, 2, n, width]: what is ready at the end of even and of odd steps."""
    decision: Ints
    decided_at: Ints
    """[B, n]: 0 while undecided."""
    steps: Ints
    """[B]: the last step taken."""
    waiting: Ints
    """[B]: honest agents still undecided."""
    heard: Ints
    """[B]: messages that honest agents have heard."""


class Channel(NamedTuple):
    """What lies between senders and listeners, and room to build an inbox in."""

    keys: Keys
    agent_keys: Keys
    loss: float
    flip: float
    liars: Ints
    """[B, L]"""
    liar_slot: Ints
    """[B, n]: an agent's place in `liars`, or -1."""
    story_for: Ints
    """[n]: which of a two-faced liar's stories each listener is told."""
    senders: Ints
    weights: Floats
    garbled: Any


class Chunk(NamedTuple):
    """C steps of the runs still going. Arrays have a row per entry of `runs`."""

    runs: Ints
    first: int
    counts: Ints
    """How many of the C steps each takes."""
    stops: bool
    """Whether a run ends once every honest agent has decided."""
    log_likelihood: Floats
    """[rows, C, n, m]"""
    graphs: Graphs
    shown: Ints
    conduct: Bytes
    """[rows, C, L, V]: what each liar does in each story."""
    claims: Floats
    """[rows, C, L, V, m]"""
    trace: Floats
    """[rows, C, n, R, m], which receives the first R rows of each agent's values; or empty."""


@inlined
def agent_state(state: State, run: int, agent: int, now: Any) -> Me:
    at = np.uint64(run), np.uint64(agent)
    return Me(
        agent, now, state.values[at], state.notes[at], state.flags[at], state.board[at[0]], state.scratch
    )


def _begin(setup: Any, state: State) -> None:
    for run in range(len(state.steps)):
        for agent in range(state.values.shape[1]):
            start(setup, agent_state(state, run, agent, np.int64(0)), state.messages[run, 0, agent])


def _advance(setup: Any, state: State, channel: Channel, chunk: Chunk) -> None:
    graphs, size, stories = chunk.graphs, state.values.shape[1], chunk.conduct.shape[3]
    for row in range(len(chunk.runs)):
        run = chunk.runs[row]
        key, liar_slot, decided_at = channel.keys[run], channel.liar_slot[run], state.decided_at[run]
        for offset in range(chunk.counts[row]):
            if chunk.stops and not state.waiting[run]:
                break
            now = state.steps[run] = chunk.first + offset
            ready, sending = state.messages[run, (now - 1) & 1], state.messages[run, now & 1]
            conduct, claims = chunk.conduct[row, offset], chunk.claims[row, offset]
            sifts = channel.loss > 0 or channel.flip > 0 or stories > 1
            for slot in range(len(conduct)):
                liar = channel.liars[run, slot]
                sifts |= conduct[slot, 0] == MUTE
                if conduct[slot, 0] == CLAIMS:
                    forge(
                        setup, agent_state(state, run, liar, now), claims[slot, 0], np.int64(0), ready[liar]
                    )
            links, heard = graphs.offsets[chunk.shown[row, offset] * size :], 0
            log_likelihood, weighs = chunk.log_likelihood[row, offset], len(graphs.weights) > 0
            for turn in range(size + len(conduct)):
                # Liars step last, so that every story is forged from the same state.
                honest = turn < size
                if honest and liar_slot[np.uint64(turn)] >= 0:
                    continue
                agent = turn if honest else channel.liars[run, turn - size]
                at = np.uint64(agent)  # An unsigned index is not checked for counting from the end.
                # A liar listens to nobody, so what the rule makes of its readings relays nothing.
                low, high = links[at], links[at + np.uint64(honest)]
                weights = part(graphs.weights, low, high if weighs else low)
                inbox = Inbox(part(graphs.senders, low, high), weights, ready)
                if sifts:
                    count, story = 0, channel.story_for[agent] if stories > 1 else np.int64(0)
                    for link in range(low, high):
                        sender: Any = np.int64(graphs.senders[link])
                        slot = liar_slot[sender]
                        if slot >= 0 and conduct[slot, story] == MUTE:
                            continue
                        if is_lost(key, channel.agent_keys, now, sender, agent, channel.loss):
                            continue
                        if stories > 1 and slot >= 0 and conduct[slot, story] == CLAIMS:
                            forge(
                                setup,
                                agent_state(state, run, sender, now),
                                claims[slot, story],
                                story,
                                ready[sender],
                            )
                        if channel.flip > 0:
                            copy(ready[sender], channel.garbled[sender])
                            noise = derive(link_key(key, channel.agent_keys, now, sender, agent), 0)
                            garble(setup, channel.garbled[sender], noise, channel.flip)
                        channel.senders[count] = sender
                        channel.weights[count] = graphs.weights[link] if weighs else 0.0
                        count += 1
                    messages = channel.garbled if channel.flip > 0 else ready
                    inbox = Inbox(part(channel.senders, 0, count), part(channel.weights, 0, count), messages)
                heard += len(inbox.senders)
                me = agent_state(state, run, agent, now)
                decision = step(setup, me, log_likelihood[at], inbox, sending[at])
                if decision >= 0 and not decided_at[agent]:
                    state.decision[run, agent], decided_at[agent] = decision, now
                    state.waiting[run] -= honest
                for kept in range(chunk.trace.shape[3]):
                    copy(me.values[kept], chunk.trace[row, offset, agent, kept])
            state.heard[run] += heard


def _finish(setup: Any, state: State, liar_slot: Ints, best: Ints, remaining: Bools, suspects: Bools) -> None:
    for run in range(len(state.steps)):
        for agent in range(state.values.shape[1]):
            me, decision = agent_state(state, run, agent, state.steps[run]), state.decision[run, agent]
            # Row 1 takes the liars' suspicions, which nobody reads.
            accused = suspects[np.int64(liar_slot[run, agent] >= 0), run]
            best[run, agent] = assess(setup, me, decision, remaining[run, agent], accused)


class Loop(NamedTuple):
    begin: Callable[..., None]
    advance: Callable[..., None]
    finish: Callable[..., None]


@lru_cache(maxsize=256)
def _specialised(template: Callable[..., None], **callees: Any) -> Callable[..., None]:
    return specialise(template, **callees)


def loop_for(rule: Rule) -> Loop:
    return Loop(
        _specialised(_begin, start=rule.start),
        _specialised(_advance, step=rule.step, forge=rule.forge, garble=rule.garble),
        _specialised(_finish, assess=rule.assess),
    )
