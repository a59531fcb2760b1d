"""`swarm`: `run`, with a process per agent and real links on loopback in place of the simulator's loop.

The parent plays the world. It holds the processes in lockstep, and tells each only its own evidence, which
of its frames get through and, if it is a liar, what to claim.
"""

import multiprocessing
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from multiprocessing.connection import Connection, wait
from typing import Any

import numpy as np

from veridic import tables
from veridic.arrays import Bools, Ints
from veridic.engine.batch import LOOP
from veridic.engine.cast import Cast
from veridic.engine.job import Job
from veridic.engine.loop import Channel, Chunk, Loop, State, loop_for
from veridic.errors import InputError
from veridic.liars.strategies import Silent
from veridic.limits import require_count
from veridic.live.keys import Keyring
from veridic.live.swarm_member import Order, Report, serve
from veridic.networks.links import is_lost, link_key
from veridic.noise import derive
from veridic.running.result import RunResult
from veridic.running.run import run
from veridic.scenario import Source
from veridic.streaming.agent import Agent

MOST_PROCESSES = 64
# How long a step may take. It has to allow for a liar's first lie, which may need compiling.
PATIENCE_SECONDS = 120

Team = Callable[[list[Order]], list[Report]]
"""Gives each agent its order, and returns their reports."""


def swarm(scenario: Source, data: tables.Source | None = None, **options: Any) -> RunResult:
    """Run the team as real processes on loopback. The options and the result are those of `run`."""
    with as_processes(options.get("follow", False)):
        return run(scenario, data, **options)


@contextmanager
def as_processes(follow: bool) -> Iterator[None]:
    """Inside, `run` starts a process per agent. They end with the block."""
    if follow:
        raise InputError("follow: a live agent answers one question per mission; use `run` to follow a log")
    with ExitStack() as stack:
        stack.callback(LOOP.reset, LOOP.set(Lockstep(lambda job: Processes(job, stack))))
        yield


