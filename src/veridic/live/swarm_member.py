"""One process of a swarm. It is told its own evidence and links, and hears the others only over the network."""

import gc
import signal
from collections.abc import Mapping
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import numpy as np
import zmq

from veridic.arrays import Bytes, Floats, Ints
from veridic.engine.batch import stories_for
from veridic.engine.job import Job
from veridic.engine.loop import CLAIMS, MUTE
from veridic.live.keys import LOOPBACK, Keyring
from veridic.live.protocol import TIMEOUT, Protocol
from veridic.live.transport import Socket, Transport
from veridic.rules.base import Inbox
from veridic.streaming.agent import Agent, Opinion

# The clock moves this far at each step, so that every frame is due and no old message is heard again.
STEP_SECONDS = 2 * TIMEOUT


class Order(NamedTuple):
    """One step of one episode."""

    mission: tuple[int, int]
    """The batch of episodes, and the place in it."""
    log_likelihood: Floats
    senders: dict[int, float]
    """Whose frames get through at this step, and the weight of each."""
    listeners: list[int]
    noise: dict[int, int]
    """On a channel that flips bits, the random stream of each sender's message."""
    lies: tuple[Bytes, Floats] | None
    """A liar's conduct [Q, V] and claims [Q, V, m]."""


class Report(NamedTuple):
    verdicts: Ints
    opinion: Opinion
    traced: list[Floats]


class Actor(Agent):
    """An agent that acts out what the scenario says of liars and of flipped bits."""

    order: Order

    def prepare(self, order: Order) -> None:
        self.order = order
        self._tell(0)  # As in the simulator, a liar signs its first story whether or not anyone hears.

    def message_to(self, listener: str) -> bytes:
        index = self.job.setting.context.index(listener)
        if index not in self.order.listeners:
            return b""
        if self._tell(int(stories_for(self.job.setting.agent_keys)[index])):
            return super().message_to(listener)
        return self.wire.encode(self.steps, values=b"garbage")

    def _tell(self, story: int) -> bool:
        """Make this story what a liar has to say, unless it is malformed."""
        if self.order.lies is None:
            return True
        conduct, claims = self.order.lies
        story *= conduct.shape[1] > 1
        arrays = [seat.sending.copy() for seat in self.seats]
        for seat, act, claim, array in zip(
            self.seats, conduct[:, story], claims[:, story], arrays, strict=True
        ):
            if act == CLAIMS:
                self.rule.forge(
                    seat.lane.setup, seat.me._replace(step=self.steps + 1), claim.copy(), story, array
                )
        self.mail.publish(arrays, self.steps)
        return MUTE not in conduct[:, story]

    def _inboxes(self) -> list[Inbox]:
        inboxes = self.mail.take(self.order.senders)
        for seat, inbox in zip(self.seats, inboxes, strict=True):
            for sender in set(inbox.senders.tolist()) & self.order.noise.keys():
                key, chance = np.uint64(self.order.noise[sender]), float(self.job.scenario.network.flip)
                self.rule.garble(seat.lane.setup, seat.heard[sender], key, chance)
        return inboxes


class Part:
    """One agent's part in every episode. It has no sockets."""

    def __init__(self, job: Job, keys: Keyring) -> None:
        self.job, self.keys, self.names = job, keys, job.setting.agents
        self.protocols: dict[tuple[int, int], Protocol] = {}

    def cast(self, mission: str) -> Actor:
        # A signature would not survive a flipped bit, and the rules that allow flips count on none.
        signer = None if self.job.scenario.network.flip else self.keys
        return Actor(self.job, self.keys.name, keys=signer, mission=mission)

    def speak(self, order: Order) -> dict[str, bytes]:
        if order.mission not in self.protocols:
            self.protocols = {key: one for key, one in self.protocols.items() if key[0] == order.mission[0]}
            self.protocols[order.mission] = Protocol(self.cast(str(order.mission)), 0.0, saves=False)
        protocol: Any = self.protocols[order.mission]
        protocol.agent.prepare(order)
        frames = protocol.poll(protocol.agent.steps * STEP_SECONDS).frames
        return {self.names[listener]: frames[self.names[listener]] for listener in order.listeners}

    def step(self, order: Order, heard: Mapping[str, bytes]) -> Report:
        protocol = self.protocols[order.mission]
        agent = protocol.agent
        for sender, frame in heard.items():
            protocol.receive(sender, frame, agent.steps * STEP_SECONDS)
        agent.advance(order.log_likelihood)
        rows = self.job.rule.traced_rows if self.job.lanes[0].team.traced else 0
        return Report(agent.verdicts, agent.opinion(), [seat.me.values[:rows] for seat in agent.seats])


def serve(job: Job, keys: Keyring, control: Connection, inherited: list[Connection]) -> None:
    """Follow orders until the parent closes `control`, which it also does by dying."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    gc.freeze()
    for connection in inherited:
        connection.close()
    try:
        _follow(Part(job, keys), control)
    except (EOFError, ConnectionError):
        pass
    except Exception as error:
        control.send(error)


def _follow(part: Part, control: Connection) -> None:
    agent, names = part.cast("none"), part.names
    transport = Transport(part.keys, [names[index] for index in agent.listeners], agent.mail.most_bytes)

    def wait(*sockets: Socket) -> bool:
        """Until a socket has input, or the parent speaks or dies. Returns whether it was the parent."""
        ready, _, _ = zmq.select([control.fileno(), *sockets], [], [])
        return control.fileno() in ready

    def hear(sender: str) -> bytes:
        while (frame := transport.receive(sender)) is None:
            if wait(transport.ears[sender]):
                raise EOFError
        return frame

    control.send(transport.listen(f"{LOOPBACK}:*"))
    addresses = control.recv()
    ears = [transport.connect(names[sender], addresses[sender]) for sender in agent.weights]
    while len(transport.routes) < len(agent.listeners):
        if wait(transport.doorman, transport.mouth, *ears):
            raise EOFError
        while transport.admit() or transport.meet() is not None:
            pass
    control.send(None)
    wait(*ears)  # A socket greets its peer only while it is attended to.
    while True:
        order = control.recv()
        for listener, frame in part.speak(order).items():
            transport.send(listener, frame)
        control.send(part.step(order, {names[sender]: hear(names[sender]) for sender in order.senders}))
