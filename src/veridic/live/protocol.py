"""What a live agent sends, saves and reports, and when. It has no sockets, files or clock of its own."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from veridic.live import events
from veridic.live.events import Event
from veridic.streaming.agent import Agent
from veridic.streaming.mail import PlainMail
from veridic.streaming.records import RecordMail
from veridic.streaming.wire import Refused

# In seconds: the least and the most time between two frames to one peer; the silence after which a peer is
# down; and the most time for which readings stay unsaved.
GAP, HEARTBEAT, TIMEOUT, AUTOSAVE = 0.02, 0.5, 5.0, 5.0
# The frames taken from one peer: per second, and at once. An honest peer sends at most 1 / GAP a second.
RATE, BURST = 100.0, 16
# The frames that an agent sends a second in all. With many listeners, this widens the gap.
MOST_SENT = 125


class Allowance:
    """A token bucket."""

    def __init__(self) -> None:
        self.full_at = -math.inf

    def wait(self, now: float) -> float:
        """The seconds until `spend` is allowed."""
        return max(0.0, self.full_at - now - (BURST - 1) / RATE)

    def spend(self, now: float) -> None:
        self.full_at = max(self.full_at, now) + 1 / RATE


@dataclass
class Sender:
    """A peer that the agent hears."""

    heard_at: float
    up: bool | None = None
    allowance: Allowance = field(default_factory=Allowance)
    refusals: set[str] = field(default_factory=set)


@dataclass
class Listener:
    """A peer that hears the agent."""

    sent_at: float = -math.inf
    news: object = None


class Output(NamedTuple):
    state: bytes | None
    """If there is one, it must be stored for good before the rest goes out, and before the next `poll`."""
    events: list[Event]
    frames: dict[str, bytes]
    """By listener."""


class Protocol:
    """Give it readings and frames, call `poll` after them and by `due`, and act on the output."""

    def __init__(self, agent: Agent, now: float, saves: bool = True) -> None:
        self.agent, self.saves, names = agent, saves, agent.job.setting.agents
        self.senders = {names[index]: Sender(now) for index in agent.weights}
        self.listeners = {names[index]: Listener() for index in agent.listeners}
        self.gap = min(max(GAP, len(self.listeners) / MOST_SENT), HEARTBEAT)
        if isinstance(agent.mail, PlainMail):
            # Agents read at different rates, so a fast one would otherwise seldom hear several at once.
            agent.mail.lasting = True
        kind, statement, _ = agent.guarantee
        self.pending: list[Event] = []
        self._report(events.Started, agent.mission, agent.rule.name, kind, statement)
        self.told: set[object] = set()
        self.standing: list[bytes] = []
        self.assessed_at: int | None = None
        self.saved_at, self.saved_step, self.saved_record = now, -1, None
        """A step of -1 means that the state must be saved before anything goes out."""
        self.round_ended: tuple[int, float] = 0, now

    def receive(self, peer: str, frame: bytes, now: float) -> None:
        """Take a frame that the transport knows to be from `peer`. One past the peer's allowance is dropped."""
        sender = self.senders.get(peer)
        if sender is None or sender.allowance.wait(now):
            return
        sender.allowance.spend(now)
        try:
            self.agent.receive(peer, frame)
        except Refused as refusal:
            if str(refusal) not in sender.refusals:
                sender.refusals.add(str(refusal))
                self._report(events.PeerRefused, peer, str(refusal))
            return
        if not sender.up:
            self._report(events.PeerUp, peer)
        sender.heard_at, sender.up = now, True

    def read(self, reading: Any, step: int, acknowledge: bool = False) -> bool:
        """Take a reading, unless the agent is past its step."""
        if not self.agent.read(reading, step):
            return False
        self._assess()
        if acknowledge:
            self._report(events.Read, self.agent.job.setting.space.name(self.opinion.best))
        return True

    def may_read(self, now: float) -> bool:
        """False while a rule that works in rounds waits, at the end of one, for its peers to get there.

        It also waits a step earlier, until they have heard its last entry, which the round's end replaces.
        It goes on without up to f of them once they are down or late, since they may be lying.
        """
        agent, mail = self.agent, self.agent.mail
        if not isinstance(mail, PlainMail) or not mail.round or 0 < agent.steps % mail.block < mail.block - 1:
            return True
        if self.round_ended[0] != agent.steps:
            self.round_ended = agent.steps, now
        needed = mail.round * mail.block + (agent.steps % mail.block > 0)
        arrived = {sender for sender, step in mail.waiting.items() if step >= needed} | mail.early.keys()
        behind = [
            peer
            for index, peer in zip(agent.weights, self.senders.values(), strict=True)
            if index not in arrived
        ]
        is_late = now >= self.round_ended[1] + TIMEOUT
        return len(behind) <= agent.job.scenario.faults and all(
            is_late or peer.up is False for peer in behind
        )

    def poll(self, now: float, last: bool = False) -> Output:
        """The `last` call leaves no reading unsaved."""
        agent = self.agent
        for name, sender in self.senders.items():
            if sender.up is not False and now >= sender.heard_at + TIMEOUT:
                sender.up = False
                agent.mail.forget(agent.job.setting.context.index(name))
                self._report(events.PeerDown, name)
        if agent.settle() or agent.steps != self.assessed_at:
            self._assess()
        frames, news = {}, agent.mail.news
        for name, listener in self.listeners.items():
            if now >= self._next_frame(listener, news):
                frames[name], listener.sent_at, listener.news = agent.message_to(name), now, news
        state, stale = None, agent.steps != self.saved_step and (last or now >= self.saved_at + AUTOSAVE)
        if self.saves and (
            self.saved_step < 0 or stale or (frames and self._own_record() != self.saved_record)
        ):
            state = agent.save()
            self.saved_at, self.saved_step, self.saved_record = now, agent.steps, self._own_record()
        output, self.pending = Output(state, self.pending, frames), []
        return output

    def due(self) -> float:
        """When `poll` next has a frame to send, if nothing arrives before."""
        news = self.agent.mail.news
        return min((self._next_frame(one, news) for one in self.listeners.values()), default=math.inf)

    def greet(self, peer: str) -> None:
        """Say that `peer` has just connected, so that it need not wait for a heartbeat."""
        self.listeners[peer].news = None

    def _next_frame(self, listener: Listener, news: object) -> float:
        return listener.sent_at + (HEARTBEAT if listener.news == news else self.gap)

    def _own_record(self) -> Any:
        mail, own = self.agent.mail, self.agent.index
        if isinstance(mail, RecordMail):
            return mail.kept[own]
        return [record for record in mail.held if record.origin == own]

    def _assess(self) -> None:
        self.assessed_at, self.opinion = self.agent.steps, self.agent.opinion()
        standing = [array.tobytes() for array in (self.agent.verdicts, *self.opinion[1:])]
        for key, kind, *fields in self._conclusions() if standing != self.standing else ():
            if key not in self.told:
                self.told.add(key)
                self._report(kind, *fields)
                self.saved_step = -1
        self.standing = standing

    def _conclusions(self) -> Iterator[tuple[Any, ...]]:
        """Each as a key, an event's class, and its own fields."""
        agent, setting, opinion = self.agent, self.agent.job.setting, self.opinion
        for question, option in np.argwhere(~opinion.remaining).tolist():
            if (question, option) not in self.told:
                space = setting.space
                label = (
                    space.labels(question)[option] if space.questions > 1 else space.name(np.array([option]))
                )
                yield (question, option), events.RuledOut, label
        if events.Decided not in self.told and agent.decision is not None:
            moment = int(agent.verdicts[:, 1].max())
            yield events.Decided, events.Decided, agent.decision, moment, agent.guarantee.kind
        if not opinion.remaining.any(axis=1).all():
            yield events.NothingFits, events.NothingFits
        for index in np.flatnonzero(opinion.suspects.any(axis=0)).tolist():
            yield index, events.Suspect, setting.agents[index]

    def _report(self, kind: Callable[..., Event], *fields: Any) -> None:
        self.pending.append(kind(self.agent.name, self.agent.steps, *fields))