@contextmanager
def _interrupts_deferred() -> Iterator[None]:
    """Python drops a KeyboardInterrupt that is raised inside the hooks that follow a fork."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[int] = []
    previous = signal.signal(signal.SIGINT, lambda number, _: caught.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
    if caught:
        signal.raise_signal(signal.SIGINT)


class Processes:
    """A process per agent, until `stack` unwinds. Their keys never touch the disk."""

    def __init__(self, job: Job, stack: ExitStack) -> None:
        self.names = job.setting.agents
        require_count("the number of agents in a swarm", len(self.names), MOST_PROCESSES)
        keys = Keyring.generate(self.names)
        # Forked processes share the kernels that this loads, and the user's own rules and sensors.
        spare = Agent(job, self.names[0])
        spare.read(None)
        spare.opinion()
        context = multiprocessing.get_context("fork")
        self.controls: list[Connection] = []
        with _interrupts_deferred():
            for name in self.names:
                ours, theirs = context.Pipe()
                self.controls.append(stack.enter_context(ours))
                process = context.Process(
                    target=serve, args=(job, keys[name], theirs, self.controls), daemon=True
                )
                with theirs:
                    process.start()
                    stack.callback(process.join)
                    stack.callback(process.kill)
        addresses = self._gather()
        self([addresses] * len(self.names))

    def __call__(self, orders: list[Any]) -> list[Any]:
        for control, order in zip(self.controls, orders, strict=True):
            with suppress(ConnectionError):  # Gathering will say which process has ended.
                control.send(order)
        return self._gather()

    def _gather(self) -> list[Any]:
        replies: dict[Any, Any] = {}
        while awaited := [control for control in self.controls if control not in replies]:
            ready: list[Any] = wait(awaited, PATIENCE_SECONDS)
            try:
                for control in ready:
                    replies[control] = control.recv()
                    if isinstance(replies[control], Exception):
                        raise replies[control]
            except (EOFError, ConnectionError):
                raise InputError(f"the process of {self._name(control)} has ended; was it killed?") from None
            if not ready:
                raise InputError(
                    f"the process of {self._name(awaited[0])} is silent after {PATIENCE_SECONDS} s"
                )
        return [replies[control] for control in self.controls]

    def _name(self, control: Connection) -> str:
        return self.names[self.controls.index(control)]


class Lockstep:
    """Makes the loop of each batch of episodes. The team is started for the first, and plays them all."""

    def __init__(self, start: Callable[[Job], Team]) -> None:
        self.start, self.numbers = start, count()
        self.job: Job | None = None

    def __call__(self, job: Job, cast: Cast) -> Loop:
        if self.job is None:
            self.job, self.team = job, self.start(job)
        if job is not self.job:  # A report runs the episode again to draw it, which needs no processes.
            return loop_for(job.rule)
        episodes = _Episodes(job, cast, self.team, next(self.numbers))
        return Loop(episodes.begin, episodes.advance, episodes.finish)


class _Episodes:
    """The engine calls its loop once per question, and an agent takes all questions at once."""

    def __init__(self, job: Job, cast: Cast, team: Team, number: int) -> None:
        self.job, self.cast, self.team, self.number = job, cast, team, number
        self.states: list[State] = []
        self.chunks: list[Chunk] = []
        self.reports: dict[tuple[int, int], list[Report]] = {}
        """By question and run, those of the last step taken."""

    def begin(self, setup: Any, state: State) -> None:
        self.states.append(state)

    def advance(self, setup: Any, state: State, channel: Channel, chunk: Chunk) -> None:
        self.chunks.append(chunk)
        if len(self.chunks) < len(self.states):
            return
        for row, episode in enumerate(chunk.runs.tolist()):
            for offset in range(chunk.counts[row]):
                going = [q for q, one in enumerate(self.states) if one.waiting[episode] or not chunk.stops]
                if not going:
                    break
                reports = self.team(self._orders(channel, row, offset))
                for question in going:
                    self._note(question, row, offset, reports)
        self.chunks = []

    def _orders(self, channel: Channel, row: int, offset: int) -> list[Order]:
        chunk, size = self.chunks[0], self.cast.size
        episode, now, graphs = int(chunk.runs[row]), chunk.first + offset, chunk.graphs
        key, slots = channel.keys[episode], self.cast.liar_slot[episode].tolist()
        scores, conduct, claims = (
            np.stack([getattr(one, field)[row, offset] for one in self.chunks])
            for field in ("log_likelihood", "conduct", "claims")
        )
        orders = [
            Order(
                (self.number, episode),
                scores[:, agent].copy(),
                {},
                [],
                {},
                None if slot < 0 else (conduct[:, slot], claims[:, slot]),
            )
            for agent, slot in enumerate(slots)
        ]
        links = graphs.offsets[chunk.shown[row, offset] * size :]
        for agent in np.flatnonzero(self.cast.honest[episode]).tolist():
            for link in range(links[agent], links[agent + 1]):
                sender = int(graphs.senders[link])
                message = (key, channel.agent_keys, now, sender, agent)
                is_silent = slots[sender] >= 0 and isinstance(self.cast.kinds[slots[sender]], Silent)
                if not is_silent and not is_lost(*message, channel.loss):
                    orders[agent].senders[sender] = (
                        float(graphs.weights[link]) if len(graphs.weights) else 0.0
                    )
                    orders[sender].listeners.append(agent)
                    if channel.flip:
                        orders[agent].noise[sender] = int(derive(np.uint64(link_key(*message)), 0))
        return orders

    def _note(self, question: int, row: int, offset: int, reports: list[Report]) -> None:
        state, chunk = self.states[question], self.chunks[question]
        episode = int(chunk.runs[row])
        self.reports[question, episode] = reports
        state.steps[episode] = chunk.first + offset
        verdicts = np.array([report.verdicts[question] for report in reports])
        state.decision[episode], state.decided_at[episode] = verdicts.T
        state.waiting[episode] = (self.cast.honest[episode] & (verdicts[:, 0] < 0)).sum()
        if rows := chunk.trace.shape[3]:
            traced = [report.traced[question] for report in reports]
            state.values[episode, :, :rows] = chunk.trace[row, offset] = traced

    def finish(
        self, setup: Any, state: State, liar_slot: Ints, best: Ints, remaining: Bools, suspects: Bools
    ) -> None:
        question = [one is state for one in self.states].index(True)
        for episode in range(len(best)):
            for agent, report in enumerate(self.reports.get((question, episode), ())):
                best[episode, agent], remaining[episode, agent], accused = (
                    part[question] for part in report.opinion
                )
                suspects[int(liar_slot[episode, agent] >= 0), episode] |= accused
