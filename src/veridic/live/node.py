"""A live agent in an asyncio program: the protocol, joined to its sockets, its state file and the clock."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Self

from veridic.engine.job import Job
from veridic.errors import InputError, at
from veridic.live.events import Decided, Event
from veridic.live.keys import Keyring, split_address
from veridic.live.protocol import GAP, HEARTBEAT, TIMEOUT, Allowance, Output, Protocol
from veridic.live.state_file import StateFile
from veridic.live.transport import Socket, Transport
from veridic.scenario import Source, load
from veridic.streaming.agent import Agent, AgentState

# Those that nobody takes from `events` are dropped past this many, the oldest first.
KEPT_EVENTS = 2**17
# Frames that arrive within this many seconds are acted on together, which costs little more than one.
GATHER = 0.005


class LiveAgent:
    """One agent on the network, for as long as its `async with` block lasts.

    Args:
        scenario: A `Scenario`, a file, or the name of a bundled example. Every agent needs the same.
        keys: The agent's key file, with the roster beside it, or a `Keyring`.
        mission: Separates one question from the next. Never use one twice with the same keys.
        state: The file in which it saves its state, and from which it resumes.
        new: Start from nothing. Only an agent that has never been on this mission may.
        acknowledge: Report each reading with a `read` event.
        on_event: Is called with each event, in place of keeping it for `events`.
    """

    def __init__(
        self,
        scenario: Source,
        keys: Keyring | str | PathLike[str],
        *,
        mission: str,
        state: str | PathLike[str],
        new: bool = False,
        acknowledge: bool = False,
        on_event: Callable[[Event], None] | None = None,
    ) -> None:
        ready = load(scenario)
        self.keys = keys if isinstance(keys, Keyring) else Keyring.load(keys)
        self.file, self.new, self.acknowledge = StateFile(Path(state)), new, acknowledge
        with at(ready.source):
            self._make = partial(Agent, Job(ready), self.keys.name, keys=self.keys, mission=mission)
            self.agent = self._make()
        with at("the roster"):
            split_address(self.keys.roster[self.keys.name].address)
        # A spare agent loads every kernel now, so that no reading waits for one.
        spare = self._make()
        spare.read(None, step=2)
        spare.opinion()
        self._events: deque[Event] = deque(maxlen=KEPT_EVENTS)
        self._emit = on_event or self._events.append
        self._running = False
        self._decision: str | None = None
        self._saving: tuple[Future[None], Output] | None = None
        self.failure: BaseException | None = None

    async def __aenter__(self) -> Self:
        self._loop, self._changed = asyncio.get_running_loop(), asyncio.Event()
        self._timers: dict[object, asyncio.TimerHandle] = {}
        self._watched: dict[object, int] = {}
        own, names = self.keys.roster[self.keys.name], self.agent.job.setting.agents
        with ExitStack() as stack:
            listeners = [names[index] for index in self.agent.listeners]
            self.transport = Transport(self.keys, listeners, self.agent.mail.most_bytes)
            self._writer = ThreadPoolExecutor(1)
            stack.callback(self._close)
            # Holding the port comes first: it keeps a second copy of the agent away from the state.
            self.transport.listen(own.listen or own.address)
            saved = self.file.open(self.new)
            with at(self.file.path):
                self.agent = self._make(saved=saved)
            self.protocol = Protocol(self.agent, self._loop.time())
            self._running, self.new = True, False
            self._opened_at: dict[str, float] = {}
            self._watch(self.transport.doorman, self.transport.doorman, self.transport.admit, Allowance())
            self._watch(self.transport.mouth, self.transport.mouth, self._meet, Allowance())
            self._poll()
            self._tend()
            await self._until(lambda: not self._saving)
            stack.pop_all()
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if self._running:
                self._finish_saving()
                self._poll(last=True)
                self._finish_saving()
        finally:
            self._close()
        if self.failure and kind is None:
            raise self.failure

    async def read(self, reading: Any, step: int) -> bool:
        """Take the reading of this step. Returns False, and does nothing, if the agent is already past it.

        Steps that are skipped count as missing readings. `consensus` waits here for its peers after each block.
        """
        await self._until(lambda: self.protocol.may_read(self._loop.time()))
        if step is None:
            raise InputError("step: a live agent needs one, so that a restart cannot count a reading twice")
        taken = self.protocol.read(reading, step, self.acknowledge)
        self._guarded(self._poll)
        self._check()
        await asyncio.sleep(0)  # However fast readings come, peers get their turn.
        return taken

    async def decided(self) -> str:
        """Wait for the decision. The agent goes on relaying for the others until its block ends."""
        await self._until(lambda: self._decision is not None)
        return str(self._decision)

    async def events(self) -> AsyncIterator[Event]:
        """The events since the start, and then each as it comes, until the agent stops."""
        while True:
            while self._events:
                yield self._events.popleft()
            if not self._running:
                break
            await self._changed.wait()
        if self.failure:
            raise self.failure

    async def state(self) -> AgentState:
        """Where the agent stands, as soon as its rulings are saved."""
        if self._running or self.failure:
            await self._until(lambda: not self._saving)
        return self.agent.state

    async def _until(self, condition: Callable[[], bool]) -> None:
        self._check()
        while not condition():
            await self._changed.wait()
            self._check()

    def _check(self) -> None:
        if not self._running:
            raise self.failure or RuntimeError("a LiveAgent runs only inside its `async with` block")

    def _poll(self, last: bool = False) -> None:
        """While a thread saves, readings and frames are still taken, so a slow disk builds no backlog."""
        if self._saving:
            return
        output = self.protocol.poll(self._loop.time(), last)
        if output.state is None:
            self._deliver(output)
            return
        saving = self._saving = self._writer.submit(self.file.write, output.state), output

        def resume() -> None:
            if self._saving is saving:
                self._finish_saving()
                self._poll()

        saving[0].add_done_callback(lambda _: self._loop.call_soon_threadsafe(self._guarded, resume))

    def _finish_saving(self) -> None:
        if self._saving:
            (written, output), self._saving = self._saving, None
            written.result()
            self._deliver(output)

    def _deliver(self, output: Output) -> None:
        for event in output.events:
            if isinstance(event, Decided):
                self._decision = event.hypothesis
            self._emit(event)
        for peer, frame in output.frames.items():
            self.transport.send(peer, frame)
        self._schedule(self._poll, self.protocol.due(), self._poll)
        self._wake()

    def _wake(self) -> None:
        self._changed.set()
        self._changed.clear()

    def _tend(self) -> None:
        """Open the link to each peer, and open it anew after a silence: ZeroMQ may wait forever on a dead one."""
        now = self._loop.time()
        for peer, sender in self.protocol.senders.items():
            if peer not in self._opened_at or now > max(sender.heard_at, self._opened_at[peer]) + TIMEOUT:
                self._opened_at[peer] = now
                self._unwatch(peer)
                ear = self.transport.connect(peer, self.keys.roster[peer].address)
                self._watch(peer, ear, partial(self._hear, peer), None)
        self._schedule(self._poll, now, self._poll)
        self._schedule(self._tend, now + HEARTBEAT, self._tend)

    def _hear(self, peer: str) -> bool:
        frame = self.transport.receive(peer)
        if frame is not None:
            now = self._loop.time()
            self.protocol.receive(peer, frame, now)
            self._schedule(self._poll, now + GATHER, self._poll)
        return frame is not None

    def _meet(self) -> bool:
        peer = self.transport.meet()
        if peer is not None:
            self.protocol.greet(peer)
            self._schedule(self._poll, self._loop.time(), self._poll)
        return peer is not None

    def _watch(self, key: Any, socket: Socket, take: Callable[[], bool], own: Allowance | None) -> None:
        """Call `take` whenever the socket has input, as often as the allowance permits."""
        allowance = own or self.protocol.senders[key].allowance
        descriptor = self._watched[key] = int(socket.FD)

        def drain() -> None:
            while not (wait := allowance.wait(now := self._loop.time())):
                if not take():
                    # The descriptor signals only changes, and a send can swallow one, so look again later.
                    if own:
                        self._schedule(key, now + HEARTBEAT / 2, drain)
                    return
                if own:
                    own.spend(now)
            self._loop.remove_reader(descriptor)
            self._schedule(key, now + wait + GAP, resume, replace=True)

        def resume() -> None:
            self._loop.add_reader(descriptor, self._guarded, drain)
            drain()

        self._schedule(key, self._loop.time(), resume, replace=True)

    def _unwatch(self, key: object) -> None:
        if key in self._watched:
            self._loop.remove_reader(self._watched.pop(key))
        if key in self._timers:
            self._timers.pop(key).cancel()

    def _schedule(
        self, key: object, moment: float, action: Callable[[], None], replace: bool = False
    ) -> None:
        """Keep one timer per key: the earliest asked for, unless this one is to `replace` it."""
        held = self._timers.get(key)
        if held and held.when() <= moment and not replace:
            return
        if held:
            held.cancel()

        def fire() -> None:
            del self._timers[key]
            self._guarded(action)

        self._timers[key] = self._loop.call_at(moment, fire)

    def _guarded(self, action: Callable[[], None]) -> None:
        """An agent that fails, as when it cannot save, falls silent, and tells whoever awaits it."""
        try:
            if self._running:
                action()
        except Exception as error:
            self.failure, self._running = error, False
            self._stop_watching()

    def _stop_watching(self) -> None:
        for key in [*self._watched, *self._timers]:
            self._unwatch(key)
        self._wake()

    def _close(self) -> None:
        self._running = False
        self._stop_watching()
        self._writer.shutdown()
        self.transport.close()
